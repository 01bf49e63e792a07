"""The factor model on made-up markets whose true risk is known."""

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.market.history import History
from ratiorl.optimise.risk_model import RiskModel
from tests.markets import as_prices

N = 150


def market(seed=0, rows=600):
    """Prices with a market factor and a faint style, each asset's style, and the covariance."""
    rng = np.random.default_rng(seed)
    style, own = rng.normal(size=N), rng.uniform(0.01, 0.02, N)
    loadings = np.c_[0.01 * rng.uniform(0.7, 1.3, N), 0.001 * style]
    returns = rng.normal(size=(rows, 2)) @ loadings.T + own * rng.normal(size=(rows, N))
    return as_prices(returns), style, 261 * (loadings @ loadings.T + np.diag(own**2))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("assets", [80, N])
def test_a_bet_on_a_faint_style_has_about_the_tracking_error_allowed(assets, seed):
    prices, style, covariance = market(seed)
    prices, covariance = prices.iloc[:, :assets], covariance[:assets, :assets]
    index = pd.Series(1 / assets, prices.columns)
    context = rr.Context(benchmark=index, max_tracking_error=0.02, fee_bps=0)
    strategy = rr.MeanRisk(scores=pd.Series(style[:assets], prices.columns))
    active = strategy.fit(prices, context).weights(prices) - index
    assert np.sqrt(active @ covariance @ active) == pytest.approx(0.02, rel=0.3)


def test_an_index_that_is_only_prices_gives_up_its_weights():
    prices, _, covariance = market()
    shares = np.random.default_rng(1).lognormal(0, 1.2, N)
    levels, risk = prices @ shares, RiskModel.of(History.of(prices))
    true = (prices.iloc[-1] * shares / levels.iloc[-1]).to_numpy()
    found = risk.benchmark(rr.Context(benchmark=levels))
    gap = found.weights - true
    assert found.weights.min() >= 0 and found.weights.sum() == pytest.approx(1)
    assert np.sqrt(gap @ covariance @ gap) < 0.003 and np.corrcoef(found.weights, true)[0, 1] > 0.99


def test_what_no_portfolio_can_track_is_counted_and_a_low_beta_is_seen():
    prices = market()[0]
    noise = np.random.default_rng(1).normal(0, 0.02 / 261**0.5, len(prices))
    returns, risk = prices.pct_change().fillna(0).mean(axis=1), RiskModel.of(History.of(prices))
    noisy = risk.benchmark(rr.Context(benchmark=(1 + returns + noise).cumprod()))
    assert 0.02 < noisy.residual**0.5 < 0.032
    half = risk.benchmark(rr.Context(benchmark=(1 + returns / 2).cumprod()))
    market_factor = np.full(N, 1 / N) @ risk.loadings[:, -1]
    assert half.factors[-1] / market_factor == pytest.approx(0.5, abs=0.03)


def test_a_member_too_young_to_buy_leaves_the_other_weights_known():
    prices = market()[0]
    prices.iloc[:-100, 0] = np.nan
    table = pd.DataFrame(1 / N, prices.index[-1:], prices.columns)
    context = rr.Context(benchmark=rr.Weights(table), max_tracking_error=0.01)
    weights = rr.Neutral().fit(prices, context).weights(prices)
    assert weights.tolist() == pytest.approx([0] + [1 / (N - 1)] * (N - 1))
