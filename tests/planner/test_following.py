from dataclasses import replace

import pytest

from ratiorl.errors import InputError
from ratiorl.portfolio.simple import Blend
from tests.planner.markets import market, small_plan


def test_today_is_a_share_of_the_backtesters_blend():
    today = small_plan().today
    blend = Blend().fit(market()).weights(market())
    assert 0 < today.risky_share <= 1 and today.notes == ()
    assert today.weights.to_numpy() == pytest.approx(today.risky_share * blend.to_numpy())
    assert today.table()["weight"].sum() == pytest.approx(1)


def test_a_goal_within_reach_of_cash_is_locked_in_at_any_date():
    for elapsed in (0.9, 1.0, 1.1, 1.99):
        safe = 1.2 / 1.02 ** (2 - elapsed) * 1.008
        assert small_plan().follow(elapsed, safe, held=0).risky_share == 0
        assert small_plan().follow(elapsed, safe - 0.06, held=0).risky_share > 0


def test_new_prices_set_the_regime_and_the_weights():
    prices = market()
    crashed, soared = prices.copy(), prices.copy()
    crashed.iloc[-3:] *= 0.5
    soared.iloc[-3:] *= 2
    assert small_plan().follow(0, 1, crashed).regime == "high volatility, falling trend"
    assert small_plan().follow(0, 1, soared).regime == "high volatility, rising trend"
    shuffled = small_plan().follow(0, 1, prices[["C", "A", "B"]].assign(other=1.0))
    assert shuffled.weights.equals(small_plan().today.weights)


@pytest.mark.parametrize("prices", [None, market()])
def test_old_prices_are_pointed_out(prices):
    assert "Give prices up to today" in small_plan().follow(1, 1.05, prices).notes[0]


def test_a_narrow_failure_is_shown_with_enough_digits():
    figures = replace(small_plan().cases[0].plan, loss_chance=0.0502)
    assert small_plan().breaches(figures) == [
        "the chance of ending below 0.95× is 5.02%, against a limit of 5%"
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
