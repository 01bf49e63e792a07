"""The signal report beside Alphalens."""

import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from io import StringIO

import alphalens
import numpy as np
import pandas as pd

import ratiorl as rr
from benchmarks.harness import Row, timed


def ours(prices: pd.DataFrame, scores: pd.Series, rebalance: str) -> float:
    market = rr.Market(prices, {"score": scores}, delay=0)
    return rr.signal_report(market, rebalance=rebalance, lag=0, built_in=False).summary.ic.score


def theirs(prices: pd.DataFrame, scores: pd.Series) -> float:
    """The IC, the quintiles' returns and the outer ones' turnover, for one horizon and no costs."""
    with redirect_stdout(StringIO()), warnings.catch_warnings(action="ignore"):
        table = alphalens.utils.get_clean_factor_and_forward_returns(
            scores, prices, periods=(1,), filter_zscore=None
        )
        alphalens.performance.mean_return_by_quantile(table)
        for quintile in (1, 5):
            alphalens.performance.quantile_turnover(table.factor_quantile, quintile)
        return alphalens.performance.factor_information_coefficient(table).mean().item()


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for assets, rows, step, rebalance in [
        (20, 2500, "B", "daily"),
        (500, 2500, "B", "daily"),
        (500, 300, "BME", "monthly"),
    ]:
        dates = pd.date_range("2000-01-03", periods=rows, freq=step)
        returns = pd.DataFrame(rng.normal(0, 0.01, (rows, assets)), dates).add_prefix("A")
        prices = 100 * (1 + returns).cumprod()
        scores = (returns.shift(-1) + rng.normal(0, 0.2, returns.shape))[:-1].stack()
        seconds, ic = timed(partial(ours, prices, scores, rebalance))
        peer, expected = timed(partial(theirs, prices, scores), 1, False)
        np.testing.assert_allclose(ic, expected)
        job = f"`rr.signal_report` of {assets} assets over {rows:,} {rebalance} periods"
        yield Row(job, seconds, "Alphalens", peer, note="ours has 12 horizons, costs and intervals")
