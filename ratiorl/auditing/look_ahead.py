"""Does a strategy use the future?

The engine hands over only the past, so a strategy can cheat only with dated data of its own. Such
data must be looked up by date or by position, so we change each of those and nothing else.
"""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import starmap
from operator import methodcaller
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ratiorl.auditing import altered
from ratiorl.auditing.file_watch import files_named, files_read
from ratiorl.auditing.own_tables import OwnTable, own_tables, swapped
from ratiorl.backtest.engine import Engine
from ratiorl.backtest.wording import supplied
from ratiorl.market.history import History
from ratiorl.strategies.protocol import BuiltIn

T = TypeVar("T")

_CUTS = 3
_TRADES_BEFORE_CUT = 4
_MOST_SHORT_TABLES = 16
# Rows to drop. Each is a multiple of the usual periods, which leaves `len(prices) % 21` as it was.
_DROPS = (2520, 1260, 420, 252, 60, 12)
# Chance passes this t-statistic about once in a hundred thousand tries.
_FORESIGHT = 4.5

_REMEDY = "Pass dated data as rr.Market(prices, signals=...)"
_CLAIM = "its timing is your claim: nothing can check that each row was known on its date"


def copy_of(code: T) -> T:
    """A deep copy, since what a strategy remembers from one run is the next one's future."""
    try:
        return copy.deepcopy(code)
    except Exception:  # It holds a connection, a lock or the like, and each refuses in its way.
        return code


@dataclass(frozen=True)
class _Subject:
    """Some code, and how to get its answers [decision, asset or 1] on a market."""

    title: str
    output: str
    code: Any
    run: Callable[[Any, Engine], np.ndarray]
    files: list[str] = field(default_factory=list)  # those that it has been seen to read

    def answers(self, engine: Engine) -> np.ndarray:
        # The backtest gave the warnings that are real.
        with warnings.catch_warnings(action="ignore"), files_read(self.files):
            return self.run(copy_of(self.code), engine)

    def changes(self, engine: Engine, expected: np.ndarray) -> bool:
        """Whether it answers otherwise on that market, or not at all."""
        try:
            return not _same(self.answers(engine), expected)
        except Exception:  # A lookup by a date or a row that is not there may raise anything.
            return True


def _unchecked(error: Exception, read: Sequence[str] = ()) -> tuple[bool, str]:
    return False, f"it could not be checked, since {error}".rstrip(".")


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(first, second, rtol=1e-6, atol=1e-8, equal_nan=True)


def _decision_rows(engine: Engine) -> np.ndarray:
    return engine.trade_rows - engine.context.lag


def _targets(strategy: BuiltIn, engine: Engine) -> np.ndarray:
    return engine.walk("it", strategy).targets


def _each_decision(answer: Callable[..., np.ndarray], function: Any, engine: Engine) -> np.ndarray:
    pasts = map(engine.history.until, _decision_rows(engine))
    return np.array([answer(function, past, engine.context) for past in pasts])


def _users_code(strategy: BuiltIn) -> Iterator[_Subject]:
    """The user's code that sees dates. Functions inside a learner are tried alone, which needs
    no training, and shows a leak even where the learner makes little of it."""
    for title, output, function, answer in strategy.user_code():
        yield _Subject(title, output, function, partial(_each_decision, answer))
    if not strategy.is_ours:
        yield _Subject("it", "weights", strategy, _targets)


class LookAhead:
    """The altered markets are made once, and serve every strategy."""

    def __init__(self, engine: Engine) -> None:
        self.engine = altered.without_flows(engine)
        self.rows = _decision_rows(engine)
        self._noise_after = cache(partial(altered.noise_after, self.engine))

    def inspect(self, strategy: BuiltIn) -> Callable[..., tuple[bool, str]]:
        """A check to call later, which gives whether the strategy passed and what was found.
        It may be told which of the market's signals the strategy `read`.

        Its tables are listed now, before any run fills a cache that would be taken for one.
        """
        history = self.engine.history
        start = history.dates[self.rows[0]]
        try:
            subjects = [
                (x, own_tables(x.code, history.assets, start)) for x in _users_code(strategy)
            ]
        except Exception as error:  # A user's objects may raise anything when they are looked at.
            return partial(_unchecked, error)
        for subject, _ in subjects:  # It may read a file only once.
            with suppress(Exception), files_named(subject.files):
                subject.answers(self._trades(self.engine, slice(1)))
        return partial(self._check, strategy, subjects)

    def _check(
        self,
        strategy: BuiltIn,
        subjects: list[tuple[_Subject, list[OwnTable]]],
        read: Sequence[str] = (),
    ) -> tuple[bool, str]:
        if strategy.is_claimed:
            return False, _CLAIM
        try:
            finding = next(filter(None, starmap(self._outside_data, subjects)), "")
            finding = finding or self._past_changes(_Subject("it", "weights", strategy, _targets))
        except Exception as error:  # A user's code may raise anything.
            return _unchecked(error)
        if finding:
            return False, finding
        claim = f"; but {supplied(read)}" if read else ""
        if subjects:
            found = "no use of the future was found, nor of dated data outside the market"
            return True, found + claim
        if read:
            return True, f"it is built in, and sees each signal only as it is dated{claim}"
        tables = "prices" if len(self.engine.history.market.tables()) == 1 else "market data"
        return True, f"no use of the future: it is built in, and sees earlier {tables} alone"

    def _trades(self, engine: Engine, trades: Any) -> Engine:
        return replace(engine, trade_rows=self.engine.trade_rows[trades])

    def _past_changes(self, subject: _Subject) -> str:
        """Rewrites the market's future, which tests the engine as much as the strategy."""
        for cut in sorted({len(self.rows) * k // _CUTS for k in range(_CUTS)}):
            trades = slice(max(cut + 1 - _TRADES_BEFORE_CUT, 0), cut + 1)
            markets = (self.engine, self._noise_after(self.rows[cut]))
            if not _same(*(subject.answers(self._trades(each, trades)) for each in markets)):
                date = self.engine.history.dates[self.rows[cut]]
                return f"it peeks: rewriting data after {date:%Y-%m-%d} changed earlier weights"
        return ""

    def _outside_data(self, subject: _Subject, tables: list[OwnTable]) -> str:
        with files_named(subject.files):
            real = subject.answers(self.engine)
        if subject.changes(self.engine, real):
            return (
                "two identical runs differ, so it cannot be checked: seed it from context.seed, "
                "and keep what it remembers in an object's attributes"
            )
        cause = self._own_table(subject, tables, real) or self._calendar(subject, real)
        cause = cause or self._row_count(subject)
        if not cause and (peek := self._foresight(subject)):
            return peek
        if not cause and subject.files:
            cause = f"it reads the file {subject.files[0]}, whose rows may hold the future"
        return cause and f"{subject.title} cannot be checked, since {cause}. {_REMEDY}"

    def _own_table(self, subject: _Subject, tables: list[OwnTable], real: np.ndarray) -> str:
        def matter(some: list[OwnTable]) -> bool:
            changes = map(methodcaller, ("shuffled", "negated")) if some else ()
            return any(self._matter(subject, some, each, self._private, real) for each in changes)

        whole = 0.9 * self.engine.history.length
        found = [each for each in tables if each.dated or each.length >= whole]
        if matter(found):
            while len(found) > 1:
                half = len(found) // 2
                found = found[:half] if matter(found[:half]) else found[half:]
        else:
            short = [x for x in tables if x not in found and x.length >= len(self.rows) - 1]
            found = [x for x in short[:_MOST_SHORT_TABLES] if self._read_in_order(subject, x)]
        if not found:
            return ""
        return (
            f"its {subject.output} rest on a table of its own ({found[0].name}), whose rows may "
            "hold the future"
        )

    @cached_property
    def _private(self) -> Engine:
        """The real market and terms, in objects that no swap in the user's code can reach."""
        history = History.of(replace(self.engine.history.market))
        return replace(self.engine, history=history, context=copy.deepcopy(self.engine.context))

    @staticmethod
    def _matter(
        subject: _Subject, tables: list[OwnTable], change: Any, engine: Engine, real: np.ndarray
    ) -> bool:
        with swapped(tables, change):
            return subject.changes(engine, real)

    def _read_in_order(self, subject: _Subject, table: OwnTable) -> bool:
        """Whether early decisions use only the table's first half, and late ones its second.
        Constants, such as a filter's weights, are used alike by every decision."""
        quarter, half = max(len(self.rows) // 4, 1), table.length // 2
        real = subject.answers(self._private)

        def changed(first: int, stop: int | None) -> np.ndarray:
            with swapped([table], lambda each: each.shuffled(first, stop)):
                answers = subject.answers(self._private)
            return ~np.isclose(answers, real, 1e-6, 1e-8, equal_nan=True).all(axis=1)

        try:
            by_first, by_second = changed(0, half), changed(half, None)
        except Exception:  # Its order is its structure, as with a network's layers.
            return False
        apart = not by_second[:quarter].any() and not by_first[-quarter:].any()
        return bool(apart and by_first.any() and by_second.any())

    @cached_property
    def _moved(self) -> Engine:
        return altered.calendar_moved(self.engine)

    def _calendar(self, subject: _Subject, real: np.ndarray) -> str:
        if not subject.changes(self._moved, real):
            return ""
        return (
            f"its {subject.output} change when the whole market is moved by "
            f"{altered.CALENDAR_YEARS} years, so it knows something of the real dates"
        )

    def _row_count(self, subject: _Subject) -> str:
        """Catches a table read by position, even from a file: dropping the oldest rows changes
        the answers, while rewriting them does not."""
        length = self.engine.history.length
        late = self._trades(self.engine, self.rows >= min(length * 3 // 4, self.rows[-1]))
        drops = [k for k in _DROPS if k <= _decision_rows(late)[0] * 4 // 9][:2]
        if not drops:
            return ""
        real = subject.answers(late)
        if not all(subject.changes(altered.starting_at(late, k), real) for k in drops):
            return ""
        rewritten = (altered.noise_before(late, drops[0], high) for high in (True, False))
        if any(subject.changes(each, real) for each in rewritten):
            return ""
        return (
            f"its {subject.output} depend on how many old rows there are but not on their "
            "values, as when a table is read by position"
        )

    def _foresight(self, subject: _Subject) -> str:
        """Catches a strong leak from anywhere: shown only noise, it times the real returns."""
        engine, decided = self.engine, self.rows[:-1]
        seasons = _seasons(engine.history.dates[decided], engine.context.rebalance)
        if (freedom := len(decided) - np.linalg.matrix_rank(seasons)) < 12:
            return ""
        noise = self._noise_after(self.rows[0])
        try:
            answers = subject.answers(noise)[:-1]
        except Exception:  # An honest optimiser may find no solution on noise.
            return ""
        levels = np.cumsum(np.log1p(engine.history.returns), axis=0)

        def surprise(values: np.ndarray) -> np.ndarray:
            return values - seasons @ np.linalg.lstsq(seasons, values)[0]

        bets = surprise(answers)
        for until in (decided + 1, engine.trade_rows[:-1] + 1, engine.trade_rows[1:]):
            timing = (bets * surprise(levels[until] - levels[decided])).sum(axis=1)
            score = abs(timing.mean()) / max(timing.std(), 1e-9) * np.sqrt(freedom)
            if score > _FORESIGHT:
                return (
                    f"{subject.title} peeks: shown only noise, it still timed the real returns "
                    f"(t = {score:.0f})"
                )
        return ""


def _seasons(dates: pd.DatetimeIndex, rebalance: str) -> np.ndarray:
    """Dummies [date, season]. A rule on the month or the weekday may time real returns honestly."""
    parts = [dates.month, dates.weekday, dates.day] if rebalance in ("daily", "weekly") else []
    return np.hstack([pd.get_dummies(part, dtype=float) for part in parts or [dates.month]])
