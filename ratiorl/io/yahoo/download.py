"""Adjusted prices from Yahoo Finance, in one currency."""

import datetime as dt
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, listed
from ratiorl.io.files import log_notes
from ratiorl.io.prices import at_traded_close
from ratiorl.io.rates import yields_from_discounts
from ratiorl.io.yahoo.cache import BarStore
from ratiorl.io.yahoo.fetch import TREASURY_BILLS, Bars, DownloadError
from ratiorl.market.currencies import (
    converted,
    major_unit,
    per_unit,
)
from ratiorl.market.dates import as_date
from ratiorl.market.odd_moves import mark_adjusted
from ratiorl.market.prices import check_prices, check_size, check_table
from ratiorl.market.rates import RiskFree

Date = str | dt.date | None


def download(
    tickers: str | Iterable[str],
    start: Date = None,
    end: Date = None,
    *,
    currency: str | None = None,
    refresh: bool = False,
    repair: bool = True,
    cache: str | os.PathLike[str] | None = None,
    session: Any = None,
) -> pd.DataFrame:
    """Adjusted daily closes from Yahoo Finance. If any ticker fails, so does the call.

    tickers: Yahoo's symbols, such as ["SPY", "VOD.L"].
    start, end: The first and last dates, inclusive. By default, all finished days.
    currency: The code to convert to, needed where the tickers' currencies differ.
    refresh: Download again, even where a saved history reaches `end`.
    repair: Let yfinance correct Yahoo's errors in dividends, splits and units. Changes are logged.
    cache: The folder for saved histories.
    session: An HTTP session, handed to yfinance.

    Example:
    >>> prices = rr.download(["SPY", "VOD.L"], "2015-01-01", currency="USD")  # doctest: +SKIP
    """
    yahoo = Yahoo(cache, session, refresh=refresh, repair=repair)
    prices, _ = yahoo.prices(tickers, start, end, currency)
    log_notes(yahoo.notes)
    return prices


class Yahoo:
    """One run's downloads. `notes` collects what the user should be told about them."""

    def __init__(
        self,
        cache: str | os.PathLike[str] | None = None,
        session: Any = None,
        *,
        refresh: bool = False,
        repair: bool = True,
    ) -> None:
        self.notes: list[str] = []
        folder = None if cache is None else Path(cache)
        self._store = BarStore(folder, session, self.notes, refresh=refresh, repair=repair)

    def prices(
        self, tickers: str | Iterable[str], start: Date, end: Date, currency: str | None
    ) -> tuple[pd.DataFrame, str]:
        """The prices, and the currency that they are in."""
        first = None if start is None else as_date(start, "start")
        last = None if end is None else as_date(end, "end")
        if first is not None and last is not None and first > last:
            raise InputError(f"The start, {first.date()}, is after the end, {last.date()}.")
        if currency is not None and not re.fullmatch("[A-Za-z]{3}", currency):
            raise InputError(f"--currency is a code such as USD or EUR, not {currency!r}.")
        histories = self._store.get(_symbols(tickers), last)
        target = currency.upper() if currency else _common_currency(histories)
        foreign = sorted(
            {major_unit(history.currency) for history in histories.values()} - {target}
        )
        if "" in foreign:
            unknown = listed(name for name, history in histories.items() if not history.currency)
            raise DownloadError(
                f"Yahoo gives no currency for {unknown}, so it cannot be converted."
            )
        rates = self._store.get([f"{code}{target}=X" for code in foreign], last)
        # Past the oldest download, a ticker's missing days would pass for a delisting.
        known = min(pd.Timestamp(h.through) for h in [*histories.values(), *rates.values()])
        last = known if last is None else min(last, known)

        fx = {code: rates[f"{code}{target}=X"].frame()["adjusted"] for code in foreign}
        table = pd.concat(fx, axis=1, sort=True) if fx else None
        codes = {ticker: major_unit(history.currency) for ticker, history in histories.items()}
        columns = {}
        for ticker, history in histories.items():
            closes = history.frame().loc[first:last]
            lost = np.isnan(per_unit(codes[ticker], target, table, closes.index))
            if lost.any():
                since, until = closes.index[lost][[0, -1]].date
                self.notes.append(
                    f"{ticker} has no price on {lost.sum():,} days from {since} to {until}, "
                    "because Yahoo has no exchange rate for them."
                )
            if lost.all():
                raise DownloadError(
                    f"{ticker} has no prices in {target} between those dates. Yahoo's history of "
                    f"it runs from {history.dates[0]} to {history.dates[-1]}."
                )
            columns[ticker] = closes[~lost]
        check_size(max(map(len, columns.values())), len(columns))
        if foreign:
            self.notes.append(f"Prices in {listed(foreign)} were converted to {target} each day.")
        both = pd.concat(columns, axis=1, sort=True)
        adjusted, traded = (check_table(both.xs(x, axis=1, level=1)) for x in ("adjusted", "close"))
        prices = check_prices(at_traded_close(adjusted, traded))
        return mark_adjusted(converted(prices, codes, table, target) if target else prices), target

    def treasury_bills(self, end: Date = None) -> RiskFree:
        """The return on 13-week US Treasury bills."""
        last = None if end is None else as_date(end, "end")
        try:
            discounts = (
                self._store.get([TREASURY_BILLS], last)[TREASURY_BILLS].frame()["adjusted"] / 100
            )
        except DownloadError as error:
            raise DownloadError(
                f"{error} It is the T-bill yield: give --risk-free a rate or a file to do without."
            ) from error
        yields = yields_from_discounts(discounts, 91)
        return RiskFree.from_yields(yields, f"13-week US Treasury bills, {TREASURY_BILLS}")


def _symbols(tickers: str | Iterable[str]) -> list[str]:
    text = tickers if isinstance(tickers, str) else " ".join(map(str, tickers))
    symbols = list(dict.fromkeys(text.upper().replace(",", " ").split()))
    if not symbols:
        raise InputError("No ticker was given.")
    if odd := [
        symbol for symbol in symbols if not re.fullmatch(r"[A-Z0-9^][-\w.=&^]{0,31}", symbol)
    ]:
        raise InputError(f"{listed(odd)} is not a Yahoo ticker, such as AAPL, BRK-B or VOD.L.")
    return symbols


def _common_currency(histories: dict[str, Bars]) -> str:
    tickers: dict[str, list[str]] = {}
    for ticker, history in histories.items():
        tickers.setdefault(major_unit(history.currency), []).append(ticker)
    if len(tickers) > 1:
        mix = "; ".join(f"{listed(names, 4)} in {code or '?'}" for code, names in tickers.items())
        raise InputError(
            f"The tickers are in different currencies: {mix}. Choose one with --currency, such as "
            "--currency USD."
        )
    return next(iter(tickers))
