"""Made-up markets, and small plans that tests share."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from ratiorl.market.sample import sample_prices
from ratiorl.planner.build import plan
from ratiorl.planner.result import Plan

VERSION_1 = Path(__file__).parents[1] / "io" / "stored" / "plan_v1.json"
SMALL = {"years": 2, "goal": 1.2, "floor": 0.85, "risk_free": 0.02, "rebalance": "quarterly"}
SMALL |= {"max_loss_chance": 0.12}
MIX = {"A": 0.4, "B": 0.3, "C": 0.3}
# `market` stands for stocks but does not move with real ones, so it is given their premium.
QUICK = {"years": 1, "goal": 1.1, "mix": MIX, "premium": 0.061165}
IN_MONEY = {"capital": 10_000, "goal": None, "floor": None, "max_loss_chance": "auto"}
SAVER = IN_MONEY | {"years": 4, "deposit": 500, "goal": 38_000, "floor": 26_000}
RETIREE = IN_MONEY | {"years": 12, "capital": 100_000, "withdraw": 700}


def market(years: int = 15, assets: int = 3, seed: int = 0, drift: float = 0.12) -> pd.DataFrame:
    """Weekly prices with calm and stormy years."""
    random = np.random.default_rng(seed)
    weeks = 52 * years
    storm = np.repeat(random.choice([0.015, 0.03], years), 52)[:, None]
    shocks = random.normal(size=(weeks, 1)) + 0.5 * random.normal(size=(weeks, assets))
    returns = drift / 52 + storm * (shocks - shocks.mean(axis=0))
    dates = pd.date_range("2000-01-07", periods=weeks, freq="W-FRI")
    return pd.DataFrame(100 * np.cumprod(1 + returns, axis=0), dates, list("ABCDEF"[:assets]))


def funds() -> pd.DataFrame:
    """Weekly prices of two stock funds, of a broad, a short and a long bond fund, and of gold."""
    dates = pd.date_range(end=market().index[-1], periods=52 * 20, freq="W-FRI")
    stocks = sample_prices().resample("W-FRI").last().pct_change().mean(axis=1)[dates]
    stocks = (stocks / stocks.std()).to_numpy()
    own, bonds, gold = np.random.default_rng(0).normal(size=(3, len(dates)))
    shocks = np.c_[stocks, 0.8 * stocks + 0.6 * own, bonds, bonds, bonds, gold]
    volatilities = np.array([0.17, 0.21, 0.07, 0.015, 0.14, 0.16])
    returns = 0.5 * volatilities / 52 + volatilities / np.sqrt(52) * (shocks - shocks.mean(axis=0))
    names = ["HOME", "ABROAD", "BONDS", "SHORT", "LONG", "GOLD"]
    return pd.DataFrame(100 * np.cumprod(1 + returns, axis=0), dates, names)


def long_history(years: int = 40, seed: int = 0) -> pd.DataFrame:
    """Two countries' yearly returns."""
    random = np.random.default_rng(seed)
    means, spreads = [0.09, 0.05, 0.04, 0.03], [0.25, 0.06, 0.01, 0.03]
    returns = np.expm1(random.normal(means, spreads, (2 * years, 4)))
    table = pd.DataFrame(returns, columns=["stocks", "bonds", "bills", "inflation"])
    return table.assign(
        country=np.repeat(["NA", "SE"], years), year=[*range(1950, 1950 + years)] * 2
    )


def variant(prices=None, **changes) -> Plan:
    return plan(market() if prices is None else prices, **{**SMALL, **changes})


def quick(prices=None, **changes) -> Plan:
    """A plan of four steps, on a fixed mix."""
    return variant(prices, **{**QUICK, **changes})


@cache
def small_plan() -> Plan:
    return variant()


@cache
def saver() -> Plan:
    return quick(**SAVER)


@cache
def retiree() -> Plan:
    return quick(**RETIREE)


@cache
def fund_holder(**mix: float) -> Plan:
    """Retired for 30 years on `funds`, by default with no mix."""
    terms = {"years": 30, "capital": 100_000, "withdraw": 330}
    return plan(funds(), **terms, mix=mix or None, history=long_history())


@cache
def adapting() -> Plan:
    """Spends 500 a month or more, of which a pension pays 300 from the third year."""
    changes = {"withdraw": 0, "least_withdraw": 500, "recurring": ["300:2017-01-12"]}
    return quick(**RETIREE | changes)
