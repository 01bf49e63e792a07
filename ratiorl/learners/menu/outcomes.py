"""The reward and cost that each of a menu's allocations would have had, from each past date."""

from dataclasses import dataclass

import numpy as np

from ratiorl.accounting.holding_periods import HoldingPeriods
from ratiorl.errors import InputError
from ratiorl.learners.menu.menus import Actions, Menu
from ratiorl.market.history import History
from ratiorl.market.regimes import Regimes
from ratiorl.stats.ratios import Ratio
from ratiorl.terms.context import Context

_MIN_PERIODS = 6
_MIN_DAYS = 300


@dataclass(frozen=True)
class Outcomes:
    """Overlapping holding periods. Sample i + `hop` starts where sample i ends."""

    signals: np.ndarray  # [sample, signal], when the decision is made
    reward: np.ndarray  # [sample, held, action], net of fees
    cost: np.ndarray  # [sample, held, action], net of fees
    excess: np.ndarray  # [sample, action], the sum of returns over the threshold, before fees
    loading: np.ndarray  # [action], the mean of Σ weight × the asset's volatility
    linked: np.ndarray  # [sample - hop], false where a hole lies before sample i + `hop`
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
    periods = HoldingPeriods.of(history, context)
    signals = regimes.training_values(history, periods.rows)
    run_in = regimes.run_in(history, periods.rows, signals)
    periods, signals, hop = periods.since(run_in), signals[run_in:], periods.hop
    if len(periods.rows) <= _MIN_PERIODS * hop:
        raise too_short

    actions = Actions.of(menu, context, history)
    allocations = np.array([actions.at(history, row) for row in periods.rows.tolist()])
    replayed = periods.replay(history, context, allocations)
    kept = np.flatnonzero(replayed.usable)
    if len(kept) <= (_MIN_PERIODS - 1) * hop:
        raise too_short
    earned, rows = replayed.earned[kept], periods.rows[kept]
    hurdle = context.omega_hurdle(history)[periods.earning_rows(context.lag)[kept]]
    excess = earned - hurdle[:, None, :]
    first_day = excess[:, None, :, 0] - replayed.costs[kept] * (1 + earned[:, None, :, 0])
    reward, cost = (
        part(first_day) + part(excess[:, :, 1:]).sum(axis=2)[:, None, :]
        for part in (ratio.reward, ratio.cost)
    )
    return Outcomes(
        signals[kept],
        reward,
        cost,
        excess.sum(axis=2),
        allocations[kept].mean(axis=0) @ _volatility(history),
        kept[hop:] - kept[:-hop] == hop,
        hop,
        float(np.diff(history.days[rows])[np.diff(kept) == 1].mean()),
        actions.names,
    )


def _volatility(history: History) -> np.ndarray:
    """Each asset's root mean square return, over the rows on which it was trading."""
    trading = history.alive & ~history.frozen
    squares = np.einsum("ti,ti,ti->i", history.returns, history.returns, trading)
    return np.sqrt(squares / np.maximum(trading.sum(axis=0), 1))
