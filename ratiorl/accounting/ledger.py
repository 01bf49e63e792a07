"""One strategy's account, kept by the same rules for all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratiorl.accounting.books import (
    ENTRY,
    STATUS,
    Account,
    MarketRows,
    OrderBook,
    keep_books,
)
from ratiorl.accounting.fills import fill
from ratiorl.market.history import History
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.limits import Trades
from ratiorl.optimise.rulebook import Rulebook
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
class LedgerTerms:
    """What all the ledgers of a run share."""

    history: History
    context: Context
    trade_rows: np.ndarray
    flows: np.ndarray
    delisting_loss: float = 0.0

    @cached_property
    def market(self) -> MarketRows:
        history, first = self.history, int(self.trade_rows[0])
        cash = np.r_[np.zeros(first), self.context.cash_returns(history.dates[first:])]
        years = np.r_[np.zeros(first + 1), history.years[first + 1 :]]
        return MarketRows(
            history.booked_returns, cash, years, history.fresh, history.alive, history.reopening
        )

    @cached_property
    def rulebook(self) -> Rulebook:
        return Rulebook.of(self.context, self.history.assets)

    @cached_property
    def checked_rows(self) -> np.ndarray:
        """The rows on which trading straight to a target that met the limits could break them."""
        limits = self.rulebook.limits
        if self.context.max_turnover is not None:
            return np.ones(self.history.length, bool)
        if limits.shorts or limits.leverage > 1 or len(limits.sums.matrix) or self.rulebook.dated:
            return (self.history.alive & ~self.history.fresh).any(axis=1)
        return np.zeros(self.history.length, bool)


class Ledger:
    """Opens on the first trade row, in cash or with a `position`, and moves on only when asked.

    With `detailed`, it also keeps each asset's profit, trades and weight on every row.
    """

    def __init__(
        self, terms: LedgerTerms, position: np.ndarray | None = None, detailed: bool = False
    ) -> None:
        self.terms, self.history, self.context = terms, terms.history, terms.context
        self.trade_rows, (rows, assets) = terms.trade_rows, terms.history.returns.shape
        self.first = int(self.trade_rows[0])
        foreseen = np.zeros(rows, bool)
        foreseen[self.trade_rows[self.trade_rows < rows]] = self.context.lag == 0
        self.targets = np.zeros((len(self.trade_rows), assets))
        self.placed = np.zeros(len(self.trade_rows), dtype=bool)
        self._checked = bool(terms.checked_rows.any())
        fills = self.targets.copy() if self._checked else self.targets
        self._orders = OrderBook(
            np.full(rows, -1),
            self.targets,
            fills,
            foreseen,
            terms.flows,
            float(terms.delisting_loss),
        )
        self._from_cash = position is None or not position[:-1].any()
        self.account = Account(
            np.r_[np.zeros(assets), self.context.capital or 1.0]
            if position is None
            else position.copy(),
            np.zeros(assets, bool),
            np.zeros(assets),
            np.zeros(assets),
            np.array([(0.0, -1, -1, 0)], STATUS),
            np.zeros(rows, ENTRY),
            np.zeros((rows, assets), bool),
            np.zeros((3, rows * detailed, assets)),
            np.zeros((4, assets)),
        )
        self.account.books["wealth"][self.first] = self.account.position.sum()
        costs = self.context.costs(self.history)
        self.costs = costs if self.context.capital else costs._replace(impact=0.0)
        self._tick = 2 * self.first  # The opening position is at that row's close.
        self.account.books["growth"][self.first] = 1.0
        self._spans = [*self.trade_rows.tolist(), rows]
        self._has_members = self.history.market.members is not None
        self._latest, self._latest_row, self._number = self.targets[0], -1, -1
        self._nothing = np.zeros(assets)
        self._ruined = self.account.status["ruined"]
        self._turnover_left = np.inf
        self.turnover: dict[int, float] = {}  # by order, where it is limited
        self.cut_short: set[int] = set()

    def step(
        self, number: int, decide: Callable[[History, np.ndarray], Decision], follows: bool = True
    ) -> Decision | None:
        """The trading step: decide on the past and the weights held, and place that order.

        A backtest loops over it, and `rr.orders` takes it once. It gives None after a ruin.
        A decision that `follows` no holdings is shown none, which spares keeping the books so far.
        """
        row = self._spans[number] - self.context.lag
        held = self._committed(row) if follows else self._nothing
        if self.ruined:
            return None
        decision = decide(self.history.until(row), held)
        self.order(number, decision.weights, decision.trades)
        return decision

    @property
    def ruined(self) -> bool:
        return self._ruined.item(0) >= 0

    def _committed(self, row: int) -> np.ndarray:
        """The weights that the next order starts from: those held, unless an order is on its way.

        With a lag longer than the period, the holdings are stale by the time of the next trade.
        """
        if self._latest_row > row:
            return self._latest.copy()
        self.advance(2 * row + (self.context.lag > 0))
        return self._held(row)

    def _held(self, row: int) -> np.ndarray:
        """The weights before that row's trade. A deposit that its decision sees is part cash."""
        position = self.account.position
        wealth = np.add.reduce(position)
        if self._orders.foreseen[row]:
            wealth += max(self.terms.flows[row], 0)
        return position[:-1] / wealth if wealth > 0 else 0 * position[:-1]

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
            keep_books(
                self._tick + 1, tick, self.terms.market, self.costs, self._orders, self.account
            )
            self._tick = tick

    def advance(self, tick: int) -> None:
        """Keep the books up to a tick of `keep_books`, stopping at each fill that needs a check."""
        while self._checked:
            row = (self._tick + 1) // 2
            if not self.account.waiting.any():
                later = self.trade_rows[np.searchsorted(self.trade_rows, row) :]
                row = int(later[0]) if len(later) else tick
            if 2 * row + 1 > tick:
                break
            self._run(2 * row)
            self._check_fill(row)
            self._run(2 * row + 1)
        self._run(tick)

    def _check_fill(self, row: int) -> None:
        """A part of an order that waited for a price shares its limit on turnover."""
        number, history = self._orders.order_on_row[row], self.history
        new = number >= 0 and self.trade_rows[number] == row
        if self.ruined or not (new or (self.account.waiting & history.fresh[row]).any()):
            return
        self._orders.fills[number] = self.targets[number]
        if not self.terms.checked_rows[row]:
            return
        day = Day(
            history.until(max(self.trade_rows[number] - self.context.lag, 0)),
            self.context,
            self._held(row),
        )
        limits = self.terms.rulebook.on(day)
        if new:
            first_purchase = self._from_cash and not self.targets[:number].any()
            self._turnover_left = (
                limits.trades.high if limits.trades and not first_purchase else np.inf
            )
        limited = self._turnover_left < np.inf
        limits = replace(
            limits, trades=Trades(day.held, max(self._turnover_left, 0)) if limited else None
        )
        linear, impact = self.costs.at(row)
        impact = impact * np.sqrt(max(self.account.books["wealth"][row] + self.terms.flows[row], 0))
        allowed = day.history.investable[-1] & history.member[row]
        filled = fill(
            self.targets[number], day.held, history.fresh[row], limits, allowed, (linear, impact)
        )
        self._orders.fills[number] = filled.target
        if limited:
            self._turnover_left -= filled.turnover
            self.turnover[number] = self.turnover.get(number, 0.0) + filled.turnover
            if filled.moved and self._turnover_left < 1e-6:
                self.cut_short.add(number)

    def close(self) -> Books:
        self.advance(2 * len(self.account.books) - 1)
        rows = self.account.books[self.first :]
        growth, costs, traded = (rows[name][1:].copy() for name in ("growth", "costs", "traded"))
        growth[0] *= rows["growth"][0]
        costs[0] += rows["costs"][0]
        traded[0] += rows["traded"][0]
        exposures = (rows[name][:-1].copy() for name in ("exposure", "gross"))
        return Books(growth - 1, costs, traded, *exposures, rows["financing"][1:].copy())  # type: ignore[call-arg]
