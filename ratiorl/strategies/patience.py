"""How much of a trade's cost one period must earn back, given that the position will last."""

from typing import Any

import numpy as np

from ratiorl.market.dates import DAYS_PER_YEAR, periods_per_year
from ratiorl.market.history import History
from ratiorl.optimise.constraints import Day
from ratiorl.terms.context import Context
from ratiorl.terms.options import PERIODS_A_YEAR

DRIFT = 0.0065  # how far an asset's appeal wanders in a month, in monthly Sharpe ratio
_WIDENING = 1 / 12  # a power of the trading dates in a month
USUAL_TRADE = 0.06  # as a share of an equal weight


def days_a_row(history: History) -> float:
    """The mean days between rows, rounded so that it does not change as the history grows."""
    return round(DAYS_PER_YEAR / periods_per_year(history.days) * 2) / 2


def period_months(history: History, context: Context) -> float:
    """The time from one trade to the next, which is a row at least."""
    row = days_a_row(history) * 12 / DAYS_PER_YEAR
    return max(12 / PERIODS_A_YEAR[context.rebalance], round(row) or row)


def unit_cost(linear: np.ndarray, impact: np.ndarray, context: Context, assets: Any) -> np.ndarray:
    """Fee, spread and impact on the last unit of a usual trade, among so many assets."""
    return linear + impact * (1.5 * ((context.capital or 0) * USUAL_TRADE / assets) ** 0.5)


def switching_costs(day: Day, months: float) -> np.ndarray:
    """By asset: the view, held for one period, that would just pay for a trade.

    A trade swaps one asset for others, so the unit of risk is the typical asset's.
    """
    history, risk = day.history, day.risk
    if risk is None:
        return np.zeros(len(history.assets))
    cost = unit_cost(*day.rates, day.context, int(np.count_nonzero(risk.moving)))
    return cost * (12**0.5 / (months * risk.typical))


def risk_renewal(switching: np.ndarray, months: float) -> np.ndarray:
    """The share of a position's life that one period is, if risk and drift alone move it.

    It is the best no-trade band for a random walk, over the band of one who looks a period ahead.
    That is 1 for a small cost. For a large one, the band grows as the cube root of the cost.
    """
    return np.cbrt(_cubed_risk_renewal(switching, months))


def _cubed_risk_renewal(switching: np.ndarray, months: float) -> np.ndarray:
    wander = 1.5 * DRIFT**2 * months
    return wander / (wander + switching * switching)


def cost_share(switching: np.ndarray, months: float, renewal: Any = 0.0) -> np.ndarray:
    """What one period must earn back of a trade's cost, if views renew positions at that rate.

    A band's cube grows with the variance of what moves it, so the two causes add as cubes. A band
    that is checked more often is crossed more often, so it is widened a little.
    """
    share = np.cbrt(renewal**3 + _cubed_risk_renewal(switching, months))
    return np.minimum(share / min(months, 1) ** _WIDENING, 1)
