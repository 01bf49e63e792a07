"""Reading a study: a TOML grid of backtests."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ratiorl.errors import InputError, listed
from ratiorl.io.config import DEEPEST_KEY, Config, anchored, as_config, invalid, merged, read_toml
from ratiorl.io.source import Inputs, Source
from ratiorl.io.store.codec import digest, digest_prices, encode
from ratiorl.market.data import Market
from ratiorl.market.odd_moves import likely_splits
from ratiorl.studies.trials import Cell, Study, Trial, code_digest

MAX_CELLS = 5000
_DATA_KEYS = (*(each.name for each in fields(Source)), "assets", "benchmark")


class _Axes(msgspec.Struct):
    seeds: Annotated[list[int], msgspec.Meta(min_length=1)] | None = None
    grid: dict[str, Any] = {}
    markets: dict[str, dict[str, Any]] = {}


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value:
            yield prefix + key, value
        else:
            raise InputError(f"grid.{prefix}{key} must be a list of the values to try.")


def read_study(path: Path) -> Study:
    """Every backtest of the study, with its data. Each source of data is read once."""
    study = Study(inputs={path})
    loaded: dict[str, tuple[Inputs, str]] = {}
    markets: dict[str, Market] = {}
    for name, variant, config in _configs(path):
        source = repr([getattr(config, key) for key in _DATA_KEYS])
        if source not in loaded:
            inputs = config.load()
            loaded[source] = inputs, _digest_market(inputs.market)
        inputs, data = loaded[source]
        market = markets.setdefault(data, inputs.market)
        options = config.options(inputs)
        seedless = digest([code_digest(), data, encode(options | {"seed": 0})])
        trials = {}
        for label, strategy in config.build_strategies().items():
            seed = 0 if strategy.baseline else config.seed
            key = digest([seedless, seed, encode(strategy)])[:24]
            trials[label] = Trial(key, label, name, market, strategy, options | {"seed": seed})
        study.cells.append(Cell(name, variant, config.seed, trials))
        study.notes |= dict.fromkeys(inputs.notes)
        study.inputs.update(config.input_files())
        study.out = config.out
    return study


def _digest_market(market: Market) -> str:
    tables = {name: digest_prices(table) for name, table in market.tables().items()}
    # The same numbers may stop a run or not, by whether their source vouches for their splits.
    return digest([tables, list(tables), repr(market.delay), len(likely_splits(market.prices))])


def _configs(path: Path) -> Iterator[tuple[str, str, Config]]:
    """The config of each market, grid point and seed, with the names of the first two."""
    shared = read_toml(path)
    try:
        axes = msgspec.convert(
            {k: shared.pop(k) for k in _Axes.__struct_fields__ if k in shared}, _Axes
        )
    except msgspec.ValidationError as error:
        raise invalid(path, error) from error
    grid, markets = dict(_flattened(axes.grid)), axes.markets or {"market": {}}
    if any(key.count(".") > DEEPEST_KEY for key in grid):
        raise InputError(f"{path} nests its keys over {DEEPEST_KEY} deep, which no setting does.")
    if len(markets) * prod(map(len, grid.values())) * len(axes.seeds or [0]) > MAX_CELLS:
        raise InputError(f"{path} has over {MAX_CELLS:,} backtests. Try fewer values.")
    if clash := [key for key in grid for market in markets.values() if key in market]:
        raise InputError(f"{path} sets {clash[0]} both in the grid and in a market. Keep one.")
    if isinstance(shared.get("seed"), list):
        raise InputError(f"In {path}: a list of seeds goes under seeds, not seed.")
    seeds = [{"seed": seed} for seed in dict.fromkeys(axes.seeds or [])] or [{}]
    for name, point, seed in product(markets, product(*grid.values()), seeds):
        values = merged(shared, markets[name]) | seed
        for key, value in zip(grid, point, strict=True):
            values = merged(values, _nested(key, value))
        where = f"{path} (market {name})" if axes.markets else str(path)
        config = as_config(anchored(values, path.parent), where)
        if config.verdict != "omega" or config.factors:
            raise InputError(f"{where} sets verdict or factors, which only a backtest can use.")
        if unused := config.settings.keys() - set(config.strategies):
            raise InputError(
                f"{where} has settings for {listed(unused)}, which is not in strategies."
            )
        yield name, ", ".join(f"{k}={value}" for k, value in zip(grid, point, strict=True)), config


def _nested(key: str, value: Any) -> dict[str, Any]:
    # Under a name of the user's own, a table is several settings that vary together.
    if isinstance(value, dict) and key.split(".")[0] not in Config.__dataclass_fields__:
        return value
    for part in reversed(key.split(".")):
        value = {part: value}
    return value
