"""Reading a table of any layout into numbers by date and name. Prices and rates both start here."""

import re
from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError, listed
from ratiorl.io.csv_out import unescape
from ratiorl.io.tables import headings
from ratiorl.io.tables.date_text import parse_dates
from ratiorl.io.tables.layout import Layout, ask_for_column, find_layout
from ratiorl.io.tables.long import spread
from ratiorl.io.tables.number_text import is_number, is_text, parse_numbers
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import Table
from ratiorl.market.prices import check_size, check_table

_WORD = re.compile(r"[^\W\d]{4}")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean|min|max|summe)\b", re.IGNORECASE)


def read_dated(
    table: Table, name: str, column: str | None, spelling: Spelling, rates: bool
) -> pd.DataFrame:
    """The table's numbers, a column per asset. What was left out is added to `table.notes`.

    `name` is for an asset that the table does not name. `rates` allows percent signs.
    """
    layout = find_layout(table.head, column, rates)
    check_size(table.rows - layout.start, len(layout.values))
    body = _Body(table, layout, spelling)
    decimal = spelling.decimal_mark(table, body.values, layout.start)
    names: list[str] = []
    numbers = np.empty((len(body.values), np.count_nonzero(body.dated)))
    for asset, cells in zip(layout.assets or [name], body.values, strict=True):
        values, words = parse_numbers(cells, decimal, percent=rates)
        words = words[body.dated[words]]
        if len(words) and layout.assets and _is_remark(cells, words, values[body.dated]):
            table.notes.append(f"the column {asset} holds text, and was left out.")
            continue
        if len(words):
            raise body.not_a_number(int(words[0]), asset, cells)
        body.check_undated(values)
        numbers[len(names)] = values if len(values) == numbers.shape[1] else values[body.dated]
        names.append(asset)
    if not names:
        raise InputError("It has dates, but no column of numbers.")
    numbers = numbers[: len(names)]
    plain = [field for field in layout.fields if headings.key(field) not in headings.ADJUSTED]
    if plain and not rates:
        table.notes.append(
            f"prices are from the column {listed(plain)}, which may not be adjusted for dividends."
        )
    times = body.times[body.dated]
    if body.symbols is not None:
        rows, symbols = np.flatnonzero(body.dated), body.symbols.filter(body.dated)
        frame = spread(times, symbols, numbers[0], lambda i: body.line(rows[i]))
        return check_table(frame.rename(columns=unescape))
    body.check_repeats()
    if column is None and not layout.fields and _look_like_bars(numbers):
        raise ask_for_column(names)
    return check_table(pd.DataFrame(numbers.T, times, names, copy=False))


class _Body:
    """The rows below the header, and which of them are dated."""

    def __init__(self, table: Table, layout: Layout, spelling: Spelling) -> None:
        self.table, self.layout = table, layout
        symbol = [] if layout.symbol is None else [layout.symbol]
        unnamed = [i for i in range(layout.date + 1, table.width) if not layout.header[i]]
        indices = [layout.date, *symbol, *layout.values, *unnamed]
        # Dotted dates come with dots for thousands, which only the text can show.
        if spelling.decimal != "comma" and "." not in table.head[layout.start][layout.date]:
            table.expect_numbers(layout.values)
        columns = dict(zip(indices, table.columns(indices, layout.start), strict=True))
        end = self._end(columns[layout.date], columns[layout.values[0]])
        self.labels = columns[layout.date][:end]
        self.values = [columns[i][:end] for i in layout.values]
        self.symbols = columns[symbol[0]][:end] if symbol else None
        self.times = parse_dates(self.labels, spelling.date_order)
        self.dated = ~np.isnat(self.times)
        self._undated = np.flatnonzero(~self.dated)
        self._summaries: set[int] = set()
        self._check_widths({i: columns[i][:end] for i in unnamed})

    def line(self, row: int) -> str:
        return self.table.line(self.layout.start + row)

    def check_undated(self, values: np.ndarray) -> None:
        """Rows of words are remarks, but a number without a date would be lost."""
        for row in set(self._undated[~np.isnan(values[self._undated])]) - self._summaries:
            label = _text(self.labels, row)
            if not _SUMMARY.match(label):
                problem = (
                    f"{label!r} is not a date like the others" if label else "there is no date"
                )
                raise InputError(f"On {self.line(row)}, {problem}. Correct or remove that row.")
            self._summaries.add(row)
            self.table.notes.append(f"the row {label} ({self.line(row)}) was left out.")

    def check_repeats(self) -> None:
        repeats = np.flatnonzero(pd.Index(self.times).duplicated() & self.dated)
        if len(repeats):
            time = self.times[repeats[0]]
            raise InputError(
                f"The date {time.astype('M8[D]')} appears more than once "
                f"({self.line(int(np.argmax(self.times == time)))} and {self.line(repeats[0])}). "
                "Keep one row per date or, if a column names each row's asset, head it Ticker."
            )

    def not_a_number(self, row: int, asset: str, cells: pa.ChunkedArray) -> InputError:
        cell = _text(cells, row)
        asset = asset if self.symbols is None else _text(self.symbols, row)
        fix = "Correct it, or leave the cell empty."
        if cell.endswith("%"):
            fix = "If these are returns, declare them with --returns percent."
        elif re.fullmatch(r"[\d.,]+", cell):
            fix = "Use one decimal mark throughout, and name it with --decimal."
        date = self.times[row].astype("M8[D]")
        return InputError(
            f"{asset} has {cell!r} on {date} ({self.line(row)}), which cannot be read as a "
            f"number. {fix}"
        )

    def _end(self, labels: pa.ChunkedArray, cells: pa.ChunkedArray) -> int:
        """Where the table ends: at a title that is followed by another header."""
        if is_text(cells) and is_text(labels):
            tidy = pc.utf8_lower(pc.utf8_trim_whitespace(labels.fill_null("")))
            headers = pc.equal(tidy, self.layout.header[self.layout.date].lower())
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
        width = max(i for i, name in enumerate(self.layout.header) if name) + 1
        for number, cells in self.table.uneven.items():
            row = number - self.layout.start
            uneven = len(cells) < width or any(cell.strip() for cell in cells[width:])
            if uneven and 0 <= row < len(self.dated) and self.dated[row]:
                raise uneven_row(self.line(row), len(cells), width)
        if self.table.width < width:
            raise uneven_row(self.line(int(self.dated.argmax())), self.table.width, width)
        for i, cells in unnamed.items():
            filled = pc.match_substring_regex(cells.cast(pa.string()), r"\d").fill_null(False)
            rows = np.flatnonzero(filled.to_numpy() & self.dated)
            if len(rows) and i >= width:
                raise uneven_row(self.line(rows[0]), self.table.width, width)
            if len(rows) and not self.layout.fields:
                raise InputError(f"Column {i + 1} has numbers but no heading. Name its asset.")


def uneven_row(line: str, cells: int, width: int) -> InputError:
    return InputError(
        f"There are {cells} cells on {line}, but {width} headings. Look for a missing cell or "
        "heading, or a number with a comma that is not in quotes."
    )


def _text(cells: pa.ChunkedArray, row: int) -> str:
    cell = cells[int(row)].as_py()
    return "" if cell is None else str(cell).strip()


def _is_remark(cells: pa.ChunkedArray, words: np.ndarray, values: np.ndarray) -> bool:
    """Whether a column is words, rather than an asset whose numbers could not be read."""
    lettered = pc.match_substring_regex(cells.take(words), r"^\s*(\pL|[=@])")
    return bool(np.isnan(values).all() and pc.any(lettered).as_py())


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
