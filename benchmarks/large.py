"""Seconds for one large simulated backtest: `python -m benchmarks.large signals`, or `assets`."""

import sys

import numpy as np
import pandas as pd

import ratiorl as rr
from benchmarks.harness import timed
from tests.markets import random_market


def many_signals() -> float:
    prices, rng = random_market(14 * 252, 100, seed=1), np.random.default_rng(1)
    by_asset = {
        f"S{i}": pd.DataFrame(rng.normal(size=prices.shape), prices.index, prices.columns)
        for i in range(100)
    }
    shared = {f"M{i}": pd.Series(rng.normal(size=len(prices)), prices.index) for i in range(30)}
    market = rr.Market(prices, signals=by_asset | shared)
    strategies = {"carvi": rr.OmegaRL(rr.CARVI()), "neutral": rr.Neutral()}
    return timed(lambda: rr.compare(market, strategies, cores=2), 1, False)[0]


def many_assets() -> float:
    prices = random_market(25 * 252, 3000, seed=1)
    return timed(lambda: rr.compare(prices, cores=2), 1, False)[0]


if __name__ == "__main__":
    print({"signals": many_signals, "assets": many_assets}[sys.argv[1]]())
