"""Max-Omega and max-Sharpe, solved afresh on a rolling window at every decision."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np

from ratiorl.checks import check_count, check_share
from ratiorl.market.history import History
from ratiorl.portfolio.cone import Cone
from ratiorl.portfolio.strategy import BuiltIn, Decision, Fitted
from ratiorl.storable import storable
from ratiorl.trading.context import Context
from ratiorl.trading.limits import Limits

NO_MEAN = "no portfolio's mean beat the threshold, so held the least variance"
NO_LOSS = "some portfolio never lost, so held the highest mean among those"
NO_DATA = "there were too few returns to estimate from, so held equal weights"

_OLD_ENOUGH_DAYS = 3 * 365


def estimation_window(history: History, lookback: int) -> tuple[np.ndarray, np.ndarray]:
    """The last `lookback` returns of the assets that are old enough, and which those are.

    The window is shorter only while no investable asset is that old. On monthly prices it can span
    decades, so three years is old enough: the returns that such an asset lacks are the older
    assets' average, scaled to its own volatility.
    """
    investable, age = history.investable[-1], history.age
    rows = min(lookback, int(age[investable].max()))
    returns = history.returns[history.length - rows :]
    # A few days' holiday at the start of a file should not make an asset a late listing.
    needed = min(rows - min(5, rows // 50), history.rows_in(_OLD_ENOUGH_DAYS, at_least=12))
    eligible = investable & (age >= needed) & returns.any(axis=0)
    returns, age = returns[:, eligible], age[eligible]
    if (young := np.flatnonzero(age < rows)).size and young.size < len(age):
        market = returns[:, age >= rows].mean(axis=1)
        for i in young:
            lacking = rows - age[i]
            scale = returns[lacking:, i].std() / max(market[lacking:].std(), 1e-12)
            returns[:lacking, i] = market.mean() + (market[:lacking] - market.mean()) * scale
    return returns, eligible


@dataclass(frozen=True)
class _MaxRatio(BuiltIn):
    lookback: int = 756
    max_weight: float | None = None
    ratio: ClassVar[str]

    def __post_init__(self) -> None:
        check_count("lookback", self.lookback, 2)
        if self.max_weight is not None:
            check_share("max_weight", self.max_weight)

    def limits(self, assets: tuple[str, ...], context: Context) -> Limits:
        return context.limits(assets, self.max_weight)

    def days_needed(self, history: History) -> float:
        if history.length > self.lookback:
            return 0
        days_a_row = (history.days[-1] - history.days[0] + 1) / history.length
        return min(self.lookback * days_a_row + 7, 36_500)

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        from ratiorl.portfolio import optimum, programs

        returns, eligible = estimation_window(history, self.lookback)
        investable, context = history.investable[-1], fitted.context
        if len(returns) < 2 or not eligible.any():
            return Decision(investable / investable.sum(), exception=NO_DATA)
        omega = self.ratio == "Omega"
        hurdle = context.omega_hurdle if omega else context.sharpe_hurdle
        excess = returns - hurdle(history, history.length - len(returns) - 1)[1:, None]

        best, limits, cone = _reachable(fitted.limits, eligible.tobytes())
        exception, total = "", best.sum()
        if cone and excess.any():
            mean = np.ones(len(excess)) @ excess / len(excess)
            if omega:  # A day later the optimum is a few pivots from what is held.
                near = held[eligible] if context.rebalance == "daily" else None
                found = optimum.best_omega(excess, mean, cone, near)
            else:
                found = optimum.best_sharpe(excess, mean, cone)
            if found is None:
                found, exception = optimum.best_sharpe(returns, np.ones(len(mean)), cone), NO_MEAN
            elif _riskless(excess @ found, omega):
                safe = programs.best_without_loss(excess, limits, total)
                if safe is not None and mean @ safe > 1e-12:
                    found, exception = safe / total, NO_LOSS
            best = best if found is None else (found * total).clip(limits.low, limits.high)

        weights = np.zeros(len(eligible))
        weights[eligible] = best
        if total < 1 - 1e-9:  # Younger assets take what the caps keep from the older ones.
            young = investable & ~eligible
            weights[young] = (1 - total) / max(young.sum(), 1)
        reason = f"The highest {self.ratio} ratio over the last {len(returns)} returns."
        return Decision(weights, reason, exception=exception)


@lru_cache(maxsize=4)
def _reachable(limits: Limits, eligible_bytes: bytes) -> tuple[np.ndarray, Limits, Cone | None]:
    """The allowed weights nearest to equal, and the limits, on the eligible assets alone.

    Late listings and deaths can put floors out of reach, so these ask only for what can be had.
    """
    eligible = np.frombuffer(eligible_bytes, dtype=bool).copy()
    reach = limits.nearest(eligible / eligible.sum(), eligible)[eligible]
    limits, total = limits.among(eligible), reach.sum()
    limits = replace(limits, group_low=np.minimum(limits.group_low, limits.members @ reach))
    return reach, limits, Cone.of(limits, total) if total > 0 else None


def _riskless(excess: np.ndarray, omega: bool) -> bool:
    """Whether the ratio is infinite, which leaves its optimum undecided."""
    risk = -excess.min() if omega else excess.std()
    return bool(risk <= 1e-4 * excess.mean())


@storable
@dataclass(frozen=True)
class MaxOmega(_MaxRatio):
    """The long-only weights with the highest Omega over the last `lookback` returns."""

    ratio = "Omega"


@storable
@dataclass(frozen=True)
class MaxSharpe(_MaxRatio):
    """The long-only weights with the highest Sharpe ratio over the last `lookback` returns."""

    ratio = "Sharpe"
