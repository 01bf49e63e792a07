"""Max-Omega and max-Sharpe against skfolio and HiGHS: the same windows, and the same optimum."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import linprog

import ratiorl as rr
from benchmarks.harness import Row, panel, timed
from benchmarks.peers import optimiser
from tests.markets import as_prices

LOOKBACK = 756
# Omega is compared by minus its inverse, which is finite where nothing is lost.
KINDS = {
    "Omega": (rr.MaxOmega, lambda x: x.clip(max=0).sum() / x.clip(min=0).sum()),
    "Sharpe": (rr.MaxSharpe, lambda x: x.mean() / x.std()),
}
TECHNOLOGY = ["AAPL", "AMD", "MSFT"]
# Our terms, and skfolio's.
LIMITS = {
    "long-only": ({}, {}),
    "130/30": ({"min_weight": -0.1, "max_leverage": 1.6}, {"min_weights": -0.1, "max_short": 0.3}),
    "with a cap and a group limit": (
        {"max_weight": 0.15, "mandate": rr.Mandate(groups={"tech": rr.Group(TECHNOLOGY, 0, 0.1)})},
        {"max_weights": 0.15, "linear_constraints": [" + ".join(TECHNOLOGY) + " <= 0.1"]},
    ),
}

Peer = Callable[[pd.DataFrame], np.ndarray]


def skfolio(ratio: str, limits: str) -> Peer:
    return lambda window: optimiser(ratio, **LIMITS[limits][1]).fit(window).weights_


def highs(method: str) -> Peer:
    """One cold solve of the dual of long-only max-Omega, which has a row for each asset."""

    def solve(window: pd.DataFrame) -> np.ndarray:
        returns = window.to_numpy() / window.to_numpy().std()
        mean = returns.mean(axis=0) / returns.mean(axis=0).max()
        found = linprog(
            np.r_[np.zeros(len(returns)), -1],
            np.c_[returns.T, mean],
            np.zeros(len(mean)),
            bounds=[(0, 1)] * len(returns) + [(0, None)],
            method=method,
            options={"presolve": False},
        )
        return found.ineqlin.marginals / found.ineqlin.marginals.sum()

    return solve


def walk(
    ratio: str,
    market: str,
    prices: pd.DataFrame,
    limits: str,
    peers: dict[str, Peer],
    dates: int,
    short: float = 2e-4,
) -> Iterator[Row]:
    """Seconds a date. We walk every month, books included; peers solve evenly spaced `dates`.

    A peer's ratio may not beat ours, nor fall `short` of it by more than that share.
    """
    (kind, measure), terms = KINDS[ratio], LIMITS[limits][0]
    job = partial(rr.compare, prices, {"s": kind(LOOKBACK)}, warmup=LOOKBACK + 1, splits="real")
    ours, result = timed(partial(job, **terms), 1)
    weights, returns = result.weights["s"], prices.pct_change(fill_method=None)
    sampled = weights.iloc[((np.arange(dates) + 0.5) * len(weights) / dates).astype(int)]
    windows = [returns.iloc[r - LOOKBACK : r] for r in prices.index.get_indexer(sampled.index)]
    for name, peer in peers.items():
        seconds, answers = timed(lambda peer=peer: list(map(peer, windows)), 1, False)
        for window, mine, theirs in zip(windows, sampled.to_numpy(), answers, strict=True):
            own, other = (measure(window.to_numpy() @ w) for w in (mine, theirs))
            assert -1e-6 < own - other <= short * abs(other) + 1e-6, (own, other)
        held = np.count_nonzero(weights) / len(weights)
        job_name = f"Max-{ratio} a date, {market}, {limits}"
        yield Row(job_name, ours / len(weights), name, seconds / dates, note=f"holds {held:.0f}")


def run() -> Iterator[Row]:
    # RRC stands still for weeks in 1990. We take that for a late listing, and skfolio does not.
    sample = rr.sample_prices()["1993":]
    for ratio in KINDS:
        skfolio(ratio, "long-only")(sample.pct_change(fill_method=None).tail(LOOKBACK))
        for limits in LIMITS:
            yield from walk(
                ratio, "20 stocks", sample, limits, {"skfolio": skfolio(ratio, limits)}, 20
            )

    if path := panel("us593"):
        stocks = rr.read_prices(path)["2016":"2019"].dropna(axis=1)
        stocks = stocks.loc[:, (stocks.diff() == 0).mean() < 0.2].iloc[:, :500]
        for ratio, limits in [("Omega", "130/30"), ("Sharpe", "long-only")]:
            peers = {"skfolio": skfolio(ratio, limits)}
            yield from walk(ratio, f"{stocks.shape[1]} stocks", stocks, limits, peers, 1)

    # With no common factor most assets are worth holding, which is the hard case for our method.
    # Where the mean is high some portfolio never loses, and we go on to find the best of those.
    cold = {"HiGHS simplex": highs("highs-ds"), "HiGHS interior point": highs("highs-ipm")}
    for mean, volatility in [(0, 0.01), (0.0002, 0.02), (0.0003, 0.01), (0.0006, 0.01)]:
        noise = as_prices(np.random.default_rng(0).normal(mean, volatility, (LOOKBACK + 63, 500)))
        market = f"500 independent assets, mean {mean:.2%}, volatility {volatility:.0%}"
        yield from walk("Omega", market, noise, "long-only", cold, 1)
        peers = {"skfolio": skfolio("Sharpe", "long-only")}
        # skfolio's solver stops a little early where the ratio is very high.
        yield from walk("Sharpe", market, noise, "long-only", peers, 1, short=1e-3)
