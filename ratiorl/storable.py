"""The classes and functions that a stored file may name. No other is ever reached from one."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T", bound=Callable[..., Any])

STORABLE: dict[str, Any] = {}


def storable(kind: T) -> T:
    """Let a dataclass or a function be saved by its name, which becomes part of the format."""
    STORABLE[kind.__name__] = kind
    return kind
