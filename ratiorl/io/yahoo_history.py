"""Whole histories from Yahoo, one per ticker, kept on disk.

Each dividend rescales all earlier adjusted prices, so a history is replaced whole, never extended.
"""

import datetime as dt
import json
import os
from multiprocessing.pool import ThreadPool
from pathlib import Path
from time import sleep
from typing import Any
from urllib.parse import quote

import msgspec
import numpy as np
import pandas as pd
import platformdirs

from ratiorl.errors import RatioRLError, listed
from ratiorl.io.atomic import write_files

RETRY_SECONDS = (2, 4, 8, 16)
_THREADS = 4


class DownloadError(RatioRLError):
    """Yahoo did not give the prices that were asked for."""


class _UnavailableError(DownloadError):
    """Yahoo cannot be used just now, whatever the ticker."""


class Bars(msgspec.Struct, frozen=True):
    """A ticker's adjusted closes. Every day up to `through` had ended when they were fetched."""

    currency: str
    zone: str
    through: dt.date
    unadjusted: bool
    dates: list[str]
    closes: list[float]

    def __post_init__(self) -> None:
        if not 0 < len(self.dates) == len(self.closes):
            raise ValueError("A history needs a close for each date.")

    def series(self) -> pd.Series:
        return pd.Series(self.closes, np.array(self.dates, "M8[us]"))

    def covers(self, end: pd.Timestamp | None) -> bool:
        finished = _last_finished_day(self.zone)
        return self.through >= (finished if end is None else min(end.date(), finished))


class BarStore:
    def __init__(self, folder: Path | None, session: Any, notes: list[str]) -> None:
        root = os.environ.get("RATIORL_CACHE") or platformdirs.user_cache_dir("ratiorl")
        self._folder = folder or Path(root) / "yahoo"
        self._session, self._notes = session, notes
        self._outage: _UnavailableError | None = None

    def get(self, tickers: list[str], end: pd.Timestamp | None) -> dict[str, Bars]:
        """A history for every ticker, or an error that names those that failed."""
        found = {ticker: saved for ticker in tickers if (saved := self._load(ticker))}
        wanted = [t for t in tickers if t not in found or not found[t].covers(end)]
        failures: dict[str, list[str]] = {}
        stale = []
        for ticker, result in zip(wanted, self._fetch_all(wanted), strict=True):
            if isinstance(result, Bars):
                found[ticker] = result
            elif isinstance(result, _UnavailableError) and ticker in found and end is None:
                stale.append(ticker)
            else:
                hint = f" Saved prices end on {found[ticker].through}." if ticker in found else ""
                failures.setdefault(f"{result}{hint}", []).append(ticker)
        if failures:
            reasons = (f"Cannot download {listed(ts, 20)}: {why}" for why, ts in failures.items())
            raise DownloadError(" ".join(reasons))
        if stale:
            self._notes.append(
                f"Saved prices up to {min(found[ticker].through for ticker in stale)} were used, "
                f"since {listed(stale)} could not be downloaded: {self._outage}"
            )
        return {ticker: found[ticker] for ticker in tickers}

    def _path(self, ticker: str) -> Path:
        return self._folder / f"prices-{quote(ticker, safe='')}.json"

    def _load(self, ticker: str) -> Bars | None:
        try:
            return msgspec.json.decode(self._path(ticker).read_bytes(), type=Bars)
        except (OSError, msgspec.DecodeError):
            return None

    def _fetch_all(self, tickers: list[str]) -> list[Bars | DownloadError]:
        if not tickers:
            return []
        import yfinance as yf

        # Otherwise yfinance reports every failure as an empty table.
        hidden, yf.config.debug.hide_exceptions = yf.config.debug.hide_exceptions, False
        try:
            # This pool's threads are daemons, so Ctrl-C does not wait for a slow request.
            with ThreadPool(_THREADS) as pool:
                return pool.map(self._fetch_and_save, tickers, chunksize=1)
        finally:
            yf.config.debug.hide_exceptions = hidden

    def _fetch_and_save(self, ticker: str) -> Bars | DownloadError:
        if self._outage:
            return self._outage
        try:
            history = _fetch_patiently(ticker, self._session)
        except DownloadError as error:
            if isinstance(error, _UnavailableError):
                self._outage = error
            return error
        try:
            write_files({self._path(ticker): msgspec.json.encode(history)})
        except RatioRLError:
            if (note := f"Prices could not be saved in {self._folder}.") not in self._notes:
                self._notes.append(note)
        return history


def _fetch_patiently(ticker: str, session: Any) -> Bars:
    from yfinance import exceptions
    from yfinance.data import YfData

    for wait in (0, *RETRY_SECONDS):
        sleep(wait)
        try:
            return _fetch(ticker, session)
        except exceptions.YFRateLimitError:
            reason = "Yahoo's rate limit was reached. Try again in a few minutes."
        except exceptions.YFTickerMissingError as error:
            raise DownloadError(
                "the ticker is unknown to Yahoo, or delisted. Check its spelling and its "
                "exchange suffix, as in VOD.L."
            ) from error
        except (json.JSONDecodeError, exceptions.YFDataException):
            reason = "Yahoo's server is failing. Try again later."
        except OSError as error:  # the base of both HTTP libraries' errors
            raise _UnavailableError("there is no network connection to Yahoo.") from error
        except (exceptions.YFException, LookupError, TypeError, ValueError) as error:
            raise DownloadError(f"Yahoo's reply could not be understood ({error!r}).") from error
        YfData.cache_get.cache_clear()  # it remembers failed replies too
    raise _UnavailableError(reason)


def _fetch(ticker: str, session: Any) -> Bars:
    import yfinance as yf

    began = _now()
    source = yf.Ticker(ticker, session=session)
    bars = source.history(period="max", auto_adjust=False)
    zone = source.history_metadata["exchangeTimezoneName"]
    through = _last_finished_day(zone, began)
    bars = bars.tz_localize(None).loc[: str(through)] if len(bars) else bars
    closes = bars["Adj Close"].dropna()
    if closes.empty:
        raise DownloadError("Yahoo has no finished day's price for it.")
    paid = (bars["Dividends"].iloc[1:] > 0).any()
    return Bars(
        currency=source.history_metadata["currency"] or "",
        zone=zone,
        through=through,
        unadjusted=bool(paid and bars["Adj Close"].equals(bars["Close"])),
        dates=closes.index.to_numpy().astype("M8[D]").astype(str).tolist(),
        closes=closes.tolist(),
    )


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _last_finished_day(zone: str, now: pd.Timestamp | None = None) -> dt.date:
    """Yesterday at the exchange. Yahoo does not say whether today's bar is final."""
    return (now or _now()).tz_convert(zone).date() - dt.timedelta(days=1)
