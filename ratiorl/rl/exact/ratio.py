"""The best long-run ratio of a CAMDP, by policy iteration on reward − ρ·cost (Lemmas 1 to 3)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.errors import RatioRLError
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.exact.chains import ChainValues, chain_values
from ratiorl.rl.exact.evaluation import UndefinedRatio, check_camdp
from ratiorl.rl.policies import greedy

TOLERANCE = 1e-11  # a smaller relative improvement is taken for rounding
LOOSEST_TOLERANCE = 1e-7
TOO_SLOW = (
    "Rounding hides which policy is best: some states take billions of steps to reach from others. "
    "Set tiny transition probabilities to zero and pass start=, or solve the parts one by one."
)


@dataclass(frozen=True, eq=False)
class Solution:
    """The best ratio, and a deterministic policy [s, a] that attains it."""

    ratio: float
    policy: np.ndarray


def solve(mdp: CAMDP, start: ArrayLike | None = None) -> Solution:
    """The best long-run `ratio`, exactly, and a `policy` [state, action] that attains it.

    Raises `UndefinedRatio` if some policy can avoid all cost for ever, or if there is no `start`
    and the best ratio depends on it.

    mdp: An `rr.CAMDP`.
    start: A state or a distribution over states. By default the policy is best from every state.

    Example:
    >>> mdp = rr.CAMDP([[[1.0], [1.0]]], reward=[[2.0, 3.0]], cost=[[1.0, 2.0]])
    >>> rr.solve(mdp).ratio
    2.0
    """
    check_camdp(mdp)
    _refuse_free_cycles(mdp)
    weights = None if start is None else mdp.start_distribution(start)
    policy = greedy(mdp.reward - mdp.reward.sum() / mdp.cost.sum() * mdp.cost)
    ratio, tolerance, seen = -np.inf, TOLERANCE, set()
    while True:
        values = chain_values(mdp, policy)
        reward, cost = (
            values.gain[:, values.anchors] if weights is None else values.gain @ weights[:, None]
        )
        attained = float((reward / cost).max())
        ratio = max(ratio, attained)
        fingerprint = hash((ratio, tolerance, policy.argmax(axis=1).tobytes()))
        if fingerprint in seen:  # only rounding can lead back to a policy
            tolerance *= 10
        if tolerance > LOOSEST_TOLERANCE:
            raise RatioRLError(TOO_SLOW)
        seen.add(fingerprint)
        better = _improve(mdp, policy, values, ratio, tolerance)
        if np.array_equal(better, policy):
            break
        policy = better

    if weights is None:
        ratios = values.gain[0] / values.gain[1]
        size = np.abs(mdp.reward).mean() / mdp.cost.mean()
        if not np.allclose(ratios, attained, rtol=1e-8, atol=1e-10 * size):
            raise UndefinedRatio(
                f"The best ratio depends on the start state: it is {attained:.9g} from state "
                f"{ratios.argmax()}, but less from state {ratios.argmin()}, where no policy is "
                "sure to reach states that good. Pass start= to solve from a given start."
            )
    return Solution(attained, policy)


def _improve(
    mdp: CAMDP, policy: np.ndarray, values: ChainValues, ratio: float, tolerance: float
) -> np.ndarray:
    """One step of multichain policy iteration: head for a better gain, else for a better bias."""
    signs, sizes = np.array([1, -ratio]), np.array([1, abs(ratio)])
    scores = mdp.reward - ratio * mdp.cost + mdp.expected(signs @ values.bias)
    gain_size = sizes @ np.abs(values.gain)
    if len(values.anchors) > 1:
        gains = mdp.expected(signs @ values.gain)
        slack = tolerance * gain_size.max()
        scores[gains < gains.max(axis=1, keepdims=True) - slack] = -np.inf
        behind = np.isinf(scores[policy > 0])
        if behind.any():
            return np.where(behind[:, None], greedy(scores), policy)
    slack = tolerance * gain_size + tolerance / 100 * (sizes @ np.abs(values.bias))
    behind = scores[policy > 0] < scores.max(axis=1) - slack
    if not behind.any():
        ties = (scores >= (scores[policy > 0] - slack)[:, None]).sum(axis=1) > 1
        if (slack[ties] > 1e-4 * (np.abs(mdp.reward).mean() + gain_size.max())).any():
            raise RatioRLError(TOO_SLOW)
    return np.where(behind[:, None], greedy(scores), policy)


def _refuse_free_cycles(mdp: CAMDP) -> None:
    """Prune the free actions that may lead to a cost. Any that remain can be taken for ever."""
    free = mdp.cost == 0
    while free.any():
        staying = free & (mdp.expected(~free.any(axis=1)) == 0)
        if (staying == free).all():
            state, action = np.argwhere(free)[0]
            raise UndefinedRatio(
                f"The ratio is undefined: from state {state}, action {action} begins a policy "
                "whose long-run mean cost is zero. Give some step of it a positive cost."
            )
        free = staying
