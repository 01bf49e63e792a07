"""Sleeves: simple rules that turn the last year of returns into weights."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ratiorl.market.history import History
from ratiorl.optimise import old_risk as risk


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
    def risk(self) -> tuple[np.ndarray, np.ndarray]:
        return risk.standardise(self.returns)

    @cached_property
    def minimum_variance(self) -> np.ndarray:
        return risk.minimum_variance(*self.risk)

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
    calm = 1 / window.risk[1]
    rising = calm / calm.sum() * (levels[-1] > levels.mean(axis=0))
    return rising + max(1 - rising.sum(), 0) * window.minimum_variance


_RULES: dict[str, Callable[[Window], np.ndarray]] = {
    "min-variance": lambda window: window.minimum_variance,
    "momentum": _momentum,
    "diversified": lambda window: risk.maximum_diversification(*window.risk),
    "trend": _trend,
    "risk-parity": lambda window: risk.risk_parity(*window.risk),
}
SLEEVES = ("equal-weight", *_RULES)
