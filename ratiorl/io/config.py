"""A whole backtest as settings: from flags, a TOML file, or an earlier run.json."""

import datetime as dt
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import msgspec

from ratiorl.backtest.line_up import build_all
from ratiorl.checks import as_mix
from ratiorl.errors import InputError, listed
from ratiorl.io.by_asset import read_by_asset
from ratiorl.io.reading import Reading, is_file
from ratiorl.io.side_tables import read_flows, read_table
from ratiorl.io.source import Inputs, Source
from ratiorl.io.store.envelope import read_bytes
from ratiorl.io.tables.text_table import as_utf8
from ratiorl.strategies.catalogue import DEFAULT_STRATEGIES
from ratiorl.strategies.external import Weights
from ratiorl.strategies.protocol import BuiltIn
from ratiorl.terms.checking import check_options
from ratiorl.terms.context import Context
from ratiorl.terms.mandate import Group, Mandate
from ratiorl.terms.options import (
    OutputOptions,
    StrategyOptions,
    TermOptions,
    WalkOptions,
    declared,
)

DEEPEST_KEY = 12


@dataclass(frozen=True, kw_only=True)
class Config(Source, TermOptions, WalkOptions, StrategyOptions, OutputOptions):
    """Each key is the flag of the same name; `assets`, `mandate` and `settings` have none."""

    FILES = (*Source.FILES, "flows", "factors", "weights", "benchmark_weights", "sectors")
    FILES_OR_VALUES = (*Source.FILES_OR_VALUES, "benchmark", "expected")

    assets: tuple[str, ...] = ()
    strategies: tuple[str, ...] = DEFAULT_STRATEGIES
    mandate: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)

    def load(self) -> Inputs:
        inputs = super().load()
        if unknown := [asset for asset in self.assets if asset not in inputs.prices.columns]:
            raise InputError(f"assets names {listed(unknown)}, which the prices lack.")
        if self.assets:
            whole, assets = inputs.prices, list(self.assets)
            market = replace(inputs.market, prices=whole[assets].dropna(how="all"))
            inputs = replace(inputs, market=market)
            if isinstance(self.benchmark, str) and self.benchmark in set(whole) - set(assets):
                return replace(inputs, benchmark=whole[[self.benchmark]])
        return replace(inputs, benchmark=self.benchmark_prices(self.benchmark, inputs))

    def input_files(self) -> list[Path]:
        own = [Path(self.mandate["sectors"])] if _sector_file(self.mandate) else []
        return super().input_files() + own

    def build_strategies(self) -> dict[str, BuiltIn]:
        """Those that are named, after any that `weights`, `mix` and views describe."""
        names, settings = list(self.strategies), dict(self.settings)
        if self.mix is not None:
            names = ["fixed-mix", *names] if "fixed-mix" not in names else names
            settings["fixed-mix"] = {"weights": as_mix("mix (--mix)", self.mix)}
        if views := self._views():
            settings["mean-risk"] = settings.get("mean-risk", {}) | views
            if "mean-risk" not in names:
                if self.expected is None and self.scores is None:
                    raise InputError("--ic and --confidence go with --scores or --expected.")
                names = ["mean-risk", *names]
        table = {}
        if self.weights is not None:
            table = {"weights": Weights(read_table(self.weights, **self.spelling()))}
        elif "weights" in names:
            raise InputError("The strategy weights needs its table: give --weights FILE.")
        if not names and not table:
            raise InputError("Name at least one strategy (--strategies).")
        for name, changes in settings.items():
            build_all([name], {name: changes})  # A misspelt table must not pass unseen.
        return table | build_all([name for name in names if name != "weights"], settings)

    def _views(self) -> dict[str, Any]:
        """The settings of mean-risk that have flags."""
        views = {name: getattr(self, name) for name in ("expected", "scores", "ic", "confidence")}
        if isinstance(self.expected, str) and ("=" in self.expected or is_file(self.expected)):
            views["expected"] = read_by_asset(self.expected, "return", Reading(**self.spelling()))
        return {name: value for name, value in views.items() if value is not None}

    def build_mandate(self) -> Mandate:
        groups = self.mandate.get("groups", {})
        if not isinstance(groups, dict) or not all(isinstance(x, dict) for x in groups.values()):
            raise InputError("Each of mandate.groups is a table, with assets and its limits.")
        built = {}
        for name, group in groups.items():
            _check_keys(group, Group, f"mandate.groups.{name}")
            built[name] = Group(**{"assets": ()} | group)
        _check_keys(self.mandate, Mandate, "mandate")
        rules: dict[str, Any] = self.mandate | {"groups": built}
        if self.sectors is not None:
            rules["sectors"] = self.sectors
        return Mandate(**rules)

    def terms(self, inputs: Inputs | None = None) -> dict[str, Any]:
        """The fields of `Context`. With no inputs, nothing is read."""
        terms = {name: getattr(self, name) for name in declared(TermOptions)}
        if inputs and inputs.benchmark is not None:
            terms["benchmark"] = inputs.benchmark
        if self.benchmark_weights is not None:
            if self.benchmark is not None:
                raise InputError("Give --benchmark or --benchmark-weights, not both.")
            # Before the files are read, a name stands in for the table.
            terms["benchmark"] = "index"
            if inputs:
                terms["benchmark"] = Weights(read_table(self.benchmark_weights, **self.spelling()))
        return terms | {"mandate": self.build_mandate(), "risk_free": inputs and inputs.risk_free}

    def options(self, inputs: Inputs) -> dict[str, Any]:
        """The options of `compare`."""
        options = self.terms(inputs) | {name: getattr(self, name) for name in declared(WalkOptions)}
        if self.flows is not None:
            options["flows"] = read_flows(str(self.flows), **self.spelling())
        return options


def _check_keys(values: Mapping[str, Any], kind: type, where: str) -> None:
    known = [each.name for each in fields(kind)]
    if unknown := [key for key in values if key not in known]:
        raise InputError(f"Unknown key {listed(unknown)} in {where}. The keys: {', '.join(known)}.")


def read_toml(path: Path) -> dict[str, Any]:
    content = read_bytes(path)
    try:
        values = tomllib.loads(as_utf8(content, "utf-8", notes=[]).decode())
    except InputError as error:
        raise InputError(f"{path} is not valid TOML: it is not UTF-8. Save it as that.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " In a path, write / for \\." if b"\\" in content else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from error
    if not values:
        raise InputError(f"{path} has no settings in it.")
    level: list[Any] = [values]
    for _ in range(DEEPEST_KEY):
        tables = (each.values() if isinstance(each, dict) else each for each in level)
        level = [part for table in tables for part in table if isinstance(part, dict | list)]
    if level:
        raise InputError(f"{path} nests its keys over {DEEPEST_KEY} deep, which no setting does.")
    return values


def anchored(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Settings with their file names made absolute, taken from `folder`."""
    found = Config.anchored(values, folder, outputs=["out"])
    if isinstance(mandate := found.get("mandate"), Mapping) and _sector_file(mandate):
        found["mandate"] = {**mandate, **Config.anchored({"sectors": mandate["sectors"]}, folder)}
    return found


def _sector_file(mandate: Mapping[str, Any]) -> bool:
    return isinstance(mandate.get("sectors"), str)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` over `base`, table by table. New prices, or a new mix, replace the old whole."""
    result = dict(base)
    if changes.keys() & {"tickers", "prices"}:
        result = {key: value for key, value in base.items() if key not in ("tickers", "prices")}
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        whole = key in ("weights", "mix", "benchmark", "expected")
        result[key] = merged(base[key], value) if both and not whole else value
    return result


def invalid(where: object, error: msgspec.ValidationError) -> InputError:
    hint = "Write numbers without quotes or %, as in 0.25, and lists in [ ]."
    return InputError(f"In {where}: {str(error).replace('$.', '')}. {hint}")


def as_config(values: Mapping[str, Any], where: str) -> Config:
    _check_keys(values, Config, where)
    plain = {k: v.isoformat() if isinstance(v, dt.date) else v for k, v in values.items()}
    if isinstance(plain.get("strategies"), str):
        plain["strategies"] = [
            name.strip() for name in plain["strategies"].split(",") if name.strip()
        ]
    try:
        config = msgspec.convert(plain, Config)
    except msgspec.ValidationError as error:
        raise invalid(where, error) from error
    Context(**config.terms())  # Refuses bad options before any download.
    check_options(config, WalkOptions)
    return config
