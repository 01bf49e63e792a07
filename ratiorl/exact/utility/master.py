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
    """Mixes columns under `limits`. Row i is measured in units of `sizes[i]`."""

    def __init__(self, limits: np.ndarray, sizes: np.ndarray) -> None:
        self.limits, self.sizes = limits, sizes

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
        rows = self._rows(columns)
        weights, duals = cheapest(rows, max(least_excess(rows)[2], -room), -columns[:, 0])
        return Mix(weights, duals / self.sizes, weights @ columns)

    def _rows(self, columns: np.ndarray) -> np.ndarray:
        return ((columns[:, 1:] - self.limits) / self.sizes).T
