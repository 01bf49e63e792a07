"""Checks on settings, worded for the person who typed them."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.errors import InputError, listed, quoted

SUM_TOLERANCE = 1e-6


def check_number(name: str, value: Any, low: float, high: float, hint: str = "") -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        message = f"{name} must be a number from {low:g} to {high:g}, not {quoted(value)}. {hint}"
        raise InputError(message.strip())


def check_positive(name: str, value: object, most: float = math.inf, *, zero: bool = False) -> None:
    """Refuse a setting that is not a finite number in (0, most], or [0, most] with `zero`."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (math.isfinite(number) and 0 <= number <= most and (zero or number > 0)):
        low = "at least 0" if zero else "above 0"
        high = f" and at most {most:g}" if math.isfinite(most) else ""
        raise InputError(f"{name} must be a number {low}{high}, not {quoted(value)}.")


def check_count(name: str, value: object, least: int = 1) -> None:
    """Refuse a setting that is not a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {quoted(value)}.")


def check_share(name: str, value: Any) -> None:
    check_number(name, value, 0, 1, "Write 25% as 0.25.")


def check_choice(name: str, value: Any, choices: Collection[str], optional: bool = False) -> None:
    if optional and value is None:
        return
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {quoted(value)}.")


def is_list(value: Any) -> bool:
    """Whether it holds several values, as a list, an array or an index does, and text does not."""
    return isinstance(value, Collection) and not isinstance(value, str)


def as_floats(name: str, values: ArrayLike) -> np.ndarray:
    """A copy of `values` as finite floats."""
    try:
        array = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}.") from error
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name}{place or ''} is {array[*place]}: it must be a finite number.")
    return array


def are_probabilities(array: np.ndarray) -> bool:
    """Whether the last axis holds probability distributions."""
    return bool(array.min() >= 0 and np.abs(array.sum(axis=-1) - 1).max() <= SUM_TOLERANCE)


def by_asset(
    what: str, values: Mapping[Any, float], assets: tuple[str, ...], default: float = 0.0
) -> np.ndarray:
    """Values keyed by asset, as an array in the order of `assets`."""
    if not len(values):
        return np.full(len(assets), float(default))
    named = {str(asset): value for asset, value in values.items()}
    if len(named) < len(values):
        raise InputError(f"{what} names an asset twice. Add its weights up first.")
    if unknown := named.keys() - set(assets):
        raise InputError(
            f"{what} names {listed(sorted(unknown))}, not among the assets ({listed(assets)})."
        )
    return np.array([named.get(asset, default) for asset in assets], dtype=float)


def as_mix(what: str, mix: Any) -> dict[str, float]:
    """Weights by name, from a table or from text such as SPY=0.6,IEF=40%."""
    try:
        parts = [x.rsplit("=", 1) for x in mix.split(",")] if isinstance(mix, str) else mix.items()
        pairs = [
            (str(name).strip(), float(str(weight).strip().removesuffix("%")), "%" in str(weight))
            for name, weight in parts
        ]
    except (AttributeError, TypeError, ValueError):
        pairs = []
    weights = {name: weight / (100 if percent else 1) for name, weight, percent in pairs}
    if not weights or len(weights) < len(pairs) or "" in weights:
        raise InputError(f"In {what}, name each asset once, with its weight: SPY=0.6,IEF=0.4.")
    return weights


def as_weights(
    what: str, weights: Any, assets: tuple[str, ...], shorts: bool = False, leverage: float = 1.0
) -> np.ndarray:
    """Weights from a Series, a dict, or an array in column order.

    Unless the terms allow `shorts` or `leverage`, weights that need them are a mistake.
    """
    try:
        keyed = hasattr(weights, "items")
        values = by_asset(what, weights, assets) if keyed else np.array(weights, dtype=float)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers, one for each asset.") from error
    if values.shape != (len(assets),):
        raise InputError(f"{what} must be a Series with one weight for each asset.")
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(f"{what} gives {assets[bad[0]]} a weight of {values[bad[0]]:g}.")
    if not shorts:
        if values.min() < -1e-6:  # Solvers leave dust just outside the bounds.
            raise InputError(
                f"{what} gives {assets[values.argmin()]} a weight of {values.min():g}. Weights "
                "are zero or more, unless min_weight (--min-weight) is negative."
            )
        values = np.maximum(values, 0)
    gross = np.abs(values).sum()
    if gross > (10 * leverage if shorts or leverage > 1 else 1 + 1e-4):
        raise InputError(
            f"{what} sums to {gross:g}. Weights are shares of wealth, and their sizes sum to "
            f"{leverage:g} at most unless max_leverage (--max-leverage) is higher."
        )
    return values * leverage / gross if 1e-12 < gross / leverage - 1 <= 1e-4 else values
