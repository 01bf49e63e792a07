"""Prints what looking ahead adds, for docs/results.md: python -m benchmarks.looking_ahead [parts]

The parts are fees, frequency, cash, impact, planted and unseen.
"""

import sys
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd

import ratiorl as rr
from benchmarks.research_markets import engine, history, table
from benchmarks.results import AWARE_OF_FEES, RESEARCH, measure
from ratiorl.backtest.engine import Engine
from ratiorl.backtest.preparation import prepare
from ratiorl.market.history import History
from tests.learners.planted import two_signal_market

# What a standard deviation of the lasting signal, and of the passing one, adds to a month's Sharpe.
PLANTED = [(0.05, 0.05), (0.07, 0.07), (0.1, 0.1), (0.05, 0.15), (0.1, 0.2)]


def means(
    markets: Iterable[History],
    option: str,
    values: list[object],
    names: Iterable[str] = AWARE_OF_FEES,
    start: Callable[..., Engine] = engine,
) -> pd.DataFrame:
    """By the option's value and strategy, each measure's mean over the markets."""
    rows = []
    for market in markets:
        for value in values:
            on = start(market, **{option: value})
            for name in names:
                found = measure(on, on.walk(name, AWARE_OF_FEES[name]).books)
                rows.append({option: value, "strategy": name, **found})
    found = pd.DataFrame(rows).drop(columns=["excess", "edge from 2010"])
    return found.groupby([option, "strategy"], sort=False).mean().round(4)


def fees() -> pd.DataFrame:
    names = ["CARVI", "Regression", "Neutral"]
    return means(map(history, RESEARCH), "fee_bps", [0, 5, 10, 20, 40, 80], names)


def frequency() -> pd.DataFrame:
    return means(map(history, RESEARCH), "rebalance", ["monthly", "weekly", "daily"], ["CARVI"])


def cash() -> pd.DataFrame:
    names = ["CARVI", "Regression"]
    return means(map(history, RESEARCH), "min_exposure", [1, 0.75, 0.5, 0.25, 0.1], names)


def impact() -> pd.DataFrame:
    market = rr.Market(table("etf27").loc[:"2025-05-30"], volumes=table("etf27_volumes"))
    return means([History.of(market)], "capital", [1e5, 1e6, 1e7, 3e7, 1e8, 1e9])


def planted() -> pd.DataFrame:
    def one(lasting: float, passing: float) -> pd.DataFrame:
        make = partial(two_signal_market, 5000, 20, lasting, passing)
        markets = (History.of(make(seed=seed)) for seed in range(5))
        return means(markets, "fee_bps", [50, 100], start=prepare)

    return pd.concat({each: one(*each) for each in PLANTED})


def unseen() -> pd.DataFrame:
    """Twelve sets of 40 stocks, no two of which share one."""
    prices = table("us593").loc["2000":"2025-05-30"]
    names = np.random.default_rng(0).permutation(prices.columns)[:480].reshape(12, 40)
    return means((History.of(prices[each]) for each in names), "fee_bps", [10, 40])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fees, frequency, cash, impact, planted, unseen)}
    for name in sys.argv[1:] or parts:
        print(parts[name]().to_string(), flush=True)
