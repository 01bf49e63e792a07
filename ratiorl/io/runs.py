"""run.json: all that is needed to repeat a backtest."""

import platform
from importlib.metadata import version
from pathlib import Path

import msgspec

from ratiorl.backtest.result import Comparison
from ratiorl.io.codec import digest_prices
from ratiorl.io.config import RUN_VERSION, Config
from ratiorl.io.stored import read_stored, stored_json

_LIBRARIES = ("ratiorl", "numpy", "pandas", "numba", "cvxpy", "highspy")


class _Prices(msgspec.Struct):
    assets: list[str]
    first_date: str
    last_date: str
    sha256: str


class _Run(msgspec.Struct):
    prices: _Prices


def run_json(result: Comparison, config: Config | None) -> bytes:
    """Without `config`, the run came through the API, and its caller has the script."""
    prices = result.engine.history.frame()
    first, last = (f"{date:%Y-%m-%d}" for date in prices.index[[0, -1]])
    body = {
        "config": config and msgspec.structs.replace(config, end=last, out=None),
        "prices": _Prices(list(prices.columns), first, last, digest_prices(prices)),
        "first_trade": f"{result.dates[0]:%Y-%m-%d}",
        "context": repr(result.engine.context),
        "delisting_loss": result.engine.delisting_loss,
        "strategies": {name: repr(strategy) for name, strategy in result.strategies.items()},
        "failures": result.failures,
        "versions": {"python": platform.python_version()} | {x: version(x) for x in _LIBRARIES},
    }
    return stored_json("run", RUN_VERSION, body)


def recorded_digest(path: Path) -> str:
    return read_stored(path, "run", RUN_VERSION, _Run).prices.sha256
