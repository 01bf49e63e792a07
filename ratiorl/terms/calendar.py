"""When strategies trade and refit, and when money comes and goes."""

import numpy as np
import pandas as pd

from ratiorl.errors import InputError
from ratiorl.market.dates import as_date, day_numbers, local_times
from ratiorl.terms.options import WalkOptions

WARMUP_YEARS = 4


def period_starts(dates: pd.DatetimeIndex, period: str) -> np.ndarray:
    """The first row of each day, week, month, quarter or year; for "never", of them all."""
    if period in ("daily", "weekly", "never"):
        days = day_numbers(dates)
        labels = {"daily": days, "weekly": (days + 3) // 7, "never": 0 * days}[period]
    else:
        months = np.asarray(dates).astype("M8[M]").astype(np.int64)
        labels = months // {"monthly": 1, "quarterly": 3, "yearly": 12}[period]
    return np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])


def trade_rows(
    dates: pd.DatetimeIndex, rebalance: str, lag: int, options: WalkOptions
) -> np.ndarray:
    """Each period's first row, or the one `offset` rows later, from the end of the warm-up on.

    With `start`, the first trade is on that date whatever the period.
    """
    rows, warmup = period_starts(dates, rebalance) + options.offset, options.warmup
    span = f"The prices run from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d} ({len(dates)} rows)"
    if options.start is not None:
        date = as_date(options.start, "start (--start)")
        first = int(dates.searchsorted(date))
        if first < max(lag, warmup or 0) or first >= len(dates) - 1:
            raise InputError(
                f"{span}, so trading cannot start on {date:%Y-%m-%d}. The start (--start) is the "
                "first trading date: it needs earlier prices to decide on, and later ones to earn."
            )
        rows = np.r_[first, rows[rows > first]]
    elif warmup is None:
        ready = dates.searchsorted(dates[0] + pd.DateOffset(years=WARMUP_YEARS))
        rows = rows[rows >= max(ready, lag)]
    else:
        rows = rows[rows >= max(warmup, lag)]
    rows = rows[rows < len(dates)]
    if not rows.size or rows[0] >= len(dates) - 1:
        wait = f"{WARMUP_YEARS} years" if warmup is None else f"{warmup} rows"
        raise InputError(
            f"{span}: too short a history for a warm-up of {wait}, a lag of {lag} and a "
            "trade. Give more history, or a shorter warm-up (--warmup ROWS or --start DATE)."
        )
    return rows


def flows_by_row(dates: pd.DatetimeIndex, first: int, options: WalkOptions) -> np.ndarray:
    """The net amount paid in at each row's close. A flow on a day with no row comes at the next.

    Monthly amounts come at the start of each month after that of the first trade.
    """
    flows = np.zeros(len(dates))
    if monthly := options.deposit - options.withdraw:
        months = np.asarray(dates[first:]).astype("M8[M]").astype(np.int64)
        flows[first + 1 :] = monthly * np.diff(months)
    if options.flows is not None:
        days, amounts = _dated_amounts(options.flows)
        if (outside := (days < dates[first]) | (days > dates[-1])).any():
            raise InputError(
                f"The flow on {days[outside][0]:%Y-%m-%d} is outside the run, which trades from "
                f"{dates[first]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}. Remove it, or change --start or "
                "--end."
            )
        np.add.at(flows, dates.searchsorted(days), amounts)
    return flows


def _dated_amounts(flows: object) -> tuple[pd.DatetimeIndex, np.ndarray]:
    if isinstance(flows, pd.DataFrame) and flows.shape[1] == 1:
        flows = flows.iloc[:, 0]
    if not isinstance(flows, pd.Series | dict):
        raise InputError("flows must be one Series of amounts by date, with withdrawals negative.")
    series = pd.Series(flows, dtype=object)
    days = local_times(series.index).normalize()
    amounts = pd.to_numeric(series, errors="coerce").to_numpy(float, na_value=np.nan)
    if days.hasnans:
        raise InputError(f"Flow {days.isna().argmax() + 1} has no date. Give it one, or remove it.")
    if (bad := np.flatnonzero(~np.isfinite(amounts))).size:
        raise InputError(
            f"The flow on {days[bad[0]]:%Y-%m-%d} is {series.iloc[bad[0]]!r}, which is not an "
            "amount. Correct it, or remove it."
        )
    return days, amounts
