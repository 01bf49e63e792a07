"""Where a run's prices come from: tickers, files or the sample."""

import datetime as dt
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd

from ratiorl.errors import InputError, listed
from ratiorl.io.prices import read_prices_with_notes
from ratiorl.io.rates import read_risk_free
from ratiorl.io.reading import Reading
from ratiorl.io.sample import SAMPLE_NOTE, sample_prices
from ratiorl.io.tables.opening import SUFFIXES
from ratiorl.market.dates import as_date
from ratiorl.market.prices import check_prices
from ratiorl.market.rates import RiskFree


@dataclass(frozen=True)
class Inputs:
    """Checked prices, the return on cash if it is known, and what a reader should be told."""

    prices: pd.DataFrame
    risk_free: RiskFree | None
    description: str
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Source:
    """The data settings of a run. Each field is the command-line option of the same name."""

    tickers: tuple[str, ...] = ()
    prices: tuple[str, ...] | str = ()
    end: str | None = None
    returns: Literal["decimal", "percent", "log"] | None = None
    risk_free: float | str | None = None
    risk_free_unit: str | None = None
    currency: str | None = None
    column: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None

    def load(self) -> Inputs:
        """The whole history up to `end`."""
        self._check_options()
        end = None if self.end is None else as_date(self.end, "--end")
        risk_free = self._given_risk_free()
        if self.tickers:
            return self._download(end, risk_free)
        if self.prices:
            paths = [self.prices] if isinstance(self.prices, str) else self.prices
            reading = Reading(column=self.column, date_order=self.date_order, decimal=self.decimal)
            prices, notes = read_prices_with_notes(paths, self.returns, reading)
            description = listed(Path(path).resolve().name for path in paths)
        else:
            prices, notes = check_prices(sample_prices()), [SAMPLE_NOTE]
            description = "the sample of 20 US stocks"
        if end is not None and end < prices.index[0]:
            raise InputError(
                f"--end {end.date()} is before the first price, on {prices.index[0].date()}."
            )
        return Inputs(prices.loc[:end], risk_free, description, notes)

    def _check_options(self) -> None:
        if self.tickers and self.prices:
            raise InputError(
                f"Give tickers or --prices, not both: {listed(self.tickers)} is not a file."
            )
        if files := [ticker for ticker in self.tickers if _names_a_file(ticker)]:
            raise InputError(f"{files[0]} looks like a file, not a ticker. Use --prices for files.")
        if self.currency and not self.tickers:
            raise InputError("--currency converts tickers only: files do not state a currency.")
        for option, value in [("--returns", self.returns), ("--column", self.column)]:
            if value and not self.prices:
                raise InputError(f"{option} describes a file: name one with --prices.")

    def _given_risk_free(self) -> RiskFree | None:
        if self.risk_free is None:
            return None
        text = str(self.risk_free).strip()
        try:
            rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            if not os.path.exists(Path(text).expanduser()):  # noqa: PTH110 (never raises)
                raise InputError(
                    f"--risk-free takes an annual rate, such as 0.03 or 3%, or a file. There is "
                    f"no file named {text}."
                ) from None
            return self._read_risk_free(text)
        return RiskFree.annual(rate)

    def _read_risk_free(self, path: str) -> RiskFree:
        spelling = {"date_order": self.date_order, "decimal": self.decimal}
        return read_risk_free(path, unit=self.risk_free_unit, **spelling)

    def _download(self, end: dt.date | None, risk_free: RiskFree | None) -> Inputs:
        from ratiorl.io.yahoo import Yahoo

        yahoo = Yahoo()
        prices, currency = yahoo.prices(self.tickers, None, end, self.currency)
        if risk_free is None and currency == "USD":
            risk_free = yahoo.treasury_bills(end)
        return Inputs(prices, risk_free, f"Yahoo Finance, in {currency}", yahoo.notes)


def _names_a_file(word: str) -> bool:
    """Whether a word on the command line is a path, since no ticker looks like this."""
    return "/" in word or "\\" in word or word.lower().endswith(SUFFIXES)
