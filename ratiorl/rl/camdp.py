"""The cost-aware Markov decision process (Definition 1 of the paper)."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.checks import SUM_TOLERANCE, are_probabilities, as_floats
from ratiorl.compiled import kernel
from ratiorl.errors import InputError


class CAMDP:
    """A finite MDP whose goal is the best ratio of long-run mean reward to long-run mean cost.

    The inputs are copied. Transitions are kept as compressed rows: pair `s * n_actions + a` leads
    to `next_states[starts[pair]:starts[pair + 1]]`, with the matching `probabilities`.

    transition: An array [s, a, s'], or a scipy sparse array of that shape or of shape
        [s * n_actions + a, s'].
    reward: An array [s, a], of any sign.
    cost: An array [s, a]. It may be zero, but not negative.

    Example:
    >>> mdp = rr.CAMDP([[[1.0], [1.0]]], reward=[[2.0, 3.0]], cost=[[1.0, 2.0]])
    """

    def __init__(self, transition: Any, reward: ArrayLike, cost: ArrayLike) -> None:
        self.reward, self.cost = as_floats("reward", reward), as_floats("cost", cost)
        if self.reward.ndim != 2 or not self.reward.size or self.cost.shape != self.reward.shape:
            raise InputError(
                "reward and cost must be non-empty arrays of one shape [states, actions], "
                f"not {self.reward.shape} and {self.cost.shape}."
            )
        self.n_states, self.n_actions = self.reward.shape
        if (self.cost < 0).any():
            state, action = np.argwhere(self.cost < 0)[0]
            raise InputError(
                f"cost[{state}, {action}] is {self.cost[state, action]:g}: costs cannot be "
                "negative. Count a refund as a reward."
            )
        if not self.cost.any():
            raise InputError(
                "Every cost is zero, so the ratio is undefined. Give some step a cost."
            )

        pairs, self.next_states, probabilities = self._entries(transition)
        totals = np.bincount(pairs, probabilities, self.reward.size)
        valid = np.abs(totals - 1) <= SUM_TOLERANCE
        valid[pairs[probabilities < 0]] = False
        if not valid.all():
            pair = int(valid.argmin())
            raise InputError(
                f"transition[{pair // self.n_actions}, {pair % self.n_actions}] must hold "
                f"probabilities of the next state, none negative, that sum to 1: it sums to "
                f"{totals[pair]:.9g}, and its least is "
                f"{probabilities[pairs == pair].min(initial=0):g}. The axes are [s, a, s']."
            )
        self.probabilities = probabilities / totals[pairs]
        self.starts = np.searchsorted(pairs, np.arange(self.reward.size + 1))
        for array in (self.reward, self.cost, self.probabilities, self.starts, self.next_states):
            array.flags.writeable = False

    def _entries(self, transition: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pair, next state and probability of each non-zero entry, ordered by pair."""
        cube = (self.n_states, self.n_actions, self.n_states)
        flat = (self.reward.size, self.n_states)
        sparse = hasattr(transition, "tocsr")
        if not sparse:
            transition = as_floats("transition", transition)
        if transition.shape != cube and not (sparse and transition.shape == flat):
            raise InputError(
                f"transition has shape {transition.shape}, but reward's shape needs {cube}, "
                f"indexed [s, a, s'], or a sparse array of shape {flat}."
            )
        if sparse:
            entries = transition.reshape(flat).tocsr().tocoo()
            kept = entries.data != 0
            return (
                entries.row[kept].astype(np.int64),
                entries.col[kept].astype(np.int64),
                entries.data[kept].astype(float),
            )
        places = np.flatnonzero(transition != 0)
        pairs = places // self.n_states
        return pairs, places - pairs * self.n_states, transition.ravel()[places]

    @cached_property
    def pairs(self) -> np.ndarray:
        """The state-action pair of each entry of `probabilities`."""
        return np.repeat(np.arange(self.reward.size), np.diff(self.starts))

    @cached_property
    def transition(self) -> np.ndarray:
        """The dense array [s, a, s'], built on first use."""
        dense = np.zeros((self.reward.size, self.n_states))
        dense[self.pairs, self.next_states] = self.probabilities
        dense.flags.writeable = False
        return dense.reshape(self.n_states, self.n_actions, self.n_states)

    @cached_property
    def sampler(self) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray], np.ndarray]:
        """The rows that `rules.successor` reads, and which states move just as the one before."""
        cumulative, repeats = self.probabilities.copy(), np.ones(self.n_states, dtype=bool)
        _accumulate(self.starts, self.next_states, self.n_actions, cumulative, repeats)
        return (self.starts, self.next_states, cumulative), repeats

    def expected(self, values: np.ndarray) -> np.ndarray:
        """E[values(s') | s, a], as an array [s, a]."""
        sums = np.add.reduceat(self.probabilities * values[self.next_states], self.starts[:-1])
        return sums.reshape(self.reward.shape)

    def start_distribution(self, start: ArrayLike | None) -> np.ndarray:
        """Probabilities over states, from a state, from such probabilities, or uniform."""
        if start is None:
            return np.full(self.n_states, 1 / self.n_states)
        given = as_floats("start", start)
        if given.ndim == 0:
            given = (np.arange(self.n_states) == given).astype(float)
        if given.shape != (self.n_states,) or not are_probabilities(given):
            raise InputError(
                f"start must be a state from 0 to {self.n_states - 1}, or {self.n_states} "
                "probabilities that sum to 1."
            )
        return given / given.sum()

    def __repr__(self) -> str:
        return f"CAMDP({self.n_states} states, {self.n_actions} actions)"


@kernel
def _accumulate(
    starts: np.ndarray, states: np.ndarray, n_actions: int, chances: np.ndarray, repeats: np.ndarray
) -> None:
    for pair in range(len(starts) - 1):
        shift = starts[pair] - starts[pair - n_actions] if pair >= n_actions else 0
        same = shift > 0 and starts[pair + 1] - shift == starts[pair + 1 - n_actions]
        for i in range(starts[pair], starts[pair + 1]):
            if i > starts[pair]:
                chances[i] += chances[i - 1]
            same = same and states[i] == states[i - shift] and chances[i] == chances[i - shift]
        repeats[pair // n_actions] &= same
