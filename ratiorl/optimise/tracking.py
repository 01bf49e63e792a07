"""Keeping a portfolio's estimated tracking error within the mandate's limit."""

from functools import cached_property

import numpy as np

from ratiorl.errors import RatioRLError
from ratiorl.market.dates import periods_per_year
from ratiorl.market.history import History
from ratiorl.optimise.limits import Limits
from ratiorl.terms.context import Context


def estimation_rows(history: History) -> int:
    return history.rows_in(365, at_least=12)


class Tracking:
    """The estimate is the yearly deviation of the last year's active returns, at fixed weights."""

    def __init__(self, context: Context, limits: Limits, history: History) -> None:
        self.limits, self.allowed = limits, history.investable[-1]
        self.most = float(context.max_tracking_error or 0)
        first = history.length - 1 - estimation_rows(history)
        returns = history.returns[first + 1 :]
        self.mix = context.benchmark.mix(history.assets)
        if self.mix.any():
            benchmark = returns @ self.mix
        else:
            benchmark = (context.benchmark_returns(history, first) * ~history.spans_hole[first:])[
                1:
            ]
        scale = 0.0
        if len(returns) > 1:
            scale = np.sqrt(periods_per_year(history.dates) / (len(returns) - 1))
        self.returns, self.benchmark = (
            (x - x.sum(axis=0) / max(len(x), 1)) * scale for x in (returns, benchmark)
        )
        # Strategies under the same limits share the search for the closest portfolio.
        key = ("tracking", context.benchmark, context.mandate, limits.leverage)
        self._found: dict[int, np.ndarray] = history.shared(
            (*key, limits.low.tobytes(), limits.high.tobytes()), dict
        )
        self._row = history.length

    def _active(self, weights: np.ndarray) -> np.ndarray:
        return self.returns @ weights - self.benchmark

    def within(self, weights: np.ndarray) -> bool:
        return bool(np.linalg.norm(self._active(weights)) <= self.most + 1e-9)

    def nearest(self, weights: np.ndarray) -> np.ndarray:
        """The weights, moved toward the benchmark's best stand-in as little as the limit needs."""
        if self.within(weights):
            return weights
        if not self.within(self._closest):
            return self._closest
        near = self._active(self._closest)
        away = self._active(weights) - near
        a, b, c = away @ away, near @ away, near @ near - self.most**2
        share = np.clip((np.sqrt(max(b * b - a * c, 0)) - b) / a, 0, 1)
        return self._closest + share * (weights - self._closest)

    @cached_property
    def _closest(self) -> np.ndarray:
        """The allowed portfolio with the least tracking error."""
        if self.mix.any() and self.limits.met_by(self.mix, self.allowed):
            return self.mix
        if self._row not in self._found:
            self._found[self._row] = self._least_tracking_error()
        return self._found[self._row]

    def _least_tracking_error(self) -> np.ndarray:
        import cvxpy as cp

        # Late listings can put floors out of reach: ask only for what can be had.
        reach = self.limits.nearest(self.allowed / self.allowed.sum(), self.allowed)
        limits = self.limits.among(self.allowed)
        weights = cp.Variable(len(limits.low), bounds=[limits.low, limits.high])
        rules = [cp.norm1(weights) <= limits.leverage]
        if len(limits.members):
            floors = np.minimum(limits.group_low, self.limits.members @ reach)
            groups = limits.members @ weights
            rules += [groups >= floors, groups <= limits.group_high]
        active = self.returns[:, self.allowed] @ weights - self.benchmark
        # Cash is used only where it tracks clearly better than staying invested.
        invested = 1e-3 * cp.abs(cp.sum(weights) - reach.sum()) * max(self.most, 1e-3)
        cp.Problem(cp.Minimize(100 * (cp.sum_squares(active) + invested)), rules).solve(cp.CLARABEL)
        if weights.value is None:
            raise RatioRLError("No portfolio close to the benchmark was found inside the limits.")
        found = np.zeros(len(reach))
        found[self.allowed] = np.where(np.abs(weights.value) > 1e-7, weights.value, 0)
        return self.limits.nearest(found, self.allowed)
