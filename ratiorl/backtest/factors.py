"""How much of a strategy's return is explained by known factors."""

import re

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, listed
from ratiorl.market.dates import (
    GRACE_DAYS,
    day_numbers,
    latest_rows,
    period_before,
    period_ends,
    periods_per_year,
    usual_gap,
)
from ratiorl.market.prices import check_table
from ratiorl.stats.regression import regress

ALPHA, R_SQUARED = "alpha", "r_squared"
_CASH = re.compile(r"rf|risk.?free", re.IGNORECASE)
_SPARE_PERIODS = 12  # beyond one for each term
_WILDEST_VOLATILITY = 2.0  # a year
_HOLIDAY_DAYS = 7


def cash_columns(table: pd.DataFrame) -> list[str]:
    """Those that hold the return on cash, as RF does in Kenneth French's files."""
    return [name for name in table.columns if _CASH.fullmatch(str(name))]


def in_percent(returns: pd.DataFrame) -> bool:
    """Whether they cannot be decimals: one is a loss of everything, or more."""
    return bool((returns <= -1).any(axis=None))


def checked_factors(given: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Factors' returns as decimals."""
    try:
        table = check_table(given)
        if np.isinf(table.to_numpy()).any():
            raise InputError("A value is infinite. Correct it, or leave the cell empty.")
        table = table.dropna(how="all")
        if (complete := len(table.dropna())) < _SPARE_PERIODS:
            raise InputError(f"Only {complete} dates have a value in every column.")
        if taken := table.columns.intersection([ALPHA, R_SQUARED]).tolist():
            raise InputError(f"The results have a row named {taken[0]}. Rename that column.")
        factors = table.drop(columns=cash_columns(table))
        if factors.empty:
            raise InputError("There is none but the risk-free rate.")
        if len(levels := factors.columns[factors.min() > 0.2]):
            raise InputError(f"{listed(levels)} looks like prices or levels. Give returns.")
        volatility = factors.std().max() * np.sqrt(periods_per_year(table.index))
        if in_percent(factors) or volatility > _WILDEST_VOLATILITY:
            raise InputError("They look like percent. Divide them by 100, so that 1% is 0.01.")
    except InputError as error:
        raise InputError(f"In the factors: {error}") from error
    return table


def regressions(
    wealth: pd.DataFrame, cash: pd.Series | None, given: pd.DataFrame | pd.Series
) -> pd.DataFrame:
    """Of the first column of `wealth` over cash, and of its lead over the second, if there is one.

    `cash` is a cash account on the same dates. Without it, the factors' own RF column stands in.
    """
    table = checked_factors(given)
    rates = cash_columns(table)
    accounts = pd.concat([wealth, pd.Series(1.0, wealth.index) if cash is None else cash], axis=1)
    ours, factors, ends = _same_periods(accounts, table)
    if len(ours) < table.shape[1] + _SPARE_PERIODS:
        raise InputError(
            f"The factors ({table.index[0]:%Y-%m-%d} to {table.index[-1]:%Y-%m-%d}) cover "
            f"{len(ours)} whole periods of the run, which is too few. Give factors for "
            f"{wealth.index[0]:%Y-%m-%d} to {wealth.index[-1]:%Y-%m-%d}."
        )
    returns = ours.to_numpy()
    hurdle = factors[rates[0]].to_numpy() if rates and cash is None else returns[:, -1]
    factors = factors.drop(columns=rates)
    if np.linalg.matrix_rank(np.c_[np.ones(len(ours)), factors], 1e-9) <= factors.shape[1]:
        raise InputError(
            f"Of the factors ({listed(factors.columns)}), one is constant over the run, or is a "
            "sum of others. Leave it out."
        )
    targets = {"": returns[:, 0] - hurdle}
    if wealth.shape[1] > 1:
        targets["lead_"] = returns[:, 0] - returns[:, 1]
    yearly = np.r_[periods_per_year(ends), np.ones(factors.shape[1])]
    columns: dict[str, np.ndarray] = {}
    for prefix, target in targets.items():
        fit = regress(target, factors.to_numpy())
        columns |= {
            f"{prefix}coefficient": np.r_[fit.coefficient * yearly, fit.r_squared],
            f"{prefix}error": np.r_[fit.error * yearly, np.nan],
            f"{prefix}t_stat": np.r_[fit.t_stat, np.nan],
            f"{prefix}p_value": np.r_[fit.p_value, np.nan],
        }
    return pd.DataFrame(columns, pd.Index([ALPHA, *factors.columns, R_SQUARED], name="factor"))


def _same_periods(
    wealth: pd.DataFrame, factors: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """Both as returns over the slower table's periods, where both cover the whole of one,
    and the ends of all such periods."""
    before = pd.DataFrame(0.0, [period_before(factors.index)], factors.columns)
    tables = [wealth, (1 + pd.concat([before, factors])).cumprod()]
    gaps = [usual_gap(day_numbers(table.index)) for table in tables]
    days = [period_ends(day_numbers(table.index)) for table in tables]
    ends = np.intersect1d(days[0], days[1]) if max(gaps) <= 4 else days[int(np.argmax(gaps))]
    returns, whole = [], np.ones(max(len(ends) - 1, 0), bool)
    for table, own, gap in zip(tables, days, gaps, strict=True):
        rows = latest_rows(own, ends)
        # A period may end on a holiday, but not after a table does.
        covered = (rows >= 0) & (np.abs(ends - own[rows]) <= _HOLIDAY_DAYS) & (ends <= own[-1] + 3)
        skips = np.diff(own, prepend=own[0]) > max(GRACE_DAYS, 1.5 * gap)
        holes = np.cumsum(skips | table.isna().to_numpy().any(axis=1))[rows]
        whole &= covered[:-1] & covered[1:] & (np.diff(rows) > 0) & (np.diff(holes) == 0)
        levels = table.ffill().to_numpy()[rows]
        returns.append(
            pd.DataFrame(levels[1:] / levels[:-1] - 1, ends[1:].astype("M8[D]"), table.columns)
        )
    return returns[0][whole], returns[1][whole], ends.astype("M8[D]")
