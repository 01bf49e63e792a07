"""Made-up markets, and one small plan that tests share."""

from functools import cache

import numpy as np
import pandas as pd

from ratiorl.planner import Plan, plan

SMALL = {"years": 2, "goal": 1.2, "floor": 0.95, "risk_free": 0.02, "rebalance": "quarterly"}


def market(years: int = 15, assets: int = 3, seed: int = 0, drift: float = 0.12) -> pd.DataFrame:
    """Weekly prices with calm and stormy years."""
    random = np.random.default_rng(seed)
    weeks = 52 * years
    storm = np.repeat(random.choice([0.015, 0.03], years), 52)[:, None]
    shocks = random.normal(size=(weeks, 1)) + 0.5 * random.normal(size=(weeks, assets))
    returns = drift / 52 + storm * (shocks - shocks.mean(axis=0))
    dates = pd.date_range("2000-01-07", periods=weeks, freq="W-FRI")
    return pd.DataFrame(100 * np.cumprod(1 + returns, axis=0), dates, list("ABCDEF"[:assets]))


@cache
def small_plan() -> Plan:
    return plan(market(), **SMALL)
