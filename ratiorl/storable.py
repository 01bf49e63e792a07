"""The classes that a stored file may name. No other is ever built from one."""

from typing import TypeVar

T = TypeVar("T", bound=type)

STORABLE: dict[str, type] = {}


def storable(kind: T) -> T:
    """Let a dataclass be saved under its name, which is then part of the file format."""
    STORABLE[kind.__name__] = kind
    return kind
