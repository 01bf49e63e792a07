"""One strategy's account, kept by the same rules for all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ratiorl.accounting.books import (
    ENTRY,
    STATUS,
    Account,
    Instructions,
    Tape,
    keep_books,
    trade,
)
from ratiorl.market.history import History
from ratiorl.optimise.compliance import Compliance
from ratiorl.optimise.limits import TOLERANCE
from ratiorl.optimise.pacing import paced
from ratiorl.terms.context import Context


class Books(NamedTuple):
    """For each row after the first trade. All but the returns are shares of wealth.

    The first purchase is booked in the first period, so that every row is a whole period.
    """

    returns: np.ndarray  # time-weighted, net of all costs
    costs: np.ndarray  # fees, spreads and impact
    traded: np.ndarray
    exposure: np.ndarray  # longs less shorts, as the period began
    gross: np.ndarray  # longs plus shorts, likewise
    financing: np.ndarray  # what shorts and borrowed cash cost


@dataclass(frozen=True, eq=False)
class Venue:
    """What all the ledgers of a run share."""

    history: History
    context: Context
    trade_rows: np.ndarray
    tape: Tape
    flows: np.ndarray
    delisting_loss: float


class Ledger:
    """Starts in cash on the first trade row, and moves forward only when asked.

    With `detailed`, it also keeps each asset's profit, trades and weight on every row.
    """

    def __init__(self, venue: Venue, detailed: bool = False) -> None:
        self.history, self.context, self.trade_rows = venue.history, venue.context, venue.trade_rows
        rows, assets = venue.tape.returns.shape
        self.first = int(self.trade_rows[0])
        rebalances = np.zeros(rows, bool)
        rebalances[self.trade_rows[self.trade_rows < rows]] = True
        # What was ordered, and the same as it is filled: the two part where turnover is limited.
        self.targets = np.zeros((len(self.trade_rows), assets))
        self.placed = np.zeros(len(self.trade_rows), dtype=bool)
        self._limited = self.context.max_turnover is not None
        filled = self.targets.copy() if self._limited else self.targets
        self._orders = Instructions(
            np.full(rows, -1), filled, rebalances, venue.flows, float(venue.delisting_loss)
        )
        self.account = Account(
            np.r_[np.zeros(assets), self.context.capital or 1.0],
            np.zeros(assets, bool),
            np.zeros(assets),
            np.zeros(assets),
            np.array([(0.0, -1, -1, 0)], STATUS),
            np.zeros(rows, ENTRY),
            np.zeros((rows, assets), bool),
            np.zeros((3, rows * detailed, assets)),
            np.zeros((4, assets)),
        )
        costs = self.context.costs(self.history)
        self.costs = costs if self.context.capital else costs._replace(impact=0.0)
        self._tape, self._tick = venue.tape, 2 * self.first - 1
        self._spans = [*self.trade_rows.tolist(), rows]
        self._has_members = self.history.market.members is not None
        self._latest, self._latest_row, self._number = self.targets[0], -1, -1
        self._idle, self._ruined = (self.account.status[name] for name in ("idle", "ruined"))
        self._turnover_left = np.inf
        self.turnover_bound: set[int] = set()
        self.turnover_overridden: set[int] = set()

    @property
    def ruined(self) -> bool:
        return self._ruined.item(0) >= 0

    def committed(self, row: int, after_trading: bool) -> np.ndarray:
        """The weights that the next order starts from: those held, unless an order is on its way.

        With a lag longer than the period, the holdings are stale by the time of the next trade.
        """
        if self._latest_row > row:
            return self._latest.copy()
        self._advance(2 * row + after_trading)
        return self._held()

    def _held(self) -> np.ndarray:
        position = self.account.position
        invested = np.add.reduce(position) - self._idle.item(0)
        return position[:-1] / invested if invested > 0 else 0 * position[:-1]

    def order(self, number: int, target: np.ndarray, placed: bool = True) -> None:
        row, until = self._spans[number : number + 2]
        self._orders.order_on_row[row:until] = self._number = number if placed else self._number
        if not placed:  # Part of an earlier order may still await a price.
            self.targets[number] = self._latest if self.account.waiting.any() else target
            return
        self._latest, self._latest_row = target, row
        self.placed[number], self.targets[number] = True, target
        if self._has_members:  # An asset can leave the index between a decision and its trade.
            self.targets[number] *= self.history.member[row]

    def order_all(self, targets: np.ndarray, placed: np.ndarray) -> None:
        order_on_row = self._orders.order_on_row
        self.targets[:], self.placed[:] = targets, placed
        numbers = np.flatnonzero(placed & (self.trade_rows < len(order_on_row)))
        if self._has_members:
            self.targets[numbers] *= self.history.member[self.trade_rows[numbers]]
        order_on_row[self.trade_rows[numbers]] = numbers
        np.maximum.accumulate(order_on_row, out=order_on_row)

    def _run(self, tick: int) -> None:
        if tick > self._tick:
            keep_books(self._tick + 1, tick, self._tape, self.costs, self._orders, self.account)
            self._tick = tick

    def _advance(self, tick: int) -> None:
        while self._limited:
            row = (self._tick + 1) // 2
            if not self.account.waiting.any():
                later = self.trade_rows[np.searchsorted(self.trade_rows, row) :]
                row = int(later[0]) if len(later) else tick
            if 2 * row + 1 > tick:
                break
            self._run(2 * row)
            self._limit_turnover(row)
            self._run(2 * row + 1)
        self._run(tick)

    def _limit_turnover(self, row: int) -> None:
        """Cut the order due on this row to what `max_turnover` allows at this close's weights.

        They have drifted since the decision, and a part that waited for a price shares the limit.
        """
        number, fresh = self._orders.order_on_row[row], self._tape.fresh[row]
        new = number >= 0 and self.trade_rows[number] == row
        if self.ruined or not (new or (self.account.waiting & fresh).any()):
            return
        held, target = self._held(), self.targets[number]
        if new:
            first_purchase = not self.targets[:number].any()
            self._turnover_left = (
                np.inf if first_purchase else float(self.context.max_turnover or 0)
            )
        linear, impact = self.costs.at(row)
        impact = impact * np.sqrt(max(self.account.books["wealth"][row], 0))

        def turnover(weights: np.ndarray) -> float:
            return trade(np.r_[held, 1 - held.sum()], weights, fresh, linear, impact)[1] / 2

        most = max(self._turnover_left, 0)
        if turnover(target) > most + TOLERANCE:
            limits = self.context.limits(self.history.assets)
            rules = Compliance(self.context, limits, self.history.until(row - self.context.lag))
            rules.allowed = rules.allowed & self.history.member[row]
            start = (
                rules.starting_point(held, target, turnover, most)
                if rules.allowed.any()
                else 0 * held
            )
            target = paced(start, target, 1.0, turnover, most)
            self.turnover_bound.add(number)
        if (used := turnover(target)) > most + 1e-7:
            self.turnover_overridden.add(number)
        self._orders.targets[number] = target
        self._turnover_left -= used

    def close(self) -> Books:
        self._advance(2 * len(self.account.books) - 1)
        rows = self.account.books[self.first :]
        growth, costs, traded = (rows[name][1:].copy() for name in ("growth", "costs", "traded"))
        growth[0] *= rows["growth"][0]
        costs[0] += rows["costs"][0]
        traded[0] += rows["traded"][0]
        exposures = (rows[name][:-1].copy() for name in ("exposure", "gross"))
        return Books(growth - 1, costs, traded, *exposures, rows["financing"][1:].copy())  # type: ignore[call-arg]
