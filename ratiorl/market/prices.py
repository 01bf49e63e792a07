"""The gate that every table of prices passes.

A checked table has ascending, zone-free dates, one float column per asset, and NaN where an
asset has no price. Nothing is filled or dropped.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, listed, quoted
from ratiorl.market.dates import check_dates, period_before, periods_per_year
from ratiorl.market.provenance import provenance

MAX_CELLS = 200_000_000
MAX_ASSETS = 100_000
RETURN_UNITS = {"decimal": 1.0, "percent": 100.0, "log": 1.0}

_LEFT_OF_A_TOTAL_LOSS = 1e-4  # a price must stay above zero
_TEXT = pd.Index([""]).dtype  # It differs between versions of pandas.
_BAR_FIELDS = {"open", "high", "low", "close", "adj close", "volume"}


def check_size(rows: int, assets: int) -> None:
    """Refuse a table past the limits. Call it before allocating one."""
    if assets > MAX_ASSETS or rows * assets > MAX_CELLS:
        raise InputError(
            f"{assets:,} assets × {rows:,} rows is past the limit of {MAX_CELLS:,} prices and "
            f"{MAX_ASSETS:,} assets. Use fewer assets or a shorter history."
        )


def check_table(frame: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Dated numbers of any sign, with ascending dates and uniquely named float columns."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("asset" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"Expected a DataFrame with a row per date and a column per asset, not a "
            f"{type(frame).__name__}. rr.read_prices reads files."
        )
    if frame.empty:
        raise InputError("The table is empty: it needs a row per date and a column per asset.")
    check_size(*frame.shape)
    names, attrs = _asset_names(frame.columns), frame.attrs
    dates = check_dates(frame.index)
    if set(frame.dtypes) != {np.dtype(float)}:
        columns = [_floats(frame.iloc[:, i], name, dates) for i, name in enumerate(names)]
        frame = pd.DataFrame(np.array(columns).T, copy=False)
    values = frame.to_numpy()
    if values.flags.writeable:  # gathered from several blocks: keep it, to gather only once
        frame = pd.DataFrame(values, copy=False)
    table = frame.set_axis(dates)  # On pandas 2 it copies, so the caller's edits stay out.
    table.columns, table.attrs = names, attrs
    return table if dates.is_monotonic_increasing else table.sort_index()


def check_prices(frame: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """The prices in the one form that the library works on, or an error that says what is wrong."""
    prices = check_table(frame)
    values = prices.to_numpy()
    low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if np.isnan(low):
        raise InputError("The table has dates but no prices.")
    if low < 0 and _change_sign(values):
        raise InputError(
            "These look like returns, not prices. If they are, declare them with --returns decimal "
            "or --returns percent or --returns log (in Python, returns= in rr.read_prices)."
        )
    if (
        0.1 < low < 1 < high < 5
        and not provenance(prices).are_prices
        and _are_gross_returns(values)
    ):
        raise InputError(
            "These look like returns with 1 added, not prices. If they are, subtract 1 and declare "
            "them with --returns decimal. If they are prices, say so with --column all (in Python, "
            "returns= and column= in rr.read_prices)."
        )
    if np.isinf(high):
        asset, date, value = _first(prices, np.isinf(values))
        raise InputError(f"{asset} has a price of {value:g} on {date}. Correct it, or empty it.")
    if low <= 0:
        asset, date, value = _first(prices, values <= 0)
        # Emptying the last price of an asset that failed would erase its loss.
        raise InputError(
            f"{asset} has a price of {value:g} on {date}. Prices must be positive. If "
            "it became worthless, write a small price such as 0.0001; if it only had no price, "
            "leave the cell empty."
            + (" For returns, use --returns." if value < 0 or high < 1 else "")
        )
    return prices


def select_assets(prices: pd.DataFrame, assets: Sequence[str], owner: str) -> pd.DataFrame:
    """Some of the columns, without the rows that are there only for the others.

    A coin's weekends would otherwise become days on which the stocks stood still. `owner` ends the
    sentence "The prices lack X, which ...".
    """
    prices = check_prices(prices)
    if missing := [asset for asset in assets if asset not in prices.columns]:
        raise InputError(f"The prices lack {listed(missing)}, which {owner}.")
    chosen = prices[list(assets)]
    unpriced = np.isnan(chosen.to_numpy()).all(axis=1)
    if unpriced.all():
        raise InputError(f"There are no prices for {listed(assets)}, which {owner}.")
    return chosen[~unpriced | np.isnan(prices.to_numpy()).all(axis=1)]


def prices_from_returns(returns: pd.DataFrame | pd.Series, unit: str) -> pd.DataFrame:
    """Compound returns into prices that start at 100, one period before the first return."""
    if unit not in RETURN_UNITS:
        raise InputError(f"--returns is decimal, percent or log, not {quoted(unit)}.")
    table = check_table(returns)
    _check_returns(table, unit)
    if unit == "log":
        table = np.expm1(table)
    growth = 1 + table.to_numpy() / RETURN_UNITS[unit]
    growth[growth == 0] = _LEFT_OF_A_TOTAL_LOSS
    known = ~np.isnan(growth)
    levels = np.full((len(table) + 1, table.shape[1]), np.nan)
    levels[1:] = np.where(known, 100 * np.nancumprod(growth, axis=0), np.nan)
    live = np.flatnonzero(known.any(axis=0))
    levels[known.argmax(axis=0)[live], live] = 100
    dates = table.index.insert(0, period_before(table.index))
    return check_prices(pd.DataFrame(levels, index=dates, columns=table.columns))


def _asset_names(columns: pd.Index) -> pd.Index:
    given = columns.tolist()
    texts = [str(name) for name in given]
    is_plain = columns.dtype == _TEXT and columns.name is None and texts == given
    names = columns if is_plain else pd.Index(texts)
    if columns.nlevels > 1 or len(_BAR_FIELDS.intersection(map(str.lower, texts))) >= 3:
        raise InputError(
            f"The columns ({listed(names, 5)}) are not one per asset. Pass the closes alone, or "
            "let rr.read_prices(frame) pick them."
        )
    if len(set(texts)) < len(texts):
        repeated = listed(names[names.duplicated()].unique())
        raise InputError(f"More than one column is named {repeated}. Keep one, or rename them.")
    return names


def _floats(column: pd.Series, asset: str, dates: pd.DatetimeIndex) -> np.ndarray:
    if column.dtype.kind in "bmMc":
        raise InputError(f"The column {asset} holds {column.dtype} values, not prices. Remove it.")
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    text = np.flatnonzero(np.isnan(numbers) & column.notna().to_numpy())
    if len(text):
        raise InputError(
            f"{asset} has {column.iloc[text[0]]!r} on {dates[text[0]].date()}, which is not a "
            "number. Correct it, or let rr.read_prices(frame) read the table."
        )
    return numbers


def _first(table: pd.DataFrame, mask: np.ndarray) -> tuple[str, str, float]:
    row, column = np.unravel_index(mask.argmax(), mask.shape)
    return table.columns[column], str(table.index[row].date()), table.iat[row, column]


def _change_sign(values: np.ndarray) -> bool:
    """A column of returns often changes sign; a few stray negative prices do not."""
    negative = np.count_nonzero(values < 0)
    changes = np.count_nonzero((values[1:] < 0) != (values[:-1] < 0))
    known = np.count_nonzero(~np.isnan(values))
    small = np.count_nonzero(np.abs(values) < 1) > known / 2
    return bool(negative > 0.1 * known and (small or (negative > 2 and changes > 0.2 * known)))


def _are_gross_returns(values: np.ndarray) -> bool:
    """Gross returns, 1 + r, fall back to 1 at once. Prices stay where they went, unless pegged."""
    away = np.nan_to_num(values - 1)
    if len(values) < 30 or np.sum(away[1:] * away[:-1]) >= 0.4 * np.sum(away**2):
        return False
    # A peg holds within a fraction of a percent on most days, and earns nothing.
    usual = max(np.median(np.abs(column[column != 0])) for column in away.T if column.any())
    together = away.mean(axis=1)
    earns = together.mean() * np.sqrt(len(together)) > 2.5 * together.std()
    return bool(usual > 0.0045 or (earns and away.std() > 0.002))


def _check_returns(table: pd.DataFrame, unit: str) -> None:
    returns = table / RETURN_UNITS[unit]
    yearly = periods_per_year(table.index) if len(table) > 1 else 1
    # Only cash never loses, and cash does not earn 50% a year.
    never_loses = (table.min() > 0) & (table.count() >= min(len(table), 24))
    priced = never_loses & (returns.median() * yearly > 0.5)
    persistent = table.diff().abs().median() < 0.2 * table.median()
    if (priced & (persistent | (len(table) >= 24))).any():
        raise InputError(
            f"--returns {unit} was given, but {listed(table.columns[priced])} never falls below "
            "zero: these look like prices. Leave out --returns if they are."
        )
    volatility = returns.mask(np.isinf(returns) | (returns == -1)).std() * np.sqrt(yearly)
    if unit == "decimal" and (volatility.median() > 4 or (returns < -1).sum().sum() > 2):
        raise InputError("These returns are too large for decimals. Use --returns percent.")
    if unit == "log" and volatility.median() > 4:
        raise InputError("These log returns are too large for decimals. Divide them by 100.")
    if unit == "percent" and len(table) >= 20 and volatility.max() < 0.012:
        raise InputError("These returns are too small for percentages. Use --returns decimal.")
    values = returns.to_numpy()
    if (impossible := ((values < -1) & (unit != "log")) | np.isinf(values)).any():
        asset, date, value = _first(returns, impossible)
        raise InputError(
            f"{asset} has a return of {value:.0%} on {date}. A return must be finite and no less "
            "than -100%, which is a total loss. Correct it, or the unit in --returns."
        )
    lost = (values == -1) & (unit != "log")
    if lost.any() and (revived := (lost.cumsum(axis=0) - lost > 0) & (np.abs(values) > 0)).any():
        asset, date, _ = _first(returns, revived)
        raise InputError(
            f"{asset} has a return on {date}, after one of -100% left nothing. Correct that loss "
            "or, if a new security took its name, give that a column of its own."
        )
