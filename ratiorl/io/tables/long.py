"""Spreading a long table, with a row per date and asset, to a column per asset."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiorl.errors import InputError
from ratiorl.io.tables.headings import usual_spellings
from ratiorl.market.prices import check_size


def spread(
    times: np.ndarray, symbols: pa.ChunkedArray, values: np.ndarray, line_of: Callable[[int], str]
) -> pd.DataFrame:
    """The values by date and asset. `line_of` says where a row is in the file."""
    coded = symbols.cast(pa.string()).fill_null("").dictionary_encode().combine_chunks()
    codes, written = coded.indices.to_numpy(), [n.strip() for n in coded.dictionary.to_pylist()]
    if "" in written:
        row = int(np.argmax(codes == written.index("")))
        raise InputError(f"No asset is named on {line_of(row)}. Name it, or remove the row.")
    rows, days = pd.factorize(times.astype("M8[D]").view(np.int64), sort=True)
    dates, order = days.astype("M8[D]"), np.arange(len(rows), dtype=np.int32)
    # spy is SPY, unless both are priced on one date: BCpC and BCPC are different shares.
    for names in (usual_spellings(written), written):
        places, assets = pd.factorize(pd.Index(names), sort=True)
        check_size(len(dates), len(assets))
        columns = places[codes]
        source = np.full((len(assets), len(dates)), -1, np.int32)
        source[columns, rows] = order
        if not len(clashes := np.flatnonzero(source[columns, rows] != order)):
            return pd.DataFrame(np.append(values, np.nan)[source].T, dates, assets, copy=False)
    first = clashes[0]
    second = source[columns[first], rows[first]]
    cause = "" if times[first] == times[second] else " Intraday prices are not supported."
    raise InputError(
        f"{assets[columns[first]]} has the date {dates[rows[first]]} more than once "
        f"({line_of(first)} and {line_of(second)}).{cause} Keep one row per date."
    )
