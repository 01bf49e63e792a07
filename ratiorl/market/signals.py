"""Outside signals, and the day on which each of their values became known."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from ratiorl.checks import check_count
from ratiorl.errors import InputError, counted, quoted
from ratiorl.market.dates import (
    DAYS_PER_YEAR,
    MONTH_DAYS,
    WEEKEND_DAYS,
    day_numbers,
    period_ends,
    usual_gap,
)

_NEVER = np.iinfo(np.int32).max
_STALE_DAYS = 14
_RECENT_GAPS = 5

Delay: TypeAlias = int | pd.Timedelta


def as_delay(name: str, delay: Any) -> Delay:
    """A number of the signal's own periods, or a length of time such as "45 days"."""
    if isinstance(delay, str) and delay.strip().isdecimal():
        delay = int(delay)
    if not isinstance(delay, str) and not hasattr(delay, "days"):
        check_count(f"The delay of {name}", delay, 0)
        return int(delay)
    try:
        length = pd.Timedelta(delay.replace("d", "D", 1) if str(delay)[-1] == "d" else delay)
    except (ValueError, IndexError):
        length = pd.NaT
    if length is pd.NaT or length < pd.Timedelta(0) or length != length.floor("D"):
        raise InputError(
            f"The delay of {name} must be a number of its periods, or days such as '45 days', "
            f"not {quoted(delay)}."
        )
    return length


def plain_delay(delay: Delay) -> int | str:
    """A delay as a file keeps it, and as `as_delay` reads it."""
    return delay if isinstance(delay, int) else f"{delay.days} days"


def _periods(days: np.ndarray) -> np.ndarray:
    """Each observation's period in days, judged by the gaps up to it."""
    gaps = np.diff(days) if len(days) > 1 else np.ones(1, int)
    recent = sliding_window_view(np.r_[[gaps[0]] * _RECENT_GAPS, gaps], _RECENT_GAPS)
    return np.sort(recent[: len(days)], axis=1)[:, _RECENT_GAPS // 2]


def _months(periods: np.ndarray) -> np.ndarray:
    return np.round(periods * 12 / DAYS_PER_YEAR).astype("m8[M]")


def _period_ends(days: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """The dates, but a month or longer that is dated on its first day, as FRED's are, on its last.

    A month's first trading day is often the 1st too, so nearly all dates so far must be.
    """
    month = days.astype("M8[D]").astype("M8[M]")
    first = days == day_numbers(month)
    nearly_all = first.cumsum() >= 0.9 * np.arange(1, len(days) + 1)
    opens = first & nearly_all & (periods >= MONTH_DAYS)
    return np.where(opens, day_numbers(month + _months(periods)) - 1, days)


def _known_on(days: np.ndarray, periods: np.ndarray, delay: Delay) -> np.ndarray:
    if not delay:  # The one way to say that the dates are those on which the values came out.
        return days
    days = _period_ends(days, periods)
    if isinstance(delay, pd.Timedelta):
        return np.maximum.accumulate(days + delay.days)
    dates, day = days.astype("M8[D]"), np.timedelta64(1, "D")
    month = dates.astype("M8[M]")
    later = month + _months(periods) * delay
    month_end = (later + np.timedelta64(1, "M")).astype("M8[D]") - day
    same_day = np.minimum(later.astype("M8[D]") + (dates - month.astype("M8[D]")), month_end)
    # A month's last trading day stands for its end.
    ends_month = np.busday_offset(dates, 1, "backward").astype("M8[M]") > month
    monthly = np.where(ends_month, np.busday_offset(month_end, 0, "backward"), same_day)
    daily = (np.busday_offset(dates, delay - 1, "forward") if delay > 1 else dates) + day
    shorter = np.where(periods <= WEEKEND_DAYS, daily, dates + periods * delay * day)
    known = np.where(periods >= MONTH_DAYS, monthly, shorter)
    return np.maximum.accumulate(known.astype(np.int64))


@dataclass(frozen=True, eq=False)
class Signal:
    """A Series for the market, or a frame with a column for each asset."""

    table: pd.Series | pd.DataFrame
    delay: Delay

    @cached_property
    def _values(self) -> np.ndarray:
        return self.table.to_numpy().reshape(len(self.table), -1)

    @cached_property
    def _calendars(self) -> list[tuple[np.ndarray, ...]]:
        """For columns with values on the same rows: the rows, the columns, and the days on which
        each value is known and goes stale."""
        days, given = day_numbers(self.table.index), ~np.isnan(self._values.T)
        alike: dict[bytes, list[int]] = {}
        for column in np.flatnonzero(given.any(axis=1)).tolist():
            alike.setdefault(given[column].tobytes(), []).append(column)
        calendars: list[tuple[np.ndarray, ...]] = []
        for columns in alike.values():
            rows = np.flatnonzero(given[columns[0]])
            periods = _periods(days[rows])
            known = _known_on(days[rows], periods, self.delay)
            calendars.append(
                (rows, np.array(columns), known, known + np.maximum(2 * periods, _STALE_DAYS))
            )
        return calendars

    @cached_property
    def _known(self) -> np.ndarray:
        known = np.full(self._values.shape, _NEVER, np.int32)
        for rows, columns, days, _ in self._calendars:
            known[np.ix_(rows, columns)] = days[:, None]
        return known

    def wait(self) -> str:
        """When a value is first used, in words, judged by the column with the most values."""
        given = ~np.isnan(self._values)
        days = day_numbers(self.table.index)[given[:, given.sum(axis=0).argmax()]]
        periods = _periods(days)
        moved = (_period_ends(days, periods) > days)[-1:].any()
        if not self.delay:
            early = ", before the period that it opens has passed" if moved else ""
            return f"on its own date{early}"
        period = int(np.median(periods)) if len(days) else 1
        if isinstance(self.delay, pd.Timedelta):
            count, unit = self.delay.days, "day"
        elif period >= MONTH_DAYS:
            count, unit = self.delay * round(period * 12 / DAYS_PER_YEAR), "month"
        elif period > WEEKEND_DAYS:
            count, unit = self.delay * period, "day"
        else:
            count, unit = self.delay, "trading day"
        since = "the end of the period that its date opens" if moved else "its date"
        return f"{counted(count, unit)} after {since}"

    def misses_its_close(self, trading_days: np.ndarray) -> int:
        """How many weekly or slower values with no delay are dated on a weekend without prices.

        A decision at Friday's close is then made on the period before's value.
        """
        days = day_numbers(self.table.dropna(how="all").index)
        if self.delay or usual_gap(days) <= WEEKEND_DAYS:
            return 0
        closes = trading_days[np.maximum(trading_days.searchsorted(days, "right") - 1, 0)]
        weekend = ~np.is_busday(days.astype("M8[D]")) & np.isin(days - closes, (1, 2))
        return int((weekend & (period_ends(days) == days)).sum())

    def on(self, days: np.ndarray) -> np.ndarray:
        """The latest value known on each day, or NaN where there is none or it is stale."""
        found = np.full((len(days), self._values.shape[1]), np.nan)
        for rows, columns, known, stale in self._calendars:
            latest = np.searchsorted(known, days, "right") - 1
            live = np.flatnonzero((latest >= 0) & (days <= stale[latest]))
            found[np.ix_(live, columns)] = self._values[np.ix_(rows[latest[live]], columns)]
        return found if self.table.ndim == 2 else found[:, 0]

    def dated(self, day: int) -> np.ndarray:
        """The date of each value that `on` gives for that day, or NaT."""
        found, days = np.full(self._values.shape[1], "NaT", "M8[D]"), day_numbers(self.table.index)
        for rows, columns, known, stale in self._calendars:
            latest = np.searchsorted(known, day, "right") - 1
            if latest >= 0 and day <= stale[latest]:
                found[columns] = days[rows[latest]]
        return found

    def known_by(self, day: int) -> pd.Series | pd.DataFrame:
        """A copy of the values that were known on that day, under their own dates.

        Assets may report on different dates, so each one's value is carried until it is stale.
        """
        known = self._known <= day
        rows = np.flatnonzero(known.any(axis=1))
        values, dates = np.where(known[rows], self._values[rows], np.nan), self.table.index[rows]
        if self.table.ndim == 1:
            return pd.Series(values[:, 0], dates, name=self.table.name)
        table = pd.DataFrame(values, dates, self.table.columns).ffill()
        if len(rows):
            table.iloc[-1] = np.where(np.isnan(values[-1]), self.on(np.array([day]))[0], values[-1])
        return table
