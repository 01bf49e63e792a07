"""Realised tracking error over its budget on us593: the table of docs/limits.md.

Run `python -m benchmarks.tracking`, with the files of us593 and spy in data/markets/.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

import ratiorl as rr
from benchmarks.harness import panel

BUDGETS = (0.01, 0.02, 0.04)
NAMES = 80


def table(name: str) -> pd.DataFrame:
    return pd.read_csv(panel(name), index_col=0, parse_dates=True)


def best(scores: pd.DataFrame) -> Callable[[pd.DataFrame], pd.Series]:
    def rule(prices: pd.DataFrame) -> pd.Series:
        return pd.Series(1 / NAMES, scores.loc[prices.index[-1]].nlargest(NAMES).index)

    return rule


def main() -> None:
    prices, members = table("us593").loc["2010":], rr.read_members(panel("us593_members"))
    draws = np.random.default_rng(0).normal(size=(len(prices) // 252 + 1, prices.shape[1]))
    scores = {
        "momentum": prices.shift(21) / prices.shift(252),
        "reversal": prices.shift(21) / prices,
        "low volatility": -prices.pct_change(fill_method=None).rolling(252).std(),
        "random": 0 * prices + draws[np.arange(len(prices)) // 252],
    }
    strategies = {f"Scores: {name}": rr.MeanRisk(scores=name) for name in scores}
    strategies |= {f"The best {NAMES}: {name}": best(each) for name, each in scores.items()}
    strategies |= {"Equal weight": rr.EqualWeight(), "Neutral": rr.Neutral()}
    indices = {
        "Weights": (rr.Weights(table("us593_weights").fillna(0)), "2021-02-01"),
        "SPY": (table("spy").SPY, "2013-01-01"),
    }
    market, columns = rr.Market(prices, scores, members=members), {}
    for name, (index, start) in indices.items():
        for budget in BUDGETS:
            terms = {"benchmark": index, "max_tracking_error": budget, "splits": "real"}
            found = rr.compare(market, strategies, start=start, **terms).mandate().realised
            columns[f"{name}, {budget:.0%}"] = found.xs("max_tracking_error", level=1) / budget
    print(pd.DataFrame(columns).round(2).to_string())


if __name__ == "__main__":
    main()
