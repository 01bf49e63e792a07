import datetime as dt
import re
from dataclasses import replace

import numpy as np
import pytest

from ratiorl.io.store.plans import load_plan
from ratiorl.planner.words import realised
from ratiorl.report import plan_text
from ratiorl.report.plan import plan_page, write_plan
from tests.planner.markets import VERSION_1, adapting, quick, retiree, small_plan


def test_the_page_has_a_verdict_key_figures_one_chart_and_one_table_in_that_order():
    page, figures = plan_page(retiree()), retiree().figures
    verdict = f"The chance of never running out in 12 years is {figures.goal_chance:.0%}."
    places = [page.index(x) for x in (verdict, 'class="tiles"', "<figure", "<table")]
    assert places == sorted(places) and page.count("<figure") == page.count("<table") == 1
    assert f"The median wealth left at the end is {figures.median_wealth:,.0f}." in page
    assert f"typically in {int(2014.95 + figures.ruin_year)}" in page
    axes = retiree().plot_fan()
    assert axes.get_ylabel() == "Wealth, in today's money" and axes.get_ylim()[1] > 100_000


def test_the_page_says_what_the_rule_does_after_a_fall_in_money():
    wealth = 0.8 * adapting().cases[-1].fan[1][2]
    found = adapting().follow(1, wealth)
    assert (
        f"fall of a fifth from there, to {wealth:,.0f}, it puts {found.risky_share:.0%} in the "
        f"risky portfolio ({found.risky_share * wealth:,.0f}) and spends {found.spending:,.0f}"
    ) in plan_page(adapting())


def test_the_frontiers_plot_marks_the_plan():
    plan = small_plan()
    marked = next(x for x in plan.plot_frontier().lines if x.get_label() == "This plan")
    assert marked.get_xydata().tolist() == [[plan.figures.loss_chance, plan.figures.goal_chance]]


def test_a_version_1_plan_still_reads_as_text():
    text = plan_text.plan_text(load_plan(VERSION_1))
    assert "Constant 42%" in text and "its table describes the lottery" in text
    assert "assumed a certain rate" in plan_page(load_plan(VERSION_1))


def test_an_assets_name_stays_text_on_the_page_and_in_the_tables(tmp_path):
    weights = {"<b>A</b>": 0.5, "=B": 0.5}
    write_plan(replace(small_plan(), risky_weights=weights), tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;A" in page and "<b>A" not in page
    assert "\n'=B," in (tmp_path / "today.csv").read_text()


def test_the_map_shows_the_rule_that_is_followed():
    plan = small_plan()
    image = plan.plot_map().images[0]
    shares, (_, _, low, high) = image.get_array(), image.get_extent()
    followed = [plan.follow(1, w).risky_share for w in np.linspace(low, high, len(shares))[1:]]
    assert shares[1:, plan.steps // 2].tolist() == followed


@pytest.mark.parametrize(
    ("value", "text"), [(0, "<1%"), (0.004, "<1%"), (0.764, "76%"), (0.996, ">99%"), (1, ">99%")]
)
def test_a_chance_is_never_rounded_to_none_or_to_certain(value, text):
    assert plan_text.chance(value) == text


def test_a_default_limit_that_gives_way_is_an_answer_and_no_caution():
    page = plan_page(retiree())
    assert "This is the best rule for these amounts" in page and 'class="cautions"' not in page
    assert 'class="cautions"' in plan_page(load_plan(VERSION_1))


def test_a_saver_is_offered_the_safest_rule_with_a_limit_that_it_meets():
    terms = {"years": 8, "goal": 1.8, "floor": 0.95}
    line = quick(**terms, max_loss_chance="auto").verdicts()[0]
    loss, limit = re.search(r"safest rule has (\d+%).*--max-loss-chance ([\d.]+)%", line).groups()
    safest = quick(**terms, max_loss_chance=float(limit) / 100)
    assert f"{safest.figures.loss_chance:.0%}" == loss


def test_spending_that_adapts_is_given_from_its_first_month_and_only_once_retired():
    plan = adapting()
    assert f"Spending starts at {plan.today.spending:,.0f}, and averages" in repr(plan)
    assert f"Spend {plan.today.spending:,.0f} a month" in plan_text.plan_text(plan)
    money = replace(plan.terms.money, retire=dt.date(2016, 12, 12))
    later = replace(plan, terms=replace(plan.terms, money=money))
    assert "Spend " not in plan_text.allocation_text(later, later.today)
    assert "Spend " in plan_text.allocation_text(later, later.follow(3, 100_000), 3)


@pytest.mark.parametrize(("share", "text"), [(0, "0%"), (0.996, ">99%"), (1, "100%")])
def test_a_share_of_cohorts_is_all_only_if_it_is_all(share, text):
    assert realised(share) == text


def test_the_deepest_cut_is_said_to_count_running_out_and_a_pension_to_be_indexed():
    text = plan_text.plan_text(adapting())
    assert "Both figures count running out" in text and "spending is at least 500." in text
    assert "rises with inflation, a pension too" in text


def test_a_limit_that_may_hold_spending_down_is_pointed_out():
    ruin = adapting().figures.loss_chance
    for limit, is_said in [(1.01 * ruin, True), (2 * ruin, False)]:
        plan = replace(adapting(), terms=replace(adapting().terms, max_loss_chance=limit))
        assert ("can hold spending down" in plan.verdicts()[0]) == is_said
