"""Tables as one Excel workbook, in which users' text stays text."""

import datetime as dt
import math
from collections.abc import Mapping
from functools import cache
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from ratiorl.backtest.formats import COLUMNS, DATE

# Sheets whose numbers all take one format, since their columns are names or differ in scale.
_RETURNS = ["returns", "calendar_returns", "monthly_returns", "trailing_returns", "crises"]
_PLAIN = ["omega_curve", "rolling", "views", "last_trades"]
# Excel has no dates before 1900, and takes that for a leap year. Such a column is written as text.
_FIRST_DATE = pd.Timestamp("1900-03-01")
_ONE_FORMAT = dict.fromkeys(_RETURNS, ".2%") | dict.fromkeys(_PLAIN, ",.4f")


def _excel_format(form: str) -> str:
    """A format of Python's, such as ".1%" or ",.0f", as Excel writes it."""
    if form == DATE:
        return "yyyy-mm-dd"
    digits = ("0." + "0" * int(form[-2])).rstrip(".")
    return ("#,##" if "," in form else "") + digits + ("%" if form.endswith("%") else "")


def _own_format(sheet: str, column: object) -> str | None:
    known = column in COLUMNS and not sheet.startswith("audit_")
    return COLUMNS[str(column)][1] if known else None


def workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet for each table, with numbers at full precision."""
    book = Workbook(content := BytesIO(), {"in_memory": True})
    book.set_properties({"created": dt.datetime(2000, 1, 1)})  # The same run gives the same bytes.
    bold = book.add_format({"bold": True, "bottom": 1})
    style = cache(lambda form: book.add_format({"num_format": _excel_format(form)}))
    for name, table in tables.items():
        sheet = book.add_worksheet(name)
        index = [table.index.get_level_values(level) for level in table.index.names if level]
        labels = [(level.name, pd.Series(level), None) for level in index]
        columns = [
            (key, values, _ONE_FORMAT.get(name) or _own_format(name, key))
            for key, values in table.items()
        ]
        for place, (key, values, form) in enumerate(labels + columns):
            heading = ": ".join(key) if isinstance(key, tuple) else str(key)
            sheet.write_string(0, place, heading, bold)
            if values.dtype.kind == "M":
                form = DATE
                values = values.dt.strftime(DATE) if (values < _FIRST_DATE).any() else values
            cells, look = values.tolist(), form and style(form)
            for row in np.flatnonzero(values.notna()).tolist():
                _write(sheet, row + 1, place, cells[row], look)
            texts = (len(value) for value in cells if isinstance(value, str))
            sheet.set_column(place, place, min(max(len(heading), 10, *texts) + 2, 80))
        sheet.freeze_panes(1, len(labels))
    book.close()
    return content.getvalue()


def _write(sheet: Any, row: int, column: int, value: Any, style: Any) -> None:
    """By type: the general `write` would make a formula of =1+1 and a link of a URL."""
    if isinstance(value, pd.Timestamp):
        sheet.write_datetime(row, column, value.to_pydatetime(), style)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int | float) and math.isfinite(value):
        sheet.write_number(row, column, value, style)
    else:
        sheet.write_string(row, column, str(value))
