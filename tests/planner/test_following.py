import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.errors import InputError
from ratiorl.learners.menu.controls import Blend
from ratiorl.planner.replay import nearest_step
from tests.planner.markets import (
    RETIREE,
    SAVER,
    adapting,
    market,
    quick,
    retiree,
    saver,
    small_plan,
)


def later(weeks: int) -> pd.DataFrame:
    """The market, with its own last weeks played again."""
    prices = market()
    more = prices.iloc[-weeks:] / prices.iloc[-weeks - 1] * prices.iloc[-1]
    return pd.concat([prices, more.shift(weeks, "W-FRI")])


def orders(plan, prices, holdings=None, cash=0, **options):
    return rr.orders(plan, prices, holdings, cash, confirm_prices=True, fractional=True, **options)


def test_orders_work_out_the_time_the_wealth_in_the_plans_money_and_the_share_held():
    prices, elapsed = later(78), 78 * 7 / 365.25
    found = orders(saver(), prices, {"A": 8_000 / prices["A"].iloc[-1]}, 12_000, inflation=0.02)
    wanted = saver().follow(elapsed, 20_000 / 1.02**elapsed, prices, held=0.4)
    assert wanted.risky_share > 0
    assert found.weights.after.tolist() == pytest.approx(wanted.weights.tolist(), abs=1e-3)
    assert f"worth 20,000, or {20_000 / 1.02**elapsed:,.0f} in the money of" in found.reason
    assert f"This month's deposit is {500 * 1.02**elapsed:.0f}" in " ".join(found.notes)
    dearer = orders(saver(), prices, cash=20_000, inflation=0.1)
    assert dearer.outlook.goal_chance < found.outlook.goal_chance - 0.1


def test_at_the_start_the_chances_are_the_plans_and_need_no_restoring():
    outlook = orders(saver(), market(), cash=10_000).outlook
    assert outlook.goal_chance == pytest.approx(saver().figures.goal_chance, abs=1e-3)
    assert outlook.restoring_deposit == outlook.restoring_monthly == 0


@pytest.mark.parametrize(("made", "wealth"), [(saver, 14_000), (retiree, 75_000)])
def test_the_restoring_deposit_restores_the_chance_and_less_does_not(made, wealth):
    plan, fallen = made(), made().outlook(1, wealth)
    assert fallen.goal_chance < plan.figures.goal_chance - 0.1
    whole, most = (plan.outlook(1, wealth + x * fallen.restoring_deposit) for x in (1, 0.8))
    assert most.goal_chance < plan.figures.goal_chance <= whole.goal_chance
    assert re.search("To restore the chances, .*pay in .* once, today", " ".join(fallen.lines()))


def test_a_new_plan_with_the_monthly_deposit_has_the_first_chance():
    more = saver().outlook(0, 8_500).restoring_monthly
    anew = quick(**SAVER | {"capital": 8_500, "deposit": 500 + more})
    assert anew.figures.goal_chance == pytest.approx(saver().figures.goal_chance, abs=0.02)


def test_after_the_first_year_orders_need_what_prices_did():
    with pytest.raises(InputError, match="--inflation with the yearly rate, or --cpi"):
        orders(retiree(), later(60), cash=90_000)
    assert "Inflation is taken as 2.0%" in " ".join(orders(retiree(), later(30), cash=9e4).notes)


def price_index(rate: float, end: str = "2016-11-01") -> pd.Series:
    dates = pd.date_range("2013-01-01", end, freq="MS")
    return pd.Series(230 * (1 + rate) ** ((dates - dates[0]).days / 365.25), dates)


def test_a_price_index_gives_what_its_rate_does_and_inflation_raises_the_withdrawal():
    by_index = orders(retiree(), later(104), cash=90_000, cpi=price_index(0.1).to_frame())
    by_rate = orders(retiree(), later(104), cash=90_000, inflation=0.1)
    assert by_index.withdrawn == by_rate.withdrawn == pytest.approx(700 * 1.1**2, rel=1e-3)
    assert by_index.outlook.goal_chance == pytest.approx(by_rate.outlook.goal_chance)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cpi": price_index(0.02, "2016-01-01")}, "must cover 2014-12-12 to about 2016-12-09"),
        ({"cpi": price_index(0.02).loc["2015-06":]}, "must cover"),
        ({"cpi": price_index(0.02).pct_change()}, "looks like rates"),
        ({"cpi": [230, 240]}, "one column"),
        ({"cpi": price_index(0.02), "inflation": 0.02}, "not both"),
        ({"inflation": 3}, "write 4% as 0.04"),
        ({"inflaton": 0.02}, "no option inflaton"),
    ],
)
def test_a_bad_record_of_prices_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        orders(retiree(), later(104), cash=90_000, **options)


def test_rates_that_lag_inflation_lower_the_chance():
    low, high = (
        orders(retiree(), later(156), cash=100_000, inflation=0.08, cash_rate=x) for x in (0, 0.11)
    )
    assert (low.regime, high.regime) == ("very low real rates", "high real rates")
    assert low.outlook.goal_chance < high.outlook.goal_chance - 0.1
    assert retiree().follow(3, 80_000, real_rate=1 / 1.08 - 1).regime == low.regime


@pytest.mark.parametrize("weeks", [40, 60])
def test_the_chance_has_no_step_between_levels_of_real_rates(weeks):
    found = [
        orders(retiree(), later(weeks), cash=95_000, inflation=x, cash_rate=0.02)
        for x in np.arange(0.04, 0.1, 0.005)
    ]
    falls = -np.diff([x.outlook.goal_chance for x in found])
    assert found[0].regime != found[-1].regime and 0 < falls.min() <= falls.max() < 0.03


def test_a_new_plan_that_is_made_as_advised_has_the_chance_that_orders_gave():
    found = orders(retiree(), later(104), cash=90_000, withdraw=0, inflation=0.09, cash_rate=0.02)
    advice = r"--risk-free (\S+)% --inflation (\S+)%.* (\S+) times this plan's"
    rate, inflation, factor = map(float, re.search(advice, " ".join(found.lines())).groups())
    terms = RETIREE | {"years": 10, "capital": 90_000, "withdraw": 700 * factor}
    anew = quick(later(104), **terms, risk_free=rate / 100, inflation=inflation / 100)
    assert anew.figures.goal_chance == pytest.approx(found.outlook.goal_chance, abs=0.02)
    assert quick(later(104), **terms).figures.goal_chance > found.outlook.goal_chance + 0.1


def test_spending_that_is_followed_monthly_stays_smooth_and_uses_the_money_by_the_end():
    wealth, spent = 25_000.0, []
    for month in range(108, 144):
        spent.append(adapting().follow(month / 12, wealth).spending)
        wealth = wealth * 1.003 + 300 - spent[-1]
    assert np.abs(np.diff(np.log(spent[:-3]))).max() < 0.05 and 0 <= wealth < 1_000


def test_orders_raise_what_the_rule_spends_less_the_pension():
    for weeks, pension in [(52, 0), (156, 300)]:
        found = orders(adapting(), later(weeks), cash=80_000, inflation=0, cash_rate=0.005)
        spending = adapting().follow(weeks * 7 / 365.25 - 1 / 12, 80_000).spending
        assert spending > 600 and found.withdrawn == pytest.approx(spending - pension, abs=0.01)


@pytest.mark.parametrize("month", [1, 1.6, 2, 3, 4.4, 4.7, 10, 11, 11.95])
def test_a_plan_followed_on_any_day_counts_each_withdrawal_once(month):
    terms = replace(retiree().terms, years=3)  # so that its twelve steps are quarters
    step, counted = nearest_step(terms, retiree().rule, month / 12)
    assert step == round(month / 3) and -700 * int(month + 0.1) + counted == -2_100 * step


def test_a_withdrawal_is_raised_and_the_rule_sees_what_is_left():
    prices = later(52)
    due = orders(retiree(), prices, cash=80_000)
    assert due.withdrawn == pytest.approx(713.95, abs=0.05)
    assert due.outlook == orders(retiree(), prices, cash=80_000 - due.withdrawn, withdraw=0).outlook
    past_due = orders(retiree(), later(54), cash=80_000, inflation=0.02)
    assert not past_due.withdrawn and "give --withdraw 714.4" in " ".join(past_due.notes)
    raised = orders(retiree(), prices, cash=80_000, withdraw=3_000)
    assert raised.outlook == orders(retiree(), prices, cash=77_000, withdraw=0).outlook


def test_a_one_off_flow_is_counted_once_whichever_side_of_the_rebalance_it_falls():
    made = quick(capital=10_000, goal=16_000, floor=0, flows={"2015-06-20": 5_000})
    assert nearest_step(made.terms, made.rule, 0.49) == (2, 0)
    assert nearest_step(made.terms, made.rule, 0.55) == (2, -5_000)
    for weeks, words in [(26, "is due on 2015-06-20"), (28, "fell due on 2015-06-20")]:
        assert words in " ".join(orders(made, later(weeks), cash=15_000).notes)


def test_a_one_off_withdrawal_due_today_must_be_raised_or_said_to_be_paid():
    prices = later(26)
    made = quick(capital=10_000, goal=9_000, floor=0, flows={prices.index[-1]: -2_000})
    with pytest.raises(InputError, match="falls due today"):
        orders(made, prices, cash=10_000, withdraw=500)
    raised = orders(made, prices, cash=10_000, withdraw=2_020)
    assert raised.outlook == orders(made, prices, cash=7_980, withdraw=0).outlook


def test_a_plan_in_multiples_needs_its_starting_amount_once_it_is_under_way():
    first = orders(small_plan(), market(), cash=5_000)
    assert first.weights.target.tolist() == pytest.approx(small_plan().today.weights.tolist())
    with pytest.raises(InputError, match="Give --capital"):
        orders(small_plan(), later(52), cash=5_000)
    assert (
        "worth 1.25×"
        in orders(small_plan(), later(52), cash=5_000, capital=4_000, inflation=0).reason
    )
    with pytest.raises(InputError, match="before the plan began"):
        orders(small_plan(), market().iloc[:-9], cash=5_000)


def with_no_mix():
    """As release 0.3.0 saved it: its weights depend on the prices."""
    return replace(small_plan(), risky=replace(small_plan().risky, mix=None))


def test_a_recent_unadjusted_split_stops_the_following():
    prices = later(30)
    split = prices.assign(B=prices.B / np.where(np.arange(len(prices)) > 795, 4, 1))
    with pytest.raises(InputError, match="--splits adjust"):
        with_no_mix().follow(0.5, 1, split)
    adjusted, clean = (with_no_mix().follow(0.5, 1, x, splits="adjust") for x in (split, prices))
    assert adjusted.weights.tolist() == pytest.approx(clean.weights.tolist())


def test_an_asset_that_can_no_longer_be_bought_is_pointed_out():
    prices = later(30)
    prices.iloc[-20:, 0] = np.nan
    for said in (saver().follow(0.58, 14_000, prices), orders(saver(), prices, cash=14_000)):
        assert "Only 60% of the risky portfolio can be bought" in " ".join(said.notes)


def test_a_plan_that_was_saved_with_no_mix_holds_the_backtesters_blend():
    today = with_no_mix().follow(0, 1, market())
    blend = Blend().fit(market()).weights(market())
    assert 0 < today.risky_share <= 1 and today.notes == ()
    assert today.weights.to_numpy() == pytest.approx(today.risky_share * blend.to_numpy())
    assert today.table()["weight"].sum() == pytest.approx(1)


def test_the_order_of_the_prices_columns_does_not_matter():
    prices = market()
    shuffled = small_plan().follow(0, 1, prices[["C", "A", "B"]].assign(other=1.0))
    assert shuffled.weights.equals(small_plan().today.weights)


@pytest.mark.parametrize("prices", [None, market()])
def test_old_prices_are_pointed_out(prices):
    assert "Give prices up to today" in small_plan().follow(1, 1.05, prices).notes[0]


def test_a_narrow_failure_is_shown_with_enough_digits():
    figures = replace(small_plan().cases[0].plan, loss_chance=0.1202)
    assert small_plan().breaches(figures) == [
        "the chance of ending below 0.85× is 12.02%, against a limit of 12%"
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((2, 1), "ended after 2 years"),
        ((-1, 1), "in years"),
        ((1, 112_000), "multiple of the starting wealth"),
        ((1, 1, None, 60), "--held"),
        ((1, 1, market(assets=2)), "lack C"),
        ((1, 1, market().iloc[-10:]), "a year of prices"),
    ],
)
def test_a_bad_position_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        small_plan().follow(*arguments)


def test_another_assets_dates_do_not_change_the_allocation():
    wider = market().asfreq("D").assign(COIN=100.0)
    alone, beside = (small_plan().follow(1, 1.0, held=0, prices=x) for x in (market(), wider))
    assert beside.weights.equals(alone.weights)


def test_no_deposit_is_asked_for_where_the_rule_would_only_spend_it():
    outlook = adapting().outlook(2, 25_000)
    assert outlook.goal_chance < adapting().figures.goal_chance - 0.1
    assert outlook.restoring_deposit == outlook.restoring_monthly == 0
