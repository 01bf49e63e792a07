"""What the plan takes the future to pay: the rate on cash, and the premium over it."""

import numpy as np
import pandas as pd

from ratiorl.checks import check_number
from ratiorl.market.dates import periods_per_year
from ratiorl.market.rates import RiskFree
from ratiorl.trading.context import Context

MODEST_PREMIUM = 0.04
MODEST_SHARPE = 0.3
LOWER_BY = 0.02
ANNUAL = "It is an annual rate: write 4% as 0.04."


def assumed_premium(
    asked: float | str | None, fitted: float, volatility: float
) -> tuple[float, str]:
    """The premium, and where it comes from. The default never promises more than history paid."""
    if asked == "history":
        return fitted, "what the fitted years paid, not shrunk"
    if asked is not None:
        check_number("premium (--premium)", asked, -0.2, 0.5, f'{ANNUAL} Or give "history".')
        return float(asked), "as you set it"
    return min(
        (MODEST_PREMIUM, "the default"),
        (MODEST_SHARPE * volatility, f"the default's cap, {MODEST_SHARPE:g} × the volatility"),
        (fitted, "what the fitted years paid, which is less than the default"),
    )


def lower_premium(assumed: float, later: float) -> float:
    """For the case with lower returns: none at all, or less if the other cases are near that."""
    return max(min(0.0, min(assumed, later) - LOWER_BY), -0.99)


def assumed_cash_rate(asked: float | None, context: Context, dates: pd.DatetimeIndex) -> float:
    """The rate given, or else what cash paid over the last holding period."""
    if asked is not None:
        check_number("cash_rate (--cash-rate)", asked, -0.1, 0.5, ANNUAL)
        return float(asked)
    if isinstance(context.risk_free, RiskFree) and context.risk_free.rate is not None:
        return context.risk_free.rate
    rows = context.holding_rows(dates)
    growth = np.prod(1 + context.cash_returns(dates[-rows - 1 :]))
    return float(growth ** (periods_per_year(dates) / rows) - 1)
