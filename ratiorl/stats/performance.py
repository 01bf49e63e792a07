"""Returns by period, and in the worst of times.

Each function takes wealth: a column for each strategy, at 1 on the date of the first trade.
"""

import numpy as np
import pandas as pd

from ratiorl.market.dates import DAYS_PER_YEAR, day_numbers, usual_gap

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
TRAILING_MONTHS = {"1 month": 1, "3 months": 3, "1 year": 12} | {
    f"{years} years": 12 * years for years in (3, 5, 10, 20)
}

# From a closing high of the S&P 500 to the closing low that followed.
CRISES = {
    "Oil crisis": ("1973-01-11", "1974-10-03"),
    "Crash of 1987": ("1987-08-25", "1987-12-04"),
    "Gulf War": ("1990-07-16", "1990-10-11"),
    "Russian default and LTCM": ("1998-07-17", "1998-08-31"),
    "Dot-com bust": ("2000-03-24", "2002-10-09"),
    "Global financial crisis": ("2007-10-09", "2009-03-09"),
    "Euro debt crisis": ("2011-04-29", "2011-10-03"),
    "China and oil sell-off": ("2015-05-21", "2016-02-11"),
    "Late 2018 sell-off": ("2018-09-20", "2018-12-24"),
    "Covid crash": ("2020-02-19", "2020-03-23"),
    "Inflation and rate rises": ("2022-01-03", "2022-10-12"),
    "Tariff shock": ("2025-02-19", "2025-04-08"),
}


def _growth(wealth: pd.DataFrame, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """What wealth was multiplied by between these rows; NaN once there was none."""
    values = wealth.to_numpy()
    return values[ends] / np.where(values[starts] > 0, values[starts], np.nan)


def _rows_on(wealth: pd.DataFrame, dates: object) -> np.ndarray:
    """The last row on or before each date; -1 before the first."""
    return np.searchsorted(day_numbers(wealth.index), day_numbers(dates), "right") - 1


def calendar_returns(wealth: pd.DataFrame, period: str) -> pd.DataFrame:
    """The return in each year ("Y") or month ("M"). The first and last may be in part."""
    periods = wealth.index[1:].to_period(period)
    ends = np.flatnonzero(~periods.duplicated(keep="last")) + 1
    growth = _growth(wealth, np.r_[0, ends[:-1]], ends)
    return pd.DataFrame(growth - 1, periods[ends - 1], wealth.columns)


def by_month(wealth: pd.Series) -> pd.DataFrame:
    """One strategy's returns as years x months."""
    returns = calendar_returns(wealth.to_frame(), "M")
    years, months = returns.index.year, returns.index.month
    grid = np.full((years[-1] - years[0] + 1, 12), np.nan)
    grid[years - years[0], months - 1] = returns.to_numpy()[:, 0]
    return pd.DataFrame(grid, pd.RangeIndex(years[0], years[-1] + 1, name="year"), MONTHS)


def trailing_returns(wealth: pd.DataFrame) -> pd.DataFrame:
    """Returns to the last date, a year where the period is longer than a year."""
    dates, last = wealth.index, len(wealth) - 1
    end, gap = dates[-1], usual_gap(day_numbers(dates))
    starts = {name: end - pd.DateOffset(months=n) for name, n in TRAILING_MONTHS.items()}
    if gap > 20:  # Months' last rows fall on different days: the 30th stands for the 31st.
        starts = {name: start + pd.Timedelta(days=7) for name, start in starts.items()}
    elif _closes_a_month(dates):
        starts = {name: start + pd.offsets.MonthEnd(0) for name, start in starts.items()}
    starts = {name: start for name, start in starts.items() if (end - start).days > 0.7 * gap}
    starts = {"Year to date": pd.Timestamp(end.year - 1, 12, 31), **starts, "Whole run": dates[0]}
    rows = pd.Series(_rows_on(wealth, pd.DatetimeIndex(list(starts.values()))), list(starts))
    rows = rows[rows >= 0].sort_values(ascending=False, kind="stable")
    whole = (end - dates[0]).days / DAYS_PER_YEAR
    years = [
        whole if name == "Whole run" else TRAILING_MONTHS.get(name, 0) / 12 for name in rows.index
    ]
    growth = _growth(wealth, rows.to_numpy(), np.full(len(rows), last))
    yearly = growth ** (1 / np.maximum(years, 1))[:, None] - 1
    return pd.DataFrame(yearly, rows.index.rename("period"), wealth.columns)


def _closes_a_month(dates: pd.DatetimeIndex) -> bool:
    """Whether the last row is its month's last trading day, so that periods are whole months."""
    step = pd.offsets.Day() if (dates.day_of_week > 4).any() else pd.offsets.BDay()
    return (dates[-1] + step).month != dates[-1].month


def crisis_returns(wealth: pd.DataFrame) -> pd.DataFrame:
    """The return through each of `CRISES` that lies wholly within the run.

    Where no row falls on its dates, the span is widened to the rows on either side.
    """
    spans = pd.DataFrame(CRISES, ["start", "end"]).T.apply(pd.to_datetime)
    starts = _rows_on(wealth, spans.start)
    ends = np.searchsorted(day_numbers(wealth.index), day_numbers(spans.end))
    within = (starts >= 0) & (ends < len(wealth))
    starts, ends = starts[within], ends[within]
    index = pd.MultiIndex.from_arrays(
        [spans.index[within], wealth.index[starts], wealth.index[ends]],
        names=["crisis", "start", "end"],
    )
    return pd.DataFrame(_growth(wealth, starts, ends) - 1, index, wealth.columns)


def worst_drawdowns(wealth: pd.Series, count: int) -> pd.DataFrame:
    """The deepest falls from a peak, each ending when the peak is regained."""
    values, dates = wealth.to_numpy(), wealth.index
    depth = 1 - values / np.maximum.accumulate(values)
    highs = np.flatnonzero(depth < 1e-12)
    deepest = np.maximum.reduceat(depth, highs)
    worst = [k for k in np.argsort(-deepest, kind="stable")[:count] if deepest[k] >= 1e-12]
    peaks, ends = highs[worst], np.r_[highs[1:], len(values)][worst]
    troughs = [peak + depth[peak:end].argmax() for peak, end in zip(peaks, ends, strict=True)]
    table = pd.DataFrame(
        {
            "depth": deepest[worst],
            "peak": dates[peaks],
            "trough": dates[np.array(troughs, dtype=int)],
            "recovery": dates[np.minimum(ends, len(dates) - 1)].where(ends < len(dates)),
        }
    )
    table["days_falling"] = (table.trough - table.peak).dt.days
    table["days_recovering"] = (table.recovery - table.trough).dt.days
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))
