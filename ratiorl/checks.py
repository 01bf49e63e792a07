"""Checks on settings, worded for the person who typed them."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from ratiorl.errors import InputError, listed


def check_number(name: str, value: Any, low: float, high: float, hint: str = "") -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        message = f"{name} must be a number from {low:g} to {high:g}, not {value!r}. {hint}"
        raise InputError(message.strip())


def check_positive(name: str, value: object, most: float = math.inf, *, zero: bool = False) -> None:
    """Refuse a setting that is not a finite number in (0, most], or [0, most] with `zero`."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (math.isfinite(number) and 0 <= number <= most and (zero or number > 0)):
        low = "at least 0" if zero else "above 0"
        high = f" and at most {most:g}" if math.isfinite(most) else ""
        raise InputError(f"{name} must be a number {low}{high}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1) -> None:
    """Refuse a setting that is not a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_share(name: str, value: Any) -> None:
    check_number(name, value, 0, 1, "Write 25% as 0.25.")


def check_choice(name: str, value: Any, choices: Collection[str], optional: bool = False) -> None:
    if optional and value is None:
        return
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def is_list(value: Any) -> bool:
    """Whether it holds several values, as a list, an array or an index does, and text does not."""
    return isinstance(value, Collection) and not isinstance(value, str)


def by_asset(
    what: str, values: Mapping[Any, float], assets: tuple[str, ...], default: float = 0.0
) -> np.ndarray:
    """Values keyed by asset, as an array in the order of `assets`."""
    named = {str(asset): value for asset, value in values.items()}
    if len(named) < len(values):
        raise InputError(f"{what} names an asset twice. Add its weights up first.")
    if unknown := named.keys() - set(assets):
        raise InputError(
            f"{what} names {listed(sorted(unknown))}, not among the assets ({listed(assets)})."
        )
    return np.array([named.get(asset, default) for asset in assets], dtype=float)


def as_weights(what: str, weights: Any, assets: tuple[str, ...]) -> np.ndarray:
    """Long-only, unlevered weights from a Series, a dict, or an array in column order."""
    try:
        keyed = hasattr(weights, "items")
        values = by_asset(what, weights, assets) if keyed else np.array(weights, dtype=float)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers, one for each asset.") from error
    if values.shape != (len(assets),):
        raise InputError(f"{what} must be a Series with one weight for each asset.")
    # Solvers leave dust just outside the bounds.
    if (bad := np.flatnonzero(~(values >= -1e-6))).size:
        raise InputError(
            f"{what} gives {assets[bad[0]]} a weight of {values[bad[0]]:g}; "
            "weights must be numbers, zero or more."
        )
    if values.sum() > 1 + 1e-4:
        raise InputError(
            f"{what} sums to {values.sum():g}; weights are shares of wealth and sum to 1 at most."
        )
    values = np.maximum(values, 0)
    return values / values.sum() if values.sum() > 1 + 1e-12 else values
