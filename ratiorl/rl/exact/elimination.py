"""Solving a Markov chain by removing its states (Grassmann, Taksar and Heyman).

A removed state's visits are folded into the states that lead to it. Nothing is subtracted, so a
chance of 1e-30 counts in full where Gaussian elimination would lose it. The states left soonest
go first. Those that cannot be left are the anchors: a much-visited state of each recurrent class.
"""

from typing import Protocol

import numpy as np

from ratiorl.compiled import kernel

TIME = 2  # the row of `totals` after reward and cost
NEVER = 1e-150  # a state left at a lower rate counts as closed, or its bias would overflow
WORK_PER_CHUNK = 10**8  # between chances for Ctrl-C


class Reduced(Protocol):
    """A chain reduced to its `anchors`, with the `gain` [2, anchor] of each."""

    anchors: np.ndarray
    gain: np.ndarray

    def substitute(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` [2, s] along the path to the first anchor, whose own value is included."""


class DenseReduction:
    """Removes one state at a time from `moves`, a matrix with a zero diagonal that it overwrites.

    `totals` [3, s] are the reward, cost and time of a visit to each state.
    """

    def __init__(self, moves: np.ndarray, totals: np.ndarray) -> None:
        n = len(moves)
        self.arrays = moves, np.arange(n), moves.sum(axis=1)
        self.removed = asked = 0
        while self.removed == asked < n:
            asked = min(n, asked + WORK_PER_CHUNK // n**2 + 1)
            self.removed = _eliminate(*self.arrays, totals, self.removed, asked)
        self.anchors = self.arrays[1][self.removed :]
        self.gain = totals[:TIME, self.anchors] / totals[TIME, self.anchors]

    def substitute(self, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        _substitute(*self.arrays, self.removed, values)
        return values


@kernel
def _eliminate(
    moves: np.ndarray,
    order: np.ndarray,
    exits: np.ndarray,
    totals: np.ndarray,
    first: int,
    last: int,
) -> int:
    """Remove states into `order[first:last]`, or until none can be left. Returns where it got."""
    n, times = len(order), totals[TIME]
    for done in range(first, last):
        best = done
        for i in range(done + 1, n):
            here, there = exits[order[i]] / times[order[i]], exits[order[best]] / times[order[best]]
            if here > there or (here == there and order[i] < order[best]):
                best = i
        gone = order[best]
        if exits[gone] <= NEVER * times[gone]:
            return done
        order[best], order[done] = order[done], gone
        for i in range(done + 1, n):
            state = order[i]
            if moves[state, gone] > 0:
                visits = moves[state, gone] = moves[state, gone] / exits[gone]
                for row in range(len(totals)):
                    totals[row, state] += visits * totals[row, gone]
                leaving = 0.0
                for j in range(done + 1, n):
                    if j != i:
                        moves[state, order[j]] += visits * moves[gone, order[j]]
                        leaving += moves[state, order[j]]
                exits[state] = leaving
    return last


@kernel
def _substitute(
    moves: np.ndarray,
    order: np.ndarray,
    exits: np.ndarray,
    eliminated: int,
    values: np.ndarray,
) -> None:
    for row in range(2):
        for i in range(eliminated):
            for j in range(i):
                values[row, order[i]] += moves[order[i], order[j]] * values[row, order[j]]
        for i in range(eliminated - 1, -1, -1):
            for j in range(i + 1, len(order)):
                values[row, order[i]] += moves[order[i], order[j]] * values[row, order[j]]
            values[row, order[i]] /= exits[order[i]]
