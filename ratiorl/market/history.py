"""Prices as arrays, with the rules for assets that list late, pause or die."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ratiorl.market.prices import check_prices

GRACE_DAYS = 14
SEASONING_DAYS = 365
_LIVELY_ROWS = 20

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class _Tables:
    """Arrays [row, asset] in which row t depends on prices up to t alone."""

    prices: pd.DataFrame
    assets: tuple[str, ...]
    days: np.ndarray
    returns: np.ndarray
    fresh: np.ndarray
    alive: np.ndarray
    frozen: np.ndarray
    usable_row: np.ndarray
    investable: np.ndarray
    shared: list[tuple[Any, Any]] = field(default_factory=list)


def _frozen(
    moved: np.ndarray, fresh: np.ndarray, continues: np.ndarray, days: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where a price looks filled in, and whether it had been lively before that.

    It has stood still beyond the grace period, either since it listed or after moving on most
    rows. A price that is merely quoted in coarse ticks does neither.
    """
    row = np.arange(len(days), dtype=np.int32)[:, None]
    since = np.maximum.accumulate(np.where(moved | ~continues, row, 0), axis=0)
    moves, quotes = (np.cumsum(x, axis=0, dtype=np.int32) for x in (moved, fresh))

    def at(totals: np.ndarray, back: int = 0) -> np.ndarray:
        return np.take_along_axis(totals, np.maximum(since - back, 0), axis=0)

    was_lively = at(moves) - at(moves, _LIVELY_ROWS) >= 0.6 * _LIVELY_ROWS
    still = continues & (days[:, None] - days[since] > GRACE_DAYS) & (quotes - at(quotes) >= 3)
    return still & (was_lively | (moves == 0)), was_lively


def _tabulate(prices: pd.DataFrame) -> _Tables:
    values = np.ascontiguousarray(prices.to_numpy(dtype=float))
    days = prices.index.to_numpy().astype("datetime64[D]").astype(np.int32)
    row = np.arange(len(values), dtype=np.int32)[:, None]
    fresh = ~np.isnan(values)
    priced_row = np.maximum.accumulate(np.where(fresh, row, -1), axis=0)
    # One missed row is always forgiven, or monthly data would have no grace at all.
    recent = (days[:, None] - days[priced_row] <= GRACE_DAYS) | (row - priced_row <= 1)
    alive = (priced_row >= 0) & recent
    continues = np.zeros_like(alive)
    continues[1:] = alive[1:] & alive[:-1]

    carried = np.take_along_axis(values, np.maximum(priced_row, 0), axis=0)
    returns = np.zeros_like(values)
    returns[1:] = np.where(continues[1:], carried[1:] / carried[:-1] - 1, 0)

    frozen, was_lively = _frozen(returns != 0, fresh, continues, days)
    listed_row = np.maximum.accumulate(np.where(continues, 0, row), axis=0)
    listed_day = days[listed_row]
    founder = listed_day - days[0] <= GRACE_DAYS
    investable = alive & (founder | (days[:, None] - listed_day >= SEASONING_DAYS))
    investable &= ~(frozen & was_lively)
    none_seasoned = ~investable.any(axis=1)
    investable[none_seasoned] = (alive & ~(frozen & was_lively))[none_seasoned]
    usable_row = np.maximum.accumulate(np.where(frozen, row, listed_row), axis=0)
    assets = tuple(prices.columns)
    return _Tables(prices, assets, days, returns, fresh, alive, frozen, usable_row, investable)


@dataclass(frozen=True, eq=False)
class History:
    """The first `length` rows of a price table. Taking an earlier view copies nothing."""

    _tables: _Tables
    length: int

    @classmethod
    def of(cls, prices: pd.DataFrame) -> "History":
        checked = check_prices(prices)
        return cls(_tabulate(checked), len(checked))

    def until(self, row: int) -> "History":
        """The history as it stood at the close of `row`."""
        return History(self._tables, min(row + 1, self.length))

    def frame(self) -> pd.DataFrame:
        """The prices, for users' code: a copy, since a slice would expose later rows."""
        return (
            self._tables.prices.iloc[: self.length]
            .copy(deep=True)
            .set_axis(self.dates.copy(deep=True))
        )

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
        """Simple returns at the last known price: zero where an asset is stale or not listed."""
        return self._tables.returns[: self.length]

    @property
    def fresh(self) -> np.ndarray:
        """Whether the asset has a price on that very row, and so can be traded."""
        return self._tables.fresh[: self.length]

    @property
    def alive(self) -> np.ndarray:
        """Whether the asset has had a price within the grace period."""
        return self._tables.alive[: self.length]

    @property
    def investable(self) -> np.ndarray:
        """Whether it is alive, has not frozen, and is a year old or was there from the start."""
        return self._tables.investable[: self.length]

    @property
    def frozen(self) -> np.ndarray:
        """Whether the price looks filled forward after a delisting, or back before a listing."""
        return self._tables.frozen[: self.length]

    @property
    def age(self) -> np.ndarray:
        """How many returns each asset has had since it last listed or thawed."""
        return self.length - 1 - self._tables.usable_row[self.length - 1]

    def rows_in(self, days: int, at_least: int = 1) -> int:
        """How many returns fall in the last `days` calendar days."""
        within = self.length - self.days.searchsorted(self.days[-1] - np.int32(days), "right")
        return min(max(int(within), at_least), self.length - 1)

    def shared(self, key: Any, make: Callable[[], T]) -> T:
        """One object for each key, shared by all views of these prices."""
        for known, value in self._tables.shared:
            if known == key:
                return value
        value = make()
        self._tables.shared.append((key, value))
        return value

    def running(self, series: Callable[["History"], np.ndarray]) -> np.ndarray:
        """A built-in series whose row t uses rows up to t alone, computed once for all views."""
        whole = History(self._tables, len(self._tables.days))
        return self.shared(series, lambda: series(whole))[: self.length]
