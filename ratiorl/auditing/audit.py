"""How far a result depends on hindsight, the seed, the calendar, the costs and the period."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Any

import pandas as pd

from ratiorl.auditing import stress
from ratiorl.auditing.learning import controls, learning_evidence
from ratiorl.auditing.look_ahead import LookAhead
from ratiorl.backtest.compare import Progress, backtest
from ratiorl.backtest.preparation import check_strategies, prepare
from ratiorl.backtest.result import Comparison
from ratiorl.market.data import Market
from ratiorl.strategies.convex import MaxOmega
from ratiorl.terms.options import MAX_FEE_BPS, TermOptions, WalkOptions, takes_options

# Each table's heading, and how to read it.
SECTIONS = {
    "look_ahead": (
        "Look-ahead check",
        "Dated data must come through the market. Weights must stay the same when the future is "
        "rewritten, the calendar is moved by 28 years or a strategy's own tables are shuffled. A "
        "pass cannot rule out hindsight in the choice of assets, rules or constants, or in the "
        "market's own tables.",
    ),
    "seeds": (
        "Omega by seed",
        "Baselines use no randomness. A strategy whose second seed changes no weight is not run "
        "again.",
    ),
    "rebalance_days": (
        "By rebalance day",
        "Every trade after the first is made this many rows into its period.",
    ),
    "sub_periods": ("Omega by sub-period", "Equal parts of the run."),
    "break_even_fees": (
        "The fee at which the lead is gone",
        "The same orders, with both sides paying one fee on all assets. 0: no lead even when "
        f"trading is free. inf: still ahead at {MAX_FEE_BPS} bp.",
    ),
    "capacity": (
        "The capital at which the lead is gone",
        "The same targets, with both sides paying market impact on this starting capital. 0: no "
        f"lead even without impact. inf: still ahead at {stress.CAPITALS[-1]:,.0f}.",
    ),
    "lags": ("Omega by lag", "The same decisions, filled this many rows after they were made."),
    "learning": (
        "Evidence of learning",
        "control: what the learner would hold with no learning. shuffled: its Omega when trained "
        "on a past whose link from signals to returns is broken. gap_to_optimum: how far training "
        "stopped short of its model's exact solution, as a share of the way, or with a menu in "
        "Omega. predicted: the Omega that a menu's model expected.",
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
    capacity: pd.DataFrame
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
    if not isinstance(value, float):
        return str(value)
    if abs(value) >= 1e4:  # Money, known to no better than this.
        return f"{float(f'{value:.2g}'):,.0f}"
    return "n/a" if value != value else f"{value:.{4 if 0 < abs(value) < 10 else 0}f}"


@takes_options(TermOptions, WalkOptions)
def audit(
    prices: pd.DataFrame | Market,
    strategies: Any = None,
    *,
    progress: Progress | None = None,
    cores: int = 1,
    **options: Any,
) -> Audit:
    """Run `compare`, check each strategy for look-ahead, and stress the result.

    The `Audit` has the backtest as `result`, whether all `passed`, and the tables `look_ahead`,
    `seeds`, `rebalance_days`, `sub_periods`, `break_even_fees`, `capacity`, `lags` and `learning`.

    prices: Adjusted closes by date and asset, or an `rr.Market`.
    strategies: Strategies by name. One alone is named "strategy", and set against its control and
        max-Omega. None runs the default set.
    progress: A function that is told the stage, the steps done and their total.
    cores: As in `rr.compare`, for the backtest itself.
    {options}

    Example:
    >>> rr.audit(rr.sample_prices(), {"calm": rr.MinVariance()}, start="2020-01-01").passed
    True
    """
    if strategies is not None and not isinstance(strategies, Mapping):
        strategies = {"strategy": strategies, **controls(strategies), "max-omega": MaxOmega()}
    engine = prepare(prices, **options)
    unused = check_strategies(strategies, engine)
    checks = dict(zip(unused, map(LookAhead(engine).inspect, unused.values()), strict=True))
    result = backtest(engine, stress.copies(unused), progress, cores)
    unused = {name: unused[name] for name in result.runs}
    steps: dict[str, Callable[[Comparison], pd.DataFrame]] = {
        "look_ahead": partial(_look_ahead, checks),
        "seeds": partial(stress.seeds, unused),
        "rebalance_days": partial(stress.rebalance_days, unused),
        "sub_periods": stress.sub_periods,
        "break_even_fees": stress.break_even_fees,
        "capacity": stress.capacity,
        "lags": stress.lags,
        "learning": learning_evidence,
    }
    tables = {}
    for done, (name, step) in enumerate(steps.items()):
        if progress:
            progress(f"audit: {name.replace('_', ' ')}", done, len(steps))
        tables[name] = step(result)
    return Audit(result, **tables)


def _look_ahead(
    checks: Mapping[str, Callable[[], tuple[bool, str]]], result: Comparison
) -> pd.DataFrame:
    found = {name: checks[name]() for name in result.runs}
    for name, why in result.failures.items():
        found[name] = False, f"it could not be checked, since {why.rstrip('.')}"
    names = pd.Index(list(found), name="strategy")
    return pd.DataFrame(list(found.values()), names, ["passed", "finding"])
