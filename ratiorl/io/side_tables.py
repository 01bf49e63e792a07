"""Reading the tables that go beside prices: signals, members, volumes, spreads and weights."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ratiorl.io.prices import log_notes
from ratiorl.io.tables.date_text import parse_dates
from ratiorl.io.tables.dated import read_dated
from ratiorl.io.tables.headings import SYMBOL, asset_in_file_name, key
from ratiorl.io.tables.opening import open_table
from ratiorl.io.tables.spelling import Spelling


def read_table(
    path: str | os.PathLike[str],
    *,
    column: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Dated numbers of any sign, from a wide or a long table."""
    with open_table(Path(path)) as table:
        long = any(key(cell) in [*SYMBOL, "asset"] for cell in table.head[0])
        name, spelling = asset_in_file_name(Path(path)), Spelling(date_order, decimal)
        frame = read_dated(table, name, column or (None if long else "all"), spelling, True)
    log_notes(table.notes)
    return frame


def read_members(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A true/false frame by date, or spells with the columns asset, start and end."""
    with open_table(Path(path)) as table:
        if [key(cell) for cell in table.head[0]][1:] == ["start", "end"]:
            assets, starts, ends = table.columns(range(3), 1)
            dates = {"start": parse_dates(starts, None), "end": parse_dates(ends, None)}
            return pd.DataFrame({"asset": assets.to_pylist(), **dates})
    return read_table(path) > 0


def read_signals(
    paths: Iterable[str | os.PathLike[str]], assets: Iterable[str]
) -> dict[str, pd.Series | pd.DataFrame]:
    """Signals by name: a Series for the market, or a frame by asset."""
    signals: dict[str, pd.Series | pd.DataFrame] = {}
    known = set(assets)
    for given in paths:
        name, _, path = str(given).rpartition("=")
        table = read_table(path)
        if known.intersection(table.columns):
            signals[name or Path(path).name.partition(".")[0]] = table
        else:
            signals |= {name or str(each): table[each].dropna() for each in table}
    return signals
