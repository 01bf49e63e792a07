"""CAAC's compiled loops: one transition, a walk on a CAMDP, and synchronous sweeps.

The critic has two columns, for reward and cost. `chances` holds the policy in the current state.
"""

from typing import Any

import numpy as np

from ratiorl.core.compiled import kernel
from ratiorl.core.rules import (
    actor_signal,
    critic_td_error,
    largest,
    nudge,
    per_unit_length,
    predict,
    rate,
    rule,
    successor,
)
from ratiorl.core.schedules import SCHEDULE

REWARD, COST = 0, 1
MEMORY = np.dtype(
    [
        *((name, SCHEDULE) for name in ("actor_step", "critic_step", "mean_step")),
        *((name, float) for name in ("bound", "mean_reward", "mean_cost", "mean_length", "scale")),
        *((name, np.int64) for name in ("count", "scale_free")),
    ]
)


@rule
def act(theta: np.ndarray, features: Any, chances: np.ndarray, state: int, draw: float) -> int:
    """Draw an action from the softmax policy, which is left in `chances`."""
    top, total = largest(theta, features, state), 0.0
    for a in range(len(chances)):
        chances[a] = np.exp(predict(theta, features, state, a) - top)
        total += chances[a]
    action, below, share = 0, 0.0, 1 / total
    for a in range(len(chances)):
        chances[a] *= share
        below += chances[a]
        action += below <= draw
    return action if action < len(chances) else len(chances) - 1


@rule
def project(value: float, bound: float) -> float:
    """Γ of Assumption 5, onto a box. NaN passes through, so that divergence is seen."""
    return bound if value > bound else -bound if value < -bound else value


@rule
def learn(
    theta: np.ndarray,
    critic: np.ndarray,
    chances: np.ndarray,
    features: Any,
    actor_features: Any,
    memory: Any,
    state: int,
    action: int,
    reward: float,
    cost: float,
    next_state: int,
) -> None:
    """One step of Algorithm 2."""
    count = memory["count"]
    if count == 0:
        memory["mean_reward"], memory["mean_cost"] = reward, cost
    mean_reward, mean_cost = memory["mean_reward"], memory["mean_cost"]
    reward_error = critic_td_error(
        reward,
        mean_reward,
        predict(critic, features, next_state, REWARD),
        predict(critic, features, state, REWARD),
    )
    cost_error = critic_td_error(
        cost,
        mean_cost,
        predict(critic, features, next_state, COST),
        predict(critic, features, state, COST),
    )
    step = per_unit_length(rate(memory["critic_step"], count), features, state, memory)
    nudge(critic, features, state, REWARD, step * reward_error)
    nudge(critic, features, state, COST, step * cost_error)
    step = rate(memory["mean_step"], count)
    memory["mean_reward"] += step * (reward - mean_reward)
    memory["mean_cost"] += step * (cost - mean_cost)
    memory["scale"] += step * (abs(reward) - memory["scale"])

    if mean_cost > 0 and memory["scale"] > 0:
        signal = actor_signal(reward_error, cost_error, mean_reward, mean_cost)
        if memory["scale_free"]:  # with positive rewards, this leaves δr/μr − δc/μc
            signal = project(signal * mean_cost / memory["scale"], 10.0)
        signal *= per_unit_length(rate(memory["actor_step"], count), actor_features, state, memory)
        for a in range(len(chances)):
            nudge(theta, actor_features, state, a, signal * ((a == action) - chances[a]))
        first, last = (state, state + 1) if actor_features is None else (0, len(theta))
        for k in range(first, last):
            for a in range(len(chances)):
                theta[k, a] = project(theta[k, a], memory["bound"])
    memory["count"] += 1


@kernel
def respond(
    theta: np.ndarray,
    critic: np.ndarray,
    chances: np.ndarray,
    features: Any,
    actor_features: Any,
    memories: np.ndarray,
    state: int,
    action: int,
    reward: float,
    cost: float,
    next_state: int,
    draw: float,
) -> int:
    """Learn from a transition, if `action` is not -1, and choose the action in `next_state`."""
    if action >= 0:
        learn(
            theta, critic, chances, features, actor_features, memories[0],
            state, action, reward, cost, next_state,
        )  # fmt: skip
    return act(theta, actor_features, chances, next_state, draw)


@kernel
def walk(
    theta: np.ndarray,
    critic: np.ndarray,
    chances: np.ndarray,
    features: Any,
    actor_features: Any,
    memories: np.ndarray,
    rows: Any,
    rewards: np.ndarray,
    costs: np.ndarray,
    state: int,
    draws: np.ndarray,
) -> tuple[int, float, float]:
    """Act and learn along one path. Returns the last state, and the reward and cost on the way."""
    earned, paid = 0.0, 0.0
    for t in range(len(draws)):
        action = act(theta, actor_features, chances, state, draws[t, 0])
        next_state = successor(rows, state * len(chances) + action, draws[t, 1])
        reward, cost = rewards[state, action], costs[state, action]
        learn(
            theta, critic, chances, features, actor_features, memories[0],
            state, action, reward, cost, next_state,
        )  # fmt: skip
        state, earned, paid = next_state, earned + reward, paid + cost
    return state, earned, paid


@kernel
def sweep(
    theta: np.ndarray,
    critic: np.ndarray,
    before: np.ndarray,
    ahead: np.ndarray,
    signals: np.ndarray,
    memories: np.ndarray,
    rows: Any,
    repeats: np.ndarray,
    rewards: np.ndarray,
    costs: np.ndarray,
    draws: np.ndarray,
) -> None:
    """Algorithm 2 on every state-action pair at once, one sweep for each draw.

    The actor takes the natural gradient, which for a softmax table is ψ itself. A state's best
    logit is kept at 0, and the others no more than twice the bound below it.
    """
    memory = memories[0]
    n_states, n_actions = theta.shape
    floor = -2 * memory["bound"]
    least_weight = np.exp(floor)
    for t in range(len(draws)):
        count, mean_reward, mean_cost = memory["count"], memory["mean_reward"], memory["mean_cost"]
        critic_step = rate(memory["critic_step"], count)
        actor_step = rate(memory["actor_step"], count) if mean_cost > 0 else 0.0
        if memory["scale_free"]:
            actor_step = actor_step / memory["scale"] if memory["scale"] > 0 else 0.0
        for s in range(n_states):
            before[s, REWARD], before[s, COST] = critic[s, REWARD], critic[s, COST]
        all_reward_errors, all_cost_errors, spread = 0.0, 0.0, 0.0
        for s in range(n_states):
            if not repeats[s]:
                for a in range(n_actions):
                    state = successor(rows, s * n_actions + a, draws[t])
                    ahead[a, REWARD], ahead[a, COST] = before[state, REWARD], before[state, COST]
            total, reward_errors, cost_errors = 0.0, 0.0, 0.0
            for a in range(n_actions):
                reward_error = critic_td_error(
                    rewards[s, a], mean_reward, ahead[a, REWARD], before[s, REWARD]
                )
                cost_error = critic_td_error(
                    costs[s, a], mean_cost, ahead[a, COST], before[s, COST]
                )
                signals[a] = actor_signal(reward_error, cost_error, mean_reward, mean_cost)
                logit = theta[s, a]  # most sit at an end, where the exponential is known
                weight = least_weight if logit == floor else 1.0 if logit == 0 else np.exp(logit)
                total += weight
                reward_errors += weight * reward_error
                cost_errors += weight * cost_error
            reward_errors, cost_errors = reward_errors / total, cost_errors / total
            critic[s, REWARD] += critic_step * reward_errors
            critic[s, COST] += critic_step * cost_errors
            all_reward_errors += reward_errors
            all_cost_errors += cost_errors
            if mean_cost <= 0:
                continue

            baseline = actor_signal(reward_errors, cost_errors, mean_reward, mean_cost)
            top = -np.inf
            for a in range(n_actions):
                spread += abs(signals[a] - baseline)
                theta[s, a] += actor_step * (signals[a] - baseline)
                top = theta[s, a] if theta[s, a] > top else top
            for a in range(n_actions):
                theta[s, a] = floor if theta[s, a] - top < floor else theta[s, a] - top

        # With no path to average along, the means are the offsets that zero the TD errors.
        mean_step = rate(memory["mean_step"], count)
        memory["mean_reward"] += mean_step * all_reward_errors / n_states
        memory["mean_cost"] += mean_step * all_cost_errors / n_states
        memory["scale"] += (spread / theta.size - memory["scale"]) * 2 / (count + 2)
        memory["count"] += 1
