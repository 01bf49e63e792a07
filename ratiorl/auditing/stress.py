"""A backtest's result under other seeds, rebalance days, periods, costs and lags."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.auditing.altered import without_flows
from ratiorl.auditing.look_ahead import copy_of
from ratiorl.backtest.compare import walk_all
from ratiorl.backtest.engine import Engine, StrategyError
from ratiorl.backtest.result import Comparison
from ratiorl.backtest.verdict import BENCHMARK, comparisons
from ratiorl.stats import metrics
from ratiorl.strategies.protocol import BuiltIn
from ratiorl.terms.calendar import period_starts
from ratiorl.terms.options import MAX_FEE_BPS

SEEDS = 5
SUB_PERIODS = 4
EXTRA_LAGS = (0, 1, 2, 5, 10)
FEES_BPS = (0, 10, 30, 100, 300, MAX_FEE_BPS)
CAPITALS = (1.0, 1e4, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12)
RANGE, BREAKING_EVEN = "range", "an Omega of 1"


def copies(strategies: Mapping[str, BuiltIn]) -> dict[str, BuiltIn]:
    return {name: copy_of(strategy) for name, strategy in strategies.items()}


def _on_terms(engine: Engine, **terms: Any) -> Engine:
    return replace(engine, context=replace(engine.context, **terms))


def _spread(rows: dict[Any, pd.Series], name: str) -> pd.DataFrame:
    table = pd.DataFrame(rows).T
    table.loc[RANGE] = table.max(skipna=False) - table.min()
    return table.rename_axis(index=name, columns=None)


def _walk_again(engine: Engine, strategies: Mapping[str, BuiltIn]) -> Comparison | None:
    """None if no strategy can run on these terms, as one that looks up its own dates cannot."""
    try:
        return walk_all(engine, copies(strategies)) if strategies else None
    except StrategyError:
        return None


def _measure(result: Comparison | None, measure: str, names: Iterable[str]) -> pd.Series:
    found = result.summary()[measure] if result else pd.Series(dtype=float)
    return found.reindex(list(names))


def seeds(unused: Mapping[str, BuiltIn], result: Comparison) -> pd.DataFrame:
    seeded = {name: each for name, each in unused.items() if not each.baseline}
    if not seeded:
        return pd.DataFrame()
    first, random = result.engine.context.seed, dict(seeded)
    rows = {first: _measure(result, "omega", seeded)}
    for seed in range(first + 1, first + SEEDS):
        again = _walk_again(_on_terms(result.engine, seed=seed), random)
        rows[seed] = rows[first].mask(rows[first].index.isin(list(random)), np.nan)
        rows[seed].update(_measure(again, "omega", random))
        for name, run in again.runs.items() if again and seed == first + 1 else ():
            if np.array_equal(run.targets, result.runs[name].targets):
                del random[name]  # It does not use the seed.
    return _spread(rows, "seed")


def rebalance_days(unused: Mapping[str, BuiltIn], result: Comparison) -> pd.DataFrame:
    engine = result.engine
    dates, first = engine.history.dates, engine.trade_rows[0]
    holding = engine.context.holding_rows(dates)
    if holding == 1:
        return pd.DataFrame()
    runs = {}
    for offset in sorted({holding * quarter // 4 for quarter in range(4)}):
        later = period_starts(dates, engine.context.rebalance) + offset
        rows = np.r_[first, later[(later > first) & (later < len(dates))]]
        same = np.array_equal(rows, engine.trade_rows)
        runs[offset] = result if same else _walk_again(replace(engine, trade_rows=rows), unused)
    tables = {
        measure: _spread({day: _measure(run, measure, unused) for day, run in runs.items()}, "day")
        for measure in ("omega", "growth_rate")
    }
    return pd.concat(tables, names=["measure"])


def sub_periods(result: Comparison) -> pd.DataFrame:
    excess = result.with_benchmark(excess=True)
    parts = [excess.iloc[rows] for rows in np.array_split(np.arange(len(excess)), SUB_PERIODS)]
    rows = {
        f"{part.index[0]:%Y-%m-%d} to {part.index[-1]:%Y-%m-%d}": metrics.omega(part.to_numpy())
        for part in parts
        if len(part)
    }
    table = pd.DataFrame(rows, excess.columns).T.rename_axis("period")
    if result.engine.context.relative:
        table[BENCHMARK] = 1.0
    table[list(result.ruined)] = np.nan
    return table


def _rebooked_omega(result: Comparison, engine: Engine, name: str) -> float:
    """A strategy that is ruined, in the run or on these terms, has none."""
    books = engine.rebook(result.runs[name])
    ruined = name in result.ruined or books.returns.min() <= -1
    return np.nan if ruined else float(metrics.omega(engine.excess(books)))


def _break_even(
    result: Comparison, column: str, engine_at: Callable[[float], Engine], levels: Sequence[float]
) -> pd.DataFrame:
    """The level of a cost at which each lead in Omega is gone, when the same orders are rebooked.
    It is 0 if there is no lead at the first of `levels`, and inf if there is one at the last.
    A cost that ruins a strategy leaves it no lead. One that the run itself ruined is not compared.
    """
    from scipy.optimize import brentq

    @cache
    def omega(level: float, name: str | None) -> float:
        if name is None:
            return 1.0
        if name not in result.runs:  # The benchmark pays no costs.
            return result.summary().omega[name]
        return _rebooked_omega(result, engine_at(level), name)

    def lead(name: str, baseline: str | None, level: float) -> float:
        ours, theirs = np.nan_to_num([omega(level, name), omega(level, baseline)], posinf=1e9)
        return float(ours - theirs) if ours else -1.0

    def crossing(lead_at: Callable[[float], float]) -> float:
        # The lead need not fall steadily, so bracket its first crossing.
        gone = next((k for k, level in enumerate(levels) if lead_at(level) <= 0), None)
        if not gone:
            return np.inf if gone is None else 0.0
        return brentq(lead_at, levels[gone - 1], levels[gone], xtol=0.01, rtol=1e-4)

    pairs: list[tuple[str, str | None]] = [
        *comparisons(result.strategies, result.benchmark_returns is not None)
    ]
    pairs += [(name, None) for name in result.runs]
    rows = [
        (
            a,
            b or BREAKING_EVEN,
            np.nan if result.ruined.keys() & {a, b} else crossing(partial(lead, a, b)),
        )
        for a, b in pairs
    ]
    return pd.DataFrame(rows, columns=["strategy", "over", column]).set_index(["strategy", "over"])


def break_even_fees(result: Comparison) -> pd.DataFrame:
    engine, one_fee = result.engine, replace(result.engine.context.mandate, fee_bps={})
    return _break_even(
        result, "fee_bps", lambda fee: _on_terms(engine, fee_bps=fee, mandate=one_fee), FEES_BPS
    )


def capacity(result: Comparison) -> pd.DataFrame:
    engine = without_flows(result.engine)
    if engine.history.market.volumes is None or not engine.context.impact:
        return pd.DataFrame()
    return _break_even(result, "capital", lambda money: _on_terms(engine, capital=money), CAPITALS)


def lags(result: Comparison) -> pd.DataFrame:
    engine, rows = result.engine, {}
    for extra in EXTRA_LAGS:
        if engine.trade_rows[0] + extra < engine.history.length - 1:
            late = replace(engine, trade_rows=engine.trade_rows + extra)
            rows[engine.context.lag + extra] = [
                _rebooked_omega(result, late, name) for name in result.runs
            ]
    return pd.DataFrame(rows, list(result.runs)).T.rename_axis("lag")
