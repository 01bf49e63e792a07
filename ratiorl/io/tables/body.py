"""The rows below a table's header: which are dated, and what is wrong with the others."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError
from ratiorl.io.tables.date_text import is_spelt_date
from ratiorl.io.tables.grids import LongGrid, WideGrid
from ratiorl.io.tables.layout import Layout, holds_text
from ratiorl.io.tables.number_text import is_number, is_text, parse_numbers
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import NeedsColumnError, Table, uneven_row

_WORD = re.compile(r"[^\W\d]{4}")
_LABEL = re.compile(r"[^\W\d]{2}\D*")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean|min|max|summe)\b", re.IGNORECASE)


class Body:
    """The rows below the header, and which of them are dated."""

    def __init__(self, table: Table, layout: Layout, spelling: Spelling, extra: list[int]) -> None:
        """`extra` are columns to read besides the layout's own."""
        self.table, self.layout, self.header = table, layout, layout.header
        date, start = self.header.date, self.header.start
        values = [column.index for column in layout.columns]
        symbol = [] if layout.symbol is None else [layout.symbol]
        unnamed = [i for i in range(date + 1, table.width) if not self.header.names[i]]
        indices = [*dict.fromkeys([date, *layout.date_parts, *symbol, *values, *extra, *unnamed])]
        # Dotted dates come with dots for thousands, which only the text can show.
        if spelling.decimal != "comma" and "." not in table.head[start][date]:
            numeric = [i for i in extra if not holds_text(self.header.body, i)]
            table.expect_numbers([*values, *numeric])
        columns = dict(zip(indices, table.columns(indices, start), strict=True))
        end = self._end(columns[date], columns[values[0]])
        self.cells = {i: cells[:end] for i, cells in columns.items()}
        self.labels = self.cells[date]
        if layout.date_parts:
            parts = [self.cells[i].cast(pa.string()) for i in (date, *layout.date_parts)]
            parts = [pc.utf8_trim_whitespace(part) for part in parts]
            self.labels = pc.coalesce(pc.binary_join_element_wise(*parts, "-"), parts[0])
        self.symbols = self.cells[symbol[0]] if symbol else None
        self.times = spelling.times(table, self.labels)
        self.dated = ~np.isnat(self.times)
        self._undated = np.flatnonzero(~self.dated)
        self._summaries: set[int] = set()
        self._check_widths({i: self.cells[i] for i in unnamed})
        self.decimal = spelling.decimal_mark(table, [self.cells[i] for i in values], start)

    def dated_only(self, values: np.ndarray) -> np.ndarray:
        return values[self.dated] if len(self._undated) else values

    def line(self, row: int) -> str:
        return self.table.line(self.header.start + row)

    def check_undated(self, values: np.ndarray) -> None:
        """Rows of words are remarks, but a number without a date would be lost."""
        for row in set(self._undated[~np.isnan(values[self._undated])]) - self._summaries:
            label = _text(self.labels, row)
            # A word between the header and the first date labels the columns' codes or units.
            describes = row < self.dated.argmax() and _LABEL.fullmatch(label)
            if not (describes or _SUMMARY.match(label)):
                problem = (
                    f"{label!r} is not a date like the others" if label else "there is no date"
                )
                raise InputError(f"On {self.line(row)}, {problem}. Correct or remove that row.")
            self._summaries.add(row)
            self.table.notes.append(f"the row {label} ({self.line(row)}) was left out.")

    def grid(self, numbers: np.ndarray, additive: bool) -> WideGrid | LongGrid:
        """Where the dated rows go. `numbers` has a row for each column that was read."""
        times = self.dated_only(self.times)

        def line_of(row: int) -> str:
            return self.line(np.flatnonzero(self.dated)[row])

        grid: WideGrid | LongGrid
        if self.symbols is None:
            grid = WideGrid(times, numbers, line_of)
        else:
            grid = LongGrid(times, self.symbols.filter(self.dated), numbers[0], line_of)
        if len(grid.repeats) and additive:
            raise InputError(
                f"The row on {line_of(grid.repeats[0])} repeats another. Add them up, or drop one."
            )
        if len(grid.repeats):
            self.table.notes.append(
                f"rows that repeat another were dropped: {len(grid.repeats):,}, from "
                f"{line_of(grid.repeats[0])}."
            )
        return grid

    def not_a_number(
        self, row: int, asset: str, cells: pa.ChunkedArray, of_prices: bool
    ) -> InputError:
        """`of_prices` is whether the options for a run's prices bear on this file."""
        cell, date = _text(cells, row), self.times[row].astype("M8[D]")
        asset = asset if self.symbols is None else _text(self.symbols, row)
        problem = (
            f"{asset} has {cell!r} on {date} ({self.line(row)}), which cannot be read as a number."
        )
        if is_spelt_date(cell):
            return NeedsColumnError(
                f"{problem} If it is not the column of dates, name the one that is with", "date"
            )
        other = "comma" if self.decimal == "point" else "point"
        fix = "Correct it, or leave the cell empty."
        if of_prices and cell.endswith("%"):
            fix = "If these are returns, declare them with --returns percent."
        elif of_prices and not len(parse_numbers(cells.filter(self.dated), other)[1]):
            fix = f"If the decimal mark is a {other} throughout, give --decimal {other}."
        elif re.fullmatch(r"[\d.,]+", cell):
            fix = "Use one decimal mark throughout."
        return InputError(f"{problem} {fix}")

    def _end(self, labels: pa.ChunkedArray, cells: pa.ChunkedArray) -> int:
        """Where the table ends: at a title that is followed by another header."""
        if is_text(cells) and is_text(labels):
            names = self.header.names
            headers = pc.or_(
                _are(labels, names[self.header.date]),
                _are(cells, names[self.layout.columns[0].index]),
            )
            for row in np.flatnonzero(pc.and_(headers, cells.is_valid()).to_numpy()).tolist():
                title = _text(labels, row - 1) if row > 1 else ""
                if (
                    _WORD.search(title)
                    and not _text(cells, row - 1)
                    and not is_number(_text(cells, row))
                ):
                    self.table.notes.append(
                        f"only the first table was read, not {title!r} ({self.line(row - 1)}) or "
                        "any below it."
                    )
                    return row - 1
        return len(labels)

    def _check_widths(self, unnamed: dict[int, pa.ChunkedArray]) -> None:
        """Refuse dated rows whose cells do not line up with the header."""
        width = max(i for i, name in enumerate(self.header.names) if name) + 1
        for number, cells in self.table.uneven.items():
            row = number - self.header.start
            uneven = len(cells) < width or any(cell.strip() for cell in cells[width:])
            if uneven and 0 <= row < len(self.dated) and self.dated[row]:
                raise uneven_row(self.line(row), len(cells), width)
        if self.table.width < width:
            raise uneven_row(self.line(int(self.dated.argmax())), self.table.width, width)
        for i, cells in unnamed.items():
            filled = pc.match_substring_regex(cells.cast(pa.string()), r"\d").fill_null(False)
            rows = np.flatnonzero(filled.to_numpy() & self.dated)
            numbers = any(is_number(_text(cells, row)) for row in rows.tolist())
            if len(rows) and i >= width and (numbers or not self.header.above[0][i]):
                raise uneven_row(self.line(rows[0]), self.table.width, width)
            if len(rows) and not self.layout.columns[0].heading:
                if numbers:
                    raise InputError(f"Column {i + 1} has numbers but no heading. Name its asset.")
                self.table.notes.append(f"column {i + 1} holds text, and was left out.")


def _are(cells: pa.ChunkedArray, heading: str) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(cells.fill_null(""))), heading.lower())


def _text(cells: pa.ChunkedArray, row: int) -> str:
    cell = cells[int(row)].as_py()
    return "" if cell is None else str(cell).strip()
