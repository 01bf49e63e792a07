"""A run's data: prices from tickers, files or the sample, and the tables that go beside them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from ratiorl.errors import InputError, listed
from ratiorl.io.files import expand, read_files, what_it_gave
from ratiorl.io.prices import LocalPrices, read_local_prices
from ratiorl.io.rates import read_risk_free
from ratiorl.io.reading import (
    EVERY_COLUMN,
    PriceFileOptions,
    PriceOptions,
    Reading,
    TableOptions,
    is_file,
    split_name,
)
from ratiorl.io.side_tables import read_labels, read_members_with_notes, read_signals_with_notes
from ratiorl.io.tables.content import NUMBERS, PRICES, SPREADS, Content
from ratiorl.io.tables.opening import SUFFIXES
from ratiorl.io.tables.roles import as_roles
from ratiorl.io.volumes import read_volumes_with_notes
from ratiorl.io.yahoo.download import Yahoo
from ratiorl.market.currencies import (
    codes_by_asset,
    currency_of,
    implied_by_name,
    is_pattern,
)
from ratiorl.market.data import Market
from ratiorl.market.dates import as_date
from ratiorl.market.provenance import vouch
from ratiorl.market.rates import RiskFree
from ratiorl.market.sample import SAMPLE_NOTE, sample_prices

_PRICES_OR_RETURNS = replace(PRICES, percent=0.01, own_spelling=True)


@dataclass(frozen=True)
class Inputs:
    """A checked market, the return on cash if it is known, and what a reader should be told."""

    market: Market
    risk_free: RiskFree | None
    description: str
    notes: list[str] = field(default_factory=list)
    benchmark: pd.DataFrame | None = None  # its prices, where it is not made of the assets

    @property
    def prices(self) -> pd.DataFrame:
        return self.market.prices


@dataclass(frozen=True, kw_only=True)
class Source(TableOptions, PriceFileOptions, PriceOptions):
    """The data settings of a run. Each field is the command-line option of the same name."""

    # The keys that name files, and those that may hold a value instead.
    FILES: ClassVar[tuple[str, ...]] = ("prices", "signals", "members", "volumes", "fx")
    FILES_OR_VALUES: ClassVar[tuple[str, ...]] = ("risk_free", "spreads", "currencies")

    tickers: tuple[str, ...] = ()

    def load(self) -> Inputs:
        """The whole history up to `end`."""
        self._check_options()
        as_roles(self.roles)
        end = None if self.end is None else as_date(self.end, "--end")
        risk_free, local = self._given_risk_free(), None
        if self.tickers:
            yahoo = self._yahoo()
            prices, currency = yahoo.prices(self.tickers, None, end, self.currency)
            if risk_free is None and currency == "USD":
                risk_free = yahoo.treasury_bills(end)
            if self.column == EVERY_COLUMN:
                vouch(prices, are_prices=frozenset(prices.columns))
            notes, description = yahoo.notes, f"Yahoo Finance, in {currency}"
        elif self.prices:
            local = read_local_prices(self.prices, self.returns, Reading.of(vars(self)), end=end)
            notes = local.notes
            if self.currency and not (self.currencies or local.currencies):
                raise InputError(
                    "--currency converts prices, and the files do not say what theirs are in. Say "
                    "so with --currencies, and give the rates with --fx."
                )
            notes.append(what_it_gave(self.prices, local.prices, "prices"))
            prices = local.converted(
                self._currencies(local.prices.columns), self._fx(notes), self.currency
            )
            description = listed(Path(path).resolve().name for path in _each(self.prices))
        else:
            prices, notes = sample_prices(), [SAMPLE_NOTE]
            description = "the sample of 20 US stocks"
        if end is not None and end < prices.index[0]:
            raise InputError(
                f"--end {end.date()} is before the first price, on {prices.index[0].date()}."
            )
        volumes = self._volumes(local, end, notes) if self.volumes else None
        market = Market(prices, volumes=volumes, **self._tables(prices.columns, notes))
        return Inputs(market if end is None else market.until(end), risk_free, description, notes)

    def benchmark_prices(self, given: Any, inputs: Inputs) -> pd.DataFrame | None:
        """The prices of a benchmark that is a file or, among tickers, another ticker."""
        if not isinstance(given, str) or given in inputs.prices.columns:
            return None
        currency = currency_of(inputs.prices)
        if is_file(given) or given.lower().endswith(SUFFIXES):
            # Beside files of returns it may hold either, and only returns are ever negative.
            reading = Reading(**self.spelling())
            numbers = read_files(given, reading, _PRICES_OR_RETURNS)[0]
            signed = (numbers < 0).any().all() if not self.returns else (numbers < 0).any(axis=None)
            if signed and not self.returns:
                raise InputError(
                    f"The benchmark {given} has negative numbers, as returns do, and the assets "
                    "are prices. Give its prices: `ratiorl prices FILE --returns decimal` (or "
                    "percent) prints them."
                )
            local = read_local_prices(given, self.returns if signed else None, reading, True)
            local.notes.append(what_it_gave(given, local.prices, "the benchmark's prices"))
            notes, named = local.notes, self._currencies(local.prices.columns, for_all=False)
            fx = self._fx(notes) if named or local.currencies else None
            name = local.prices.columns[0]
            said = local.currencies or codes_by_asset(named, [name]) or implied_by_name(name)
            # An index that does not say is most often in dollars.
            if self.fx and currency != "USD" and not said:
                raise InputError(
                    f"The assets are converted to {currency}, and nothing shows what the benchmark "
                    f'is in. Add it to --currencies, as in "{name}=USD" or "{name}={currency}".'
                )
            try:
                prices = local.converted(named, fx, currency)
            except InputError as error:
                raise InputError(f"In the benchmark: {error}") from error
        elif self.tickers and "," not in given and not _is_weighted(given):
            yahoo = self._yahoo()
            prices, notes = yahoo.prices(given, None, self.end, currency)[0], yahoo.notes
        else:
            return None
        inputs.notes.extend(note for note in notes if note not in inputs.notes)
        return prices

    def input_files(self) -> list[Path]:
        """The files and folders that the settings name, and that must not be written over."""
        values = (getattr(self, key) for key in (*self.FILES, *self.FILES_OR_VALUES))
        names = (split_name(x)[1] for value in values for x in _each(value) if isinstance(x, str))
        return [Path(name).expanduser() for name in names if is_file(name)]

    @classmethod
    def anchored(
        cls, values: Mapping[str, Any], folder: Path, outputs: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Settings with their file names made absolute, taken from `folder`."""

        def anchor(value: Any, named: bool) -> Any:
            if isinstance(value, list | tuple):
                return [anchor(each, named) for each in value]
            if named and isinstance(value, Mapping):
                return {name: anchor(each, False) for name, each in value.items()}
            if not isinstance(value, str | Path) or not value:
                return value
            name, path = split_name(str(value), folder) if named else (None, value)
            whole = str((folder / os.path.expanduser(path)).resolve())  # noqa: PTH111 (never raises)
            return f"{name}={whole}" if name else whole

        always = (*cls.FILES, *outputs)
        keys = (key for key in (*always, *cls.FILES_OR_VALUES) if key in values)
        files = {key: anchor(values[key], key == "signals") for key in keys}
        return {**values, **{k: x for k, x in files.items() if k in always or is_file(x)}}

    def _check_options(self) -> None:
        if self.tickers and self.prices:
            raise InputError(
                f"Give tickers or --prices, not both: {listed(self.tickers)} is not a file."
            )
        if files := [ticker for ticker in self.tickers if _names_a_file(ticker)]:
            raise InputError(f"{files[0]} looks like a file, not a ticker. Use --prices for files.")
        if self.currency and not (self.tickers or self.prices):
            raise InputError("--currency converts tickers or files. Name some.")
        for name in (
            "returns",
            "column",
            "date_column",
            "asset_column",
            "sheet",
            "currencies",
            "fx",
        ):
            if getattr(self, name) not in (None, EVERY_COLUMN) and not self.prices:
                flag = f"--{name.replace('_', '-')}"
                raise InputError(f"{flag} describes a file of prices: name one with --prices.")

    def _fx(self, notes: list[str]) -> pd.DataFrame | None:
        return self._table(self.fx, NUMBERS, notes, "exchange rates") if self.fx else None

    def _currencies(self, assets: pd.Index, for_all: bool = True) -> Any:
        """Codes by asset. A list may cover more assets than these, such as the benchmark."""
        given = self.currencies
        if isinstance(given, str) and is_file(given):
            given = read_labels(Path(given), Reading(**self.spelling()), "currency")
        elif isinstance(given, str) and "=" in given:
            given = {
                name.strip() or "*": code
                for name, _, code in (x.rpartition("=") for x in given.split(","))
            }
        if not isinstance(given, Mapping):
            return given if for_all else None
        known = {x: code for x, code in given.items() if x in assets or is_pattern(x)}
        return known or (given if for_all else None)

    def _yahoo(self) -> Yahoo:
        return Yahoo(refresh=bool(self.refresh), repair=not self.no_repair)

    def _given_risk_free(self) -> RiskFree | None:
        if self.risk_free is None:
            return None
        rate = _number_or_file(self.risk_free, "--risk-free takes an annual rate, such as 3%")
        if isinstance(rate, float):
            return RiskFree.annual(rate)
        return read_risk_free(rate, unit=self.risk_free_unit, **self.spelling())

    def _tables(self, assets: pd.Index, notes: list[str]) -> dict[str, Any]:
        """The other arguments of `Market`."""
        reading = Reading(**self.spelling())
        signals, said = read_signals_with_notes(self.signals or (), assets, reading)
        notes += said
        tables: dict[str, Any] = {"signals": signals, "delay": _delays(self.delay, list(signals))}
        if self.members:
            tables["members"], said = read_members_with_notes(self.members, reading)
            notes += said
        spreads = self.spreads
        if isinstance(spreads, str):
            spreads = _number_or_file(
                spreads, "--spreads takes a share of the price, such as 0.05%"
            )
        if isinstance(spreads, str):
            return tables | {"spreads": self._table(spreads, SPREADS, notes, "spreads")}
        return tables | {"spreads": spreads}

    def _volumes(
        self, prices: LocalPrices | None, end: pd.Timestamp | None, notes: list[str]
    ) -> pd.DataFrame:
        reading = Reading(**self.spelling())
        files = set(map(Path, expand(self.volumes)))
        if same := bool(self.prices) and files <= set(map(Path, expand(self.prices))):
            reading = replace(Reading.of(vars(self)), column=None)
        volumes, said = read_volumes_with_notes(
            self.volumes, self.returns, reading, end, prices, same
        )
        notes += [
            x for x in [*said, what_it_gave(self.volumes, volumes, "volumes")] if x not in notes
        ]
        return volumes

    def _table(self, paths: Any, content: Content, notes: list[str], what: str) -> pd.DataFrame:
        table, said = read_files(paths, Reading(**self.spelling()), content)
        notes += [note for note in [*said, what_it_gave(paths, table, what)] if note not in notes]
        return table


def _each(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else [value]


def _number_or_file(given: float | str, expected: str) -> float | str:
    text = str(given).strip()
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        if not is_file(text):
            raise InputError(f"{expected}, or a file. There is no file named {text}.") from None
        return text


def _delays(given: Any, signals: list[str]) -> Any:
    """`Market`'s delays from words such as vix=2, or a bare 2 for every signal."""
    if not isinstance(given, str | list | tuple):
        return given
    pairs = [part.rpartition("=") for word in _each(given) for part in str(word).split(",")]
    if pairs and not signals:
        raise InputError("--delay is for signals: name their files with --signals.")
    common = {name: delay for own, _, delay in pairs if not own for name in signals}
    return common | {name.strip(): delay for name, _, delay in pairs if name}


def _is_weighted(word: str) -> bool:
    """Whether it is SPY=1, rather than a ticker such as GC=F."""
    return "=" in word and word[-1] in "0123456789%"


def _names_a_file(word: str) -> bool:
    """Whether a word on the command line is a path, since no ticker looks like this."""
    return "/" in word or "\\" in word or word.lower().endswith(SUFFIXES)
