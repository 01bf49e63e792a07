"""What a source said about its prices besides the numbers: currencies, and prices as traded.

It rides in `prices.attrs`, which pandas keeps through slicing and copying.
"""

from collections.abc import Collection, Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, listed

# The currency and how many make one of it. The case matters: GBp is pence, GBP is pounds.
MINOR_UNITS = {
    **dict.fromkeys(["GBp", "GBX"], ("GBP", 100)),
    **dict.fromkeys(["ZAc", "ZAC"], ("ZAR", 100)),
    **{"ILA": ("ILS", 100), "USX": ("USD", 100), "KWF": ("KWD", 1000)},
}
_SHARED_SIGNS = {
    "$": {"USD", "CAD", "AUD", "NZD", "HKD", "SGD", "MXN", "TWD", "ARS", "CLP"},
    "¥": {"JPY", "CNY", "CNH"},
    "kr": {"SEK", "NOK", "DKK", "ISK"},
}
_KEY = "quotes"


class _Quotes(dict[str, Any]):
    """Never changed once attached. It is an empty dict, since pandas saves attrs as JSON."""

    closes_per_unit = pd.DataFrame()  # the close as traded, over the price in the table
    # Each with a date and the price on it, by which a later conversion shows.
    currencies: Mapping[str, tuple[str, pd.Timestamp, float]] = {}
    vouched: frozenset[str] = frozenset()

    def __deepcopy__(self, memo: Any) -> "_Quotes":
        return self  # pandas copies attrs at every step


def describe(
    prices: pd.DataFrame,
    *,
    closes: pd.DataFrame | None = None,
    currencies: Mapping[str, str] | None = None,
    vouched: Collection[str] = (),
) -> pd.DataFrame:
    """The prices, with what is known of them attached.

    `closes` are the prices as traded, of those assets whose prices are something else; a column
    of NaN says that they are unknown. `vouched` are columns that the user says are prices.
    """
    quotes = _Quotes()
    if closes is not None:
        quotes.closes_per_unit = closes.where(closes > 0) / prices[closes.columns]
    if currencies:
        dates, last = _last_prices(prices)
        witnesses = zip(prices.columns, dates, last, strict=True)
        quotes.currencies = {a: (currencies[a], d, x) for a, d, x in witnesses if a in currencies}
    quotes.vouched = frozenset(vouched)
    if closes is not None or currencies or quotes.vouched:
        prices.attrs[_KEY] = quotes
    return prices


def vouch_for(prices: pd.DataFrame) -> None:
    """Record the user's word that every column is a price, and keep what else is known."""
    quotes = prices.attrs[_KEY] = copy(_quotes(prices))
    quotes.vouched = frozenset(prices.columns)


def vouched_for(prices: pd.DataFrame) -> frozenset[str]:
    """The columns that the user has said are prices, whatever they look like."""
    return _quotes(prices).vouched


def last_closes(prices: pd.DataFrame) -> pd.Series:
    """Each asset's last price as it was traded: the close, where the table holds adjusted ones."""
    factors = _quotes(prices).closes_per_unit
    dates, last = _last_prices(prices)
    for i in np.flatnonzero(prices.columns.isin(factors.columns) & ~np.isnan(last)):
        known = factors[prices.columns[i]].loc[: dates[i]].dropna()
        if known.empty:
            raise InputError(
                f"The prices of {prices.columns[i]} are an index made from returns, and nothing "
                "trades at its level. Give closing prices, to size orders with."
            )
        last[i] = float(f"{last[i] * known.iloc[-1]:.14g}")
    return pd.Series(last, prices.columns)


def check_one_currency(prices: pd.DataFrame) -> str | None:
    """The prices' currency, as a code or a sign, if it is known. A mix is refused."""
    assets: dict[str, list[str]] = {}
    values, known = prices.to_numpy(), _quotes(prices).currencies
    for i in np.flatnonzero(prices.columns.isin(list(known))):
        code, date, price = known[prices.columns[i]]
        converted = date in prices.index and abs(values[prices.index.get_loc(date), i] - price) > 0
        if not converted:
            assets.setdefault(code, []).append(prices.columns[i])
    if not could_be_one(assets):
        mix = "; ".join(f"{listed(names, 4)} in {code}" for code, names in assets.items())
        raise InputError(
            f"The prices are in different currencies: {mix}. Convert them to one, or leave some "
            "assets out."
        )
    return max(assets, key=len, default=None)


def major_unit(code: str) -> str:
    return MINOR_UNITS[code][0] if code in MINOR_UNITS else code


def could_be_one(marks: Collection[str]) -> bool:
    """Whether these codes and signs could all mean one currency, as $ and CAD can."""
    meanings = [_SHARED_SIGNS.get(mark, {mark}) for mark in marks]
    return not meanings or bool(set.intersection(*meanings))


def _quotes(prices: pd.DataFrame) -> _Quotes:
    found = prices.attrs.get(_KEY)
    return found if isinstance(found, _Quotes) else _Quotes()


def _last_prices(prices: pd.DataFrame) -> tuple[pd.DatetimeIndex, np.ndarray]:
    values = prices.to_numpy(float)
    rows = len(values) - 1 - np.isnan(values[::-1]).argmin(axis=0)
    return prices.index[rows], values[rows, np.arange(len(rows))]
