"""The terms that every strategy in a run shares."""

import inspect
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ratiorl.checks import by_asset, check_number
from ratiorl.errors import InputError
from ratiorl.market.dates import Dates, periods_per_year
from ratiorl.market.history import History
from ratiorl.market.rates import RiskFree
from ratiorl.storable import storable
from ratiorl.terms.benchmark import Benchmark
from ratiorl.terms.checking import ANNUAL, check_options
from ratiorl.terms.costs import Costs
from ratiorl.terms.mandate import Mandate
from ratiorl.terms.options import (
    ANNUAL_RATES,
    OBJECT_OPTIONS,
    PERIODS_A_YEAR,
    TermOptions,
    documented,
)


@storable
@dataclass(frozen=True, repr=False)
class Context(TermOptions):
    """The terms that a strategy is fitted on: calendar, costs, limits and seed.

    `threshold` and `risk_free` stand in for each other in ratios when only one is given, but cash
    earns `risk_free` alone.

    {options}

    Example:
    >>> context = rr.Context(fee_bps=5, min_weight=-0.1, max_leverage=1.6)
    >>> fitted = rr.MaxSharpe().fit(rr.sample_prices(), context)
    """

    risk_free: RiskFree | float | None = None
    mandate: Mandate = field(default_factory=Mandate)

    def __post_init__(self) -> None:
        check_options(self, TermOptions)
        if isinstance(self.risk_free, pd.Series | pd.DataFrame):
            raise InputError(
                "Say what the risk_free series holds: pass rr.RiskFree.from_yields(series) for "
                "annual yields, or rr.RiskFree.from_returns(series) for returns per period."
            )
        if not isinstance(self.risk_free, RiskFree | None):
            hint = f"{ANNUAL} Read a file with rr.read_risk_free."
            check_number("risk_free", self.risk_free, *ANNUAL_RATES, hint)
            object.__setattr__(self, "risk_free", RiskFree.annual(self.risk_free))
        if self.mandate is None:
            object.__setattr__(self, "mandate", Mandate())
        if not isinstance(self.mandate, Mandate):
            raise InputError("mandate must be an rr.Mandate.")
        if len({self.net, self.mandate.net} - {None}) > 1:
            raise InputError(
                f"net is {self.net:g} here and {self.mandate.net:g} in the mandate. Give one."
            )
        for name, limit in self.mandate.for_all().items():
            tighter = max if name == "min_position" else min
            given = {getattr(self, name), limit} - {None}
            object.__setattr__(self, name, tighter(given, default=None))
        if self.benchmark is not None:
            object.__setattr__(self, "benchmark", Benchmark.of(self.benchmark))
        elif needs := self.index_terms:
            raise InputError(
                f"{needs[0]} needs a benchmark. Give one with --benchmark (benchmark=)."
            )

    def __repr__(self) -> str:
        default = Context()
        names = (each.name for each in fields(self))
        changed = (name for name in names if getattr(self, name) != getattr(default, name))
        return f"Context({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"

    @classmethod
    def given(cls, context: "Context | None") -> "Context":
        """A caller's context, or the default terms for None."""
        if not isinstance(context, cls | None):
            raise InputError("context must be an rr.Context, such as rr.Context(fee_bps=5).")
        return context or cls()

    def until(self, day: int) -> "Context":
        """These terms with no rate or benchmark price dated after `day`, for users' code."""
        rate = self.risk_free.until(day) if isinstance(self.risk_free, RiskFree) else None
        return replace(self, risk_free=rate, benchmark=self.benchmark and self.benchmark.until(day))

    @property
    def relative(self) -> bool:
        """Whether Omega is measured against the benchmark."""
        return self.threshold == "benchmark"

    @cached_property
    def index_terms(self) -> list[str]:
        """The terms in force that are measured against the benchmark."""
        given = {
            'threshold="benchmark"': self.relative,
            "max_tracking_error": self.max_tracking_error is not None,
            "max_active": self.max_active is not None or self.mandate.active_by_asset,
            "max_active_sector": self.max_active_sector is not None,
            "beta": self.mandate.beta,
        }
        return [name for name, is_set in given.items() if is_set]

    @property
    def market_neutral(self) -> bool:
        """Whether the book must have no net long exposure."""
        return self.net is not None and self.net <= 0

    @cached_property
    def tracks(self) -> bool:
        """Whether the portfolio with no views is the benchmark."""
        return bool(self.index_terms) and not self.market_neutral

    @property
    def paced(self) -> bool:
        """Whether a target depends on what is held, whatever the strategy."""
        return bool(self.band or self.trade_share < 1 or self.max_turnover is not None)

    @property
    def leverage(self) -> float:
        """The cap on gross exposure."""
        return float(self.max_leverage or 1)

    @property
    def holding_months(self) -> float:
        """How far views look and costs are spread: to the next trade, and a month at least."""
        return max(12 / PERIODS_A_YEAR[self.rebalance], 1.0)

    def fee_rates(self, assets: tuple[str, ...]) -> np.ndarray:
        return by_asset("The mandate's fee_bps", self.mandate.fee_bps, assets, self.fee_bps) / 1e4

    def costs(self, history: History) -> Costs:
        """On every row of the market, later ones too. Row t rests on the rows up to t alone."""
        return history.cached(_costs, self)

    def holding_rows(self, dates: pd.DatetimeIndex) -> int:
        """The usual number of rows from one rebalance to the next."""
        return max(1, round(periods_per_year(dates) / PERIODS_A_YEAR[self.rebalance]))

    def cash_returns(self, dates: Dates) -> np.ndarray:
        """What cash earns from the row before to each row."""
        if isinstance(self.risk_free, RiskFree):
            return self.risk_free.returns(dates)
        return np.zeros(len(dates))

    def benchmark_returns(self, history: History, first: int = 0) -> np.ndarray:
        """The benchmark's return on each row from `first` on. Element 0 is zero."""
        return self.benchmark.returns(history, self.rebalance, first)

    def omega_hurdle(self, history: History, first: int = 0) -> np.ndarray:
        """The return that parts gains from losses, on each row from `first` on."""
        if self.relative:
            return self.benchmark_returns(history, first)
        if self.threshold is None:
            return self.cash_returns(history.days[first:])
        hurdle = RiskFree.annual(float(self.threshold)).returns(history.days[first:])
        if self.min_exposure < 1:  # Or sitting in cash would count as a gain.
            return np.maximum(hurdle, self.cash_returns(history.days[first:]))
        return hurdle

    def sharpe_hurdle(self, history: History, first: int = 0) -> np.ndarray:
        if self.risk_free is None and not self.relative:
            return self.omega_hurdle(history, first)
        return self.cash_returns(history.days[first:])

    def describe_hurdles(self) -> tuple[str, str]:
        """What Omega and Sharpe are measured over, in words."""
        given = 0.0 if self.relative else float(self.threshold or 0)
        known = isinstance(self.risk_free, RiskFree)
        if not known and self.min_exposure < 1:
            given = max(given, 0)  # What cash earns is the higher.
        rate = cash = f"{given * 100:g}% a year"
        if isinstance(self.risk_free, RiskFree):
            cash = f"the risk-free rate ({self.risk_free.description})"
        if self.relative:
            return f"the benchmark's return ({self.benchmark.name})", cash
        if self.threshold is None or not known:
            return cash, cash
        return (f"the higher of {rate} and {cash}" if self.min_exposure < 1 else rate), cash


def _costs(history: History, context: Context) -> Costs:
    return Costs(
        context.fee_rates(history.assets),
        history.half_spreads,
        history.illiquidity,
        float(context.impact),
        context.borrow_bps / 1e4,
        context.margin_bps / 1e4,
    )


Context.__doc__ = (inspect.getdoc(Context) or "").replace(
    "{options}", f"{documented(TermOptions)}\n{OBJECT_OPTIONS}"
)
