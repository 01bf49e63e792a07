"""How far a result depends on hindsight, the seed, the calendar, the costs and the period."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from typing import Any

import pandas as pd

from ratiorl.auditing import stress
from ratiorl.auditing.learning import controls, learning_evidence
from ratiorl.auditing.look_ahead import LookAhead
from ratiorl.auditing.wording import SECTIONS, as_read, findings
from ratiorl.backtest.compare import Progress, backtest
from ratiorl.backtest.preparation import check_strategies, prepare
from ratiorl.backtest.result import Comparison
from ratiorl.backtest.verdict import title
from ratiorl.backtest.wording import signals_of, suspect_signals, too_good
from ratiorl.market.data import Market
from ratiorl.strategies.convex import MaxOmega
from ratiorl.terms.options import TermOptions, WalkOptions, takes_options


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

    def findings(self, name: str | None = None) -> list[str]:
        """In sentences, what is left of a strategy's lead over its benchmark or control.

        name: A strategy. By default, the one that the report opens on.
        """
        tables = {section: getattr(self, section) for section in SECTIONS}
        return findings(self.result, tables, self.result.focus if name is None else name)

    def sections(self) -> list[tuple[str, str, pd.DataFrame]]:
        """Heading, explanation and table as text, for each table that has rows."""
        tables = ((*words, getattr(self, name)) for name, words in SECTIONS.items())
        return [(heading, how, as_read(table)) for heading, how, table in tables if len(table)]

    def in_words(self) -> str:
        """The `findings`, as a paragraph for each strategy that is no baseline."""
        names = [name for name, each in self.result.strategies.items() if not each.baseline]
        found = {name: self.findings(name) for name in names or [self.result.focus]}
        return "\n".join(
            " ".join([f"The audit of {title(name)}.", *words])
            for name, words in found.items()
            if words
        )

    def __repr__(self) -> str:
        parts = [f"{heading}\n{table.to_string()}" for heading, _, table in self.sections()]
        return "\n\n".join([*self.failures(), repr(self.result), *parts, self.in_words()])

    def _repr_html_(self) -> str:
        parts = [f"<h4>{name}</h4><p>{how}</p>{t.to_html()}" for name, how, t in self.sections()]
        alarms = [f"<p><b>{escape(failure)}</b></p>" for failure in self.failures()]
        words = (f"<p>{escape(paragraph)}</p>" for paragraph in self.in_words().splitlines())
        return "".join([*alarms, self.result._repr_html_(), *parts, *words])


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
    # A mean counts ruin as one bad period, so nothing that a ruined learner did is evidence.
    tables["learning"] = tables["learning"].drop(list(result.ruined), errors="ignore")
    failed = tables["look_ahead"].index[~tables["look_ahead"].passed]
    return Audit(replace(result, _failed_audit=frozenset(failed)), **tables)


def _look_ahead(
    checks: Mapping[str, Callable[..., tuple[bool, str]]], result: Comparison
) -> pd.DataFrame:
    found = {name: checks[name](signals_of(result, name)) for name in result.runs}
    for name, (passed, _) in found.items():
        if passed and (suspects := suspect_signals(result, name)):
            found[name] = False, too_good(suspects)
    for name, why in result.failures.items():
        found[name] = False, f"it could not be checked, since {why.rstrip('.')}"
    names = pd.Index(list(found), name="strategy")
    return pd.DataFrame(list(found.values()), names, ["passed", "finding"])
