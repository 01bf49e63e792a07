from functools import cache

import numpy as np
import pytest

import ratiorl as rr
from ratiorl.errors import InputError
from ratiorl.market.rates import RiskFree
from ratiorl.market.regimes import Regimes
from ratiorl.terms.mandate import Group, Mandate
from ratiorl.utility import Infeasible
from tests.planner.markets import market, quick, simulate, small_plan, variant


@cache
def unstressed():
    return variant(stress=False)


def in_model(made):
    return made.cases[-1].plan


def test_the_plan_uses_its_limit_and_beats_the_best_constant_mix_in_the_model():
    model = unstressed().cases[-1]
    assert 0.046 < model.plan.loss_chance <= 0.05
    assert model.constant.loss_chance <= 0.05
    assert model.plan.goal_chance > model.constant.goal_chance + 0.05


def test_by_default_the_limit_holds_with_no_premium_and_its_cost_is_shown():
    made, free = small_plan(), unstressed()
    stressed, broken = (x.summary().loc["the model with no premium", "plan"] for x in (made, free))
    assert 0.045 < stressed.loss_chance <= 0.05 < broken.loss_chance
    lost = (simulate(made, 0.0, [0] * 8) < 0.95).mean()
    assert lost == pytest.approx(stressed.loss_chance, abs=0.005)
    assert made.stress.goal_chance == in_model(free).goal_chance > in_model(made).goal_chance
    cost = 100 * (in_model(free).goal_chance - in_model(made).goal_chance)
    assert f"costs {cost:.1f} points of goal chance" in repr(made)


@pytest.mark.parametrize("limit", [0.01, 0.05, 0.2])
def test_with_a_floor_of_1_the_saved_rule_itself_meets_the_limit(limit):
    made = quick(risk_free=None, goal=1.02, floor=1, max_loss_chance=limit)
    wealth = simulate(made, made.assumptions.premium, [0] * 4)
    assert made.figures.loss_chance <= limit
    assert (wealth < 1).mean() == pytest.approx(made.figures.loss_chance, abs=0.008)
    assert (wealth >= 1.02).mean() == pytest.approx(made.figures.goal_chance, abs=0.012)


def test_the_solved_figures_agree_with_a_simulation_of_the_model():
    made = small_plan()
    figures = in_model(made)
    wealth = simulate(made, 0.04, [0] * 8)
    assert (wealth >= 1.2).mean() == pytest.approx(figures.goal_chance, abs=0.01)
    assert wealth.mean() == pytest.approx(figures.mean_wealth, abs=0.003)
    losses, goals = np.transpose(made.plan_frontier)
    assert made.cases[-1].fan[-1][2] == pytest.approx(figures.median_wealth, abs=0.01)
    for _, loss, goal in made.constant_frontier:
        assert goal <= np.interp(loss, losses, goals) + 0.005


def test_the_fit_never_sees_the_history_that_is_replayed():
    prices, made = market(), small_plan()
    later = prices.index > np.datetime64(made.assumptions.fitted_on[1])
    # Crash the replayed years, but leave the last year's moves, which set today's regime.
    slide = np.minimum(later.cumsum(), later.sum() - 60)
    crashed = variant(prices.mul(0.99**slide, axis=0))
    assert made.assumptions.fitted_on[1] <= made.assumptions.replayed_on[0]
    assert (crashed.rule, crashed.cuts) == (made.rule, made.cuts)
    assert in_model(crashed) == in_model(made)
    assert crashed.cases[0].plan.loss_chance > 0.3
    assert crashed.verdicts()[0].startswith("The limit fails on later history as it happened")
    assert crashed.cases[2].premium < crashed.cases[0].premium


def test_lower_returns_give_a_lower_goal_chance():
    _, assumed, lower, *_ = small_plan().cases
    assert (assumed.premium, lower.premium) == (0.04, 0)
    assert lower.plan.goal_chance < assumed.plan.goal_chance


def test_with_no_fees_or_limits_the_wealth_objective_earns_the_stated_premium():
    made = quick(years=2, objective="wealth", max_loss_chance=None, fee_bps=0, premium=0.06)
    assert made.today.risky_share == made.constant_share == 1
    assert in_model(made).mean_wealth == pytest.approx((1.02 * 1.06) ** 2, rel=1e-5)
    assert made.verdicts() == ["No limit on losses was set."]


def test_power_utility_holds_mertons_share():
    settings = {"objective": "utility", "max_loss_chance": None, "regimes": Regimes(())}
    volatility = small_plan().assumptions.volatility
    made = variant(**settings, premium=0.05, risk_aversion=np.log(1.05) / volatility**2 / 0.4)
    assert made.today.risky_share == 0.4
    assert {made.share(4, 0, 0.4, wealth) for wealth in (0.7, 1, 1.5)} == {0.4}
    assert made.constant_share == pytest.approx(0.4, abs=0.04)


def test_a_goal_that_cash_reaches_is_met_in_cash():
    made = quick(years=2, goal=1.04, floor=1.0, max_loss_chance=0)
    assert made.today.risky_share == 0
    assert {x.plan.goal_chance for x in made.cases if "lower rates" not in x.name} == {1}
    assert in_model(made).mean_wealth == pytest.approx(1.02**2)


def test_no_loss_at_all_is_possible_when_cash_earns_nothing():
    made = quick(risk_free=None, goal=1, floor=1, max_loss_chance=0)
    assert (made.today.risky_share, in_model(made).loss_chance) == (0, 0)


def test_a_limit_on_the_shortfall_makes_losses_shallower():
    free = in_model(quick())
    limited = in_model(quick(max_shortfall=free.mean_shortfall / 5))
    assert limited.loss_chance <= 0.05
    assert limited.mean_shortfall <= free.mean_shortfall / 5
    assert limited.loss_depth < free.loss_depth and limited.goal_chance < free.goal_chance


def test_fees_lower_the_goal_chance():
    assert in_model(quick(fee_bps=100)).goal_chance < in_model(quick()).goal_chance - 0.01


def test_a_floor_out_of_reach_is_infeasible():
    with pytest.raises(Infeasible, match=r"chance of ending below 1\.15×") as caught:
        variant(floor=1.15, stress=False)
    assert 0.2 < caught.value.best[0] < 0.7
    assert "Cash alone ends at 1.04×" in str(caught.value)


def test_an_impossible_goal_says_what_is_reachable():
    made = quick(goal=5)
    assert made.figures.goal_chance == 0
    assert "out of reach. What is reachable: cash alone ends at 1.02×, and a" in repr(made)


def test_the_default_premium_never_exceeds_what_history_paid():
    facts = quick(market(drift=0.0)).assumptions
    assert facts.premium == facts.fitted_premium < 0.04


def test_cash_earns_its_latest_rate():
    prices = market()
    yields = prices["A"] * 0 + np.where(prices.index.year < 2013, 0.05, 0.01)
    made = quick(risk_free=RiskFree.from_yields(yields))
    assert made.assumptions.cash_rate == pytest.approx(0.01, abs=1e-4)


def test_a_high_rate_is_not_counted_on_and_history_is_replayed_with_what_cash_paid():
    prices = market()
    yields = prices["A"] * 0 + np.where(prices.index.year < 2014, 0.01, 0.06)
    made = quick(risk_free=RiskFree.from_yields(yields), goal=0.9, floor=0.9)
    assert made.assumptions.cash_rate == pytest.approx(1.005 * 1.02 - 1)
    assert "real rate of 0.5%" in made.assumptions.cash_rate_source
    assert made.today.risky_share == 0
    paid = yields[slice(*map(str, made.assumptions.replayed_on))].mean()
    assert made.cases[0].plan.mean_wealth == pytest.approx(1 + paid, abs=0.002)
    assert paid < 0.022 and made.figures.mean_wealth == pytest.approx(1.0251)


def test_ragged_prices_are_planned_on_and_a_dead_asset_is_not_bought():
    prices = market(assets=4)
    prices.iloc[:200, 0] = prices.iloc[600:, 1] = prices.iloc[300:302, 2] = np.nan
    today = quick(prices, mix=None).today
    assert today.risky_share > 0 and today.weights["B"] == 0
    assert today.weights.sum() == pytest.approx(today.risky_share)


def test_a_fixed_mix_is_fitted_only_from_when_it_could_be_bought():
    prices = market(20)
    prices.iloc[:200, 0] = np.nan
    made = quick(prices, mix={"A": 0.7, "C": 0.3})
    assert made.risky_weights == pytest.approx({"A": 0.7, "B": 0, "C": 0.3})
    assert made.assumptions.fitted_on[0] > prices.index[200].date()


def test_a_regime_that_only_the_later_history_has_still_gets_a_rule():
    prices = market()
    rising = np.r_[np.arange(560), np.full(len(prices) - 560, 560)] * 0.02
    made = quick(prices.mul(np.exp(rising), axis=0), regimes=Regimes())
    assert all(len(shares) > 1 for _, shares in (regime[0] for regime in made.rule[3]))


def test_the_same_seed_gives_the_same_plan_and_any_seed_the_same_rule():
    made, other = quick(), quick(seed=1)
    assert quick(rr.Market(market())) == made
    assert (other.rule, other.figures) == (made.rule, made.figures) and other != made


def test_every_share_keeps_to_a_mandate():
    groups = {"pair": Group(["A", "C"], max_weight=0.5)}
    mandate = Mandate({"B": 0.2}, {"B": 0.4}, groups, max_turnover=0.1)
    made = quick(mandate=mandate, mix=None, floor=0.9, max_loss_chance=0.1)
    seen = set()
    for wealth in np.linspace(0.7, 1.4, 15):
        for held in (0, 0.4, 1):
            found = made.follow(0.5, wealth, held=held)
            a, b, c = found.weights
            assert 0.2 - 1e-9 <= b <= 0.4 + 1e-9 and a + c <= 0.5 + 1e-9
            assert abs(found.risky_share - held) < 0.2 + 1e-9
            seen.add(found.risky_share)
    assert {0, 1} <= seen
    # The minimum is at risk too: even with none of the risky portfolio, a loss can happen.
    share, loss, _ = quick(
        mandate=Mandate({"B": 0.2}), floor=1, max_loss_chance=None
    ).constant_frontier[0]
    assert share == 0 and 0.05 < loss < 0.5


def test_a_spike_is_left_out_and_named():
    prices = market()
    prices.iloc[300, 1] /= 100
    made = quick(prices)
    assert made.assumptions.volatility == pytest.approx(quick().assumptions.volatility, rel=0.01)
    assert f"Spikes left out of the prices: B on {prices.index[300]:%Y-%m-%d}" in repr(made)


def test_an_unadjusted_split_stops_the_plan_until_it_is_settled():
    prices = market()
    prices.iloc[300:, 1] /= 4
    with pytest.raises(InputError, match=r"B on 2005-10-07.*--splits adjust"):
        quick(prices)
    adjusted, real = (quick(prices, splits=x) for x in ("adjust", "real"))
    clean = quick().assumptions.fitted_premium
    assert adjusted.assumptions.fitted_premium == pytest.approx(clean, abs=1e-9)
    assert real.assumptions.fitted_premium < clean - 0.005
    assert "Splits adjusted: B" in repr(adjusted) and "taken as real: B" in repr(real)


def test_a_closure_does_not_enter_the_fit():
    prices = market().drop(market().index[300:304])
    leap = prices.mul(np.where(np.arange(len(prices)) >= 300, 1.22, 1), axis=0)
    plain, leaping = (quick(x, mix={"A": 1}).assumptions for x in (prices, leap))
    assert leaping.fitted_premium == pytest.approx(plain.fitted_premium)
    assert leaping.volatility == pytest.approx(plain.volatility)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"years": 0}, "--years"),
        ({"goal": 140}, "write a gain of 40% as 1.4"),
        ({"floor": 1.3}, "is above the goal"),
        ({"max_loss_chance": 5}, "Write 25% as 0.25"),
        ({"objective": "omega"}, "objective must be one of"),
        ({"stress": "no"}, "true or false"),
        ({"premium": 4}, "write 4% as 0.04"),
        ({"mix": {"A": 0.5}}, "sums to 0.5"),
        ({"mix": {"Z": 1}}, "not among the assets"),
        ({"mix": {"A": 1}, "mandate": Mandate(max_weight={"A": 0.5})}, "breaks the mandate"),
        ({"mandate": Mandate(max_turnover=0.05)}, "Raise the mandate's max_turnover"),
        ({"regimes": Regimes([len])}, "built-in signals"),
        ({"years": 60, "rebalance": "weekly"}, "Rebalance less often"),
        ({"prices": market(5)}, "Give a longer history"),
        ({"prices": market().iloc[:3]}, "Give a longer history"),
        ({"prices": market().iloc[::52]}, "too seldom"),
        ({"prices": market() * 0 + 1}, "hardly moves"),
    ],
)
def test_bad_settings_are_explained(changes, message):
    with pytest.raises(InputError, match=message):
        variant(**changes)


def test_a_hole_in_the_history_is_refused_and_not_taken_for_one_great_week():
    prices = market()
    with pytest.raises(InputError, match="no rows between 2009-12-25 and 2013-01-04"):
        variant(prices.drop(prices.loc["2010":"2012"].index))
