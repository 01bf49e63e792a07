"""Backtesting several strategies side by side."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from ratiorl.backtest.engine import Engine, StrategyError
from ratiorl.backtest.result import Comparison
from ratiorl.errors import InputError, listed
from ratiorl.market.anomalies import cash_like_assets
from ratiorl.market.history import History
from ratiorl.market.spacing import check_spacing
from ratiorl.portfolio.catalogue import DEFAULT_STRATEGIES, build_all
from ratiorl.portfolio.external import as_built_in
from ratiorl.portfolio.strategy import BuiltIn, Strategy
from ratiorl.trading.context import Context
from ratiorl.trading.schedule import trade_rows

# Told what is being worked on, and how many steps of how many are done.
Progress = Callable[[str, int, int], object]


def compare(
    prices: pd.DataFrame,
    strategies: Mapping[str, Strategy] | None = None,
    *,
    warmup: int | None = None,
    start: Any = None,
    delisting_loss: float = 0.0,
    offset: int = 0,
    progress: Progress | None = None,
    **terms: Any,
) -> Comparison:
    """Walk each strategy forward through `prices`, with one calendar and one ledger for all.

    `terms` are the fields of `Context`: rebalance="monthly", fee_bps=10, lag=1, threshold,
    risk_free, max_weight, mandate, min_exposure, trade_share and seed=0. Trading begins after
    `warmup` rows (by default four years), or on the date `start`; `offset` moves every trade that
    many rows into its period. A strategy that fails is named in a warning and in `.failures`.
    """
    engine = prepare(prices, warmup, start, delisting_loss, offset, **terms)
    chosen = check_strategies(strategies, engine)
    result = walk_all(engine, chosen, progress)
    for failure in result.failures.values():
        warnings.warn(f"{failure} The other strategies' results are kept.", stacklevel=2)
    return result


def prepare(
    prices: pd.DataFrame,
    warmup: int | None = None,
    start: Any = None,
    delisting_loss: float = 0.0,
    offset: int = 0,
    **terms: Any,
) -> Engine:
    """An engine for these prices and options, all checked before any work is done."""
    known = [each.name for each in fields(Context)]
    if unknown := terms.keys() - set(known):
        raise InputError(
            f"There is no option {listed(unknown)}. The terms are {', '.join(known)}; "
            "slice or read the prices before you pass them."
        )
    context, history = Context(**terms), History.of(prices)
    rows = trade_rows(history.dates, context, warmup, start, offset)
    check_spacing(history, rows[0], "--start or --end")
    context.fee_rates(history.assets)
    refuse_cash_without_rate(history, context)
    context.cash_returns(history.dates[rows[0] :])  # Refuses dates that the rate does not cover.
    return Engine(history, context, rows, delisting_loss)


def walk_all(
    engine: Engine, strategies: Mapping[str, BuiltIn], progress: Progress | None = None
) -> Comparison:
    runs, errors = {}, {}
    done, total = 0, len(strategies) * len(engine.trade_rows)

    def advance(name: str) -> None:
        nonlocal done
        done += 1
        if progress:
            progress(name, done, total)

    # Threaded linear algebra sums in another order, and is slower at these sizes.
    with threadpool_limits(1):
        for name, strategy in strategies.items():
            try:
                runs[name] = engine.walk(name, strategy, partial(advance, name))
            except StrategyError as error:
                errors[name] = error
    if not runs:
        raise next(iter(errors.values()))
    return Comparison(engine, runs, {name: str(error) for name, error in errors.items()})


def check_strategies(
    strategies: Mapping[str, Strategy] | None, engine: Engine
) -> dict[str, BuiltIn]:
    if strategies is None:
        strategies = build_all(DEFAULT_STRATEGIES, {})
    if not isinstance(strategies, Mapping) or not strategies:
        raise InputError('Give the strategies as a dict, such as {"equal": rr.EqualWeight()}.')
    chosen = {str(name): as_built_in(name, strategy) for name, strategy in strategies.items()}
    for strategy in chosen.values():
        strategy.check(engine.history.assets, engine.context)
    return chosen


def refuse_cash_without_rate(history: History, context: Context) -> None:
    if context.threshold is not None or context.risk_free is not None:
        return
    # A constant price earns nothing, so it cannot inflate Omega.
    if cash_like := cash_like_assets(history.frame().loc[:, history.returns.any(axis=0)]):
        raise InputError(
            f"{listed(cash_like)} behaves like cash: it hardly ever loses, so Omega at a zero "
            "threshold would be meaningless. Give --risk-free (a rate or a file) or --threshold; "
            "in Python, risk_free= or threshold=."
        )
