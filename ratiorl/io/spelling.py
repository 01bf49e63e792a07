"""How a file spells its dates and numbers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Spelling:
    date_order: str | None = None
    decimal: str | None = None
