"""Reading several files, or a folder of them, into one table by date."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from io import IOBase
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, counted, listed, printable
from ratiorl.io.reading import Reading
from ratiorl.io.tables.content import Content
from ratiorl.io.tables.dated import Dated, read_dated
from ratiorl.io.tables.headings import asset_in_file_name
from ratiorl.io.tables.opening import SUFFIXES, open_table
from ratiorl.market.prices import check_size

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Sources: TypeAlias = TableSource | Iterable[TableSource]


def read_files(
    sources: Sources,
    reading: Reading,
    content: Content,
    finish: Callable[[Dated, list[str]], pd.DataFrame] = lambda part, notes: part.numbers,
) -> tuple[pd.DataFrame, list[str]]:
    """The numbers on all the files' dates, and sentences on how they were read.

    `finish` gives the numbers of each part of a file, and may add to that file's notes.
    """
    tables: list[tuple[str, pd.DataFrame]] = []
    files_by_note: dict[str, list[str]] = {}
    assets: set[str] = set()
    for source in expand(sources):
        label = source.name if isinstance(source, Path) else "DataFrame"
        name = asset_in_file_name(source) if isinstance(source, Path) else "asset"
        sheet_flag = None if content.own_spelling else "--sheet"
        with open_table(source, reading.sheet, reading.encoding, sheet_flag) as table:
            for part in read_dated(table, name, reading, content):
                tables.append((label, numbers := finish(part, table.notes)))
                assets.update(numbers.columns.tolist())
                check_size(len(numbers), len(assets))
        for note in dict.fromkeys(table.notes):
            files_by_note.setdefault(note, []).append(label)
    notes = [f"In {listed(files, 3)}, {note}" for note, files in files_by_note.items()]
    if not assets:
        raise InputError(" ".join(["No column is left.", *notes]))
    tables = [(label, table) for label, table in tables if table.shape[1]]
    names = pd.Index([asset for _, table in tables for asset in table.columns.tolist()])
    if names.has_duplicates and not content.side:
        notes.append(
            f"The history of {listed(names[names.duplicated()].unique())} was joined from "
            "several files. If they were adjusted on different days, the join is a false return."
        )
    return join(tables), notes


def log_notes(notes: Iterable[str]) -> None:
    for note in notes:
        logging.getLogger("ratiorl").warning(printable(note))


def what_it_gave(sources: Sources, table: pd.DataFrame, what: str) -> str:
    """A line such as "fx.csv gave rates for EUR, GBP on 250 dates, from ... to ..."."""
    names = [x.name if isinstance(x, Path) else "the DataFrame" for x in expand(sources)]
    columns = listed(table.columns, 3)
    first, last = (f"{date:%Y-%m-%d}" for date in table.index[[0, -1]])
    dates = counted(len(table), "date")
    return f"{listed(names, 3)} gave {what} for {columns} on {dates}, from {first} to {last}."


def expand(sources: Sources) -> list[Path | pd.DataFrame]:
    found: list[Path | pd.DataFrame] = []
    several = isinstance(sources, list | tuple | Iterator) and not isinstance(sources, IOBase)
    for source in cast(Iterable[TableSource], sources if several else [sources]):
        if isinstance(source, pd.DataFrame):
            found.append(source)
        elif not isinstance(source, str | os.PathLike):
            raise InputError(f"Expected a path or a DataFrame, not a {type(source).__name__}.")
        elif os.path.isdir(path := Path(source).expanduser()):  # noqa: PTH112 (never raises)
            found += _tables_in(path)
        else:
            found.append(path)
    if not found:
        raise InputError("No file was given.")
    return found


def _tables_in(folder: Path) -> list[Path]:
    # Hidden files and Excel's ~$ locks are never data.
    files = [f for f in folder.glob("[!.~]*") if f.suffix.lower() in SUFFIXES]
    if not files:
        raise InputError(f"The folder {folder} has no CSV, Excel or Parquet file in it.")
    return sorted(files, key=str)  # Paths would sort in another order on Windows.


def join(tables: list[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """Labelled tables on all their dates. They may continue a column, but not contradict it."""
    if len(tables) == 1:
        return tables[0][1]
    dates = pd.DatetimeIndex(np.unique(np.concatenate([t.index for _, t in tables])), name="date")
    assets = pd.Index([asset for _, table in tables for asset in table.columns])
    names = assets.unique()
    check_size(len(dates), len(names))
    grid = np.full((len(names), len(dates)), np.nan)
    for label, table in tables:
        place = np.ix_(names.get_indexer(table.columns), dates.get_indexer(table.index))
        old, new = grid[place], table.to_numpy().T
        if (clash := np.abs(old - new) > 0).any():
            column, row = np.argwhere(clash)[0]
            asset = table.columns[column]
            other = next(name for name, t in tables if asset in t.columns)
            raise InputError(
                f"{other} and {label} give different values for {asset} on "
                f"{table.index[row].date()}. Keep one file, or rename the asset in one."
            )
        grid[place] = np.fmax(old, new)
    return pd.DataFrame(grid.T, dates, names, copy=False)
