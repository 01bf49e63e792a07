"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Text that already starts with apostrophes gets one more, so that reading undoes it exactly.
_FORMULA = r"'*\s*[=+\-@]"
_ESCAPED = re.compile(f"'({_FORMULA})")
_CELLS_AT_ONCE = 2_000_000


def to_csv(frame: pd.DataFrame | pd.Series, index: bool = True) -> str:
    """The table as CSV, at full precision. Text that could be a formula gets an apostrophe."""
    table = frame.to_frame() if isinstance(frame, pd.Series) else frame
    levels = [table.index.get_level_values(i) for i in range(table.index.nlevels)] if index else []
    names = [level.name or "" for level in levels] + list(table.columns)
    columns = [_arrow(pd.Series(level)) for level in levels]
    columns += [_arrow(column) for _, column in table.items()]
    lines = [",".join(_cells(pa.array(map(str, names), pa.string())).to_pylist())]
    rows = max(1, _CELLS_AT_ONCE // max(len(columns), 1))
    for start in range(0, len(table), rows):
        cells = [_cells(column[start : start + rows]) for column in columns]
        lines += pc.binary_join_element_wise(*cells, ",", null_handling="replace").to_pylist()
    return "\n".join([*lines, ""])


def unescape(name: str) -> str:
    """A name as it was before `to_csv` guarded it."""
    return name[1:] if _ESCAPED.match(name) else name


def _arrow(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column, from_pandas=True)
    if column.dtype == object:  # numbers among text stay numbers: -1.5 is no formula
        numbers = column.map(lambda cell: pd.api.types.is_number(cell) and pd.notna(cell))
        if numbers.any():
            text = _cells(_arrow(column.astype(str))).to_pylist()
            cells = [str(c) if n else t for c, n, t in zip(column, numbers, text, strict=True)]
            return pa.array(cells, pa.string()).cast(pa.binary())
    return pa.array(column.astype(str), from_pandas=True).cast(pa.string())


def _cells(values: pa.Array) -> pa.Array:
    if not pa.types.is_string(values.type):
        return values.cast(pa.string())
    text = pc.replace_substring_regex(values, f"^({_FORMULA})", r"'\1")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    # Semicolons and tabs too: a spreadsheet in another locale would start a new cell there.
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)
