"""A plan as a file."""

import datetime as dt
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from ratiorl.checks import as_weights, check_number
from ratiorl.errors import InputError
from ratiorl.io.atomic import write_files
from ratiorl.io.store.codec import decode, encode
from ratiorl.io.store.envelope import damaged, read_stored, stored_json
from ratiorl.planner.model import Assumptions
from ratiorl.planner.money import Money
from ratiorl.planner.record import Answer, Case, Draw
from ratiorl.planner.replay import CONSTANT, FAN_LEVELS, FOUR_PERCENT, GLIDE, PLAN
from ratiorl.planner.result import Plan
from ratiorl.planner.risky import Risky
from ratiorl.planner.rule import RegimeRule
from ratiorl.planner.terms import Terms

VERSION = 3


class _PlanFile(msgspec.Struct):
    version: int
    plan: dict[str, Any]
    source: dict[str, Any] = {}


def plan_json(plan: Plan, source: Mapping[str, Any] | None = None) -> bytes:
    """`source` says where `ratiorl orders` should get prices when it is given none."""
    return stored_json("plan", VERSION, {"source": encode(source or {}), "plan": encode(plan)})


def save_plan(plan: Plan, path: str | PathLike[str]) -> None:
    write_files({Path(path).expanduser(): plan_json(plan)})


def load_plan(path: str | PathLike[str]) -> Plan:
    return read_plan(path)[0]


def read_plan(path: str | PathLike[str]) -> tuple[Plan, dict[str, Any]]:
    """A plan and its source, from its file or from the folder that `ratiorl plan --out` wrote."""
    path = Path(path).expanduser()
    path = path / "plan.json" if path.is_dir() else path
    file = read_stored(path, "plan", VERSION, _PlanFile)
    try:
        plan = decode(file.plan) if file.version == VERSION else _from_older(file.plan)
        _check(plan)
        return plan, decode(file.source) if file.source else {}
    except (KeyError, TypeError, ValueError, AttributeError, msgspec.ValidationError) as error:
        raise damaged(path, "plan", error) from error


def _from_older(stored: dict[str, Any]) -> Plan:
    """A plan of version 1 or 2 keeps its rule and its figures. Its model is dropped.

    Version 1 named no types and had no checksum, so all values are checked against the fields.
    """
    risky = stored["risky"]
    old = _untyped({key: value for key, value in stored.items() if key not in ("model", "risky")})
    terms, assumed = old["terms"], old["assumptions"]
    as_of, inflation = msgspec.convert(old["as_of"], dt.date), assumed.get("inflation") or 0.0
    terms["in_multiples"] = not terms.get("money")
    terms["money"] = terms.get("money") or Money(as_of, 1.0)
    real_rate = (assumed["cash_rate"] - inflation) / (1 + inflation)
    assumed |= {"real_rate": real_rate, "inflation": assumed.get("inflation")}
    names = {"plan": PLAN, "constant": CONSTANT, "glide_path": GLIDE, "four_percent": FOUR_PERCENT}
    for case in old["cases"]:
        case["policies"] = {name: case[key] for key, name in names.items() if case.get(key)}
        case.setdefault("cash_rate", real_rate)
    old["rule"] = {key: old[key] for key in ("signals", "cuts", "shares")} | {"bands": old["rule"]}
    old["risky"] = decode(risky) if "type" in risky else risky
    plan = Plan(**msgspec.structs.asdict(msgspec.convert(old, _OlderPlan)))
    if plan.draw is not None and not 0 <= plan.draw.drawn < len(plan.draw.chances):
        raise InputError("the draw names no rule")
    return plan


class _OlderPlan(msgspec.Struct):
    terms: Terms
    assumptions: Assumptions
    as_of: dt.date
    risky: Risky
    risky_weights: dict[str, float]
    rule: RegimeRule
    regime: int
    cases: tuple[Case, ...]
    constant_share: float | None
    plan_frontier: tuple[tuple[float, float], ...]
    constant_frontier: tuple[tuple[float, float, float], ...]
    notes: tuple[str, ...]
    price_notes: tuple[str, ...] = ()
    base_weights: dict[str, float] = {}
    answer: Answer | None = None
    draw: Draw | None = None


def _untyped(value: Any) -> Any:
    """Version 2's values, as plain as version 1's."""
    if isinstance(value, list):
        return [_untyped(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"date"} and isinstance(value["date"], str):
        return value["date"]
    if value.keys() == {"pairs"} and isinstance(value["pairs"], list):
        return dict(value["pairs"])
    return {key: _untyped(item) for key, item in value.items()}


def _check(plan: Plan) -> None:
    """What the types alone cannot promise. Someone will trade on this file."""
    as_weights("risky_weights", plan.risky_weights, tuple(plan.risky_weights))
    check_number("cash_rate", plan.assumptions.cash_rate, -0.5, 1)
    if not (plan.risky_weights and 0 <= plan.regime < len(plan.regime_names)):
        raise InputError("its weights or its regime are missing")
    fan = [len(FAN_LEVELS)] * (plan.steps + 1)
    if not plan.cases or any(list(map(len, case.fan)) != fan for case in plan.cases):
        raise InputError("the rule and the cases differ in their steps")
