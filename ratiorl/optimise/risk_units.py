"""The allocator's estimate of risk on one date."""

from dataclasses import dataclass

import numpy as np

from ratiorl.learners.asset.signals import LEAST_VOLATILITY
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.market.history import History

SHRINKAGE = 0.15  # of correlations, toward zero

_DAYS, _ROWS = 365, 36


def risk_days(history: History) -> float:
    """How far back the estimate looks."""
    gap = (history.days[-1] - history.days[0]) / max(history.length - 1, 1)
    return max(_DAYS, _ROWS * gap)


def _scores(history: History) -> tuple[np.ndarray, np.ndarray]:
    """[asset, row] whose products are the investable assets' correlations, and their lengths
    before scaling. A constant price has zeros."""
    rows = history.rows_in(_DAYS, _ROWS)
    returns = history.returns[history.length - rows :].T[history.investable[-1]]
    returns -= returns.sum(axis=1, keepdims=True) / max(rows, 1)
    lengths = np.sqrt(np.einsum("it,it->i", returns, returns))
    moving = lengths > LEAST_VOLATILITY * rows**0.5
    returns *= (moving / (lengths + ~moving))[:, None]
    return returns, lengths * moving


@dataclass(frozen=True, eq=False)
class RiskUnits:
    """The last year's risk, by investable asset. A position x is its weight times `size`, and the
    portfolio's monthly variance is typical² · (‖factorsᵀx‖² + SHRINKAGE · ‖x‖²)."""

    moving: np.ndarray  # whether its price has changed
    size: np.ndarray  # its volatility over the typical one
    typical: float
    factors: np.ndarray  # [asset, factor]
    rows_a_month: float

    @classmethod
    def of(cls, history: History) -> "RiskUnits | None":
        """None if no price has moved."""
        scores, lengths = _scores(history)
        (assets, rows), moving = scores.shape, lengths > 0
        if not (count := np.count_nonzero(moving)):
            return None
        a_month = rows * DAYS_PER_YEAR / 12 / float(history.days[-1] - history.days[-1 - rows])
        # An asset younger than the window has zeros before its first return.
        ages = np.minimum(np.maximum(history.age[history.investable[-1]], rows // 8 + 1), rows)
        volatility = lengths * np.sqrt(a_month / ages)
        typical = float(volatility.sum() / count)
        if 2 * assets < rows:  # The same products, from fewer columns.
            correlations = scores @ scores.T
            correlations.flat[:: assets + 1] += 1e-11
            scores = np.linalg.cholesky(correlations)
        factors = np.sqrt(1 - SHRINKAGE) * scores
        return cls(moving, volatility / typical + ~moving, typical, factors, a_month)

    def stand_in(self, history: History, returns: np.ndarray) -> np.ndarray:
        """The positions that best reproduce a series of returns ending on the last row."""
        scores, _ = _scores(history)
        assets, rows = scores.shape
        target = (returns - returns.mean()) * np.sqrt(self.rows_a_month / rows) / self.typical
        ridge = 0.01 * np.eye(min(assets, rows))
        if assets <= rows:
            return np.linalg.solve(scores @ scores.T + ridge, scores @ target)
        return scores @ np.linalg.solve(scores.T @ scores + ridge, target)

    @staticmethod
    def rows(history: History) -> int:
        return history.rows_in(_DAYS, _ROWS)
