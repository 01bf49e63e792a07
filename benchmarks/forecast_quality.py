"""The figures of docs/optimiser.md and docs/risk.md, on the real markets in data/markets/.

python -m benchmarks.forecast_quality
"""

import numpy as np
import pandas as pd

import ratiorl as rr
from benchmarks.harness import panel
from ratiorl.account.holdings_risk import Risk
from ratiorl.market.history import History
from ratiorl.stats.metrics import cvar

MARKETS = (
    "sp20 late18 uk64 euro37 canada36 india35 ind10 ind49 size25 countries40 etf8 etf37 funds11 "
    "futures50"
)


def top_quarter(prices: pd.DataFrame, signals: dict) -> dict[str, float]:
    scores = signals["score"].iloc[-1].dropna()
    best = scores.nlargest(max(len(scores) // 4, 1)).index
    return dict.fromkeys(best, 1 / len(best))


def planted(prices: pd.DataFrame, ic: float) -> rr.Market:
    """Each month's score is the next month's return, drowned in noise until it has that `ic`."""
    ends = prices.ffill(limit=5).groupby(prices.index.to_period("M")).tail(1)
    later = ends.pct_change(fill_method=None).shift(-1)
    truth = later.sub(later.mean(axis=1), axis=0).div(later.std(axis=1), axis=0).fillna(0)
    noise = np.random.default_rng(0).normal(size=truth.shape)
    score = (ic * truth + np.sqrt(1 - ic**2) * noise).where(ends.notna())
    return rr.Market(prices, signals={"score": score}, delay=0)


def omegas(prices: pd.DataFrame, ic: float, fee_bps: float) -> pd.Series:
    ours = rr.MeanRisk(scores="score", ic=ic)
    strategies = {"mean-risk": ours, "top quarter": top_quarter, "neutral": rr.Neutral()}
    rate = rr.read_risk_free(panel("rf"))
    terms = {"fee_bps": fee_bps, "risk_free": rate, "warmup": 300, "splits": "real"}
    return rr.compare(planted(prices, ic), strategies, **terms).summary().omega


def next_months(prices: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """A random portfolio each quarter: realised over forecast risk, and daily returns over CVaR."""
    history, rng, ratios, tails = History.of(prices), np.random.default_rng(0), [], []
    for row in range(800, history.length - 22, 63):
        if (count := np.count_nonzero(allowed := history.investable[row])) < 4:
            continue
        weights, equal = np.zeros(len(allowed)), allowed / count
        weights[allowed] = rng.dirichlet(np.full(count, 5 / count))
        context = rr.Context(benchmark=pd.Series(equal, history.assets))
        found, later = (
            Risk.of(weights, history.until(row), context),
            history.returns[row + 1 :][:21],
        )
        realised = (later @ np.c_[weights, weights - equal]).std(axis=0, ddof=1)
        forecast = np.array([found.volatility, found.tracking_error])
        ratios.append(realised * np.sqrt(found.model.rows_a_year) / forecast)
        tails.append(later @ weights / found.cvar)
    return pd.DataFrame(ratios, columns=["volatility", "tracking error"]), np.concatenate(tails)


def main() -> None:
    paths = {name: path for name in MARKETS.split() if (path := panel(name))}
    markets = {name: rr.read_prices(path)[:"2025-05-30"] for name, path in paths.items()}
    for ic, fee_bps in [(0.05, 10), (0.1, 10), (0.05, 40)]:
        table = pd.DataFrame({k: omegas(x.tail(5000), ic, fee_bps) for k, x in markets.items()}).T
        lost = table.index[table["mean-risk"] <= table["top quarter"]].tolist()
        print(f"IC {ic}, {fee_bps} bp: {table.mean().round(3).to_dict()}; behind on {lost}")

    tables, tails = zip(*map(next_months, markets.values()), strict=True)
    ratios = pd.concat(tables, keys=markets)
    by_market = ratios.groupby(level=0).mean()
    shown = {"mean": ratios.mean(), "lowest": by_market.min(), "highest": by_market.max()}
    shown |= {"within 30%": ((ratios - 1).abs() < 0.3).mean(), "over double": (ratios > 2).mean()}
    print(f"Realised over forecast, in {len(ratios):,} months:\n{pd.DataFrame(shown).round(2)}")
    print(f"CVaR, realised over forecast: {cvar(np.concatenate(tails)):.2f}")


if __name__ == "__main__":
    main()
