"""What a backtest found."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd

from ratiorl.backtest import metrics, plots, significance
from ratiorl.backtest.record import Record
from ratiorl.market.dates import periods_per_year
from ratiorl.portfolio.convex import MaxOmega
from ratiorl.portfolio.learned import OmegaRL
from ratiorl.portfolio.simple import Blend
from ratiorl.portfolio.strategy import BuiltIn

STRESS_LOSS = 0.3

# Each measure's heading and format.
MEASURES = {
    "omega": ("Omega", ".3f"),
    "growth_rate": ("Growth", ".1%"),
    "volatility": ("Volatility", ".1%"),
    "sharpe": ("Sharpe", ".2f"),
    "sortino": ("Sortino", ".2f"),
    "calmar": ("Calmar", ".2f"),
    "max_drawdown": ("Max drawdown", ".1%"),
    "cvar": ("CVaR 95%", ".2%"),
    "turnover": ("Turnover", ".0%"),
    "fees": ("Fees", ".2%"),
    "exposure": ("Exposure", ".0%"),
}


def as_text(table: pd.DataFrame, styles: Mapping[str, tuple[str, str]]) -> pd.DataFrame:
    """A table with each column under its heading and in its format."""
    columns = {
        styles[name][0]: [format(x, styles[name][1]) if x == x else "n/a" for x in column]
        for name, column in table.items()
    }
    return pd.DataFrame(columns, table.index)


def comparisons(strategies: Mapping[str, BuiltIn]) -> list[tuple[str, str]]:
    """Each learned or user strategy with each baseline: its own blend first, then max-Omega."""

    def rank(strategy: BuiltIn, baseline: BuiltIn) -> int:
        if isinstance(baseline, Blend):
            return 0 if baseline.menu == getattr(strategy, "menu", baseline.menu) else 2
        return 1 if isinstance(baseline, MaxOmega) else 3

    baselines = [name for name, strategy in strategies.items() if strategy.baseline]
    return [
        (name, baseline)
        for name, strategy in strategies.items()
        if not strategy.baseline
        for baseline in sorted(baselines, key=lambda other: rank(strategy, strategies[other]))
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Record):
    """Strategies walked forward over the same dates. `failures` says why any is missing."""

    @cached_property
    def _books(self) -> np.ndarray:
        return np.stack([run.books[:4] for run in self.runs.values()], axis=-1)

    @property
    def tabular_learners(self) -> list[str]:
        return [name for name, s in self.strategies.items() if isinstance(s, OmegaRL) and s.tabular]

    def summary(self) -> pd.DataFrame:
        """A row of measures for each strategy. `conventions()` says how they are measured."""
        sharpe_hurdle = self.engine.context.sharpe_hurdle(self.engine.history, self._first)[1:]
        per_year = periods_per_year(self.dates)
        found = metrics.summarise(
            self._books, self.excess_returns.to_numpy(), sharpe_hurdle, per_year, self.years
        )
        return pd.DataFrame(found, pd.Index(list(self.runs), name="strategy"))

    def summary_text(self) -> pd.DataFrame:
        """The summary as people read it."""
        return as_text(self.summary(), MEASURES)

    def conventions(self) -> str:
        context, per_year = self.engine.context, periods_per_year(self.dates)
        period = {52: "weekly", 12: "monthly", 4: "quarterly", 1: "yearly"}.get(round(per_year))
        period = period or ("daily" if per_year > 150 else "per-row")
        omega_over, sharpe_over = context.describe_hurdles()
        fees = f"{context.fee_bps:g} bp" + (" or the mandate's" if context.mandate.fee_bps else "")
        every_row = len(self.engine.trade_rows) >= len(self.dates) - 1
        schedule = "on every row" if every_row else context.rebalance
        short = " The run is under a year long, so yearly figures are extrapolated." * (
            self.years < 0.98
        )
        return (
            f"{self.dates[0]:%Y-%m-%d} to {self.dates[-1]:%Y-%m-%d}, rebalanced "
            f"{schedule}, net of fees of {fees}, with a lag of {context.lag} "
            f"row{'s' * (context.lag != 1)}. Omega is of {period} returns over a threshold of "
            f"{omega_over}; Sharpe and Sortino are over {sharpe_over}. CVaR is {period}; growth, "
            f"volatility, one-way turnover and fees are yearly ({per_year:.0f} periods a year)."
            f"{short}"
        )

    @cached_property
    def _verdict(self) -> pd.DataFrame:
        pairs, names = comparisons(self.strategies), list(self.runs)
        columns = [(names.index(first), names.index(second)) for first, second in pairs]
        excess = self.excess_returns.to_numpy()
        found = significance.omega_differences(excess, columns, self.engine.context.seed)
        return pd.DataFrame(pairs, columns=["strategy", "baseline"]).join(found)

    def verdict(self) -> pd.DataFrame:
        """Differences in Omega, with 95% intervals and p-values corrected for their number."""
        return self._verdict.copy()

    def verdict_sentences(self) -> list[str]:
        return significance.in_words(self._verdict)

    def delisting_stress(self) -> pd.DataFrame:
        """Omega and growth as run, and with the same orders had every delisting cost 30%."""
        harsh = self.with_delisting_loss(STRESS_LOSS)
        books = [harsh.rebook(run) for run in self.runs.values()]
        return self.summary()[["omega", "growth_rate"]].assign(
            omega_after_loss=[float(metrics.omega(harsh.excess(each))) for each in books],
            growth_rate_after_loss=[metrics.growth_rate(each[0], self.years) for each in books],
            forced_sales=[len(run.forced_sales) for run in self.runs.values()],
        )

    plot_wealth = plots.wealth
    plot_drawdown = plots.drawdown
    plot_rolling_omega = plots.rolling_omega
    plot_omega_curve = plots.omega_curve
    plot_weights = plots.weights
    plot_learning = plots.learning
    plot_policy = plots.policy
    plot_verdict = plots.verdict

    def _notes(self) -> list[str]:
        return [self.conventions(), *self.verdict_sentences(), *self.failures.values()]

    def __repr__(self) -> str:
        return "\n".join([self.summary_text().to_string(), *self._notes()])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        return self.summary_text().to_html() + notes
