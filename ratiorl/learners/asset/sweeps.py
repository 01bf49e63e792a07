"""Compiled sweeps of CARVI and CAAC over logged periods that show both actions' outcomes.

In period t, a state's score is `slopes[t]` · its features. A sweep leaves in `updates[t]` the sum
of that period's updates to the slopes, in units of the score. Arrays have the sample last, so that
the loops over samples are vectorised; `scratch` has room for the largest period.
"""

import numpy as np

from ratiorl.compiled import kernel
from ratiorl.rl.rules import actor_signal, carvi_td_error, critic_td_error, rule

TOWARD, AWAY = 0, 1
_ANY_ORDER = {"reassoc", "contract", "arcp"}


@rule
def score(features: np.ndarray, slopes: np.ndarray, first: int, out: np.ndarray) -> None:
    """The scores of the samples from `first` on."""
    for i in range(len(out)):
        out[i] = 0
    for k in range(len(slopes)):
        values, slope = features[k, first:], slopes[k]
        for i in range(len(out)):
            out[i] += slope * values[i]


@rule
def along_gradient(features: np.ndarray, signals: np.ndarray, first: int, out: np.ndarray) -> None:
    """Each sample's signal times the gradient of its score, summed."""
    for k in range(len(out)):
        values, total = features[k, first:], 0.0
        for i in range(len(signals)):
            total += signals[i] * values[i]
        out[k] = total


@kernel(fastmath=_ANY_ORDER)
def carvi_sweep(
    features: np.ndarray,
    reward: np.ndarray,
    cost: np.ndarray,
    starts: np.ndarray,
    evidence: np.ndarray,
    unit: float,
    slopes: np.ndarray,
    updates: np.ndarray,
    scratch: np.ndarray,
    ratio: float,
    reference_value: float,
) -> float:
    """Equation (5) on every sample, with Q(s, a) = V(s_ref) ± unit · score(s).

    Returns the total TD error, which is the update to V(s_ref).
    """
    errors = 0.0
    for t in range(len(slopes)):
        first, size = starts[t], starts[t + 1] - starts[t]
        values, best, total = scratch[:size], 0.0, 0.0
        score(features, slopes[t], first, values)
        for i in range(size):
            best += abs(values[i])
        next_value = reference_value + unit * best / max(size, 1)  # The next state is a fresh draw.
        for i in range(size):
            s, advantage = np.uint64(first + i), unit * values[i]
            toward = carvi_td_error(
                reward[TOWARD, s], cost[TOWARD, s], ratio,
                next_value, reference_value, reference_value + advantage,
            )  # fmt: skip
            away = carvi_td_error(
                reward[AWAY, s], cost[AWAY, s], ratio,
                next_value, reference_value, reference_value - advantage,
            )  # fmt: skip
            values[i] = (toward - away) / (2 * unit)
            total += (toward + away) / 2
        along_gradient(features, values, first, updates[t])
        errors += evidence[t] * total
    return errors


@kernel(fastmath=_ANY_ORDER)
def caac_sweep(
    features: np.ndarray,
    reward: np.ndarray,
    cost: np.ndarray,
    starts: np.ndarray,
    evidence: np.ndarray,
    unit: float,
    slopes: np.ndarray,
    updates: np.ndarray,
    scratch: np.ndarray,
    mean_reward: float,
    mean_cost: float,
    sharpness: float,
) -> tuple[float, float]:
    """The actor step of Algorithm 2 on every sample, averaged over the policy's two actions.

    The policy leans toward with log odds `sharpness` · score. An entropy bonus makes the score
    settle at the advantage, where the plain gradient would push it out for ever. No action changes
    the next state, so the critic's values cancel, and its means are all that is left of it.
    Returns their total TD errors.
    """
    reward_errors, cost_errors = 0.0, 0.0
    for t in range(len(slopes)):
        first, size = starts[t], starts[t + 1] - starts[t]
        values = scratch[:size]
        score(features, slopes[t], first, values)
        for i in range(size):
            s, chance = np.uint64(first + i), 1 / (1 + np.exp(-sharpness * values[i]))
            reward_toward = critic_td_error(reward[TOWARD, s], mean_reward, 0.0, 0.0)
            reward_away = critic_td_error(reward[AWAY, s], mean_reward, 0.0, 0.0)
            cost_toward = critic_td_error(cost[TOWARD, s], mean_cost, 0.0, 0.0)
            cost_away = critic_td_error(cost[AWAY, s], mean_cost, 0.0, 0.0)
            toward = actor_signal(reward_toward, cost_toward, mean_reward, mean_cost)
            away = actor_signal(reward_away, cost_away, mean_reward, mean_cost)
            with_entropy = (toward - away) * mean_cost / (2 * unit) - values[i]
            values[i] = 4 * chance * (1 - chance) * with_entropy
            reward_errors += evidence[t] * (chance * reward_toward + (1 - chance) * reward_away)
            cost_errors += evidence[t] * (chance * cost_toward + (1 - chance) * cost_away)
        along_gradient(features, values, first, updates[t])
    return reward_errors, cost_errors
