"""The built-in strategies under the names that commands and config files use."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from ratiorl.checks import check_choice
from ratiorl.core.caac import CAAC
from ratiorl.core.carvi import CARVI
from ratiorl.core.linear import LinearCARVI
from ratiorl.deep.carvi import DeepCARVI
from ratiorl.errors import InputError
from ratiorl.model.menu import Grid, SingleAssets, Sleeves
from ratiorl.portfolio.convex import MaxOmega, MaxSharpe
from ratiorl.portfolio.learned import OmegaRL
from ratiorl.portfolio.simple import (
    Blend,
    BuyAndHold,
    EqualWeight,
    FixedMix,
    MinVariance,
    RiskParity,
)
from ratiorl.portfolio.strategy import BuiltIn

STRATEGIES: dict[str, Callable[[], BuiltIn]] = {
    "carvi": lambda: OmegaRL(CARVI()),
    "caac": lambda: OmegaRL(CAAC()),
    "max-omega": MaxOmega,
    "max-sharpe": MaxSharpe,
    "equal-weight": EqualWeight,
    "blend": Blend,
    "buy-and-hold": BuyAndHold,
    "fixed-mix": FixedMix,
    "min-variance": MinVariance,
    "risk-parity": RiskParity,
    "carvi-linear": lambda: OmegaRL(LinearCARVI()),
    "carvi-deep": lambda: OmegaRL(
        DeepCARVI(hidden=(32,), batch=64, hold=1, update_every=4, ratio_step=1e-3)
    ),
}
DEFAULT_STRATEGIES = tuple(STRATEGIES)[:6]
_MENUS = {"sleeves": Sleeves(), "single-assets": SingleAssets(), "grid": Grid()}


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
        menus = {name: s.menu for name, s in strategies.items() if isinstance(s, OmegaRL)}
        if menus and "blend" not in settings:
            strategies["blend"] = Blend(next(iter(menus.values())))
        for name, menu in menus.items():
            if Blend(menu) not in strategies.values():
                strategies[f"blend of {name}"] = Blend(menu)
    return strategies


def _configure(default: Any, changes: Mapping[str, Any], where: str) -> Any:
    known = [each.name for each in fields(default)]
    values = {}
    for key, value in changes.items():
        if key not in known:
            takes = ", ".join(known) or "none"
            raise InputError(f"{where} has no setting {key!r}. Its settings: {takes}.")
        current = getattr(default, key)
        if key == "menu" and isinstance(value, Mapping) and "kind" in value:
            value = dict(value)
            check_choice(f"{where}.menu.kind", value["kind"], _MENUS)
            current = _MENUS[value.pop("kind")]
        if is_dataclass(current) and isinstance(value, Mapping):
            value = _configure(current, value, f"{where}.{key}")
        elif isinstance(current, bool) and not isinstance(value, bool):
            raise InputError(f"{where}.{key} must be true or false, not {value!r}.")
        values[key] = tuple(value) if isinstance(value, list) else value
    try:
        return replace(default, **values)
    except (InputError, TypeError) as error:
        raise InputError(f"In the settings of {where}: {error}") from error
