"""The dates of a history: checking them, and measuring how often they come."""

import datetime as dt
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, quoted

DAYS_PER_YEAR = 365.25
GRACE_DAYS = 14  # the longest pause in prices that is still a holiday
WEEKEND_DAYS, MONTH_DAYS = 4, 26  # the longest daily period, and the shortest monthly one
_HOLIDAY_DAYS = 7
_FEWEST_PERIODS = 12  # that can show two tables to be out of step

Dates: TypeAlias = pd.Index | np.ndarray  # An array may hold `day_numbers`.


def check_dates(index: pd.Index) -> pd.DatetimeIndex:
    """Unique, zone-free local dates, in the order given."""
    stamps = local_times(index)
    if stamps.hasnans:
        raise InputError(f"Row {stamps.isna().argmax() + 1} has no date. Give it one or remove it.")
    dates = pd.DatetimeIndex(stamps.to_numpy().astype("M8[D]").astype("M8[us]"), name="date")
    if dates.has_duplicates:
        date = dates[dates.duplicated()][0]
        if stamps[dates == date].nunique() > 1:
            raise InputError(
                f"{date.date()} has rows at several times of day. Intraday prices are not "
                "supported: keep each day's last price."
            )
        raise InputError(f"The date {date.date()} appears more than once. Keep one row per date.")
    return dates


def local_times(index: pd.Index) -> pd.DatetimeIndex:
    """The index as wall-clock times. Converting zones instead would move Asian dates a day back."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp(how="end").normalize()
    if isinstance(index, pd.DatetimeIndex):
        return index.tz_localize(None)
    try:
        return pd.DatetimeIndex([_local_time(label) for label in index])
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The index must hold dates, but it starts with {index[0]!r}. Set the dates as the "
            "index, or let rr.read_prices(frame) find them."
        ) from error


def as_date(value: Any, name: str) -> pd.Timestamp:
    """The date given for the setting `name`. Text must be year first: 01/02/2024 is ambiguous."""
    try:
        date = pd.Timestamp(_local_time(value))
    except (TypeError, ValueError):
        date = pd.NaT
    if date is pd.NaT:
        raise InputError(f"{name} must be a date such as 2024-12-31, not {quoted(value)}.")
    return date.normalize()


def day_numbers(dates: Dates) -> np.ndarray:
    """Days since 1970."""
    return np.asarray(dates).astype("M8[D]").astype(np.int64)


def usual_gap(days: np.ndarray) -> float:
    """The median days from one row to the next."""
    return float(np.median(np.diff(days))) if len(days) > 1 else 1.0


def period_ends(days: np.ndarray) -> np.ndarray:
    """The dates, but months, quarters or years that are all dated on their first day, on their
    last: such a date names its period, as in Yahoo's and FRED's monthly tables."""
    if (gap := usual_gap(days)) < MONTH_DAYS:
        return days
    months = days.astype("M8[D]").astype("M8[M]")
    if (opens := days == day_numbers(months)).mean() < 0.9:
        return days
    ends = day_numbers(months + np.timedelta64(_months_in(gap), "M")) - 1
    ends[:-1] = np.minimum(ends[:-1], days[1:] - 1)
    return np.where(opens, ends, days)


def latest_rows(dated: np.ndarray, days: np.ndarray) -> np.ndarray:
    """For each row of the prices, on `days`, the latest row of a table that is `dated`, or -1.

    Tables of the same weeks, months, quarters or years are matched by period, whichever of its
    days each is dated on. Any others are matched by date.
    """
    gap = usual_gap(days)
    if gap > WEEKEND_DAYS and 0.8 < usual_gap(dated) / gap < 1.25:
        periods = _periods(dated, gap), _periods(days, gap)
        # Two rows in one period are no table of periods, but for a last one that is unfinished.
        if all(np.diff(each)[:-1].all() for each in periods):
            rows = periods[0].searchsorted(periods[1], "right") - 1
            return np.where(np.isin(days, dated), dated.searchsorted(days), rows)
    return dated.searchsorted(period_ends(days), "right") - 1


def common_periods(*tables: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """For tables of levels on these days: the ends of the slowest one's periods, each table's row
    at each end, and whether all of them cover the whole of the period from one end to the next."""
    gaps, closes = [usual_gap(days) for days in tables], [period_ends(days) for days in tables]
    daily = max(gaps) <= WEEKEND_DAYS
    ends = reduce(np.intersect1d, closes) if daily else closes[int(np.argmax(gaps))]
    found, whole = [], np.ones(max(len(ends) - 1, 0), bool)
    for days, gap in zip(closes, gaps, strict=True):
        found.append(rows := latest_rows(days, ends))
        # A period may end on a holiday, but not after a table does.
        covered = (rows >= 0) & (np.abs(ends - days[rows]) <= _HOLIDAY_DAYS)
        covered &= ends < days[-1] + WEEKEND_DAYS
        holes = np.cumsum(np.diff(days, prepend=days[0]) > max(GRACE_DAYS, 1.5 * gap))[rows]
        whole &= covered[:-1] & covered[1:] & (np.diff(rows) > 0) & (np.diff(holes) == 0)
    return ends, found, whole


def out_of_step(returns: np.ndarray, market: np.ndarray) -> str:
    """Whether returns move with the market's "previous" or "next" row more than with their own.

    Dates cannot show whether a Monday is that day's close or names its week, but the moves can.
    """
    if len(returns) < _FEWEST_PERIODS:
        return ""
    with np.errstate(invalid="ignore", divide="ignore"):
        links = [np.corrcoef(returns[1:-1], np.roll(market, k)[1:-1])[0, 1] for k in (0, 1, -1)]
        together, late, early = np.arctanh(np.abs(links).clip(max=0.999))  # Fisher's z
    if max(late, early) > together + 0.1 + 3 / np.sqrt(len(returns) - 5):
        return "previous" if late > early else "next"
    return ""


def same_period(first: np.ndarray, second: np.ndarray, gap: float) -> np.ndarray:
    """Whether two days share a period, of rows that are `gap` days apart."""
    return _periods(first, gap) == _periods(second, gap)


def _months_in(gap: float) -> int:
    return round(gap * 12 / DAYS_PER_YEAR)


def _periods(days: np.ndarray, gap: float) -> np.ndarray:
    """The number of each day's period: itself, its week from Monday, its month, quarter or year."""
    if gap <= WEEKEND_DAYS:
        return days
    if gap < MONTH_DAYS:
        return (days + 3) // 7
    return days.astype("M8[D]").astype("M8[M]").astype(np.int64) // _months_in(gap)


def periods_per_year(dates: Dates) -> float:
    """Rows a year, as measured. Within 2% of 252, 365, 52, 12, 4 or 1, it is that number."""
    if len(dates) < 2:
        raise InputError("At least two dates are needed to tell how often prices come.")
    first, last = day_numbers(np.asarray(dates)[:: len(dates) - 1]).tolist()
    steps, span = len(dates) - 1, last - first
    # A few days of slack let a short window start or end beside a weekend or a short month.
    if span > 4 * steps:
        standards = [(52, 1), (12, 3), (4, 3), (1, 3)]
    elif span == steps and not np.is_busday(np.asarray(dates[:7]).astype("M8[D]")).all():
        return 365.0
    else:
        standards = [(252, 5), (365, 0)]
    for standard, slack in standards:
        if abs(span - steps * DAYS_PER_YEAR / standard) <= 0.02 * span + slack:
            return float(standard)
    return steps * DAYS_PER_YEAR / span


def period_before(dates: pd.DatetimeIndex) -> pd.Timestamp:
    """The date on which the period that ends at `dates[0]` began."""
    first = dates[0]
    gap = int(usual_gap(day_numbers(dates)))
    if gap >= 28:
        months = round(gap * 12 / DAYS_PER_YEAR)
        start = first - pd.DateOffset(months=months)
        return start + pd.offsets.MonthEnd(0) if first.is_month_end else start
    if gap <= 4 and (dates.day_of_week < 5).all():
        return first - pd.offsets.BDay()
    return first - pd.Timedelta(days=gap)


def _local_time(label: Any) -> Any:
    if isinstance(label, str):
        label = dt.datetime.fromisoformat(label)
    if not isinstance(label, dt.date | np.datetime64):
        raise TypeError(label)
    return label.replace(tzinfo=None) if isinstance(label, dt.datetime) else label
