"""CAAC's compiled loops: one transition, a walk on a CAMDP, and synchronous sweeps.

The critic has two columns, for reward and cost. `chances` holds the policy in the current state.
"""

from typing import Any

import numpy as np

from ratiorl.compiled import kernel
from ratiorl.rl.rules import (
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
from ratiorl.rl.schedules import SCHEDULE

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


@rule
def softmax_weight(logit: float, floor: float, least_weight: float) -> float:
    """exp(logit). Most logits sit at 0 or at the floor, where that is already known."""
    return least_weight if logit == floor else 1.0 if logit == 0 else np.exp(logit)


@rule
def expected_errors(
    theta: np.ndarray, scratch: Any, memory: Any, rewards: np.ndarray, costs: np.ndarray,
    state: int, least_weight: float,
) -> tuple[float, float]:  # fmt: skip
    """δ^r and δ^c of one state, averaged over the policy. Leaves each action's ψ in `signals`."""
    before, ahead, signals = scratch
    mean_reward, mean_cost = memory["mean_reward"], memory["mean_cost"]
    total, reward_errors, cost_errors = 0.0, 0.0, 0.0
    for a in range(len(signals)):
        reward_error = critic_td_error(
            rewards[state, a], mean_reward, ahead[a, REWARD], before[state, REWARD]
        )
        cost_error = critic_td_error(
            costs[state, a], mean_cost, ahead[a, COST], before[state, COST]
        )
        signals[a] = actor_signal(reward_error, cost_error, mean_reward, mean_cost)
        weight = softmax_weight(theta[state, a], -2 * memory["bound"], least_weight)
        total += weight
        reward_errors += weight * reward_error
        cost_errors += weight * cost_error
    return reward_errors / total, cost_errors / total


@rule
def natural_gradient(
    theta: np.ndarray, state: int, signals: np.ndarray, baseline: float, step: float
) -> float:
    """The actor's step, which for a softmax table is ψ less its mean. Returns ψ's total size."""
    size = 0.0
    for a in range(len(signals)):
        size += abs(signals[a] - baseline)
        theta[state, a] += step * (signals[a] - baseline)
    return size


@rule
def project_logits(theta: np.ndarray, state: int, floor: float) -> None:
    """Γ of Assumption 5: a state's best logit is kept at 0, and no other below the floor."""
    top = largest(theta, None, state)
    for a in range(theta.shape[1]):
        theta[state, a] = floor if theta[state, a] - top < floor else theta[state, a] - top


@rule
def sweep_actor_step(memory: Any) -> float:
    """β, divided by the mean size of ψ if scale-free. It is zero until there is a mean cost."""
    step = rate(memory["actor_step"], memory["count"]) if memory["mean_cost"] > 0 else 0.0
    if memory["scale_free"]:
        return step / memory["scale"] if memory["scale"] > 0 else 0.0
    return step


@rule
def follow_errors(memory: Any, reward_error: float, cost_error: float, signal_size: float) -> None:
    """With no path to average along, μr and μc are the offsets that zero the mean TD errors."""
    step = rate(memory["mean_step"], memory["count"])
    memory["mean_reward"] += step * reward_error
    memory["mean_cost"] += step * cost_error
    memory["scale"] += (signal_size - memory["scale"]) * 2 / (memory["count"] + 2)
    memory["count"] += 1


@kernel
def sweep(
    theta: np.ndarray,
    critic: np.ndarray,
    scratch: Any,
    memories: np.ndarray,
    sampler: Any,
    rewards: np.ndarray,
    costs: np.ndarray,
    draws: np.ndarray,
) -> None:
    """Algorithm 2 on every state-action pair at once, one sweep for each draw.

    `scratch` holds the critic before the sweep, its values after each action, and each action's ψ.
    """
    memory, (rows, repeats), (before, ahead, signals) = memories[0], sampler, scratch
    (n_states, n_actions), floor = theta.shape, -2 * memory["bound"]
    least_weight = np.exp(floor)
    for t in range(len(draws)):
        critic_step = rate(memory["critic_step"], memory["count"])
        actor_step = sweep_actor_step(memory)
        for s in range(n_states):
            before[s, REWARD], before[s, COST] = critic[s, REWARD], critic[s, COST]
        reward_errors, cost_errors, size = 0.0, 0.0, 0.0
        for s in range(n_states):
            if not repeats[s]:
                for a in range(n_actions):
                    state = successor(rows, s * n_actions + a, draws[t])
                    ahead[a, REWARD], ahead[a, COST] = before[state, REWARD], before[state, COST]
            errors = expected_errors(theta, scratch, memory, rewards, costs, s, least_weight)
            critic[s, REWARD] += critic_step * errors[REWARD]
            critic[s, COST] += critic_step * errors[COST]
            reward_errors, cost_errors = reward_errors + errors[REWARD], cost_errors + errors[COST]
            if memory["mean_cost"] > 0:
                baseline = actor_signal(*errors, memory["mean_reward"], memory["mean_cost"])
                size += natural_gradient(theta, s, signals, baseline, actor_step)
                project_logits(theta, s, floor)
        follow_errors(memory, reward_errors / n_states, cost_errors / n_states, size / theta.size)
