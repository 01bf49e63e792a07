import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ratiorl as rr
from ratiorl.errors import InputError
from ratiorl.io import stored
from ratiorl.io.plans import load_plan, save_plan
from tests.planner.markets import small_plan

VERSION_1 = Path(__file__).with_name("stored") / "plan_v1.json"


def test_a_plan_comes_back_as_it_was_saved(tmp_path):
    plan = small_plan()
    plan = replace(plan, notes=("[\n 1, 2\n]",), terms=replace(plan.terms, goal=np.float64(1.2)))
    save_plan(plan, tmp_path / "plan.json")
    assert load_plan(tmp_path / "plan.json") == load_plan(tmp_path) == plan
    assert '"shares": [0.0, 0.2, 0.4, 0.6, 0.8, 1.0]' in (tmp_path / "plan.json").read_text()


def test_rr_save_and_rr_load_take_a_plan(tmp_path):
    rr.save(small_plan(), tmp_path / "mine.json")
    assert rr.load(tmp_path / "mine.json") == small_plan()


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
        (["version"], 2, "version 2 plan.*Upgrade"),
        (["format"], "other", "not a saved plan"),
        (["plan", "terms", "years"], -1, "damaged.*years"),
        (["plan", "terms", "goal"], "high", r"damaged.*\$.plan.terms.goal"),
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
