"""The decision process: states, each with its own actions, each with a list of outcomes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.checks import are_probabilities, as_floats, check_count, check_positive
from ratiorl.errors import InputError


class Kernel(NamedTuple):
    """All outcomes in flat arrays. A *pair* is a state with one of its actions."""

    first_pair: np.ndarray  # state s owns pairs first_pair[s] to first_pair[s + 1]
    first_outcome: np.ndarray  # likewise, from a pair to its outcomes
    probability: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray


class UtilityMDP:
    """A finite MDP whose total is B = Σ discountᵗ · rewardₜ, over t < horizon.

    outcomes: `outcomes[s][a]` lists `(probability, next state, reward)`. States may have
        different numbers of actions.
    start: A state, or a probability for each state.
    discount: Above 0 and at most 1.
    horizon: The number of steps. None is the infinite horizon, which needs a discount below 1.
    carry: For a total that is not a plain sum, such as log wealth with deposits:
        `carry(step, totals)` gives the totals that go on from `step`, once its reward is
        added. It must not fall as the total rises. A total of −inf is ruin, and stays so.

    Example:
    >>> pass_or_bet = [[[(1.0, 0, 0)], [(0.5, 0, 3), (0.5, 0, -1)]]]
    >>> rr.UtilityMDP(pass_or_bet, horizon=4)
    UtilityMDP(1 states, 3 outcomes, discount=1.0, horizon=4)
    """

    def __init__(
        self,
        outcomes: Sequence[Sequence[ArrayLike]] | np.ndarray,
        start: int | ArrayLike = 0,
        discount: float = 1.0,
        horizon: int | None = None,
        carry: Callable[[int, np.ndarray], ArrayLike] | None = None,
    ) -> None:
        if carry is not None and not (callable(carry) and horizon is not None):
            raise InputError("carry must be a function of (step, totals), and needs a horizon.")
        check_positive("discount", discount, most=1)
        if horizon is not None:
            check_count("horizon", horizon)
        elif discount == 1:
            raise InputError("An infinite horizon needs a discount below 1. Give a horizon.")
        self.discount, self.carry = float(discount), carry
        self.horizon = None if horizon is None else int(horizon)
        self.kernel = _flatten(outcomes)
        self.n_states = len(self.kernel.first_pair) - 1
        self.start = _start_distribution(start, self.n_states)

    @classmethod
    def from_arrays(
        cls,
        transitions: ArrayLike,
        rewards: ArrayLike,
        start: int | ArrayLike = 0,
        discount: float = 1.0,
        horizon: int | None = None,
    ) -> "UtilityMDP":
        """Build from `transitions[s, a, s']`, and `rewards[s, a]` or `rewards[s, a, s']`."""
        chance, reward = as_floats("transitions", transitions), as_floats("rewards", rewards)
        if chance.ndim != 3 or chance.shape[0] != chance.shape[2]:
            raise InputError(
                f"transitions must have shape (states, actions, states), not {chance.shape}."
            )
        if reward.shape not in (chance.shape, chance.shape[:2]):
            raise InputError(
                f"rewards must have shape {chance.shape[:2]} or {chance.shape}, not {reward.shape}."
            )
        columns = np.broadcast_arrays(chance, np.arange(len(chance)), np.atleast_3d(reward))
        return cls(np.stack(columns, axis=-1), start, discount, horizon)

    def carried(self, step: int, totals: np.ndarray) -> np.ndarray:
        """The totals that go on from `step`, given those with its reward added."""
        if self.carry is None:
            return totals
        with np.errstate(all="ignore"):
            after = np.asarray(self.carry(step, totals.copy()), dtype=float)
        if after.shape == totals.shape and totals.min() == -np.inf:
            after = np.where(totals == -np.inf, -np.inf, after)
        if after.shape != totals.shape or not after.max() < np.inf:
            raise InputError(
                f"carry must give a number for each total, or -inf for ruin. At step {step} it "
                "gave another shape, NaN or +inf."
            )
        return after

    def __repr__(self) -> str:
        return (
            f"UtilityMDP({self.n_states} states, {len(self.kernel.reward)} outcomes, "
            f"discount={self.discount}, horizon={self.horizon})"
        )


def _flatten(outcomes: Any) -> Kernel:
    try:
        action_counts = [len(outcomes[s]) for s in range(len(outcomes))]
        rows = [
            _checked(outcomes[s][a], f"outcomes[{s}][{a}]", len(outcomes))
            for s, count in enumerate(action_counts)
            for a in range(count)
        ]
    except (TypeError, KeyError) as error:
        raise InputError(
            "outcomes[s][a] must list (probability, next state, reward), "
            "with states and actions numbered from 0."
        ) from error
    if not action_counts:
        raise InputError("outcomes is empty. Give at least one state.")
    if 0 in action_counts:
        state = action_counts.index(0)
        raise InputError(f"State {state} has no action. To end there, give it [(1, {state}, 0)].")
    probability, next_state, reward = np.concatenate(rows).T.copy()
    return Kernel(
        np.cumsum([0, *action_counts]),
        np.cumsum([0, *map(len, rows)]),
        probability,
        next_state.astype(np.int64),
        reward,
    )


def _checked(listed: Any, where: str, n_states: int) -> np.ndarray:
    """One action's outcomes, without the impossible ones."""
    rows = as_floats(where, listed)
    if rows.ndim != 2 or rows.shape[1] != 3:
        raise InputError(f"{where} must list (probability, next state, reward).")
    _check_distribution(rows[:, 0], where)
    rows = rows[rows[:, 0] > 0]
    probability, next_state, reward = rows.T
    if not ((next_state >= 0) & (next_state < n_states) & (next_state == next_state.round())).all():
        raise InputError(f"{where}: a next state must be a whole number from 0 to {n_states - 1}.")
    if not (np.abs(reward) < 1e100).all():
        raise InputError(f"{where}: every reward must be below 1e100 in size.")
    probability /= probability.sum()
    return rows


def _check_distribution(chances: np.ndarray, where: str) -> None:
    if not (len(chances) and are_probabilities(chances)):
        raise InputError(
            f"{where}: probabilities must be at least 0 and sum to 1. "
            f"These sum to {chances.sum():.10g}."
        )


def _start_distribution(start: Any, n_states: int) -> np.ndarray:
    given = as_floats("start", start)
    if given.shape == (n_states,):
        _check_distribution(given, "start")
        return given / given.sum()
    if given.ndim or given not in np.arange(n_states):
        raise InputError(
            f"start must be a state from 0 to {n_states - 1}, or {n_states} probabilities."
        )
    return (np.arange(n_states) == given).astype(float)
