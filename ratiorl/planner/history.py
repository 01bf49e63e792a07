"""Long histories of stocks, bonds, bills and inflation, cut into the cohorts who lived them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, listed
from ratiorl.planner.model import BALANCED, STOCK_SHARES, Paths, rate_level, recent_rates, stand_in

RETURNS = ["stocks", "bonds", "bills", "inflation"]
LAYOUT = (
    "It needs year or date, and stocks, bonds, bills and inflation as decimal returns of each "
    "year or month. A country column is optional."
)


@dataclass(frozen=True, eq=False)
class LongHistory:
    """The complete rows, by country and time. `stocks` and `bonds` are growth over the bills'."""

    labels: pd.DataFrame  # country, and the row's year or date as `start`
    spell: np.ndarray  # the same number throughout a run of rows with no gap
    rows_a_year: int
    cash: np.ndarray  # the log of the bills' real growth
    recent: np.ndarray  # the recent real rate, before the row and after it
    stocks: np.ndarray
    bonds: np.ndarray

    @classmethod
    def of(cls, table: Any) -> "LongHistory":
        rows, rows_a_year = _complete_rows(table)
        growth = 1 + rows[RETURNS]
        cash = np.log(growth.bills / growth.inflation)
        recent = [
            recent_rates(x.to_numpy(), 1 / rows_a_year) for _, x in cash.groupby(rows.country)
        ]
        return cls(
            rows[["country", "start"]],
            (rows.groupby("country").period.diff() != 1).cumsum().to_numpy(),
            rows_a_year,
            cash.to_numpy(),
            np.hstack([[x[:-1], x[1:]] for x in recent]),
            (growth.stocks / growth.bills).to_numpy(),
            (growth.bonds / growth.bills).to_numpy(),
        )

    def mix(self, stock_share: float) -> np.ndarray:
        return stock_share * self.stocks + (1 - stock_share) * self.bonds

    def volatilities(self) -> np.ndarray:
        """Of each of `STOCK_SHARES`, from whole years: monthly series are often smoothed."""
        ends = self._starts(1)[:, None] + [0, self.rows_a_year]
        totals = [np.r_[0, np.log(self.mix(share)).cumsum()] for share in STOCK_SHARES]
        return np.array([np.diff(total[ends]).std() for total in totals])

    def cohorts(self, edges: np.ndarray, volatility: float) -> tuple[pd.DataFrame, Paths]:
        """Every start from which the history runs unbroken through steps that end at `edges`."""
        starts = self._starts(edges[-1])
        places = starts + edges[:, None] * self.rows_a_year

        def by_step(logs: np.ndarray) -> np.ndarray:
            total = np.interp(places, np.arange(len(logs) + 1), np.r_[0, logs.cumsum()])
            return np.exp(np.diff(total, axis=0))

        stock_share, scale = stand_in(volatility)
        risky = self.mix(stock_share)
        if scale < 1:
            risky = 1 + scale * (risky - 1)
        else:  # More risk than stocks have earns no more than they do.
            risky = risky**scale * risky.mean() / (risky**scale).mean()
        levels = rate_level(self.recent[0, (places[:-1] + 1e-9).astype(int)])
        growth = map(by_step, [self.cash, np.log(risky), np.log(self.mix(BALANCED))])
        return self.labels.iloc[starts].reset_index(drop=True), Paths(edges, levels, *growth)

    def _starts(self, years: float) -> np.ndarray:
        last = int(np.ceil(years * self.rows_a_year - 1e-9)) - 1
        starts = np.flatnonzero(self.spell[last:] == self.spell[: max(len(self.spell) - last, 0)])
        if not len(starts):
            longest = np.bincount(self.spell).max() / self.rows_a_year
            raise InputError(
                f"The history's longest run without a gap is {longest:.3g} years, and "
                f"{years:g} are needed. Give a longer history, or a shorter plan."
            )
        return starts


def _complete_rows(table: Any) -> tuple[pd.DataFrame, int]:
    """The rows in order, each numbered by its `period`, and how many make a year."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"The history must be a DataFrame. {LAYOUT}")
    if isinstance(table.index, pd.DatetimeIndex):
        table = table.rename_axis("date")
    table = table.reset_index(drop=not any(table.index.names) or table.index.name in table)
    table = table.rename(columns=lambda name: str(name).strip().lower())
    clock = "date" if "date" in table else "year"
    if missing := [name for name in (clock, *RETURNS) if name not in table]:
        raise InputError(f"The history has no column {listed(missing)}. {LAYOUT}")
    try:
        rows = table[RETURNS].astype(float)
        if clock == "year":
            rows["start"] = rows["period"] = table.year.astype(int)
        else:
            rows["start"] = pd.to_datetime(table.date.astype(str), format="ISO8601")
            rows["period"] = 12 * rows.start.dt.year + rows.start.dt.month
    except (TypeError, ValueError) as error:
        raise InputError(f"The history cannot be read: {error}. {LAYOUT}") from error
    rows["country"] = table.country.fillna("").astype(str) if "country" in table else ""
    rows = rows.dropna().sort_values(["country", "period"], ignore_index=True)
    if len(rows) < 2:
        raise InputError(f"The history has under two complete rows. {LAYOUT}")
    if rows[RETURNS].abs().median().max() > 0.5:
        raise InputError(f"The history looks like percentages or levels. {LAYOUT}")

    impossible = ~(np.isfinite(rows[RETURNS]) & (rows[RETURNS] > -1)).all(axis=1)
    for wrong, fault in [
        (rows.duplicated(["country", "period"]), "two rows in one period"),
        (impossible, "a return of -100% or less, or an infinite one,"),
    ]:
        if wrong.any():
            where = " ".join(rows[wrong][["country", "start"]].astype(str).iloc[0]).strip()
            raise InputError(f"The history has {fault} at {where}. {LAYOUT}")
    if clock == "year":
        return rows, 1
    months = rows.groupby("country").period.diff().median()
    if months not in (1, 3, 12):
        raise InputError(f"The history's rows are not a month, a quarter or a year apart. {LAYOUT}")
    return rows.assign(period=rows.period // months), int(12 // months)
