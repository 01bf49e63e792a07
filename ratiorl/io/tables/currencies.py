"""The currency that a table gives each asset: in a column, in its header, or by a sign."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiorl.errors import InputError, listed
from ratiorl.io.tables import headings
from ratiorl.io.tables.header import Header, Rows
from ratiorl.io.tables.layout import Column
from ratiorl.io.tables.number_text import is_missing
from ratiorl.market.currencies import (
    MINOR_UNITS,
    could_be_one,
)

# In a header, only these are taken for currencies: any three capitals could be a ticker.
_COMMON = (
    "USD EUR GBP JPY CHF CAD AUD NZD CNY CNH HKD SGD KRW TWD INR IDR THB MYR SEK NOK DKK PLN CZK "
    "HUF TRY RUB ZAR BRL MXN ARS CLP ILS SAR AED"
)
_CODES = {*_COMMON.split(), *MINOR_UNITS}
_SIGNS = {
    **{"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₺": "TRY", "₽": "RUB", "₪": "ILS"},
    **{"US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD"},
    **{"HK$": "HKD", "S$": "SGD", "R$": "BRL", "zł": "PLN"},
}
_UNIT = re.compile(r"[(\[](?:in )?([^()\[\]]{1,3})[)\]]$")


def in_header(head: Rows, header: Header, column: Column) -> str | None:
    """The currency under or over a column's heading, or in brackets after it."""
    for row in reversed(head[: len(head) - len(header.body)]):
        cell = row[column.index]
        if unit := _UNIT.search(cell):
            cell = unit[1]
        elif row is header.names or cell == column.asset:
            continue
        elif column.asset is None and headings.key(row[0]) in headings.CURRENCY:
            cell = row[1]
        if code_of(cell) in _CODES or cell in ("$", "¥"):
            return code_of(cell)
    return None


def in_cells(
    marks: pa.ChunkedArray, owners: np.ndarray | int, assets: Sequence[str]
) -> dict[str, str]:
    """Each asset's currency, from a mark on each row. `owners` index `assets`."""
    coded = marks.cast(pa.string()).fill_null("").dictionary_encode().combine_chunks()
    codes = [code_of(mark) for mark in coded.dictionary.to_pylist()]
    pairs = pd.unique(owners * np.int64(len(codes)) + coded.indices.to_numpy())
    seen: dict[str, set[str]] = {}
    for owner, mark in zip(*np.divmod(pairs, len(codes)), strict=True):
        if not is_missing(codes[mark]):
            seen.setdefault(assets[owner], set()).add(codes[mark])
    for asset, found in seen.items():
        if not could_be_one(found):
            raise InputError(
                f"{asset} is priced in {listed(sorted(found))}, so its moves would be false. "
                "Convert its prices to one currency."
            )
    return {asset: max(found, key=len) for asset, found in seen.items()}


def code_of(mark: str) -> str:
    """The code that a sign or a code stands for. A sign that currencies share is kept."""
    mark = unicodedata.normalize("NFKC", mark).strip(" .")
    return _SIGNS.get(mark) or (mark if mark in MINOR_UNITS or mark == "kr" else mark.upper())
