"""How much of a strategy's return is explained by known factors."""

import re

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, listed
from ratiorl.market.dates import (
    common_periods,
    day_numbers,
    out_of_step,
    period_before,
    periods_per_year,
    usual_gap,
)
from ratiorl.market.prices import check_table
from ratiorl.stats.regression import regress

ALPHA, R_SQUARED = "alpha", "r_squared"
_CASH = re.compile(r"rf|risk.?free", re.IGNORECASE)
_SPARE_PERIODS = 12  # beyond one for each term
_WILDEST_VOLATILITY = 2.0  # a year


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
    ours, factors, days = _same_periods(accounts, table)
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
    _check_in_step(returns[:, 0], factors, days)
    targets = {"": returns[:, 0] - hurdle}
    if wealth.shape[1] > 1:
        targets["lead_"] = returns[:, 0] - returns[:, 1]
    yearly = np.r_[periods_per_year(days), np.ones(factors.shape[1])]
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
    """Both as returns over the periods that both cover, and the days on which those would start
    and end if they followed one another."""
    before = pd.DataFrame(0.0, [period_before(factors.index)], factors.columns)
    tables = [wealth, (1 + pd.concat([before, factors])).cumprod()]
    ends, rows, whole = common_periods(*(day_numbers(table.index) for table in tables))
    returns = []
    for table, own in zip(tables, rows, strict=True):
        whole &= np.diff(table.isna().any(axis=1).to_numpy().cumsum()[own]) == 0
        levels = table.ffill().to_numpy()[own]
        returns.append(pd.DataFrame(levels[1:] / levels[:-1] - 1, columns=table.columns))
    return returns[0][whole], returns[1][whole], np.r_[ends[:1], np.diff(ends)[whole]].cumsum()


def _check_in_step(returns: np.ndarray, factors: pd.DataFrame, days: np.ndarray) -> None:
    """Factors that are a period off explain nothing, and leave the whole return as alpha."""
    if usual_gap(days) < 5:  # A day's moves do spill into the next, across time zones.
        return
    for name, factor in factors.items():
        if row := out_of_step(factor.to_numpy(), returns):
            raise InputError(
                f"The factor {name} moves with the strategy's {row} period, not its own, so the "
                "factors and the prices date their periods differently. Date each row of both "
                "by its period's last day."
            )
