"""How often the signal report calls noise a signal: python -m benchmarks.signal_intervals"""

import numpy as np
import pandas as pd

import ratiorl as rr

RUNS, ASSETS, SIGNALS = 300, 20, 5
# Months, the horizon, and whether the signals rank assets or dates.
CASES = [
    (36, 1, "by asset"),
    (240, 1, "by asset"),
    (240, 6, "by asset"),
    (240, 12, "by asset"),
    (240, 1, "market-wide"),
    (240, 12, "market-wide"),
]


def noise(months: int, kind: str, seed: int) -> rr.Market:
    """Fat tails and a common factor, and slow signals that have nothing to do with them."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2000-01-31", periods=months + 1, freq="ME")
    returns = 0.03 * (rng.standard_t(5, (len(dates), 1)) + rng.standard_t(5, (len(dates), ASSETS)))
    prices = pd.DataFrame(np.cumprod(1 + returns.clip(-0.6), axis=0), dates).add_prefix("A") * 100
    signals = {}
    for k in range(SIGNALS):
        slow = pd.DataFrame(rng.normal(size=prices.shape), dates, prices.columns).ewm(9).mean()
        signals[f"noise {k}"] = slow if kind == "by asset" else slow.A0
    return rr.Market(prices, signals, delay=0)


def main() -> None:
    print("| Signals | Months | Horizon | Any IC beyond luck | Any spread beyond luck |")
    print("|---|--:|--:|--:|--:|")
    for months, horizon, kind in CASES:
        terms = {"lag": 0, "fee_bps": 0, "borrow_bps": 0, "horizon": horizon, "built_in": False}
        found = [rr.signal_report(noise(months, kind, k), **terms).summary for k in range(RUNS)]
        ic = np.mean([(x.p_value <= 0.05).any() for x in found])
        spread = np.mean([((x.spread_low > 0) | (x.spread_high < 0)).any() for x in found])
        print(f"| {kind.capitalize()} | {months} | {horizon} | {ic:.1%} | {spread:.1%} |")


if __name__ == "__main__":
    main()
