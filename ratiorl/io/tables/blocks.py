"""Tables that stand side by side, each with its own dates, as a spreadsheet's add-ins make them."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

import pyarrow as pa

from ratiorl.errors import InputError
from ratiorl.io.tables import headings, wrds
from ratiorl.io.tables.date_text import is_date, is_spelt_date
from ratiorl.io.tables.header import Header
from ratiorl.io.tables.headings import key
from ratiorl.io.tables.number_text import is_number
from ratiorl.io.tables.table import Table, uneven_row


class Block(Table):
    """Some neighbouring columns of a table. `title` is what stands above them, if anything."""

    def __init__(
        self, whole: Table, span: range, title: str, cells: Callable[[int], list[pa.ChunkedArray]]
    ) -> None:
        super().__init__()
        self.title, self._span, self._cells = title, span, cells
        self.notes, self.separator, self.rows = whole.notes, whole.separator, whole.rows
        self.width, self.head = len(span), [row[span.start : span.stop] for row in whole.head]

    def columns(self, indices: Sequence[int], start: int) -> list[pa.ChunkedArray]:
        return [self._cells(start)[self._span[i]] for i in indices]


def split_blocks(table: Table, header: Header) -> list[Block]:
    """A block for each column of dates with numbers of its own. Empty for an ordinary table."""
    width = len(header.names)
    dates = [i for i in range(width) if i == header.date or _holds_dates(header, i)]
    if len(dates) < 2 or wrds.is_crsp(header.names):  # CRSP dates many of its fields
        return []
    # Each column of dates stands before its numbers or, if the last has none, after them.
    after = _kind(header, range(dates[0])) and not _kind(header, range(dates[-1] + 1, width))
    edges = [0, *(i + 1 for i in dates[:-1])] if after else dates
    kinds = [
        _kind(header, [i for i in range(a, b) if i not in dates])
        for a, b in pairwise([*edges, width])
    ]
    starts = [i for i, kind in zip(edges, kinds, strict=True) if kind and kind == kinds[0]]
    if len(starts) < 2:
        return []

    @cache
    def cells(start: int) -> list[pa.ChunkedArray]:
        columns = table.columns(range(width), start)
        for row, uneven in table.uneven.items():
            if row >= start and any(cell.strip() for cell in uneven[table.width :]):
                raise uneven_row(table.line(row), len(uneven), table.width)
        return columns

    spans = [range(a, b) for a, b in pairwise([0, *starts[1:], width])]
    titles = _titles(table.head[: header.start - 1], spans)
    if kinds[0] == "fields" and not any(titles):
        raise InputError(
            "It has several columns of dates, each with its own prices, and no asset's name above "
            "them. Add a row of names."
        )
    blocks = [Block(table, span, title, cells) for span, title in zip(spans, titles, strict=True)]
    for block, span in zip(blocks, spans, strict=True):
        names = block.head[header.start - 1]
        if span[0] in dates and len(names) > 1 and names[0] and not any(names[1:]):
            names[:2] = "Date", names[0]  # the asset's name stands over its dates
    return blocks


def _holds_dates(header: Header, column: int) -> bool:
    cell = next((row[column] for row in header.body if row[column]), "")
    name = header.names[column]
    headed = "date" in name.lower() or (name and name == header.names[header.date])
    return is_date(cell) if headed else is_spelt_date(cell)


def _kind(header: Header, columns: Sequence[int]) -> str | None:
    """Whether the numbers beside a column of dates are headed as prices, or as assets."""
    numeric = [i for i in columns if any(is_number(row[i]) for row in header.body)]
    keys = {key(re.sub(r"\.\d+$", "", header.names[i])) for i in numeric}  # pandas writes Close.1
    keys = keys.difference(headings.OTHER_FIELDS)
    return "fields" if keys & headings.FIELDS else "assets" if keys else None


def _titles(rows: list[list[str]], spans: list[range]) -> list[str]:
    """The highest row that gives each block a different name."""
    for row in rows:
        cells = ([cell for cell in row[span.start : span.stop] if cell] for span in spans)
        titles = [names[-1] if names else "" for names in cells]
        if all(titles) and len(set(titles)) == len(titles):
            return titles
    return [""] * len(spans)
