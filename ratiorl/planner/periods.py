"""History as a table of holding periods: a regime, what the risky portfolio made, and the fees."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np

from ratiorl.errors import InputError
from ratiorl.market.dates import periods_per_year
from ratiorl.market.history import History
from ratiorl.model.regimes import Cuts, Regimes, label
from ratiorl.trading.accounting import hold_each_allocation
from ratiorl.trading.context import Context

from .terms import Risky

SHARES = np.arange(6) / 5  # the menu: the share of wealth in the risky portfolio
RUN_IN_DAYS = 91  # before the signals mean anything
LEAST_FITTED, LEAST_LATER = 24, 12  # periods


@dataclass(frozen=True)
class Periods:
    """Past periods overlap: period i + `hop` starts where period i ends."""

    regime: np.ndarray  # when the decision is made
    following: np.ndarray  # the regime at the next decision
    relative: np.ndarray  # the risky portfolio's growth over cash's, before fees
    fees: np.ndarray  # [period, share held, share chosen], as a share of wealth
    hop: int
    years: float  # of one period
    dates: tuple[dt.date, dt.date]  # of the history that they come from

    def premium(self) -> float:
        """By how much a year the risky portfolio's mean growth beat cash's."""
        return float(self.relative.mean() ** (1 / self.years) - 1)

    def volatility(self) -> float:
        return float(np.log(self.relative).std() / np.sqrt(self.years))

    def earning(self, premium: float) -> "Periods":
        """The same ups and downs, scaled so that their mean is `premium` a year."""
        scale = (1 + premium) ** self.years / self.relative.mean()
        return replace(self, relative=self.relative * scale)

    def growth(self, shares: np.ndarray | float) -> np.ndarray:
        """Log growth over cash's [period, share], with the share left to drift for the period."""
        return np.log1p(np.multiply.outer(self.relative - 1, shares))


def split_history(
    history: History, context: Context, risky: Risky, regimes: Regimes, holdout: float
) -> tuple[Periods, Periods, Cuts]:
    """The periods to fit on, the later ones to replay, and regime cuts from the first alone."""
    length = context.holding_rows(history.dates)
    # Some four start dates in each period carry nearly all that every date would.
    hop = min((k for k in range(1, length + 1) if length % k == 0), key=lambda k: abs(k - 4))
    first = int(np.searchsorted(history.days, history.days[0] + RUN_IN_DAYS))
    # Counting back from the last row keeps the latest prices in the replay.
    rows = np.arange(history.length - 1 - context.lag - length, first - 1, -length // hop)[::-1]
    weights = risky.weights(history, rows) if len(rows) else np.zeros((0, 1))
    # Until the portfolio first exists in full, its history would be partly that of cash.
    invested = weights.sum(axis=1)
    begun = np.maximum.accumulate(invested >= invested.max(initial=0) - 1e-6)
    rows, weights = rows[begun], weights[begun]

    split = round(len(rows) * (1 - holdout))
    # The first periods have no earlier holding, and the last fitted ones would overlap the replay.
    fitted, later = np.arange(hop, split - hop + 1), np.arange(split, len(rows))
    if len(fitted) < LEAST_FITTED * hop or len(later) < LEAST_LATER * hop:
        raise InputError(
            f"The history gives {len(fitted) // hop} {context.rebalance} periods to fit on and "
            f"{len(later) // hop} to replay, and a plan needs {LEAST_FITTED} and {LEAST_LATER}. "
            "Give a longer history, or change --holdout."
        )

    trades, cash = rows + context.lag, context.cash_returns(history.dates[rows[0] :])
    cash = np.r_[np.zeros(rows[0]), cash]
    earned, fees = hold_each_allocation(
        history.returns,
        cash,
        history.years,
        trades,
        SHARES[:, None] * weights[:, None, :],
        length,
        hop,
        context.costs(history),
        0.0,
    )
    growth = (1 + earned).prod(axis=2)
    signals = regimes.values(history, rows)
    cuts = regimes.cuts(signals[fitted])
    regime, following = label(signals, cuts), label(regimes.values(history, rows + length), cuts)

    def part(index: np.ndarray) -> Periods:
        start, end = history.dates[[trades[index[0]], trades[index[-1]] + length]]
        relative = growth[index, -1] / growth[index, 0]
        years, dates = length / periods_per_year(history.dates), (start.date(), end.date())
        return Periods(regime[index], following[index], relative, fees[index], hop, years, dates)

    return part(fitted), part(later), cuts
