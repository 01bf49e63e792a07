"""Everything that can be refused before a run is refused here."""

from collections.abc import Mapping
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.backtest.engine import Engine
from ratiorl.backtest.line_up import default_strategies
from ratiorl.errors import InputError, listed
from ratiorl.market import liquidity
from ratiorl.market.data import Market
from ratiorl.market.dates import GRACE_DAYS, day_numbers, out_of_step, usual_gap
from ratiorl.market.history import History
from ratiorl.market.non_prices import check_assets
from ratiorl.market.odd_moves import CALM, cash_like_assets
from ratiorl.market.spacing import check_spacing
from ratiorl.market.splits import with_splits
from ratiorl.optimise.risk_model import risk_rows
from ratiorl.strategies.external import as_built_in
from ratiorl.strategies.protocol import BuiltIn
from ratiorl.terms.calendar import trade_rows
from ratiorl.terms.checking import check_options
from ratiorl.terms.context import Context
from ratiorl.terms.options import WalkOptions


def prepare(prices: pd.DataFrame | Market | History, **options: Any) -> Engine:
    """An engine for this market and these options of `compare`.

    Engines made from one `History` share what their strategies work out from it.
    """
    context, walk = _split_options(options)
    history = _history(prices, walk.splits)
    if walk.offset and walk.offset >= (holding := context.holding_rows(history.dates)):
        raise InputError(
            f"offset must be under {holding}, the rows in a {context.rebalance} period."
        )
    rows = trade_rows(history.dates, context.rebalance, context.lag, walk)
    first = int(rows[0])
    if context.benchmark is not None:
        calendar = {"offset": walk.offset, "start": int(history.days[first])}
        benchmark = context.benchmark.adjusted() if walk.splits == "adjust" else context.benchmark
        context = replace(context, benchmark=replace(benchmark, **calendar))
        _check_in_step(history, context, first)
        decided = history.until(first - context.lag)
        if context.index_terms and not benchmark.weights_on(decided).any():
            context.benchmark_returns(history, decided.length - 1 - risk_rows(decided))
    check_spacing(history, first, "--start or --end")
    context.fee_rates(history.assets)
    refuse_cash_without_rate(history, context)
    context.cash_returns(history.dates[first:])  # Refuses dates that the rate does not cover.
    engine = Engine(history, context, rows, walk)
    if engine.flows.any() and context.capital is None:
        raise InputError("Deposits and withdrawals need a starting amount: give --capital.")
    _check_tables(history, context, first)
    return engine


def prepare_fit(
    prices: pd.DataFrame | Market, strategy: BuiltIn, context: Context, splits: str | None
) -> History:
    """The history for one fit on all the prices, checked as a backtest's would be."""
    history = _history(prices, splits)
    last = history.length - 1
    check_spacing(history, last - history.rows_in(365))
    refuse_cash_without_rate(history, context)
    strategy.check(history.assets, context)
    strategy.check_data(history, np.array([last]))
    if context.benchmark is not None:
        context.benchmark_returns(history, last)
    return history


def _history(prices: pd.DataFrame | Market | History, splits: str | None) -> History:
    history = prices if isinstance(prices, History) else History.of(prices)
    check_assets(history.prices)
    return with_splits(history, splits)


def _split_options(options: Mapping[str, Any]) -> tuple[Context, WalkOptions]:
    terms, walk = ({each.name for each in fields(kind)} for kind in (Context, WalkOptions))
    for name in sorted(options.keys() - terms - walk):
        hint = "Slice or read the prices before you pass them. help(rr.compare) lists the options."
        if name in {each.name for each in fields(Market)}:
            hint = f"It belongs to the data: pass rr.Market(prices, {name}=...) as the prices."
        elif close := get_close_matches(name, terms | walk, 1):
            hint = f"Did you mean {close[0]}?"
        raise InputError(f"There is no option {name}. {hint}")
    walking = WalkOptions(**{name: options[name] for name in options.keys() & walk})
    check_options(walking, WalkOptions)
    return Context(**{name: options[name] for name in options.keys() & terms}), walking


def _check_in_step(history: History, context: Context, first: int) -> None:
    """Refuse a benchmark that lacks some dates, or whose periods are a row off the assets'."""
    returns, benchmark = context.benchmark_returns(history, first)[1:], context.benchmark
    if not benchmark.levels.size or usual_gap(history.days) < 5:
        return
    if row := out_of_step(returns, history.returns[first + 1 :].mean(axis=1)):
        raise InputError(
            f"The benchmark ({benchmark.name}) moves with the assets' {row} row, not their own, "
            "so the two tables date their periods differently. Date each row of both by the day "
            "of its closing price."
        )


def _check_tables(history: History, context: Context, first: int) -> None:
    """The members, spreads and volumes must cover the dates of trading."""
    market, decided = history.market, first - context.lag
    if market.members is not None and not history.member[decided].any():
        raise InputError(
            f"No asset is a member on {history.dates[decided]:%Y-%m-%d}, the first decision. The "
            f"members start on {market.members.index[0]:%Y-%m-%d}: start later, with --start."
        )
    for name, table in [
        ("spreads", market.spreads),
        ("volumes", market.volumes if context.capital else None),
    ]:
        if table is None:
            continue
        days = day_numbers(table.dropna(how="all").index)
        if name == "volumes" and not 0.4 < usual_gap(days) / usual_gap(history.days) < 2.5:
            raise InputError("The volumes and the prices must have the same frequency.")
        if len(days) > 1 and history.days[-1] - days[-1] > max(GRACE_DAYS, 2.5 * usual_gap(days)):
            raise InputError(
                f"The {name} end on {days[-1].astype('M8[D]')}, before the prices do. Give later "
                "ones, or stop there with --end."
            )
        known = liquidity.as_of(
            table.where(table > 0) if name == "volumes" else table, market.prices
        )
        if (lacking := np.argwhere(np.isnan(known[first:]) & history.investable[first:])).size:
            raise InputError(
                f"The {name} have no value for {history.assets[lacking[0, 1]]} by "
                f"{history.dates[first + lacking[0, 0]]:%Y-%m-%d}, when it could be traded. Add "
                "them, leave the asset out, or start later."
            )


def check_strategies(strategies: Mapping[str, Any] | None, engine: Engine) -> dict[str, BuiltIn]:
    strategies = default_strategies() if strategies is None else strategies
    if not isinstance(strategies, Mapping) or not strategies:
        raise InputError('Give the strategies as a dict, such as {"equal": rr.EqualWeight()}.')
    chosen = {str(name): as_built_in(name, strategy) for name, strategy in strategies.items()}
    history, context = engine.history, engine.context
    if "benchmark" in chosen and context.benchmark is not None:
        raise InputError("The name benchmark is taken by the run's own. Rename the strategy.")
    rows = engine.trade_rows - context.lag
    for name, strategy in chosen.items():
        strategy.check(history.assets, context)
        try:
            strategy.check_data(history, rows)
            if (back := strategy.hurdle_rows) == np.inf and context.window:
                back = context.window - 1
            if back:
                context.cash_returns(history.dates[(first := int(max(rows[0] - back, 0))) :])
                context.omega_hurdle(history, first)
        except InputError as error:
            raise InputError(f"{name} cannot run on this data. {error}") from error
    return chosen


def refuse_cash_without_rate(history: History, context: Context) -> None:
    if context.threshold is not None or context.risk_free is not None:
        return
    # Only an asset that moves little can be like cash. A constant price earns nothing.
    squares = np.einsum("ti,ti->i", history.returns, history.returns)
    years = history.years @ history.alive
    calm = (squares > 0) & (squares < (3 * CALM) ** 2 * years)
    if calm.any() and (cash_like := cash_like_assets(history.prices.loc[:, calm])):
        raise InputError(
            f"{listed(cash_like)} behaves like cash: its gains are mostly interest, so Omega at a "
            "zero threshold would be meaningless. Give --risk-free (a rate or a file) or "
            "--threshold; in Python, risk_free= or threshold=."
        )
