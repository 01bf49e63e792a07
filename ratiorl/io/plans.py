"""A plan as a file."""

from itertools import pairwise
from os import PathLike
from pathlib import Path

import msgspec

from ratiorl.checks import as_weights, check_number, check_share
from ratiorl.errors import InputError
from ratiorl.io.atomic import write_files
from ratiorl.io.stored import read_stored, stored_json
from ratiorl.planner import Plan
from ratiorl.planner.evidence import FAN_LEVELS

VERSION = 1


class _File(msgspec.Struct):
    plan: Plan

    def __post_init__(self) -> None:
        _check(self.plan)


def plan_json(plan: Plan) -> bytes:
    return stored_json("plan", VERSION, {"plan": plan})


def save_plan(plan: Plan, path: str | PathLike[str]) -> None:
    write_files({Path(path).expanduser(): plan_json(plan)})


def load_plan(path: str | PathLike[str]) -> Plan:
    """Read a plan from its file, or from the folder that `ratiorl plan --out` wrote."""
    file = Path(path).expanduser()
    return read_stored(file / "plan.json" if file.is_dir() else file, "plan", VERSION, _File).plan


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
    if not 0 <= plan.draw.drawn < len(plan.draw.chances):
        raise InputError("the draw names no rule")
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
