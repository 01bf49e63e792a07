"""History as overlapping holding periods, and what allocations earned and cost in each.

Our trades do not move later prices, so each past date shows the outcome of every allocation.
"""

from dataclasses import dataclass, replace

import numpy as np

from ratiorl.accounting.books import hold_each_allocation
from ratiorl.market.history import History
from ratiorl.terms.context import Context

RUN_IN_DAYS = 91  # before signals and sleeves mean anything
_STARTS_A_PERIOD = 4  # Periods overlap, so these carry nearly all that every date would.


@dataclass(frozen=True, eq=False)
class Replayed:
    """What `HoldingPeriods.replay` found. Learn only from the periods that are `usable`."""

    earned: np.ndarray  # [period, action, day], returns before trading costs
    costs: np.ndarray  # [period, held, action], of the switch, as a share of wealth
    usable: np.ndarray  # [period], whether there is an earlier holding, and neither spans a hole


@dataclass(frozen=True, eq=False)
class HoldingPeriods:
    """Periods decided on `rows` and held for `length` rows. Period i + `hop` follows period i."""

    rows: np.ndarray
    length: int
    hop: int

    @classmethod
    def of(cls, history: History, context: Context) -> "HoldingPeriods":
        """Every period that ends within the history. A longer history only adds periods."""
        length = context.holding_rows(history.dates)
        hop = min(_STARTS_A_PERIOD, length)
        first = int(np.searchsorted(history.days, history.days[0] + RUN_IN_DAYS))
        rows = first + np.arange(history.length * hop // length) * length // hop
        return cls(rows[rows + context.lag + length < history.length], length, hop)

    def since(self, period: int) -> "HoldingPeriods":
        return replace(self, rows=self.rows[period:])

    def earning_rows(self, lag: int) -> np.ndarray:
        """The rows [period, day] whose returns each period earns."""
        return self.rows[:, None] + lag + 1 + np.arange(self.length)

    def replay(self, history: History, context: Context, allocations: np.ndarray) -> Replayed:
        """Buy each of `allocations` [period, action, asset], and let it drift for the period."""
        trades = self.rows + context.lag
        cash = np.r_[np.zeros(trades[0]), context.cash_returns(history.dates[trades[0] :])]
        earned, costs = hold_each_allocation(
            history.returns,
            cash,
            history.years,
            trades,
            allocations,
            self.length,
            self.hop,
            context.costs(history),
            float(context.capital or 0),
        )
        holes = np.cumsum(history.spans_hole)
        whole = holes[trades + self.length] == holes[self.rows]
        return Replayed(earned, costs, whole & np.r_[[False] * self.hop, whole][: len(whole)])
