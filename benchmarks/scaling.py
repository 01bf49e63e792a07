"""The default strategies and their verdict, at ten times the assets, dates or signals."""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

import ratiorl as rr
from benchmarks.harness import Row, Usage, timed, timed_command
from tests.markets import random_market

BASE = {"dates": 1260, "assets": 50, "signals": 2}


def backtest_seconds(dates: int, assets: int, signals: int) -> float:
    prices = random_market(dates, assets, seed=1)
    scores = np.random.default_rng(1).normal(size=(signals, *prices.shape))
    tables = {f"S{i}": pd.DataFrame(x, prices.index, prices.columns) for i, x in enumerate(scores)}
    market = rr.Market(prices, signals=tables)
    return timed(lambda: rr.compare(market, warmup=dates // 5).verdict())[0]


def _warm(sizes: dict[str, int]) -> Usage:
    """A process of its own shows the peak memory."""
    return timed_command("-m", "benchmarks.scaling", *map(str, sizes.values()))


def run() -> Iterator[Row]:
    small = _warm(BASE)
    base = "{assets} assets × {dates:,} days × {signals} signals".format(**BASE)
    for name, size in BASE.items():
        large = _warm(BASE | {name: 10 * size})
        job, note = f"`rr.compare`, ten times the {name}", f"{large.memory}, from {small.memory}"
        yield Row(job, float(large.output), base, float(small.output), note=note)


if __name__ == "__main__":
    print(backtest_seconds(*map(int, sys.argv[1:])))
