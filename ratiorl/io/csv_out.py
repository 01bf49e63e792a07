"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Text that already starts with apostrophes gets one more, so that reading undoes it exactly.
_FORMULA = r"'*\s*[=+\-@]"
_ESCAPED = re.compile(f"'({_FORMULA})")
_CELLS_AT_ONCE = 200_000


def to_csv(frame: pd.DataFrame | pd.Series, index: bool = True) -> bytes:
    """The table as CSV in UTF-8, at full precision. Text that could be a formula gets an
    apostrophe."""
    table = frame.to_frame() if isinstance(frame, pd.Series) else frame
    levels = [table.index.get_level_values(i) for i in range(table.index.nlevels)] if index else []
    names = [level.name or "" for level in levels] + list(table.columns)
    columns = [_arrow(pd.Series(level)) for level in levels]
    columns += [_arrow(column) for _, column in table.items()]
    lines = [",".join(_as_text(pa.array(map(str, names), pa.string())).to_pylist()).encode()]
    rows = max(1, _CELLS_AT_ONCE // max(len(columns), 1))
    for start in range(0, len(table), rows):
        cells = [column[start : start + rows].cast(pa.string()) for column in columns]
        some = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        lines.append(
            pc.binary_join(pa.ListArray.from_arrays([0, len(some)], some), "\n")[0].as_buffer()
        )
    return b"\n".join([*lines, b""])


def unescape(name: str) -> str:
    """A name as it was before `to_csv` guarded it."""
    return name[1:] if _ESCAPED.match(name) else name


def _arrow(column: pd.Series) -> pa.Array:
    """Numbers as they are, and anything else as the text of its cell."""
    if column.dtype.kind in "iuf":
        return pa.array(column.array, from_pandas=True)
    if column.dtype == object:  # numbers among text stay numbers: -1.5 is no formula
        numbers = column.map(lambda cell: pd.api.types.is_number(cell) and pd.notna(cell))
        text = _as_text(pa.array(column.astype(str).tolist(), pa.string(), from_pandas=True))
        cells = zip(column, numbers, text.to_pylist(), strict=True)
        return pa.array([str(cell) if number else own for cell, number, own in cells], pa.string())
    codes, distinct = column.factorize(use_na_sentinel=False)  # Dates and names repeat.
    return _as_text(pa.array(distinct.astype(str).tolist(), pa.string(), from_pandas=True)).take(
        codes
    )


def _as_text(values: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(values, f"^({_FORMULA})", r"'\1")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    # Semicolons and tabs too: a spreadsheet in another locale would start a new cell there.
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)
