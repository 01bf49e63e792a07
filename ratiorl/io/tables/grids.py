"""Putting a table's rows on a grid of dates and assets. A row may repeat, if it says the same."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiorl.errors import InputError
from ratiorl.io.csv_out import unescape
from ratiorl.io.tables.headings import usual_spellings
from ratiorl.io.tables.table import NeedsColumnError
from ratiorl.market.prices import check_size, check_table


class WideGrid:
    """For a table with a row per date."""

    assets: Sequence[str] = ()  # its rows name none
    asset_of_row = 0

    def __init__(
        self, times: np.ndarray, numbers: np.ndarray, line_of: Callable[[int], str]
    ) -> None:
        _, first, group = np.unique(times, return_index=True, return_inverse=True)
        self.repeats = np.flatnonzero(first[group] != np.arange(len(times)))
        originals = first[group[self.repeats]]
        same = _same(numbers[:, self.repeats], numbers[:, originals]).all(axis=0)
        if not same.all():
            one, other = originals[same.argmin()], self.repeats[same.argmin()]
            raise NeedsColumnError(
                f"The date {times[one].astype('M8[D]')} appears more than once ({line_of(one)} "
                f"and {line_of(other)}). Keep one row per date (add up payments) or, if a column "
                "names each row's asset, name it with",
                "asset",
            )
        self._kept = first if len(self.repeats) else slice(None)
        self._times = times[self._kept]

    def frame(self, columns: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
        return check_table(pd.DataFrame(columns[:, self._kept].T, self._times, names, copy=False))


class LongGrid:
    """For a table with a row per date and asset."""

    def __init__(
        self,
        times: np.ndarray,
        symbols: pa.ChunkedArray,
        values: np.ndarray,
        line_of: Callable[[int], str],
    ) -> None:
        coded = symbols.cast(pa.string()).fill_null("").dictionary_encode().combine_chunks()
        codes = coded.indices.to_numpy()
        written = [unescape(name.strip().strip("\0")) for name in coded.dictionary.to_pylist()]
        if "" in written:
            row = int(np.argmax(codes == written.index("")))
            raise InputError(f"No asset is named on {line_of(row)}. Name it, or remove the row.")
        rows, days = pd.factorize(times.astype("M8[D]").view(np.int64), sort=True)
        self.dates, order = days.astype("M8[D]"), np.arange(len(rows), dtype=np.int32)
        # spy is SPY, unless they differ on one date: BCpC and BCPC are different shares.
        for names in (usual_spellings(written), written):
            places, assets = pd.factorize(pd.Index(names), sort=True)
            self.assets: Sequence[str] = assets.tolist()
            check_size(len(self.dates), len(self.assets))
            self.asset_of_row = columns = places[codes]
            self._source = np.full((len(self.assets), len(self.dates)), -1, np.int32)
            self._source[columns, rows] = order
            self.repeats = np.flatnonzero(self._source[columns, rows] != order)
            kept = self._source[columns[self.repeats], rows[self.repeats]]
            same = _same(values[self.repeats], values[kept])
            if same.all():
                return
        first, second = self.repeats[same.argmin()], kept[same.argmin()]
        twice = (
            f"{self.assets[columns[first]]} has the date {self.dates[rows[first]]} more than once "
            f"({line_of(first)} and {line_of(second)})."
        )
        if times[first] != times[second]:
            raise InputError(f"{twice} Intraday prices are not supported. Keep one row per date.")
        raise NeedsColumnError(
            f"{twice} Keep one row per date or, if another column names the asset, use", "asset"
        )

    def frame(self, columns: np.ndarray, names: Sequence[str] = ()) -> pd.DataFrame:
        """The one column of values, by date and asset."""
        grid = np.append(columns, np.nan)[self._source].T
        return check_table(pd.DataFrame(grid, self.dates, self.assets, copy=False))


def _same(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one == other) | (np.isnan(one) & np.isnan(other))
