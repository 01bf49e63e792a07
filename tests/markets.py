"""Simulated markets whose truth is known."""

import numpy as np
import pandas as pd


def as_prices(returns, start="2000-01-03", freq="B"):
    returns = np.asarray(returns, dtype=float)
    levels = 100 * np.cumprod(1 + np.vstack([0 * returns[:1], returns]), axis=0)
    dates = pd.date_range(start, periods=len(levels), freq=freq)
    return pd.DataFrame(levels, dates, [f"A{i}" for i in range(returns.shape[1])])


def random_market(rows=1400, assets=6, seed=0, freq="B"):
    """One common factor, unequal risks and fat tails."""
    rng = np.random.default_rng(seed)
    common = rng.standard_t(5, (rows, 1)) * 0.006 * rng.uniform(0.3, 1.5, assets)
    own = rng.standard_t(5, (rows, assets)) * rng.uniform(0.004, 0.012, assets)
    return as_prices(np.maximum(0.0004 + common + own, -0.5), freq=freq)


def _storms(rng, rows):
    return np.cumsum(rng.random(rows) < 1 / 200) % 2 == 1


def planted_market(rows=5000, seed=0, strength=1.0):
    """Four risky assets pay in calm spells and lose in stormy ones; two safe ones never change."""
    rng = np.random.default_rng(seed)
    storm = _storms(rng, rows)[:, None]
    noise = 0.8 * rng.normal(size=(rows, 1)) + 0.6 * rng.normal(size=(rows, 4))
    risky = (
        0.0003 + np.where(storm, -0.0015, 0.0015) * strength + np.where(storm, 0.02, 0.008) * noise
    )
    return as_prices(np.c_[risky, rng.normal(0.0002, 0.006, (rows, 2))])


def fair_market(rows=2500, seed=0, assets=6):
    """Spells of volatility and fat tails, but every mean is zero: before fees all Omegas are 1."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_t(5, (rows, 1)) + rng.standard_t(5, (rows, assets))
    scale = np.where(_storms(rng, rows), 2.0, 1.0)[:, None] * np.linspace(0.003, 0.008, assets)
    return as_prices(np.clip(noise * scale, -0.5, 0.5))


def equal_sharpe_market(rows=2600, assets=10, seed=0):
    """Every asset earns the same for its risk, and nothing predicts anything."""
    rng = np.random.default_rng(seed)
    shocks = 0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, assets))
    return as_prices((0.025 + shocks) * np.linspace(0.008, 0.02, assets))


def ragged_market(seed=0):
    """A late listing, a death, a long suspension, holidays and a constant price."""
    prices = random_market(1500, 8, seed)
    prices.iloc[:700, 1] = np.nan
    prices.iloc[1200:, 2] = np.nan
    prices.iloc[900:960, 3] = np.nan
    prices.iloc[5::11, 4] = np.nan
    prices["A5"] = 7.0
    return prices


def omega(returns):
    return returns.clip(min=0).sum() / -returns.clip(max=0).sum()
