import datetime as dt

import numpy as np
import pandas as pd
import pytest

from ratiorl.errors import InputError
from ratiorl.planner.alternatives import four_percent_rule, glide_path
from ratiorl.planner.money import Money
from ratiorl.planner.replay import Replay
from ratiorl.utility import Infeasible
from tests.planner.markets import quick, retiree, saver, simulate

START = dt.date(2014, 12, 12)  # the last price
IN_MONEY = {"capital": 10_000, "goal": None, "floor": None}


def test_deposits_turn_to_withdrawals_and_one_off_flows_join_the_nearest_step():
    flows = ((dt.date(2014, 12, 13), 7.0), (dt.date(2015, 9, 1), -1000.0))
    money = Money(START, 0, 100, 50, dt.date(2015, 4, 12), flows)
    assert money.schedule(1, 4).tolist() == [300 + 7, 100 - 100, -150 - 1000, -150]
    assert money.schedule(0.5, 6)[:5].tolist() == [107, 100, 100, 100, -50]


@pytest.mark.parametrize("case", [-1, -2])
def test_a_savers_figures_agree_with_an_independent_simulation(case):
    found = saver().cases[case]
    wealth = simulate(saver(), found.premium, [1500] * 12)
    assert 0.1 < found.plan.goal_chance < 0.9 and found.plan.loss_chance <= 0.05
    assert (wealth >= 31_000).mean() == pytest.approx(found.plan.goal_chance, abs=0.012)
    assert (wealth < 26_000).mean() == pytest.approx(found.plan.loss_chance, abs=0.005)
    assert wealth.mean() == pytest.approx(found.plan.mean_wealth, rel=0.003)


@pytest.mark.parametrize("case", [-1, -2])
def test_a_retirees_chance_of_running_out_agrees_with_an_independent_simulation(case):
    found = retiree().cases[case]
    ran_out = np.isnan(simulate(retiree(), found.premium, [-6300] * 16)).mean()
    assert 0.02 < found.plan.ruin_chance == found.plan.loss_chance <= 0.3
    assert ran_out == pytest.approx(found.plan.ruin_chance, abs=0.008)
    assert found.plan.goal_chance == pytest.approx(1 - found.plan.ruin_chance)


def test_in_the_model_the_plan_beats_what_one_would_otherwise_do():
    rows = retiree().summary().loc["the model"]
    assert rows.index.tolist() == ["plan", "constant mix", "glide path", "4% rule"]
    assert rows.goal_chance["plan"] > rows.goal_chance[["constant mix", "glide path"]].max() + 0.05
    assert retiree().four_percent_withdrawal == pytest.approx(100_000 * 0.04 / 12)
    assert "4% rule" not in saver().summary().loc["the model"].index


def test_lower_rates_and_higher_inflation_lower_the_chance():
    chances = saver().summary().xs("plan", level="policy").goal_chance
    higher, lower = (
        chances["the model with higher inflation"],
        chances["the model with lower rates"],
    )
    assert higher < lower < chances["the model"] - 0.02


def test_cash_alone_ends_at_the_annuitys_value_in_todays_money():
    changes = {"capital": 0, "deposit": 100, "goal": 1200, "floor": 0}
    made = quick(**changes, cash_rate=0.071, inflation=0.02)
    quarterly = 1.05**0.25
    assert made.figures.goal_chance == 1
    assert made.figures.mean_wealth == pytest.approx(300 * (quarterly**4 - 1) / (quarterly - 1))


def test_running_out_counts_although_a_later_deposit_would_cover_it():
    flows = {"2015-03-12": -11_000, "2015-09-12": 50_000}
    made = quick(**IN_MONEY, flows=flows, max_loss_chance=None)
    assert made.figures.ruin_chance > 0.5
    lasted = np.isfinite(simulate(made, 0.04, [-11_000, 0, 50_000, 0])).mean()
    assert lasted == pytest.approx(1 - made.figures.ruin_chance, abs=0.01)


def test_the_glide_path_and_the_4_percent_rule_turn_at_the_retirement():
    money = Money(START, 1000, 100, 70, dt.date(2015, 6, 12))
    model = saver().model.paying(0).outcomes
    flat = type(model)(**vars(model) | {"relative": model.base, "fees": 0 * model.fees})
    replay = Replay(flat, np.zeros((4, 1), int), money.schedule(1, 4), 1000)
    final, monthly = four_percent_rule(money, 1, replay)
    assert (final[0], monthly[0]) == pytest.approx((1600 * 0.98, 1600 * 0.04 / 12))
    late = Money(START, 1, 1, 1, dt.date(2044, 12, 12))
    terms = type(saver().terms)(40, 0, 0, None, None, "goal", 3, late)
    assert glide_path(terms, 40)[[0, 5, 30, 39]] == pytest.approx([0.9, 0.9, 0.5, 0.3])


def test_the_least_deposit_gives_the_chance_and_a_little_less_does_not():
    terms = {"capital": 1000, "goal": 8000, "floor": 6500, "years": 1.5}
    made = quick(**terms, solve="deposit", chance=0.6)
    amount = made.answer.amount
    assert made.terms.money.deposit == amount < 7000 / 18
    assert 0.6 <= made.figures.goal_chance < 0.7 and made.figures.loss_chance <= 0.05
    assert quick(**terms, deposit=0.985 * amount).figures.goal_chance < 0.6
    assert "The least to pay in, for a 60% chance" in repr(made)


def test_the_most_withdrawal_lasts_with_the_chance_and_a_little_more_does_not():
    terms = IN_MONEY | {"years": 2}
    made = quick(**terms, solve="withdraw", chance=0.8)
    amount = made.answer.amount
    assert amount > 10_000 / 24 and 0.8 <= made.figures.goal_chance < 0.85
    more = quick(**terms, withdraw=1.01 * amount, max_loss_chance=None)
    assert more.figures.goal_chance < 0.8
    careful = quick(**terms, solve="withdraw", chance=0.8, stress=True)
    assert "decide that amount" in repr(careful) and careful.answer.limited
    assert careful.answer.amount < amount and careful.cases[-2].plan.ruin_chance <= 0.2


def test_a_goal_that_needs_no_deposit_is_answered_with_none():
    assert quick(capital=10_000, goal=9_000, floor=0, solve="deposit").answer.amount == 0


def test_too_large_a_withdrawal_says_what_cash_could_pay():
    with pytest.raises(Infeasible, match=r"runs out after 0\.8 years, and could pay 833 a month"):
        quick(**IN_MONEY, withdraw=1500, cash_rate=0.02)
    with pytest.raises(Infeasible, match=r"No monthly amount gives a 90% chance"):
        quick(capital=10_000, goal=20_000, floor=0, solve="withdraw")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"flows": {"2014-12-01": 5}}, "on 2014-12-01 is outside the plan.*--capital"),
        ({"flows": {"2016-01-01": 5}}, "on 2016-01-01 is outside the plan.*--years"),
        ({"flows": pd.Series({pd.Timestamp("2015-02-01"): np.nan})}, "The flow on 2015-02-01"),
        ({"flows": {"2015-02-01": "lots"}}, "The flow on 2015-02-01"),
        ({"flows": pd.Series([5.0])}, "must be a date"),
        ({"flows": [5]}, "one column of amounts by date"),
        ({"deposit": 1, "withdraw": 1}, "give --retire"),
        ({"withdraw": 1, "retire": "2030-01-01"}, "2030-01-01, is outside the plan"),
        ({"retire": "2015-06-01"}, "Give one or both"),
        ({"withdraw": -5}, "without a sign"),
        ({"goal": 1.4}, "looks like a multiple"),
        ({"capital": 0}, "nothing to invest"),
        ({"capital": None, "deposit": 5}, "--deposit needs a plan in money"),
        ({"inflation": 3}, "write 4% as 0.04"),
        ({"solve": "deposit"}, "needs a --goal"),
        ({"solve": "withdraw", "withdraw": 5}, "Leave out --withdraw"),
        ({"solve": "withdraw", "chance": 90}, "Write 90% as 0.9"),
        ({"chance": 0.9}, "goes with --solve"),
    ],
)
def test_bad_money_is_explained(changes, message):
    with pytest.raises(InputError, match=message):
        quick(**IN_MONEY | changes)
