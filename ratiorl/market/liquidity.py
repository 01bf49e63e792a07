"""Spreads and volumes on the rows of the prices. Row t uses nothing dated later."""

import numpy as np
import pandas as pd

_VOLUME_ROWS, _VOLATILITY_ROWS = 21, 63


def as_of(table: pd.DataFrame, prices: pd.DataFrame) -> np.ndarray:
    """The table's latest value on each row of the prices, by asset; NaN before its first."""
    carried = table.reindex(columns=prices.columns).ffill().reindex(prices.index, method="ffill")
    return np.ascontiguousarray(carried.to_numpy(dtype=float))


def illiquidity(volumes: pd.DataFrame, prices: pd.DataFrame, returns: np.ndarray) -> np.ndarray:
    """Volatility over the root of the mean money traded: the square-root law's scale."""
    money = volumes.reindex(index=prices.index, columns=prices.columns) * prices
    mean = money.rolling(_VOLUME_ROWS, min_periods=1).mean()
    squares = pd.DataFrame(returns**2, prices.index, prices.columns).where(prices.notna())
    variance = squares.rolling(_VOLATILITY_ROWS, min_periods=1).mean().clip(lower=0)
    return as_of(np.sqrt(variance / mean.where(mean > 1e-6)), prices)


def filled(costs: np.ndarray) -> np.ndarray:
    """Where an asset's cost is not known yet, training takes the dearest known on that row."""
    dearest = np.nan_to_num(np.fmax.reduce(costs, axis=1, keepdims=True))
    return np.where(np.isnan(costs), dearest, costs)
