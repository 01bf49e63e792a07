"""CARVI's compiled loops: one transition, a walk on a CAMDP, and synchronous sweeps."""

from typing import Any

import numpy as np

from ratiorl.compiled import kernel
from ratiorl.rl.rules import (
    carvi_ratio,
    carvi_td_error,
    largest,
    nudge,
    per_unit_length,
    predict,
    rate,
    rule,
    successor,
)
from ratiorl.rl.schedules import SCHEDULE

MEMORY = np.dtype(
    [
        *((name, SCHEDULE) for name in ("step", "ratio_step")),
        *((name, float) for name in ("epsilon", "ratio", "mean_cost", "mean_length")),
        *((name, np.int64) for name in ("count", "reference", "scale_free", "roaming")),
    ]
)


@rule
def act(q: np.ndarray, features: Any, memory: Any, state: int, draw: float) -> int:
    """The ε-greedy action."""
    if draw < memory["epsilon"]:
        return int(draw / memory["epsilon"] * q.shape[1])
    best, best_value = 0, -np.inf
    for action in range(q.shape[1]):
        value = predict(q, features, state, action)
        if value > best_value:
            best, best_value = action, value
    return best


@rule
def follow_reference(memory: Any, reference_value: float) -> None:
    """The slow update. Dividing by the mean cost gives the step the units of a ratio."""
    step = rate(memory["ratio_step"], memory["count"])
    if memory["scale_free"]:
        step = step / memory["mean_cost"] if memory["mean_cost"] > 0 else 0.0
    memory["ratio"] = carvi_ratio(memory["ratio"], step, reference_value)
    memory["count"] += 1


@rule
def learn(
    q: np.ndarray,
    visits: np.ndarray,
    features: Any,
    memory: Any,
    state: int,
    action: int,
    reward: float,
    cost: float,
    next_state: int,
) -> None:
    """One step of Algorithm 1. The last column of `visits` counts a state's visits."""
    row = 0
    if features is None:
        row = state
        visits[state, -1] += 1
        if memory["roaming"] and visits[state, -1] > 2 * visits[memory["reference"], -1] + 10:
            # A reference that is seldom visited cannot anchor the values: hand over its level.
            shift = largest(q, None, memory["reference"]) - largest(q, None, state)
            for s in range(q.shape[0]):
                for a in range(q.shape[1]):
                    q[s, a] += shift
            memory["reference"] = state
    reference_value = largest(q, features, memory["reference"])
    next_value, value = largest(q, features, next_state), predict(q, features, state, action)
    error = carvi_td_error(reward, cost, memory["ratio"], next_value, reference_value, value)
    step = per_unit_length(rate(memory["step"], visits[row, action]), features, state, memory)
    nudge(q, features, state, action, step * error)
    visits[row, action] += 1
    memory["mean_cost"] += (cost - memory["mean_cost"]) / (memory["count"] + 1)
    follow_reference(memory, reference_value)


@kernel
def respond(
    q: np.ndarray,
    visits: np.ndarray,
    features: Any,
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
        learn(q, visits, features, memories[0], state, action, reward, cost, next_state)
    return act(q, features, memories[0], next_state, draw)


@kernel
def walk(
    q: np.ndarray,
    visits: np.ndarray,
    features: Any,
    memories: np.ndarray,
    rows: Any,
    rewards: np.ndarray,
    costs: np.ndarray,
    state: int,
    draws: np.ndarray,
) -> tuple[int, float, float]:
    """Act and learn along one path. Returns the last state, and the reward and cost on the way."""
    memory, earned, paid = memories[0], 0.0, 0.0
    for t in range(len(draws)):
        action = act(q, features, memory, state, draws[t, 0])
        next_state = successor(rows, state * q.shape[1] + action, draws[t, 1])
        reward, cost = rewards[state, action], costs[state, action]
        learn(q, visits, features, memory, state, action, reward, cost, next_state)
        state, earned, paid = next_state, earned + reward, paid + cost
    return state, earned, paid


@kernel
def sweep(
    q: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    memories: np.ndarray,
    rows: Any,
    repeats: np.ndarray,
    rewards: np.ndarray,
    costs: np.ndarray,
    draws: np.ndarray,
) -> None:
    """Equations (5) and (6) on every state-action pair at once, one sweep for each draw."""
    memory = memories[0]
    n_states, n_actions = q.shape
    for t in range(len(draws)):
        for state in range(n_states):
            values[state] = largest(q, None, state)
        ratio, reference_value = memory["ratio"], values[memory["reference"]]
        step = rate(memory["step"], memory["count"])
        for s in range(n_states):
            if not repeats[s]:
                for a in range(n_actions):
                    next_values[a] = values[successor(rows, s * n_actions + a, draws[t])]
            for a in range(n_actions):
                q[s, a] += step * carvi_td_error(
                    rewards[s, a], costs[s, a], ratio, next_values[a], reference_value, q[s, a]
                )
        follow_reference(memory, reference_value)
