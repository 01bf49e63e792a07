"""How often the verdict claims a win: python -m benchmarks.calibration"""

from functools import partial

import joblib
import numpy as np

import ratiorl as rr
from tests.markets import fair_market, planted_market

CASES = {
    "Nothing can win, 1 year": (partial(fair_market, 1320), 400),
    "Nothing can win, 6 years": (partial(fair_market, 2620), 300),
    "Planted signal at half strength, 15 years": (partial(planted_market, strength=0.5), 40),
    "Planted signal, 15 years": (planted_market, 40),
    "Planted signal at double strength, 15 years": (partial(planted_market, strength=2), 40),
}


def claims(market: partial, seed: int) -> tuple[bool, bool, float]:
    # With fees, the strategy that trades least would truly win.
    verdict = rr.compare(market(seed=1000 + seed), fee_bps=0, seed=seed).verdict()
    wins = verdict[verdict.low > 0]
    gap = verdict.omega_diff[verdict.baseline == "blend"].mean()
    return len(wins) > 0, (wins.baseline == "blend").any(), gap


if __name__ == "__main__":
    print("| Market | Runs | Any win | A win over the blend | Mean gap to the blend |")
    print("|---|---|---|---|---|")
    for name, (market, runs) in CASES.items():
        found = joblib.Parallel(-1)(joblib.delayed(claims)(market, seed) for seed in range(runs))
        anyone, blend, gap = np.mean(found, axis=0)
        print(f"| {name} | {runs} | {anyone:.1%} | {blend:.1%} | {gap:+.3f} |", flush=True)
