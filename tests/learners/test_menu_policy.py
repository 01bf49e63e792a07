import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.markets import as_prices, planted_market, random_market

MIXES = {"stocks": {"A0": 1}, "60/40": {"A0": 0.6, "A1": 0.4}, "bonds": {"A1": 1}}


def on_menu(learner=None, **settings):
    return rr.OmegaRL(learner or rr.CARVI(), **{"menu": rr.Sleeves(), "bags": 4, **settings})


def stocks_and_bonds(stocks, bonds, rows=2500):
    """Independent assets, with exactly these daily Sharpe ratios."""
    noise = np.random.default_rng(0).normal(size=(rows, 2))
    return as_prices((noise - noise.mean(axis=0) + [stocks, bonds]) * [0.012, 0.003])


def test_both_learners_find_a_planted_signal_out_of_sample():
    strategies = {"carvi": on_menu(), "caac": on_menu(rr.CAAC()), "blend": rr.Blend()}
    terms = {"warmup": 2500, "refit": "never"}
    runs = (rr.compare(planted_market(seed=seed), strategies, **terms) for seed in range(6))
    omega = pd.DataFrame([run.summary().omega for run in runs])
    gaps = omega[["carvi", "caac"]].sub(omega.blend, axis=0)
    assert (gaps.mean() > 0.02).all() and ((gaps > 0).sum() >= 5).all()


def test_a_users_signal_and_menu_give_the_known_best_policy():
    dates = pd.bdate_range("2000-01-03", periods=2001)
    summer = np.asarray(dates.month.isin(range(4, 10)))[1:]
    drift = np.where(summer, 0.004, -0.004)[:, None] * [1, -1]
    prices = as_prices(drift + np.random.default_rng(0).normal(0, 0.01, (2000, 2)))

    def season(prices):
        return pd.Series(prices.index.month.isin(range(4, 10)), prices.index)

    menu = rr.Allocations({"first": {"A0": 1}, "second": lambda past: [0, 1]})
    fitted = rr.OmegaRL(rr.CARVI(), rr.Regimes([season]), menu).fit(prices)
    assert fitted.weights(prices[:"2006-06-15"]).tolist() == [1, 0]
    assert fitted.weights(prices[:"2006-12-15"]).tolist() == [0, 1]
    assert fitted.explain(prices[:"2006-06-15"]).regime == "high season"


def test_with_high_fees_a_policy_keeps_what_it_holds():
    prices = random_market(assets=3)
    fitted = rr.OmegaRL(menu=rr.Grid(2)).fit(prices, rr.Context(fee_bps=1000))
    table = fitted.policy_table()
    assert table.shape[1] == 6
    assert np.mean([row[held] for (_, held), row in table.iterrows()]) > 0.25


def test_the_ratio_decides_what_is_learned():
    noise = np.random.default_rng(0).normal(size=(3000, 2))
    prices = as_prices((noise - noise.mean(axis=0)) * [0.02, 0.002] + [0.003, 0.0001])

    def in_risky(ratio):
        strategy = rr.OmegaRL(menu=rr.SingleAssets(), ratio=ratio, shrink=False, bags=1)
        return strategy.fit(prices, rr.Context(fee_bps=0)).policy_table().iloc[:, 0].mean()

    # Omega prefers the better Sharpe ratio; a squared downside, the smaller risk.
    assert in_risky("omega") >= 0.5 > in_risky("return-per-squared-downside")
    assert in_risky(rr.Ratio("calm", np.ones_like, np.abs)) == 0


def test_cash_is_held_only_down_to_the_least_exposure():
    strategies = {"carvi": on_menu(), "blend": rr.Blend()}
    result = rr.compare(planted_market(2500), strategies, min_exposure=0.5, risk_free=0.02)
    invested = result.weights["carvi"].sum(axis=1)
    assert 0.5 - 1e-9 <= invested.min() < 0.9 and invested.max() <= 1 + 1e-9
    assert result.summary().exposure.blend == pytest.approx(1)


def test_a_short_history_and_a_huge_menu_are_refused():
    with pytest.raises(rr.InputError, match="too short to learn"):
        on_menu().fit(random_market(100))
    with pytest.raises(rr.InputError, match="126 allocations"):
        rr.OmegaRL(menu=rr.Grid(4)).fit(random_market())


def test_without_evidence_a_menu_learner_diversifies_and_does_not_hide_in_bonds():
    strategy = on_menu(menu=rr.Allocations(MIXES), regimes=rr.Regimes([]), risk_floor=0)
    shares = strategy.fit(stocks_and_bonds(0.03, 0.03)).policy_table().mean()
    assert shares["60/40"] > 0.7


@pytest.mark.parametrize("min_exposure", [1, 0.5])
def test_the_risk_floor_lifts_a_policy_that_would_hold_only_bonds(min_exposure):
    prices, menu = stocks_and_bonds(0.0, 0.3), rr.Allocations(MIXES)
    context = rr.Context(min_exposure=min_exposure)

    def decided(floor):
        return on_menu(menu=menu, risk_floor=floor).fit(prices, context).explain(prices)

    free, floored = decided(0), decided(0.6)
    year = prices.pct_change()[prices.index > prices.index[-1] - pd.Timedelta(days=365)]
    assert free.weights[0] == 0 and "risk floor" in floored.reason
    assert floored.weights.sum() == pytest.approx(free.weights.sum())
    risk = (year @ floored.weights).std() / floored.weights.sum()
    assert risk == pytest.approx(0.6 * year.mean(axis=1).std())


def test_each_fixed_action_is_walked_on_the_same_ledger():
    prices = stocks_and_bonds(0.03, 0.03, 1400)
    result = rr.compare(prices, {name: rr.FixedMix(mix) for name, mix in MIXES.items()})
    found = result.engine.fixed_actions(on_menu(menu=rr.Allocations(MIXES)))
    pd.testing.assert_frame_equal(found, result.excess_returns.add_prefix("always "))
    assert result.engine.fixed_actions(rr.EqualWeight()).empty


def test_the_learning_curve_rises_to_the_exact_optimum():
    prices, strategy = planted_market(3000, strength=2), on_menu()
    curve = strategy.fit(prices).learned.curve()
    learned, optimum, fixed = (curve[name] for name in curve)
    assert optimum.iloc[0] == pytest.approx(rr.solve(strategy.camdp(prices)).ratio)
    assert learned.iloc[0] < fixed.iloc[0] < learned.iloc[-1] <= optimum.iloc[0] + 1e-12


def test_a_learner_with_features_learns_from_the_signals_themselves():
    prices = random_market(900)
    for learner in (rr.CAAC.paper(), rr.CARVI(features=lambda seen: np.r_[seen, seen[0] ** 2])):
        assert on_menu(learner, steps=500).fit(prices).weights(prices).sum() == pytest.approx(1)
    with pytest.raises(rr.InputError, match="an array of 7 numbers, not a state's number"):
        on_menu(rr.CARVI(features=np.eye(20).__getitem__)).fit(prices)


def test_a_stored_deep_policy_opens_in_a_fresh_process_without_jax():
    stored = Path(__file__).parents[1] / "io/stored/policy_v1_carvi-deep.json"
    code = "import sys, ratiorl; ratiorl.load(sys.argv[1]); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, stored], check=True)
