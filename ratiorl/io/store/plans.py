"""A plan as a file."""

from collections.abc import Mapping
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from ratiorl.checks import as_weights, check_number, check_share
from ratiorl.errors import InputError
from ratiorl.io.atomic import write_files
from ratiorl.io.store.codec import decode, encode
from ratiorl.io.store.envelope import damaged, read_stored, stored_json
from ratiorl.planner.evidence import FAN_LEVELS
from ratiorl.planner.result import Plan

VERSION = 2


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
        plan = _from_version_1(file.plan) if file.version == 1 else decode(file.plan)
        _check(plan)
        return plan, decode(file.source) if file.source else {}
    except (KeyError, TypeError, ValueError, AttributeError, msgspec.ValidationError) as error:
        raise damaged(path, "plan", error) from error


def _from_version_1(fields: dict[str, Any]) -> Plan:
    """Version 1 named no types and had no checksum, so its values are checked against the fields.

    What it lacks takes the defaults: no money, inflation, mandate or model.
    """
    plan = msgspec.convert(fields, Plan)
    if plan.draw is None or not 0 <= plan.draw.drawn < len(plan.draw.chances):
        raise InputError("the draw names no rule")
    return plan


def _check(plan: Plan) -> None:
    """What the types alone cannot promise. Someone will trade on this file."""
    as_weights("risky_weights", plan.risky_weights, tuple(plan.risky_weights))
    check_number("cash_rate", plan.assumptions.cash_rate, -0.5, 1)
    for share in plan.shares:
        check_share("A share", share)
    if len(plan.cuts) != len(plan.signals) or not all(map(_rising, plan.cuts)):
        raise InputError("each signal needs its rising cuts")
    regimes = len(plan.regime_names)
    if not (plan.rule and plan.shares and plan.risky_weights and 0 <= plan.regime < regimes):
        raise InputError("its rule, shares, weights or regime are missing")
    fan = [len(FAN_LEVELS)] * (plan.steps + 1)
    if not plan.cases or any(list(map(len, case.fan)) != fan for case in plan.cases):
        raise InputError("the rule and the cases differ in their steps")
    for step, row in enumerate(plan.rule):
        if list(map(len, row)) != [len(plan.shares)] * regimes or not all(
            len(shares) == len(changes) + 1 and _rising(changes) and set(shares) <= set(plan.shares)
            for holdings in row
            for changes, shares in holdings
        ):
            raise InputError(f"the rule for step {step} is not valid")


def _rising(values: tuple[float, ...]) -> bool:
    return all(a <= b for a, b in pairwise(values))
