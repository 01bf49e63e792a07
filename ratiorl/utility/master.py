"""The master problem: a small LP that mixes known policies, and prices the limits.

A *column* is one policy's expectations, (E g, E h₁, …, E hₖ).
"""

from typing import NamedTuple

import numpy as np

from .simplex import cheapest, least_excess

SLACK = 1e-11  # rounding allowed in a limit, as a share of its size


class Mix(NamedTuple):
    weights: np.ndarray  # at most k + 1 are above zero
    multipliers: np.ndarray
    means: np.ndarray  # the mixture's column


class Master:
    """Mixes columns under `limits`. Row i is measured in units of `sizes[i]`.

    A master serves one list of columns, which may grow between calls.
    """

    def __init__(self, limits: np.ndarray, sizes: np.ndarray) -> None:
        self.limits, self.sizes = limits, sizes
        self._used = np.empty(0, bool)

    def excess(self, column: np.ndarray) -> float:
        """How far a column is past its worst limit; negative if it is inside them all."""
        return float(((column[1:] - self.limits) / self.sizes).max(initial=-np.inf))

    def closest(self, columns: np.ndarray) -> Mix:
        """The mixture with the least `excess`."""
        if not len(self.limits):
            return self.best(columns)
        weights, duals, _ = least_excess(self._rows(columns))
        return Mix(weights, duals / self.sizes, weights @ columns)

    def best(self, columns: np.ndarray, room: float = 0.0) -> Mix:
        """The mixture with the highest E g, among those `room` inside the limits, or closest."""
        if not len(self.limits):
            best = int(columns[:, 0].argmax())
            return Mix(np.eye(1, len(columns), best)[0], np.empty(0), columns[best])
        rows, costs = self._rows(columns), -columns[:, 0]
        # Start from the last answer's columns and the new ones, and let in any that would gain.
        working = np.r_[self._used, np.ones(len(columns) - len(self._used), bool)]
        while True:
            weights = np.zeros(len(columns))
            weights[working], duals = cheapest(rows[:, working], -room, costs[working])
            priced = costs + duals @ rows
            gainers = ~working & (priced < priced[weights > 0].max())
            if not gainers.any():
                break
            working |= gainers
        if self.excess(weights @ columns) <= SLACK:
            self._used = priced <= np.sort(priced)[: 2 * len(rows)][-1]
            self._used |= weights > 0
        return Mix(weights, duals / self.sizes, weights @ columns)

    def _rows(self, columns: np.ndarray) -> np.ndarray:
        return ((columns[:, 1:] - self.limits) / self.sizes).T
