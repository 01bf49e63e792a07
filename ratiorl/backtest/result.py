"""What a backtest found: its tables, its charts and its words."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ratiorl.backtest import charts, verdict, wording
from ratiorl.backtest.analysis import Analysis
from ratiorl.backtest.factors import regressions
from ratiorl.backtest.formats import RELATIVE, as_text
from ratiorl.checks import check_choice
from ratiorl.errors import InputError, listed, printable
from ratiorl.learners.asset.conditions import EVERY_REGIME
from ratiorl.strategies.protocol import Learned

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Analysis):
    """Strategies walked forward over the same dates, as `rr.compare` gives them.

    Every table and chart of the report is a method. A `plot_` method takes a matplotlib `ax`, or
    makes one, and returns it. Those that take `focus` draw that strategy boldest, beside its
    benchmark or control.

    `runs` has each strategy's orders, books and fits, and `failures` why any strategy is missing.

    Example:
    >>> strategies = {"even": rr.EqualWeight(), "calm": rr.MinVariance()}
    >>> result = rr.compare(rr.sample_prices(), strategies, start="2018-01-01", benchmark="KO")
    >>> worst = result.drawdowns("calm")
    >>> ax = result.plot_wealth(focus="calm")
    """

    _failed_audit: frozenset[str] = frozenset()  # Nothing is judged against these.

    @property
    def focus(self) -> str:
        """The strategy shown first: the first that is no baseline, whatever its result."""
        return min(self.runs, key=lambda name: self.runs[name].strategy.baseline)

    def reference(self, name: str) -> str | None:
        """What a strategy is judged against first: the benchmark, its control, or another.

        name: A strategy.
        """
        self.run(name)
        if self.benchmark_returns is not None:
            return verdict.BENCHMARK
        pairs = verdict.comparisons(self.strategies)
        others = [b for a, b in pairs if a == name] + [a for a, b in pairs if b == name]
        barred = self._failed_audit | {name}
        return next((other for other in [*others, *self.runs] if other not in barred), None)

    def factors(
        self, name: str, returns: pd.DataFrame | pd.Series, against: str | None = None
    ) -> pd.DataFrame:
        """A strategy's return over cash, and its lead, regressed on factors' returns.

        The rows are `alpha` (a year), each factor and `r_squared`. The columns are `coefficient`,
        its Newey-West `error`, `t_stat` and `p_value`, and then the same of the lead, as `lead_*`.

        name: A strategy.
        returns: Decimals by date, with a column for each factor, at any frequency. A column RF is
            no factor: it is the return on cash, if the run has no rate. With neither, the
            strategy's own alpha includes interest.
        against: Whom the lead is over: a strategy, or "benchmark". By default, `reference(name)`.
        """
        self.run(name)
        if name in self.ruined:
            raise InputError(f"{name} was ruined, so it has no alpha.")
        wealth, context = self.wealth(), self.engine.context
        if against is not None:
            check_choice("against", against, [x for x in wealth.columns if x != name])
        other = self.reference(name) if against is None else against
        pair = [name] if other is None or other in self.ruined else [name, other]
        cash = pd.Series(np.cumprod(1 + context.cash_returns(self.dates)), self.dates)
        if other == verdict.BENCHMARK:  # A day that it lacks would count as a lead.
            wealth, cash = wealth[self.engine.benchmark_priced], cash[self.engine.benchmark_priced]
        return regressions(wealth[pair], None if context.risk_free is None else cash, returns)

    def summary_text(self) -> pd.DataFrame:
        """The summary as people read it."""
        return as_text(self.summary())

    def conventions(self) -> str:
        """The terms in force, and how the figures are measured."""
        return " ".join(wording.conventions(self).values())

    def verdict_sentences(self, measure: str = "omega") -> list[str]:
        """The verdict in words, after any strategy that was ruined or ran out of money.

        measure: As for `verdict`.
        """
        table = self.verdict(measure)
        fixed = set(table.baseline) - {*self.runs, verdict.BENCHMARK}
        judged = verdict.in_words(table, self.ruined, fixed)
        doubted = [name for name in self.runs if wording.suspect_signals(self, name)]
        warning = f"Do not trust what follows of {listed(doubted)}: see the note on its signals."
        return [*wording.endings(self).values(), *([warning] if doubted else []), *judged]

    def notes(self) -> list[str]:
        """What else changed the figures: rules that stood in, and events in the prices."""
        return wording.notes(self)

    def text_tables(self) -> list[pd.DataFrame]:
        """The summary as text, with the figures against the benchmark and in money apart."""
        summary = self.summary()
        relative = summary.columns.isin(RELATIVE)
        tables = [summary.loc[:, ~relative]]
        tables += [summary.loc[list(self.runs), relative]] if relative.any() else []
        tables += [self.money().dropna(axis=1, how="all")] if self.in_money else []
        return [as_text(table) for table in tables]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table of the report that has rows, by the name of its method."""

        def each(method: str, names: list[str]) -> pd.DataFrame:
            parts = {name: getattr(self, method)(name) for name in names}
            return pd.concat(parts, names=["strategy"]) if parts else pd.DataFrame()

        names, series, learners = list(self.runs), list(self.with_benchmark()), self.asset_learners
        delisted = any(len(run.forced_sales) for run in self.runs.values())
        wanted = {
            "summary": True,
            "verdict": True,
            "money": self.in_money,
            "calendar_returns": True,
            "monthly_returns": series,
            "trailing_returns": True,
            "drawdowns": series,
            "crises": True,
            "rolling": True,
            "omega_curve": True,
            "attribution": names,
            "group_attribution": names if self.engine.context.mandate.groups else [],
            "signal_attribution": learners if self.neutral else [],
            "current_holdings": names,
            "last_trades": names,
            "mandate": True,
            "exceptions": True,
            "effects": learners,
            "views": learners,
            "delisting_stress": delisted,
        }
        tables = {
            method: each(method, which) if isinstance(which, list) else getattr(self, method)()
            for method, which in wanted.items()
            if which
        }
        tables |= {"events": self.events, "returns": self.with_benchmark()}
        return {name: table for name, table in tables.items() if len(table)}

    def _in_focus(self, table: pd.DataFrame, focus: str | None) -> pd.DataFrame:
        name = self.focus if focus is None else focus
        order = dict.fromkeys([name, self.reference(name), *table.columns])
        return table[[column for column in order if column in table.columns]]

    def plot_wealth(self, ax: Axes | None = None, focus: str | None = None) -> Axes:
        """The growth of 1, after costs, on a log scale."""
        return charts.wealth(self._in_focus(self.wealth(), focus)).plot(ax)

    def plot_value(self, ax: Axes | None = None, focus: str | None = None) -> Axes:
        """The account in money, with its deposits and withdrawals."""
        return charts.value(self._in_focus(self.value, focus)).plot(ax)

    def plot_drawdown(self, ax: Axes | None = None, focus: str | None = None) -> Axes:
        """The fall from the highest wealth so far."""
        return charts.drawdown(self._in_focus(self.wealth(), focus)).plot(ax)

    def plot_calendar_returns(self, ax: Axes | None = None, focus: str | None = None) -> Axes:
        """The return in each calendar year."""
        return charts.calendar_returns(self._in_focus(self.calendar_returns(), focus)).plot(ax)

    def plot_rolling(self, measure: str, ax: Axes | None = None, focus: str | None = None) -> Axes:
        """A figure over the last three years, or the last third of a shorter run.

        measure: growth_rate, volatility or omega; with a benchmark, tracking_error or beta too.
        """
        table = self.rolling()
        check_choice("measure", measure, list(table.columns.unique("measure")))
        years = self.rolling_window / self.per_year
        return charts.rolling(self._in_focus(table[measure], focus), measure, years).plot(ax)

    def plot_rolling_omega(self, ax: Axes | None = None, focus: str | None = None) -> Axes:
        """Omega over the last three years, or the last third of a shorter run."""
        return self.plot_rolling("omega", ax, focus)

    def plot_omega_curve(self, ax: Axes | None = None, focus: str | None = None) -> Axes:
        """Omega against a constant yearly threshold."""
        return charts.omega_curve(self._in_focus(self.omega_curve(), focus)).plot(ax)

    def plot_verdict(self, ax: Axes | None = None, measure: str = "omega") -> Axes:
        """Each difference in `measure`, with its interval. One that crosses zero is within luck."""
        return charts.verdict(self.verdict(measure)).plot(ax)

    def plot_weights(self, name: str, ax: Axes | None = None) -> Axes:
        """The targets of the strategy `name` over time. Shorts are below zero."""
        self.run(name)
        return charts.weights(self.weights[name], self.dates[-1]).plot(ax, name)

    def plot_attribution(self, name: str, ax: Axes | None = None) -> Axes:
        """What added most to the growth of the strategy `name`, or took most from it."""
        return charts.sources(self.attribution(name)).plot(ax, name)

    def plot_effects(self, name: str, ax: Axes | None = None, regime: str = EVERY_REGIME) -> Axes:
        """Each signal's effect in `regime` at each refit of the learner `name`, with a 95% band."""
        effects = self.effects(name)
        check_choice("regime", regime, list(effects.index.unique("regime")))
        return charts.effects_by_refit(effects, regime, self.dates[-1]).plot(ax, name)

    def plot_policy(self, name: str, ax: Axes | None = None) -> Axes:
        """The last fit of the learner `name`: its signals' effects, or its menu's shares."""
        if name in self.asset_learners:
            return charts.effects(self.fitted[name].learned.effects()).plot(ax, name)
        return charts.shares(self._learned(name).table()).plot(ax, name)

    def plot_learning(self, name: str, ax: Axes | None = None) -> Axes:
        """How the last fit of the learner `name` improved as it trained, in sample."""
        return charts.learning(self._learned(name).curve()).plot(ax, name)

    def _learned(self, name: str) -> Learned:
        if self.run(name).strategy.placebo() is None:
            raise InputError(f"{name} was not learned on signals or regimes: it has no such plot.")
        return self.fitted[name].learned

    def _paragraphs(self) -> list[str]:
        notes = (f"Note: {note}" for note in self.notes())
        return [self.conventions(), *self.verdict_sentences(), *notes, *self.failures.values()]

    def __repr__(self) -> str:
        tables = (table.to_string() for table in self.text_tables())
        return printable("\n".join([*tables, *self._paragraphs()]))

    def _repr_html_(self) -> str:
        words = (f"<p>{escape(paragraph)}</p>" for paragraph in self._paragraphs())
        return "".join([*(table.to_html() for table in self.text_tables()), *words])
