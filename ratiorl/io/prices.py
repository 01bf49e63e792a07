"""Reading prices from users' files."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ratiorl.checks import check_choice
from ratiorl.errors import InputError, listed
from ratiorl.io.files import Sources, join, log_notes, read_files
from ratiorl.io.reading import EVERY_COLUMN, Reading
from ratiorl.io.tables import headings, wrds
from ratiorl.io.tables.content import PRICES, RETURNS
from ratiorl.io.tables.dated import Dated
from ratiorl.io.tables.headings import key
from ratiorl.market.impostors import impostors, refuse
from ratiorl.market.prices import check_prices, prices_from_returns
from ratiorl.market.quotes import MINOR_UNITS, could_be_one, describe

_MISSING_RETURNS = (-99.99, -999.0)  # Kenneth French's codes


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
) -> pd.DataFrame:
    """Prices with a row per date and a column per asset, and NaN for none.

    The options are needed only where a file leaves something open, and the error then names the
    one to give. Anything left out is logged as a warning.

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

    Example:
    >>> rr.sample_prices().tail(100).to_csv("prices.csv")
    >>> prices = rr.read_prices("prices.csv")
    """
    prices, notes = read_prices_with_notes(path_or_paths, returns, Reading.of(locals()))
    log_notes(notes)
    return prices


def read_prices_with_notes(
    sources: Sources, returns: str | None, reading: Reading
) -> tuple[pd.DataFrame, list[str]]:
    """The prices, and sentences on how they were read."""
    check_choice("--returns", returns, RETURNS, optional=True)
    found = _Findings(returns, vouched=reading.column == EVERY_COLUMN, chosen=bool(reading.column))
    prices, notes = read_files(
        sources, reading, RETURNS[returns] if returns else PRICES, found.take
    )
    if returns:
        prices = prices_from_returns(prices, returns)
        notes.append(f"The {returns} returns were compounded into prices that start at 100.")
    if len(empty := prices.columns[np.isnan(prices.to_numpy()).all(axis=0)]):
        notes.append(f"There are no prices at all for {listed(empty)}.")
    closes = join(found.closes) if found.closes else None
    return describe(
        prices, closes=closes, currencies=found.currencies, vouched=found.vouched
    ), notes


@dataclass
class _Findings:
    """Turns each part of a file into prices or returns, and keeps what else the parts say."""

    returns: str | None
    vouched: bool
    chosen: bool
    adjusted: dict[str, bool] = field(default_factory=dict)
    currencies: dict[str, str] = field(default_factory=dict)
    closes: list[tuple[str, pd.DataFrame]] = field(default_factory=list)

    def take(self, part: Dated, notes: list[str]) -> pd.DataFrame:
        numbers = self._returns(part, notes) if self.returns else self._prices(part, notes)
        for asset, code in part.currencies.items():
            code = MINOR_UNITS.get(code, [code])[0]
            if not could_be_one({code, earlier := self.currencies.setdefault(asset, code)}):
                raise InputError(f"{asset} is in {code} here, but in {earlier} in another file.")
        return numbers

    def _returns(self, part: Dated, notes: list[str]) -> pd.DataFrame:
        returns = part.numbers.mask(part.numbers.isin(_MISSING_RETURNS))
        titles = [f"{asset} {part.fields.get(asset, '')}".strip() for asset in returns.columns]
        if self.returns != "log" and (logs := list(filter(headings.says_log_returns, titles))):
            raise InputError(
                f"By their headings these are log returns ({listed(logs, 3)}), which compound "
                "differently. Use --returns log."
            )
        if self.returns == "decimal" and _from_crsp(part):
            returns = wrds.crsp_returns(returns, part.beside, notes)
        # No column of returns reaches 100-fold and stays whole, as volumes, years and IDs do.
        large = returns.columns[(returns.median() > 100).to_numpy()]
        if not self.vouched and 0 < len(large) < returns.shape[1]:
            returns = returns.drop(columns=_left_out(returns[large], notes))
        self._record(returns.columns, adjusted=returns.columns)
        self.closes.append(("returns", returns[:1] * np.nan))
        return returns

    def _prices(self, part: Dated, notes: list[str]) -> pd.DataFrame:
        prices, closes = part.numbers, part.beside.get("close")
        fields = {heading: key(heading) for heading in set(part.fields.values())}
        if {"prc", "dlyprc", "mthprc"}.intersection(fields.values()):
            prices = wrds.crsp_prices(prices, part.beside, notes)
        adjusted = [a for a, name in part.fields.items() if fields[name] in headings.ADJUSTED]
        indices = [a for a, name in part.fields.items() if fields[name] in headings.TOTAL_RETURN]
        if not self.chosen and (restated := wrds.adjusted(prices, part.beside, notes)) is not None:
            prices, closes, adjusted = restated, prices, list(prices.columns)
        elif plain := sorted(name for name in fields if fields[name] not in headings.ADJUSTED):
            notes.append(
                f"prices are from the column {listed(plain)}, which may not be adjusted for "
                "dividends."
            )
        minor = {
            a: MINOR_UNITS[code][1] for a, code in part.currencies.items() if code in MINOR_UNITS
        }
        if minor:
            units = pd.Series(minor).reindex(prices.columns, fill_value=1)
            prices, closes = (
                prices / units,
                None if closes is None else closes / units[closes.columns],
            )
            notes.append(f"the prices of {listed(minor)} were divided into whole currency units.")
        if self.vouched:
            describe(prices, vouched=True)
        elif not part.fields and (dropped := _left_out(prices, notes)):
            prices = prices.drop(columns=dropped)
        elif part.fields:
            refuse(impostors(prices))
        self._record(prices.columns, adjusted)
        if closes is not None:  # without any close, an adjusted one is the best there is
            self.closes.append(("closes", closes.dropna(axis=1, how="all")))
        if indices:
            self.closes.append(("indices", prices[indices][:1] * np.nan))
        return check_prices(prices) if prices.shape[1] else prices

    def _record(self, assets: Iterable[str], adjusted: Iterable[str]) -> None:
        # Files that continue an asset may have been adjusted on different days.
        known = set(adjusted).difference(self.adjusted)
        self.adjusted |= {asset: asset in known for asset in assets}


def _left_out(table: pd.DataFrame, notes: list[str]) -> list[str]:
    """The columns that are plainly not prices. One that only behaves oddly is refused."""
    found = impostors(table)
    refuse({name: each for name, each in found.items() if not each.sure})
    notes += [
        f"the column {name} looks like {each.kind}, and was left out (--column all keeps it)."
        for name, each in found.items()
    ]
    return list(found)


def _from_crsp(part: Dated) -> bool:
    return "dlret" in part.beside or "permno" in map(key, part.header)
