"""run.json: all that is needed to repeat a backtest."""

import platform
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from ratiorl.backtest.record import Record
from ratiorl.errors import listed
from ratiorl.io.config import Config, anchored, read_toml
from ratiorl.io.store.codec import digest, digest_prices, encode
from ratiorl.io.store.envelope import read_stored, stored_json
from ratiorl.learners.regression import Regression
from ratiorl.market.signals import plain_delay
from ratiorl.strategies.external import Weights

VERSION = 3

_LIBRARIES = ("ratiorl", "numpy", "pandas", "numba", "cvxpy-base", "highspy")


class _Prices(msgspec.Struct):
    assets: list[str]
    first_date: str
    last_date: str
    sha256: str


class _RunFile(msgspec.Struct):
    version: int
    config: dict[str, Any]
    prices: _Prices
    versions: dict[str, str]
    inputs: dict[str, str] | None = None
    delays: dict[str, int | str] = {}


def _delays(result: Record) -> dict[str, int | str]:
    return {name: plain_delay(x) for name, x in result.engine.history.market.delay.items()}


def _fingerprints(result: Record) -> dict[str, str]:
    """A hash of each input but the prices, as far as the run's last date."""
    history, context = result.engine.history, result.engine.context
    tables = history.market.tables()
    tables |= {k: s.table for k, s in result.strategies.items() if isinstance(s, Weights)}
    found = {
        k: digest_prices(x.loc[: result.dates[-1]]) for k, x in tables.items() if k != "prices"
    }
    known = context.until(int(history.days[-1]))
    if (rate := known.risk_free) is not None:
        found["risk-free rate"] = digest([rate.rate, rate.log_growth.round(12).tolist()])  # type: ignore[union-attr]
    if known.benchmark is not None:
        found["benchmark"] = digest([known.benchmark.weights, known.benchmark.levels.tolist()])
        if known.benchmark.members:
            found["benchmark"] = digest(encode(known.benchmark))
    if result.engine.options.flows is not None:
        found["flows"] = digest_prices(pd.DataFrame(result.engine.flows))
    return found


def run_json(result: Record, config: Config | None) -> bytes:
    """Without `config`, the run came through the API, and its caller has the script."""
    prices = result.engine.history.market.prices
    first, last = (f"{date:%Y-%m-%d}" for date in prices.index[[0, -1]])
    body = {
        "config": config and asdict(replace(config, end=last, out=None)),
        "prices": _Prices(list(prices.columns), first, last, digest_prices(prices)),
        "inputs": _fingerprints(result),
        "delays": _delays(result),
        "first_trade": f"{result.dates[0]:%Y-%m-%d}",
        "context": repr(result.engine.context),
        "delisting_loss": result.engine.options.delisting_loss,
        "strategies": {name: repr(strategy) for name, strategy in result.strategies.items()},
        "failures": result.failures,
        "versions": {"python": platform.python_version()} | {x: version(x) for x in _LIBRARIES},
    }
    return stored_json("run", VERSION, body, checked=False)


def read_settings(path: Path) -> dict[str, Any]:
    """The keys of a TOML file, or those that a run.json recorded."""
    if path.suffix.lower() != ".json":
        return anchored(read_toml(path), path.parent)
    file = read_stored(path, "run", VERSION, _RunFile)
    config = _from_version_1(file.config) if file.version == 1 else file.config
    return _from_version_2(config) if file.version < 3 else config


def _from_version_2(config: dict[str, Any]) -> dict[str, Any]:
    """Nothing looked past the next period, and a learner could hold settings that did nothing."""
    settings = dict(config.get("settings", {}))
    for name in dict.fromkeys([*config.get("strategies", ()), *settings]):
        own = settings.get(name, {})
        if (kind := own.get("strategy", name)) == "neutral":
            settings[name] = own | {"patient": False}
        elif kind in ("carvi", "caac") and own.get("menu") is None:
            kept = {k: v for k, v in own.items() if k not in ("learner", "menu", "steps")}
            # With no steps it learned nothing, and so was neutral.
            untrained = {k: own[k] for k in own if k == "risk_floor"} | {"patient": False}
            settings[name] = (
                untrained | {"strategy": "neutral"}
                if own.get("steps") == 0
                else kept | {"strategy": "regression"}
            )
        elif kind == "carvi" and "learner" in own:
            learner = {k: v for k, v in own["learner"].items() if k != "epsilon"}
            settings[name] = own | {"learner": learner}
    return config | {"settings": settings}


def _from_version_1(config: dict[str, Any]) -> dict[str, Any]:
    """Its learners all had a menu, it took large moves as real, and 1 stood for no limit."""
    settings = dict(config.get("settings", {}))
    for name in config.get("strategies", ()):
        if (own := settings.get(name, {})).get("strategy", name) in ("carvi", "caac"):
            settings[name] = {"menu": {}} | own
    mandate = {k: v for k, v in config.get("mandate", {}).items() if (k, v) != ("max_turnover", 1)}
    kept = {k: v for k, v in config.items() if (k, v) != ("max_weight", 1)}
    return kept | {"settings": settings, "mandate": mandate, "splits": "real"}


def _regressions(result: Record) -> list[str]:
    found = (name for name, each in result.strategies.items() if isinstance(each, Regression))
    return [name for name in found if name != "regression"]


def changes_since(path: Path | None, result: Record) -> list[str]:
    """Sentences on how a repeated run differs from the run.json that it was made from."""
    if path is None or path.suffix.lower() != ".json":
        return []
    file, notes = read_stored(path, "run", VERSION, _RunFile), []
    if file.prices.sha256 != digest_prices(result.engine.history.market.prices):
        notes.append(f"These prices differ from those that {path.name} recorded.")
    now = _fingerprints(result)
    then = now if file.inputs is None else file.inputs
    if changed := [name for name in now | then if now.get(name) != then.get(name)]:
        notes.append(
            f"These inputs differ from those that {path.name} recorded: {listed(changed)}."
        )
    if changed := [k for k, x in _delays(result).items() if file.delays.get(k, x) != x]:
        notes.append(
            f"These signals' delays differ from those that {path.name} recorded: {listed(changed)}."
        )
    if file.version == 2 and (then_learners := _regressions(result)):
        notes.append(
            f"The learners in {path.name} looked one period ahead, so they are repeated as the "
            f"regression: {listed(then_learners)}."
        )
    if (earlier := file.versions.get("ratiorl")) != version("ratiorl"):
        notes.append(f"{path.name} was made by ratiorl {earlier}, whose results may differ.")
    return notes
