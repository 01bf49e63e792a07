import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ratiorl.errors import InputError
from ratiorl.planner.money import Money, Recurring, recurring_flows
from ratiorl.planner.replay import Lives
from ratiorl.utility import Infeasible
from tests.planner.markets import IN_MONEY, RETIREE, SAVER, adapting, quick, retiree

START = dt.date(2020, 1, 1)


def test_deposits_turn_to_withdrawals_and_each_flow_is_shared_by_its_date():
    money = Money(START, 0, 100, 40, dt.date(2021, 1, 1), ((dt.date(2021, 4, 2), 4_000),))
    flows = money.schedule(2, np.arange(3.0))
    assert flows.early == pytest.approx([550, -220 + 3_000], abs=6)
    assert flows.early + flows.late == pytest.approx([1_200, -480 + 4_000])
    assert (flows.retired.tolist(), flows.income.tolist()) == ([0, 12], [0, 0])


def test_a_recurring_flow_is_paid_from_its_start_to_its_end():
    cost = Recurring(-10, dt.date(2020, 3, 1), dt.date(2020, 5, 1))
    money = Money(START, 1, recurring=(cost, Recurring(100, dt.date(2020, 5, 3))))
    assert money.monthly(np.arange(1, 7)).tolist() == [0, -10, -10, 90, 100, 100]
    assert money.draws and not money.spends


def test_a_recurring_flow_may_be_text_a_tuple_or_a_table_of_a_config():
    given = ["1,500:2020-01-01:", (1500, "2020-01-01"), {"amount": 1500, "start": START}]
    assert recurring_flows(given) == (Recurring(1500, START),) * 3


def test_a_pension_in_one_line_equals_its_rows_and_the_4_percent_rule_spends_it():
    terms = RETIREE | {"years": 4, "withdraw": 2_600}
    rows = pd.Series(
        500, pd.date_range("2015-01-01", periods=48, freq="MS") + pd.Timedelta(days=11)
    )
    one, many = quick(**terms, recurring=[(500, "2014-01-01")]), quick(**terms, flows=rows)
    less = quick(**terms | {"withdraw": 2_100})
    assert one.figures.ruin_chance == less.figures.ruin_chance > 0.1
    assert many.figures.ruin_chance == pytest.approx(one.figures.ruin_chance, abs=0.005)
    for made in (one, many):
        theirs, alone = (x.cases[-1].policies["4% rule"] for x in (made, less))
        assert theirs.median_spending == pytest.approx(500 + 100_000 * 0.04 / 12)
        assert theirs.median_wealth == pytest.approx(alone.median_wealth)


def test_running_out_counts_although_a_later_deposit_would_cover_it():
    made = quick(**IN_MONEY, flows={"2015-03-01": -50_000, "2015-11-01": 90_000})
    assert made.figures.ruin_chance == 1 and made.figures.ruin_year < 0.25


def test_the_least_deposit_gives_the_chance_and_a_little_less_does_not():
    made = quick(**SAVER | {"deposit": 0}, solve="deposit", chance=0.8)
    assert made.terms.money.deposit == made.answer.amount
    assert 0.8 <= made.figures.goal_chance < 0.82
    assert quick(**SAVER | {"deposit": 0.97 * made.answer.amount}).figures.goal_chance < 0.8


def test_the_most_withdrawal_lasts_with_the_chance_and_a_little_more_does_not():
    made = quick(**RETIREE | {"withdraw": 0}, solve="withdraw")
    assert 0.9 <= made.figures.goal_chance < 0.905 and not made.breaches(made.figures)
    assert quick(**RETIREE | {"withdraw": 1.03 * made.answer.amount}).figures.goal_chance < 0.9


def test_a_goal_that_needs_no_deposit_is_answered_with_none():
    assert quick(**IN_MONEY | {"goal": 5_000}, solve="deposit").answer.amount == 0


def test_a_chance_that_no_withdrawal_has_is_refused():
    with pytest.raises(Infeasible, match=r"No monthly amount makes the chance of never .* 90%"):
        quick(capital=10_000, goal=20_000, floor=0, solve="withdraw")


def test_spending_that_adapts_keeps_its_floor_and_its_limit_and_matches_the_alternatives():
    plan, four, variable = adapting().cases[-1].policies.values()
    assert plan.short_chance <= plan.ruin_chance <= 0.05
    assert plan.certain_spending > max(
        1.5 * four.certain_spending, 0.99 * variable.certain_spending
    )
    poor, middling, rich = (adapting().follow(3, x).spending for x in (5_000, 60_000, 120_000))
    assert 500 == poor < middling < rich
    assert 0 < plan.cut_chance < 1 and 0.1 < plan.cut_depth < 0.6


def test_running_out_is_a_cut_though_a_late_pension_exceeds_the_first_years_spending():
    # By path: it lasts; it runs out in the third year, onto a pension of 300; or in the last month.
    spending = np.array([[200.0, 200, 200], [500, 500, 500], [500, 400, 500], [500, 300, 490]])
    wealth = np.array([[9.0, 9, 9], [8, 8, 8], [7, 7, 7], [6, 0, 6], [5, 0, 0]])
    ran_out_in, months = np.array([np.nan, 2.5, 3.95]), np.full(4, 12)
    found = Lives(adapting().terms, wealth, ran_out_in, spending, months).figures()
    assert (found.cut_chance, found.cut_depth) == pytest.approx((2 / 3, 1 - 300 / 500))
    assert found.first_spending == 200


def test_running_out_in_the_last_month_falls_short_though_that_years_mean_does_not():
    spending, wealth = np.array([[600.0, 600], [600, 570]]), np.array([[9.0, 9], [8, 8], [7, 0]])
    lives = Lives(adapting().terms, wealth, np.array([np.nan, 1.9]), spending, np.full(2, 12))
    assert lives.figures().short_chance == 0.5


def test_a_withdrawal_beside_the_least_is_the_most():
    made = quick(**RETIREE | {"years": 4, "withdraw": 900}, least_withdraw=500)
    assert made.today.spending == made.follow(2, 500_000).spending == 900
    assert made.figures.median_spending == pytest.approx(900)


def test_spending_adapts_only_from_the_retirement():
    made = quick(**IN_MONEY, years=6, deposit=300, least_withdraw=100, retire="2017-12-12")
    saved = np.array(made.cases[-1].fan)[:, 2]
    assert saved[3] > 10_000 + 36 * 300 and saved[-1] < 0.1 * saved[3]
    assert made.figures.median_spending > saved[3] / 36 * 0.9


def test_a_pension_that_is_spent_does_not_add_to_the_plans_size():
    money = replace(retiree().terms.money, recurring=(Recurring(300, START),))
    assert replace(retiree().terms, money=money).scale == 100_000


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
        ({"recurring": ["1500"]}, "Give a monthly amount, its first date"),
        ({"recurring": ["lots:2015-01-01"]}, "Give a monthly amount, its first date"),
        ({"recurring": ["5:2030-01-01"]}, "no month of that is in the plan"),
        ({"recurring": ["5:2015-09-01:2015-02-01"]}, "no month of that is in the plan"),
        ({"least_withdraw": 9, "withdraw": 5}, "the most to spend"),
        ({"least_withdraw": 9, "solve": "withdraw"}, "finds a fixed amount"),
        ({"chance": 0.9}, "goes with --solve"),
    ],
)
def test_bad_money_is_explained(changes, message):
    with pytest.raises(InputError, match=message):
        quick(**IN_MONEY | changes)
