"""The terms that every strategy in a run shares."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ratiorl.checks import by_asset, check_choice, check_count, check_number, check_share
from ratiorl.errors import InputError
from ratiorl.market.dates import periods_per_year
from ratiorl.market.rates import HIGHEST_RATE, LOWEST_RATE, RiskFree
from ratiorl.storable import storable
from ratiorl.trading.mandate import MAX_FEE_BPS, Limits, Mandate

REBALANCES_PER_YEAR = {"daily": np.inf, "weekly": 52, "monthly": 12, "quarterly": 4}
_ANNUAL_RATES = (LOWEST_RATE + 1e-9, HIGHEST_RATE - 0.01)  # inside what `RiskFree.annual` takes


@storable
@dataclass(frozen=True)
class Context:
    """Schedule, fees, lag, threshold, limits and seed.

    `threshold` and a numeric `risk_free` are annual rates, as decimals; each stands in for the
    other in ratios when only one is given, but cash earns `risk_free` alone. `trade_share` is the
    part of the way to its target that a strategy moves at each rebalance.
    """

    rebalance: str = "monthly"
    fee_bps: float = 10.0
    lag: int = 1
    threshold: float | None = None
    risk_free: RiskFree | float | None = None
    max_weight: float = 1.0
    mandate: Mandate = field(default_factory=Mandate)
    min_exposure: float = 1.0
    trade_share: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.max_weight is None:
            object.__setattr__(self, "max_weight", 1.0)
        check_choice("rebalance", self.rebalance, REBALANCES_PER_YEAR)
        check_number("fee_bps (--fee-bps)", self.fee_bps, 0, MAX_FEE_BPS)
        check_count("lag", self.lag, 0)
        check_count("seed", self.seed, 0)
        check_share("max_weight (--max-weight)", self.max_weight)
        check_number("min_exposure (--min-exposure)", self.min_exposure, 0.1, 1)
        check_number("trade_share (--trade-share)", self.trade_share, 0.01, 1)
        annual = "It is an annual rate: write 3% as 0.03."
        if self.threshold is not None:
            check_number("threshold", self.threshold, *_ANNUAL_RATES, annual)
        if isinstance(self.risk_free, pd.Series | pd.DataFrame):
            raise InputError(
                "Say what the risk_free series holds: pass rr.RiskFree.from_yields(series) for "
                "annual yields, or rr.RiskFree.from_returns(series) for returns per period."
            )
        if not isinstance(self.risk_free, RiskFree | None):
            hint = f"{annual} Read a file with rr.read_risk_free."
            check_number("risk_free", self.risk_free, *_ANNUAL_RATES, hint)
            object.__setattr__(self, "risk_free", RiskFree.annual(self.risk_free))
        if not isinstance(self.mandate, Mandate):
            raise InputError("mandate must be an rr.Mandate.")

    @classmethod
    def given(cls, context: "Context | None") -> "Context":
        """A caller's context, or the default terms for None."""
        if not isinstance(context, cls | None):
            raise InputError("context must be an rr.Context, such as rr.Context(fee_bps=5).")
        return context or cls()

    def limits(self, assets: tuple[str, ...], cap: float | None = None) -> Limits:
        cap = min(self.max_weight, 1.0 if cap is None else cap)
        return self.mandate.limits(assets, cap, self.min_exposure)

    def fee_rates(self, assets: tuple[str, ...]) -> np.ndarray:
        return by_asset("The mandate's fee_bps", self.mandate.fee_bps, assets, self.fee_bps) / 1e4

    def holding_rows(self, dates: pd.DatetimeIndex) -> int:
        """The usual number of rows from one rebalance to the next."""
        return max(1, round(periods_per_year(dates) / REBALANCES_PER_YEAR[self.rebalance]))

    def cash_returns(self, dates: pd.DatetimeIndex) -> np.ndarray:
        """What cash earns from the row before to each row."""
        if isinstance(self.risk_free, RiskFree):
            return self.risk_free.returns(dates)
        return np.zeros(len(dates))

    def omega_hurdle(self, dates: pd.DatetimeIndex) -> np.ndarray:
        """The return on each row that parts gains from losses."""
        if self.threshold is None:
            return self.cash_returns(dates)
        hurdle = RiskFree.annual(self.threshold).returns(dates)
        if self.min_exposure < 1:  # Or sitting in cash would count as a gain.
            return np.maximum(hurdle, self.cash_returns(dates))
        return hurdle

    def sharpe_hurdle(self, dates: pd.DatetimeIndex) -> np.ndarray:
        return self.omega_hurdle(dates) if self.risk_free is None else self.cash_returns(dates)

    def describe_hurdles(self) -> tuple[str, str]:
        """What Omega and Sharpe are measured over, in words."""
        rate = f"{(self.threshold or 0) * 100:g}% a year"
        if not isinstance(self.risk_free, RiskFree):
            if self.min_exposure < 1 and (self.threshold or 0) < 0:
                rate = "0% a year"  # What cash earns is the higher.
            return rate, rate
        cash = f"the risk-free rate ({self.risk_free.description})"
        if self.threshold is None:
            return cash, cash
        return (f"the higher of {rate} and {cash}" if self.min_exposure < 1 else rate), cash
