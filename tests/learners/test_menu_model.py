import numpy as np
import pytest

import ratiorl as rr
from tests.markets import as_prices, omega, planted_market, random_market


def test_always_one_allocation_has_the_omega_that_the_ledger_measures():
    prices = random_market(2000)
    menu = rr.Allocations({"even": "equal-weight", "first": {"A0": 1.0}})
    terms = {"rebalance": "daily", "fee_bps": 50, "lag": 0, "threshold": 0.05}
    strategy = rr.OmegaRL(menu=menu, regimes=rr.Regimes([]), shrink=False)
    mdp = strategy.camdp(prices, rr.Context(**terms))
    walked = rr.compare(prices, {"even": rr.EqualWeight()}, warmup=65, **terms).excess_returns
    modelled = rr.evaluate(mdp, [0, 0], start=[1, 0]).ratio
    assert modelled == pytest.approx(omega(walked.even.to_numpy()[1:]), abs=1e-5)


def test_switching_costs_the_fee_on_both_legs():
    prices = as_prices(np.zeros((600, 2)))
    strategy = rr.OmegaRL(menu=rr.SingleAssets(), regimes=rr.Regimes([]))
    fee = 2 * 0.001 / 1.001
    np.testing.assert_allclose(strategy.camdp(prices).cost, [[0, fee], [fee, 0]], atol=1e-12)


@pytest.mark.parametrize("shrink", [True, False])
@pytest.mark.parametrize("learner", [rr.CARVI(), rr.CAAC()])
def test_learners_get_95_percent_of_the_exact_gain_over_equal_weight(learner, shrink):
    prices = rr.sample_prices()["2010":]
    menu = rr.Allocations(["equal-weight", "min-variance", "momentum", "risk-parity"])
    strategy = rr.OmegaRL(learner, menu=menu, bags=1, shrink=shrink)
    mdp = strategy.camdp(prices)
    equal = rr.evaluate(mdp, np.zeros(16, dtype=int)).ratio
    learned = rr.evaluate(mdp, strategy.fit(prices).policy_table().to_numpy()).ratio
    assert learned - equal >= 0.95 * (rr.solve(mdp).ratio - equal) > 0


def test_mean_returns_are_believed_only_where_there_is_evidence():
    def share_believed(strength):
        prices = planted_market(8000, strength=strength)[["A0", "A4"]]
        spreads = []
        for shrink in (True, False):
            strategy = rr.OmegaRL(menu=rr.SingleAssets(), shrink=shrink)
            mdp = strategy.camdp(prices, rr.Context(fee_bps=0))
            per_unit_of_risk = (mdp.reward - mdp.cost) / prices.pct_change().std().to_numpy()
            spreads.append(per_unit_of_risk.std())
        return spreads[0] / spreads[1]

    assert share_believed(0) < 0.05
    assert share_believed(2) > 0.6


def test_a_long_short_allocation_pays_in_training_what_it_pays_on_the_ledger():
    prices = random_market(1200, 2)
    market = rr.Market(prices, volumes=1e8 / prices, spreads=0.002)
    mix = {"A0": 1.5, "A1": -0.3}
    terms = {"rebalance": "daily", "lag": 0, "min_weight": -0.5, "max_leverage": 2}
    strategy = rr.OmegaRL(menu=rr.Allocations({"mix": mix}), regimes=rr.Regimes([]), shrink=False)

    def modelled(**costs):
        return rr.evaluate(strategy.camdp(market, rr.Context(**terms, **costs)), [0]).ratio

    costs = {"borrow_bps": 500, "margin_bps": 500}
    walked = rr.compare(market, {"mix": rr.FixedMix(mix)}, warmup=65, **terms, **costs)
    expected = omega(walked.excess_returns.mix.to_numpy()[1:])
    assert modelled(**costs) == pytest.approx(expected, abs=2e-5)
    assert modelled(capital=1e9) < modelled() - 0.005 > modelled(**costs) - 0.005


def test_a_short_in_a_menu_is_refused_before_the_run_unless_the_terms_allow_it():
    strategy = rr.OmegaRL(menu=rr.Allocations({"hedged": {"A0": 1, "A1": -0.3}}))
    with pytest.raises(rr.InputError, match=r"hedged gives A1 a weight of -0\.3.*min_weight"):
        rr.compare(random_market(), {"mine": strategy})
