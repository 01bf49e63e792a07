import cvxpy as cp
import numpy as np
import pytest

import ratiorl as rr
from ratiorl.portfolio import convex
from tests.markets import as_prices, omega, random_market


def sharpe(returns):
    return returns.mean() / returns.std(ddof=1) * 252**0.5


def window_returns(prices, weights, lookback=756):
    return prices.pct_change().to_numpy()[-lookback:] @ weights.to_numpy()


@pytest.mark.parametrize(
    ("strategy", "measure", "best"),
    [(rr.MaxOmega(), omega, 1.3184971), (rr.MaxSharpe(), sharpe, 1.533162)],
)
def test_the_sample_gives_skfolios_optimum(strategy, measure, best):
    prices = rr.sample_prices()
    weights = strategy.fit(prices).weights(prices)
    assert measure(window_returns(prices, weights)) == pytest.approx(best, rel=2e-6)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("kind", [rr.MaxOmega, rr.MaxSharpe])
def test_limits_give_the_optimum_of_the_textbook_program(kind, seed):
    rng = np.random.default_rng(seed)
    assets, cap = int(rng.integers(8, 70)), rng.choice([1, 0.3, 0.15])
    prices = random_market(300, assets, seed) * 1.001 ** np.arange(301)[:, None]
    groups = {"up": rr.Group(["A1", "A2", "A3"], 0.2), "down": rr.Group(["A3", "A4"], 0, 0.1)}
    mandate = rr.Mandate({"A0": 0.04}, groups=groups) if seed % 2 else rr.Mandate()
    weights = kind(250, cap).fit(prices, rr.Context(mandate=mandate)).weights(prices)

    returns = 100 * prices.pct_change().to_numpy()[-250:]
    y = cp.Variable(assets, nonneg=True)
    total = cp.sum(y)
    rules = [returns.mean(axis=0) @ y == 1, y <= cap * total]
    if seed % 2:
        rules += [y[0] >= 0.04 * total, cp.sum(y[1:4]) >= 0.2 * total, y[3] + y[4] <= 0.1 * total]
        assert weights.iloc[1:4].sum() >= 0.2 - 1e-9
    loss, spread = cp.sum(cp.neg(returns @ y)), cp.norm((returns - returns.mean(axis=0)) @ y)
    risk, measure = (loss, omega) if kind is rr.MaxOmega else (spread, sharpe)
    cp.Problem(cp.Minimize(risk), rules).solve(cp.CLARABEL)
    assert weights.sum() == pytest.approx(1) and weights.max() <= cap + 1e-9
    found = measure(window_returns(prices, weights, 250))
    assert found == pytest.approx(measure(returns @ y.value), rel=1e-5)


@pytest.mark.parametrize("kind", [rr.MaxOmega, rr.MaxSharpe])
def test_when_every_mean_loses_the_least_variance_is_held_and_counted(kind):
    swings = np.tile([[1, 2], [-1, 2], [1, -2], [-1, -2]], (60, 1))
    result = rr.compare(as_prices(0.01 * swings - 0.003), {"s": kind(40)}, warmup=100)
    np.testing.assert_allclose(
        result.weights["s"], [[0.8, 0.2]] * len(result.weights["s"]), atol=1e-4
    )
    assert result.exceptions().to_numpy().tolist() == [
        ["s", convex.NO_MEAN, len(result.weights["s"])]
    ]


@pytest.mark.parametrize("kind", [rr.MaxOmega, rr.MaxSharpe])
def test_when_an_asset_never_loses_the_best_mean_without_a_loss_is_held(kind):
    prices = as_prices(np.tile([[0.001, 0.03], [0.001, -0.009]], (50, 1)))
    decision = kind(40).fit(prices).explain(prices)
    np.testing.assert_allclose(decision.weights, [0.9, 0.1], atol=1e-6)
    assert decision.exception == convex.NO_LOSS


@pytest.mark.parametrize("kind", [rr.MaxOmega, rr.MaxSharpe])
@pytest.mark.parametrize(("rows", "assets", "cap"), [(20, 60, 1), (3, 5, 1), (300, 4, 0.25)])
def test_degenerate_problems_give_valid_weights(kind, rows, assets, cap):
    for seed in range(8):
        prices = random_market(rows, assets, seed)
        prices["A1"] = prices.A0
        weights = kind(max_weight=cap).fit(prices).weights(prices)
        assert weights.sum() == pytest.approx(1) and weights.between(0, cap + 1e-9).all()


def test_a_late_listing_does_not_shorten_the_others_window():
    prices = random_market(1000)
    late = prices.assign(late=prices.A0.where(np.arange(1001) > 600) * 1.01 ** np.arange(1001))
    expected = rr.MaxOmega().fit(prices).weights(prices)
    np.testing.assert_allclose(rr.MaxOmega().fit(late).weights(late), [*expected, 0], atol=1e-9)


def test_too_little_history_to_decide_as_fitted_is_refused():
    prices = random_market()
    with pytest.raises(rr.InputError, match="needs them from"):
        rr.MaxOmega().fit(prices).weights(prices.tail(400))
