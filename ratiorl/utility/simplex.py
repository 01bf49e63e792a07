"""The simplex method in exact arithmetic, for mixing a few columns under a few limits.

Near the edge of a limit, columns agree to ten digits while others are 1e20 away. Floating-point
LP solvers stall or err there. These LPs are tiny, so whole numbers are both exact and quick.
"""

import math
from fractions import Fraction

import numpy as np


def least_excess(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The weights w that minimise max(rows @ w), the rows' duals, and that least, rounded up."""
    level = 2 * min(float(rows.min()), -1.0)  # out of reach, so that the excess stays positive
    tableau = _Tableau(rows, level, np.zeros(rows.shape[1]))
    tableau.minimise(_Tableau.EXCESS)
    least = Fraction(level) + tableau.value(_Tableau.EXCESS)
    rounded = float(least) if float(least) >= least else math.nextafter(float(least), math.inf)
    return tableau.weights(), tableau.duals(_Tableau.EXCESS), rounded


def cheapest(rows: np.ndarray, level: float, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights w that minimise costs @ w with rows @ w ≤ level, and the rows' duals.

    A level that is out of reach is raised to `least_excess`.
    """
    tableau = _Tableau(rows, level, costs)
    tableau.minimise(_Tableau.EXCESS)
    if tableau.value(_Tableau.EXCESS) > 0:
        return cheapest(rows, least_excess(rows)[2], costs)
    tableau.minimise(_Tableau.COST)
    return tableau.weights(), tableau.duals(_Tableau.COST)


class _Tableau:
    """rows @ w − excess + slack = level and Σw = 1, with two objectives below.

    Columns are the excess, the weights, the slacks and the right-hand side. Entries are integers
    over the common `divisor`, which Bareiss's pivot keeps small.
    """

    EXCESS, COST = -2, -1

    def __init__(self, rows: np.ndarray, level: float, costs: np.ndarray) -> None:
        k, self.count = rows.shape
        ratios = [x.as_integer_ratio() for x in [*rows.ravel().tolist(), *costs.tolist(), level]]
        self.scale = max(denominator for _, denominator in ratios)  # all are powers of two
        whole = np.array([top * (self.scale // bottom) for top, bottom in ratios], dtype=object)
        self.table = np.zeros((k + 3, self.count + k + 2), dtype=object)
        self.table[[*range(k), self.COST], 1 : self.count + 1] = whole[:-1].reshape(k + 1, -1)
        self.table[:k, 0], self.table[:k, -1], self.table[self.EXCESS, 0] = -1, whole[-1], 1
        self.table[k, 1 : self.count + 1] = self.table[k, -1] = 1
        self.basis = [*range(self.count + 1, self.count + k + 1), 0]
        self.table[range(k), self.basis[:k]] = 1
        self.divisor = 1

        self._pivot(k, 1 + int(rows.max(axis=0).argmin()))
        if self.table[worst := int(self.table[:k, -1].argmin()), -1] < 0:
            self._pivot(worst, 0)

    def minimise(self, objective: int) -> None:
        stalled = False
        while (gainers := np.flatnonzero(self.table[objective, 1:-1] < 0) + 1).size:
            # Bland's rule after a pivot that gained nothing, so that it cannot cycle.
            column = gainers[0 if stalled else self.table[objective, gainers].argmin()]
            step, _, row = min(
                (Fraction(self.table[row, -1], self.table[row, column]), basic, row)
                for row, basic in enumerate(self.basis)
                if self.table[row, column] > 0
            )
            self._pivot(row, int(column))
            stalled = step == 0

    def value(self, objective: int) -> Fraction:
        return Fraction(-self.table[objective, -1], self.divisor * self.scale)

    def weights(self) -> np.ndarray:
        values = np.zeros(self.table.shape[1])
        for row, basic in enumerate(self.basis):
            if 1 <= basic <= self.count:
                values[basic] = self.table[row, -1] / self.divisor
        return values[1 : self.count + 1]

    def duals(self, objective: int) -> np.ndarray:
        return (self.table[objective, self.count + 1 : -1] / self.divisor).astype(float)

    def _pivot(self, row: int, column: int) -> None:
        kept = self.table[row] * (1 if self.table[row, column] > 0 else -1)
        self.table = (
            self.table * kept[column] - np.outer(self.table[:, column], kept)
        ) // self.divisor
        self.table[row], self.divisor, self.basis[row] = kept, kept[column], column
