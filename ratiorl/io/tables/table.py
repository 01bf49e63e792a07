"""Any file or DataFrame as a grid of cells, before anything is known of its layout.

The first rows are at hand, to tell the layout from. Only the columns that it needs are then read.
"""

from collections.abc import Sequence

import pyarrow as pa

from ratiorl.errors import InputError

MAX_FILE_BYTES = 4 * 2**30
MAX_WORKBOOK_BYTES = 2**29  # unpacked; a sheet is held in memory at many times that
HEAD_ROWS = 100


class Table:
    """A grid. Rows count from 0, so row i is line i + 1 of a text file or row i + 1 of a sheet."""

    head: list[list[str]]
    width: int
    rows: int
    separator: str | None = None
    other_sheets: Sequence[str] = ()
    choice = ""  # a choice made for the user in opening it, which may explain an error

    def __init__(self) -> None:
        self.notes: list[str] = []
        # The cells of each row that is longer or shorter than most. Filled by `columns`.
        self.uneven: dict[int, list[str]] = {}

    def columns(self, indices: Sequence[int], start: int) -> list[pa.ChunkedArray]:
        """These columns from row `start` down, as text or numbers, with nulls for empty cells."""
        raise NotImplementedError

    def expect_numbers(self, indices: Sequence[int]) -> None:
        """Hint that these columns hold plain numbers, with a decimal point."""

    def line(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {row + 1}"

    def notes_on(self, name: str) -> list[str]:
        return [f"In {name}, {note}" for note in dict.fromkeys(self.notes)]

    def _set_head(self, rows: Sequence[Sequence[str]]) -> None:
        width = max([self.width, *map(len, rows)])
        self.head = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows]


class NeedsColumnError(InputError):
    """A problem that naming a column settles. How to name it depends on whose file it is."""

    def __init__(self, problem: str, role: str, name: str = "NAME", or_all: bool = False) -> None:
        """`problem` leads up to the option. `or_all` is whether each column could be an asset."""
        self.problem, self.role, self.name = problem, role, name
        flag = "--column" if role == "data" else f"--{role}-column"
        every = ", or use --column all if each column is an asset" if or_all else ""
        super().__init__(f"{problem} {flag}{every}.")

    def beside_prices(self) -> InputError:
        """The flags above describe the prices alone."""
        return InputError(f'{self.problem} --roles "{self.name}={self.role}" (in Python, roles=).')


def uneven_row(line: str, cells: int, width: int) -> InputError:
    return InputError(
        f"There are {cells} cells on {line}, but {width} headings. Look for a missing cell or "
        "heading, or a number with a comma that is not in quotes."
    )


def check_bytes(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"Its size, unpacked, is past the limit of {limit / 2**30:g} GiB. Split it, or save "
            "it as Parquet."
        )
