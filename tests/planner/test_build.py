import re

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.errors import InputError
from ratiorl.market.rates import RiskFree
from ratiorl.planner.model import stand_in
from ratiorl.planner.record import HIGH, LOW, US
from ratiorl.terms.mandate import Group, Mandate
from ratiorl.utility import Infeasible
from tests.planner.markets import (
    RETIREE,
    adapting,
    fund_holder,
    funds,
    market,
    quick,
    retiree,
    saver,
    small_plan,
    variant,
)


def test_the_plan_uses_its_limit_and_beats_the_best_constant_mix():
    plan, constant = map(small_plan().cases[-1].policies.get, ["plan", "constant mix"])
    assert 0.1 < plan.loss_chance <= 0.12 and constant.loss_chance <= 0.12
    assert plan.goal_chance > constant.goal_chance


@pytest.mark.parametrize("made", [small_plan, saver])
def test_the_frontier_rises_and_the_plan_is_its_best_point_within_the_limit(made):
    points, figures = np.array(made().plan_frontier), made().figures
    assert len(points) > 1 and (np.diff(points, axis=0) > 0).all()
    allowed = points[points[:, 0] <= max(made().terms.max_loss_chance, figures.loss_chance)]
    assert allowed[-1].tolist() == [figures.loss_chance, figures.goal_chance]


@pytest.mark.parametrize("made", [small_plan, saver, retiree, adapting])
def test_a_fall_of_a_fifth_moves_the_share_by_40_points_at_most(made):
    plan = made()
    wealth = plan.terms.scale * np.geomspace(1e-3, 50, 3001)
    moves = [
        plan.share(step, regime, 0, wealth) - plan.share(step, regime, 0, 0.8 * wealth)
        for step in range(plan.steps)
        for regime in range(5)
    ]
    assert 0.1 < np.abs(moves).max() <= 0.4


def test_a_rich_retiree_is_not_put_in_cash():
    assert quick(**RETIREE | {"withdraw": 50}).today.risky_share >= 0.5
    assert retiree().follow(5, 2_000_000).risky_share >= 0.5


def test_cash_is_not_safe_for_a_retiree_whom_it_would_just_pay_at_a_certain_rate():
    share, ruin, _ = retiree().constant_frontier[0]  # 144 × 700 is about the capital
    assert share == 0 and 0.25 < ruin < 0.6
    assert retiree().figures.ruin_chance < ruin - 0.1


def test_a_default_limit_that_cannot_be_met_gives_the_best_plan_and_says_so():
    assert retiree().figures.loss_chance > 0.1
    assert retiree().figures.loss_chance <= min(x[1] for x in retiree().constant_frontier)
    assert (
        retiree()
        .verdicts()[0]
        .startswith(
            "This is the best rule for these amounts and this risky portfolio. Its chance of "
            f"running out is {retiree().figures.ruin_chance:.0%}; no rule for them gets that under"
        )
    )


def test_a_limit_that_the_user_set_is_refused_with_the_best_level():
    with pytest.raises(Infeasible, match=r"chance of running out is limited to 5%") as caught:
        quick(**RETIREE | {"max_loss_chance": 0.05})
    assert caught.value.best[0] == pytest.approx(retiree().figures.loss_chance, abs=0.003)


def test_the_range_holds_the_chance_and_the_us_flatters():
    low, high, us = (retiree().case(name).plan.goal_chance for name in (LOW, HIGH, US))
    assert low + 0.02 < retiree().figures.goal_chance < high - 0.02 < us
    assert f"as {low:.0%} to {high:.0%}. Fitted to US history alone" in repr(retiree())


def test_with_no_limits_the_wealth_objective_takes_all_the_risk_and_earns_the_stated_premium():
    made = quick(years=2, objective="wealth", max_loss_chance=None, fee_bps=0, premium=0.06)
    assert made.today.risky_share == made.constant_share == 1
    assert made.cases[-1].premium == pytest.approx(0.06, abs=0.005)
    assert made.verdicts() == ["No limit on losses was set."]


def test_power_utility_holds_about_mertons_share_at_every_wealth():
    volatility = quick().assumptions.volatility
    made = quick(objective="utility", max_loss_chance=None, premium=0.04, risk_aversion=3)
    shares = made.share(2, 2, 0, [0.7, 1, 1.5])
    assert np.ptp(shares) == 0 and shares[0] == pytest.approx(0.04 / volatility**2 / 3, abs=0.15)


def test_a_limit_on_the_shortfall_is_kept_and_costs_goal_chance():
    free = quick(max_loss_chance=None).figures
    limited = quick(max_loss_chance=None, max_shortfall=0.7 * free.mean_shortfall).figures
    assert limited.mean_shortfall <= 0.7 * free.mean_shortfall
    assert limited.goal_chance < free.goal_chance


def test_fees_lower_the_goal_chance():
    assert quick(fee_bps=100).figures.goal_chance < quick().figures.goal_chance - 0.01


@pytest.mark.parametrize("years", [0.25, 3])
def test_a_short_plan_is_never_worse_than_a_constant_mix(years):
    made = quick(years=years, goal=1.02, floor=0.85, max_loss_chance=0.13)
    assert made.figures.goal_chance >= max(x[2] for x in made.constant_frontier if x[1] <= 0.13)


def test_an_impossible_goal_is_said_to_be():
    made = quick(goal=5)
    assert made.figures.goal_chance < 0.005 and "out of reach. Lower --goal" in repr(made)


def test_a_poor_past_lowers_the_default_premium_and_a_good_one_does_not_raise_it():
    returns = funds()[["HOME"]].pct_change().fillna(0)
    pasts = ((1 + returns - returns.mean() + x / 52).cumprod() for x in (0.0, 0.12, 0.2))
    poor, good, better = (quick(x, mix={"HOME": 1}, premium=None).assumptions for x in pasts)
    assert poor.fitted_premium < poor.premium < good.premium - 0.02
    assert better.premium == pytest.approx(good.premium, abs=5e-4)


def test_todays_rate_less_inflation_is_where_real_rates_start():
    prices = market()
    yields = prices["A"] * 0 + np.where(prices.index.year < 2013, 0.05, 0.01)
    made = quick(risk_free=RiskFree.from_yields(yields), inflation=0.08, max_loss_chance=None)
    assert made.assumptions.recent_rate == pytest.approx(1.01 / 1.08 - 1, abs=1e-4)
    assert made.today.regime == "very low real rates"
    assert made.cases[-1].cash_rate < -0.05 < quick().cases[-1].cash_rate


def test_a_cash_rate_moves_the_mean_and_leaves_it_uncertain():
    made = quick(**RETIREE | {"years": 30, "withdraw": 300}, cash_rate=0.04, inflation=0.03)
    assert made.cases[-1].cash_rate == pytest.approx(0.01, abs=0.003)
    assert made.constant_frontier[0][1] > 0.1  # At a certain 1%, cash would pay 320 a month.


def test_ragged_prices_are_planned_on_and_a_dead_asset_is_not_bought():
    prices = market(assets=4)
    prices.iloc[:200, 0] = prices.iloc[600:, 1] = prices.iloc[300:302, 2] = np.nan
    today = quick(prices, mix=None).today
    assert today.risky_share > 0 and today.weights["B"] == 0
    assert today.weights.sum() == pytest.approx(today.risky_share)


def test_the_default_portfolio_is_the_stock_funds_and_does_not_lose_to_60_40():
    made = fund_holder()
    assert made.risky.mix == {"HOME": 0.5, "ABROAD": 0.5}
    assert made.figures.ruin_chance < made.cases[-1].policies["60/40"].ruin_chance
    assert "In the model, " not in repr(made)


def test_the_default_portfolio_of_bond_funds_is_the_least_calm():
    assert quick(funds()[["BONDS", "SHORT"]], mix=None).risky.mix == {"BONDS": 1}


def test_the_default_portfolio_takes_in_other_assets_to_keep_under_a_cap():
    weights = quick(funds(), mix=None, max_weight=0.3).risky_weights
    assert [weights["HOME"], weights["ABROAD"], sum(weights.values())] == pytest.approx(
        [0.3, 0.3, 1]
    )


def test_a_young_asset_does_not_cut_short_the_default_portfolios_record():
    prices = funds()
    prices.iloc[:-120, 1] = np.nan
    made = quick(prices, mix=None)
    assert made.risky.mix == {"HOME": 1} and made.assumptions.fitted_on[0].year == 1995


@pytest.mark.parametrize("stocks", [0.3, 0.6, 1])
def test_a_mix_of_stock_and_bond_funds_is_modelled_as_that_mix(stocks):
    made = quick(funds(), mix={"HOME": stocks, "BONDS": 1 - stocks})
    assert stand_in(made.assumptions.volatility) == pytest.approx((stocks, 1), abs=0.02)


def test_a_real_60_40_fares_as_the_tables_60_40_in_every_market():
    for case in fund_holder(HOME=0.6, BONDS=0.4).cases:
        if "60/40" in case.policies:
            ours, theirs = case.policies["constant mix"], case.policies["60/40"]
            assert ours.ruin_chance == pytest.approx(theirs.ruin_chance, abs=0.01)


def test_long_bonds_beside_stocks_are_not_counted_as_stocks():
    made = quick(funds(), mix={"HOME": 0.6, "LONG": 0.4}, premium=None)
    assert stand_in(made.assumptions.volatility)[0] == pytest.approx(0.6, abs=0.02)
    assert not any("moves with US stocks" in note for note in made.notes)


@pytest.mark.parametrize(
    "mix", [{"GOLD": 1}, {"LONG": 1}, {"SHORT": 1}, {"GOLD": 0.5, "LONG": 0.5}]
)
def test_what_is_not_stocks_is_given_no_more_risk_to_earn_a_premium_on(mix):
    returns = funds().pct_change()[list(mix)] @ pd.Series(mix)
    made = quick(funds(), mix=mix, premium=None)
    assert made.assumptions.volatility == pytest.approx(returns.std() * 52**0.5, rel=0.12)
    assert ("paid the premium of bonds" in made.notes[-1]) == ("SHORT" not in mix)
    assert made.assumptions.premium < 0.016  # Bonds paid 1.5% over bills in world history.


def test_stocks_that_follow_the_sample_only_when_together_keep_their_premium():
    home = funds().HOME.pct_change().fillna(0)
    own = np.random.default_rng(0).normal(0, 0.055, (len(home), 12))
    prices = (1 + pd.DataFrame(own - own.mean(axis=0), home.index).add(home, axis=0)).cumprod()
    made = quick(prices.add_prefix("S"), mix=None, premium=None)
    assert made.assumptions.premium > 0.05 and "only about 0%" in made.notes[-1]


def test_an_asset_that_follows_stocks_loosely_is_not_counted_as_stocks():
    returns = funds().pct_change().fillna(0)
    prices = funds().assign(OIL=(1 + 0.45 * returns.HOME + returns.GOLD).cumprod())
    made = quick(prices, mix={"OIL": 0.3, "BONDS": 0.7})
    assert stand_in(made.assumptions.volatility)[0] == 0


def test_prices_from_after_the_sample_keep_their_own_volatility_and_say_so():
    prices = funds().shift(52 * 30, freq="W-FRI")
    made = quick(prices, mix={"HOME": 1})
    assert made.assumptions.volatility < 0.18 and "too few to tell stocks" in made.notes[-1]


def test_an_alternative_that_does_better_is_named_with_the_remedy():
    made = fund_holder(BONDS=1)
    theirs = made.cases[-1].policies["60/40"].goal_chance
    assert made.verdicts()[-1].startswith(
        f"In the model, 60/40 does better: a chance of never running out of {theirs:.0%}, against "
        f"this plan's {made.figures.goal_chance:.0%}."
    )
    assert "--mix" in made.verdicts()[-1]


def test_an_alternative_with_no_floor_is_named_with_its_chance_of_breaking_the_floor():
    made = quick(**RETIREE | {"withdraw": 0}, least_withdraw=850)
    # Twelve years' annuity from 100,000 at 3.76% is 844 a month, so it starts under the floor.
    assert "Its chance of ever spending under 850 is >99%" in made.verdicts()[-1]


def test_a_low_chance_is_said_to_be_too_hopeful_and_a_high_one_is_not():
    assert "up to about 18 points less often" in repr(fund_holder(BONDS=1))
    assert "too hopeful" not in repr(quick(goal=0.7, floor=0.6))


def test_old_prices_are_pointed_out_and_new_ones_are_not():
    assert "starts at its last price, on 2014-12-12, which was" in repr(retiree())
    prices = market()
    prices.index = pd.date_range(end=pd.Timestamp.now().date(), periods=len(prices), freq="W-FRI")
    assert "last price" not in repr(quick(prices))


def test_a_fixed_mix_is_fitted_only_from_when_it_could_be_bought():
    prices = market(20)
    prices.iloc[:200, 0] = np.nan
    made = quick(prices, mix={"A": 0.7, "C": 0.3})
    assert made.risky_weights == pytest.approx({"A": 0.7, "B": 0, "C": 0.3})
    assert made.assumptions.fitted_on[0] > prices.index[200].date()


def test_the_same_seed_gives_the_same_plan_and_another_nearly_the_same_chance():
    made, other = quick(), quick(seed=1)
    assert quick(rr.Market(market())) == made != other
    assert other.figures.goal_chance == pytest.approx(made.figures.goal_chance, abs=0.02)


def test_every_share_keeps_to_a_mandate():
    groups = {"pair": Group(["A", "C"], max_weight=0.5)}
    mandate = Mandate({"B": 0.2}, {"B": 0.4}, groups, max_turnover=0.1)
    made = quick(mandate=mandate, mix=None, floor=0.9, max_loss_chance=0.2)
    seen = set()
    for wealth in np.linspace(0.7, 1.4, 15):
        for held in (0.1, 0.4, 1):
            found = made.follow(0.5, wealth, held=held)
            a, b, c = found.weights
            assert 0.2 - 1e-9 <= b <= 0.4 + 1e-9 and a + c <= 0.5 + 1e-9
            assert abs(found.risky_share - held) < 0.2 + 1e-9
            seen.add(found.risky_share)
    assert min(seen) < 0.35 and max(seen) == 1
    # What a minimum requires is at risk too.
    assert quick(mandate=Mandate({"B": 0.2})).assumptions.base_risk == pytest.approx(0.21, abs=0.02)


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
        ({"premium": 4}, "write 4% as 0.04"),
        ({"mix": {"A": 0.5}}, "sums to 0.5"),
        ({"mix": {"Z": 1}}, "not among the assets"),
        ({"mix": {"A": 1}, "mandate": Mandate(max_weight={"A": 0.5})}, "breaks the mandate"),
        ({"mandate": Mandate(max_turnover=0.05)}, "Raise the mandate's max_turnover"),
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


def test_spending_that_breaks_the_default_limit_names_the_safest_rule():
    terms = {"years": 20, "capital": 100_000, "least_withdraw": 330, "goal": None, "floor": None}
    made = quick(**terms, max_loss_chance="auto")
    limit = float(re.search(r"--max-loss-chance ([\d.]+)%", made.verdicts()[0])[1]) / 100
    safer = quick(**terms, max_loss_chance=limit)
    assert safer.figures.loss_chance <= limit < made.figures.loss_chance - 0.01
