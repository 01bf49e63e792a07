"""How often the verdict claims a win for a learner: python -m benchmarks.calibration"""

from collections.abc import Callable
from functools import partial

import joblib
import numpy as np
import pandas as pd

import ratiorl as rr
from tests.markets import equal_sharpe_market, fair_market, planted_market

CASES = {
    "Nothing can win, 1 year": (partial(fair_market, 1320), 200),
    "Nothing can win, 6 years": (partial(fair_market, 2620), 200),
    "Planted regime at half strength, 15 years": (partial(planted_market, strength=0.5), 40),
    "Planted regime, 15 years": (planted_market, 40),
    "Planted regime at double strength, 15 years": (partial(planted_market, strength=2), 40),
}
STRATEGIES = {
    "carvi": rr.OmegaRL(rr.CARVI()),
    "caac": rr.OmegaRL(rr.CAAC()),
    "neutral": rr.Neutral(),
    "equal-weight": rr.EqualWeight(),
}


def claims(market: Callable[..., pd.DataFrame], seed: int) -> tuple[bool, bool, float]:
    # With fees, the strategy that trades least would truly win.
    prices = market(seed=1000 + seed)
    verdict = rr.compare(prices, STRATEGIES, fee_bps=0, risk_free=0.0, seed=seed).verdict()
    wins = verdict[verdict.low > 0]
    gap = verdict.omega_diff[verdict.baseline == "neutral"].mean()
    return len(wins) > 0, (wins.baseline == "neutral").any(), gap


def edges_on_noise(seed: int) -> pd.Series:
    prices = equal_sharpe_market(5000, 20, 1000 + seed)
    return rr.compare(prices, STRATEGIES).summary().omega - 1


if __name__ == "__main__":
    parallel = joblib.Parallel(-1)
    print("| Market | Runs | Any win | A win over neutral | Mean gap to neutral |")
    print("|---|---|---|---|---|")
    for name, (market, runs) in CASES.items():
        found = parallel(joblib.delayed(claims)(market, seed) for seed in range(runs))
        anyone, neutral, gap = np.mean(found, axis=0)
        print(f"| {name} | {runs} | {anyone:.1%} | {neutral:.1%} | {gap:+.3f} |", flush=True)
    edges = pd.DataFrame(
        parallel(joblib.delayed(edges_on_noise)(seed) for seed in range(60))
    ).mean()
    print(f"Share of neutral's edge kept on noise:\n{(edges / edges.neutral).round(3)}")
