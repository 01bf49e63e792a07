"""Backtest the default strategies on historical tickers, through the API.

    python backtests/run_backtest.py SPY EFA EEM TLT GLD VNQ

With no tickers it runs offline, on the sample.
"""

import sys

import ratiorl as rr

tickers = sys.argv[1:]
prices = rr.download(tickers) if tickers else rr.sample_prices()
strategies = {
    "carvi": rr.OmegaRL(rr.CARVI()),
    "caac": rr.OmegaRL(rr.CAAC()),
    "max-omega": rr.MaxOmega(),
    "max-sharpe": rr.MaxSharpe(),
    "equal-weight": rr.EqualWeight(),
    "neutral": rr.Neutral(),
}
result = rr.compare(prices, strategies, rebalance="monthly", fee_bps=10, lag=1)
print(result)
print("Report:", rr.write_report(result))
