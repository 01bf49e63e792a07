"""Sleeves: simple rules that turn the last year of returns into weights."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ratiorl.market.history import History
from ratiorl.optimise.allocator import least_risk
from ratiorl.optimise.risk_model import LEAST_VOLATILITY, RiskModel


class Window:
    """The last year's returns of the investable assets, and estimates that sleeves share."""

    def __init__(self, history: History) -> None:
        first = history.length - history.rows_in(365, at_least=12)
        self.history, self.returns = history, history.returns[first:]
        self.investable = history.investable[-1]
        # A price that stood still says nothing of risk, and would take the whole portfolio.
        self.rated = self.investable & history.has_moved(first)
        frozen = history.frozen[first:]
        if np.count_nonzero(frozen) and (whole := self.rated & ~frozen.any(axis=0)).any():
            self.rated = whole

    @cached_property
    def risk(self) -> RiskModel | None:
        return RiskModel.of(self.history)

    @property
    def volatilities(self) -> np.ndarray:
        known = self.risk.volatilities if self.risk else np.zeros(len(self.rated))
        return np.maximum(known, LEAST_VOLATILITY)

    def least_risk(self, reward: np.ndarray, parity: bool = False) -> np.ndarray:
        if self.risk is None or not np.count_nonzero(among := self.rated & self.risk.moving):
            return _evenly(self.rated)
        return least_risk(self.risk, among, reward, parity)

    @cached_property
    def minimum_variance(self) -> np.ndarray:
        return self.least_risk(1.0 * self.rated)

    def weights(self, sleeve: str) -> np.ndarray:
        """A sleeve's weights over all assets: equal ones until there is enough to estimate."""
        if sleeve == "equal-weight" or len(self.returns) < 3 or not np.count_nonzero(self.rated):
            return _evenly(self.investable)
        return _RULES[sleeve](self)


def _evenly(among: np.ndarray) -> np.ndarray:
    return among / max(np.count_nonzero(among), 1)


def _momentum(window: Window) -> np.ndarray:
    """The top third by the year's return, leaving out its last month."""
    counted = max(len(window.returns) - window.history.rows_in(30), 1)
    growth = np.multiply.reduce(1 + window.returns[:counted])
    ranked = np.sort(growth[window.rated])
    return _evenly(window.rated & (growth >= ranked[-max(1, round(len(ranked) / 3))]))


def _diversified(window: Window) -> np.ndarray:
    return window.least_risk(window.risk.shrunk.sizes) if window.risk else _evenly(window.rated)


def _trend(window: Window) -> np.ndarray:
    """Inverse volatility in assets above their 200-day mean; the rest in minimum variance."""
    levels = np.cumprod(1 + window.returns, axis=0)[-window.history.rows_in(290, at_least=9) :]
    calm = window.rated / window.volatilities
    rising = calm / calm.sum() * (levels[-1] > levels.mean(axis=0))
    return rising + max(1 - rising.sum(), 0) * window.minimum_variance


_RULES: dict[str, Callable[[Window], np.ndarray]] = {
    "min-variance": lambda window: window.minimum_variance,
    "momentum": _momentum,
    "diversified": _diversified,
    "trend": _trend,
    "risk-parity": lambda window: window.least_risk(0.0 * window.rated, parity=True),
}
SLEEVES = ("equal-weight", *_RULES)
