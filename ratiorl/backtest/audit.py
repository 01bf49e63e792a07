"""How far a result depends on the seed, the calendar, the costs and the period."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.backtest import metrics
from ratiorl.backtest.compare import Progress, backtest, walk_all
from ratiorl.backtest.engine import Engine
from ratiorl.backtest.learning import learning_evidence
from ratiorl.backtest.look_ahead import LookAhead, copy_of
from ratiorl.backtest.preparation import check_strategies, prepare
from ratiorl.backtest.result import Comparison, comparisons
from ratiorl.model.menu import Menu
from ratiorl.portfolio.convex import MaxOmega
from ratiorl.portfolio.simple import Blend
from ratiorl.portfolio.strategy import BuiltIn, Strategy
from ratiorl.trading.options import MAX_FEE_BPS
from ratiorl.trading.schedule import period_starts

SEEDS = 5
SUB_PERIODS = 4
EXTRA_LAGS = (0, 1, 2, 5, 10)

# Each table's heading, and how to read it.
SECTIONS = {
    "look_ahead": (
        "Look-ahead check",
        "Later data is rewritten, and earlier weights must not change. Then the strategy is shown "
        "only noise, and must not time the real returns. A pass cannot rule out hindsight in the "
        "choice of assets or rules.",
    ),
    "seeds": ("Omega by seed", "Baselines use no randomness."),
    "rebalance_days": (
        "By rebalance day",
        "Every trade after the first is made this many rows into its period.",
    ),
    "sub_periods": ("Omega by sub-period", "Equal parts of the run."),
    "break_even_fees": (
        "The fee at which the edge vanishes",
        "The same orders, with both sides paying one fee on all assets. 0: no edge even when "
        f"trading is free. inf: still ahead at {MAX_FEE_BPS} bp.",
    ),
    "lags": ("Omega by lag", "The same decisions, filled this many rows after they were made."),
    "learning": (
        "Evidence of learning",
        "Means over the refits. gap_to_optimum: what the learner falls short of the exact solver "
        "in its own model. predicted: the model's Omega for the policy traded, to set beside "
        "realised. shuffled: the Omega realised after training on the wrong dates' regimes.",
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """A backtest, and the tables of `SECTIONS`."""

    result: Comparison
    look_ahead: pd.DataFrame
    seeds: pd.DataFrame
    rebalance_days: pd.DataFrame
    sub_periods: pd.DataFrame
    break_even_fees: pd.DataFrame
    lags: pd.DataFrame
    learning: pd.DataFrame

    @property
    def passed(self) -> bool:
        """Whether every strategy passed the look-ahead check."""
        return bool(self.look_ahead.passed.all())

    def failures(self) -> list[str]:
        failed = self.look_ahead[~self.look_ahead.passed].finding
        return [f"{name} did not pass the look-ahead check: {why}." for name, why in failed.items()]

    def sections(self) -> list[tuple[str, str, pd.DataFrame]]:
        """Heading, explanation and table as text, for each table that has rows."""
        tables = ((*words, getattr(self, name)) for name, words in SECTIONS.items())
        return [(title, how, table.map(_text)) for title, how, table in tables if len(table)]

    def __repr__(self) -> str:
        parts = [f"{title}\n{table.to_string()}" for title, _, table in self.sections()]
        return "\n\n".join([*self.failures(), repr(self.result), *parts])

    def _repr_html_(self) -> str:
        parts = [f"<h4>{title}</h4><p>{how}</p>{t.to_html()}" for title, how, t in self.sections()]
        alarms = [f"<p><b>{escape(failure)}</b></p>" for failure in self.failures()]
        return "".join([*alarms, self.result._repr_html_(), *parts])


def _text(value: Any) -> str:
    return (
        f"{value:.{4 if 0 < abs(value) < 10 else 0}f}" if isinstance(value, float) else str(value)
    )


def audit(
    prices: pd.DataFrame,
    strategies: Mapping[str, Strategy] | Strategy | None = None,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Audit:
    """Run `compare` with these options, then stress its result.

    One strategy alone is named "strategy", and set against the blend and max-Omega.
    """
    if strategies is not None and not isinstance(strategies, Mapping):
        menu = getattr(strategies, "menu", None)
        blend = Blend(menu) if isinstance(menu, Menu) else Blend()
        strategies = {"strategy": strategies, "blend": blend, "max-omega": MaxOmega()}
    engine = prepare(prices, **options)
    # Every run gets new copies: what a strategy remembers from one run is the next one's future.
    unused = check_strategies(strategies, engine)
    result = backtest(engine, _copies(unused), progress)
    unused = {name: unused[name] for name in result.runs}
    steps: list[tuple[str, Callable[[Comparison], pd.DataFrame]]] = [
        ("look-ahead", partial(_look_ahead, unused)),
        ("seeds", partial(_seeds, unused)),
        ("rebalance days", partial(_rebalance_days, unused)),
        ("sub-periods", _sub_periods),
        ("fees", _break_even_fees),
        ("lags", _lags),
        ("evidence of learning", learning_evidence),
    ]
    tables = []
    for done, (name, step) in enumerate(steps):
        if progress:
            progress(f"audit: {name}", done, len(steps))
        tables.append(step(result))
    return Audit(result, *tables)


def _copies(strategies: Mapping[str, BuiltIn]) -> dict[str, BuiltIn]:
    return {name: copy_of(strategy) for name, strategy in strategies.items()}


def _look_ahead(unused: Mapping[str, BuiltIn], result: Comparison) -> pd.DataFrame:
    test = LookAhead(result.engine)
    found = [test.check(name, strategy) for name, strategy in unused.items()]
    found += [
        (False, f"it could not be checked, since {why.rstrip('.')}")
        for why in result.failures.values()
    ]
    names = pd.Index([*unused, *result.failures], name="strategy")
    return pd.DataFrame(found, names, ["passed", "finding"])


def _on_terms(engine: Engine, **terms: Any) -> Engine:
    return replace(engine, context=replace(engine.context, **terms))


def _spread(rows: dict[Any, pd.Series], name: str) -> pd.DataFrame:
    table = pd.DataFrame(rows).T
    table.loc["range"] = table.max() - table.min()
    return table.rename_axis(index=name, columns=None)


def _seeds(unused: Mapping[str, BuiltIn], result: Comparison) -> pd.DataFrame:
    seeded = {name: each for name, each in unused.items() if not each.baseline}
    if not seeded:
        return pd.DataFrame()
    first = result.engine.context.seed
    rows = {first: result.summary().omega[list(seeded)]}
    for seed in range(first + 1, first + SEEDS):
        rows[seed] = walk_all(_on_terms(result.engine, seed=seed), _copies(seeded)).summary().omega
    return _spread(rows, "seed")


def _rebalance_days(unused: Mapping[str, BuiltIn], result: Comparison) -> pd.DataFrame:
    engine = result.engine
    dates, first = engine.history.dates, engine.trade_rows[0]
    holding = engine.context.holding_rows(dates)
    if holding == 1:
        return pd.DataFrame()
    summaries = {}
    for offset in sorted({holding * quarter // 4 for quarter in range(4)}):
        later = period_starts(dates, engine.context.rebalance) + offset
        rows = np.r_[first, later[(later > first) & (later < len(dates))]]
        same = np.array_equal(rows, engine.trade_rows)
        run = result if same else walk_all(replace(engine, trade_rows=rows), _copies(unused))
        summaries[offset] = run.summary()
    tables = {
        measure: _spread({day: summary[measure] for day, summary in summaries.items()}, "day")
        for measure in ("omega", "growth_rate")
    }
    return pd.concat(tables, names=["measure"])


def _sub_periods(result: Comparison) -> pd.DataFrame:
    excess = result.excess_returns
    parts = [excess.iloc[rows] for rows in np.array_split(np.arange(len(excess)), SUB_PERIODS)]
    rows = {
        f"{part.index[0]:%Y-%m-%d} to {part.index[-1]:%Y-%m-%d}": metrics.omega(part.to_numpy())
        for part in parts
        if len(part)
    }
    return pd.DataFrame(rows, excess.columns).T.rename_axis("period")


def _rebooked_omega(result: Comparison, engine: Engine, name: str) -> float:
    return float(metrics.omega(engine.excess(engine.rebook(result.runs[name]))))


def _break_even_fees(result: Comparison) -> pd.DataFrame:
    from scipy.optimize import brentq

    one_fee = replace(result.engine.context.mandate, fee_bps={})

    def edge(fee_bps: float, name: str, baseline: str | None) -> float:
        engine = _on_terms(result.engine, fee_bps=fee_bps, mandate=one_fee)
        bar = 1.0 if baseline is None else _rebooked_omega(result, engine, baseline)
        return float(np.nan_to_num(_rebooked_omega(result, engine, name) - bar))

    def break_even(*pair: str | None) -> float:
        # The edge need not fall steadily, so bracket its first crossing.
        low = 0.0
        for high in (0.0, 10.0, 30.0, 100.0, 300.0, float(MAX_FEE_BPS)):
            if edge(high, *pair) <= 0:  # type: ignore[arg-type]
                return brentq(edge, low, high, pair, xtol=0.01) if high else 0.0
            low = high
        return np.inf

    pairs: list[tuple[str, str | None]] = [*comparisons(result.strategies)]
    pairs += [(name, None) for name in result.runs]
    rows = [(name, other or "an Omega of 1", break_even(name, other)) for name, other in pairs]
    table = pd.DataFrame(rows, columns=["strategy", "over", "fee_bps"])
    return table.set_index(["strategy", "over"])


def _lags(result: Comparison) -> pd.DataFrame:
    engine, rows = result.engine, {}
    for extra in EXTRA_LAGS:
        if engine.trade_rows[0] + extra < engine.history.length - 1:
            late = replace(engine, trade_rows=engine.trade_rows + extra)
            rows[engine.context.lag + extra] = [
                _rebooked_omega(result, late, n) for n in result.runs
            ]
    return pd.DataFrame(rows, list(result.runs)).T.rename_axis("lag")
