"""Reading dates however they are spelt, without guessing between day and month."""

import datetime as dt
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")

_YEARS = range(1700, 2200)
_TIME = re.compile(
    r"(?:T|,?\s+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([AP]M)?\s*[A-Z]{0,4}(?:[+-][\d:]+)?$",
    re.IGNORECASE,
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*\s+", re.IGNORECASE)
_PARTS = re.compile(r"(\w+?)(?:st|nd|rd|th)?[-/., ]+(?:(\w+?)(?:st|nd|rd|th)?[-/., ]+)?(\w+)\.?")
_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {
    name[:length]: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], start=1)
    for length in (3, 4, 9)
}
_NUMBER = re.compile(r"\d+(\.\d+)?")


def is_date(text: str) -> bool:
    """Whether the text is a date in some order of day, month and year."""
    return len(text) < 60 and any(_read(text, order) for order in DATE_ORDERS)


def is_bare_number(text: str) -> bool:
    """Whether a date is written as one number, which only its column can tell from a price."""
    return bool(_NUMBER.fullmatch(text))


def parse_dates(cells: pa.ChunkedArray, order: str | None) -> np.ndarray:
    """Local wall-clock times, with NaT for a cell that is no date."""
    coded = cells.cast(pa.string()).fill_null("").dictionary_encode().combine_chunks()
    with suppress(pa.ArrowInvalid):  # Arrow reads ISO dates itself
        iso = pc.if_else(pc.equal(coded.dictionary, ""), None, coded.dictionary)
        times = iso.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
        outside = (times < np.datetime64(f"{_YEARS.start}")) | (
            times >= np.datetime64(f"{_YEARS.stop}")
        )
        return np.where(outside, np.datetime64("NaT", "s"), times)[coded.indices.to_numpy()]
    texts = [text.strip(' "\t\xa0') for text in coded.dictionary.to_pylist()]
    times = _read_all(texts, order or "dmy")
    if order is None and not all(text[:4].isdigit() or not text for text in texts):
        times = _settle_order(texts, times)
    return times[coded.indices.to_numpy()]


def _settle_order(texts: list[str], day_first: np.ndarray) -> np.ndarray:
    readings = {"dmy": day_first, "mdy": _read_all(texts, "mdy"), "ymd": _read_all(texts, "ymd")}
    valid = {order: times[~np.isnat(times)] for order, times in readings.items()}
    most = max(map(len, valid.values()))
    orders = [order for order in readings if len(valid[order]) == most]
    # Nearly any 31/01/24 is also a year-first date, but one that scatters the rows over decades.
    if most and "ymd" in orders[1:] and np.ptp(valid["ymd"]) >= np.ptp(valid[orders[0]]):
        orders.remove("ymd")
    first, last = readings[orders[0]], readings[orders[-1]]
    differ = np.flatnonzero((first != last) & ~np.isnat(first) & ~np.isnat(last))
    if len(differ):
        one, other = (times[differ[0]].astype("M8[D]") for times in (first, last))
        raise InputError(
            f"The date {texts[differ[0]]} could be {one} or {other}, and no other row settles it. "
            f"Say which with --date-order {orders[0]} or --date-order {orders[-1]}."
        )
    return first


def _read_all(texts: list[str], order: str) -> np.ndarray:
    found = [_read(text, order) for text in texts]
    # A stray 2024 among days is a broken cell, not the end of that year.
    kind = next((reading[1] for reading in found if reading), None)
    times = [reading[0] if reading and reading[1] == kind else None for reading in found]
    return pa.array(times, pa.timestamp("us")).to_numpy(zero_copy_only=False)


def _read(text: str, order: str) -> tuple[dt.datetime, str] | None:
    """The time that the text stands for, and whether it names a day, a month or a year."""
    try:
        clock = dt.timedelta()
        if ":" in text and (time := _TIME.search(text)):
            hour, minute, second, half = time.groups()
            hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
            clock = dt.timedelta(hours=hours, minutes=int(minute), seconds=int(second or 0))
            text = text[: time.start()]
        if is_bare_number(text):
            date, kind = _from_number(text)
        elif parts := _PARTS.fullmatch(_WEEKDAY.sub("", text)):
            date, kind = _from_parts([part.lower() for part in parts.groups() if part], order)
        else:
            return None
    except (ValueError, OverflowError):
        return None
    return (date + clock, kind) if date.year in _YEARS else None


def _from_number(text: str) -> tuple[dt.datetime, str]:
    whole, _, fraction = text.partition(".")
    if len(whole) == 5:  # a spreadsheet's serial number
        return dt.datetime(1899, 12, 30) + dt.timedelta(float(text)), "day"
    if fraction.strip("0"):
        raise ValueError(text)
    if len(whole) in (9, 10, 12, 13):  # Unix time, in seconds or milliseconds
        seconds = int(whole) / (1000 if len(whole) > 10 else 1)
        return dt.datetime(1970, 1, 1) + dt.timedelta(seconds=seconds), "day"
    if len(whole) == 4:
        return dt.datetime(int(whole), 12, 31), "year"
    if len(whole) in (6, 8):
        return _from_parts([part for part in (whole[:4], whole[4:6], whole[6:]) if part], "ymd")
    raise ValueError(text)


def _from_parts(parts: list[str], order: str) -> tuple[dt.datetime, str]:
    year_first = len(parts[0]) == 4 and parts[0].isdigit()
    if len(parts) == 2:
        year, month = parts if year_first else parts[::-1]
        late = dt.datetime(int(year), _MONTHS.get(month) or int(month), 28) + dt.timedelta(4)
        return late - dt.timedelta(late.day), "month"
    if year_first:
        order = "ymd"
    elif parts[0] in _MONTHS:
        order = "mdy"
    elif parts[1] in _MONTHS and (order == "mdy" or len(parts[2]) == 4):
        order = "dmy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    number = int(year)
    if len(year) == 2:  # history lies in the past
        number += 2000 if 2000 + number <= dt.date.today().year + 1 else 1900
    return dt.datetime(number, _MONTHS.get(month) or int(month), int(day)), "day"
