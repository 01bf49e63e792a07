"""What the user has said about a file's spelling, and what follows where they have not."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.checks import check_choice
from ratiorl.io.reading import DATE_ORDERS, DECIMAL_MARKS
from ratiorl.io.tables.date_text import parse_dates
from ratiorl.io.tables.number_text import is_text, mark_shown, refuse_either_way
from ratiorl.io.tables.sessions import check_zone
from ratiorl.io.tables.table import Table

_DOTTED_DATE = re.compile(r"\d{1,2}\.\d{1,2}\.\d\d")


@dataclass(frozen=True)
class Spelling:
    """The order of day, month and year, and the decimal mark. None leaves it to the file.

    Unless they are `binding`, they count only where the file itself leaves them open.
    """

    date_order: str | None = None
    decimal: str | None = None
    timezone: str | None = None
    binding: bool = True

    def __post_init__(self) -> None:
        check_choice("--date-order", self.date_order, DATE_ORDERS, optional=True)
        check_choice("--decimal", self.decimal, DECIMAL_MARKS, optional=True)
        if self.timezone is not None:
            check_zone(self.timezone)

    def times(self, table: Table, cells: pa.ChunkedArray) -> np.ndarray:
        """A column of the table as times, with NaT for a cell that is no date."""
        order = self.date_order if self.binding else None
        return parse_dates(
            cells, order, usual_order=self.date_order, zone=self.timezone, notes=table.notes
        )

    def decimal_mark(
        self, table: Table, columns: list[pa.ChunkedArray], start: int, counts: bool = False
    ) -> str:
        """The mark of `columns`, which begin at row `start`. `counts` are usually whole numbers."""
        if self.decimal and self.binding:
            return self.decimal
        nearby = [cell for row in table.head[start:] for cell in row[:30]]
        if mark := mark_shown([pa.array(nearby, pa.string())]):
            return mark
        continental = table.separator == ";" or any(map(_DOTTED_DATE.match, nearby))
        unsure = [
            column
            for column in filter(is_text, columns)
            if continental or pc.any(pc.match_substring(column, ",")).as_py()
        ]
        if mark := mark_shown(unsure):
            return mark
        if self.decimal and (continental or unsure):
            return self.decimal
        # "1,200" shares in a comma-separated file are twelve hundred.
        if continental or not (counts and table.separator == ","):
            for column in unsure:
                refuse_either_way(column, lambda row: table.line(start + row))
        return "point"
