"""What a run is judged against: an asset, a mix, dated index weights, or prices of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ratiorl.checks import as_mix, by_asset, check_share
from ratiorl.errors import InputError, inside, listed
from ratiorl.market.dates import (
    GRACE_DAYS,
    day_numbers,
    latest_rows,
    period_ends,
    same_period,
    usual_gap,
)
from ratiorl.market.history import History
from ratiorl.market.names import AssetNames
from ratiorl.market.odd_moves import SPLIT, Move, likely_splits
from ratiorl.market.prices import check_prices
from ratiorl.storable import storable
from ratiorl.terms.calendar import period_starts

_LAST_PRICE_DAYS = 4  # a long weekend
_ROUNDING = 0.02  # how far from 1 a published row of index weights may add up
_MOST_UNPRICED = 0.05  # of an index's weight, on the date of a row


@storable
@dataclass(frozen=True, repr=False)
class Benchmark:
    """A mix of `weights`, a `table` of index weights on `days`, or `levels` on `days`.

    A mix is rebalanced `offset` rows into each period, and on the day `start`. An index drifts
    from one row of its table to the next. Neither pays costs or obeys limits.
    """

    name: str
    weights: Mapping[str, float] = field(default_factory=dict)
    days: np.ndarray = field(default_factory=lambda: np.empty(0, int), compare=False)
    levels: np.ndarray = field(default_factory=lambda: np.empty(0), compare=False)
    offset: int = 0
    start: int = 0
    splits: tuple[tuple[int, float, str], ...] = ()  # likely ones: the day, factor and description
    members: tuple[str, ...] = ()  # the table's columns
    table: np.ndarray = field(default_factory=lambda: np.empty(0), compare=False)
    # Stands in for the arrays when two benchmarks are compared.
    _content: bytes = field(init=False)

    def __post_init__(self) -> None:
        content = b"".join(each.tobytes() for each in (self.days, self.levels, self.table))
        object.__setattr__(self, "_content", content)

    def __repr__(self) -> str:
        return repr(self.name)

    @classmethod
    def of(cls, given: Any) -> "Benchmark":
        if isinstance(given, Benchmark):
            return given
        named = isinstance(given, pd.Series) and given.index.inferred_type == "string"
        if isinstance(given, pd.Series | pd.DataFrame) and not named:
            return cls._of_prices(given)
        if isinstance(table := getattr(given, "table", None), pd.DataFrame):
            return cls._of_index(table)
        if isinstance(given, str) and not ("=" in given and given[-1:] in "0123456789%"):
            return cls(given, {given: 1.0})  # A ticker may hold an equals sign, as GC=F does.
        weights = as_mix("benchmark (--benchmark)", given)
        for asset, weight in weights.items():
            check_share(f"The benchmark's weight in {asset}", weight)
        if abs((total := sum(weights.values())) - 1) > 1e-3:
            raise InputError(f"The benchmark's weights add up to {total:g}. Make them add up to 1.")
        name = listed(f"{weight * 100:.4g}% {asset}" for asset, weight in weights.items())
        return cls(name, {asset: weight / total for asset, weight in weights.items()})

    @classmethod
    def _of_index(cls, table: pd.DataFrame) -> "Benchmark":
        table = table.loc[:, table.any()]
        totals = table.sum(axis=1)
        if (short := (table < 0).any(axis=1)).any():
            date = short.idxmax()
            raise InputError(
                f"The benchmark's weight in {table.loc[date].idxmin()} is negative on "
                f"{date:%Y-%m-%d}. An index holds no shorts: correct it, or give its prices."
            )
        whole = 100 if totals.median() > 50 else 1  # Vendors give them in percent.
        if (wrong := (totals / whole - 1).abs() > _ROUNDING).any():
            date = wrong.idxmax()
            raise InputError(
                f"The benchmark's weights add up to {totals[date]:g} on {date:%Y-%m-%d}. Give "
                "every member on every date, as shares that add up to 1 or to 100."
            )
        shares = np.ascontiguousarray(table.div(totals, axis=0))
        name = f"an index of {table.shape[1]} assets"
        return cls(name, days=day_numbers(table.index), members=tuple(table.columns), table=shares)

    @classmethod
    def _of_prices(cls, given: pd.Series | pd.DataFrame) -> "Benchmark":
        unnamed = isinstance(given, pd.Series) and given.name is None
        if isinstance(given, pd.DataFrame) and given.shape[1] > 1:
            raise InputError(
                f"The benchmark has {given.shape[1]} columns of prices. Keep one. If they are an "
                "index's weights, give them with --benchmark-weights (benchmark=rr.Weights(table))."
            )
        try:
            table = check_prices(given.rename("benchmark") if unnamed else given)
        except InputError as error:
            raise InputError(f"In the benchmark: {error}") from error
        history = History.of(table)
        # A price that looks filled forward covers nothing.
        series = history.prices.iloc[:, 0][history.fresh[:, 0] & history.investable[:, 0]]
        splits = tuple(
            (int(day_numbers(pd.Index([move.date]))[0]), float(move.split), move.detail)
            for move in likely_splits(history.prices)
        )
        days, levels = day_numbers(series.index), series.to_numpy(copy=True)
        return cls(str(series.name), {}, days, levels, splits=splits)

    def likely_splits(self) -> list[Move]:
        return [
            Move(pd.Timestamp(day, unit="D"), f"The benchmark ({self.name})", SPLIT, detail, factor)
            for day, factor, detail in self.splits
        ]

    def adjusted(self) -> "Benchmark":
        levels = self.levels.copy()
        for day, factor, _ in self.splits:
            levels[self.days < day] /= factor
        return replace(self, levels=levels, splits=())

    def until(self, day: int) -> "Benchmark":
        known = slice(self.days.searchsorted(day, "right"))
        splits = tuple(split for split in self.splits if split[0] <= day)
        dated = {name: getattr(self, name)[known].copy() for name in ("days", "levels", "table")}
        return replace(self, splits=splits, **dated)

    def outdated(self, day: int) -> str:
        """A sentence if an index's table ends well before that day, as its own rows go."""
        if not self.members or day - self.days[-1] <= 1.5 * max(usual_gap(self.days), 30):
            return ""
        return f"The index's weights end on {self.days[-1].astype('M8[D]')}, and only drift since."

    def held(self, assets: tuple[str, ...]) -> list[str]:
        """What a mix or an index holds. An index's members are spelt as the assets are."""
        if not self.members:
            return list(self.weights)
        with inside("the benchmark's weights"):
            return AssetNames(assets).matched(self.members)

    def mix(self, assets: tuple[str, ...]) -> np.ndarray:
        """The weights of a mix; zeros for any other kind. Refuses members that are not assets."""
        weights = self.weights or dict.fromkeys(self.held(assets), 0)
        try:
            return by_asset("The benchmark", weights, assets)
        except InputError as error:
            raise InputError(
                f"{error} Add them to the prices, or give the benchmark as a series or a file of "
                "its own prices."
            ) from error

    def weights_on(self, history: History) -> np.ndarray:
        """Its weight in each asset at the last close; zeros if only its prices are known,
        and before an index's first row."""
        if not self.members:
            return self.mix(history.assets)
        index = history.cached(_index_on_rows, self)
        latest = index.known.searchsorted(history.length - 1, "right") - 1
        if latest < 0:
            return np.zeros(len(history.assets))
        growth = (1 + history.booked_returns[index.bought[latest] + 1 :]).prod(axis=0)
        values = index.weights[latest] * growth * history.alive[-1]
        return values / (values.sum() or 1)

    def returns(self, history: History, rebalance: str, first: int) -> np.ndarray:
        """The return on each row from `first` on, refused by date where there is no price."""
        if self.weights or self.members:
            held = _mix_returns if self.weights else _index_returns
            returns, priced = history.cached(held, self, rebalance)
            returns, priced = returns[first : history.length].copy(), priced[first : history.length]
        else:
            returns, priced = self._own_returns(history.days, first)
        if not priced.all():
            since, until = history.dates[first:][~priced][[0, -1]]
            members = ", and prices for its members" if self.members else ""
            raise InputError(
                f"The benchmark ({self.name}) does not cover {since:%Y-%m-%d} to {until:%Y-%m-%d}. "
                f"Give it a longer history{members}, or leave those dates out."
            )
        returns[0] = 0
        return returns

    def priced_rows(self, history: History) -> np.ndarray:
        """Whether it has a price of its own on each row, and not only an earlier one."""
        if not self.levels.size:
            return np.ones(history.length, dtype=bool)
        return np.diff(latest_rows(self.days, history.days), prepend=-1) > 0

    def _own_returns(self, days: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
        latest, gap = latest_rows(self.days, days)[first:], usual_gap(days[first:])
        own_rows = slice(max(latest[0], 0), latest[-1] + 1)
        moved = np.diff(self.levels[own_rows], prepend=0) != 0  # Filling adds no price.
        if (own := usual_gap(self.days[own_rows][moved])) > max(4, 2.5 * gap):
            raise InputError(
                f"The benchmark ({self.name}) has a price about every {own:.0f} days, and the "
                f"assets every {gap:.0f}. Give both at one frequency."
            )
        # A period's own price covers it, on whichever of its days each is dated.
        ends, step = period_ends(days)[first:], usual_gap(days)
        by_period = (usual_gap(self.days) > 0.8 * step) | (ends > days[first:])
        age = ends - self.days[latest]
        age[by_period & same_period(self.days[latest], ends, step)] = 0
        priced = (latest >= 0) & (age <= GRACE_DAYS)
        if age[-1] > _LAST_PRICE_DAYS and latest[-1] == len(self.days) - 1:
            priced &= (latest < latest[-1]) | (age <= 0)
        levels = self.levels[latest]
        return np.r_[0, levels[1:] / levels[:-1] - 1], priced


def _mix_returns(
    history: History, benchmark: Benchmark, rebalance: str
) -> tuple[np.ndarray, np.ndarray]:
    weights = benchmark.mix(history.assets)
    held = weights > 0
    resets = np.zeros(history.length + benchmark.offset + 1, dtype=bool)
    resets[[0, int(np.searchsorted(history.days, benchmark.start))]] = True
    resets[period_starts(history.dates, rebalance) + benchmark.offset] = True
    rows = np.arange(history.length)
    bought = np.maximum.accumulate(np.where(resets[rows], rows, 0))[:-1]
    levels = np.cumprod(1 + history.booked_returns[:, held], axis=0)
    after, before = ((x / levels[bought]) @ weights[held] for x in (levels[1:], levels[:-1]))
    return np.r_[0, after / before - 1], np.asarray(history.alive[:, held].all(axis=1))


class _Index(NamedTuple):
    """An index's table on the rows of a market: one element for each of the table's dates."""

    bought: np.ndarray  # the row at whose close the weights held
    known: np.ndarray  # the first row that may see them
    weights: np.ndarray


def _index_on_rows(history: History, benchmark: Benchmark) -> _Index:
    benchmark.mix(history.assets)
    days, dated = history.days, benchmark.days
    known = latest_rows(dated, days).searchsorted(np.arange(len(dated)))
    # Weights dated on a weekend or a holiday are those of the close before it.
    gap, row = usual_gap(days), np.minimum(known, len(days) - 1)
    closed = (known > 0) & (dated < days[row]) & (gap <= _LAST_PRICE_DAYS)
    used = (known < len(days)) & (dated >= days[0] - GRACE_DAYS)
    shape = len(dated), len(benchmark.members)  # A stored table with no rows has lost its width.
    table = pd.DataFrame(benchmark.table.reshape(shape), columns=benchmark.held(history.assets))
    weights = table.reindex(columns=history.assets, fill_value=0.0).to_numpy()[used]
    bought = (known - closed)[used]
    return _Index(bought, known[used], weights)


def _index_returns(history: History, benchmark: Benchmark, _: str) -> tuple[np.ndarray, np.ndarray]:
    index = history.cached(_index_on_rows, benchmark)
    returns, priced = np.zeros(history.length), np.zeros(history.length, dtype=bool)
    listed = np.where(history.fresh.any(axis=0), history.fresh.argmax(axis=0), history.length)
    ends = np.r_[index.bought[1:], history.length - 1]
    for start, end, weights in zip(index.bought, ends, index.weights, strict=False):
        priced[start:] = weights @ history.alive[start] >= 1 - _MOST_UNPRICED
        if not priced[start]:
            continue
        weights = weights * (listed <= start)  # A halted member stays in.
        growth = np.cumprod(1 + history.booked_returns[start + 1 : end + 1], axis=0)
        values = np.r_[weights.sum(), growth @ weights]
        returns[start + 1 : end + 1] = values[1:] / values[:-1] - 1
    return returns, priced
