"""Compiled sweeps of CARVI and CAAC over logged periods that show both actions' outcomes.

A state's score is Σ context[j] · weights[j, k] · features[k]. Each sweep returns the sum of its
samples' updates to `weights`, in units of the score.
"""

import numpy as np

from ratiorl.core.compiled import kernel
from ratiorl.core.rules import (
    actor_signal,
    carvi_td_error,
    critic_td_error,
    nudge,
    predict,
    rule,
)

TOWARD, AWAY = 0, 1


@rule
def in_context(weights: np.ndarray, context: np.ndarray, period: int, out: np.ndarray) -> None:
    """The features' weights in one period, as a column."""
    for k in range(weights.shape[1]):
        out[k, 0] = predict(weights, context, period, k)


@rule
def add_period(
    total: np.ndarray, context: np.ndarray, period: int, update: np.ndarray, weight: float
) -> None:
    """Move a period's update into the sweep's, and clear it."""
    for k in range(total.shape[1]):
        nudge(total, context, period, k, weight * update[k, 0])
        update[k, 0] = 0


@kernel
def carvi_sweep(
    features: np.ndarray,
    reward: np.ndarray,
    cost: np.ndarray,
    starts: np.ndarray,
    context: np.ndarray,
    evidence: np.ndarray,
    unit: float,
    weights: np.ndarray,
    ratio: float,
    reference_value: float,
) -> tuple[np.ndarray, float]:
    """Equation (5) on every sample, with Q(s, a) = V(s_ref) ± unit · score(s).

    Also returns the mean TD error, which is the update to V(s_ref).
    """
    total = np.zeros_like(weights)
    column, update = np.zeros((weights.shape[1], 1)), np.zeros((weights.shape[1], 1))
    errors, count = 0.0, 0.0
    scores = np.empty((starts[1:] - starts[:-1]).max())
    for t in range(len(context)):
        in_context(weights, context, t, column)
        first, size, best = starts[t], starts[t + 1] - starts[t], 0.0
        for i in range(size):
            scores[i] = unit * predict(column, features, first + i, 0)
            best += abs(scores[i])
        next_value = reference_value + best / max(size, 1)  # the next state is a fresh draw
        for i in range(size):
            s = first + i
            toward = carvi_td_error(
                reward[s, TOWARD], cost[s, TOWARD], ratio,
                next_value, reference_value, reference_value + scores[i],
            )  # fmt: skip
            away = carvi_td_error(
                reward[s, AWAY], cost[s, AWAY], ratio,
                next_value, reference_value, reference_value - scores[i],
            )  # fmt: skip
            nudge(update, features, s, 0, toward - away)
            errors += evidence[t] * (toward + away)
        add_period(total, context, t, update, evidence[t] / (2 * unit))
        count += 2 * evidence[t] * size
    return total, errors / count


@kernel
def caac_sweep(
    features: np.ndarray,
    reward: np.ndarray,
    cost: np.ndarray,
    starts: np.ndarray,
    context: np.ndarray,
    evidence: np.ndarray,
    unit: float,
    weights: np.ndarray,
    mean_reward: float,
    mean_cost: float,
    sharpness: float,
) -> tuple[np.ndarray, float, float]:
    """The actor step of Algorithm 2 on every sample, averaged over the policy's two actions.

    The policy leans toward with log odds `sharpness` · score. An entropy bonus makes the score
    settle at the advantage, where the plain gradient would push it out for ever. No action changes
    the next state, so the critic's values cancel, and its means are all that is left of it. Also
    returns their TD errors.
    """
    total = np.zeros_like(weights)
    column, update = np.zeros((weights.shape[1], 1)), np.zeros((weights.shape[1], 1))
    reward_errors, cost_errors, count = 0.0, 0.0, 0.0
    for t in range(len(context)):
        in_context(weights, context, t, column)
        for s in range(starts[t], starts[t + 1]):
            score = predict(column, features, s, 0)
            toward = 1 / (1 + np.exp(-sharpness * score))
            advantage = 0.0
            for action, sign, chance in ((TOWARD, 1.0, toward), (AWAY, -1.0, 1 - toward)):
                reward_error = critic_td_error(reward[s, action], mean_reward, 0.0, 0.0)
                cost_error = critic_td_error(cost[s, action], mean_cost, 0.0, 0.0)
                advantage += sign * actor_signal(reward_error, cost_error, mean_reward, mean_cost)
                reward_errors += evidence[t] * chance * reward_error
                cost_errors += evidence[t] * chance * cost_error
            signal = advantage * (mean_cost / (2 * unit)) - score
            nudge(update, features, s, 0, 4 * toward * (1 - toward) * signal)
        add_period(total, context, t, update, evidence[t])
        count += evidence[t] * (starts[t + 1] - starts[t])
    return total, reward_errors / count, cost_errors / count
