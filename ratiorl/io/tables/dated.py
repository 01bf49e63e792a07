"""Reading a table of any layout into numbers by date and name. Every dated file starts here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError
from ratiorl.io.reading import Reading
from ratiorl.io.tables import currencies, headings, wrds
from ratiorl.io.tables.blocks import split_blocks
from ratiorl.io.tables.body import Body
from ratiorl.io.tables.content import Content
from ratiorl.io.tables.date_text import is_spelt_date
from ratiorl.io.tables.header import Header, find_header
from ratiorl.io.tables.layout import Column, ask_for_column, find_layout
from ratiorl.io.tables.number_text import (
    currency_marks,
    flags_as_numbers,
    is_text,
    parse_numbers,
    plain_numbers,
)
from ratiorl.io.tables.roles import Roles
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import NeedsColumnError, Table
from ratiorl.market.prices import check_size

_HEADER_ROWS = 30
_REMARK = r"^\s*(\pL|[=@]|\$\$ER|#N/A \w|\d\d?:\d\d)"  # words, failed requests and times of day


@dataclass
class Dated:
    """A table's numbers, a column per asset, and what else it says about them."""

    numbers: pd.DataFrame
    header: list[str]
    title: str  # whatever is written above the header
    chosen: bool  # whether the user named the column
    # By asset, the heading that was chosen, such as Close. A wide table has none.
    fields: dict[str, str] = field(default_factory=dict)
    # By key, the fields that qualify a price, such as the close beside an adjusted close.
    beside: dict[str, pd.DataFrame] = field(default_factory=dict)
    currencies: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # the headings of columns of words


def read_dated(table: Table, name: str, reading: Reading, content: Content) -> list[Dated]:
    """The table, in a part for each column of dates. What is left out is added to `table.notes`.

    `name` is for an asset that the table does not name.
    """
    if not content.own_spelling:
        return _parts(table, name, reading, content)
    try:
        return _parts(table, name, with_roles(table, reading), content)
    except NeedsColumnError as error:
        raise error.beside_prices() from None


def with_roles(table: Table, reading: Reading) -> Reading:
    """The reading of a file that is not the prices, with the columns that its roles name."""
    said, named = Roles(reading.roles, "table"), dict[str, str]()
    for cells in table.head[:_HEADER_ROWS] if reading.roles else ():
        named |= {role: cells[i] for i, role in said.of_columns(cells).items() if cells[i]}
    return replace(
        reading,
        column=reading.column or named.get("data"),
        date_column=reading.date_column or named.get("date"),
        asset_column=reading.asset_column or named.get("asset"),
    )


def _parts(table: Table, name: str, reading: Reading, content: Content) -> list[Dated]:
    header = find_header(table.head, reading.date_column)
    chosen = (
        reading.date_column and len(headings.columns_named(header.names, reading.date_column)) == 1
    )
    if not chosen and (blocks := split_blocks(table, header)):
        return [
            _read(block, find_header(block.head, None), block.title or name, reading, content)
            for block in blocks
        ]
    return [_read(table, header, name, reading, content)]


def _read(table: Table, header: Header, name: str, reading: Reading, content: Content) -> Dated:
    layout = find_layout(header, reading, content)
    check_size(table.rows - layout.header.start, len(layout.columns))
    roles = {
        column.index: {} if content.side else _qualifiers(column, wrds.is_crsp(header.names))
        for column in layout.columns
    }
    binding = not content.own_spelling
    spelling = Spelling(reading.date_order, reading.decimal, reading.timezone, binding)
    body = Body(table, layout, spelling, [i for each in roles.values() for i in each.values()])
    columns, numbers = _numbers(body, name, content, other_dates=bool(reading.date_column))
    names = [column.asset or name for column in columns]
    grid = body.grid(numbers, content.additive)
    unknown = not (reading.column or columns[0].heading or content.side)
    if unknown and _look_like_bars(numbers):
        raise ask_for_column(names, or_all=bool((numbers > 0).all()))
    title = " ".join(cell for row in table.head[: max(layout.header.start - 1, 0)] for cell in row)
    dated = Dated(grid.frame(numbers, names), layout.header.names, title, bool(reading.column))
    if len(columns) < len(layout.columns):
        dated.left_out = [x.asset for x in layout.columns if x.asset and x not in columns]
    qualifiers: dict[str, dict[str, np.ndarray]] = {}
    for asset, column in zip(names, columns, strict=True):
        assets = grid.assets or [asset]
        if column.heading:
            dated.fields |= dict.fromkeys(assets, column.heading)
        beside = {role: body.cells[i] for role, i in roles[column.index].items()}
        if not content.side:
            codes = beside.pop("currency", None)
            dated.currencies |= _currencies(body, column, codes, grid.asset_of_row, assets)
        for role, cells in beside.items():
            values, _ = parse_numbers(wrds.as_numbers(cells, role), body.decimal)
            qualifiers.setdefault(role, {})[asset] = body.dated_only(values)
    for role, found in qualifiers.items():
        dated.beside[role] = grid.frame(np.array(list(found.values())), list(found))
    return dated


def _qualifiers(column: Column, crsp: bool) -> dict[str, int]:
    """The columns that say more about a price than its own does, by role."""
    if not column.beside:
        return {}
    roles = {"currency": headings.CURRENCY} | {name: [name] for name in wrds.QUALIFIERS}
    if headings.field_key(column.heading or "") in headings.ADJUSTED:
        roles["close"] = headings.CLOSE
    if crsp:
        roles |= wrds.CRSP_FIELDS
    return {
        role: column.beside[found[0]]
        for role, keys in roles.items()
        if (found := [name for name in keys if name in column.beside])
    }


def _currencies(
    body: Body,
    column: Column,
    codes: pa.ChunkedArray | None,
    owners: np.ndarray | int,
    assets: Sequence[str],
) -> dict[str, str]:
    """Currencies by asset. A column of `codes` outranks the header, and the header, signs."""
    cells, found = body.cells[column.index], {}
    if is_text(cells):
        found = currencies.in_cells(currency_marks(cells).filter(body.dated), owners, assets)
    if code := currencies.in_header(body.table.head, body.header, column):
        found = dict.fromkeys(assets, code)
    if codes is not None:
        found |= currencies.in_cells(codes.filter(body.dated), owners, assets)
    return found


def _numbers(
    body: Body, name: str, content: Content, other_dates: bool
) -> tuple[list[Column], np.ndarray]:
    """The columns that hold numbers, and those numbers on the dated rows."""
    columns: list[Column] = []
    numbers = np.empty((len(body.layout.columns), np.count_nonzero(body.dated)))
    for column in body.layout.columns:
        cells = body.cells[column.index] = plain_numbers(body.cells[column.index], body.decimal)
        if content.side:
            cells = flags_as_numbers(cells)
        cells = wrds.without_letter_codes(cells, column.heading)
        values, words = parse_numbers(cells, body.decimal, content.percent)
        words, dated = words[body.dated[words]], body.dated_only(values)
        if column.asset and (
            headings.is_error(column.asset)
            or (len(words) and _is_remark(cells.take(words), dated, other_dates))
        ):
            body.table.notes.append(f"the column {column.asset} holds text, and was left out.")
            continue
        if len(words):
            raise body.not_a_number(
                int(words[0]), column.asset or name, cells, not content.own_spelling
            )
        body.check_undated(values)
        numbers[len(columns)] = dated
        columns.append(column)
    if not columns:
        raise InputError("It has dates, but no column of numbers.")
    return columns, numbers[: len(columns)]


def _is_remark(words: pa.ChunkedArray, values: np.ndarray, other_dates: bool) -> bool:
    """Whether a column is words, rather than an asset whose numbers could not be read."""
    if not np.isnan(values).all():
        return False
    if is_spelt_date(words[0].as_py().strip()):
        return other_dates
    return bool(pc.any(pc.match_substring_regex(words, _REMARK)).as_py())


def _look_like_bars(columns: np.ndarray) -> bool:
    """Whether four columns are an open, a high, a low and a close, under unknown headings."""
    if not 4 <= len(columns) <= 10 or len(columns[0]) < 15:
        return False
    recent = [column[-200:] for column in columns]
    for high, low in permutations(recent, 2):
        if (high >= low).all() and np.median(high - 1.2 * low) < 0 < low.min():
            inner = [c for c in recent if c is not high and c is not low]
            inner = [c for c in inner if ((low <= c) & (c <= high)).all()]
            if len(inner) > 1 and np.mean(np.diff(inner[0] > inner[1])) > 0.3:
                return True
    return False
