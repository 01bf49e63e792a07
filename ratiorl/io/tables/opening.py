"""Opening text, workbooks, Parquet files and DataFrames as grids of cells."""

import csv
import datetime as dt
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ratiorl.errors import InputError, RatioRLError, listed
from ratiorl.io.tables.table import (
    HEAD_ROWS,
    MAX_FILE_BYTES,
    MAX_WORKBOOK_BYTES,
    Table,
    check_bytes,
)
from ratiorl.io.tables.text_table import TextTable
from ratiorl.market.dates import local_times
from ratiorl.market.prices import check_size

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES)

_MIDNIGHT = dt.time()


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
    """The sheet of a workbook that is named, or else the first that has a table on it."""

    def __init__(self, path: Path, name: str | None, sheet_option: str) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        super().__init__()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_bytes(sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES)
        try:
            with CalamineWorkbook.from_path(path) as book:
                names = book.sheet_names
                chosen = [n for n in names if name is None or n.casefold() == name.casefold()]
                if not chosen:
                    raise InputError(f"It has no sheet {name}. Its sheets are {listed(names)}.")
                sheets = map(partial(book.get_sheet_by_name, load_merged_cells=False), chosen)
                sheet = next((s for s in sheets if s.height > 1 and s.width > 1), None)
                if sheet is None:
                    raise InputError(f"There is no table on {listed(chosen)}.")
                check_size(sheet.height, sheet.width)
                self._cells = sheet.to_python(skip_empty_area=False)
                self.other_sheets = [other for other in names if other != sheet.name]
                if len(chosen) > 1:
                    self.choice = f"only the sheet {sheet.name} was read, of {listed(names)}."
                    self.choice += f" {sheet_option}"
                    self.notes.append(self.choice)
        except CalamineError as error:
            raise InputError(
                f"It is not a readable workbook ({error}). Open it, and save it again as .xlsx."
            ) from error
        # A date before 1900 is a negative number in a sheet, which comes out as a bare midnight.
        if early := [i for i, row in enumerate(self._cells) if row[0] == _MIDNIGHT]:
            raise InputError(
                f"The date on {self.line(early[0])} is before 1900, which a workbook cannot hold. "
                "Write the dates as text, such as 1871-01-31, or save the table as CSV."
            )
        self.width, self.rows = len(self._cells[0]), len(self._cells)
        self._set_head([[_as_text(cell) for cell in row] for row in self._cells[:HEAD_ROWS]])

    def columns(self, indices: Sequence[int], start: int) -> list[pa.ChunkedArray]:
        rows = self._cells[start:]
        cells = ([_as_text(row[i]) or None for row in rows] for i in indices)
        return [pa.chunked_array([column], pa.string()) for column in cells]


@contextmanager
def open_table(
    source: str | Path | pd.DataFrame,
    sheet: str | None = None,
    encoding: str | None = None,
    sheet_flag: str | None = None,
) -> Iterator[Table]:
    """The grid of a file or a frame. Errors raised inside are given the file's name.

    `sheet_flag` is the command's option for this file's sheet, if it has one.
    """
    sheet_option = "For another, move it to the front or, in Python, give sheet=."
    if sheet_flag:
        sheet_option = f"{sheet_flag} names another."
    name = "The DataFrame" if isinstance(source, pd.DataFrame) else str(source)
    table: Table | None = None
    try:
        if isinstance(source, pd.DataFrame):
            table = FrameTable(source)
        else:
            table = _from_file(Path(source), sheet, encoding, sheet_option)
        yield table
    except InputError as error:
        aside = f" Note that {table.choice}" if table and table.choice else ""
        raise InputError(f"{name}: {error}{aside}") from error
    except MemoryError as error:
        raise RatioRLError(f"{name}: There is not enough memory to read it.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    except _UNREADABLE as error:
        raise InputError(f"{name}: It is damaged, or not a table ({error}).") from error


_UNREADABLE = (UnicodeError, csv.Error, pa.ArrowException, zipfile.BadZipFile, zlib.error, EOFError)


def _from_file(path: Path, sheet: str | None, encoding: str | None, sheet_option: str) -> Table:
    path = path.expanduser()
    suffix = path.suffix.lower()
    limit = MAX_WORKBOOK_BYTES if suffix in WORKBOOK_SUFFIXES else MAX_FILE_BYTES
    check_bytes(path.stat().st_size, limit)
    if not path.is_file():
        raise InputError("It is not an ordinary file. Save the table to one, and name that.")
    if suffix in WORKBOOK_SUFFIXES:
        return SheetTable(path, sheet, sheet_option)
    if suffix in PARQUET_SUFFIXES:
        import pyarrow.parquet

        with pyarrow.parquet.ParquetFile(path) as file:
            check_size(file.metadata.num_rows, file.metadata.num_columns - 1)
            return FrameTable(file.read().to_pandas())
    return TextTable(path, encoding)


def _as_text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _as_arrow(column: pd.Series) -> pa.ChunkedArray:
    if column.dtype.kind in "iuf":
        return pa.chunked_array(pa.array(column, from_pandas=True))
    if isinstance(column.dtype, pd.PeriodDtype):
        column = pd.Series(local_times(pd.Index(column)))
    if column.dtype.kind == "M":  # a long table repeats its dates, and writing them is slow
        codes, dates = pd.factorize(column)
        texts = pa.array(dates.astype(str), pa.string())
        return pa.chunked_array(texts.take(pa.array(codes, mask=codes < 0)))
    cells = pa.array(column.astype(str).where(column.notna()), from_pandas=True)
    return pa.chunked_array(cells).cast(pa.string())
