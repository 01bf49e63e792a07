"""Whole histories from Yahoo, one per ticker, kept on disk.

Each dividend rescales all earlier adjusted prices, so a history is replaced whole, never extended.
"""

import os
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import pandas as pd
import platformdirs

from ratiorl.errors import RatioRLError, listed
from ratiorl.io.atomic import write_files
from ratiorl.io.yahoo.fetch import Bars, DownloadError, UnavailableError, fetch

_THREADS = 4


class BarStore:
    def __init__(
        self, folder: Path | None, session: Any, notes: list[str], *, refresh: bool, repair: bool
    ) -> None:
        root = os.environ.get("RATIORL_CACHE") or platformdirs.user_cache_dir("ratiorl")
        self._folder = folder or Path(root) / "yahoo"
        self._session, self._notes = session, notes
        self._refresh, self._repair = refresh, repair
        self._outage: UnavailableError | None = None

    def get(self, tickers: list[str], end: pd.Timestamp | None) -> dict[str, Bars]:
        """A history for every ticker, or an error that names those that failed."""
        found = {ticker: saved for ticker in tickers if (saved := self._load(ticker))}
        wanted = [t for t in tickers if t not in found or not found[t].covers(end)]
        failures: dict[str, list[str]] = {}
        stale = []
        for ticker, result in zip(wanted, self._fetch_all(wanted), strict=True):
            if isinstance(result, Bars):
                found[ticker] = result
            elif isinstance(result, UnavailableError) and ticker in found and end is None:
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
        self._notes += [note for ticker in tickers for note in found[ticker].notes]
        return {ticker: found[ticker] for ticker in tickers}

    def _path(self, ticker: str) -> Path:
        kind = "prices" if self._repair else "unrepaired"
        return self._folder / f"{kind}-{quote(ticker, safe='')}.json"

    def _load(self, ticker: str) -> Bars | None:
        if self._refresh:
            return None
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
                fetching = pool.map_async(self._fetch_and_save, tickers, chunksize=1)
                while not fetching.ready():  # On Windows, Ctrl-C is heard only between waits.
                    fetching.wait(0.2)
                return fetching.get()
        finally:
            yf.config.debug.hide_exceptions = hidden

    def _fetch_and_save(self, ticker: str) -> Bars | DownloadError:
        if self._outage:
            return self._outage
        try:
            history = fetch(ticker, self._session, self._repair)
        except DownloadError as error:
            if isinstance(error, UnavailableError):
                self._outage = error
            return error
        try:
            write_files({self._path(ticker): msgspec.json.encode(history)})
        except RatioRLError:
            if (note := f"Prices could not be saved in {self._folder}.") not in self._notes:
                self._notes.append(note)
        return history
