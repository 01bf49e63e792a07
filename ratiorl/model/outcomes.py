"""What every allocation would have earned from each past date.

Our trades do not move the market, so each date shows the outcome of every action.
"""

from dataclasses import dataclass

import numpy as np

from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.model.menu import Actions, Menu
from ratiorl.model.ratios import Ratio
from ratiorl.model.regimes import Regimes
from ratiorl.trading.accounting import hold_each_allocation
from ratiorl.trading.context import Context

_BURN_IN_DAYS = 91
_MIN_PERIODS = 6
_MIN_DAYS = 300


@dataclass(frozen=True)
class Outcomes:
    """Overlapping holding periods. Sample i + `hop` starts where sample i ends."""

    signals: np.ndarray  # [sample, signal], when the decision is made
    reward: np.ndarray  # [sample, held, action], net of fees
    cost: np.ndarray  # [sample, held, action], net of fees
    excess: np.ndarray  # [sample, action], the sum of returns over the threshold, before fees
    exposure: np.ndarray  # [action], the mean share invested
    hop: int
    days_apart: float
    actions: list[str]


def replay(
    history: History, context: Context, menu: Menu, regimes: Regimes, ratio: Ratio
) -> Outcomes:
    too_short = InputError(
        f"The history to {history.dates[-1]:%Y-%m-%d} ({history.length} rows) is too short to "
        f"learn from: it needs a year or so, and {_MIN_PERIODS + 2} {context.rebalance} periods "
        "after its first quarter. Give earlier prices, a longer warm-up or a later start."
    )
    if history.days[-1] - history.days[0] < _MIN_DAYS:
        raise too_short
    # Periods overlap, so four start dates in each carry nearly all that every date would.
    usual = context.holding_rows(history.dates)
    stride = max(1, usual // 4)
    hop = round(usual / stride)
    first = int(np.searchsorted(history.days, history.days[0] + _BURN_IN_DAYS))
    rows = np.arange(first, history.length - context.lag - hop * stride, stride)
    signals = regimes.training_values(history, rows)
    # A user's signal may need a longer run-in than ours.
    unknown = np.flatnonzero(~np.isfinite(signals).all(axis=1))
    if unknown.size > (run_in := int(np.sum(unknown == np.arange(unknown.size)))):
        date = history.dates[rows[unknown[run_in]]]
        raise InputError(f"A regime signal has no value on {date:%Y-%m-%d}. Fill its gaps.")
    rows, signals = rows[run_in:], signals[run_in:]
    if len(rows) <= _MIN_PERIODS * hop:
        raise too_short

    actions = Actions.of(menu, context, history)
    allocations = np.array([actions.at(history, row) for row in rows.tolist()])
    trade_rows = rows + context.lag
    earned, fees = hold_each_allocation(
        history.returns,
        context.cash_returns(history.dates),
        trade_rows,
        allocations,
        hop * stride,
        hop,
        context.fee_rates(history.assets),
    )
    # The first samples have no earlier holding to switch from.
    earned, fees, trade_rows, signals = earned[hop:], fees[hop:], trade_rows[hop:], signals[hop:]
    hurdle = context.omega_hurdle(history.dates)[trade_rows[:, None] + 1 + np.arange(hop * stride)]
    excess = earned - hurdle[:, None, :]
    first_day = excess[:, None, :, 0] - fees * (1 + earned[:, None, :, 0])
    reward, cost = (
        part(first_day) + part(excess[:, :, 1:]).sum(axis=2)[:, None, :]
        for part in (ratio.reward, ratio.cost)
    )
    days_apart = float(np.diff(history.days[rows]).mean())
    exposure = allocations.sum(axis=2).mean(axis=0)
    return Outcomes(
        signals, reward, cost, excess.sum(axis=2), exposure, hop, days_apart, actions.names
    )
