"""A long/short book with fees, impact and borrowing, against cvxportfolio's simulator.

Our targets are shares of the wealth left after costs, and its are of the wealth before. So it is
given our trades in money, and must find the same costs and the same wealth on every day.
"""

import tempfile
from collections.abc import Iterator

import cvxportfolio as cvx
import numpy as np
import pandas as pd

import ratiorl as rr
from benchmarks.harness import Row, panel, timed

CAPITAL, FEE_BPS, SPREAD, BORROW_BPS = 1e8, 2, 0.0004, 150


class Replay(cvx.policies.Policy):
    def __init__(self, trades: pd.DataFrame) -> None:
        self.rows, self.trades = trades.index, np.c_[trades, -trades.sum(axis=1)]

    def values_in_time(self, t, current_weights, current_portfolio_value, **_) -> pd.Series:
        return current_weights + self.trades[self.rows.get_loc(t)] / current_portfolio_value


def simulate(prices: pd.DataFrame, volumes: pd.DataFrame, trades: pd.DataFrame) -> pd.Series:
    """Wealth before each day's trades."""
    returns = prices.pct_change(fill_method=None)
    volatility = np.sqrt((returns**2).rolling(63).mean())
    # Our borrowing fee is simple interest by the day, and its is a compounded yearly percentage.
    days = prices.index.to_series().diff().dt.days.shift(-1, fill_value=1)
    accrued = 1 + BORROW_BPS / 1e4 * days / 365.25
    costs = [
        cvx.TransactionCost(a=FEE_BPS / 1e4 + SPREAD / 2, b=1.0, sigma=volatility),
        cvx.HoldingCost(short_fees=100 * (accrued ** (365.24 / days) - 1)),
    ]
    with tempfile.TemporaryDirectory() as folder:
        simulator = cvx.MarketSimulator(
            returns=returns.shift(-1).fillna(0).assign(cash=0.0),
            volumes=(volumes * prices).rolling(21, min_periods=1).mean(),
            costs=costs,
            cash_key="cash",
            min_history=pd.Timedelta(0),
            base_location=folder,
        )
        return simulator.backtest(Replay(trades), trades.index[0], initial_value=CAPITAL).v


def run() -> Iterator[Row]:
    if not (path := panel("etf27")) or not (volumes_path := panel("etf27_volumes")):
        return
    prices = rr.read_prices(path)["2020":"2022"].dropna(axis=1)
    volumes = rr.read_table(volumes_path).reindex_like(prices)
    # The last quarter's losers are short, and its winners long: 130/30, traded weekly.
    ranks = prices.pct_change(63, fill_method=None).dropna().rank(axis=1, method="first")
    longs, shorts = ranks > prices.shape[1] - 10, ranks <= 5
    strategies = {"s": rr.Weights(0.13 * longs - 0.06 * shorts)}
    terms = {"rebalance": "weekly", "warmup": 70, "min_weight": -0.1, "max_leverage": 1.6}
    costs = {"capital": CAPITAL, "fee_bps": FEE_BPS, "borrow_bps": BORROW_BPS, "margin_bps": 0}

    def ours() -> rr.Comparison:
        market = rr.Market(prices, volumes=volumes, spreads=SPREAD)
        return rr.compare(market, strategies, threshold=0, **terms, **costs)

    seconds, result = timed(ours)
    fills = result.trades
    trades = fills.pivot(index="date", columns="asset", values="value")
    trades = trades.reindex(index=prices[trades.index[0] :].index, columns=prices.columns).fillna(0)
    peer, wealth = timed(lambda: simulate(prices, volumes, trades), 1, False)
    after_costs = wealth.sub(fills.groupby("date").cost.sum(), fill_value=0)
    gap = (result.value["s"] / after_costs - 1).abs().max(skipna=False)
    assert gap < 1e-9, f"The two ledgers' wealth differs by {gap:.1e}."
    job = (
        f"130/30 with impact and borrowing, a whole `rr.compare`, {prices.shape[1]} ETFs × 3 years"
    )
    yield Row(job, seconds, "cvxportfolio", peer, note=f"wealth agrees to {gap:.0e} on every day")
