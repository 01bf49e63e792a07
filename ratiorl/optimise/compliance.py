"""From the weights that a strategy would like to those that the run's terms allow."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ratiorl.market.dates import periods_per_year
from ratiorl.market.history import History
from ratiorl.optimise.limits import TOLERANCE, Limits
from ratiorl.optimise.pacing import OVERRIDDEN, paced
from ratiorl.optimise.tracking import Tracking
from ratiorl.terms.context import Context

MOVED = "the target was moved to meet the limits or the investable assets"
SCALED = "the target was scaled down to meet max_leverage, the cap on longs plus shorts"
UNSCALED = "max_tracking_error came first, and moved the target off its target_volatility"
UNTRACKABLE = "no allowed portfolio met max_tracking_error, so held the closest to the benchmark"

_VOLATILITY_DAYS = 91


class Compliance:
    """One decision's limits. It notes which of them bound, and why the target moved."""

    def __init__(self, context: Context, limits: Limits, history: History) -> None:
        self.context, self.limits, self.history = context, limits, history
        self.allowed = history.investable[-1]
        self.bound: list[str] = []
        self.reasons: list[str] = []
        self.exceptions: list[str] = []

    def apply(self, wish: np.ndarray, held: np.ndarray, trades: bool) -> tuple[np.ndarray, bool]:
        """The target, and whether to trade to it."""
        context, target = self.context, self.limits.nearest(wish, self.allowed)
        if target is not wish and np.abs(target - wish).max() > 1e-6:
            too_large = np.abs(wish).sum() > self.limits.leverage + 1e-6
            self.exceptions.append(SCALED if too_large else MOVED)
        if context.target_volatility is not None:
            target = self._scaled(target, context.target_volatility)
        if (tracked := self._tracked(target)) is not target:
            self._note("max_tracking_error", "It is moved toward the benchmark to track it.")
            self.exceptions += [UNTRACKABLE] * (not self._tracking.within(tracked))
            self.exceptions += [UNSCALED] * (context.target_volatility is not None)
            target = tracked
        if context.paced and held.any():  # The first purchase is made whole.
            inside = context.band and np.abs(target - held).max() <= context.band
            if inside and self._conformed(held) is held:
                self._note("band", "Every weight is within the band, so nothing is traded.")
                return held, False
            target = self._paced(target, held)
        return target, trades or bool(np.abs(target - held).max() > TOLERANCE)

    def _note(self, limit: str, reason: str) -> None:
        self.bound.append(limit)
        self.reasons.append(reason)

    def _scaled(self, weights: np.ndarray, volatility: float) -> np.ndarray:
        history = self.history
        if (rows := history.rows_in(_VOLATILITY_DAYS, at_least=12)) < 2:
            return weights
        per_year = periods_per_year(history.dates)
        estimate = (history.returns[-rows:] @ weights).std(ddof=1) * np.sqrt(per_year)
        if estimate < 1e-9:
            return weights
        scale = min(volatility / estimate, max(self.limits.room(weights), 1))
        if abs(scale - 1) > TOLERANCE:
            self._note("target_volatility", f"It is scaled by {scale:.2f} for its volatility.")
        return self.limits.nearest(weights * scale, self.allowed)

    @cached_property
    def _tracking(self) -> Tracking:
        return Tracking(self.context, self.limits, self.history)

    def _tracked(self, weights: np.ndarray) -> np.ndarray:
        if self.context.max_tracking_error is None:
            return weights
        return self._tracking.nearest(weights)

    def _conformed(self, weights: np.ndarray) -> np.ndarray:
        return self._tracked(self.limits.nearest(weights, self.allowed))

    def starting_point(
        self,
        held: np.ndarray,
        target: np.ndarray,
        turnover: Callable[[np.ndarray], float],
        most: float,
    ) -> np.ndarray:
        """The holdings with what breaks a limit put right.

        What is sold goes toward the target, unless leaving it in cash keeps turnover within `most`.
        """
        trimmed = np.clip(held, np.minimum(self.limits.low, 0), self.limits.high) * self.allowed
        trimmed = self.limits.nearest(trimmed, self.allowed)
        freed = np.median([0, (held - trimmed).sum(), (target - trimmed).sum()])
        gaps = (target - trimmed) * (np.sign(target - trimmed) == np.sign(freed))
        invested = self._conformed(trimmed + gaps * freed / (gaps.sum() or 1))
        if turnover(invested) > most >= turnover(trimmed := self._tracked(trimmed)):
            return trimmed
        return invested

    def _paced(self, target: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Go only as far as the trade share and turnover limit allow, once other limits hold."""

        def turnover(weights: np.ndarray) -> float:
            return float(np.abs(weights - held).sum() / 2)

        share, most = self.context.trade_share, self.context.max_turnover
        most = np.inf if most is None else most
        if share == 1 and turnover(target) <= most + TOLERANCE:
            return target
        start = self.starting_point(held, target, turnover, most)
        self.reasons.append("Turnover limits allow only part of the move.")
        if turnover(start + share * (target - start)) > most:
            self.bound.append("max_turnover")
        result = paced(start, target, share, turnover, most)
        self.exceptions += [OVERRIDDEN] * (turnover(result) > most + TOLERANCE)
        return result
