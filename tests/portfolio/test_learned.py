import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.portfolio.settings import build_all
from tests.markets import as_prices, planted_market, random_market


def test_both_learners_find_a_planted_signal_out_of_sample():
    strategies = build_all(["carvi", "caac", "blend"], {})
    runs = (rr.compare(planted_market(seed=seed), strategies) for seed in range(6))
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
    strategies = build_all(["carvi", "blend"], {})
    result = rr.compare(planted_market(2500), strategies, min_exposure=0.5, risk_free=0.02)
    invested = result.weights["carvi"].sum(axis=1)
    assert 0.5 - 1e-9 <= invested.min() < 0.9 and invested.max() <= 1 + 1e-9
    assert result.summary().exposure.blend == pytest.approx(1)


def test_the_blend_follows_each_learners_menu():
    settings = {"carvi": {"menu": {"sleeves": ["momentum", "min-variance"]}}}
    built = build_all(["carvi", "caac", "blend"], settings)
    assert built["blend"].menu == built["carvi"].menu != built["caac"].menu
    assert built["blend of caac"].menu == built["caac"].menu


def test_a_short_history_and_a_huge_menu_are_refused():
    with pytest.raises(rr.InputError, match="too short to learn"):
        rr.OmegaRL().fit(random_market(100))
    with pytest.raises(rr.InputError, match="126 allocations"):
        rr.OmegaRL(menu=rr.Grid(4)).fit(random_market())
