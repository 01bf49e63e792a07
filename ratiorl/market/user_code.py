"""Calling a user's regime function or menu rule."""

import inspect
from collections.abc import Callable
from typing import Any

import pandas as pd

from ratiorl.market.history import History


def call_on_past(function: Callable[..., Any], history: History) -> Any:
    """It gets a copy of the prices and, if it declares `signals`, each as known on their dates.

    One call gives a regime on every training row, so no value may stand on a row that lacked it.
    """
    prices = history.frame()
    if "signals" not in inspect.signature(function).parameters:
        return function(prices)
    signals = {
        name: pd.DataFrame(values, prices.index, prices.columns)
        if (values := history.signal(name).copy()).ndim == 2
        else pd.Series(values, prices.index, name=name)
        for name in history.signal_names
    }
    return function(prices, signals=signals)
