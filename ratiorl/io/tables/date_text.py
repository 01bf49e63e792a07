"""Reading dates however they are spelt, without guessing between day and month."""

import datetime as dt
import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError
from ratiorl.io.reading import DATE_ORDERS
from ratiorl.io.tables.sessions import session_times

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
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_DECIMAL = re.compile(r"-?\d{1,4}\.0*[1-9]\d*")
_YEAR_DOT_MONTH = re.compile(r"(1[789]|20)\d\d\.(0[1-9]|1[012]?)")  # 2001.1 is October
_PRICE = re.compile(r"-?\d+([.,]\d+)?|\d{1,3}([., ]\d{3})+([.,]\d+)?")
_COMPACT_TIME = re.compile(r"(19|20)\d\d(0\d|1[0-2])[0-3]\d[0-2]\d([0-5]\d){1,2}")
_OFFSET = re.compile(r":\d\d[^:]*?(?:Z|UTC|GMT|([+-])(\d\d?):?(\d\d)?)$")
_RUN_TOGETHER = re.compile(r"(\d\d?)([a-z]{3})(\d\d|\d{4})", re.IGNORECASE)  # 16jan2024
_PERIOD = re.compile(r"(\d{4})[- ]?([mq])(\d\d?)", re.IGNORECASE)  # 2024m1, 2024-Q1


@lru_cache(1024)  # the files of a folder start with the same dates
def is_date(text: str) -> bool:
    """Whether the text is a date in some order of day, month and year."""
    if len(text) >= 60 or (_DECIMAL.fullmatch(text) and not _YEAR_DOT_MONTH.fullmatch(text)):
        return False
    return any(_read(text, order) for order in DATE_ORDERS)


def is_bare_number(text: str) -> bool:
    """Whether a date is written as one number, which only its column can tell from a price."""
    return bool(_NUMBER.fullmatch(text))


def is_spelt_date(text: str) -> bool:
    """Whether the text is a date that could not be a price."""
    return not _PRICE.fullmatch(text) and is_date(text)


def parse_dates(
    cells: pa.ChunkedArray,
    order: str | None,
    *,
    usual_order: str | None = None,
    zone: str | None = None,
    notes: list[str] | None = None,
) -> np.ndarray:
    """Times on each cell's local trading day, with NaT for a cell that is no date.

    `order` is imposed; `usual_order` is used only if the cells leave the order open.
    """
    coded = cells.cast(pa.string()).fill_null("").dictionary_encode().combine_chunks()
    offsets = np.full(len(coded.dictionary), np.timedelta64("NaT", "s"))
    try:  # Arrow reads ISO dates itself
        iso = pc.if_else(pc.equal(coded.dictionary, ""), None, coded.dictionary)
        times = iso.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        texts = [text.strip(' "\t\xa0') for text in coded.dictionary.to_pylist()]
        if (unix := _unix_times(texts)) is not None:
            times, offsets[:] = unix, 0
        else:
            times = _read_all(texts, order or "dmy")
            if order is None and not all(text[:4].isdigit() or not text for text in texts):
                times = _settle_order(texts, times, usual_order)
            offsets[:] = [_offset(text) for text in texts]
    first, last = (np.datetime64(f"{year}") for year in (_YEARS.start, _YEARS.stop))
    times = np.where((times < first) | (times >= last), np.datetime64("NaT", "s"), times)
    times = session_times(times, offsets, zone, [] if notes is None else notes)
    return times[coded.indices.to_numpy()]


def _unix_times(texts: list[str]) -> np.ndarray | None:
    """The times, if the column is Unix time. Those near 1970 are too short to tell alone."""
    numbers = [text for text in texts if is_bare_number(text)]
    if 2 * len(numbers) < sum(map(bool, texts)) or all(map(_COMPACT_TIME.fullmatch, numbers)):
        return None
    sizes = np.abs(np.array(numbers, float))
    if np.median(sizes) < 1e8 and not any(text.startswith("-") for text in numbers):
        return None
    counts = np.array([text if is_bare_number(text) else "nan" for text in texts], float)
    # An exchange may move to a finer unit part-way through a file.
    sizes = np.maximum(np.abs(counts), min(np.median(sizes), 1e11))
    micros = counts * np.select([sizes < 1e10, sizes < 1e14, sizes < 1e17], [1e6, 1e3, 1], 1e-3)
    return np.where(np.abs(micros) < 1e17, micros, np.nan).astype("M8[us]")


def _offset(text: str) -> int | None:
    """The seconds ahead of UTC that a time says it is."""
    if ":" not in text or not (found := _OFFSET.search(text)):
        return None
    sign, hours, minutes = found.groups()
    return int(f"{sign or ''}{3600 * int(hours or 0) + 60 * int(minutes or 0)}")


def _settle_order(texts: list[str], day_first: np.ndarray, usual: str | None) -> np.ndarray:
    readings = {"dmy": day_first, "mdy": _read_all(texts, "mdy"), "ymd": _read_all(texts, "ymd")}
    valid = {order: times[~np.isnat(times)] for order, times in readings.items()}
    most = max(map(len, valid.values()))
    orders = [order for order in readings if len(valid[order]) == most]
    if usual in orders:
        return readings[usual]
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
        elif period := _PERIOD.fullmatch(text):
            month = int(period[3]) * (3 if period[2] in "qQ" else 1)
            date, kind = _from_parts([period[1], str(month)], order)
        elif parts := _PARTS.fullmatch(_WEEKDAY.sub("", text)) or _RUN_TOGETHER.fullmatch(text):
            date, kind = _from_parts([part.lower() for part in parts.groups() if part], order)
        else:
            return None
    except (ValueError, OverflowError):
        return None
    return (date + clock, kind) if date.year in _YEARS else None


def _from_number(text: str) -> tuple[dt.datetime, str]:
    whole, _, fraction = text.partition(".")
    if len(whole) == 5 and whole.isdigit():  # a spreadsheet's serial number
        return dt.datetime(1899, 12, 30) + dt.timedelta(float(text)), "day"
    if _YEAR_DOT_MONTH.fullmatch(text):
        return _from_parts([whole, fraction.ljust(2, "0")], "ymd")
    if fraction.strip("0"):
        raise ValueError(text)
    if _COMPACT_TIME.fullmatch(whole):
        return dt.datetime.strptime(whole.ljust(14, "0"), "%Y%m%d%H%M%S"), "day"
    if len(whole) > 8:  # Unix time, in seconds or a thousandth of them, or finer
        finer = 1000 ** max(0, (len(whole.lstrip("-")) - 9) // 3)
        return dt.datetime(1970, 1, 1) + dt.timedelta(seconds=int(whole) / finer), "unix"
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
