"""Saving and loading fitted strategies."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from ratiorl.errors import InputError
from ratiorl.io.atomic import write_files
from ratiorl.io.store.codec import decode, encode
from ratiorl.io.store.envelope import damaged, read_stored, stored_json, stored_kind
from ratiorl.learners.menu.learner import explores_in_vain
from ratiorl.strategies.protocol import BuiltIn, Fitted

VERSION = 3


def policy_json(fitted: Fitted, source: dict[str, Any]) -> bytes:
    """`source` says where `ratiorl orders` should get prices when it is given none."""
    parts = {each.name: encode(getattr(fitted, each.name)) for each in fields(Fitted)}
    return stored_json("policy", VERSION, parts | {"source": encode(source)})


def read_policy(path: Path) -> tuple[Fitted, dict[str, Any]]:
    """Each version adds fields to the one before, and each has a default."""
    file = read_stored(path, "policy", VERSION, dict[str, Any])
    try:
        if file["version"] < 3:
            file["strategy"] = _before_version_3(file["strategy"])
        names = [each.name for each in fields(Fitted) if each.name in file]
        fitted = Fitted(**{name: decode(file[name]) for name in names})
        source = decode(file["source"])
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(path, "policy", repr(error)) from error
    if not isinstance(fitted.strategy, BuiltIn):
        raise damaged(path, "policy", "it holds no strategy")
    return fitted, source


def _before_version_3(strategy: dict[str, Any]) -> dict[str, Any]:
    """Nothing looked past the next period, and a learner could hold settings that did nothing."""
    if strategy["type"] == "Neutral":
        return strategy | {"patient": False}
    if strategy["type"] != "OmegaRL":
        return strategy
    if strategy["menu"] is None:
        kept = {k: v for k, v in strategy.items() if k not in ("learner", "menu", "steps")}
        return kept | {"type": "Regression"}
    if explores_in_vain(decode(learner := strategy["learner"])):
        return strategy | {"learner": {k: v for k, v in learner.items() if k != "epsilon"}}
    return strategy


def save(fitted: Any, path: str | PathLike[str]) -> None:
    """Write a fitted built-in strategy, or a plan, as JSON.

    fitted: What a built-in strategy's `fit` or `rr.plan` gave.
    path: The file to write.

    Example:
    >>> rr.save(rr.MinVariance().fit(rr.sample_prices()), "policy.json")
    """
    if isinstance(fitted, Fitted):
        write_files({Path(path).expanduser(): policy_json(fitted, {})})
        return
    from ratiorl.io.store.plans import save_plan
    from ratiorl.planner.result import Plan

    if not isinstance(fitted, Plan):
        raise InputError(
            f"Cannot save a {type(fitted).__name__}. Pass what a built-in strategy's fit(prices) "
            "returns, or a plan."
        )
    save_plan(fitted, path)


def load(path: str | PathLike[str]) -> Any:
    """Read what `save` wrote. No code in the file is ever run.

    path: A policy or plan file, of this release or any earlier one.

    Example:
    >>> rr.save(rr.MinVariance().fit(rr.sample_prices()), "policy.json")
    >>> weights = rr.load("policy.json").weights(rr.sample_prices())
    """
    file = Path(path).expanduser()
    if stored_kind(file) == "plan":
        from ratiorl.io.store.plans import load_plan

        return load_plan(file)
    return read_policy(file)[0]
