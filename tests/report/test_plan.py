from dataclasses import replace

import numpy as np
import pytest

from ratiorl.io.store.plans import load_plan
from ratiorl.report import plan_text
from ratiorl.report.plan import plan_page, write_plan
from tests.planner.markets import VERSION_1, retiree, small_plan


def test_the_table_leads_with_the_replay_and_says_where_the_limit_fails():
    plan = small_plan()
    failing = replace(plan.cases[0], plan=replace(plan.cases[0].plan, loss_chance=0.123))
    page = plan_page(replace(plan, cases=(failing, *plan.cases[1:])))
    assert "The limit fails on later history as it happened" in page
    assert page.index("12.3%") < page.index("The model (")


def test_the_page_opens_with_plain_sentences_and_a_fan_in_money():
    page = plan_page(retiree())
    opening = page[: page.index("<table")]
    assert "You start with 100,000 and draw 2,100 a month." in opening
    assert opening.index("chance of never running out is") < opening.index('<img class="lead"')
    assert "draws its own amount: 333 a month" in page and "real rate is 0.00%" in page
    axes = retiree().plot_fan(-1)
    assert axes.get_ylabel() == "Wealth, in today's money" and axes.get_ylim()[1] > 100_000


def test_a_version_1_plan_still_reads_as_text():
    text = plan_text.plan_text(load_plan(VERSION_1))
    assert "Constant 42%" in text and "its table describes the lottery" in text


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
    followed = [plan.follow(1, w).risky_share for w in np.linspace(low, high, len(shares))]
    assert shares[:, plan.steps // 2].tolist() == followed


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0.0%"), (1e-4, "<0.1%"), (0.9999, ">99.9%"), (1, "100.0%")]
)
def test_a_chance_is_never_rounded_to_none_or_to_certain(value, text):
    assert plan_text.chance(value) == text


@pytest.mark.parametrize(("change", "flatters"), [(0.1, True), (-0.1, False)])
def test_a_replay_is_said_to_flatter_only_where_the_plan_does_better(change, flatters):
    plan = small_plan()
    figures = replace(plan.figures, goal_chance=plan.figures.goal_chance + change)
    happened = replace(plan.cases[0], premium=0.1, plan=figures)
    lines = plan_text.warnings(replace(plan, cases=(happened, *plan.cases[1:])))
    assert ("flatters the plan" in " ".join(lines)) == flatters
