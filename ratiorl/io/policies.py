"""Saving and loading fitted strategies."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from ratiorl.errors import InputError
from ratiorl.io.atomic import write_files
from ratiorl.io.codec import decode, digest, encode
from ratiorl.io.stored import damaged, read_stored, stored_json, stored_kind
from ratiorl.portfolio.strategy import BuiltIn, Fitted

VERSION = 1


class _File(msgspec.Struct):
    assets: list[str]
    training_window: list[str]
    days_a_row: float | None
    strategy: dict[str, Any]
    context: dict[str, Any]
    learned: dict[str, Any] | None
    source: dict[str, Any]
    checksum: str = ""


def _checksum(file: _File) -> str:
    return digest(msgspec.structs.asdict(file) | {"checksum": ""})


def policy_json(fitted: Fitted, source: dict[str, Any]) -> bytes:
    """`source` says where `ratiorl orders` should get prices when it is given none."""
    parts = {each.name: encode(getattr(fitted, each.name)) for each in fields(Fitted)}
    file = _File(**parts, source=encode(source))
    file.checksum = _checksum(file)
    return stored_json("policy", VERSION, msgspec.structs.asdict(file))


def read_policy(path: Path) -> tuple[Fitted, dict[str, Any]]:
    file = read_stored(path, "policy", VERSION, _File)
    if file.checksum != _checksum(file):
        raise damaged(path, "policy", "it has changed since it was saved (its checksum differs)")
    try:
        fitted = Fitted(*(decode(getattr(file, each.name)) for each in fields(Fitted)))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(path, "policy", repr(error)) from error
    if not isinstance(fitted.strategy, BuiltIn):
        raise damaged(path, "policy", "it holds no strategy")
    return fitted, decode(file.source)


def save(fitted: Any, path: str | PathLike[str]) -> None:
    """Write a fitted built-in strategy, or a plan, as JSON."""
    if isinstance(fitted, Fitted):
        write_files({Path(path).expanduser(): policy_json(fitted, {})})
        return
    from ratiorl.io.plans import save_plan
    from ratiorl.planner import Plan

    if not isinstance(fitted, Plan):
        raise InputError(
            f"Cannot save a {type(fitted).__name__}. Pass what a built-in strategy's fit(prices) "
            "returns, or a plan."
        )
    save_plan(fitted, path)


def load(path: str | PathLike[str]) -> Any:
    """Read what `save` wrote. No code in the file is ever run."""
    file = Path(path).expanduser()
    if stored_kind(file) == "plan":
        from ratiorl.io.plans import load_plan

        return load_plan(file)
    return read_policy(file)[0]
