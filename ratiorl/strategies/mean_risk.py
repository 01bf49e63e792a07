"""The learners' allocator, with the user's views in place of theirs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ratiorl.checks import by_asset, check_number, check_share
from ratiorl.errors import InputError, listed, quoted
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.market.history import History
from ratiorl.optimise.allocator import RISK_FLOOR, allocate, prior_returns
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.risk_model import RiskModel
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.storable import storable
from ratiorl.strategies.neutral import Neutral
from ratiorl.strategies.patience import DRIFT, cost_share, period_months, switching_costs
from ratiorl.strategies.protocol import BuiltIn, Fitted
from ratiorl.strategies.views import (
    Expectations,
    Views,
    black_litterman,
    keyed_by_text,
    residual_volatilities,
    standard_scores,
)
from ratiorl.terms.context import Context

_AS_SHARE = "It is a yearly return over cash: write 5% as 0.05."
_MOST_SCORE = 1e300


@storable
@dataclass(frozen=True)
class MeanRisk(BuiltIn):
    """The best portfolio for your own forecasts, after costs and inside the mandate.

    It starts from the returns that the benchmark implies, or from neutral's if there is none, and
    blends your views in by Black-Litterman. With no views it is `rr.Neutral`.

    expected: Yearly returns over cash: a dict or Series by asset, or the name of a signal. The key
        "A over B", or ("A", "B"), says by how much A will beat B.
    scores: A signal's name, or a dict or Series by asset. Higher is better; only ranks count.
    ic: The scores' information coefficient: their correlation with the returns up to the next
        rebalance, or over a month if that is sooner.
    confidence: From 0, which ignores the views and scores, to 1, which takes them as they stand.
        A dict gives each of `expected` its own; those left out have 1.
    risk_floor: The least volatility, as a share of equal weight's. 0 is no floor.

    Example:
    >>> prices = rr.sample_prices()
    >>> views = rr.MeanRisk({"MSFT": 0.12, "KO over PEP": 0.02}, confidence=0.5)
    >>> weights = views.fit(prices).weights(prices)
    >>> market = rr.Market(prices, signals={"momentum": prices.shift(21) / prices.shift(252)})
    >>> ranked = rr.MeanRisk(scores="momentum", ic=0.05)
    >>> result = rr.compare(market, {"ranked": ranked}, start="2020-01-01")
    """

    expected: Any = None
    scores: Any = None
    ic: float = 0.05
    confidence: Any = 1.0
    risk_floor: float = RISK_FLOOR
    baseline: ClassVar[bool] = False

    def __post_init__(self) -> None:
        Neutral(self.risk_floor)
        check_number("ic (--ic)", self.ic, -1, 1, "It is a correlation, such as 0.05.")
        for name, most, hint in [("expected", 1, _AS_SHARE), ("scores", _MOST_SCORE, "")]:
            if not isinstance(given := getattr(self, name), str | None):
                object.__setattr__(self, name, _numbers(name, given, -most, most, hint))
        if hasattr(self.confidence, "items"):
            object.__setattr__(self, "confidence", _numbers("confidence", self.confidence, 0, 1))
            if not isinstance(self.expected, str) and (
                unknown := self.confidence.keys() - (self.expected or {}).keys()
            ):
                raise InputError(
                    f"confidence names {listed(sorted(unknown))}, and expected does not."
                )
        else:
            check_share("confidence (--confidence)", self.confidence)

    @property
    def _neutral(self) -> Neutral:
        return Neutral(self.risk_floor)

    @property
    def _signals(self) -> list[str]:
        return [name for name in (self.expected, self.scores) if isinstance(name, str)]

    @property
    def is_claimed(self) -> bool:  # type: ignore[override]
        """Numbers without dates apply to all of the past, in which nobody may have known them."""
        return any(isinstance(x, Mapping) and bool(x) for x in (self.expected, self.scores))

    @property
    def uses_allocator(self) -> bool:
        return True

    @property
    def hurdle_rows(self) -> float:
        return self._neutral.hurdle_rows

    def controls(self) -> dict[str, BuiltIn]:
        return {"neutral": self._neutral}

    def days_needed(self, history: History) -> float:
        return self._neutral.days_needed(history)

    def rulebook(self, assets: tuple[str, ...], context: Context) -> Rulebook:
        return self._neutral.rulebook(assets, context)

    def check(self, assets: tuple[str, ...], context: Context) -> None:
        super().check(assets, context)
        if isinstance(self.scores, Mapping):
            by_asset("scores", self.scores, assets)
        if isinstance(self.expected, str):
            self._confidence_by_asset(assets)
        elif len(clashing := self._fixed_views(assets).contradicted(len(assets))):
            raise InputError(
                f"The views on {listed([*self.expected][i] for i in clashing)} cannot all be true. "
                "Drop one, or give them a confidence below 1."
            )

    def check_data(self, history: History, rows: np.ndarray) -> None:
        for name in self._signals:
            if not history.is_by_asset(name):
                raise InputError(
                    f"The signal {name} has one value for the whole market. Views and scores need "
                    "a column for each asset."
                )
            history.require_signal(name, rows[0])
        if isinstance(self.expected, str):
            sizes = np.abs(history.signal(self.expected)[rows])
            if (in_percent := (sizes > 1).sum(axis=1) > (sizes > 0).sum(axis=1) / 4).any():
                first = in_percent.argmax()
                raise InputError(
                    f"The signal {self.expected} reaches {np.nanmax(sizes[first]):g} on "
                    f"{history.dates[rows[first]]:%Y-%m-%d}. {_AS_SHARE} If it is a score, give it "
                    "as scores= (--scores)."
                )

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        day = Day(history, fitted.context, held)
        if day.risk is None or not (self.expected or self.scores):
            return self._neutral.decide(history, held, fitted)
        prior, forecast = prior_returns(day, anchored=True), self._neutral.forecast(day)
        found = self._expectations(day, day.risk, prior, -1)
        gains = found.expected - prior
        if self._signals:
            steady = prior  # and views without dates, which do not fade with the signals
            if isinstance(self.expected, Mapping):
                steady = black_litterman(prior, found.views, day.risk)
            gains = steady - prior + (found.expected - steady) * self._lasting(day, day.risk, found)
        forecast = replace(forecast, views=_as_sharpe(gains, day.risk), anchored=True)
        decision = allocate(forecast, fitted.rulebook, day, self.risk_floor)
        stale = [x for x in self._signals if history.lacks_signal(x, -1)]
        return replace(
            decision,
            reason="It trades toward your forecasts where that is worth the risk and the cost.",
            exceptions=(
                *decision.exceptions,
                *(f"the signal {x} was stale or missing" for x in stale),
            ),
            asset_reasons=partial(found.reason, decision.weights - held),
            views=found,
        )

    def _lasting(self, day: Day, risk: RiskModel, today: Expectations) -> np.ndarray | float:
        """The share of a position's life for which the views are expected to hold.

        A trade's cost is spread over that whole life, as its risk is. Views that change quickly
        pay for only part of it.
        """
        history, months = day.history, period_months(day.history, day.context)
        back = history.rows_in(round(months * DAYS_PER_YEAR / 12))
        earlier = self._expectations(day, risk, today.prior, -1 - back)
        changes = _as_sharpe(today.expected - earlier.expected, risk)[risk.moving]
        drift = np.sqrt(DRIFT**2 + np.mean(changes**2) / months)
        switching = switching_costs(day, months)  # The share rests on its ratio to the drift.
        return cost_share(switching, months) / cost_share(switching * DRIFT / drift, months)

    def _expectations(self, day: Day, risk: RiskModel, prior: np.ndarray, row: int) -> Expectations:
        """From the signals as they stood on that row, and today's risk."""
        history, assets = day.history, day.history.assets
        if isinstance(self.scores, str):
            raw = history.signal(self.scores)[row]
        else:
            raw = by_asset("scores", self.scores or {}, assets, np.nan)
        scores = standard_scores(np.where(risk.moving, raw, np.nan))
        # Grinold's rule, for one holding period, and then as a yearly rate.
        alphas = self.ic * residual_volatilities(risk) * scores
        alphas *= np.sqrt(12 / day.context.holding_months)
        alphas *= 1 if isinstance(self.confidence, Mapping) else self.confidence
        if isinstance(self.expected, str):
            views = Views.on_each(
                history.signal(self.expected)[row], self._confidence_by_asset(assets)
            )
        else:
            views = self._fixed_views(assets)
        views = views.among(risk.moving)
        return Expectations(
            assets, prior, scores, views, black_litterman(prior + alphas, views, risk)
        )

    def _fixed_views(self, assets: tuple[str, ...]) -> Views:
        expected, own = self.expected or {}, isinstance(self.confidence, Mapping)
        confidence = (self.confidence.get(key, 1) if own else self.confidence for key in expected)
        return Views.of(expected, confidence, assets)

    def _confidence_by_asset(self, assets: tuple[str, ...]) -> np.ndarray:
        if isinstance(self.confidence, Mapping):
            return by_asset("confidence", self.confidence, assets, 1.0)
        return np.full(len(assets), float(self.confidence))


def _as_sharpe(returns: np.ndarray, risk: RiskModel) -> np.ndarray:
    """From yearly returns to the allocator's monthly Sharpe ratios."""
    return returns / (risk.volatilities + ~risk.moving) / np.sqrt(12)


def _numbers(what: str, given: Any, low: float, high: float, hint: str = "") -> dict[str, float]:
    if not hasattr(given, "items") or getattr(given, "ndim", 1) > 1:
        raise InputError(
            f"{what} must be numbers by asset, not {quoted(given)}. A table by date goes in "
            'rr.Market(prices, signals={"mine": table}), and is named here: "mine".'
        )
    numbers = keyed_by_text(what, given)
    for key, number in numbers.items():
        check_number(f"In {what}, {key}", number, low, high, hint)
    return {key: float(number) for key, number in numbers.items()}
