"""The master problem: a small LP that mixes known policies, and prices the limits.

A *column* is one policy's expectations, (E g, E h₁, …, E hₖ).
"""

from typing import NamedTuple

import highspy
import numpy as np

from ratiorl.errors import RatioRLError

SLACK = 1e-9  # rounding allowed in a limit, as a share of its size


class Mix(NamedTuple):
    weights: np.ndarray  # at most k + 1 are above zero
    multipliers: np.ndarray
    means: np.ndarray  # the mixture's column


class Master:
    """Mixes columns under `limits`. Row i is measured in units of `sizes[i]`."""

    def __init__(self, limits: np.ndarray, sizes: np.ndarray) -> None:
        self.limits, self.sizes = limits, sizes
        self.highs = highspy.Highs()
        self.highs.silent()
        self.highs.setOptionValue("presolve", "off")
        self.highs.setOptionValue("primal_feasibility_tolerance", 1e-10)
        self.highs.setOptionValue("dual_feasibility_tolerance", 1e-10)
        self.highs.setOptionValue("small_matrix_value", 1e-12)

    def excess(self, column: np.ndarray) -> float:
        """How far a column is past its worst limit; negative if it is inside them all."""
        return float(((column[1:] - self.limits) / self.sizes).max(initial=-np.inf))

    def closest(self, columns: np.ndarray) -> Mix:
        """The mixture with the least `excess`."""
        return self._solve(columns, None, 0.0)

    def best(self, columns: np.ndarray, allowed: float) -> Mix:
        """The mixture with the highest E g, among those whose `excess` is at most `allowed`."""
        values = columns[:, 0] - columns[:, 0].max()
        return self._solve(columns, values, allowed)

    def _solve(self, columns: np.ndarray, values: np.ndarray | None, allowed: float) -> Mix:
        count, k = len(columns), len(self.limits)
        rows = (columns[:, 1:] - self.limits) / self.sizes - allowed
        # A policy that is far past a limit can only get a tiny weight. Measuring that weight in
        # small units keeps the matrix within the range that HiGHS accepts.
        units = 1 / np.maximum(np.abs(rows).max(axis=1, initial=0) * 1e-4, 1)
        matrix = np.column_stack([rows, np.ones(count)]) * units[:, None]
        if values is None:  # one more variable, the excess itself, is minimised
            matrix = np.vstack([matrix, [-1] * k + [0]])
            costs, lowest, scale = np.eye(1, count + 1, count)[0], [0] * count + [-np.inf], 1.0
        else:
            scale = max(float(np.median(-values)), 1e-6 * -values.min()) or 1.0
            costs, lowest = -values * units / scale, [0] * count

        lp = highspy.HighsLp()
        lp.num_col_, lp.num_row_ = matrix.shape
        lp.col_cost_, lp.col_lower_, lp.col_upper_ = costs, lowest, [np.inf] * len(costs)
        lp.row_lower_, lp.row_upper_ = [-np.inf] * k + [1], [0] * k + [1]
        lp.a_matrix_.start_ = list(range(0, matrix.size + 1, k + 1))
        lp.a_matrix_.index_ = list(range(k + 1)) * len(matrix)
        lp.a_matrix_.value_ = matrix.ravel()
        self.highs.passModel(lp)
        self.highs.run()
        if self.highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise RatioRLError(
                "The utilities span too many orders of magnitude to be mixed reliably. "
                "Rescale the rewards, or use a milder utility."
            )
        solution = self.highs.getSolution()
        weights = np.maximum(solution.col_value[:count], 0) * units
        weights /= weights.sum()
        multipliers = np.maximum(np.negative(solution.row_dual[:k]), 0) * scale / self.sizes
        return Mix(weights, multipliers, weights @ columns)
