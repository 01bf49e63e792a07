"""What the plan takes the future to pay: inflation, the rate on cash, and the premium over it."""

import pandas as pd

from ratiorl.market.dates import periods_per_year
from ratiorl.market.rates import RiskFree
from ratiorl.terms.context import Context

MODEST_PREMIUM = 0.04
MODEST_SHARPE = 0.3
LOWER_BY = 0.02
INFLATION = 0.02
REAL_RATE = 0.005  # what cash earns over inflation in the long run
LOW_RATES_LAST = 5.0  # years
RATES_LOWER_BY, INFLATION_HIGHER_BY = 0.01, 0.02  # in the cases of those names
ANNUAL = "It is an annual rate: write 4% as 0.04."


def assumed_premium(
    asked: float | str | None, fitted: float, volatility: float
) -> tuple[float, str]:
    """The premium, and where it comes from. The default never promises more than history paid."""
    if asked == "history":
        return fitted, "what the fitted years paid, not shrunk"
    if asked is not None:
        return float(asked), "as you set it"
    return min(
        (MODEST_PREMIUM, "the default"),
        (MODEST_SHARPE * volatility, f"the default's cap, {MODEST_SHARPE:g} × the volatility"),
        (fitted, "what the fitted years paid, which is less than the default"),
    )


def lower_premium(assumed: float, later: float) -> float:
    """For the case with lower returns: none at all, or less if the other cases are near that."""
    return max(min(0.0, min(assumed, later) - LOWER_BY), -0.99)


def assumed_inflation(asked: float | None, in_money: bool) -> float | None:
    """None where wealth is a plain multiple, with inflation left out."""
    if asked is None:
        return INFLATION if in_money else None
    return float(asked)


def assumed_cash_rate(
    asked: float | None,
    context: Context,
    dates: pd.DatetimeIndex,
    inflation: float | None,
    years: float,
) -> tuple[float, str]:
    """What cash will earn before inflation, and where that comes from.

    Today's rate will not last for decades. A high one is not counted on at all, and a low one is
    taken to hold for some years.
    """
    if asked is not None:
        return float(asked), "as you set it"
    expected = INFLATION if inflation is None else inflation
    long_run = (1 + REAL_RATE) * (1 + expected) - 1
    cautious = f"a cautious long-run real rate of {REAL_RATE:.1%}, over {expected:.1%} inflation"
    if not isinstance(context.risk_free, RiskFree):
        return (0.0, "no rate was given") if inflation is None else (long_run, cautious)
    if (rate := context.risk_free.rate) is not None:
        if rate <= long_run:
            return rate, "the risk-free rate that you gave"
        return long_run, f"{cautious}, and not the {rate:.2%} given for the past"
    rows = context.holding_rows(dates)
    growth = (1 + context.cash_returns(dates[-rows - 1 :])).prod()
    latest = float(growth ** (periods_per_year(dates) / rows) - 1)
    if latest > long_run:
        return long_run, f"{cautious}, and not today's {latest:.2%}"
    if years <= LOW_RATES_LAST:
        return latest, "today's rate"
    source = f"the mean of today's {latest:.2%} for {LOW_RATES_LAST:g} years and then {cautious}"
    return long_run + (latest - long_run) * LOW_RATES_LAST / years, source
