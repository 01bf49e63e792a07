"""Built-in strategies and what they learned, as plain JSON values and back."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.errors import InputError

# The only classes that a file can name. Each is imported when first met.
_TYPES = {
    "core.caac": ["CAAC"],
    "core.carvi": ["CARVI"],
    "core.linear": ["LinearCARVI"],
    "core.policies": ["LinearPolicy"],
    "core.schedules": ["Decay"],
    "deep.carvi": ["DeepCARVI"],
    "deep.network": ["NeuralPolicy"],
    "market.context": ["Context"],
    "market.features": ["Features"],
    "market.mandate": ["Group", "Mandate"],
    "market.menu": ["Allocations", "Grid", "SingleAssets", "Sleeves"],
    "market.rates": ["RiskFree"],
    "market.regimes": ["Regimes"],
    "portfolio.convex": ["MaxOmega", "MaxSharpe"],
    "portfolio.learned": ["FeaturePolicy", "OmegaRL", "RegimePolicy"],
    "portfolio.simple": [
        *("Blend", "BuyAndHold", "EqualWeight", "FixedMix", "MinVariance", "RiskParity"),
    ],
}
_MODULES = {name: f"ratiorl.{module}" for module, names in _TYPES.items() for name in names}


def encode(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        return {"array": value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, Mapping):  # As pairs, since their order numbers a menu's actions.
        return {"pairs": [[str(key), encode(item)] for key, item in value.items()]}
    if _MODULES.get(kind.__name__) == kind.__module__:
        parts = {
            each.name: encode(getattr(value, each.name)) for each in fields(value) if each.init
        }
        return {"type": kind.__name__, **parts}
    raise InputError(
        f"{getattr(value, '__name__', kind.__name__)} is your own code, and a policy file holds "
        "none. Only built-in strategies, signals, sleeves and ratios can be saved; fit this one "
        "again in Python when you need it."
    )


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(decode(item) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return np.array(value["array"], dtype=value["dtype"])
    if "pairs" in value:
        return {key: decode(item) for key, item in value["pairs"]}
    kind = getattr(import_module(_MODULES[value["type"]]), value["type"])
    return kind(**{key: decode(item) for key, item in value.items() if key != "type"})


def digest(plain: Any) -> str:
    """A fingerprint of JSON values that ignores layout and the order of keys."""
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def digest_prices(prices: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(prices).to_numpy()
    return digest([list(prices.columns), hashlib.sha256(rows.tobytes()).hexdigest()])
