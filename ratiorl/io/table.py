"""Any file or DataFrame as a grid of cells, before anything is known of its layout.

The first rows are at hand, to tell the layout from. Only the columns that it needs are then read.
"""

import csv
import gzip
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ratiorl.errors import InputError, RatioRLError
from ratiorl.market.dates import local_times
from ratiorl.market.prices import check_size

MAX_FILE_BYTES = 4 * 2**30
MAX_WORKBOOK_BYTES = 2**29  # unpacked; a sheet is held in memory at many times that
HEAD_ROWS = 100

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES)

_BLOCK_BYTES = 2**24
_MAX_UNEVEN_ROWS = 100_000


class Table:
    """A grid. Rows count from 0, so row i is line i + 1 of a text file or row i + 1 of a sheet."""

    head: list[list[str]]
    width: int
    rows: int
    separator: str | None = None

    def __init__(self) -> None:
        self.notes: list[str] = []
        # The cells of each row that is longer or shorter than most. Filled by `columns`.
        self.uneven: dict[int, list[str]] = {}

    def columns(self, indices: Sequence[int], start: int) -> list[pa.ChunkedArray]:
        """These columns from row `start` down, as text or numbers, with nulls for empty cells."""
        raise NotImplementedError

    def line(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {row + 1}"

    def _set_head(self, rows: Sequence[Sequence[str]]) -> None:
        width = max([self.width, *map(len, rows)])
        self.head = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows]


class TextTable(Table):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.rows = self._count_lines()
        with self._open() as file:
            text = io.TextIOWrapper(file, "utf-8-sig", newline="")
            sample = "".join(_first_lines(text))
        splits = {mark: _split(sample, mark) for mark in "\t;|," if mark in sample}
        if not splits:
            raise InputError("It is empty, or has no columns split by commas, semicolons or tabs.")
        # The comma comes last and loses ties, since it may be the decimal mark.
        self.separator = max(splits, key=lambda mark: _usual_width(splits[mark])[1])
        self.width = _usual_width(splits[self.separator])[0]
        check_size(1, self.width - 1)
        self._set_head(splits[self.separator])

    def columns(self, indices: Sequence[int], start: int) -> list[pa.ChunkedArray]:
        separator = self.separator or ","

        def set_aside(row: Any) -> str:
            self.uneven[row.number - 1] = _split(row.text, separator)[0]
            return "skip" if len(self.uneven) < _MAX_UNEVEN_ROWS else "error"

        names = [str(i) for i in indices]
        with self._open() as file:
            batches = pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(
                    column_names=[str(i) for i in range(self.width)],
                    block_size=_BLOCK_BYTES,
                    use_threads=False,  # or uneven rows come without their numbers
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=names,
                    include_missing_columns=True,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            even = pa.Table.from_batches(list(batches), batches.schema)
        return self._with_uneven_rows(even, indices, start).columns

    def _with_uneven_rows(self, even: pa.Table, indices: Sequence[int], start: int) -> pa.Table:
        pieces, taken = [], 0
        cells = [[_cell(row, i) for row in self.uneven.values()] for i in indices]
        uneven = pa.table(cells, schema=even.schema)
        places = np.array(list(self.uneven), int)
        for run in np.split(np.arange(len(places)), np.flatnonzero(np.diff(places) > 1) + 1):
            if len(run):
                before = places[run[0]] - run[0]
                pieces += [even[taken:before], uneven[run[0] : run[-1] + 1]]
                taken = before
        return pa.concat_tables([*pieces, even[taken:]])[start:]

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        suffix = self.path.suffix.lower()
        if suffix == ".zip":
            with zipfile.ZipFile(self.path) as archive:
                if len(archive.namelist()) != 1:
                    raise InputError("A zip must hold exactly one file. Unpack it first.")
                with archive.open(archive.namelist()[0]) as file:
                    yield file
        else:
            with gzip.open(self.path) if suffix == ".gz" else self.path.open("rb") as stream:
                yield stream  # type: ignore[misc]

    def _count_lines(self) -> int:
        lines = size = unbroken = 0
        with self._open() as file:
            while block := file.read(2**20):
                ends = int(np.count_nonzero(np.frombuffer(block, np.uint8) == 10))
                ends = ends or block.count(b"\r")
                lines, size = lines + ends, size + len(block)
                unbroken = 0 if ends else unbroken + len(block)
                _check_bytes(size, MAX_FILE_BYTES)
                if unbroken >= _BLOCK_BYTES // 4:
                    raise InputError("A line is past the limit of 4 MiB. Is this a table?")
        return lines


class FrameTable(Table):
    """A DataFrame, laid out as `to_csv` would: column names on top, the index at the left."""

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__()
        index = frame.index
        numbered = index.name is None and index.dtype.kind == "i" and (index < 10**5).all()
        levels = [] if numbered else [index.get_level_values(i) for i in range(index.nlevels)]
        self._columns = [pd.Series(level) for level in levels] + [c for _, c in frame.items()]
        self.width, self.rows = len(self._columns), len(frame)
        corner = [str(level.name or "") for level in levels]
        header = [
            [*corner, *map(str, frame.columns.get_level_values(i))]
            for i in range(frame.columns.nlevels)
        ]
        self._header_rows = len(header)
        top = [_as_arrow(column[:HEAD_ROWS]).cast(pa.string()) for column in self._columns]
        cells = [column.fill_null("").to_pylist() for column in top]
        self._set_head([*header, *zip(*cells, strict=True)])

    def columns(self, indices: Sequence[int], start: int) -> list[pa.ChunkedArray]:
        return [_as_arrow(self._columns[i])[max(start - self._header_rows, 0) :] for i in indices]


class SheetTable(Table):
    """The first sheet of a workbook that has a table on it."""

    def __init__(self, path: Path) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        super().__init__()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _check_bytes(sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES)
        try:
            with CalamineWorkbook.from_path(path) as book:
                sheets = map(
                    partial(book.get_sheet_by_name, load_merged_cells=False), book.sheet_names
                )
                sheet = next((s for s in sheets if s.height > 1 and s.width > 1), None)
                if sheet is None:
                    raise InputError("No sheet has a table on it.")
                check_size(sheet.height, sheet.width)
                self._cells = sheet.to_python(skip_empty_area=False)
                if len(book.sheet_names) > 1:
                    self.notes.append(f"only the sheet {sheet.name} was read.")
        except CalamineError as error:
            raise InputError(f"It is not a readable workbook ({error}). Save it again.") from error
        self.width, self.rows = len(self._cells[0]), len(self._cells)
        self._set_head([[_as_text(cell) for cell in row] for row in self._cells[:HEAD_ROWS]])

    def columns(self, indices: Sequence[int], start: int) -> list[pa.ChunkedArray]:
        rows = self._cells[start:]
        cells = ([_as_text(row[i]) or None for row in rows] for i in indices)
        return [pa.chunked_array([column], pa.string()) for column in cells]


@contextmanager
def open_table(source: str | Path | pd.DataFrame) -> Iterator[Table]:
    """The grid of a file or a frame. Errors raised inside are given the file's name."""
    name = "The DataFrame" if isinstance(source, pd.DataFrame) else str(source)
    try:
        yield FrameTable(source) if isinstance(source, pd.DataFrame) else _from_file(Path(source))
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except MemoryError as error:
        raise RatioRLError(f"{name}: There is not enough memory to read it.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    except _UNREADABLE as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(f'{name}: It is not UTF-8 text. Save it as "CSV UTF-8".') from error
        raise InputError(f"{name}: It is damaged, or not a table ({error}).") from error


_UNREADABLE = (UnicodeError, csv.Error, pa.ArrowException, zipfile.BadZipFile, zlib.error, EOFError)


def _from_file(path: Path) -> Table:
    path = path.expanduser()
    suffix = path.suffix.lower()
    limit = MAX_WORKBOOK_BYTES if suffix in WORKBOOK_SUFFIXES else MAX_FILE_BYTES
    _check_bytes(path.stat().st_size, limit)
    if not path.is_file():
        raise InputError("It is not an ordinary file. Save the table to one, and name that.")
    if suffix in WORKBOOK_SUFFIXES:
        return SheetTable(path)
    if suffix in PARQUET_SUFFIXES:
        import pyarrow.parquet

        with pyarrow.parquet.ParquetFile(path) as file:
            check_size(file.metadata.num_rows, file.metadata.num_columns - 1)
            return FrameTable(file.read().to_pandas())
    return TextTable(path)


def _check_bytes(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"Its size, unpacked, is past the limit of {limit / 2**30:g} GiB. Split it, or save "
            "it as Parquet."
        )


def _first_lines(text: IO[str]) -> Iterator[str]:
    """The head, with fewer rows where they are very long."""
    size = 0
    for count, line in enumerate(islice(text, HEAD_ROWS)):
        yield line
        size += len(line)
        if size > 2**18 and count > 12:
            return


def _split(text: str, separator: str) -> list[list[str]]:
    lines = io.StringIO(text, newline="")
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True)) or [[]]
    except csv.Error:  # one enormous cell: this is not the separator
        return [[text]]


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The most common number of cells in a row, and how many rows have it."""
    counts = Counter(len(row) for row in rows if len(row) > 1)
    return max(counts.items(), key=lambda item: item[::-1], default=(1, 0))


def _cell(row: list[str], index: int) -> str | None:
    return (row[index] or None) if index < len(row) else None


def _as_text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _as_arrow(column: pd.Series) -> pa.ChunkedArray:
    if isinstance(column.dtype, pd.DatetimeTZDtype | pd.PeriodDtype):
        column = pd.Series(local_times(pd.Index(column)))
    if column.dtype.kind not in "iuf":
        column = column.astype(str)
    cells = pa.chunked_array(pa.array(column, from_pandas=True))
    return cells if column.dtype.kind in "iuf" else cells.cast(pa.string())
