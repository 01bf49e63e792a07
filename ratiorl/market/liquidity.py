"""Spreads and volumes on the rows of the prices. Row t uses nothing of a later period."""

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, listed
from ratiorl.market.dates import day_numbers, latest_rows
from ratiorl.market.names import AssetNames
from ratiorl.market.provenance import provenance

_VOLUME_ROWS, _VOLATILITY_ROWS = 21, 63
_BLOCK = 256  # assets at a time


def as_of(table: pd.DataFrame, prices: pd.DataFrame) -> np.ndarray:
    """The table's latest value on each row of the prices, by asset; NaN before its first."""
    rows = latest_rows(day_numbers(table.index), day_numbers(prices.index))
    return _taken(table.ffill(), rows, prices.columns)


def _taken(table: pd.DataFrame, rows: np.ndarray, assets: pd.Index) -> np.ndarray:
    values = np.ascontiguousarray(table.reindex(columns=assets).to_numpy(float)[rows])
    values[rows < 0] = np.nan
    return values


def check_priced(volumes: pd.DataFrame, prices: pd.DataFrame) -> None:
    """An index level times shares is not the money traded, so its impact would be arbitrary."""
    levels = provenance(prices).index_levels & frozenset(prices.columns)
    counted = map(AssetNames(prices.columns).asset, provenance(volumes).count_shares)
    if unpriced := sorted(levels.intersection(counted)):
        raise InputError(
            f"The volumes of {listed(unpriced)} count shares, but only returns or index levels are "
            "given, so the money traded is unknown. Give prices, or leave the volumes out. For "
            "CRSP's files, give rr.read_volumes the same returns= as the prices."
        )


def illiquidity(volumes: pd.DataFrame, prices: pd.DataFrame, returns: np.ndarray) -> np.ndarray:
    """Volatility over the root of the mean money traded: the square-root law's scale."""
    rows = latest_rows(day_numbers(volumes.index), day_numbers(prices.index))
    rows[1:][np.diff(rows) == 0] = -1  # A volume is one row's, and is not carried.
    found = np.empty(prices.shape)
    for first in range(0, prices.shape[1], _BLOCK):  # Each step makes a table.
        block = slice(first, first + _BLOCK)
        some = prices.iloc[:, block]
        money = some * _taken(volumes, rows, some.columns)
        mean = money.rolling(_VOLUME_ROWS, min_periods=1).mean()
        squares = pd.DataFrame(returns[:, block] ** 2, *some.axes).where(some.notna())
        variance = squares.rolling(_VOLATILITY_ROWS, min_periods=1).mean().clip(lower=0)
        found[:, block] = np.sqrt(variance / mean.where(mean > 1e-6)).ffill()
    return found


def filled(costs: np.ndarray) -> np.ndarray:
    """Where an asset's cost is not known yet, training takes the dearest known on that row."""
    dearest = np.nan_to_num(np.fmax.reduce(costs, axis=1, keepdims=True))
    return np.where(np.isnan(costs), dearest, costs)
