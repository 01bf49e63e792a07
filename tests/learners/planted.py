"""A market with a signal that lasts, and one that passes."""

import numpy as np
import pandas as pd

import ratiorl as rr
from tests.markets import as_prices


def two_signal_market(rows=3000, assets=16, lasting=0.1, passing=0.1, seed=0):
    """Two signals add so much to the monthly Sharpe ratio. They halve in 250 rows and in 15."""
    rng = np.random.default_rng(seed)
    kept = 0.5 ** (1 / np.array([[250], [15]]))
    scores = rng.normal(size=(rows + 1, 2, assets))
    for t in range(rows):
        scores[t + 1] = kept * scores[t] + np.sqrt(1 - kept**2) * scores[t + 1]
    drift = 0.025 + [lasting, passing] @ scores[:-1] / np.sqrt(21)
    shocks = 0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, assets))
    prices = as_prices(0.015 * (drift + shocks))
    tables = (pd.DataFrame(x, prices.index, prices.columns) for x in scores.swapaxes(0, 1))
    return rr.Market(prices, signals=dict(zip(("lasting", "passing"), tables, strict=True)))
