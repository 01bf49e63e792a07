"""Reading prices from users' files."""

import logging
import os
from collections.abc import Iterable, Iterator
from io import IOBase
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
import pandas as pd

from ratiorl.checks import check_choice
from ratiorl.errors import InputError, listed
from ratiorl.io.tables.dated import read_dated
from ratiorl.io.tables.headings import asset_in_file_name
from ratiorl.io.tables.opening import SUFFIXES, open_table
from ratiorl.io.tables.spelling import Spelling
from ratiorl.market.prices import RETURN_UNITS, check_prices, check_size, prices_from_returns

PriceSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_MISSING_RETURNS = (-99.99, -999.0)  # Kenneth French's codes


def read_prices(
    path_or_paths: PriceSource | Iterable[PriceSource],
    *,
    returns: str | None = None,
    column: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Prices from files, folders or DataFrames: a row per date, a column per asset, NaN for none.

    `returns` ("decimal" or "percent") declares that they hold returns, which are compounded from
    100. `column`, `date_order` ("dmy", "mdy" or "ymd") and `decimal` ("point" or "comma") settle
    what a file leaves open. Anything left out is logged as a warning.
    """
    spelling = Spelling(date_order, decimal)
    prices, notes = read_prices_with_notes(path_or_paths, returns, column, spelling)
    log_notes(notes)
    return prices


def read_prices_with_notes(
    sources: PriceSource | Iterable[PriceSource],
    returns: str | None,
    column: str | None,
    spelling: Spelling,
) -> tuple[pd.DataFrame, list[str]]:
    """The prices, and sentences on how they were read."""
    check_choice("--returns", returns, RETURN_UNITS, optional=True)
    tables: list[tuple[str, pd.DataFrame]] = []
    files_by_note: dict[str, list[str]] = {}
    assets: set[str] = set()
    for source in _expand(sources):
        label = source.name if isinstance(source, Path) else "DataFrame"
        name = asset_in_file_name(source) if isinstance(source, Path) else "asset"
        with open_table(source) as table:
            numbers = read_dated(table, name, column, spelling, rates=returns is not None)
            if returns:
                numbers = numbers.mask(numbers.isin(_MISSING_RETURNS))
            tables.append((label, numbers if returns else check_prices(numbers)))
        assets.update(numbers.columns)
        check_size(len(numbers), len(assets))
        for note in table.notes:
            files_by_note.setdefault(note, []).append(label)
    notes = [f"In {listed(files, 3)}, {note}" for note, files in files_by_note.items()]
    prices = tables[0][1] if len(tables) == 1 else _join(tables, notes)
    if returns:
        prices = prices_from_returns(prices, returns)
        notes.append(f"The {returns} returns were compounded into prices that start at 100.")
    if len(empty := prices.columns[np.isnan(prices.to_numpy()).all(axis=0)]):
        notes.append(f"There are no prices at all for {listed(empty)}.")
    return prices, notes


def log_notes(notes: Iterable[str]) -> None:
    for note in notes:
        logging.getLogger("ratiorl").warning(note)


def _expand(sources: PriceSource | Iterable[PriceSource]) -> list[Path | pd.DataFrame]:
    found: list[Path | pd.DataFrame] = []
    several = isinstance(sources, list | tuple | Iterator) and not isinstance(sources, IOBase)
    for source in cast(Iterable[PriceSource], sources if several else [sources]):
        if isinstance(source, pd.DataFrame):
            found.append(source)
        elif not isinstance(source, str | os.PathLike):
            raise InputError(f"Expected a path or a DataFrame, not a {type(source).__name__}.")
        elif os.path.isdir(path := Path(source).expanduser()):  # noqa: PTH112 (never raises)
            found += _tables_in(path)
        else:
            found.append(path)
    if not found:
        raise InputError("No price file was given.")
    return found


def _tables_in(folder: Path) -> list[Path]:
    # Hidden files and Excel's ~$ locks are never data.
    files = [f for f in sorted(folder.glob("[!.~]*")) if f.suffix.lower() in SUFFIXES]
    if not files:
        raise InputError(f"The folder {folder} has no CSV, Excel or Parquet file in it.")
    return files


def _join(tables: list[tuple[str, pd.DataFrame]], notes: list[str]) -> pd.DataFrame:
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
    if assets.has_duplicates:
        notes.append(
            f"The history of {listed(assets[assets.duplicated()].unique())} was joined from "
            "several files. If they were adjusted on different days, the join is a false return."
        )
    return pd.DataFrame(grid.T, dates, names, copy=False)
