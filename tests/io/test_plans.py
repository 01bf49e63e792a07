import json
from dataclasses import replace

import numpy as np
import pytest

import ratiorl as rr
from ratiorl.errors import InputError
from ratiorl.io.store import envelope as stored
from ratiorl.io.store.plans import load_plan, save_plan
from tests.planner.markets import VERSION_1, adapting, market, retiree, saver, small_plan

VERSION_2 = VERSION_1.with_name("plan_v2.json")


def test_a_plan_comes_back_as_it_was_saved(tmp_path):
    plan = small_plan()
    plan = replace(plan, notes=("[\n 1, 2\n]",), terms=replace(plan.terms, goal=np.float64(1.2)))
    save_plan(plan, tmp_path / "plan.json")
    assert load_plan(tmp_path / "plan.json") == load_plan(tmp_path) == plan
    assert "[100, 100, 100, " in (tmp_path / "plan.json").read_text()


def test_rr_save_and_rr_load_take_a_plan(tmp_path):
    rr.save(small_plan(), tmp_path / "mine.json")
    assert rr.load(tmp_path / "mine.json") == small_plan()


def test_a_plan_that_notepad_saved_again_is_still_a_plan(tmp_path):
    text = VERSION_2.read_text(encoding="utf-8")
    (tmp_path / "mine.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert rr.load(tmp_path / "mine.json") == load_plan(VERSION_2)


@pytest.mark.parametrize("made", [saver, retiree, adapting])
def test_a_plan_in_money_keeps_its_model(tmp_path, made):
    rr.save(made(), tmp_path / "plan.json")
    loaded = rr.load(tmp_path / "plan.json")
    assert loaded == made() and loaded.outlook(1, 90_000) == made().outlook(1, 90_000)


def test_one_changed_digit_is_caught_by_the_checksum(tmp_path):
    text = VERSION_2.read_text(encoding="utf-8")
    assert '"deposit": 500' in text
    (tmp_path / "plan.json").write_text(text.replace('"deposit": 500', '"deposit": 501'), "utf-8")
    with pytest.raises(InputError, match="checksum differs"):
        load_plan(tmp_path)


def test_a_version_2_file_opens_whole():
    plan = load_plan(VERSION_2)
    money = plan.terms.money
    assert (money.capital, money.deposit, money.withdraw) == (10_000, 500, 800)
    assert (str(money.retire), str(money.flows[0][0])) == ("2015-03-12", "2015-06-01")
    assert plan.risky.mandate.min_weight == {"B": 0.1} and plan.today.weights["B"] >= 0.1
    written = json.loads(VERSION_2.read_text(encoding="utf-8"))["plan"]
    assert plan.figures.goal_chance == written["cases"][-1]["plan"]["goal_chance"]
    assert len(plan.summary()) == 4 * len(written["cases"])
    assert plan.outlook(0, 10_000).loss_chance > plan.figures.loss_chance  # Cash is now uncertain.


@pytest.mark.parametrize("path", [VERSION_1, VERSION_2])
def test_an_older_plan_says_that_its_chances_assumed_a_certain_rate(path, tmp_path):
    plan = load_plan(path)
    orders = rr.orders(plan, market(), cash=1e4, confirm_prices=True)
    for said in (plan.follow(0, plan.terms.capital).notes, [repr(plan)], orders.notes):
        assert "assumed a certain rate" in " ".join(said)
    save_plan(plan, tmp_path / "plan.json")
    assert load_plan(tmp_path) == plan


def test_a_version_2_plan_follows_as_it_did():
    plan, wealths = load_plan(VERSION_2), range(7_000, 12_001, 500)
    found = [[plan.follow(t, w).risky_share for w in wealths] for t in (0.1, 0.3, 0.45, 0.6)]
    assert found == [
        [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.4, 0.0, 0.0, 0.0],
        [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.2, 0.0],
        [1.0, 0.8, 1.0, 1.0, 0.8, 0.0, 0.4, 0.0, 0.0, 0.0, 0.0],
        [0.8, 1.0, 1.0, 0.8, 0.0, 0.4, 0.0, 0.0, 0.0, 0.0, 0.0],
    ]  # as release 0.2.0 gave them


def test_a_version_3_file_opens_whole():
    plan = load_plan(VERSION_1.with_name("plan_v3.json"))
    assert plan.terms.money.describe() == (
        "You start with 10,000, spend at least 300 a month and receive 100 a month from 2015-06-01."
    )
    found = plan.follow(0.5, 4_000)
    assert (found.risky_share, found.spending) == pytest.approx((0.72715, 735.867), rel=1e-4)
    assert plan.outlook(0, 10_000).goal_chance == pytest.approx(plan.figures.goal_chance, abs=0.01)


@pytest.mark.parametrize(
    ("position", "weights"),
    [  # as release 0.1.0 gave them
        ((0, 1), [0.19660461, 0.11360216, 0.08979323]),
        ((0.1, 0.97), [0, 0, 0]),
        ((0.2, 1.03, None, 0), [0.39320922, 0.22720432, 0.17958646]),
        ((0.4, 1.08, None, 1), [0.29490691, 0.17040324, 0.13468984]),
        ((0.3, 1.01, market(16), 0.4), [0.11467472, 0.09029257, 0.19503272]),
    ],
)
def test_a_version_1_plan_follows_as_it_did_and_so_does_its_copy(
    tmp_path, monkeypatch, position, weights
):
    monkeypatch.setattr("ratiorl.optimise.risk_model.SHRINKAGE", 0.2)  # as its sleeves then had
    save_plan(load_plan(VERSION_1), tmp_path / "plan.json")
    assert load_plan(tmp_path) == load_plan(VERSION_1)
    assert load_plan(VERSION_1).follow(*position).weights.tolist() == pytest.approx(weights)


def test_following_a_version_1_rule_that_breaks_its_limit_says_so(tmp_path):
    whole = json.loads(VERSION_1.read_text())
    assert "breaks" not in " ".join(load_plan(VERSION_1).follow(0, 1).notes)
    whole["plan"]["draw"]["figures"]["loss_chance"] = 0.128
    (tmp_path / "plan.json").write_text(json.dumps(whole))
    plan = load_plan(tmp_path)
    orders = rr.orders(plan, market(), cash=1e4, confirm_prices=True)
    for said in (plan.follow(0, 1).notes, plan.verdicts(), orders.notes):
        assert "breaks its own limit: in the model, the chance of ending below" in " ".join(said)
        assert "13%, against a limit of 5%" in " ".join(said)
    assert orders.outlook is None


def test_a_version_1_file_is_still_followed_as_it_is_written():
    plan, written = load_plan(VERSION_1), json.loads(VERSION_1.read_text())["plan"]
    assert (plan.terms.goal, plan.steps, plan.regime_names) == (1.1, 2, ["any market"])
    changes, shares = written["rule"][1][0][3]
    middles = np.convolve([0.5, *changes, 2], [0.5, 0.5], "valid")
    assert [plan.follow(0.25, w, held=0.6).risky_share for w in middles] == shares
    assert len(set(shares)) > 2


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["version"], 4, "version 4 plan.*Upgrade"),
        (["format"], "other", "not a saved plan"),
        (["plan", "terms", "years"], -1, "damaged.*years"),
        (["plan", "terms", "goal"], "high", r"damaged.*\$.terms.goal"),
        (["plan", "regime"], 7, "damaged"),
        (["plan", "signals"], ["moon"], "damaged"),
        (["plan", "risky_weights", "A"], 3, "damaged.*sums to"),
        (["plan", "draw", "drawn"], 9, "damaged.*draw"),
        (["plan", "rule"], [], "damaged"),
        (["plan", "cases"], [], "damaged"),
        (["plan", "rule", 1], [], "step 1"),
        (["plan", "rule", 1, 0, 0], [[], [5.0]], "step 1"),
        (["plan", "rule", 1, 0, 0], [[1.0], [0.2]], "step 1"),
        (["plan", "rule", 1, 0, 0], [[1.1, 1.0], [0.2, 0.4, 0.6]], "step 1"),
    ],
)
def test_an_altered_file_is_refused_with_the_reason(tmp_path, place, value, message):
    part = whole = json.loads(VERSION_1.read_text())
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    (tmp_path / "plan.json").write_text(json.dumps(whole))
    with pytest.raises(InputError, match=message):
        load_plan(tmp_path / "plan.json")


@pytest.mark.parametrize("content", [b"", b"[]", b"\x80\x04K\x01.", VERSION_1.read_bytes()[:900]])
def test_a_file_that_is_cut_short_or_of_another_kind_is_refused(tmp_path, content):
    (tmp_path / "plan.json").write_bytes(content)
    with pytest.raises(InputError, match="damaged, or is not a plan"):
        load_plan(tmp_path / "plan.json")


def test_a_missing_or_huge_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Cannot read"):
        load_plan(tmp_path / "none.json")
    monkeypatch.setattr(stored, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="too large"):
        load_plan(VERSION_1)
