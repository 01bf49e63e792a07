"""Reading who belongs to an index: as spells, as a list for each date, or as true and false."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError
from ratiorl.io.csv_out import unescape
from ratiorl.io.reading import Reading
from ratiorl.io.tables import headings
from ratiorl.io.tables.content import NUMBERS
from ratiorl.io.tables.dated import read_dated
from ratiorl.io.tables.grids import LongGrid
from ratiorl.io.tables.header import Header, find_header
from ratiorl.io.tables.headings import key
from ratiorl.io.tables.layout import find_symbol, holds_text
from ratiorl.io.tables.number_text import is_missing
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import Table, uneven_row


def read_membership(table: Table, reading: Reading) -> pd.DataFrame:
    spelling = Spelling(reading.date_order, timezone=reading.timezone, binding=False)
    for row, cells in enumerate(table.head):
        if places := _spell_columns(cells, reading.asset_column):
            return _spells(table, row + 1, places, spelling)
    header = find_header(table.head, reading.date_column)
    symbol = find_symbol(header, reading.asset_column)
    others = (i for i, name in enumerate(header.names) if name and i not in (header.date, symbol))
    if symbol is not None and all(holds_text(header.body, i) for i in others):
        return _lists(table, header, symbol, spelling)
    numbers, *more = (part.numbers for part in read_dated(table, "asset", reading, NUMBERS))
    if more or (numbers < 0).any(axis=None):
        raise InputError("Members are true or false, or 1 or 0, beside one column of dates.")
    return numbers > 0


def _spell_columns(cells: list[str], asset_column: str | None) -> list[int] | None:
    keys = list(map(key, cells))
    names = [key(asset_column)] if asset_column else headings.SYMBOL + headings.NAME
    places = [
        next((keys.index(word) for word in words if word in keys), -1)
        for words in (names, headings.START, headings.END)
    ]
    if min(places[1:]) >= 0 > places[0]:
        raise InputError("It has starts and ends, but no column headed asset. Head one so.")
    return places if min(places) >= 0 else None


def _spells(table: Table, top: int, places: list[int], spelling: Spelling) -> pd.DataFrame:
    columns = [cells.cast(pa.string()) for cells in table.columns(places, top)]
    # Read together, so that a day in either column settles the order of day and month.
    both = pa.chunked_array(columns[1].chunks + columns[2].chunks, pa.string())
    starts, ends = spelling.times(table, both).astype("M8[D]").astype("M8[us]").reshape(2, -1)
    texts = (pc.utf8_trim_whitespace(cells.fill_null("")).to_pylist() for cells in columns)
    assets, rows = [], []
    for row, (asset, start, end) in enumerate(zip(*texts, strict=True)):
        line = table.line(top + row)
        if not (start or end) and not re.fullmatch(
            r"\S*\w\S*", asset
        ):  # an empty row or a footnote
            continue
        if any(table.uneven.get(top + row, [])[table.width :]):
            raise uneven_row(line, len(table.uneven[top + row]), table.width)
        if not asset:
            raise InputError(f"No asset is named on {line}. Name it, or remove the row.")
        still_in = is_missing(end) or end.lower() in ("nat", "present") or end.startswith("9999")
        if np.isnat(starts[row]) or (np.isnat(ends[row]) and not still_in):
            cell = start if np.isnat(starts[row]) else end
            raise InputError(f"{asset} has {cell!r} on {line}, which is not a date. Correct it.")
        assets.append(unescape(asset))
        rows.append(row)
    return pd.DataFrame({"asset": assets, "start": starts[rows], "end": ends[rows]})


def _lists(table: Table, header: Header, symbol: int, spelling: Spelling) -> pd.DataFrame:
    """Each date's members, on a row each or in one cell with commas between them."""
    dates, names = table.columns([header.date, symbol], header.start)
    times = spelling.times(table, dates)
    lists = pc.split_pattern(names.cast(pa.string()), ",").combine_chunks()
    rows = pc.list_parent_indices(lists).to_numpy()
    if len(undated := rows[np.isnat(times[rows])]):
        raise InputError(f"There is no date on {table.line(header.start + undated[0])}. Add it.")
    for row, cells in table.uneven.items():
        if any(cells[table.width :]):
            raise uneven_row(table.line(row), len(cells), table.width)
    ones, symbols = np.ones(len(rows)), pa.chunked_array([lists.flatten()])
    grid = LongGrid(times[rows], symbols, ones, lambda i: table.line(header.start + rows[i]))
    return grid.frame(ones) > 0
