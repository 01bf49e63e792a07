"""Reading a long history of stocks, bonds, bills and inflation, for a plan's cohorts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiorl.errors import InputError, listed
from ratiorl.io.reading import Reading
from ratiorl.io.tables.headings import usual_spellings
from ratiorl.io.tables.number_text import parse_numbers
from ratiorl.io.tables.opening import open_table
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import Table, uneven_row
from ratiorl.planner.history import LAYOUT, RETURNS


def read_history(path: Path, reading: Reading) -> pd.DataFrame:
    """The table that `Plan.cohorts` takes. Rows with no returns, such as remarks, are left out."""
    spelling = Spelling(reading.date_order, reading.decimal, binding=False)
    with open_table(path.expanduser(), None, reading.encoding) as table:
        start, clock, places = _header(table)
        cells = dict(zip(places, table.columns([*places.values()], start), strict=True))
        decimal = spelling.decimal_mark(table, [cells[name] for name in RETURNS], start)
        read = {name: parse_numbers(cells[name], decimal, percent=0.01) for name in RETURNS}
        rows = pd.DataFrame({name: numbers for name, (numbers, _) in read.items()})
        has_returns = rows.notna().any(axis=1)
        if clock == "date":
            rows[clock] = spelling.times(table, cells[clock]).astype("M8[D]")
        else:
            rows[clock] = parse_numbers(cells[clock], decimal)[0]
        is_dated = rows[clock].notna().to_numpy()

        width = max(i for i, name in enumerate(table.head[start - 1]) if name) + 1
        for row, found in table.uneven.items():
            is_wrong = len(found) < width or any(cell.strip() for cell in found[width:])
            if is_wrong and row >= start and is_dated[row - start]:
                raise uneven_row(table.line(row), len(found), width)
        unread = {name: words[is_dated[words]] for name, (_, words) in read.items()}
        for name, wrong in (unread | {clock: np.flatnonzero(has_returns & ~is_dated)}).items():
            for row in wrong.tolist():
                raise InputError(
                    f"On {table.line(start + row)}, {name} is {cells[name][row].as_py() or ''!r}, "
                    "which cannot be read. Correct it, or remove that row."
                )
        if "country" in cells:
            names = cells["country"].cast(pa.string()).fill_null("").to_pylist()
            rows["country"] = usual_spellings([name.strip() for name in names])
    return rows[has_returns].reset_index(drop=True)


def _header(table: Table) -> tuple[int, str, dict[str, int]]:
    """The row below the headings, the name of the column of times, and where each column is."""
    lines = [[cell.lower() for cell in row] for row in table.head]
    names = max(lines, key=lambda row: len({*row} & {*RETURNS}), default=[])
    clock = "date" if "date" in names else "year"
    if missing := [name for name in (clock, *RETURNS) if name not in names]:
        raise InputError(f"The history has no column {listed(missing)}. {LAYOUT}")
    wanted = [name for name in ("country", clock, *RETURNS) if name in names]
    if repeated := [name for name in wanted if names.count(name) > 1]:
        raise InputError(f"Two columns are headed {listed(repeated)}. Keep one.")
    return lines.index(names) + 1, clock, {name: names.index(name) for name in wanted}
