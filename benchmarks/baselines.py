"""Max-Omega and max-Sharpe against skfolio: the same windows, and the same optimum."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import ratiorl as rr
from benchmarks.harness import Row, timed
from benchmarks.peers import optimiser
from tests.markets import omega, random_market

KINDS = {"Omega": (rr.MaxOmega, omega), "Sharpe": (rr.MaxSharpe, lambda x: x.mean() / x.std())}
TECHNOLOGY = ["AAPL", "AMD", "MSFT"]
LIMITS = {
    "": ({}, {}),
    ", capped at 15%": ({"max_weight": 0.15}, {"max_weights": 0.15}),
    ", with a group limit": (
        {"mandate": rr.Mandate(groups={"technology": rr.Group(TECHNOLOGY, max_weight=0.1)})},
        {"linear_constraints": [" + ".join(TECHNOLOGY) + " <= 0.1"]},
    ),
}


def walk(ratio: str, prices: pd.DataFrame, lookback: int, limits: str, target: float | None) -> Row:
    (kind, measure), (terms, peer_terms) = KINDS[ratio], LIMITS[limits]
    strategies = {"ours": kind(lookback)}
    ours, result = timed(lambda: rr.compare(prices, strategies, warmup=lookback + 1, **terms), 2)
    returns, weights = prices.pct_change(), result.weights["ours"]
    windows = [
        returns.iloc[row - lookback : row] for row in prices.index.get_indexer(weights.index)
    ]
    peer, answers = timed(
        lambda: [optimiser(ratio, **peer_terms).fit(window).weights_ for window in windows],
        1,
        False,
    )
    for window, mine, theirs in zip(windows, weights.to_numpy(), answers, strict=True):
        found = [measure(window.to_numpy() @ w) for w in (mine, theirs)]
        np.testing.assert_allclose(*found, rtol=2e-4)
    job = f"Walk max-{ratio}, {prices.shape[1]} assets × {lookback} days{limits}"
    return Row(job, ours, "skfolio", peer, target, f"{len(windows)} dates")


def run() -> Iterator[Row]:
    # RRC stands still for weeks in 1990. We take that for a late listing, and skfolio does not.
    sample = rr.sample_prices()["1993":]
    for ratio in KINDS:
        for limits in LIMITS:
            yield walk(ratio, sample, 756, limits, 3 if limits else 5)
        for assets, lookback, months in [(100, 1260, 24), (500, 2520, 3)]:
            prices = random_market(lookback + 21 * months, assets, seed=assets)
            yield walk(ratio, prices, lookback, "", 30 if ratio == "Omega" else None)
