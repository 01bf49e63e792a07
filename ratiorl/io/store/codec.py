"""Settings, fitted strategies and plans as plain JSON values and back."""

import datetime as dt
import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

import ratiorl
from ratiorl.errors import InputError
from ratiorl.storable import STORABLE


def encode(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        return {"array": value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, pd.Series | pd.DataFrame):
        table = pd.DataFrame(value)
        rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
        days = [f"{date:%Y-%m-%d}" for date in table.index]
        return {"dates": days, "columns": list(map(str, table.columns)), "rows": rows}
    if isinstance(value, dt.date):
        return {"date": f"{value:%Y-%m-%d}"}
    if isinstance(value, list | tuple):
        if set(map(type, value)) == {float}:
            return list(value)
        return [encode(item) for item in value]
    if isinstance(value, Mapping):  # As pairs, since their order numbers a menu's actions.
        return {"pairs": [[str(key), encode(item)] for key, item in value.items()]}
    if STORABLE.get(name := getattr(value, "__name__", "")) is value:
        return {"function": name}
    if STORABLE.get(kind.__name__) is kind:
        parts = {
            each.name: encode(getattr(value, each.name)) for each in fields(value) if each.init
        }
        return {"type": kind.__name__, **parts}
    raise InputError(
        f"{name or kind.__name__} is your own code, and a policy file holds "
        "none. Only built-in strategies, signals, sleeves and ratios can be saved; fit this one "
        "again in Python when you need it."
    )


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(value if set(map(type, value)) == {float} else map(decode, value))
    if not isinstance(value, dict):
        return value
    if value.keys() == {"date"}:
        return dt.date.fromisoformat(value["date"])
    if value.keys() == {"dates", "columns", "rows"}:
        dates = pd.DatetimeIndex(value["dates"])
        return pd.DataFrame(np.array(value["rows"], float), dates, value["columns"])
    if value.keys() == {"function"}:
        return STORABLE[value["function"]]
    if "array" in value:
        return np.array(value["array"], dtype=value["dtype"])
    if "pairs" in value:
        return {key: decode(item) for key, item in value["pairs"]}
    # A public class is imported on first use, and brings along the classes of its parts.
    getattr(ratiorl, value["type"], None)
    kind = STORABLE[value["type"]]
    return kind(**{key: decode(item) for key, item in value.items() if key != "type"})


def digest(plain: Any) -> str:
    """A fingerprint of JSON values that ignores layout and the order of keys."""
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def digest_prices(prices: pd.DataFrame | pd.Series) -> str:
    """A fingerprint of any dated table."""
    prices = pd.DataFrame(prices)
    rows = pd.util.hash_pandas_object(prices).to_numpy()
    return digest([list(prices.columns), hashlib.sha256(rows.tobytes()).hexdigest()])
