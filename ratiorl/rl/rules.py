"""The paper's update rules, and the small steps that every compiled loop shares.

These are plain Python functions that numba compiles into its callers, so JAX can call them too.
A `features` matrix holds one row per state; None stands for one-hot rows, that is, a table.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

rule = register_jitable(error_model="numpy", forceinline=True)


@rule
def carvi_td_error(
    reward: Any, cost: Any, ratio: Any, next_value: Any, reference_value: Any, q: Any
) -> Any:
    """δ of Algorithm 1, the bracket in equation (5)."""
    return reward - ratio * cost + next_value - reference_value - q


@rule
def carvi_ratio(ratio: Any, step: Any, reference_value: Any) -> Any:
    """Equation (6): ρ follows V(s_ref), the estimate of J_r − ρ J_c."""
    return ratio + step * reference_value


@rule
def critic_td_error(payoff: Any, mean: Any, next_value: Any, value: Any) -> Any:
    """δ^r or δ^c of Algorithm 2."""
    return payoff + next_value - mean - value


@rule
def actor_signal(reward_error: Any, cost_error: Any, mean_reward: Any, mean_cost: Any) -> Any:
    """ψ of Algorithm 2, (μr/μc)(δr/μr − δc/μc), multiplied out so that μr may be zero."""
    return (reward_error - mean_reward / mean_cost * cost_error) * (1 / mean_cost)


@rule
def rate(schedule: Any, count: float) -> float:
    """The value of a `Decay`, stored as a record, after `count` updates."""
    if schedule["power"] == 0:
        return schedule["initial"]
    age = 1 + count / schedule["delay"]
    if schedule["power"] == 1:
        return schedule["initial"] / age
    if schedule["power"] == 0.75:  # the defaults' power: two roots are faster than a pow
        return schedule["initial"] / np.sqrt(age * np.sqrt(age))
    return schedule["initial"] * age ** -schedule["power"]


@rule
def successor(rows: Any, pair: int, draw: float) -> int:
    """The next state from a state-action pair, by the inverse CDF of a uniform draw."""
    starts, states, cumulative = rows
    low, count = starts[pair], starts[pair + 1] - starts[pair]
    while count > 1:  # bisection with no branch to mispredict
        half = count >> 1
        low += half * (cumulative[low + half - 1] <= draw)
        count -= half
    return states[low]


@rule
def predict(weights: np.ndarray, features: Any, state: int, column: int) -> float:
    """φ(state) · weights[:, column]."""
    if features is None:
        return weights[state, column]
    total = 0.0
    for k in range(weights.shape[0]):
        total += features[state, k] * weights[k, column]
    return total


@rule
def nudge(weights: np.ndarray, features: Any, state: int, column: int, amount: float) -> None:
    """Add `amount` times the gradient of `predict` to the weights."""
    if features is None:
        weights[state, column] += amount
    else:
        for k in range(weights.shape[0]):
            weights[k, column] += amount * features[state, k]


@rule
def largest(weights: np.ndarray, features: Any, state: int) -> float:
    """The largest prediction over the columns: V(state), when they are actions."""
    best = predict(weights, features, state, 0)
    for column in range(1, weights.shape[1]):
        value = predict(weights, features, state, column)
        best = value if value > best else best
    return best


@rule
def per_unit_length(step: float, features: Any, state: int, memory: Any) -> float:
    """A step divided by the features' mean squared length, and cut short of overshooting."""
    if features is None:
        return step
    length = 0.0
    for k in range(features.shape[1]):
        length += features[state, k] ** 2
    memory["mean_length"] += (length - memory["mean_length"]) / (memory["count"] + 1)
    if length == 0 or not memory["scale_free"]:
        return step
    step /= memory["mean_length"]
    return step if step * length < 1 else 1 / length
