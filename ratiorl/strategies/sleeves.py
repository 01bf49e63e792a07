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
        rows = history.rows_in(365, at_least=12)
        returns = history.returns[history.length - rows :]
        self.history = history
        self.investable = history.investable[-1]
        # A price that stood still says nothing of risk, and would take the whole portfolio.
        self.rated = self.investable & returns.any(axis=0)
        if (whole := self.rated & ~history.frozen[history.length - rows :].any(axis=0)).any():
            self.rated = whole
        self.returns = returns[:, self.rated]

    @cached_property
    def levels(self) -> np.ndarray:
        return np.cumprod(1 + self.returns, axis=0)

    @cached_property
    def risk(self) -> RiskModel | None:
        return RiskModel.of(self.history)

    @property
    def volatilities(self) -> np.ndarray:
        known = self.risk.volatilities if self.risk else np.zeros(len(self.rated))
        return np.maximum(known[self.rated], LEAST_VOLATILITY)

    def least_risk(self, reward: np.ndarray | float, parity: bool = False) -> np.ndarray:
        if self.risk is None or not (among := self.rated & self.risk.moving).any():
            return np.full(self.returns.shape[1], 1 / self.returns.shape[1])
        rewards = np.zeros(len(among))
        rewards[self.rated] = reward
        return least_risk(self.risk, among, rewards, parity)[self.rated]

    @cached_property
    def minimum_variance(self) -> np.ndarray:
        return self.least_risk(1.0)

    def weights(self, sleeve: str) -> np.ndarray:
        """A sleeve's weights over all assets: equal ones until there is enough to estimate."""
        if sleeve == "equal-weight" or len(self.returns) < 3 or not self.rated.any():
            return self.investable / max(self.investable.sum(), 1)
        weights = np.zeros(len(self.rated))
        weights[self.rated] = _RULES[sleeve](self)
        return weights


def _momentum(window: Window) -> np.ndarray:
    """The top third by the year's return, leaving out its last month."""
    skipped = min(window.history.rows_in(30), len(window.levels) - 1)
    growth = window.levels[-1 - skipped]
    winners = growth >= np.sort(growth)[-max(1, round(len(growth) / 3))]
    return winners / winners.sum()


def _trend(window: Window) -> np.ndarray:
    """Inverse volatility in assets above their 200-day mean; the rest in minimum variance."""
    levels = window.levels[-window.history.rows_in(290, at_least=9) :]
    calm = 1 / window.volatilities
    rising = calm / calm.sum() * (levels[-1] > levels.mean(axis=0))
    return rising + max(1 - rising.sum(), 0) * window.minimum_variance


_RULES: dict[str, Callable[[Window], np.ndarray]] = {
    "min-variance": lambda window: window.minimum_variance,
    "momentum": _momentum,
    "diversified": lambda window: window.least_risk(
        window.volatilities / window.volatilities.mean()
    ),
    "trend": _trend,
    "risk-parity": lambda window: window.least_risk(0.0, parity=True),
}
SLEEVES = ("equal-weight", *_RULES)
