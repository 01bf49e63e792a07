"""A study: a TOML grid of backtests, and a folder that remembers the finished trials."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any

import joblib
import msgspec
import pandas as pd

from ratiorl.backtest.compare import Progress
from ratiorl.backtest.preparation import check_strategies, prepare
from ratiorl.backtest.trials import Cell, Trial, run_trial
from ratiorl.errors import InputError, RatioRLError, listed
from ratiorl.io.atomic import write_files
from ratiorl.io.codec import digest, digest_prices, encode
from ratiorl.io.config import Config, anchored, as_config, invalid, merged, read_toml
from ratiorl.io.source import Inputs, Source

MAX_CELLS = 5000


class _Axes(msgspec.Struct):
    seeds: Annotated[list[int], msgspec.Meta(min_length=1)] | None = None
    grid: dict[str, Any] = {}
    markets: dict[str, dict[str, Any]] = {}


@dataclass
class Study:
    """Trials are keyed by their prices, strategy and options, so that equal ones are run once."""

    cells: list[Cell] = field(default_factory=list)
    trials: dict[str, tuple[str, Trial]] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    out: str | None = None


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value:
            yield prefix + key, value
        else:
            raise InputError(f"grid.{prefix}{key} must be a list of the values to try.")


def read_study(path: Path) -> Study:
    """Read and check every backtest of the study, before any is run."""
    shared = read_toml(path)
    try:
        axes = msgspec.convert(
            {k: shared.pop(k) for k in _Axes.__struct_fields__ if k in shared}, _Axes
        )
    except msgspec.ValidationError as error:
        raise invalid(path, error) from error
    grid, markets = dict(_flattened(axes.grid)), axes.markets or {"market": {}}
    if len(markets) * prod(map(len, grid.values())) * len(axes.seeds or [0]) > MAX_CELLS:
        raise InputError(f"{path} has over {MAX_CELLS:,} backtests. Try fewer values.")
    if clash := [key for key in grid for market in markets.values() if key in market]:
        raise InputError(f"{path} sets {clash[0]} both in the grid and in a market. Keep one.")
    if isinstance(shared.get("seed"), list):
        raise InputError(f"In {path}: a list of seeds goes under seeds, not seed.")
    study, loaded = Study(), dict[str, Inputs]()
    for name, point, seed in product(
        markets, product(*grid.values()), dict.fromkeys(axes.seeds or [-1])
    ):
        values = merged(shared, markets[name]) | ({} if not axes.seeds else {"seed": seed})
        for key, value in zip(grid, point, strict=True):
            # Under a name of the user's own, a table is several settings that vary together.
            bundle = (
                isinstance(value, dict) and key.split(".")[0] not in Config.__dataclass_fields__
            )
            for part in () if bundle else reversed(key.split(".")):
                value = {part: value}
            values = merged(values, value)
        where = f"{path} (market {name})" if axes.markets else str(path)
        config = as_config(anchored(values, path.parent), where)
        if unused := config.settings.keys() - set(config.strategies):
            raise InputError(
                f"{where} has settings for {listed(unused)}, which is not in strategies."
            )
        source = repr([getattr(config, key) for key in (*Source.__dataclass_fields__, "assets")])
        market = loaded[source] = loaded.get(source) or config.load()
        options = config.options(market)
        strategies = check_strategies(config.build_strategies(), prepare(market.prices, **options))
        keys, prices = {}, digest_prices(market.prices)
        for label, strategy in strategies.items():
            terms = options | ({"seed": 0} if strategy.baseline else {})
            keys[label] = digest([version("ratiorl"), prices, encode(strategy), encode(terms)])[:24]
            trial = Trial(market.prices, strategy, terms)
            study.trials.setdefault(keys[label], (f"{label} on {name}", trial))
        variant = ", ".join(f"{key}={value}" for key, value in zip(grid, point, strict=True))
        study.cells.append(Cell(name, variant, config.seed, strategies, keys))
        study.notes |= dict.fromkeys(market.notes)
        study.out = config.out
    return study


def run_study(
    study: Study, folder: Path, jobs: int, cluster: str | None, progress: Progress
) -> tuple[dict[str, pd.DataFrame], list[str], int]:
    """Run the trials that `folder` lacks. Gives all outcomes, the failures, and how many ran."""
    paths = {key: folder / "trials" / f"{key}.parquet" for key in study.trials}
    outcomes = {key: kept for key, path in paths.items() if (kept := _kept(path)) is not None}
    waiting = [key for key in paths if key not in outcomes]
    failures: list[str] = []
    with ExitStack() as stack:
        # joblib replaces a worker whose memory has grown, as JAX makes it. No trial is lost.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        if cluster:
            stack.enter_context(_connect(cluster))
            stack.enter_context(joblib.parallel_config("dask"))
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
        progress("trials", len(outcomes), len(paths))
        for key, outcome in parallel(
            joblib.delayed(run_trial)(k, *study.trials[k]) for k in waiting
        ):
            if isinstance(outcome, str):
                failures.append(outcome)
            else:
                write_files({paths[key]: outcome.to_parquet()})
                outcomes[key] = outcome
            progress("trials", len(outcomes) + len(failures), len(paths))
    return outcomes, sorted(failures), len(waiting)


def _kept(path: Path) -> pd.DataFrame | None:
    try:
        return pd.read_parquet(path)
    except (OSError, ValueError):  # Not run yet, or damaged since: run it.
        return None


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise RatioRLError(
            '--cluster needs the extra ratiorl[cluster]. In the checkout: pip install ".[cluster]"'
        ) from error
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise RatioRLError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    if not client.nthreads():
        logging.getLogger("ratiorl").warning("The scheduler has no workers yet. Waiting for one.")
    return client
