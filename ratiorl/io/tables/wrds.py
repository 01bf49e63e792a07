"""The conventions of CRSP and Compustat, whose prices and returns do not stand alone."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError, listed
from ratiorl.io.tables.headings import key
from ratiorl.io.tables.number_text import is_text
from ratiorl.market.dates import day_numbers, usual_gap

_SPLIT_FACTORS = ("cfacpr", "dlycumfacpr", "mthcumfacpr", "ajexdi", "ajexm")
_DIVIDEND_FACTORS = ("trfd", "trfm")
QUALIFIERS = ("dlret", *_SPLIT_FACTORS, *_DIVIDEND_FACTORS)

SIGNED_PRICES = ("prc", "dlyprc", "mthprc")
# By role. In the newer format, CIZ, a return already includes any delisting return that is known.
CRSP_FIELDS = {
    "price": list(SIGNED_PRICES),
    "return": ["ret", "dlyret", "mthret"],
    "delisted": ["dlydelflg", "mthdelflg"],
    "delret": ["delret"],
}
# As CIZ's flags: no delisting; one whose return is included; and one whose return is excluded.
_FLAGS = {"N": 0, "[YAPV]": 1, "[GM]": 2}

_NO_RETURN = (-44, -55, -66, -77, -88, -99)
_UNEXPLAINED = 0.02  # how far a return may be from its price's move, as by a dividend


def is_crsp(header: list[str]) -> bool:
    return not {"permno", "dlret", "dlycaldt", "mthcaldt"}.isdisjoint(map(key, header))


def without_letter_codes(cells: pa.ChunkedArray, heading: str | None) -> pa.ChunkedArray:
    """CRSP gives the reason for a missing return as a letter."""
    if heading and key(heading) in ("ret", "retx") and is_text(cells):
        return pc.replace_substring_regex(cells, r"^\s*\.?[A-E]\s*$", "")
    return cells


def as_numbers(cells: pa.ChunkedArray, role: str) -> pa.ChunkedArray:
    if role == "delisted" and is_text(cells):
        for letters, number in _FLAGS.items():
            cells = pc.replace_substring_regex(cells, rf"^\s*{letters}\s*$", str(number))
    return cells


def crsp_returns(
    returns: pd.DataFrame, beside: dict[str, pd.DataFrame], notes: list[str]
) -> pd.DataFrame:
    """Returns without CRSP's codes for none, and with what holders got at a delisting."""
    returns = returns.mask(returns.isin(_NO_RETURN))
    last = _delisting_returns(returns, beside)
    if len(delisted := _with_any(last.fillna(0) != 0)):
        # Some extracts have the delisting return in both columns.
        before = returns.mask(returns == last).fillna(0)
        returns = returns.where(last.isna(), (1 + before) * (1 + last) - 1)
        name = "DLRET" if "dlret" in beside else "DelRet"
        notes.append(f"the delisting returns ({name}) of {listed(delisted)} were compounded in.")
    if "delisted" in beside:
        flags = beside["delisted"]
        if len(
            unknown := _with_any(((flags == 2) | ((flags == 1) & returns.isna())) & last.isna())
        ):
            notes.append(
                f"the delisting returns of {listed(unknown)} are missing, and count as zero. Such "
                "returns are mostly losses: add them in a column DelRet."
            )
    return returns


def _delisting_returns(returns: pd.DataFrame, beside: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Those that `returns` does not include yet, each on its own row."""
    if "dlret" in beside:
        return beside["dlret"].where(beside["dlret"] >= -1)
    if "delret" not in beside:
        return returns * np.nan
    # Joined from CIZ's table of delistings, it may stand on every row of its asset.
    last = beside["delret"].where(beside["delret"] >= -1)
    last = last.where(_last_rows(last.notna()) & returns.shift(-1).bfill().isna())
    if "delisted" in beside:
        return last.where((beside["delisted"] != 1) | returns.isna())
    return last.mask((returns - last).abs() <= returns.abs())


def crsp_prices(prices: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """CRSP marks a bid/ask midpoint with a minus sign, and no price with zero."""
    if midpoints := np.count_nonzero(prices.to_numpy() < 0):
        notes.append(f"negative prices are bid/ask midpoints: {midpoints:,} were made positive.")
    return prices.abs().mask(prices == 0)


def refuse_hidden_delistings(prices: pd.DataFrame, beside: dict[str, pd.DataFrame]) -> None:
    """Prices end at the last trade, and what holders lost after it is only in the returns."""
    returns = beside.get("return", prices * np.nan)
    returns = returns.where(returns >= -1)
    hidden = _delisting_returns(returns, beside).fillna(0) != 0
    moves = prices / prices.ffill().shift() - 1
    unpriced = prices.isna() & (returns != 0)
    hidden |= _last_rows(returns.notna()) & (unpriced | (returns < moves - _UNEXPLAINED))
    if "delisted" in beside and "return" not in beside:
        hidden |= beside["delisted"] > 0
    if len(delisted := _with_any(hidden)):
        name = " (DLRET)" if "dlret" in beside else ""
        export = "" if "return" in beside else "Export RET, DlyRet or MthRet too. "
        raise InputError(
            f"Its prices leave out the delisting returns{name} of {listed(delisted)}. {export}Use "
            "--returns decimal to read the returns, which then include them."
        )


def shares_traded(volumes: pd.DataFrame, heading: str, notes: list[str]) -> pd.DataFrame:
    """CRSP has -99 for no volume, and its older monthly files count in hundreds."""
    volumes = volumes.mask(volumes == -99)
    if key(heading) == "vol" and len(volumes) > 1 and usual_gap(day_numbers(volumes.index)) > 25:
        notes.append("CRSP's monthly VOL is in hundreds, and was multiplied by 100.")
        return 100 * volumes
    return volumes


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


def _last_rows(known: pd.DataFrame) -> pd.DataFrame:
    return known & (known[::-1].cumsum()[::-1] == 1)


def _with_any(found: pd.DataFrame) -> pd.Index:
    return found.columns[found.any().to_numpy()]
