"""Backtesting several strategies side by side."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.backtest.engine import Engine, Run, StrategyError
from ratiorl.backtest.forking import in_fork
from ratiorl.backtest.preparation import check_strategies, prepare
from ratiorl.backtest.result import Comparison
from ratiorl.checks import check_count
from ratiorl.errors import InputError
from ratiorl.market.data import Market
from ratiorl.market.odd_moves import likely_splits
from ratiorl.market.splits import SPLITS_MATTER, with_splits
from ratiorl.stats.metrics import growth_rate
from ratiorl.strategies.protocol import BuiltIn, one_thread
from ratiorl.terms.options import TermOptions, WalkOptions, takes_options

# Told what is being worked on, and how many steps of how many are done.
Progress = Callable[[str, int, int], object]

_USUAL_MOVES = 12  # With fewer rows, nothing shows what size of move is unusual.


class StrategyFailed(UserWarning):
    """One strategy of a comparison failed, and the others' results are kept."""


@takes_options(TermOptions, WalkOptions)
def compare(
    prices: pd.DataFrame | Market,
    strategies: Mapping[str, Any] | None = None,
    *,
    progress: Progress | None = None,
    cores: int = 1,
    **options: Any,
) -> Comparison:
    """Walk each strategy forward through the prices, with one calendar and one ledger for all.

    A strategy that fails is named in a warning and in the result's `failures`.

    prices: Adjusted closes by date and asset, or an `rr.Market`.
    strategies: Strategies by name: ours, your classes or your functions. None runs the default set.
    progress: A function that is told the stage, the steps done and their total.
    cores: With 2 or more, on Linux, the baselines run in a second process. Results are the same.
    {options}

    Example:
    >>> strategies = {"calm": rr.MinVariance(), "even": rr.EqualWeight()}
    >>> result = rr.compare(rr.sample_prices(), strategies, start="2015-01-01", fee_bps=5)
    >>> table = result.summary()
    """
    engine = prepare(prices, **options)
    result = backtest(engine, check_strategies(strategies, engine), progress, cores)
    for failure in result.failures.values():
        warnings.warn(f"{failure} The other strategies' results are kept.", StrategyFailed, 2)
    return result


def backtest(
    engine: Engine,
    strategies: Mapping[str, BuiltIn],
    progress: Progress | None = None,
    cores: int = 1,
) -> Comparison:
    """`walk_all`, refused if the result rests on what may be an unadjusted split."""
    check_count("cores", cores)
    result = walk_all(engine, strategies, progress, cores)
    if engine.options.splits is None:
        _refuse_splits_that_matter(engine, result.runs, result.years)
    return result


def walk_all(
    engine: Engine,
    strategies: Mapping[str, BuiltIn],
    progress: Progress | None = None,
    cores: int = 1,
) -> Comparison:
    # The learners and their controls share much of their work. The other baselines share none.
    others = [k for k, x in strategies.items() if x.baseline and not x.as_control]
    # On a first run, the simplest go first, and have the ledger compiled when the learners need it.
    others.sort(key=lambda name: strategies[name].hurdle_rows)
    apart = cores > 1 and 0 < len(others) < len(strategies)
    own = [name for name in strategies if not apart or name not in others]
    done, total = 0, len(own) * len(engine.trade_rows)

    def advance(name: str) -> None:
        nonlocal done
        done += 1
        if progress:
            progress(name, done, total)

    def walk(names: list[str], tell: Callable[[str], None]) -> dict[str, Run | StrategyError]:
        outcomes: dict[str, Run | StrategyError] = {}
        for name in names:
            try:
                outcomes[name] = engine.walk(name, strategies[name], partial(tell, name))
            except StrategyError as error:
                outcomes[name] = error
        return outcomes

    with one_thread(), in_fork(partial(walk, others * apart, lambda name: None), apart) as wait:
        found = walk(own, advance) | wait()
    runs = {name: run for name in strategies if isinstance(run := found[name], Run)}
    errors = {name: error for name in strategies if isinstance(error := found[name], StrategyError)}
    if not runs:
        raise next(iter(errors.values()))
    return Comparison(engine, runs, {name: str(error) for name, error in errors.items()})


def _refuse_splits_that_matter(engine: Engine, runs: Mapping[str, Run], years: float) -> None:
    """Real crashes look like splits, so ask only if the same orders earn otherwise without them."""
    history, first = engine.history, int(engine.trade_rows[0])
    benchmark = engine.context.benchmark
    every = likely_splits(history.prices) + (benchmark.likely_splits() if benchmark else [])
    splits = [move for move in every if history.dates[first] < move.date <= history.dates[-1]]
    if not splits or history.length < _USUAL_MOVES:
        return
    context = replace(engine.context, benchmark=benchmark and benchmark.adjusted())
    restated = replace(engine, history=with_splits(history, "adjust"), context=context)
    pairs = {name: (run.books.returns, restated.rebook(run).returns) for name, run in runs.items()}
    if engine.context.benchmark is not None:
        given, other = (
            e.context.benchmark_returns(e.history, first)[1:] for e in (engine, restated)
        )
        pairs["the benchmark"] = given, other
    for name, (given, other) in pairs.items():
        before, after = growth_rate(np.c_[given, other], years)
        if abs(after - before) > SPLITS_MATTER:
            gaps = pd.Series(np.abs(other - given), history.dates[first + 1 :])
            move = max(splits, key=lambda each: gaps[each.date :].iloc[0])
            others = f" and {len(splits) - 1} more like it" if len(splits) > 1 else ""
            raise InputError(
                f"{move.asset} on {move.date:%Y-%m-%d} went from {move.detail}. Without that "
                f"move{others}, {name} grows {after:.1%} a year, not {before:.1%}. Say which is "
                'right: --splits adjust or --splits real (in Python, splits="adjust" or "real").'
            )
