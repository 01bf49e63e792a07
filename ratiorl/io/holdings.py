"""Reading what an account holds, from a broker's export."""

import math
import os
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ratiorl.errors import InputError
from ratiorl.io.csv_out import unescape
from ratiorl.io.files import log_notes
from ratiorl.io.tables import headings
from ratiorl.io.tables.number_text import parse_numbers
from ratiorl.io.tables.opening import open_table
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import Table, uneven_row
from ratiorl.market.prices import MAX_ASSETS

MAX_CELLS = 50 * MAX_ASSETS

_SIDE = re.compile(r"side|direction|long\W*short|l/s|position( type)?", re.IGNORECASE)
_TOTAL = re.compile(r"(\S+ )?(sub)?totals?:?|(sub)?totals? .*|summe|gesamt", re.IGNORECASE)
# Fidelity marks its cash fund with two stars.
_CASH = re.compile(r"\W*(\w{3} )?cash\b.*|\w+\*\*|pending activity", re.IGNORECASE)


def read_holdings(path: str | os.PathLike[str], *, decimal: str | None = None) -> pd.Series:
    """Quantities by symbol, with lots added up. Cash rows are left out, with a logged warning."""
    holdings, notes = read_holdings_with_notes(path, decimal=decimal)
    log_notes(notes)
    return holdings


def read_holdings_with_notes(
    path: str | os.PathLike[str], *, decimal: str | None = None
) -> tuple[pd.Series, list[str]]:
    """The quantities, and sentences on what was left out."""
    spelling = Spelling(decimal=decimal)
    with open_table(Path(path)) as table:
        if table.rows * table.width > MAX_CELLS:
            raise InputError(f"It is past the limit of {MAX_CELLS:,} cells for holdings.")
        lots = _read_lots(table, spelling)
    symbols = pd.Index(headings.usual_spellings([s for s, _ in lots]), dtype=str, name="symbol")
    quantities = pd.Series([quantity for _, quantity in lots], symbols, float, "quantity")
    notes = [f"In {Path(path).name}, {note}" for note in table.notes]
    return quantities.groupby("symbol", sort=False).sum(), notes


def _read_lots(table: Table, spelling: Spelling) -> list[tuple[str, float]]:
    top, (symbol, quantity) = _find_header(table)
    width = max(i for i, name in enumerate(table.head[top]) if name) + 1
    columns = table.columns(range(max(table.width, width)), top + 1)
    decimal = spelling.decimal_mark(table, [columns[quantity]], top + 1, counts=True)
    amounts, _ = parse_numbers(columns[quantity], decimal)
    texts = [column.cast(pa.string()).fill_null("").to_pylist() for column in columns]
    sides = (i for i, name in enumerate(table.head[top]) if _SIDE.fullmatch(name.strip()))
    side, lots = next(sides, None), []
    for row, (amount, *cells) in enumerate(zip(amounts, *texts, strict=True), start=top + 1):
        line, length = table.line(row), len(table.uneven.get(row, range(table.width)))
        cells = [cell.strip() for cell in cells + table.uneven.get(row, [])[len(cells) :]]
        name, counted = unescape(cells[symbol]), math.isfinite(amount)
        labels = [name] if name else cells
        if not counted and (places := _header_places(cells)):
            if places != (symbol, quantity):
                table.notes.append(f"only the first table was read, not the one on {line}.")
                break
        elif any(map(_CASH.fullmatch, labels)):
            label = next(filter(_CASH.fullmatch, labels))
            table.notes.append(f"{label} ({line}) was taken for cash, and left out.")
        elif any(map(_TOTAL.fullmatch, labels)) or (
            not counted and _is_remark(name, length, cells)
        ):
            continue
        elif length < width or any(cells[width:]):
            raise uneven_row(line, length, width)
        elif not name:
            raise InputError(f"There is a quantity but no symbol on {line}. Add it or remove it.")
        elif not counted:
            raise InputError(
                f"The quantity of {name} on {line} is {cells[quantity]!r}, which is not a number. "
                "Correct it, or name the decimal mark with --decimal."
            )
        else:
            short = side is not None and cells[side].casefold() in ("short", "s", "sell")
            lots.append((name, -abs(amount) if short else amount))
    return lots


def _is_remark(name: str, length: int, cells: list[str]) -> bool:
    """Whether a row without a quantity is a title or a footnote, rather than a broken holding."""
    alone = sum(map(bool, cells)) == 1
    return (
        not name or not re.search(r"\w", name) or (" " in name and (alone or length < len(cells)))
    )


def _find_header(table: Table) -> tuple[int, tuple[int, int]]:
    for row, cells in enumerate(table.head):
        if places := _header_places(cells):
            return row, places
    raise InputError("No header was found. Holdings need a column Symbol and a column Quantity.")


def _header_places(cells: list[str]) -> tuple[int, int] | None:
    """The symbol and quantity columns, if this row is a header."""
    keys = [headings.key(cell) for cell in cells]
    symbols = [keys.index(word) for word in headings.SYMBOL + headings.NAME if word in keys]
    quantities = [keys.index(word) for word in headings.QUANTITY if word in keys]
    return (symbols[0], quantities[0]) if symbols and quantities else None
