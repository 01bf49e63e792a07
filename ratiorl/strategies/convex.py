"""Max-Omega and max-Sharpe, solved afresh on a rolling window at every decision."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np

from ratiorl.checks import check_count, check_share
from ratiorl.market.history import History
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.limits import Limits
from ratiorl.optimise.problem import reachable
from ratiorl.optimise.ratios.cone import Cone
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.storable import storable
from ratiorl.strategies.estimation import Sample, estimation_window, without_estimates
from ratiorl.strategies.protocol import BuiltIn, Fitted
from ratiorl.terms.context import Context

NO_MEAN = "no portfolio's mean beat the threshold, so held the least variance"
NO_LEAD = "no portfolio's mean beat the benchmark, so held the least tracking error"
NO_LOSS = "some portfolio never lost, so held the highest mean among those"


@dataclass(frozen=True)
class _MaxRatio(BuiltIn):
    lookback: int = 756
    max_weight: float | None = None
    ratio: ClassVar[str]

    def __post_init__(self) -> None:
        check_count("lookback", self.lookback, 2)
        if self.max_weight is not None:
            check_share("max_weight", self.max_weight)

    @property
    def hurdle_rows(self) -> float:
        return self.lookback

    def rulebook(self, assets: tuple[str, ...], context: Context) -> Rulebook:
        return Rulebook.of(context, assets, self.max_weight)

    def days_needed(self, history: History) -> float:
        if history.length > self.lookback:
            return 0
        days_a_row = (history.days[-1] - history.days[0] + 1) / history.length
        return min(self.lookback * days_a_row + 7, 36_500)

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        if (sample := estimation_window(history, self.lookback)) is None:
            return without_estimates(history)
        eligible = sample.eligible
        limits = fitted.rulebook.on(Day(history, fitted.context, held))
        net = fitted.context.net or 1.0
        if fitted.context.market_neutral:  # It is solved fully invested, and then hedged.
            net, limits = 1.0, replace(limits, sums=Limits.none(len(eligible)).sums)
        best, cone = _cone(limits, eligible.tobytes(), net)
        exception, total = "", best.sum()
        if cone:
            found, exception = self._optimise(history, sample, held, fitted.context, cone)
            best = best if found is None else found * total

        weights = np.zeros(len(eligible))
        low, high = limits.low[eligible], limits.high[eligible]
        weights[eligible] = np.minimum(np.maximum(best, low), high)  # Solvers leave dust.
        if total < net - 1e-9:  # Younger assets take what the caps keep from the older ones.
            young = history.investable[-1] & ~eligible
            weights[young] = (net - total) / max(young.sum(), 1)
        reason = f"The highest {self.ratio} ratio over the last {len(sample.rows)} returns."
        return Decision(weights, reason, exceptions=(exception,) if exception else ())

    def _optimise(
        self, history: History, sample: Sample, held: np.ndarray, context: Context, cone: Cone
    ) -> tuple[np.ndarray | None, str]:
        """Weights that sum to 1, and any rule used in place of the ratio."""
        from ratiorl.optimise.ratios import optimum

        omega, before = self.ratio == "Omega", int(sample.rows[0]) - 1
        hurdle = (context.omega_hurdle if omega else context.sharpe_hurdle)(history, before)
        excess = sample.returns
        if np.count_nonzero(hurdle):
            excess = excess - hurdle[sample.rows - before, None]
            if np.abs(excess).max() <= 1e-14:
                return None, ""
        mean = np.ones(len(excess)) @ excess / len(excess)
        if omega:  # A day later the optimum is a few pivots from what is held.
            near = held[sample.eligible] if context.rebalance == "daily" else None
            found = optimum.best_omega(excess, mean, cone, near)
        else:
            found = optimum.best_sharpe(excess, mean, cone)

        if found is None:
            relative = omega and context.relative
            returns, exception = (excess, NO_LEAD) if relative else (sample.returns, NO_MEAN)
            return optimum.best_sharpe(returns, np.ones(len(mean)), cone), exception
        if _riskless(excess @ found, omega):
            safe = optimum.best_without_loss(excess, cone, found)
            if safe is not None and mean @ safe > 1e-12:
                return safe, NO_LOSS
        return found, ""


@lru_cache(maxsize=4)
def _cone(limits: Limits, eligible_bytes: bytes, net: float) -> tuple[np.ndarray, Cone | None]:
    """The allowed weights nearest to equal, and the limits, on the eligible assets alone."""
    eligible = np.frombuffer(eligible_bytes, dtype=bool).copy()
    weights, limits = reachable(limits, eligible)
    total = weights.sum()
    leverage = limits.leverage - max(net - total, 0)  # Younger assets will hold the rest.
    cone = Cone.of(replace(limits, leverage=leverage), eligible, total) if total > 0 else None
    return weights[eligible], cone


def _riskless(excess: np.ndarray, omega: bool) -> bool:
    """Whether the ratio is infinite, which leaves its optimum undecided."""
    mean = excess.sum() / len(excess)
    risk = -excess.min() if omega else np.linalg.norm(excess - mean) / len(excess) ** 0.5
    return bool(risk <= 1e-4 * mean)


@storable
@dataclass(frozen=True)
class MaxOmega(_MaxRatio):
    """The fully invested weights with the highest Omega over the latest returns.

    Omega is measured over the run's threshold, which may be its benchmark. The optimum obeys the
    run's limits on weights, groups and gross exposure, and so may be short. It ignores costs.

    lookback: How many returns it is estimated on.
    max_weight: A cap on each asset for this strategy alone, if lower than the run's.

    Example:
    >>> prices = rr.sample_prices()
    >>> terms = rr.Context(min_weight=-0.1, max_leverage=1.6)  # at most 130/30
    >>> weights = rr.MaxOmega(lookback=504).fit(prices, terms).weights(prices)
    """

    ratio = "Omega"
    is_yardstick = True


@storable
@dataclass(frozen=True)
class MaxSharpe(_MaxRatio):
    """The fully invested weights with the highest Sharpe ratio over the latest returns.

    The optimum obeys the run's limits on weights, groups and gross exposure, and so may be short.
    It uses the sample's mean and covariance, with no shrinkage, and ignores costs.

    lookback: How many returns it is estimated on.
    max_weight: A cap on each asset for this strategy alone, if lower than the run's.

    Example:
    >>> prices = rr.sample_prices()
    >>> weights = rr.MaxSharpe(max_weight=0.2).fit(prices).weights(prices)
    """

    ratio = "Sharpe"
