"""Built-in strategies from their names and a config's settings."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from ratiorl.checks import check_choice
from ratiorl.errors import InputError
from ratiorl.learners.menu.menus import Allocations, Grid, SingleAssets, Sleeves
from ratiorl.strategies.catalogue import DEFAULT_STRATEGIES, STRATEGIES
from ratiorl.strategies.protocol import BuiltIn

_MENUS = {
    "sleeves": Sleeves(),
    "single-assets": SingleAssets(),
    "grid": Grid(),
    "allocations": Allocations(["equal-weight"]),
}


def build(name: str, settings: Mapping[str, Any]) -> BuiltIn:
    """A strategy by its name, or by the setting `strategy`, with other settings replaced."""
    changes = dict(settings)
    kind = changes.pop("strategy", name)
    check_choice("A strategy", kind, STRATEGIES)
    return _configure(STRATEGIES[kind](), changes, name)


def build_all(
    names: Iterable[str], settings: Mapping[str, Mapping[str, Any]]
) -> dict[str, BuiltIn]:
    """Strategies by name. If the blend is among them, every learner's menu gets its own."""
    strategies = {name: build(name, settings.get(name, {})) for name in names}
    if "blend" in strategies:
        blends = {k: blend for k, s in strategies.items() if (blend := s.controls().get("blend"))}
        if blends and "blend" not in settings:
            strategies["blend"] = next(iter(blends.values()))
        for name, blend in blends.items():
            if blend not in strategies.values():
                strategies[f"blend of {name}"] = blend
    return strategies


def default_strategies() -> dict[str, BuiltIn]:
    return build_all(DEFAULT_STRATEGIES, {})


def _configure(default: Any, changes: Mapping[str, Any], where: str) -> Any:
    known = [each.name for each in fields(default)]
    values = {}
    for key, value in changes.items():
        if key not in known:
            takes = ", ".join(known) or "none"
            raise InputError(f"{where} has no setting {key!r}. Its settings: {takes}.")
        current = getattr(default, key)
        if key == "menu" and isinstance(value, Mapping):
            value = dict(value)
            kind = value.pop("kind", "allocations" if "rules" in value else "sleeves")
            check_choice(f"{where}.menu.kind", kind, _MENUS)
            current = _MENUS[kind]
        if is_dataclass(current) and isinstance(value, Mapping):
            value = _configure(current, value, f"{where}.{key}")
        elif isinstance(current, bool) and not isinstance(value, bool):
            raise InputError(f"{where}.{key} must be true or false, not {value!r}.")
        values[key] = tuple(value) if isinstance(value, list) else value
    try:
        return replace(default, **values)
    except (InputError, TypeError) as error:
        raise InputError(f"In the settings of {where}: {error}") from error
