"""Reading the tables that go beside prices: signals, members, volumes, spreads and weights."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ratiorl.errors import InputError, counted, listed
from ratiorl.io.csv_out import unescape
from ratiorl.io.files import (
    Sources,
    TableSource,
    expand,
    join,
    log_notes,
    read_files,
    what_it_gave,
)
from ratiorl.io.reading import Reading, split_name
from ratiorl.io.tables import headings
from ratiorl.io.tables.content import AMOUNTS, MISSING_CODES, NUMBERS
from ratiorl.io.tables.dated import Dated, read_dated, with_roles
from ratiorl.io.tables.flows import holds_flows, read_amounts
from ratiorl.io.tables.header import find_header
from ratiorl.io.tables.layout import find_symbol, holds_text
from ratiorl.io.tables.members import read_membership
from ratiorl.io.tables.opening import open_table
from ratiorl.io.tables.table import NeedsColumnError, Table
from ratiorl.io.volumes import read_volumes_with_notes
from ratiorl.market.members import as_members
from ratiorl.market.names import AssetNames, resembling

Signals: TypeAlias = dict[str, pd.Series | pd.DataFrame]
SignalFiles: TypeAlias = (
    str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Mapping[str, str | os.PathLike[str]]
)


def read_table(
    path: Sources,
    *,
    column: str | None = None,
    date_column: str | None = None,
    asset_column: str | None = None,
    sheet: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    roles: Any = None,
) -> pd.DataFrame:
    """Numbers of any sign by date, such as spreads, weights or exchange rates. 5% is 0.05.

    A list of deposits and withdrawals is passed to `read_flows`, and volumes to `read_volumes`.

    path: A file, a folder or a DataFrame, or a list of them, in any layout that prices may have.
    column: The heading to read, such as "volume", where each asset has several.
    date_column, asset_column, sheet, timezone, encoding: As for `read_prices`.
    date_order, decimal: As for `read_prices`, but used only where the file leaves them open.
    roles: The same columns by heading, such as {"When": "date", "Line": "asset", "Mid": "data"}.

    Example:
    >>> rr.sample_prices().tail(100).diff().to_csv("changes.csv")
    >>> changes = rr.read_table("changes.csv")
    """
    reading, sources = Reading.of(locals()), expand(path)
    if column and headings.key(column) in headings.VOLUME:
        table, notes = read_volumes_with_notes(sources, None, reading)
        log_notes(notes)
        return table
    if len(sources) == 1 and not column:
        with open_table(sources[0], sheet, encoding) as opened:
            flows = holds_flows(opened)
        if flows:
            amounts, notes = read_flows_with_notes(sources[0], reading)
            log_notes(notes)
            return amounts.groupby("date").sum().to_frame()
    table, notes = read_files(sources, reading, AMOUNTS, _without_lost_labels)
    log_notes([*notes, what_it_gave(sources, table, "numbers")])
    return table


def _without_lost_labels(part: Dated, notes: list[str]) -> pd.DataFrame:
    """Beside one column of numbers, a column of words may well say what each of them is."""
    signed = bool(part.left_out) and (part.numbers < 0).any(axis=None)
    words = [name for name in part.left_out if not (signed and headings.describes(name))]
    if words and part.numbers.shape[1] == 1:
        name = part.numbers.columns[0]
        raise InputError(
            f"The column {words[0]} may say what each number in {name} is. Read payments with "
            f'rr.read_flows. To take the numbers as they are, give --roles "{name}=data" (roles=).'
        )
    return part.numbers


def read_flows(
    path: TableSource,
    *,
    roles: Any = None,
    sheet: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> pd.Series:
    """Deposits and withdrawals by date, for a backtest or a plan. Withdrawals are negative.

    path: A file of dates and signed amounts; or with a column each for deposits and withdrawals;
        or with a column that labels each amount as one or the other.
    roles: What columns and labels mean, where the error asks: {"Art": "type", "Rente": "out"}.
    sheet, timezone, encoding, date_order, decimal: As for `read_table`.

    Example:
    >>> with open("flows.csv", "w") as file:
    ...     _ = file.write("Date,Type,Amount\\n2020-03-16,Deposit,400\\n2021-04-20,Roof,70\\n")
    >>> rr.read_flows("flows.csv", roles={"Roof": "out"}).tolist()
    [400.0, -70.0]
    """
    flows, notes = read_flows_with_notes(path, Reading.of(locals()))
    log_notes(notes)
    return flows


def read_flows_with_notes(path: TableSource, reading: Reading) -> tuple[pd.Series, list[str]]:
    with open_table(_source(path), reading.sheet, reading.encoding) as table:
        flows = read_amounts(table, reading)
    paid_in, taken_out = (
        f"{abs(part.sum()):,.2f}".removesuffix(".00")
        for part in (flows[flows > 0], flows[flows < 0])
    )
    return flows, _notes(path, table, f"{paid_in} in and {taken_out} out")


def _source(path: TableSource) -> Path | pd.DataFrame:
    if not isinstance(path, str | os.PathLike | pd.DataFrame):
        raise InputError(f"Expected a path or a DataFrame, not a {type(path).__name__}.")
    return path if isinstance(path, pd.DataFrame) else Path(path)


def _notes(path: TableSource, table: Table, gave: str) -> list[str]:
    name = "the DataFrame" if isinstance(path, pd.DataFrame) else Path(path).name
    return [*table.notes_on(name), f"{name} gave {gave}."]


def read_members(
    path: TableSource,
    *,
    date_column: str | None = None,
    asset_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    roles: Any = None,
) -> pd.DataFrame:
    """An index's members, for `Market`: true or false by date, or spells of asset, start and end.

    path: A file of spells, in which an empty end means still a member; of true and false, or 1 and
        0, by date and asset; or of the members on each date.
    date_column, asset_column, sheet, encoding, date_order: As for `read_table`.
    roles: What columns and labels mean, where the error asks: {"In": "start", "Out": "end"}.

    Example:
    >>> with open("members.csv", "w") as file:
    ...     _ = file.write("asset,start,end\\nKO,1990-01-02,\\nGE,1990-01-02,2018-06-26\\n")
    >>> market = rr.Market(rr.sample_prices(), members=rr.read_members("members.csv"))
    """
    members, notes = read_members_with_notes(path, Reading.of(locals()))
    log_notes(notes)
    return members


def read_members_with_notes(path: TableSource, reading: Reading) -> tuple[pd.DataFrame, list[str]]:
    with open_table(_source(path), reading.sheet, reading.encoding) as table:
        members = read_membership(table, reading)
        by_date = as_members(members)
    counts = by_date.sum(axis=1)
    gave = f"{counted(counts.iloc[-1], 'member')} on the last date"
    if not counts.iloc[-1] and len(counts) > 1:
        gave = f"{counted(counts.iloc[-2], 'member')} at the end, and none from the last date"
    gave += f", {counts.index[-1]:%Y-%m-%d}, of {by_date.any().sum():,} in all"
    return members, _notes(path, table, gave)


def read_signals(
    paths: SignalFiles,
    assets: Iterable[str],
    *,
    column: str | None = None,
    date_column: str | None = None,
    asset_column: str | None = None,
    sheet: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    roles: Any = None,
) -> Signals:
    """Signals by name, for `Market`: a Series for the whole market, or a frame by asset.

    A file whose columns are the assets is one signal, named after the file. In any other file each
    column of numbers is a signal, by asset if another column names the assets.

    paths: Files or folders. "NAME=FILE", or a dict of files by name, names a file's one signal.
    assets: The names of the assets.
    column, date_column, asset_column, sheet, timezone, encoding, date_order, decimal, roles: As for
        `read_table`.

    Example:
    >>> prices = rr.sample_prices().tail(300)
    >>> (prices / prices.shift(252)).to_csv("momentum.csv")
    >>> market = rr.Market(prices, signals=rr.read_signals("momentum.csv", prices.columns))
    """
    signals, notes = read_signals_with_notes(paths, assets, Reading.of(locals()))
    log_notes(notes)
    return signals


def read_signals_with_notes(
    paths: SignalFiles, assets: Iterable[str], reading: Reading
) -> tuple[Signals, list[str]]:
    signals: Signals = {}
    notes: list[str] = []
    known = set(map(str, assets))
    if isinstance(paths, Mapping):
        named: list[tuple[str | None, str]] = [(k, os.fspath(v)) for k, v in paths.items()]
    else:
        several = [paths] if isinstance(paths, str | os.PathLike) else paths
        named = [split_name(os.fspath(each)) for each in several]
    for name, given in named:
        for path in map(Path, expand(given)):
            with open_table(path, reading.sheet, reading.encoding) as table:
                found = _signals_in(table, headings.stem(path), known, reading)
                found = found if name is None else {name: _only(found, name)}
                if repeated := found.keys() & signals.keys():
                    raise InputError(
                        f"There is already a signal {listed(repeated)}. Name one with NAME=FILE."
                    )
            signals |= found
            notes += table.notes_on(path.name)
            last = max(each.index.max() for each in found.values()) if found else pd.NaT
            until = "" if pd.isna(last) else f", to {last:%Y-%m-%d}"
            plural = "s" if len(found) != 1 else ""
            notes.append(f"{path.name} gave the signal{plural} {listed(found)}{until}.")
    return signals, notes


def _signals_in(table: Table, stem: str, assets: set[str], reading: Reading) -> Signals:
    def read(column: str | None) -> tuple[pd.DataFrame, str | None]:
        parts = read_dated(table, stem, replace(reading, column=column), NUMBERS)
        heading = next(iter(parts[0].fields.values()), None)
        return _without_codes(join([(stem, part.numbers) for part in parts]), table.notes), heading

    reading = with_roles(table, reading)
    try:
        header = find_header(table.head, reading.date_column)
    except NeedsColumnError as error:
        raise error.beside_prices() from None
    if (symbol := find_symbol(header, reading.asset_column)) is not None:
        columns = [
            name
            for i, name in enumerate(header.names)
            if name and i not in (symbol, header.date) and not holds_text(header.body, i)
        ]
        columns = [reading.column] if reading.column else columns
        return {name if len(columns) > 1 else stem: read(name)[0] for name in columns}
    numbers, heading = read(reading.column)
    one_asset_file = heading and list(numbers.columns) == [stem]
    if _are_assets(numbers.columns.tolist(), assets) and not one_asset_file:
        return {stem: numbers}
    return {str(name): numbers[name].dropna() for name in numbers.columns}


def _are_assets(names: list[str], assets: set[str]) -> bool:
    """Under other spellings most must be, since a series called gold is not the stock GOLD."""
    if assets.intersection(names):
        return True
    known = AssetNames(assets)
    alike = {*filter(known.asset, names), *resembling(names, assets)}
    return len(alike) > max(1, min(len(names), len(assets)) / 2)


def _without_codes(numbers: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """-99.99 and -999 mean no value, where a column has nothing else near them."""
    coded = numbers.isin(MISSING_CODES)
    if not coded.any(axis=None):
        return numbers
    coded &= ~(numbers.mask(coded).min() < 0.9 * numbers.where(coded).max())
    if len(names := numbers.columns[coded.any().to_numpy()]):
        notes.append(f"-99.99 or -999 was read as no value in {listed(names)}.")
    return numbers.mask(coded)


def _only(found: Signals, name: str) -> pd.Series | pd.DataFrame:
    """The signal that NAME=FILE means: the file's only one, or the column of that name."""
    if len(found) == 1:
        return next(iter(found.values()))
    if name not in found:
        raise InputError(
            f"It holds several signals ({listed(found)}), none of them {name}. Leave out {name}=, "
            "or head the columns of a signal by asset with the assets' names."
        )
    return found[name]


def read_labels(path: Path, reading: Reading, what: str) -> dict[str, str]:
    """A label for each asset, such as its currency: the column headed `what`, or the second."""
    with open_table(path, reading.sheet, reading.encoding) as table:
        columns = [cells.to_pylist() for cells in table.columns(range(table.width), 0)]
        rows = [[_tidy(cell) for cell in row] for row in zip(*columns, strict=True)]
        rows = [row for row in rows if sum(map(bool, row)) > 1]  # Titles have one cell.
        keys = [headings.key(cell) for cell in rows[0]] if rows else []
        named = [i for i, key in enumerate(keys) if what == key]
        named = named or [i for i, key in enumerate(keys) if what in key]
        if len(named) > 1:
            either = listed(rows[0][i] for i in named)
            raise InputError(f"It is not clear which of {either} to read. Head only one {what}.")
        if not named and sum(map(bool, keys)) != 2:
            raise InputError(f"Give two columns: the assets, and then a column headed {what}.")
        label = named[0] if named else max(i for i, key in enumerate(keys) if key)
        ranked = headings.SYMBOL + headings.NAME
        symbols = [keys.index(word) for word in ranked if word in keys]
        asset = (symbols or [i for i, key in enumerate(keys) if i != label and rows[-1][i]])[0]
        rows = [row for row in rows[bool(named or symbols) :] if row[asset] and row[label]]
        if not rows:
            raise InputError(f"It gives no asset a {what}. Add a row for each.")
        texts = [row[label] for row in rows]
        # Energy and ENERGY are one sector, but GBp and GBP are not one currency.
        texts = texts if what == "currency" else headings.usual_spellings(texts)
        labels: dict[str, str] = {}
        for name, text in zip((unescape(row[asset]) for row in rows), texts, strict=True):
            if labels.setdefault(name, text) != text:
                raise InputError(f"{name} has both {labels[name]} and {text}. Keep one row.")
    return labels


def _tidy(cell: Any) -> str:
    return " ".join(str("" if cell is None else cell).replace("\0", "").split())
