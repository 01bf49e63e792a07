"""The ledger against vectorbt, the report against quantstats, and etf8's reference values."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import quantstats
import vectorbt

import ratiorl as rr
from benchmarks.harness import Row, duration, panel, timed
from tests.markets import omega


def equal_weight(prices: pd.DataFrame, fee_bps: float) -> rr.Comparison:
    return rr.compare(
        prices, {"even": rr.EqualWeight()}, warmup=0, lag=0, fee_bps=fee_bps, splits="real"
    )


def ledger(prices: pd.DataFrame, repeats: int) -> Row:
    result = equal_weight(prices, 10)
    sizes = result.weights["even"].reindex(prices.index)
    terms = {"size_type": "targetpercent", "cash_sharing": True, "call_seq": "auto", "fees": 0.001}
    peer, value = timed(
        lambda: vectorbt.Portfolio.from_orders(prices, sizes, **terms).value(), repeats, repeats > 1
    )
    np.testing.assert_allclose((1 + result.returns.even).prod(), value.iloc[-1] / 100, rtol=1e-3)
    whole = timed(lambda: equal_weight(prices, 10), repeats)[0]
    books = timed(lambda: result.engine.rebook(result.runs["even"]))[0]
    job = f"Equal weight, a whole `rr.compare`, {prices.shape[1]} stocks × {len(prices):,} days"
    return Row(job, whole, "vectorbt", peer, note=f"the books alone take {duration(books)}")


def check_etf8(path: Path) -> None:
    prices = rr.read_prices(path)
    returns = prices.pct_change(fill_method=None).to_numpy()[-756:]
    for cap, best_omega, best_sharpe in [(1, 1.3470945, 1.643117), (0.25, 1.3257597, 1.603495)]:
        first, second = (
            returns @ kind(756, cap).fit(prices).weights(prices).to_numpy()
            for kind in (rr.MaxOmega, rr.MaxSharpe)
        )
        found = omega(first), second.mean() / second.std(ddof=1) * 252**0.5
        np.testing.assert_allclose(found, (best_omega, best_sharpe), rtol=1e-5)
    for fee_bps, growth, tolerance in [(0, 3.8948397864, 1e-9), (10, 3.8623, 1e-4)]:
        found = (1 + equal_weight(prices, fee_bps).returns.even).prod()
        np.testing.assert_allclose(found, growth, rtol=tolerance)


def run() -> Iterator[Row]:
    logging.getLogger("matplotlib.font_manager").disabled = True  # quantstats asks for Arial.
    if path := panel("etf8"):
        check_etf8(path)
    yield ledger(rr.sample_prices(), 5)
    if path := panel("us593"):
        yield ledger(rr.read_prices(path)["2006":"2025"].dropna(axis=1), 1)
    result = equal_weight(rr.sample_prices(), 10)
    with tempfile.TemporaryDirectory() as folder:
        ours = timed(lambda: rr.write_report(result, folder), 1, False)[0]
        page = f"{folder}/peer.html"
        peer = timed(lambda: quantstats.reports.html(result.returns.even, output=page), 1, False)[0]
    yield Row(
        "Report of one strategy", ours, "quantstats", peer, note="the pages differ in content"
    )
