"""The conventions of CRSP and Compustat, whose prices and returns do not stand alone."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError, listed
from ratiorl.io.tables.headings import key
from ratiorl.io.tables.number_text import is_text

_SPLIT_FACTORS = ("cfacpr", "dlycumfacpr", "ajexdi", "ajexm")
_DIVIDEND_FACTORS = ("trfd", "trfm")
QUALIFIERS = ("dlret", *_SPLIT_FACTORS, *_DIVIDEND_FACTORS)

SIGNED_PRICES = frozenset(["prc", "dlyprc", "mthprc"])

_NO_RETURN = (-44, -55, -66, -77, -88, -99)
_WORST_LOSS = -0.9999  # a price must stay above zero


def is_crsp(header: list[str]) -> bool:
    return not {"permno", "dlret"}.isdisjoint(map(key, header))


def without_letter_codes(cells: pa.ChunkedArray, heading: str | None) -> pa.ChunkedArray:
    """CRSP gives the reason for a missing return as a letter."""
    if heading and key(heading) in ("ret", "retx") and is_text(cells):
        return pc.replace_substring_regex(cells, r"^\s*\.?[A-E]\s*$", "")
    return cells


def crsp_returns(
    returns: pd.DataFrame, beside: dict[str, pd.DataFrame], notes: list[str]
) -> pd.DataFrame:
    """Returns without CRSP's codes for none, and with what holders got at a delisting."""
    returns = returns.mask(returns.isin(_NO_RETURN))
    if len(delisted := _delisted(beside)):
        last = beside["dlret"].mask(beside["dlret"].isin(_NO_RETURN))
        # Some extracts have the delisting return in both columns.
        before = returns.mask(returns == last).fillna(0)
        total = ((1 + before) * (1 + last) - 1).clip(lower=_WORST_LOSS)
        returns = returns.where(last.isna(), total)
        notes.append(f"the delisting returns (DLRET) of {listed(delisted)} were compounded in.")
    return returns


def crsp_prices(
    prices: pd.DataFrame, beside: dict[str, pd.DataFrame], notes: list[str]
) -> pd.DataFrame:
    """CRSP marks a bid/ask midpoint with a minus sign, and no price with zero."""
    if len(delisted := _delisted(beside)):
        raise InputError(
            f"Its prices leave out the delisting returns (DLRET) of {listed(delisted)}. Use "
            "--returns decimal to compound RET with them."
        )
    if midpoints := np.count_nonzero(prices.to_numpy() < 0):
        notes.append(f"negative prices are bid/ask midpoints: {midpoints:,} were made positive.")
    return prices.abs().mask(prices == 0)


def adjusted(
    prices: pd.DataFrame, beside: dict[str, pd.DataFrame], notes: list[str]
) -> pd.DataFrame | None:
    """Prices adjusted by the cumulative factors beside them, if those cover splits."""
    splits = next((name for name in _SPLIT_FACTORS if name in beside), None)
    if splits is None:
        return None
    prices = prices / _filled(beside[splits])
    if dividends := next((name for name in _DIVIDEND_FACTORS if name in beside), None):
        factors = _filled(beside[dividends])
        prices = prices * factors / factors.iloc[-1]
    extent = f"and for dividends by {dividends}" if dividends else "but not for dividends"
    notes.append(f"prices were adjusted for splits by {splits}, {extent}.")
    return prices


def _filled(factors: pd.DataFrame) -> pd.DataFrame:
    return factors.where(factors > 0).ffill().bfill().fillna(1.0)


def _delisted(beside: dict[str, pd.DataFrame]) -> pd.Index:
    last = beside.get("dlret", pd.DataFrame())
    return last.columns[((last >= -1) & (last != 0)).any().to_numpy()]
