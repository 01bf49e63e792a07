"""One ticker's whole history from yfinance, repaired, with each failure given its right name."""

import datetime as dt
from time import sleep
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ratiorl.errors import RatioRLError
from ratiorl.market.currencies import (
    MINOR_UNITS,
)

RETRY_SECONDS = (2, 4, 8, 16)
TREASURY_BILLS = "^IRX"

_CHART = "https://query2.finance.yahoo.com/v8/finance/chart/"
_MOST_DROPPED = 3  # connections. Few, so that whoever is offline soon gets the saved prices.
_LATE_BARS = pd.Timedelta(days=7)  # for how long a missing close may still be filled in
_UNKNOWN = (
    "the ticker is unknown to Yahoo, or delisted. Check its spelling and its exchange suffix, as "
    "in VOD.L."
)


class DownloadError(RatioRLError):
    """Yahoo did not give the prices that were asked for.

    Example:
    >>> def prices_or_sample(tickers):
    ...     try:
    ...         return rr.download(tickers)
    ...     except rr.DownloadError:
    ...         return rr.sample_prices()
    """


class UnavailableError(DownloadError):
    """Yahoo cannot be used just now, whatever the ticker."""


class Bars(msgspec.Struct, frozen=True):
    """A ticker's daily closes. Every day up to `through` was final when they were fetched."""

    currency: str
    zone: str
    through: dt.date
    dates: list[str]
    adjusted: list[float]
    closes: list[float]
    notes: list[str]

    def __post_init__(self) -> None:
        if not 0 < len(self.dates) == len(self.adjusted) == len(self.closes):
            raise ValueError("A history needs closes for each date.")

    def frame(self) -> pd.DataFrame:
        """The adjusted closes and the closes as traded, in pounds rather than pence."""
        columns = {"adjusted": self.adjusted, "close": self.closes}
        units = MINOR_UNITS.get(self.currency, ("", 1))[1]
        return pd.DataFrame(columns, np.array(self.dates, "M8[us]")) / units

    def covers(self, end: pd.Timestamp | None) -> bool:
        finished = _last_finished_day(self.zone, _now())
        return self.through >= (finished if end is None else min(end.date(), finished))


def fetch(ticker: str, session: Any, repair: bool) -> Bars:
    """The history, after as many tries as a passing failure deserves."""
    import curl_cffi.requests.exceptions
    import requests
    from yfinance import exceptions
    from yfinance.data import YfData

    timeouts = (TimeoutError, requests.Timeout, curl_cffi.requests.exceptions.Timeout)
    repair = repair and ticker != TREASURY_BILLS  # a yield near zero moves a hundredfold
    puzzles: list[Exception] = []  # failures while Yahoo had the ticker and was working
    dropped = 0
    for wait in (0, *RETRY_SECONDS):
        sleep(wait)
        reason = "Yahoo's server is failing. Try again later."
        try:
            try:
                # The first puzzle may be a failure that has just ended; the second, the repair's.
                bars = _fetch(ticker, session, repair and len(puzzles) < 2)
                if repair and len(puzzles) == 2:
                    bars.notes.append(f"yfinance could not check {ticker} ({puzzles[-1]!r}).")
                return bars
            except (exceptions.YFRateLimitError, DownloadError):
                raise
            except Exception as error:
                if isinstance(error, OSError) and not isinstance(error, ValueError):
                    raise
                # yfinance raises the same errors for an unknown ticker and a failing server.
                status = YfData().get(_CHART + ticker, {"range": "1d"}).status_code
                puzzles += [error] if status == 200 else []
                missing = isinstance(error, exceptions.YFTickerMissingError)
                if status in (400, 404) or (len(puzzles) > 2 and missing):
                    raise DownloadError(_UNKNOWN) from error
                if len(puzzles) > 2:
                    raise DownloadError(f"Yahoo's reply makes no sense ({error!r}).") from error
        except exceptions.YFRateLimitError:
            reason = "Yahoo's rate limit was reached. Try again in a few minutes."
        except timeouts:
            reason = "the request to Yahoo timed out. Try again later."
        except OSError as error:  # the base of both HTTP libraries' errors
            reason, dropped = "there is no network connection to Yahoo.", dropped + 1
            offline = isinstance(error, curl_cffi.requests.exceptions.DNSError)
            if offline or dropped == _MOST_DROPPED:
                raise UnavailableError(reason) from error
        YfData.cache_get.cache_clear()  # it remembers failed replies too
    raise UnavailableError(reason)


def _fetch(ticker: str, session: Any, repair: bool) -> Bars:
    import yfinance as yf

    began, source = _now(), yf.Ticker(ticker, session=session)

    def finished_days(repair: bool) -> pd.DataFrame:
        bars = source.history(period="max", auto_adjust=False, repair=repair, keepna=True)
        end = _last_finished_day(source.history_metadata["exchangeTimezoneName"], began)
        return bars.tz_localize(None).loc[: str(end)] if len(bars) else bars

    bars = finished_days(repair)
    # Read now: the repair may have turned pence into pounds.
    currency, zone = (source.history_metadata[k] for k in ("currency", "exchangeTimezoneName"))
    adjusted = bars["Adj Close"]
    impossible = (adjusted <= 0) & (ticker != TREASURY_BILLS)
    priced = bars[adjusted.notna() & ~impossible]
    if priced.empty:
        raise DownloadError("Yahoo has no finished day's price for it.")
    through, awaited = _last_finished_day(zone, began), bars.index[bars.index > priced.index[-1]]
    if len(awaited) and pd.Timestamp(through) - awaited[0] < _LATE_BARS:
        through = awaited[0].date() - dt.timedelta(days=1)
    notes = []
    if "Repaired?" in priced and priced["Repaired?"].any():
        notes += _repairs(ticker, finished_days(False)["Adj Close"], priced["Adj Close"])
    if len(blanked := bars.index[impossible]):
        notes.append(
            f"Yahoo gives {ticker} a price of zero or less on {_days(blanked)}, which were left "
            "empty."
        )
    if (bars["Dividends"].iloc[1:] > 0).any() and adjusted.equals(bars["Close"]):
        notes.append(f"Yahoo has not adjusted the prices of {ticker} for dividends.")
    dates = priced.index.to_numpy().astype("M8[D]").astype(str).tolist()
    closes = priced["Adj Close"].tolist(), priced["Close"].fillna(0).tolist()
    return Bars(currency or "", zone, through, dates, *closes, notes)


def _repairs(ticker: str, raw: pd.Series, repaired: pd.Series) -> list[str]:
    """A sentence on the days whose return the repair changed, if there are any."""
    raw = raw.where(raw > 0).reindex(repaired.index)
    changed = (raw.isna() | (np.log(repaired / raw).diff().abs() > 1e-4)).to_numpy()
    if not changed.any() or raw.isna().all():
        return []
    first, last = raw.dropna().index[[0, -1]]
    before, after = (series[last] / series[first] - 1 for series in (raw, repaired))
    return [
        f"yfinance repaired the return of {ticker} on {_days(repaired.index[changed])}. Its total "
        f"return since {first.date()} is {after:+.1%}, where Yahoo gives {before:+.1%}."
    ]


def _days(dates: pd.Index) -> str:
    if len(dates) <= 5:
        return ", ".join(dates.strftime("%Y-%m-%d"))
    return f"{len(dates):,} days from {dates[0].date()} to {dates[-1].date()}"


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _last_finished_day(zone: str, now: pd.Timestamp) -> dt.date:
    """Yesterday at the exchange. Yahoo does not say whether today's bar is final."""
    return now.tz_convert(zone).date() - dt.timedelta(days=1)
