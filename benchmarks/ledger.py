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
from benchmarks.harness import Row, timed
from tests.markets import omega, random_market

ETF8 = Path(__file__).parents[1] / "data/markets/etf8.csv"


def equal_weight(prices: pd.DataFrame, fee_bps: float) -> rr.Comparison:
    return rr.compare(prices, {"even": rr.EqualWeight()}, warmup=0, lag=0, fee_bps=fee_bps)


def ledger(prices: pd.DataFrame) -> Row:
    result = equal_weight(prices, 10)
    sizes = result.weights["even"].reindex(prices.index)
    terms = {"size_type": "targetpercent", "cash_sharing": True, "call_seq": "auto", "fees": 0.001}
    peer, value = timed(lambda: vectorbt.Portfolio.from_orders(prices, sizes, **terms).value())
    ours, returns = timed(lambda: result.engine.rebook(result.runs["even"])[0], 20)
    np.testing.assert_allclose(np.prod(1 + returns), value.iloc[-1] / 100, rtol=1e-3)
    whole = timed(lambda: equal_weight(prices, 10))[0]
    job = f"Ledger, given the orders, {prices.shape[1]} assets × {len(prices)} days"
    return Row(job, ours, "vectorbt", peer, 50, f"a whole `rr.compare`: {whole:.2g} s")


def check_etf8() -> None:
    prices = rr.read_prices(ETF8)
    returns = prices.pct_change().to_numpy()[-756:]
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
    if ETF8.exists():
        check_etf8()
    yield ledger(rr.sample_prices())
    yield ledger(random_market(5040, 500))
    result = equal_weight(rr.sample_prices(), 10)
    with tempfile.TemporaryDirectory() as folder:
        ours = timed(lambda: rr.write_report(result, folder), 2)[0]
        page = f"{folder}/peer.html"
        peer = timed(lambda: quantstats.reports.html(result.returns.even, output=page), 2)[0]
    yield Row("Report of one strategy", ours, "quantstats", peer, 2, "the pages differ in content")
