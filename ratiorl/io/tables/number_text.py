"""Reading numbers however they are spelt, without guessing the decimal mark."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError

_MISSING = ["", ".", "-", "--", "–", "—", "na", "n/a", "n.a.", "#n/a", "#n/a n/a", "nan", "nd"]
_MISSING += ["null", "none", "<na>"]
_CODE = r"^[A-Z]{3} | [A-Z]{3}$| ?(?:zł|kr)$"
_CURRENCY = r"^[A-Z]{0,2}\p{Sc}|\p{Sc}|" + _CODE
_NUMBER = re.compile(r"[-+−(]?\W?\s?[-+]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?\W?\)?|[A-Z]+\$.*\d")
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}
_EITHER_WAY = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"


def is_number(text: str) -> bool:
    """Whether a cell looks like a number under either decimal mark."""
    return bool(_NUMBER.fullmatch(text) or _NUMBER.fullmatch(re.sub(_CODE, "", text)))


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def is_flag(text: str) -> bool:
    return text.lower() in ("true", "false")


def is_text(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_string(cells.type)


def mark_shown(samples: Iterable[pa.Array | pa.ChunkedArray]) -> str | None:
    """The decimal mark, from the first sample with numbers that can be read only one way."""
    for cells in filter(is_text, samples):
        cells = cells.filter(pc.invert(pc.match_substring_regex(cells, _EITHER_WAY)))
        votes = {name: _count(cells, _only_with(*marks)) for name, marks in _MARKS.items()}
        if max(votes.values()) > 0:
            return max(votes, key=lambda name: votes[name])
    return None


def refuse_either_way(cells: pa.ChunkedArray, line_of: Callable[[int], str]) -> None:
    """Stop at a number such as 1.234, where nothing in the file shows the decimal mark."""
    if is_text(cells):
        row = pc.index(pc.match_substring_regex(cells, _EITHER_WAY), True).as_py()
        if row >= 0:
            raise InputError(
                f"The mark in {cells[row].as_py().strip()} ({line_of(row)}) could be for decimals "
                "or thousands. Name the decimal mark with --decimal point or --decimal comma."
            )


def plain_numbers(cells: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    """The cells as floats if nothing about them needs reading, or else as they are."""
    if cells.type != pa.float64() and (decimal == "point" or not is_text(cells)):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64(), safe=False)
    return cells


def flags_as_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells with 1 for true and 0 for false."""
    if is_text(cells):
        cells = pc.replace_substring_regex(cells, r"(?i)^\s*(true|yes|y|wahr)\s*$", "1")
        cells = pc.replace_substring_regex(cells, r"(?i)^\s*(false|no|n|falsch)\s*$", "0")
    return cells


def currency_marks(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The currency sign or code in each cell, with nulls for none."""
    text = pc.utf8_trim(pc.utf8_normalize(cells, "NFKC"), ' "\t()')
    found = pc.extract_regex(text, f"(?P<mark>{_CURRENCY})")
    return pc.struct_field(found, "mark")


def parse_numbers(
    cells: pa.ChunkedArray, decimal: str, percent: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, NaN where there is none, and the rows that hold some other text.

    `percent` lets a number end in a percent sign, and is what 1% is read as.
    """
    cells = plain_numbers(cells, decimal)
    if not is_text(cells):
        return cells.to_numpy(), np.empty(0, int)
    mark, group = _MARKS[decimal]
    text = pc.utf8_trim(pc.utf8_normalize(cells, "NFKC"), ' "\t')
    missing = pc.is_in(pc.utf8_lower(text), pa.array([*_MISSING, None]))
    signed = pc.ends_with(text, "%").fill_null(False).to_numpy()
    text = pc.replace_substring_regex(text, rf"{_CURRENCY}{'|%$' if percent else ''}", "")
    text = pc.utf8_trim_whitespace(text)
    text = pc.replace_substring_regex(text, r"^\((.*)\)$|^−(.*)|^(.*\d)-$", r"-\1\2\3")
    groups = rf"[{group}'’ ]"
    whole = rf"\d+|[1-9]\d{{0,2}}({groups}\d{{2,3}})*{groups}\d{{3}}"  # lakhs group in twos
    valid = pc.match_substring_regex(
        text, rf"^[-+]?(({whole})({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$"
    )
    text = pc.replace_substring(pc.replace_substring_regex(text, groups, ""), ",", ".")
    numbers = pc.if_else(valid, text, None).cast(pa.float64()).to_numpy()
    if percent and signed.any():
        numbers = np.where(signed, numbers / (1 / percent), numbers)
    return numbers, np.flatnonzero(np.isnan(numbers) & ~missing.to_numpy())


def _only_with(mark: str, group: str) -> str:
    """A pattern for numbers with decimals after `mark`, or with `group` twice."""
    number = (
        rf"[\d{group}'’\pZ]*{mark}\d+([eE][-+]?\d+)?|\d{{1,3}}({group}\d{{2,3}})+{group}\d{{3}}"
    )
    return rf"^[^\d.,]{{0,5}}({number})[^\d.,]{{0,5}}$"


def _count(cells: pa.Array | pa.ChunkedArray, pattern: str) -> int:
    return pc.sum(pc.match_substring_regex(cells, pattern), min_count=0).as_py()
