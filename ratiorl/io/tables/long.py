"""Spreading a long table, with a row per date and asset, to a column per asset."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiorl.errors import InputError
from ratiorl.io.csv_out import unescape
from ratiorl.io.tables.headings import usual_spellings
from ratiorl.market.prices import check_size


class Pivot:
    """Where each row goes. A row may be repeated, if its value is the same."""

    def __init__(
        self,
        times: np.ndarray,
        symbols: pa.ChunkedArray,
        values: np.ndarray,
        line_of: Callable[[int], str],
    ) -> None:
        coded = symbols.cast(pa.string()).fill_null("").dictionary_encode().combine_chunks()
        codes = coded.indices.to_numpy()
        written = [unescape(name.strip()) for name in coded.dictionary.to_pylist()]
        if "" in written:
            row = int(np.argmax(codes == written.index("")))
            raise InputError(f"No asset is named on {line_of(row)}. Name it, or remove the row.")
        rows, days = pd.factorize(times.astype("M8[D]").view(np.int64), sort=True)
        self.dates, order = days.astype("M8[D]"), np.arange(len(rows), dtype=np.int32)
        # spy is SPY, unless they differ on one date: BCpC and BCPC are different shares.
        for names in (usual_spellings(written), written):
            places, self.assets = pd.factorize(pd.Index(names), sort=True)
            check_size(len(self.dates), len(self.assets))
            self.asset_of_row = columns = places[codes]
            self._source = np.full((len(self.assets), len(self.dates)), -1, np.int32)
            self._source[columns, rows] = order
            self.repeats = np.flatnonzero(self._source[columns, rows] != order)
            kept = self._source[columns[self.repeats], rows[self.repeats]]
            same = np.isclose(values[self.repeats], values[kept], 0, 0, equal_nan=True)
            if same.all():
                return
        first, second = self.repeats[same.argmin()], kept[same.argmin()]
        fix = "Keep one row per date or, if another column names the asset, use --asset-column."
        if times[first] != times[second]:
            fix = "Intraday prices are not supported. Keep one row per date."
        raise InputError(
            f"{self.assets[columns[first]]} has the date {self.dates[rows[first]]} more than once "
            f"({line_of(first)} and {line_of(second)}). {fix}"
        )

    def frame(self, values: np.ndarray) -> pd.DataFrame:
        """One value for each row, by date and asset."""
        grid = np.append(values, np.nan)[self._source].T
        return pd.DataFrame(grid, self.dates, self.assets, copy=False)
