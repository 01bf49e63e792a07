"""The exact long-run ratio of a policy (equation 2)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.checks import are_probabilities, as_floats
from ratiorl.errors import InputError
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.exact.chains import chain_values


class UndefinedRatio(InputError):
    """The long-run cost is zero, or the best ratio depends on the start state.

    Example:
    >>> try:
    ...     rr.solve(rr.CAMDP([[[1.0], [1.0]]], reward=[[2.0, 3.0]], cost=[[1.0, 0.0]]))
    ... except rr.UndefinedRatio as error:
    ...     message = str(error)
    """


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Long-run means per step from the start distribution, and their ratio.

    `ratio_by_state` is the ratio from each start state, NaN where its mean cost is zero.
    """

    ratio: float
    mean_reward: float
    mean_cost: float
    ratio_by_state: np.ndarray


def evaluate(mdp: CAMDP, policy: ArrayLike, start: ArrayLike | None = None) -> Evaluation:
    """A policy's exact long-run `ratio`, with its `mean_reward` and `mean_cost`.

    mdp: An `rr.CAMDP`.
    policy: Probabilities [state, action], or an action for each state.
    start: A state or a distribution over states, uniform by default. It matters only where the
        policy has several recurrent classes.

    Example:
    >>> mdp = rr.CAMDP([[[1.0], [1.0]]], reward=[[2.0, 3.0]], cost=[[1.0, 2.0]])
    >>> rr.evaluate(mdp, [1]).ratio
    1.5
    """
    check_camdp(mdp)
    gain = chain_values(mdp, as_probabilities(mdp, policy)).gain
    reward, cost = (gain @ mdp.start_distribution(start)).tolist()
    if cost <= 0:
        raise UndefinedRatio(
            "The ratio is undefined: from this start, the policy's long-run mean cost is zero."
        )
    by_state = np.divide(gain[0], gain[1], out=np.full(mdp.n_states, np.nan), where=gain[1] > 0)
    return Evaluation(reward / cost, reward, cost, by_state)


def check_camdp(mdp: object) -> None:
    if not isinstance(mdp, CAMDP):
        raise InputError(f"Exact answers need a CAMDP, not {type(mdp).__name__}.")


def as_probabilities(mdp: CAMDP, policy: ArrayLike) -> np.ndarray:
    """A checked policy [s, a]."""
    given = as_floats("policy", policy)
    if given.shape == (mdp.n_states,):
        given = (given[:, None] == np.arange(mdp.n_actions)).astype(float)
    if given.shape != mdp.reward.shape or not are_probabilities(given):
        raise InputError(
            f"policy must be an array {mdp.reward.shape} whose rows are probabilities that sum "
            f"to 1, or {mdp.n_states} actions from 0 to {mdp.n_actions - 1}."
        )
    return given / given.sum(axis=1, keepdims=True)
