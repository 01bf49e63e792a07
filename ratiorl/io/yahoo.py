"""Adjusted prices from Yahoo Finance, in one currency."""

import datetime as dt
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from ratiorl.errors import InputError, listed
from ratiorl.io.prices import log_notes
from ratiorl.io.rates import yields_from_discounts
from ratiorl.io.yahoo_history import Bars, BarStore, DownloadError
from ratiorl.market.dates import as_date
from ratiorl.market.prices import check_prices, check_size
from ratiorl.market.rates import RiskFree

TREASURY_BILLS = "^IRX"

# Quoted in hundredths. The case matters: GBp is pence, GBP is pounds.
_MINOR_UNITS = {"GBp": "GBP", "GBX": "GBP", "ZAc": "ZAR", "ILA": "ILS", "USX": "USD"}
_OLDEST_EXCHANGE_RATE = pd.Timedelta(days=7)

Date = str | dt.date | None


def download(
    tickers: str | Iterable[str],
    start: Date = None,
    end: Date = None,
    *,
    currency: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    session: Any = None,
) -> pd.DataFrame:
    """Adjusted daily closes from `start` to `end` inclusive; by default, all finished days.

    Tickers in different currencies need a `currency` to convert to. If any ticker fails, so does
    the call. `cache` is the folder for histories, and `session` is handed to yfinance.
    """
    yahoo = Yahoo(cache, session)
    prices, _ = yahoo.prices(tickers, start, end, currency)
    log_notes(yahoo.notes)
    return prices


class Yahoo:
    """One run's downloads. `notes` collects what the user should be told about them."""

    def __init__(self, cache: str | os.PathLike[str] | None = None, session: Any = None) -> None:
        self.notes: list[str] = []
        self._store = BarStore(None if cache is None else Path(cache), session, self.notes)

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
        foreign = sorted({_major(history) for history in histories.values()} - {target})
        if "" in foreign:
            unknown = listed(name for name, history in histories.items() if not history.currency)
            raise DownloadError(
                f"Yahoo gives no currency for {unknown}, so it cannot be converted."
            )
        rates = self._store.get([f"{code}{target}=X" for code in foreign], last)
        # Past the oldest download, a ticker's missing days would pass for a delisting.
        known = min(pd.Timestamp(h.through) for h in [*histories.values(), *rates.values()])
        last = known if last is None else min(last, known)

        columns = {}
        for ticker, history in histories.items():
            closes = history.series().loc[first:last]
            if history.currency in _MINOR_UNITS:
                closes = closes / 100
            if _major(history) != target:
                closes = self._convert(ticker, closes, rates[f"{_major(history)}{target}=X"])
            if not closes.count():
                raise DownloadError(
                    f"{ticker} has no prices in {target} between those dates. Yahoo's history of "
                    f"it runs from {history.dates[0]} to {history.dates[-1]}."
                )
            if history.unadjusted:
                self.notes.append(f"Yahoo has not adjusted the prices of {ticker} for dividends.")
            columns[ticker] = closes
        check_size(max(map(len, columns.values())), len(columns))
        if foreign:
            self.notes.append(f"Prices in {listed(foreign)} were converted to {target} each day.")
        return check_prices(pd.concat(columns, axis=1, sort=True)), target

    def treasury_bills(self, end: Date = None) -> RiskFree:
        """The return on 13-week US Treasury bills."""
        last = None if end is None else as_date(end, "end")
        try:
            discounts = self._store.get([TREASURY_BILLS], last)[TREASURY_BILLS].series() / 100
        except DownloadError as error:
            raise DownloadError(
                f"{error} It is the T-bill yield: give --risk-free a rate or a file to do without."
            ) from error
        yields = yields_from_discounts(discounts, 91)
        return RiskFree.from_yields(yields, f"13-week US Treasury bills, {TREASURY_BILLS}")

    def _convert(self, ticker: str, closes: pd.Series, exchange: Bars) -> pd.Series:
        rates = exchange.series()
        rates = rates[rates > 0].reindex(
            closes.index, method="ffill", tolerance=_OLDEST_EXCHANGE_RATE
        )
        if len(lost := closes.index[rates.isna()]):
            self.notes.append(
                f"{ticker} has no price on {len(lost):,} days from {lost[0].date()} to "
                f"{lost[-1].date()}, because Yahoo has no exchange rate for them."
            )
        return (closes * rates).dropna()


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


def _major(history: Bars) -> str:
    return _MINOR_UNITS.get(history.currency, history.currency)


def _common_currency(histories: dict[str, Bars]) -> str:
    tickers: dict[str, list[str]] = {}
    for ticker, history in histories.items():
        tickers.setdefault(_major(history), []).append(ticker)
    if len(tickers) > 1:
        mix = "; ".join(f"{listed(names, 4)} in {code or '?'}" for code, names in tickers.items())
        raise InputError(
            f"The tickers are in different currencies: {mix}. Choose one with --currency, such as "
            "--currency USD."
        )
    return next(iter(tickers))
