"""What the source of a table vouched for.

It travels in `attrs`, which saving and joining lose. So it holds no number that a result rests
on: it only spares the user a question, raises one, or adds to what is shown.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

_KEY = "provenance"


@dataclass(frozen=True, eq=False)
class Provenance(dict[str, Any]):
    """It is an empty dict, since pandas saves attrs as JSON."""

    are_prices: frozenset[str] = frozenset()  # columns that are prices, whatever they look like
    real_moves: frozenset[tuple[pd.Timestamp, str]] = frozenset()  # that only look like splits
    index_levels: frozenset[str] = frozenset()  # columns at whose level nothing trades
    count_shares: frozenset[str] = frozenset()  # volumes that are not restated to such a level
    is_sample: bool = False
    currency: str | None = None  # of the assets in `quoted_in`
    quoted_in: Mapping[str, str] = field(default_factory=dict)  # before any conversion
    fx: pd.DataFrame | None = None  # that converted them
    witness: tuple[pd.Timestamp, str, float] | None = None  # a price, to show a later conversion
    splits_adjusted: tuple[tuple[pd.Timestamp, str, str], ...] = ()

    # pandas keeps attrs through a join only if they are equal, and copies them at every step.
    def __eq__(self, other: object) -> bool:
        return self is other

    def __deepcopy__(self, memo: Any) -> "Provenance":
        return self


def provenance(prices: pd.DataFrame | pd.Series) -> Provenance:
    found = prices.attrs.get(_KEY)
    return found if isinstance(found, Provenance) else Provenance()


def vouch(prices: pd.DataFrame, **facts: Any) -> pd.DataFrame:
    """The same table, with these facts recorded beside those that it had."""
    prices.attrs = {_KEY: replace(provenance(prices), **facts)}
    return prices
