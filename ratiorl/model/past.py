"""Calling a user's regime function or menu rule."""

import inspect
from collections.abc import Callable
from typing import Any

from ratiorl.market.history import History


def call_on_past(function: Callable[..., Any], history: History) -> Any:
    """It gets a copy of the prices, and the known signals if it declares `signals`."""
    if "signals" in inspect.signature(function).parameters:
        return function(history.frame(), signals=history.signal_tables())
    return function(history.frame())
