import numpy as np
import pytest

import ratiorl as rr
from ratiorl.strategies import adapters
from tests.markets import random_market

pytest.importorskip("skfolio")

from skfolio.optimization import BenchmarkTracker, EqualWeighted, MeanRisk
from skfolio.pre_selection import SelectKExtremes
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline

PRICES = random_market(300, 6)
PRICES["A3"] = 100 * (PRICES.A3 / 100) ** 0.1  # By far the calmest: minimum variance wants it all.
HELD = dict.fromkeys(PRICES, 1 / 6)


def decide(optimiser, held=None, prices=PRICES):
    return rr.Skfolio(optimiser, 250).fit(prices).explain(prices, held)


def test_a_turnover_cap_paces_the_walk_toward_the_optimum():
    strategy = rr.Skfolio(MeanRisk(max_turnover=0.2), 150)
    weights = rr.compare(PRICES, {"s": strategy}, warmup=220, lag=0).weights["s"]
    np.testing.assert_allclose(weights.A3.iloc[:3], [0.2, 0.4, 0.6], atol=0.02)
    assert strategy.optimiser.previous_weights is None


def test_a_turnover_cap_too_tight_to_leave_cash_spares_the_first_purchase():
    decision = decide(MeanRisk(max_turnover=0.05))
    np.testing.assert_allclose(decision.weights, decide(MeanRisk()).weights, atol=1e-6)
    assert decision.exception == adapters.WHOLE_ENTRY


def test_a_pipeline_puts_its_weights_on_the_assets_it_selected():
    model = Pipeline([("best", SelectKExtremes(k=2)), ("even", EqualWeighted())])
    returns = PRICES.pct_change().tail(250)
    best = (returns.mean() / returns.std()).rank(ascending=False) <= 2
    np.testing.assert_allclose(decide(model).weights, best / 2)


@pytest.mark.parametrize(
    "grid", [{"last__l2_coef": [0, 1e-9]}, {"last": [MeanRisk(max_turnover=0.05)]}]
)
def test_a_search_over_a_pipeline_is_told_the_holdings(grid):
    model = Pipeline([("all", SelectKExtremes(k=6)), ("last", MeanRisk(max_turnover=0.05))])
    weights = decide(GridSearchCV(model, grid, cv=KFold(2)), HELD).weights
    assert weights[3] == pytest.approx(1 / 6 + 0.05, abs=1e-4)


def test_a_held_asset_that_a_pipeline_drops_is_sold():
    model = Pipeline([("best", SelectKExtremes(k=4)), ("last", MeanRisk(max_turnover=0.2))])
    assert np.count_nonzero(decide(model, HELD).weights) <= 4


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_optimiser_that_fails_quietly_keeps_the_holdings():
    decision = decide(MeanRisk(max_weights=0.1, raise_on_failure=False), HELD)
    np.testing.assert_allclose(decision.weights, 1 / 6)
    assert decision.exception == adapters.NO_ANSWER


def test_what_gives_no_single_portfolio_is_refused():
    with pytest.raises(rr.InputError, match="such as MeanRisk"):
        rr.Skfolio(MeanRisk)
    with pytest.raises(rr.InputError, match="one portfolio"):
        decide(MeanRisk(efficient_frontier_size=2))


def test_short_positions_pass_only_in_a_run_that_allows_them():
    prices = PRICES.assign(A1=PRICES.A0**2 * PRICES.A1**0.1)
    strategy = rr.Skfolio(MeanRisk(min_weights=-0.2), 250)
    terms = rr.Context(min_weight=-0.2, max_leverage=3)
    expected = MeanRisk(min_weights=-0.2).fit(prices.pct_change().tail(250)).weights_
    assert expected.min() < -0.01
    np.testing.assert_allclose(strategy.fit(prices, terms).weights(prices), expected, atol=1e-6)
    with pytest.raises(rr.InputError, match="min_weight"):
        strategy.fit(prices).weights(prices)


def test_tracking_models_are_given_the_benchmark():
    mix = {"A0": 0.7, "A4": 0.3}
    index = (1 + PRICES.pct_change()[list(mix)] @ list(mix.values())).fillna(1).cumprod()
    fitted = rr.Skfolio(BenchmarkTracker(), 250).fit(PRICES, rr.Context(benchmark=index))
    np.testing.assert_allclose(fitted.weights(PRICES), [0.7, 0, 0, 0, 0.3, 0], atol=1e-3)

    limited = rr.Skfolio(MeanRisk(max_tracking_error=0.002), 250)
    weights = limited.fit(PRICES, rr.Context(benchmark=index)).weights(PRICES)
    active = (PRICES.pct_change() @ weights - index.pct_change()).tail(250)
    assert np.sqrt((active**2).sum() / 249) == pytest.approx(0.002, rel=1e-3)
    with pytest.raises(rr.InputError, match="tracks a benchmark"):
        limited.fit(PRICES)


def test_a_short_benchmark_stops_only_a_model_that_tracks_it():
    context = rr.Context(benchmark=PRICES.A0[200:])
    weights = rr.Skfolio(EqualWeighted(), 250).fit(PRICES, context).weights(PRICES)
    np.testing.assert_allclose(weights, 1 / 6)
    with pytest.raises(rr.InputError, match="does not cover"):
        rr.Skfolio(BenchmarkTracker(), 250).fit(PRICES, context).weights(PRICES)


def test_a_search_runs_beside_a_benchmark():
    search = rr.Skfolio(GridSearchCV(MeanRisk(), {"l2_coef": [0, 1]}, cv=KFold(2)), 250)
    beside = search.fit(PRICES, rr.Context(benchmark="A0")).weights(PRICES)
    np.testing.assert_allclose(beside, search.fit(PRICES).weights(PRICES))
