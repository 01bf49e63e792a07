"""Reading volumes, in the shares that adjusted prices count.

A price from before a 5-for-1 split is divided by 5, so that day's volume must be multiplied by 5.
Only then is a volume times its price the money that was traded, which sets the market impact.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.errors import inside, listed
from ratiorl.io.files import Sources, expand, log_notes, read_files
from ratiorl.io.prices import LocalPrices, read_local_prices
from ratiorl.io.reading import Reading
from ratiorl.io.tables import headings, wrds
from ratiorl.io.tables.content import VOLUMES
from ratiorl.io.tables.dated import Dated
from ratiorl.market.liquidity import check_priced
from ratiorl.market.names import AssetNames
from ratiorl.market.provenance import provenance, vouch

_ADJUSTING = frozenset([*headings.ADJUSTED, *wrds.QUALIFIERS]) - {"dlret"}


def read_volumes(
    path: Sources,
    *,
    returns: str | None = None,
    column: str | None = None,
    date_column: str | None = None,
    asset_column: str | None = None,
    sheet: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    roles: Any = None,
) -> pd.DataFrame:
    """Shares traded by date and asset, for `Market`.

    Where the files have prices too, and `read_prices` would adjust them, the volumes are restated
    to match: a volume times its adjusted price is the money that was traded.

    path: A file, a folder or a DataFrame, or a list of them. Files of bars give their volumes.
    returns: What `read_prices` is given for the same files, if they are read as returns.
    column, date_column, asset_column, sheet, timezone, encoding, date_order, decimal, roles: As
        for `read_table`.

    Example:
    >>> with open("KO.csv", "w") as file:
    ...     _ = file.write("Date,Close,Adj Close,Volume\\n2012-08-10,80,40,5\\n2012-08-13,40,40,9")
    >>> rr.read_volumes("KO.csv")["KO"].tolist()
    [10.0, 9.0]
    """
    volumes, notes = read_volumes_with_notes(path, returns, Reading.of(locals()))
    log_notes(notes)
    return volumes


def read_volumes_with_notes(
    sources: Sources,
    returns: str | None,
    reading: Reading,
    end: pd.Timestamp | None = None,
    prices: LocalPrices | None = None,
    same_files: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """They are restated by the run's `prices`, or else by other prices in their own files."""
    adjusted: list[bool] = []

    def take(part: Dated, notes: list[str]) -> pd.DataFrame:
        keys, crsp = set(map(headings.field_key, part.header)), wrds.is_crsp(part.header)
        compounded = returns and crsp and keys.intersection(wrds.SIGNED_PRICES)
        adjusted.append(bool(part.fields and (compounded or keys & _ADJUSTING)))
        if heading := crsp and next(iter(part.fields.values()), ""):
            return wrds.shares_traded(part.numbers, heading, notes)
        return part.numbers

    files = expand(sources)
    volumes, notes = read_files(files, reading, VOLUMES, take)
    if any(adjusted) and (prices is None or (prices.adjustments is None and not same_files)):
        of_prices = replace(reading, column=None, roles=())
        prices = read_local_prices(files, returns, of_prices, True, end, for_volumes=True)
    if prices is not None:  # Under another spelling, they would not be restated below.
        known = AssetNames(prices.prices.columns)
        with inside("the volumes"):
            volumes = volumes.set_axis(known.matched(volumes.columns), axis=1)
    vouch(volumes, count_shares=frozenset(volumes.columns) - _restated_levels(prices))
    if prices is not None:
        check_priced(volumes, prices.prices)
    if prices is None or prices.adjustments is None:
        return volumes, notes
    factors = prices.adjustments.ffill().bfill().reindex(volumes.index, method="ffill").bfill()
    factors = factors.reindex(columns=volumes.columns).fillna(1.0)
    if len(changed := volumes.columns[~np.isclose(factors, 1).all(axis=0)]):
        notes.append(
            f"The volumes of {listed(changed)} were restated to match the adjusted prices."
        )
    return vouch(volumes * factors, count_shares=provenance(volumes).count_shares), notes


def _restated_levels(prices: LocalPrices | None) -> frozenset[str]:
    """The index levels with traded closes beside them, to which volumes can be restated."""
    if prices is None or prices.adjustments is None:
        return frozenset()
    return provenance(prices.prices).index_levels & frozenset(prices.adjustments.columns)
