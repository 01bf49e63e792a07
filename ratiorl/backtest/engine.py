"""The walk forward. The engine owns the clock, and hands a strategy only the past."""

import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ratiorl.accounting.ledger import Books, Ledger, LedgerTerms
from ratiorl.errors import RatioRLError, listed
from ratiorl.market.history import History
from ratiorl.optimise.constraints import Turnover
from ratiorl.optimise.decision import Decision
from ratiorl.strategies.protocol import BuiltIn, Fitted
from ratiorl.terms.calendar import flows_by_row, period_starts
from ratiorl.terms.context import Context
from ratiorl.terms.options import WalkOptions

_PACKAGE = Path(__file__).parents[1]


class StrategyError(RatioRLError, ValueError):
    """A strategy could not fit or decide. The message names it and the date.

    Example:
    >>> try:
    ...     rr.compare(rr.sample_prices(), {"broken": lambda prices: prices.XYZ})
    ... except rr.StrategyError as error:
    ...     message = str(error)
    """


def _cause(error: Exception, past: History) -> str:
    """The error, and the last line that led to it in the file that we called into."""
    if isinstance(error, RatioRLError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    called = next((f for f in frames if _PACKAGE not in Path(f.filename).parents), frames[-1])
    frame = next(f for f in reversed(frames) if f.filename == called.filename)
    lacking = [name for name in past.signal_names if past.lacks_signal(name, -1)]
    hint = f" No value of {listed(lacking)} was current on that date." if lacking else ""
    return (
        f"{error!r:.300} in {frame.name} ({Path(frame.filename).name}, line {frame.lineno}).{hint}"
    )


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """One strategy's walk: its decisions and books, and its fits by the row they were made on."""

    strategy: BuiltIn
    decisions: list[Decision]  # they end with a ruin
    trade_rows: np.ndarray  # the run's, unless the strategy has its own
    targets: np.ndarray
    placed: np.ndarray
    untouched: np.ndarray
    books: Books
    value: np.ndarray  # money, from the first trade on
    flows: np.ndarray  # what was really paid in or out, likewise
    ruined: int | None  # a row
    exhausted: int | None
    forced_sales: np.ndarray
    fits: dict[int, Fitted]
    exceptions: Counter[str]
    bound: Counter[str]
    largest_turnover: float  # of one order, where it is limited; flows and the first purchase aside


@dataclass(frozen=True, eq=False, repr=False)
class Engine:
    history: History
    context: Context
    trade_rows: np.ndarray
    options: WalkOptions = field(default_factory=WalkOptions)

    @cached_property
    def flows(self) -> np.ndarray:
        return flows_by_row(self.history.dates, int(self.trade_rows[0]), self.options)

    @cached_property
    def _terms(self) -> LedgerTerms:
        loss = self.options.delisting_loss
        return LedgerTerms(self.history, self.context, self.trade_rows, self.flows, loss)

    def _ledger(self, rows: np.ndarray, detailed: bool = False) -> Ledger:
        same = np.array_equal(rows, self.trade_rows)
        return Ledger(
            self._terms if same else replace(self._terms, trade_rows=rows), None, detailed
        )

    def walk(
        self, name: str, strategy: BuiltIn, advance: Callable[[], object] = lambda: None
    ) -> Run:
        rows = strategy.trade_rows(self.history, self.trade_rows, self.context.lag)
        ledger = self._ledger(rows)
        fits: dict[int, Fitted] = {}
        decisions: list[Decision] = []
        starts = period_starts(self.history.dates[rows], self.context.refit).tolist()
        refits = set(starts) if strategy.learns else {0, starts[-1]}

        def decide(past: History, held: np.ndarray) -> Decision:
            try:
                if len(decisions) in refits:
                    fits[past.length - 1] = strategy.fit_history(past, self.context)
                return next(reversed(fits.values())).decide(past, held)
            except Exception as error:  # A user's code may raise anything.
                raise StrategyError(
                    f"{name} failed on {past.dates[-1]:%Y-%m-%d}: {_cause(error, past)}"
                ) from error

        # Where neither holdings nor a ruin can change a target, the books can wait until the end.
        follows = strategy.reads_holdings or self.context.paced or bool(self.context.max_leverage)
        for number in range(len(rows)):
            if (decision := ledger.step(number, decide, follows, strategy.uses_allocator)) is None:
                break
            decisions.append(decision)
            if number < len(self.trade_rows):  # Progress is counted in the calendar's rows.
                advance()
        return _closed(strategy, decisions, fits, ledger)

    def fixed_actions(self, strategy: BuiltIn) -> pd.DataFrame:
        """The excess returns of each of a strategy's allocations, held throughout."""
        actions = strategy.fixed_actions(self.history.assets)
        columns = {name: self.excess(self.walk(name, each).books) for name, each in actions.items()}
        return pd.DataFrame(columns, self.history.dates[self.trade_rows[0] + 1 :])

    def replay(self, run: Run, detailed: bool = False) -> Ledger:
        """A ledger with another run's orders in it, on this engine's terms, and as late as its."""
        ledger = self._ledger(run.trade_rows + self.trade_rows[0] - run.trade_rows[0], detailed)
        ledger.order_all(run.targets, run.placed, run.untouched)
        return ledger

    def rebook(self, run: Run) -> Books:
        return self.replay(run).close()

    @cached_property
    def _hurdles(self) -> tuple[np.ndarray, np.ndarray]:
        first = int(self.trade_rows[0])
        hurdle = self.context.omega_hurdle(self.history, first)[1:]
        interest = np.maximum(self._terms.market.cash_returns[first + 1 :] - hurdle, 0)
        return hurdle, interest * (not self.context.relative)

    @cached_property
    def benchmark_priced(self) -> np.ndarray:
        benchmark, first = self.context.benchmark, int(self.trade_rows[0])
        return benchmark.priced_rows(self.history)[first:]

    def paired(self, returns: np.ndarray) -> np.ndarray:
        """Returns [period, ...] over the benchmark's own periods: compounded across each day on
        which it has no price, and zero where none of its prices come before or after."""
        if self.context.benchmark is None or self.benchmark_priced.all():
            return returns
        rows, paired = np.flatnonzero(self.benchmark_priced), np.zeros_like(returns)
        if len(rows) > 1:
            growth = np.multiply.reduceat(1 + returns[: rows[-1]], rows[:-1])
            paired[rows[1:] - 1] = growth - 1
        return paired

    def excess(self, books: Books) -> np.ndarray:
        """Returns over Omega's threshold. Interest above a lower threshold is left out, or sitting
        in cash would be the best strategy of all. After a ruin, nothing is gained or lost."""
        hurdle, interest = self._hurdles
        returns = books.returns
        if self.context.relative:
            returns, hurdle = self.paired(returns), self.paired(hurdle)
        excess = returns - hurdle - np.maximum(1 - books.exposure, 0) * interest
        excess[np.abs(excess) < 1e-14] = 0  # Holding the benchmark neither gains nor loses.
        excess[1:][np.maximum.accumulate(books.returns[:-1] <= -1)] = 0
        return excess


def _closed(
    strategy: BuiltIn, decisions: list[Decision], fits: dict[int, Fitted], ledger: Ledger
) -> Run:
    books, account = ledger.close(), ledger.account
    exceptions = Counter(rule for each in decisions for rule in each.exceptions)
    bound = Counter(limit for each in decisions for limit in each.bound)
    # The fills, and not the decisions, show what became of the turnover limit.
    most = ledger.context.max_turnover or 0
    exceptions[Turnover.exception] = sum(used > most + 1e-7 for used in ledger.turnover.values())
    paced = {number for number, each in enumerate(decisions) if "max_turnover" in each.bound}
    bound["max_turnover"] = len(paced | ledger.cut_short)
    status, entries = account.status[0], account.books[ledger.first :]
    sold = np.flatnonzero(account.sold_off)
    return Run(
        strategy,
        decisions,
        ledger.trade_rows,
        ledger.targets,
        ledger.placed,
        ledger.untouched,
        books,
        entries["wealth"].copy(),
        entries["flow"].copy(),
        int(status["ruined"]) if status["ruined"] >= 0 else None,
        int(status["exhausted"]) if status["exhausted"] >= 0 else None,
        np.c_[ledger.terms.market.paid_out[sold], sold],
        fits,
        +exceptions,
        +bound,
        max(ledger.turnover.values(), default=np.nan),
    )
