"""Delimited text as a grid of cells."""

import codecs
import csv
import gzip
import io
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ratiorl.errors import InputError
from ratiorl.io.tables.table import HEAD_ROWS, MAX_FILE_BYTES, Table, check_bytes
from ratiorl.market.prices import check_size

_BLOCK_BYTES = 2**24
_MAX_UNEVEN_ROWS = 100_000


class TextTable(Table):
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        super().__init__()
        self._content = as_utf8(_unpacked(path), encoding, self.notes)
        self.rows = _count_lines(self._content)
        text = io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")
        sample = "".join(_first_lines(text))
        splits = {mark: _split(sample, mark) for mark in "\t;|," if mark in sample}
        if not splits:
            raise InputError("It is empty, or has no columns split by commas, semicolons or tabs.")
        # The comma comes last and loses ties, since it may be the decimal mark.
        self.separator = max(splits, key=lambda mark: _usual_width(splits[mark])[1])
        self.width = _usual_width(splits[self.separator])[0]
        check_size(1, self.width - 1)
        self._set_head(splits[self.separator])
        self._may_hold_commas = self.separator != "," or '"' in sample
        self._numbers: Sequence[int] = ()

    def expect_numbers(self, indices: Sequence[int]) -> None:
        self._numbers = () if self._may_hold_commas else indices

    def columns(self, indices: Sequence[int], start: int) -> list[pa.ChunkedArray]:
        separator = self.separator or ","

        def set_aside(row: Any) -> str:
            self.uneven[row.number - 1] = _split(row.text, separator)[0]
            return "skip" if len(self.uneven) < _MAX_UNEVEN_ROWS else "error"

        types = {str(i): pa.string() for i in indices}
        if self._numbers and all(map(any, self.head[:start])):
            # A clean table is converted as it is split. Any flaw sends it back to be read as text.
            with suppress(pa.ArrowInvalid):
                numbers = {str(i): pa.float64() for i in self._numbers}
                return self._read(types | numbers, start, None).columns
        return self._with_uneven_rows(self._read(types, 0, set_aside), indices, start).columns

    def _read(self, types: dict[str, pa.DataType], skipped: int, on_uneven: Any) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(self._content),
            pyarrow.csv.ReadOptions(
                column_names=[str(i) for i in range(self.width)],
                skip_rows=skipped,
                block_size=_BLOCK_BYTES // (1 if on_uneven else 8),
                use_threads=on_uneven is None,  # Threads lose uneven rows' numbers.
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=b'"' in self._content,  # it slows the splitting
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(types),
                include_missing_columns=True,
                column_types=types,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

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


def _unpacked(path: Path) -> bytes:
    with ExitStack() as stack:
        if path.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            if len(archive.namelist()) != 1:
                raise InputError("A zip must hold exactly one file. Unpack it first.")
            file: Any = stack.enter_context(archive.open(archive.namelist()[0]))
        elif path.suffix.lower() == ".gz":
            file = stack.enter_context(gzip.open(path))
        else:
            return path.read_bytes()
        content = io.BytesIO()
        while block := file.read(2**20):
            content.write(block)
            check_bytes(content.tell(), MAX_FILE_BYTES)
        return content.getvalue()


def as_utf8(content: bytes, encoding: str | None, notes: list[str]) -> bytes:
    """Text in UTF-8, UTF-16 or the code page `encoding`, as UTF-8."""
    if content.isascii():  # spares most files a copy
        return content
    from bs4.dammit import UnicodeDammit

    try:
        code_page = codecs.lookup(encoding or "cp1252").name
    except LookupError:
        raise InputError(f"--encoding is a name such as shift_jis, not {encoding!r}.") from None
    text = UnicodeDammit(content, user_encodings=["utf-8", code_page])
    used = codecs.lookup(text.original_encoding or "ascii").name
    # Anything else is the library's guess, and a wrong one would garble the headings.
    if text.contains_replacement_characters or not (used == code_page or used.startswith("utf")):
        raise InputError(
            f"It is not text in UTF-8, UTF-16 or {encoding or 'Windows-1252'}. Name its encoding "
            'with --encoding, such as shift_jis or gbk, or save it as "CSV UTF-8".'
        )
    if used == "cp1252" and not encoding:
        notes.append("the text was read as Windows-1252. If names look wrong, use --encoding.")
    return (text.unicode_markup or "").encode()


def _count_lines(content: bytes) -> int:
    lines = unbroken = 0
    for start in range(0, len(content), 2**20):
        block = np.frombuffer(memoryview(content)[start : start + 2**20], np.uint8)
        ends = np.count_nonzero(block == ord("\n")) or np.count_nonzero(block == ord("\r"))
        lines, unbroken = lines + int(ends), 0 if ends else unbroken + len(block)
        if unbroken >= _BLOCK_BYTES // 4:
            raise InputError("A line is past the limit of 4 MiB. Is this a table?")
    return lines


def _first_lines(text: IO[str]) -> Iterator[str]:
    """The head, with fewer rows where they are very long."""
    size = 0
    for count, line in enumerate(islice(text, HEAD_ROWS)):
        yield line
        size += len(line)
        if size > 2**16 and count > 12:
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
