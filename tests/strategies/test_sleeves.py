import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.market.history import History
from ratiorl.optimise.risk_model import RiskModel
from tests.markets import as_prices, random_market


def shrunk_covariance(prices):
    returns = prices.pct_change()[prices.index > prices.index[-1] - pd.Timedelta(days=365)]
    covariance = returns.cov().to_numpy()
    if len(covariance) > 100:
        risk = RiskModel.of(History.of(prices))
        covariance = (risk.loadings @ risk.loadings.T + np.diag(risk.specific)) / 261
    return 0.85 * covariance + 0.15 * np.diag(np.diag(covariance))


@pytest.mark.parametrize("assets", [3, 12, 300])
def test_minimum_variance_matches_a_solver_even_with_more_assets_than_rows(assets):
    prices = random_market(400, assets, seed=assets)
    w = cp.Variable(assets, nonneg=True)
    variance = cp.quad_form(w, cp.psd_wrap(shrunk_covariance(prices) * 1e5))
    cp.Problem(cp.Minimize(variance), [cp.sum(w) == 1]).solve(cp.CLARABEL)
    np.testing.assert_allclose(rr.MinVariance().fit(prices).weights(prices), w.value, atol=2e-4)


def test_risk_parity_shares_the_variance_equally():
    prices = random_market(400, 9)
    weights = rr.RiskParity().fit(prices).weights(prices).to_numpy()
    shares = weights * (shrunk_covariance(prices) @ weights)
    np.testing.assert_allclose(shares / shares.sum(), 1 / 9, rtol=1e-4)


def test_the_diversified_sleeve_has_the_best_diversification_ratio():
    prices = random_market(400, 15)
    covariance = shrunk_covariance(prices) * 1e4
    y = cp.Variable(15, nonneg=True)
    rules = [np.sqrt(np.diag(covariance)) @ y == 1]
    cp.Problem(cp.Minimize(cp.quad_form(y, covariance)), rules).solve(cp.CLARABEL)
    weights = rr.Blend(rr.Allocations(["diversified"])).fit(prices).weights(prices)
    np.testing.assert_allclose(weights, y.value / y.value.sum(), atol=2e-4)


def test_momentum_holds_the_top_third_and_ignores_the_last_month():
    returns = np.tile(np.arange(1, 7) * 1e-4, (400, 1))
    returns[-5, 0] = 0.9
    prices = as_prices(returns)
    weights = rr.Blend(rr.Allocations(["momentum"])).fit(prices).weights(prices)
    assert weights.tolist() == [0, 0, 0, 0, 0.5, 0.5]
