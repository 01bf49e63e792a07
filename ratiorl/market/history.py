"""A market as arrays, seen from one date."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, listed
from ratiorl.market import liquidity
from ratiorl.market.data import Market
from ratiorl.market.dates import DAYS_PER_YEAR, GRACE_DAYS, day_numbers, usual_gap
from ratiorl.market.listings import Listings, listings, with_resumptions
from ratiorl.market.odd_moves import without_spikes
from ratiorl.market.signals import Signal

T = TypeVar("T")
P = ParamSpec("P")
_KEPT_BYTES = 200e6  # of one kind of value, over all dates


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


S = TypeVar("S", bound=Sized | None)


@dataclass(frozen=True, eq=False)
class _Tables:
    """Arrays [row, asset] in which row t depends on the market up to t alone."""

    market: Market
    prices: pd.DataFrame
    spikes: list[tuple[int, int, str]]
    assets: tuple[str, ...]
    days: np.ndarray
    spans_hole: np.ndarray
    listings: Listings
    returns: np.ndarray
    booked_returns: np.ndarray
    fresh: np.ndarray
    member: np.ndarray
    investable: np.ndarray
    signals: dict[str, Signal]
    caches: dict[Callable[..., Any], list[tuple[Any, Any]]] = field(default_factory=dict)

    @cached_property
    def day_list(self) -> list[int]:
        """Searching a list for one day is several times quicker."""
        return self.days.tolist()


def _tabulate(market: Market) -> _Tables:
    prices, spikes = without_spikes(market.prices)
    values = np.require(prices.to_numpy(), float, ["C", "W"])
    days = day_numbers(prices.index).astype(np.int32)
    found = listings(values, days)
    spans_hole = np.r_[False, np.diff(days) > max(GRACE_DAYS, 2.5 * usual_gap(days))]
    returns = found.returns * ~spans_hole[:, None] if spans_hole.any() else found.returns
    member = np.ones(values.shape, bool)
    if market.members is not None:
        flags = market.members.reindex(columns=prices.columns, fill_value=False).to_numpy(bool)
        latest = market.members.index.searchsorted(prices.index, "right")
        member = np.vstack([~member[:1], flags])[latest]
    eligible = found.quoted & member
    investable = eligible & found.seasoned
    none_seasoned = ~investable.any(axis=1)
    investable[none_seasoned] = eligible[none_seasoned]
    signals = {name: market.signal(name) for name in market.signals}
    booked = with_resumptions(found, values)
    arrays = (days, spans_hole, found, returns, booked, ~np.isnan(values), member, investable)
    return _Tables(market, prices, spikes, tuple(prices.columns.tolist()), *arrays, signals)


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """The first `length` rows of a market. Taking an earlier view copies nothing."""

    _tables: _Tables
    length: int

    @classmethod
    def of(cls, prices: pd.DataFrame | Market) -> "History":
        tables = _tabulate(Market.of(prices))
        return cls(tables, len(tables.days))

    def __repr__(self) -> str:
        return f"History of {len(self.assets)} assets to {self.dates[-1]:%Y-%m-%d}"

    def until(self, row: int) -> "History":
        """The history as it stood at the close of `row`."""
        return History(self._tables, min(row + 1, self.length))

    def whole(self) -> "History":
        """All the rows, later ones too: for series whose row t uses rows up to t alone."""
        return History(self._tables, len(self._tables.days))

    def latest(self, rows: int | None) -> "History":
        """A history that begins that many rows back, and knows no earlier price."""
        if rows is None or rows >= self.length:
            return self
        prices = self._tables.prices.iloc[self.length - rows : self.length]
        return History.of(replace(self.market, prices=prices))

    def including(self, assets: np.ndarray) -> "History":
        """With these assets investable whenever they have prices, so that their risk is known."""
        if not (assets & self.alive[-1] & ~self.investable[-1]).any():
            return self
        investable = self._tables.investable | (assets & self._tables.listings.alive)
        return History(replace(self._tables, investable=investable, caches={}), self.length)

    def frame(self) -> pd.DataFrame:
        """The prices, for users' code: a copy, since a slice would expose later rows."""
        prices = self._tables.prices
        values = prices.to_numpy()[: self.length].copy(order="K")
        return pd.DataFrame(values, self.dates.copy(deep=True), prices.columns, copy=False)

    @property
    def prices(self) -> pd.DataFrame:
        """The prices, with spikes left out. Users' code gets `frame()` instead."""
        return self._tables.prices.iloc[: self.length]

    @property
    def market(self) -> Market:
        """The tables as given, later rows too: never for a decision."""
        return self._tables.market

    @property
    def spikes(self) -> list[tuple[int, int, str]]:
        """The row, column and description of each price that was left out."""
        return [spike for spike in self._tables.spikes if spike[0] < self.length]

    @property
    def assets(self) -> tuple[str, ...]:
        return self._tables.assets

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        return self._tables.prices.index[: self.length]

    @property
    def days(self) -> np.ndarray:
        return self._tables.days[: self.length]

    @property
    def returns(self) -> np.ndarray:
        """Simple returns at the last known price: zero where an asset is stale or not listed,
        and across a halt or a hole in the dates, whose move is no one row's return."""
        return self._tables.returns[: self.length]

    @property
    def booked_returns(self) -> np.ndarray:
        """What a holder earned on each row, across halts and holes too."""
        return self._tables.booked_returns[: self.length]

    @property
    def spans_hole(self) -> np.ndarray:
        """Whether a row follows a stretch with no rows at all."""
        return self._tables.spans_hole[: self.length]

    @property
    def years(self) -> np.ndarray:
        """The time since the row before."""
        return np.diff(self.days, prepend=self.days[0]) / DAYS_PER_YEAR

    @property
    def member(self) -> np.ndarray:
        """Whether the asset is in the index, if there is one."""
        return self._tables.member[: self.length]

    @property
    def fresh(self) -> np.ndarray:
        """Whether the asset has a price on that very row."""
        return self._tables.fresh[: self.length]

    @property
    def alive(self) -> np.ndarray:
        """Whether the asset has had a price within the grace period."""
        return self._tables.listings.alive[: self.length]

    @property
    def quoted(self) -> np.ndarray:
        """Whether it is alive, and its price has not stood still beyond the grace period."""
        return self._tables.listings.quoted[: self.length]

    @property
    def investable(self) -> np.ndarray:
        """Whether it is a live member, has not frozen, and is a year old or was there at first."""
        return self._tables.investable[: self.length]

    @property
    def frozen(self) -> np.ndarray:
        """Whether the price looks filled forward after a delisting, or back before a listing."""
        return self._tables.listings.frozen[: self.length]

    @property
    def age(self) -> np.ndarray:
        """How many returns each asset has had since it last listed or thawed."""
        return self.length - 1 - self._tables.listings.usable_row[self.length - 1]

    def has_moved(self, first: int) -> np.ndarray:
        """Whether each asset has had a return since that row. Most have on the very last."""
        moved = self.returns[-1] != 0
        if np.count_nonzero(moved) < len(moved):
            moved[~moved] = self.returns[first:, ~moved].any(axis=0)
        return moved

    def rows_in(self, days: int, at_least: int = 1) -> int:
        """How many returns fall in the last `days` calendar days."""
        every = self._tables.day_list
        within = self.length - bisect_right(every, every[self.length - 1] - days)
        return min(max(within, at_least), self.length - 1)

    def cached(
        self, make: Callable[Concatenate["History", P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """`make(the whole history, *args)`, made once for all views of these prices.

        The arguments are the key, so `make` can rest on nothing else. It sees later rows too.
        """
        made = self._tables.caches.setdefault(make, [])
        for key, value in made:  # Terms hold tables, so they can be compared but not hashed.
            if key == (args, kwargs):
                return value
        value = make(self.whole(), *args, **kwargs)
        made.append(((args, kwargs), value))
        return value

    def dated(self, make: Callable[..., S], *args: Any) -> S:
        """`make(this view, *args)`, which a run's strategies share if it takes little memory."""
        return self.cached(_ByDate, make, args).on(self)

    def running(self, series: Callable[["History"], np.ndarray]) -> np.ndarray:
        """A built-in series whose row t uses rows up to t alone, computed once for all views."""
        return self.cached(series)[: self.length]

    @property
    def half_spreads(self) -> np.ndarray:
        """What a trade pays of the spread; one row of zeros if no spreads were given."""
        given = self.market.spreads is not None
        return self.running(_half_spreads) if given else np.zeros((1, len(self.assets)))

    @property
    def illiquidity(self) -> np.ndarray:
        """Volatility over the root of the money traded; one row of zeros with no volumes."""
        given = self.market.volumes is not None
        return self.running(_illiquidity) if given else np.zeros((1, len(self.assets)))

    @property
    def signal_names(self) -> list[str]:
        return list(self._tables.signals)

    def _signal(self, name: str) -> Signal:
        if name not in self._tables.signals:
            given = f"has only {listed(self.signal_names)}" if self.signal_names else "has none"
            raise InputError(
                f"The signal {name} is needed, and the market {given}. A file's signal is named "
                f"after it, so give --signals {name}=FILE, "
                f'or rr.Market(prices, signals={{"{name}": table}}).'
            )
        return self._tables.signals[name]

    def is_by_asset(self, name: str) -> bool:
        return self._signal(name).table.ndim == 2

    def signal(self, name: str) -> np.ndarray:
        """The value known on each row, [row] or [row, asset]; NaN if missing or stale."""
        return self.cached(_on_rows, self._signal(name))[: self.length]

    def lacks_signal(self, name: str, rows: Any) -> np.ndarray:
        """On which of these rows it has no value, for the market or for any asset."""
        values = np.isnan(self.signal(name)[rows])
        return values.all(axis=-1) if self.is_by_asset(name) else values

    def require_signal(self, name: str, rows: Any) -> None:
        rows = np.atleast_1d(rows)
        if (lacking := rows[self.lacks_signal(name, rows)]).size:
            known = self._signal(name).known_by(int(self.days[lacking[0]])).index
            state = "has no value known"
            if len(known):
                state = f"is stale, with its last value dated {known[-1]:%Y-%m-%d},"
            raise InputError(
                f"The signal {name} {state} on {self.dates[lacking[0]]:%Y-%m-%d}. Give it values "
                "for those dates. A backtest can also leave them out, with --start or --end."
            )

    def signal_tables(self) -> dict[str, pd.Series | pd.DataFrame]:
        """What is known of each signal, for users' code."""
        return {
            k: signal.known_by(int(self.days[-1])) for k, signal in self._tables.signals.items()
        }


@dataclass(eq=False)
class _ByDate:
    history: History
    make: Callable[..., Any]
    args: tuple[Any, ...]
    kept: dict[int, Any] = field(default_factory=dict)
    nbytes: int = 0

    def on(self, history: History) -> Any:
        if history.length not in self.kept:
            if self.nbytes > _KEPT_BYTES:
                self.kept.popitem()  # The latest, which one decision may ask for several times.
            value = self.kept[history.length] = self.make(history, *self.args)
            self.nbytes += 0 if value is None else value.nbytes
        return self.kept[history.length]


def _on_rows(history: History, signal: Signal) -> np.ndarray:
    return signal.on(history.days)


def _half_spreads(history: History) -> np.ndarray:
    return liquidity.filled(liquidity.as_of(history.market.spreads, history.market.prices) / 2)


def _illiquidity(history: History) -> np.ndarray:
    tables = (history.market.volumes, history.prices, history.returns)
    return liquidity.filled(liquidity.illiquidity(*tables))
