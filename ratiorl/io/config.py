"""A whole backtest as settings: from flags, a TOML file, or an earlier run.json."""

import datetime as dt
import tomllib
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import msgspec

from ratiorl.errors import InputError, listed
from ratiorl.io.source import Inputs, Source
from ratiorl.io.stored import read_bytes, read_stored
from ratiorl.portfolio.catalogue import DEFAULT_STRATEGIES, build_all
from ratiorl.portfolio.strategy import BuiltIn
from ratiorl.trading.context import Context
from ratiorl.trading.mandate import Group, Mandate

RUN_VERSION = 1


class _Group(msgspec.Struct, forbid_unknown_fields=True):
    assets: list[str]
    min_weight: float = 0.0
    max_weight: float = 1.0


class _Mandate(msgspec.Struct, forbid_unknown_fields=True):
    min_weight: dict[str, float] = {}
    max_weight: dict[str, float] = {}
    groups: dict[str, _Group] = {}
    max_turnover: float = 1.0
    fee_bps: dict[str, float] = {}


class Config(Source, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Each key is the flag of the same name; `assets`, `mandate` and `settings` have none."""

    assets: tuple[str, ...] = ()
    strategies: tuple[str, ...] = DEFAULT_STRATEGIES
    start: str | None = None
    warmup: int | None = None
    offset: int = 0
    delisting_loss: float = 0.0
    rebalance: str = Context.rebalance
    fee_bps: float = Context.fee_bps
    lag: int = Context.lag
    threshold: float | None = None
    max_weight: float = Context.max_weight
    min_exposure: float = Context.min_exposure
    trade_share: float = Context.trade_share
    seed: int = Context.seed
    mandate: _Mandate = msgspec.field(default_factory=_Mandate)
    settings: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (msgspec copies it)
    out: str | None = None

    def load(self) -> Inputs:
        market = super().load()
        if unknown := [asset for asset in self.assets if asset not in market.prices.columns]:
            raise InputError(f"assets names {listed(unknown)}, which the prices lack.")
        if self.assets:
            return replace(market, prices=market.prices[list(self.assets)].dropna(how="all"))
        return market

    def build_strategies(self) -> dict[str, BuiltIn]:
        if not self.strategies:
            raise InputError("Name at least one strategy (--strategies).")
        for name, settings in self.settings.items():
            build_all([name], {name: settings})  # A misspelt table must not pass unseen.
        return build_all(self.strategies, self.settings)

    def terms(self, market: Inputs | None = None) -> dict[str, Any]:
        """The fields of `Context`."""
        groups = {k: Group(**msgspec.structs.asdict(g)) for k, g in self.mandate.groups.items()}
        rules: dict[str, Any] = msgspec.structs.asdict(self.mandate) | {"groups": groups}
        terms = {each.name: getattr(self, each.name) for each in fields(Context)}
        return terms | {"mandate": Mandate(**rules), "risk_free": market and market.risk_free}

    def options(self, market: Inputs) -> dict[str, Any]:
        """The options of `compare`."""
        names = ("start", "warmup", "offset", "delisting_loss")
        return self.terms(market) | {name: getattr(self, name) for name in names}

    def input_files(self) -> list[Path]:
        names = [self.prices] if isinstance(self.prices, str) else list(self.prices)
        paths = [Path(str(name)).expanduser() for name in [*names, self.risk_free or ""] if name]
        return [path for path in paths if path.exists()]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_bytes(path).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    if not values:
        raise InputError(f"{path} has no settings in it.")
    return values


def read_settings(path: Path) -> dict[str, Any]:
    """The keys of a TOML file, or those that a run.json recorded."""
    if path.suffix.lower() == ".json":
        return read_stored(path, "run", RUN_VERSION, _Recorded).config
    return anchored(read_toml(path), path.parent)


class _Recorded(msgspec.Struct):
    config: dict[str, Any]


def anchored(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Settings with their file names made absolute, taken from `folder`."""

    def anchor(name: Any) -> Any:
        return str((folder / Path(name).expanduser()).resolve()) if isinstance(name, str) else name

    result = dict(values)
    if prices := result.get("prices"):
        many = isinstance(prices, list | tuple)
        result["prices"] = [anchor(name) for name in prices] if many else anchor(prices)
    if "out" in result:
        result["out"] = anchor(result["out"])
    if isinstance(rate := result.get("risk_free"), str) and Path(anchor(rate)).exists():
        result["risk_free"] = anchor(rate)
    return result


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` over `base`, table by table. A new source of prices replaces the old one."""
    result = dict(base)
    if changes.keys() & {"tickers", "prices"}:
        result = {key: value for key, value in base.items() if key not in ("tickers", "prices")}
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if both and key != "weights" else value
    return result


def invalid(where: object, error: msgspec.ValidationError) -> InputError:
    hint = "Write numbers without quotes or %, as in 0.25, and lists in [ ]."
    if "$.mandate." in str(error):
        hint = (
            'A mandate\'s limits are tables by asset, such as { SPY = 0.3, "BRK.B" = 0.1 }, with '
            "quotes around a name that has a dot. A cap on all assets is the top-level max_weight."
        )
    return InputError(f"In {where}: {str(error).replace('$.', '')}. {hint}")


def as_config(values: Mapping[str, Any], where: str) -> Config:
    known = Config.__struct_fields__
    if unknown := [key for key in values if key not in known]:
        raise InputError(f"Unknown key {listed(unknown)} in {where}. The keys: {', '.join(known)}.")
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
    return config
