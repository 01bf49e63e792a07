"""The markets on which the look-ahead check runs a strategy again. None is ever reported."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.backtest.engine import Engine
from ratiorl.market.history import History
from ratiorl.market.rates import RiskFree
from ratiorl.terms.options import WalkOptions

CALENDAR_YEARS = 28  # after which weekdays, months and leap days repeat
_CALENDAR_DAYS = CALENDAR_YEARS * 365 + CALENDAR_YEARS // 4

Change = Callable[[Any], Any]
Rewrite = Callable[[np.ndarray, np.ndarray], Any]


def without_flows(engine: Engine) -> Engine:
    """The same run with nothing paid in or out."""
    return replace(engine, options=WalkOptions(delisting_loss=engine.options.delisting_loss))


def _with_tables(engine: Engine, to_prices: Change, to_signal: Change, **fields: Any) -> Engine:
    market = engine.history.market
    signals = {name: to_signal(table) for name, table in market.signals.items()}
    changed = replace(market, prices=to_prices(market.prices), signals=signals)
    return replace(engine, history=History.of(changed), **fields)


def _rewriting(dates: Callable[[pd.Index], np.ndarray], rewrite: Rewrite) -> Change:
    """Column by column, the values on those `dates` become `rewrite(them, the other values)`.
    Empty cells stay empty."""

    def change(table: Any) -> Any:
        values = table.to_numpy(dtype=float, copy=True)
        chosen = dates(table.index)
        for column in np.atleast_2d(values.T):
            given = ~np.isnan(column)
            if (given & chosen).any():
                column[given & chosen] = rewrite(column[given & chosen], column[given & ~chosen])
        rewritten = table.copy()
        rewritten.iloc[:] = values
        return rewritten

    return change


def noise_after(engine: Engine, row: int) -> Engine:
    """After that row, prices are a random walk, and each signal's values are shuffled."""
    date, rng = engine.history.dates[row], np.random.default_rng(0)

    def walk(later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        start = earlier[-1] if len(earlier) else later[0]
        # A price that stands still goes on doing so: the books know whether it is halted.
        moving = np.maximum.accumulate(later != start)
        return start * np.exp((moving * rng.normal(0, 0.015, len(later))).cumsum())

    after = partial(_rewriting, lambda dates: dates > date)
    return _with_tables(engine, after(walk), after(lambda later, _: rng.permutation(later)))


def noise_before(engine: Engine, row: int, high: bool) -> Engine:
    """Before that row, prices and signals were high and wild, or else low and calm."""
    date, rng = engine.history.dates[row], np.random.default_rng(0)
    drift, volatility = (2 / row, 0.05) if high else (-2 / row, 0.001)

    def walk(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        end = later[0] if len(later) else earlier[-1]
        return end * np.exp(rng.normal(drift, volatility, len(earlier)).cumsum()[::-1])

    def extreme(earlier: np.ndarray, later: np.ndarray) -> Any:
        return (np.max if high else np.min)(np.r_[earlier, later])

    before = partial(_rewriting, lambda dates: dates < date)
    return _with_tables(engine, before(walk), before(extreme))


def starting_at(engine: Engine, row: int) -> Engine:
    """The same trades, with the prices and signals before that row left out."""
    date = engine.history.dates[row]

    def cut(table: Any) -> Any:
        return table.loc[date:] if table.loc[date:].notna().to_numpy().any() else table

    return _with_tables(engine, cut, cut, trade_rows=engine.trade_rows - row)


def calendar_moved(engine: Engine) -> Engine:
    """Everything dated happens 28 years later."""
    market = engine.history.market.moved(CALENDAR_YEARS)
    rate, benchmark, days = engine.context.risk_free, engine.context.benchmark, _CALENDAR_DAYS
    if isinstance(rate, RiskFree) and rate.rate is None:
        holes = tuple((start + days, end + days) for start, end in rate.holes)
        rate = replace(rate, days=rate.days + days, holes=holes)
    if benchmark is not None:
        benchmark = replace(benchmark, days=benchmark.days + days, start=benchmark.start + days)
    context = replace(engine.context, risk_free=rate, benchmark=benchmark)
    return replace(engine, history=History.of(market), context=context)
