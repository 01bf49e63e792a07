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
    spread_flow,
)
from ratiorl.accounting.fills import Close
from ratiorl.accounting.halts import around_halted, halts, without_halted
from ratiorl.market.history import History
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.limits import Trades
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.terms.context import Context

_SAME = 1e-12  # of wealth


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
        tradable, paid_out = history.cached(halts)
        return MarketRows(history.booked_returns, cash, years, tradable, history.quoted, paid_out)

    @cached_property
    def rulebook(self) -> Rulebook:
        return Rulebook.of(self.context, self.history.assets)

    @cached_property
    def couples_assets(self) -> bool:
        """Whether one weight that misses its target could break a limit on the others."""
        limits = self.rulebook.limits
        geared = limits.shorts or limits.leverage > 1
        names = limits.max_names < np.inf or limits.min_position
        return bool(geared or names or len(limits.sums.matrix))

    @cached_property
    def checks_fills(self) -> bool:
        """Whether trading straight to a target that met the limits could break them."""
        market = self.market
        rows = np.arange(self.history.length)[:, None]
        listed = np.maximum.accumulate(market.tradable) & (rows < market.paid_out)
        unpriced = (listed > market.tradable)[self.trade_rows[0] :]
        if (unpriced > market.quoted[self.trade_rows[0] :]).any():
            return True
        coupled = self.couples_assets or bool(self.rulebook.dated)
        return self.context.max_turnover is not None or bool(coupled and unpriced.any())


class Ledger:
    """Opens on the first trade row, in cash or with a `position`, and moves on only when asked.

    Decisions are not shown a halted holding, and their targets are fitted around it.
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
        self.untouched = np.zeros(self.targets.shape, bool)
        self.placed = np.zeros(len(self.trade_rows), dtype=bool)
        self._orders = OrderBook(
            np.full(rows, -1),
            self.targets,
            self.untouched,
            terms.rulebook.limits.low,
            terms.rulebook.limits.high,
            foreseen,
            terms.flows,
            self.first,
            float(terms.delisting_loss),
        )
        self._checked = False
        if position is not None or terms.checks_fills:
            self._start_checking()
        self._from_cash = position is None or not position[:-1].any()
        self.account = Account(
            np.r_[np.zeros(assets), self.context.capital or 1.0]
            if position is None
            else position.copy(),
            np.zeros(assets, bool),
            np.zeros(assets),
            np.array([(0.0, -1, -1, 0)], STATUS),
            np.zeros(rows, ENTRY),
            np.zeros(assets, bool),
            np.zeros((3, rows * detailed, assets)),
            np.zeros((7, assets + 1)),
            np.zeros(assets, bool),
        )
        self.account.books["wealth"][self.first] = self.account.position.sum()
        costs = self.context.costs(self.history)
        self.costs = costs if self.context.capital else costs._replace(impact=0.0)
        self._tick = 2 * self.first - 1
        self.account.books["growth"][self.first] = 1.0
        self._spans = [*self.trade_rows.tolist(), rows]
        self._has_members = self.history.market.members is not None
        self._latest, self._latest_row, self._number = self.targets[0], -1, -1
        self._nothing = np.zeros(assets)
        self._ruined, self._idle = self.account.status["ruined"], self.account.status["idle"]
        self._turnover_left = np.inf
        self.turnover: dict[int, float] = {}  # by order, where it is limited
        self.cut_short: set[int] = set()

    def step(
        self,
        number: int,
        decide: Callable[[History, np.ndarray], Decision],
        follows: bool = True,
        weighs_costs: bool = False,
    ) -> Decision | None:
        """The trading step: decide on the past and the weights held, and place that order.

        A backtest loops over it, and `rr.orders` takes it once. It gives None after a ruin.
        A decision that `follows` no holdings is shown none, which spares keeping the books so far.
        A holding whose target is the weight that was shown is not traded.
        """
        row = self._spans[number] - self.context.lag
        pending = self._latest_row > row
        held = self._nothing
        if follows and pending:  # The holdings will be stale by the time of the next trade.
            held = self._latest.copy()
        elif follows:
            self.advance(2 * row + (self.context.lag > 0))
            held = self._held(row)
        if self.ruined:
            return None
        decision = decide(self.history.until(row), held)
        if follows and not pending and decision.trades:
            untouched = (np.abs(decision.weights - held) <= _SAME) & (held != 0)
            if not weighs_costs:  # A fixed mix that has only just been traded still means its mix.
                untouched &= np.abs(self._latest - held) > _SAME
            self._leave(number, untouched)
        self.order(number, decision.weights, decision.trades)
        if self.context.lag == 0 and self.untouched[number].any():
            self._restate(row, number)
        return decision

    def _restate(self, row: int, number: int) -> None:
        """A target is a share of the wealth left after costs, of which an untouched holding is a
        little more. Where a target is traded at once and in full, it is recorded so."""
        close, target = self._close(row), self.targets[number]
        if close.tradable[(target != 0) | (close.start != 0)].all():
            terms = self.untouched[number], self.terms.rulebook.limits, target != 0
            filled, reached, _ = close.tried(target, *terms)
            if filled.met:
                self.targets[number] = reached

    def _close(self, row: int) -> Close:
        account, market = self.account, self.terms.market
        wealth, (linear, impact) = account.books["wealth"][row], self.costs.at(row)
        rates = linear, impact * np.sqrt(wealth * (1 - account.status["spent"][0]))
        unmoved = np.empty(len(linear))
        account.owed[:] = 0  # The order takes over from a deposit.
        growth = spread_flow(row, market, account, unmoved)
        return Close.of(account.position / wealth, unmoved, growth, market.tradable[row], rates)

    @property
    def ruined(self) -> bool:
        return self._ruined.item(0) >= 0

    def _halted(self, row: int) -> np.ndarray:
        return ~(self.terms.market.tradable[row] | self.terms.market.quoted[row])

    def _held(self, row: int) -> np.ndarray:
        """The weights before that row's trade. A deposit that its decision sees is part cash."""
        position = self.account.position
        wealth = np.add.reduce(position) - self._idle.item(0)
        held = position[:-1] / wealth if wealth > 0 else 0 * position[:-1]
        return without_halted(held, self._halted(row)) if self._checked else held

    def _leave(self, numbers: int | slice, untouched: np.ndarray) -> None:
        self.untouched[numbers] = untouched
        if self.terms.couples_assets and not self._checked and np.any(untouched):
            self._start_checking()

    def _start_checking(self) -> None:
        """From now on the compiled loop fills what `_check_fill` has just worked out."""
        self._checked = True
        targets, untouched = self.targets[:1].copy(), self.untouched[:1].copy()
        self._orders = self._orders._replace(targets=targets, untouched=untouched)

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
            self.untouched[number] &= self.history.member[row]

    def order_all(
        self, targets: np.ndarray, placed: np.ndarray, untouched: np.ndarray | bool = False
    ) -> None:
        order_on_row = self._orders.order_on_row
        self.targets[:], self.placed[:] = targets, placed
        self._leave(slice(None), np.asarray(untouched))
        numbers = np.flatnonzero(placed & (self.trade_rows < len(order_on_row)))
        if self._has_members:
            self.targets[numbers] *= self.history.member[self.trade_rows[numbers]]
            self.untouched[numbers] &= self.history.member[self.trade_rows[numbers]]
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
                later = self.trade_rows[self.trade_rows.searchsorted(row) :]
                row = int(later[0]) if len(later) else tick
            if 2 * row + 1 > tick:
                break
            self._run(2 * row)
            self._check_fill(row)
            self._run(2 * row + 1)
        self._run(tick)

    def _check_fill(self, row: int) -> None:
        """Work out what is traded of the latest order at this close, if any of it is due."""
        number, account = self._orders.order_on_row[row], self.account
        tradable, wealth = self.terms.market.tradable[row], account.books["wealth"][row]
        new = number >= 0 and self.trade_rows[number] == row
        if self.ruined or wealth <= 0 or not (new or (account.waiting & tradable).any()):
            return
        target, untouched = self.targets[number], self.untouched[number]
        held = account.position[:-1] / wealth
        # A halt that has ended since the decision still hid the holding from it.
        decided = max(self.trade_rows[number] - self.context.lag, 0)
        resumed = self._halted(decided) & tradable & (held != 0) & self.history.member[row]
        target = around_halted(target, held, self._halted(row) | resumed)
        untouched = untouched | resumed
        stuck = (((target != 0) | (held != 0)) & ~tradable).any()
        coupled = self.terms.couples_assets and (stuck or untouched.any())
        if (
            coupled
            or self.context.max_turnover is not None
            or (stuck and self.terms.rulebook.dated)
        ):
            target, untouched = self._within_limits(row, number, target, untouched, stuck, resumed)
        self._orders.targets[0], self._orders.untouched[0] = target, untouched

    def _within_limits(
        self,
        row: int,
        number: int,
        target: np.ndarray,
        untouched: np.ndarray,
        stuck: bool,
        resumed: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """A part of an order that waited for a price shares its limit on turnover."""
        account, rulebook, close = self.account, self.terms.rulebook, self._close(row)
        new = self.trade_rows[number] == row
        past = self.history.until(max(self.trade_rows[number] - self.context.lag, 0))
        allowed = (past.investable[-1] | resumed) & self.history.member[row]
        if new:
            first_purchase = self._from_cash and not self.targets[:number].any()
            limited = self.context.max_turnover is not None and close.start.any()
            most = self.context.max_turnover if limited and not first_purchase else np.inf
            self._turnover_left = float(most)  # type: ignore[arg-type]
        left = max(self._turnover_left, 0)
        trades = Trades(close.start, left) if left < np.inf else None

        # The limits of the decision's date are no limit on drift, so they need no check if all
        # can be traded as it was decided.
        filled = close.tried(target, untouched, replace(rulebook.limits, trades=trades), allowed)[0]
        if not filled.met or (stuck and rulebook.dated):
            limits = replace(rulebook.on(Day(past, self.context, close.start)), trades=trades)
            filled = close.fill(target, untouched, limits, allowed)
        if not new and filled.turnover > left + 1e-9 and not (account.waiting & ~allowed).any():
            account.waiting[:] &= ~close.tradable  # Drift since is for the next order to mend.
            self.cut_short.add(number)
        elif trades:
            self._turnover_left -= filled.turnover
            self.turnover[number] = self.turnover.get(number, 0.0) + filled.turnover
            if filled.target is not target and self._turnover_left < 1e-6:
                self.cut_short.add(number)
        return filled.target, filled.untouched | (untouched & ~close.tradable)

    def close(self) -> Books:
        self.advance(2 * len(self.account.books) - 1)
        rows = self.account.books[self.first :]
        growth, costs, traded = (rows[name][1:].copy() for name in ("growth", "costs", "traded"))
        growth[0] *= rows["growth"][0]
        costs[0] += rows["costs"][0]
        traded[0] += rows["traded"][0]
        exposures = (rows[name][:-1].copy() for name in ("exposure", "gross"))
        return Books(growth - 1, costs, traded, *exposures, rows["financing"][1:].copy())  # type: ignore[call-arg]
