"""When strategies trade and refit."""

from typing import Any

import numpy as np
import pandas as pd

from ratiorl.checks import check_count
from ratiorl.errors import InputError
from ratiorl.market.dates import as_date
from ratiorl.trading.context import Context

WARMUP_YEARS = 4
_PERIODS = {"daily": "D", "weekly": "W", "monthly": "M", "quarterly": "Q"}


def period_starts(dates: pd.DatetimeIndex, rebalance: str) -> np.ndarray:
    periods = dates.to_period(_PERIODS[rebalance]).asi8
    return np.flatnonzero(np.r_[True, periods[1:] != periods[:-1]])


def trade_rows(
    dates: pd.DatetimeIndex, context: Context, warmup: int | None, start: Any, offset: int = 0
) -> np.ndarray:
    """Each period's first row, or the one `offset` rows later, from the end of the warm-up on.

    With `start`, the first trade is on that date whatever the period.
    """
    check_count("offset", offset, 0)
    if offset and offset >= (holding := context.holding_rows(dates)):
        raise InputError(
            f"offset must be under {holding}, the rows in a {context.rebalance} period."
        )
    rows = period_starts(dates, context.rebalance) + offset
    span = f"The prices run from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d} ({len(dates)} rows)"
    if warmup is not None:
        check_count("warmup", warmup, 0)
    if start is not None:
        date = as_date(start, "start (--start)")
        first = int(dates.searchsorted(date))
        if first < max(context.lag, warmup or 0) or first >= len(dates) - 1:
            raise InputError(
                f"{span}, so trading cannot start on {date:%Y-%m-%d}. The start (--start) is the "
                "first trading date: it needs earlier prices to decide on, and later ones to earn."
            )
        rows = np.r_[first, rows[rows > first]]
    elif warmup is None:
        ready = dates.searchsorted(dates[0] + pd.DateOffset(years=WARMUP_YEARS))
        rows = rows[rows >= max(ready, context.lag)]
    else:
        rows = rows[rows >= max(warmup, context.lag)]
    rows = rows[rows < len(dates)]
    if not rows.size or rows[0] >= len(dates) - 1:
        wait = f"{WARMUP_YEARS} years" if warmup is None else f"{warmup} rows"
        raise InputError(
            f"{span}: too short a history for a warm-up of {wait}, a lag of {context.lag} and a "
            "trade. Give more history, or a shorter warm-up (--warmup ROWS or --start DATE)."
        )
    return rows


def refits(trade_dates: pd.DatetimeIndex) -> np.ndarray:
    """Which trades follow a fresh fit: the first, and the first of each calendar year."""
    years = trade_dates.year.to_numpy()
    return np.r_[True, years[1:] != years[:-1]]
