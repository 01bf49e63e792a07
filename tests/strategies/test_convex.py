import cvxpy as cp
import numpy as np
import pytest

import ratiorl as rr
from ratiorl.strategies import convex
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


KINDS = pytest.mark.parametrize("kind", [rr.MaxOmega, rr.MaxSharpe])
LONG_SHORT = {"min_weight": -0.2, "max_leverage": 1.6}


@KINDS
@pytest.mark.parametrize(("low", "high", "gross"), [(-0.2, 1, 1.6), (-0.05, 0.15, 2), (-1, 1, 9)])
def test_long_short_gives_skfolios_optimum(kind, low, high, gross):
    peers = pytest.importorskip("benchmarks.peers")
    prices = rr.sample_prices().tail(600)
    terms = rr.Context(min_weight=low, max_weight=high, max_leverage=gross)
    weights = kind(504).fit(prices, terms).weights(prices)
    returns = prices.pct_change().to_numpy()[-504:]
    limits = {"min_weights": low, "max_weights": high, "max_short": (gross - 1) / 2}
    expected = peers.optimiser(kind.ratio, **limits).fit(returns).weights_
    assert weights.min() < -0.04 and weights.abs().sum() <= gross + 1e-9
    measure = omega if kind is rr.MaxOmega else sharpe
    assert measure(returns @ weights) == pytest.approx(measure(returns @ expected), rel=2e-5)


@KINDS
@pytest.mark.parametrize("seed", range(3))
def test_long_short_with_groups_and_many_assets_gives_the_textbook_optimum(kind, seed):
    prices = random_market(300, 60, seed)
    groups = {"short": rr.Group(["A1", "A2"], -0.05, 0.02), "up": rr.Group(["A2", "A3"], 0.2)}
    terms = rr.Context(mandate=rr.Mandate({"A0": 0.04}, groups=groups), **LONG_SHORT)
    weights = kind(300).fit(prices, terms).weights(prices)

    returns, y = 100 * prices.pct_change().to_numpy()[1:], cp.Variable(60)
    total, short = cp.sum(y), y[1] + y[2]
    rules = [returns.mean(axis=0) @ y == 1, y >= -0.2 * total, cp.norm1(y) <= 1.6 * total]
    rules += [y[0] >= 0.04 * total, y[2] + y[3] >= 0.2 * total]
    rules += [short >= -0.05 * total, short <= 0.02 * total]
    loss, spread = cp.sum(cp.neg(returns @ y)), cp.norm((returns - returns.mean(axis=0)) @ y)
    risk, measure = (loss, omega) if kind is rr.MaxOmega else (spread, sharpe)
    cp.Problem(cp.Minimize(risk), rules).solve(cp.CLARABEL)
    assert measure(returns @ weights) == pytest.approx(measure(returns @ y.value), rel=1e-5)


@pytest.mark.parametrize("terms", [{}, LONG_SHORT])
@pytest.mark.parametrize("many_held", [False, True])
def test_among_portfolios_that_never_lose_the_mean_is_the_textbook_programs(terms, many_held):
    prices = random_market(30, 70, seed=1) * 1.008 ** np.arange(31)[:, None]
    if many_held:
        prices = as_prices(np.random.default_rng(0).normal(0.001, 0.01, (240, 200)))
    decision = rr.MaxOmega(len(prices) - 1).fit(prices, rr.Context(**terms)).explain(prices)
    returns, w = 100 * prices.pct_change().to_numpy()[1:], cp.Variable(prices.shape[1])
    rules = [cp.sum(w) == 1, returns @ w >= 0, w >= terms.get("min_weight", 0), cp.norm1(w) <= 1.6]
    best = cp.Problem(cp.Maximize(returns.mean(axis=0) @ w), rules).solve(cp.CLARABEL)
    assert decision.exception == convex.NO_LOSS and (returns @ decision.weights).min() > -1e-7
    assert (returns @ decision.weights).mean() == pytest.approx(best, rel=1e-6)


@KINDS
@pytest.mark.parametrize("twins", [False, True])
@pytest.mark.parametrize("terms", [{}, {"max_weight": 0.3}, LONG_SHORT])
def test_a_daily_walk_holds_what_a_fresh_fit_gives(kind, twins, terms):
    prices = random_market(260, 8, seed=3)
    if twins:  # Every split between two equal assets is optimal.
        prices = prices.join(prices.add_suffix(" again"))
    terms = terms | {"rebalance": "daily", "lag": 0}
    targets = rr.compare(prices, {"s": kind(200)}, warmup=240, **terms).weights["s"]
    fitted = kind(200).fit(prices, rr.Context(**terms))
    for date in targets.index[::4]:
        np.testing.assert_allclose(fitted.weights(prices[:date]), targets.loc[date], atol=1e-10)


def test_what_is_held_does_not_break_a_tie():
    prices = random_market(250, 4, seed=3)
    prices = prices.join(prices.add_suffix(" again"))
    fitted = rr.MaxOmega(200).fit(prices, rr.Context(rebalance="daily"))
    fresh = fitted.weights(prices)
    swapped = fresh.set_axis(np.roll(fresh.index, 4))
    np.testing.assert_array_equal(fitted.weights(prices, swapped), fresh)


@KINDS
def test_rewriting_the_future_leaves_earlier_weights_identical(kind):
    prices = random_market(300, 8)
    other = prices.copy()
    other.iloc[270:] *= random_market(30, 8, seed=1).to_numpy() / 100
    terms = {"warmup": 240, "rebalance": "daily", **LONG_SHORT}
    one, two = (rr.compare(x, {"s": kind(200)}, **terms).weights["s"] for x in (prices, other))
    assert one[: prices.index[270]].equals(two[: prices.index[270]]) and not one.equals(two)


def test_omega_over_a_benchmark_is_the_optimum_of_the_active_returns():
    prices = random_market(300, 7, seed=2)
    index = prices.pop("A6")
    active = as_prices(prices.pct_change().sub(index.pct_change(), axis=0)[1:])
    terms = rr.Context(benchmark=index, threshold="benchmark")
    weights = rr.MaxOmega().fit(prices, terms).weights(prices)
    np.testing.assert_allclose(weights, rr.MaxOmega().fit(active).weights(active), atol=1e-8)
    assert (weights - rr.MaxOmega().fit(prices).weights(prices)).abs().max() > 0.02


def test_when_nothing_beats_the_benchmark_it_is_tracked():
    prices = random_market(300, 4)
    prices["A0"] *= 1.004 ** np.arange(301)
    terms = rr.Context(benchmark="A0", threshold="benchmark")
    decision = rr.MaxOmega().fit(prices, terms).explain(prices)
    np.testing.assert_allclose(decision.weights, [1, 0, 0, 0], atol=1e-6)
    assert decision.exception == convex.NO_LEAD


@KINDS
def test_a_return_across_missing_dates_is_left_out(kind):
    prices = random_market(160, 4, seed=4) * 1.002 ** np.arange(161)[:, None]
    gapped = prices.drop(prices.index[60:100])
    joined = as_prices(gapped.pct_change().drop(gapped.index[[0, 60]]))
    decision = kind().fit(gapped).explain(gapped)
    np.testing.assert_allclose(decision.weights, kind().fit(joined).weights(joined), atol=1e-8)
    assert "119 returns" in decision.reason


@KINDS
@pytest.mark.parametrize("seed", range(12))
def test_singular_returns_under_limits_that_pin_the_weights_stay_within_them(kind, seed):
    rng = np.random.default_rng(seed)
    rows, assets = rng.choice([4, 20, 60]), int(rng.choice([4, 10, 60]))
    prices = random_market(rows, assets, seed).assign(A1=lambda table: table.A0)
    fixed = rr.Mandate(groups={"fixed": rr.Group(["A1", "A2"], 2 / assets, 2 / assets)})
    cap = rng.choice([1 / assets, 0.5])
    terms = rr.Context(max_weight=cap, mandate=fixed, **LONG_SHORT)
    weights = kind().fit(prices, terms).weights(prices)
    assert weights.sum() == pytest.approx(1) and weights.abs().sum() <= 1.6 + 1e-9
    assert weights.iloc[1:3].sum() == pytest.approx(2 / assets) and weights.max() <= cap + 1e-9
