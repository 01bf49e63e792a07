"""Made-up markets, and one small plan that tests share."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from ratiorl.market.regimes import Regimes
from ratiorl.planner.build import plan
from ratiorl.planner.result import Plan

VERSION_1 = Path(__file__).parents[1] / "io" / "stored" / "plan_v1.json"
SMALL = {"years": 2, "goal": 1.2, "floor": 0.95, "risk_free": 0.02, "rebalance": "quarterly"}
QUICK = {"years": 1, "goal": 1.1, "regimes": Regimes(()), "stress": False}
MIX = {"A": 0.4, "B": 0.3, "C": 0.3}
QUICK |= {"mix": MIX}
SAVER = {"years": 3, "capital": 10_000, "deposit": 500, "goal": 31_000, "floor": 26_000}
RETIREE = {"years": 4, "capital": 100_000, "withdraw": 2_100, "goal": None, "floor": None}
RETIREE |= {"max_loss_chance": 0.3}


def market(years: int = 15, assets: int = 3, seed: int = 0, drift: float = 0.12) -> pd.DataFrame:
    """Weekly prices with calm and stormy years."""
    random = np.random.default_rng(seed)
    weeks = 52 * years
    storm = np.repeat(random.choice([0.015, 0.03], years), 52)[:, None]
    shocks = random.normal(size=(weeks, 1)) + 0.5 * random.normal(size=(weeks, assets))
    returns = drift / 52 + storm * (shocks - shocks.mean(axis=0))
    dates = pd.date_range("2000-01-07", periods=weeks, freq="W-FRI")
    return pd.DataFrame(100 * np.cumprod(1 + returns, axis=0), dates, list("ABCDEF"[:assets]))


def variant(prices=None, **changes) -> Plan:
    return plan(market() if prices is None else prices, **{**SMALL, **changes})


def quick(prices=None, **changes) -> Plan:
    """A plan of four steps in one regime, on a fixed mix."""
    return variant(prices, **{**QUICK, **changes})


@cache
def small_plan() -> Plan:
    return variant()


@cache
def saver() -> Plan:
    return variant(**SAVER, mix=MIX)


@cache
def retiree() -> Plan:
    return variant(**RETIREE, mix=MIX)


def simulate(made: Plan, premium: float, flows: list[float], count: int = 20_000) -> np.ndarray:
    """Final wealth (NaN where it ran out) under the saved rule, by none of the planner's code."""
    random, model = np.random.default_rng(1), made.model.outcomes
    years = made.terms.years / made.steps
    cash = ((1 + made.assumptions.cash_rate) / (1 + (made.assumptions.inflation or 0))) ** years
    relative = model.relative * ((1 + premium) / (1 + made.assumptions.premium)) ** years
    wealth, regime = np.full(count, float(made.terms.capital)), np.full(count, made.regime)
    held = np.zeros(count, int)
    for step, flow in enumerate(flows):
        for r, k, paths in [
            (r, k, np.flatnonzero((regime == r) & (held == k)))
            for r in np.unique(regime)
            for k in np.unique(held)
        ]:
            share = made.share(step, r, k / 5, wealth[paths])
            mine = np.flatnonzero(model.regime == r)
            drawn = random.choice(mine, len(paths), p=made.model.chance[mine])
            held[paths], regime[paths] = np.round(5 * share), model.following[drawn]
            kept = 1 - model.fees[drawn, k, held[paths]]
            wealth[paths] *= kept * cash * (1 - share + share * relative[drawn])
        wealth = np.where(wealth + flow < 0, np.nan, wealth + flow)
    return wealth
