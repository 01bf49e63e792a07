"""Finding a table's column of dates, and the rows above its body that name the columns."""

import re
from dataclasses import dataclass
from itertools import groupby, pairwise

from ratiorl.errors import InputError
from ratiorl.io.tables import headings
from ratiorl.io.tables.date_text import is_bare_number, is_date, is_spelt_date
from ratiorl.io.tables.headings import key
from ratiorl.io.tables.number_text import is_number
from ratiorl.io.tables.table import HEAD_ROWS, NeedsColumnError

Rows = list[list[str]]

_DATES = frozenset(headings.DATE)
_ASSETS = frozenset(headings.SYMBOL + headings.NAME)


@dataclass(frozen=True)
class Header:
    date: int  # the column of dates
    above: Rows  # the rows that could hold headings, from the top down
    names: list[str]  # the one of them that does
    start: int  # the first row below `names`
    body: Rows  # the first rows of data


def find_header(head: Rows, date_column: str | None) -> Header:
    date, first = _named_dates(head, date_column) if date_column else _find_dates(head)
    rows, body = _header_rows(head, date, first), head[first:]
    if not rows:
        names = _bar_headings(body, date)
        return Header(date, [names], names, first, body)
    used = [i for i in range(len(body[0])) if i != date and any(row[i] for row in body)]

    def likeness(row: int) -> tuple[bool, bool, int, int]:
        cells = {cell for i in used if (cell := head[row][i]) and not headings.is_error(cell)}
        return (
            key(head[row][date]) in headings.DATE or head[row][date] == date_column,
            not all(map(is_number, cells)),
            len(cells),
            row,
        )

    row = max(rows, key=likeness)
    return Header(date, [head[i] for i in rows], head[row], row + 1, body)


def _named_dates(head: Rows, name: str) -> tuple[int, int]:
    for top, cells in enumerate(head):
        for column in headings.columns_named(cells, name):
            for row in range(top + 1, len(head)):
                if is_date(head[row][column]):
                    return column, row
    raise InputError(f"No column headed {name} holds dates. Correct that name, or the dates.")


def _find_dates(head: Rows) -> tuple[int, int]:
    """The column of dates, and the first row of the table's body."""
    filled = [i for i, row in enumerate(head) if any(row)]
    width = len(head[0]) if head else 0
    titled = {c for i in filled[:2] for c, cell in enumerate(head[i]) if key(cell) in _DATES}
    found = []
    for column in titled.union(range(width)[:12], range(width)[-3:]):
        for dated, group in groupby(filled, key=lambda i: is_date(head[i][column])):
            run = list(group) if dated else []
            if not run:
                continue
            cell = head[run[0]][column]
            titles = [key(head[i][column]) for i in filled if i < run[0]][-3:]
            named = any(title in headings.DATE or "date" in title for title in titles)
            spelt = is_spelt_date(cell)
            compact = is_bare_number(cell) and len(cell) in (6, 8, 10, 13, 16) and cell.isdigit()
            unheaded = titles[-1:] == [""]
            # A bare number may be a price, so it takes two of these signs to pass for a date.
            signs = [column == 0, compact, unheaded]
            if spelt or named or sum(signs) >= 2:
                # Export details above a table hold dates too, but no prices beside them.
                others = (x for i in run for c, x in enumerate(head[i]) if c != column)
                priced = any(map(is_number, others))
                plain = not _DATES.isdisjoint(titles)  # Date itself, before Date of listing
                score = (priced, min(len(run), 2), named, spelt, len(cell) > 4, plain)
                found.append((score, -run[0], -column))
    if not found or max(found)[0][1] < 2:
        _refuse_dates_across(head)
    if not found and any(key(cell) in _ASSETS for i in filled[:1] for cell in head[i]):
        raise NeedsColumnError(
            "It has a row for each asset, but no dates. Add a column Date that gives, in every "
            "row, the day on which the value was known, such as 2024-12-31, and keep earlier "
            "dates' rows in the same file. If it has dates, name their column with",
            "date",
        )
    if not found:
        raise NeedsColumnError(
            f"No column of dates was found in its first {HEAD_ROWS} rows. It needs a header, then "
            "a row for each date, such as 2024-12-31. If it has them, name the column with",
            "date",
        )
    _, first, column = max(found)
    return -column, -first


def _refuse_dates_across(head: Rows) -> None:
    for row, below in pairwise(head):
        dated = [i for i, cell in enumerate(row) if is_spelt_date(cell)]
        if len(dated) > 1 and any(
            is_number(below[i]) and not is_spelt_date(below[i]) for i in dated
        ):
            raise InputError(
                "Its dates run across the columns. Transpose it, so that each row is a date and "
                "each column an asset."
            )


def _header_rows(head: Rows, date: int, first: int) -> list[int]:
    """The rows just above the body that could hold headings."""
    rows: list[int] = []
    for i in reversed(range(first)):
        cells = [cell for c, cell in enumerate(head[i]) if cell and c != date]
        if not any(head[i]) and any(re.search(r"[^\W\d]", "".join(head[row])) for row in rows):
            break
        # Tickers may be whole numbers. Any other number marks a row of data with a broken date.
        if cells and not any(is_number(cell) and re.search(r"\d[.,]\d", cell) for cell in cells):
            rows.insert(0, i)
    return rows


def _bar_headings(body: Rows, date: int) -> list[str]:
    """Headings for bars that come without any: a date, perhaps a time, open, high, low, close."""
    first = date + 1 + any(":" in cell for cell in body[0][date + 1 : date + 2])
    try:
        bars = [[float(cell) for cell in row[first : first + 4]] for row in body if any(row)]
        fits = all(low <= min(o, c) and max(o, c) <= high for o, high, low, c in bars)
    except ValueError:
        fits = False
    if not fits:
        raise InputError("It has no header. Add a first row that names the date and each asset.")
    names = [*["Time"] * first, "Open", "High", "Low", "Close", "Volume"]
    names[date] = "Date"
    return (names + ["Change"] * len(body[0]))[: len(body[0])]
