"""A plan as a file: JSON that a person can read, and that runs no code when it is loaded."""

import re
from itertools import pairwise
from os import PathLike
from pathlib import Path

import msgspec

from ratiorl.errors import InputError
from ratiorl.io.atomic import write_files
from ratiorl.market.checks import as_weights, check_number, check_share
from ratiorl.portfolio.planner import Plan
from ratiorl.portfolio.planner.evidence import FAN_LEVELS

FORMAT = "ratiorl-plan"
VERSION = 1
MAX_BYTES = 100_000_000

# No string can match, since JSON's strings hold no line breaks.
_NUMBER_LIST = re.compile(rb"\[\n[-+.,\deE\s]+\]")


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


class _File(_Header, kw_only=True):
    plan: Plan


def plan_json(plan: Plan) -> bytes:
    """The file's text, with each list of numbers on one line."""
    file = _File(FORMAT, VERSION, plan=plan)
    text = msgspec.json.format(msgspec.json.encode(file, enc_hook=lambda x: x.item()), indent=1)
    return _NUMBER_LIST.sub(lambda found: b"[%s]" % b" ".join(found[0][1:-1].split()), text) + b"\n"


def save_plan(plan: Plan, path: str | PathLike[str]) -> None:
    write_files({Path(path).expanduser(): plan_json(plan)})


def load_plan(path: str | PathLike[str]) -> Plan:
    """Read a plan from its file, or from the folder that `ratiorl plan --out` wrote."""
    file = Path(path).expanduser()
    try:
        file = file / "plan.json" if file.is_dir() else file
        with file.open("rb") as stream:
            text = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the plan {file}: {error.strerror}.") from error
    if len(text) > MAX_BYTES:
        raise InputError(f"{file} is over {MAX_BYTES // 10**6} MB, too large to be a plan.")
    try:
        header = msgspec.json.decode(text, type=_Header)
        if header.format == FORMAT and header.version == VERSION:
            return _checked(msgspec.json.decode(text, type=_File).plan)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{file} is damaged, or is not a plan: {str(error).rstrip('.')}. "
            "Restore it from a copy, or make the plan again."
        ) from error
    if header.format == FORMAT and header.version > VERSION:
        raise InputError(
            f"{file} is a version {header.version} plan, and this ratiorl reads version "
            f"{VERSION}. Upgrade ratiorl."
        )
    raise InputError(f"{file} is not a saved plan. Name the plan.json that `ratiorl plan` wrote.")


def _checked(plan: Plan) -> Plan:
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
    return plan


def _rising(values: tuple[float, ...]) -> bool:
    return all(a <= b for a, b in pairwise(values))
