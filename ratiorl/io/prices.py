"""Reading prices from users' files."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.checks import check_choice
from ratiorl.errors import InputError, listed
from ratiorl.io.files import Sources, join, log_notes, read_files
from ratiorl.io.reading import EVERY_COLUMN, Reading
from ratiorl.io.tables import headings, wrds
from ratiorl.io.tables.content import MISSING_CODES, PRICES, RETURNS
from ratiorl.io.tables.dated import Dated
from ratiorl.market.currencies import (
    MINOR_UNITS,
    codes_by_asset,
    converted,
    could_be_one,
    implied_by_name,
    major_unit,
)
from ratiorl.market.non_prices import non_prices, refuse
from ratiorl.market.odd_moves import mark_adjusted
from ratiorl.market.prices import check_prices, prices_from_returns
from ratiorl.market.provenance import vouch


def read_prices(
    path_or_paths: Sources,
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
    currencies: Any = None,
    fx: pd.DataFrame | None = None,
    currency: str | None = None,
) -> pd.DataFrame:
    """Prices with a row per date and a column per asset, and NaN for none.

    Where a file has both closes, the adjusted one is scaled to end at the close as traded.
    The options are needed only where a file leaves something open, and the error then names the
    one to give. Anything left out, such as a column with no price, is logged as a warning.

    path_or_paths: A file, a folder or a DataFrame, or a list of them.
    returns: "decimal", "percent" or "log", if they hold returns. These are compounded from 100.
    column: The heading of the price, or "all" if every column is an asset.
    date_column: The heading of the dates.
    asset_column: The heading of the assets' names, in a table with a row per date and asset.
    sheet: The sheet of a workbook.
    timezone: The exchange's zone, such as "Australia/Sydney", for times in UTC.
    encoding: The code page of text that is not UTF-8 or UTF-16, such as "shift_jis".
    date_order: "dmy", "mdy" or "ymd".
    decimal: The decimal mark, "point" or "comma".
    currencies, fx, currency: As for `rr.Market`. A file that names several currencies is converted
        as it is read, or refused. currency="local" leaves each price in its own.

    Example:
    >>> rr.sample_prices().tail(100).to_csv("prices.csv")
    >>> prices = rr.read_prices("prices.csv")
    """
    found = read_local_prices(path_or_paths, returns, Reading.of(locals()))
    log_notes(found.notes)
    unasked = currencies is None and fx is None and currency is None
    if currency == "local" or (unasked and found.names_show_a_mix):
        return found.prices
    return found.converted(currencies, fx, currency)


@dataclass(frozen=True)
class LocalPrices:
    """Prices in the currencies that their source gave, and sentences on how they were read."""

    prices: pd.DataFrame
    currencies: dict[str, str]
    notes: list[str]
    # Where the source has both: the close as traded, over the adjusted price.
    adjustments: pd.DataFrame | None = None

    @property
    def names_show_a_mix(self) -> bool:
        """Such a table stops a run however it is saved or joined, so it may stay as it is."""
        named = all(implied_by_name(asset) == code for asset, code in self.currencies.items())
        return named and not could_be_one(set(self.currencies.values()))

    def converted(
        self, currencies: Any, fx: pd.DataFrame | None, currency: str | None
    ) -> pd.DataFrame:
        said = codes_by_asset(currencies, self.prices.columns)
        for asset in said.keys() & self.currencies.keys():
            if not could_be_one({major_unit(said[asset]), self.currencies[asset]}):
                raise InputError(
                    f"{asset} is in {self.currencies[asset]} by its source, and in {said[asset]} "
                    "by currencies (--currencies). Correct one."
                )
            if len(self.currencies[asset]) == 3:  # Pence have been divided into pounds already.
                del said[asset]
        codes = {x: code for x, code in self.currencies.items() if x in self.prices} | said
        if not codes and fx is None and currency is None:
            return self.prices
        return converted(self.prices, codes or (None if currencies is None else {}), fx, currency)


def at_traded_close(adjusted: pd.DataFrame, closes: pd.DataFrame) -> pd.DataFrame:
    """Adjusted prices scaled to end at the last close as traded, at which orders are sized."""
    ratios = (closes.where(closes > 0) / adjusted[closes.columns]).ffill().iloc[-1].fillna(1)
    return adjusted * ratios.reindex(adjusted.columns, fill_value=1.0)


def read_local_prices(
    sources: Sources,
    returns: str | None,
    reading: Reading,
    own_spelling: bool = False,
    end: pd.Timestamp | None = None,
    for_volumes: bool = False,
) -> LocalPrices:
    """The close as traded is the last one up to `end`. `for_volumes` reads only to restate them."""
    check_choice("--returns", returns, RETURNS, optional=True)
    found = _Findings(returns, reading.column, own_spelling, for_volumes)
    content = replace(RETURNS[returns] if returns else PRICES, own_spelling=own_spelling)
    prices, notes = read_files(sources, reading, content, found.take)
    if returns:
        prices = prices_from_returns(prices, returns)
        notes.append(f"The {returns} returns were compounded into prices that start at 100.")
    if len(empty := prices.columns[np.isnan(prices.to_numpy()).all(axis=0)]):
        if len(empty) == prices.shape[1]:
            raise InputError("The table has dates but no prices.")
        notes.append(f"There are no prices at all for {listed(empty)}, which was left out.")
        prices = prices.drop(columns=empty)
    prices, adjustments = found.finished(prices, end)
    currencies = {asset: code for asset, code in found.currencies.items() if asset in prices}
    return LocalPrices(prices, currencies, notes, adjustments)


@dataclass
class _Findings:
    """Turns each part of a file into prices or returns, and keeps what else the parts say."""

    returns: str | None
    column: str | None
    beside_prices: bool  # It is a benchmark's file, say, which --column does not describe.
    for_volumes: bool
    adjusted: dict[str, bool] = field(default_factory=dict)
    currencies: dict[str, str] = field(default_factory=dict)
    closes: list[tuple[str, pd.DataFrame]] = field(default_factory=list)
    vouched: set[str] = field(default_factory=set)
    indices: set[str] = field(default_factory=set)

    def take(self, part: Dated, notes: list[str]) -> pd.DataFrame:
        for asset, code in part.currencies.items():
            code = major_unit(code)
            if not could_be_one({code, earlier := self.currencies.setdefault(asset, code)}):
                raise InputError(f"{asset} is in {code} here, but in {earlier} in another file.")
        if self.column == EVERY_COLUMN or (part.chosen and part.numbers.shape[1] == 1):
            self.vouched.update(part.numbers.columns)
            vouch(part.numbers, are_prices=frozenset(part.numbers.columns))
        return self._returns(part, notes) if self.returns else self._prices(part, notes)

    def finished(
        self, prices: pd.DataFrame, end: pd.Timestamp | None
    ) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """The prices, and the closes over them."""
        adjustments = None
        if self.closes:
            closes = join(self.closes)
            closes = closes.loc[:, closes.columns.isin(prices.columns)]
            if len(closes.loc[:end]) and not self.returns:
                prices = at_traded_close(prices, closes.loc[:end])
                self.indices -= set(closes.columns)
            adjustments = closes.where(closes > 0) / prices[closes.columns]
        prices.attrs = {}
        if self.vouched or self.indices:
            vouch(prices, are_prices=frozenset(self.vouched), index_levels=frozenset(self.indices))
        if adjusted := [asset for asset in prices.columns.tolist() if self.adjusted[asset]]:
            mark_adjusted(prices, adjusted)
        return prices, adjustments

    def _returns(self, part: Dated, notes: list[str]) -> pd.DataFrame:
        returns = part.numbers.mask(part.numbers.isin(MISSING_CODES))
        titles = [f"{asset} {part.fields.get(asset, '')}".strip() for asset in returns.columns]
        titles.append(part.title[:200].strip())
        if self.returns != "log" and (logs := list(filter(headings.says_log_returns, titles))):
            raise InputError(
                f"By their headings these are log returns ({listed(logs, 3)}), which compound "
                "differently. Use --returns log."
            )
        if self.returns == "decimal" and wrds.is_crsp(part.header):
            returns = wrds.crsp_returns(returns, part.beside, notes)
        if "price" in part.beside:
            self._keep_closes(wrds.crsp_prices(part.beside["price"], []))
        levels = returns.columns[(returns.min() >= 1).to_numpy()]  # as years and volumes are
        if 0 < len(levels) < returns.shape[1]:
            returns = returns.drop(columns=self._left_out(returns[levels], notes))
        self._record(returns.columns, adjusted=returns.columns)
        self.indices.update(returns.columns)
        return returns

    def _prices(self, part: Dated, notes: list[str]) -> pd.DataFrame:
        prices, closes = part.numbers, part.beside.get("close")
        keys = {heading: headings.field_key(heading) for heading in set(part.fields.values())}
        if set(wrds.SIGNED_PRICES).intersection(keys.values()):
            prices = wrds.crsp_prices(prices, notes)
        adjusted = [a for a, name in part.fields.items() if keys[name] in headings.ADJUSTED]
        indices = [a for a, name in part.fields.items() if keys[name] in headings.TOTAL_RETURN]
        as_given = self.column not in (None, EVERY_COLUMN)
        if not as_given and (restated := wrds.adjusted(prices, part.beside, notes)) is not None:
            prices, closes, adjusted = restated, prices, list(prices.columns)
        elif plain := sorted(name for name in keys if keys[name] not in headings.ADJUSTED):
            notes.append(
                f"prices are from the column {listed(plain)}, which may not be adjusted for "
                "dividends."
            )
        if wrds.is_crsp(part.header) and part.fields and not self.for_volumes:
            wrds.refuse_hidden_delistings(prices, part.beside)
        if minor := [asset for asset, code in part.currencies.items() if code in MINOR_UNITS]:
            units = pd.Series(1, prices.columns)
            units[minor] = [MINOR_UNITS[part.currencies[asset]][1] for asset in minor]
            prices = prices / units
            closes = None if closes is None else closes / units[closes.columns]
            notes.append(f"the prices of {listed(minor)} were divided into whole currency units.")
        if part.fields:
            only = prices.shape[1] == 1
            refuse(non_prices(prices), self._vouching(next(iter(keys)) if only else EVERY_COLUMN))
        elif dropped := self._left_out(prices, notes):
            prices = prices.drop(columns=dropped)
        self._record(prices.columns, adjusted)
        if closes is not None:
            self._keep_closes(closes)
        self.indices.update(indices)
        # A file with no price at all, such as a failed download, is left out among the others.
        return prices if np.isnan(prices.to_numpy()).all() else check_prices(prices)

    def _keep_closes(self, closes: pd.DataFrame) -> None:
        known = ~np.isnan(closes.to_numpy()).all(axis=0)
        if known.any():  # without any close, an adjusted one is the best there is
            self.closes.append(("closes", closes if known.all() else closes.loc[:, known]))

    def _vouching(self, column: str) -> str:
        """The option that says that a column is prices, whatever it looks like."""
        return f'--roles "{column}=data"' if self.beside_prices else f"--column {column}"

    def _record(self, assets: Iterable[str], adjusted: Iterable[str]) -> None:
        # Files that continue an asset may have been adjusted on different days.
        known = set(adjusted).difference(self.adjusted)
        self.adjusted |= {asset: asset in known for asset in assets}

    def _left_out(self, table: pd.DataFrame, notes: list[str]) -> list[str]:
        """The columns that are plainly not prices. One that only behaves oddly is refused."""
        found = non_prices(table)
        option = self._vouching(next(iter(found), "") if self.beside_prices else EVERY_COLUMN)
        refuse({name: each for name, each in found.items() if not each.sure}, option)
        # Among so many yields, the few columns left are likely to be yields under other names.
        yields = sum(each.kind == "yields" for each in found.values())
        if yields > 3 * (table.shape[1] - len(found)) > 0:
            refuse(found, option)
        keeps = f" ({option} keeps it)" if all(each.positive for each in found.values()) else ""
        notes += [
            f"the column {name} looks like {each.kind}, and was left out{keeps}."
            for name, each in found.items()
        ]
        return list(found)
