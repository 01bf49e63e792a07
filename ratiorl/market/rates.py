"""What cash earns between any two dates."""

from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, quoted
from ratiorl.market.dates import (
    DAYS_PER_YEAR,
    Dates,
    day_numbers,
    period_before,
    period_ends,
    periods_per_year,
    usual_gap,
)
from ratiorl.market.prices import check_table
from ratiorl.storable import storable

LOWEST_RATE, HIGHEST_RATE = -0.2, 1.0


@storable
@dataclass(frozen=True)
class RiskFree:
    """The return on cash. Build one with `annual`, `from_yields` or `from_returns`.

    description: What the rate is, as outputs name it.
    rate: The constant annual rate, or None for a series.
    days: A series' dates, as days since 1970.
    log_growth: The log of a cash account on those days.
    holes: The spans of days that the series does not cover.

    Example:
    >>> rr.RiskFree.annual(0.03).description
    '3.00% a year'
    """

    description: str
    rate: float | None = None
    # A series is kept as the log of a cash account on these days, linear in between.
    days: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False, compare=False)
    log_growth: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False, compare=False)
    # The open intervals of days that the series says nothing about.
    holes: tuple[tuple[int, int], ...] = field(default=(), repr=False)
    # Stands in for the arrays when two rates are compared or hashed.
    _content: bytes = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_content", self.days.tobytes() + self.log_growth.tobytes())

    @classmethod
    def annual(cls, rate: float) -> "RiskFree":
        """A constant rate a year, as a decimal: 0.03 is 3%."""
        if not isinstance(rate, Real) or not LOWEST_RATE < rate < HIGHEST_RATE:
            raise InputError(
                f"The risk-free rate is a yearly decimal between {LOWEST_RATE} and "
                f"{HIGHEST_RATE:g}, such as 0.03 for 3%, not {quoted(rate)}."
            )
        return cls(f"{rate:.2%} a year", float(rate))

    @classmethod
    def from_yields(cls, yields: pd.Series, description: str = "the given yields") -> "RiskFree":
        """Annual yields as decimals. Each is earned from its date until the next is published."""
        yields = _observations(yields, 1.0, "yield")
        days = day_numbers(yields.index)
        reach = _reach(days)
        days = np.append(days, days[-1] + reach)
        earned = np.log1p(yields.to_numpy()) * np.diff(days) / DAYS_PER_YEAR
        return cls(description, None, days, np.r_[0, earned.cumsum()], _holes(days, reach, reach))

    @classmethod
    def from_returns(cls, returns: pd.Series, description: str = "the given returns") -> "RiskFree":
        """Cash's return over each period, as a decimal, dated at the period's end. Months dated
        on their first day, and weeks on Monday, are read as those periods.

        A bill's return is fixed when its period begins, so a date inside one earns its share.
        """
        returns = _observations(returns, None, "return")
        ends = pd.DatetimeIndex(_closes(day_numbers(returns.index)).astype("M8[D]"))
        days = day_numbers(ends.insert(0, period_before(ends)))
        log_growth = np.r_[0, np.log1p(returns.to_numpy()).cumsum()]
        # Exchanges have shut for up to twelve days, and a return spans that.
        return cls(description, None, days, log_growth, _holes(days, max(_reach(days), 12), 0))

    def returns(self, dates: Dates) -> np.ndarray:
        """Element i is cash's return from `dates[i - 1]` to `dates[i]`. Element 0 is zero."""
        earned = np.zeros(len(dates))
        if len(dates) < 2:
            return earned
        if self.rate is not None:
            earned[1:] = (1 + self.rate) ** (1 / periods_per_year(dates)) - 1
        else:
            days = day_numbers(dates)
            # The last period may be unfinished, and the series need only reach its date.
            days = np.minimum(_closes(days), np.maximum(days, int(self.days[-1])))
            self._check_cover(days)
            earned[1:] = np.expm1(np.diff(np.interp(days, self.days, self.log_growth)))
        return earned

    def until(self, day: int) -> "RiskFree":
        """The series with nothing after that day."""
        if self.rate is not None or day >= self.days[-1]:
            return self
        days = np.append(self.days[self.days < day], day)
        holes = tuple(hole for hole in self.holes if hole[0] < day)
        log_growth = np.interp(days, self.days, self.log_growth)
        return replace(self, days=days, log_growth=log_growth, holes=holes)

    def _check_cover(self, days: np.ndarray) -> None:
        for after, before in [(-np.inf, self.days[0]), *self.holes, (self.days[-1], np.inf)]:
            if days[0] < before and days[-1] > after:
                inside = days[(days > after) & (days < before)]
                ends = inside[[0, -1]] if len(inside) else np.array([after, before])
                first, last = ends.astype("M8[D]")
                raise InputError(
                    f"The risk-free rate ({self.description}) does not cover {first} to {last}. "
                    "Give --risk-free a longer series or an annual rate, or leave those dates out."
                )


def _closes(days: np.ndarray) -> np.ndarray:
    """The day on which each row's period ends. A rate moves too little for it to matter whether a
    Monday is a day or names its week."""
    mondays = usual_gap(days) == 7 and ((days + 3) % 7 == 0).all()
    return days + 4 if mondays else period_ends(days)


def _observations(series: pd.Series, per_year: float | None, kind: str) -> pd.Series:
    table = check_table(series)
    known = table.iloc[:, 0].dropna()
    if table.shape[1] > 1 or len(known) < 2:
        raise InputError(f"A risk-free series needs one column with at least two dated {kind}s.")
    yearly = known * (per_year or periods_per_year(known.index))
    odd = known[(yearly <= LOWEST_RATE) | (yearly >= HIGHEST_RATE)]
    if len(odd):
        raise InputError(
            f"The risk-free {kind} on {odd.index[0].date()} is {odd.iloc[0]:g}, or "
            f"{yearly[odd.index[0]]:.0%} a year. Give decimals: 0.03 is 3%."
        )
    return known


def _reach(days: np.ndarray) -> int:
    """For how many days one observation may stand: its own period, or a week of holidays."""
    return max(7, int(usual_gap(days)) + 4)


def _holes(days: np.ndarray, longest: int, covered: int) -> tuple[tuple[int, int], ...]:
    gaps = np.flatnonzero(np.diff(days) > longest)
    return tuple((int(days[i]) + covered, int(days[i + 1])) for i in gaps)
