"""What a user can say about how a file is laid out."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

EVERY_COLUMN = "all"
RATE_UNITS = ("yield-percent", "yield-decimal", "return-percent", "return-decimal")


@dataclass(frozen=True, kw_only=True)
class Reading:
    column: str | None = None
    date_column: str | None = None
    asset_column: str | None = None
    sheet: str | None = None
    timezone: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    decimal: str | None = None

    @staticmethod
    def of(values: Mapping[str, Any]) -> "Reading":
        """The options among `values`, which may hold others too."""
        return Reading(**{each.name: values.get(each.name) for each in fields(Reading)})


def split_name(text: str) -> tuple[str | None, str]:
    """The name, if any, and the file in NAME=FILE. A file such as EURUSD=X.csv is left whole."""
    name, equals, path = text.partition("=")
    if not (name and equals) or os.sep in name or os.path.exists(text):  # noqa: PTH110 (never raises)
        return None, text
    return name, path
