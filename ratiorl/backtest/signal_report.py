"""Whether signals predict returns, for how long, and whether trading on them would pay."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ratiorl.account.data_notes import coverage
from ratiorl.backtest import wording
from ratiorl.backtest.formats import as_text
from ratiorl.backtest.plots import GREY, ErrorBars, Lines, RowBars
from ratiorl.backtest.preparation import prepare
from ratiorl.backtest.signal_evidence import (
    PERIODS_AHEAD,
    QUINTILES,
    Evidence,
    Periods,
    half_life,
    mean,
)
from ratiorl.backtest.verdict import joined
from ratiorl.checks import check_choice, check_count
from ratiorl.errors import InputError, counted, listed, printable
from ratiorl.learners.asset.signals import AssetSignals, Panel
from ratiorl.market.data import Market
from ratiorl.market.dates import DAYS_PER_YEAR, periods_per_year, usual_gap
from ratiorl.market.history import History
from ratiorl.market.odd_moves import likely_splits
from ratiorl.stats.significance import FEWEST_MEANS, LEVEL, mean_intervals
from ratiorl.terms.context import Context
from ratiorl.terms.mandate import Mandate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The options of a backtest that bear on a signal's record.
OPTIONS = (
    *("rebalance", "lag", "offset", "start", "splits", "seed"),
    *("fee_bps", "borrow_bps", "capital", "impact", "risk_free", "mandate"),
)
BY_ASSET, MARKET_WIDE, BUILT_IN = "by asset", "market-wide", "built-in"
_PRINTED = ["kind", "ic", "low", "high", "p_value", "half_life", "gross_spread", "spread"]
_PRINTED += ["spread_reach", "turnover", "periods"]


def signal_report(
    market: pd.DataFrame | Market, *, horizon: int = 1, built_in: bool = True, **options: Any
) -> SignalReport:
    """Test each signal against the returns that followed it, on a backtest's calendar and costs.

    market: An `rr.Market` with your signals, or prices alone for the built-in ones.
    horizon: How many holding periods' return `ic` is measured against.
    built_in: Also test the signals that the learners make from prices.
    options: As for `rr.compare`: rebalance, lag, offset, start, splits, seed, fee_bps, borrow_bps,
        capital, impact, risk_free, and a mandate for its fees. There is no warm-up.

    Example:
    >>> prices = rr.sample_prices()
    >>> market = rr.Market(prices, signals={"reversal": -prices.pct_change(5)}, delay=0)
    >>> report = rr.signal_report(market, rebalance="weekly", fee_bps=5)
    >>> ic = report.summary.loc["reversal", "ic"]
    >>> ax = report.plot_decay("reversal")
    """
    check_count("horizon", horizon, 1)
    if unknown := [name for name in options if name not in OPTIONS]:
        raise InputError(
            f"A signal report has no option {listed(unknown)}. It takes horizon, built_in, "
            f"{', '.join(OPTIONS)}. Signals and their delay go in rr.Market(prices, signals=...)."
        )
    history = History.of(market)
    built_in = built_in and len(history.assets) > 1
    if not built_in and not history.signal_names:
        raise InputError(
            "There are no signals to test. Give some with --signals (in Python, in an rr.Market), "
            "or test the built-in ones on two assets or more."
        )
    check_count("lag", lag := options.get("lag", 1), 0)
    opening = int(history.investable.any(axis=1).argmax()) + lag
    if isinstance(mandate := options.get("mandate"), Mandate):  # No limit binds a quintile.
        options["mandate"] = Mandate(fee_bps=mandate.fee_bps)
    # Ranks need no rate, and with a threshold none is asked for.
    engine = prepare(history, **options, warmup=opening, threshold=0)
    periods = Periods(engine, horizon)
    if len(periods) <= horizon:
        raise InputError(
            f"The prices have {len(periods)} whole {engine.context.rebalance} periods, and a "
            f"horizon of {horizon} needs more. Give more history, or rebalance more often."
        )
    found = list(_tested(periods, built_in))
    return SignalReport(periods, {name: x for name, _, x in found}, [kind for _, kind, _ in found])


def _tested(periods: Periods, built_in: bool) -> Iterator[tuple[str, str, Evidence]]:
    history, context, rows = periods.engine.history, periods.engine.context, periods.decisions
    for name in history.signal_names:
        values = history.signal(name)[rows]
        if history.is_by_asset(name):
            yield name, BY_ASSET, periods.by_asset(values)
        else:
            yield name, MARKET_WIDE, periods.for_market(values)
    if built_in:
        days_a_row = DAYS_PER_YEAR / periods_per_year(history.dates)
        wait, hold = round(days_a_row * (context.lag + 0.5)), periods.years.mean() * DAYS_PER_YEAR
        signals = AssetSignals(wait, hold * periods.horizon, usual_gap(history.days) < 10)
        panel = Panel.of(history, Context())  # With no rate, which need not reach back so far.
        scores = signals.scores(history, panel, rows)
        for k, name in enumerate(signals.names):
            label = f"{BUILT_IN} {name}" if name in history.signal_names else name
            values = np.where(panel.scored[rows], scores[:, k], np.nan)
            yield label, BUILT_IN, periods.by_asset(values)


@dataclass(frozen=True, eq=False, repr=False)
class SignalReport:
    """What `rr.signal_report` found. A `plot_` method takes a matplotlib `ax`, or makes one."""

    _periods: Periods
    _evidence: Mapping[str, Evidence]
    _kinds: list[str]

    @property
    def _names(self) -> pd.Index:
        return pd.Index(list(self._evidence), name="signal")

    def _stacked(self, part: str) -> np.ndarray:
        return np.column_stack([getattr(each, part) for each in self._evidence.values()])

    @property
    def periods_per_year(self) -> float:
        """Holding periods a year, by which mean returns and turnover are made yearly."""
        return periods_per_year(self._periods.dates)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each signal.

        ic: The mean rank correlation with the next period's return.
        low, high, p_value: Its 95% interval and p-value, which allow for all the rows at once.
        half_life: The periods in which the IC halves; NaN where there is too little of it to tell.
        spread: The top quintile's return less the bottom's, a year, net of costs. `spread_low` and
            `spread_high` are its interval, and `gross_spread` is before costs.
        turnover: Half of purchases plus sales, a year, holding 1 long and 1 short.
        periods: How many had an IC.
        """
        ic, gross, seed = (
            self._stacked("ic"),
            self._stacked("gross"),
            self._periods.engine.context.seed,
        )
        net = (gross - self._stacked("costs")) * self.periods_per_year
        of_ic, of_net = (
            mean_intervals(ic, self._periods.horizon, seed),
            mean_intervals(net, 1, seed),
        )
        # The decay of an IC that is within two standard errors of zero is the decay of noise.
        measurable = np.abs(mean(ic)) > 2 * of_ic.error
        lives = [
            half_life(each.decay) if clear else np.nan
            for each, clear in zip(self._evidence.values(), measurable, strict=True)
        ]
        columns = {
            "kind": self._kinds,
            "ic": mean(ic),
            "low": of_ic.low.clip(-1),
            "high": of_ic.high.clip(max=1),
            "p_value": of_ic.p_value,
            "half_life": lives,
            "gross_spread": mean(gross) * self.periods_per_year,
            "spread": mean(net),
            "spread_low": of_net.low,
            "spread_high": of_net.high,
            "turnover": mean(self._stacked("traded")) / 2 * self.periods_per_year,
            "periods": np.sum(~np.isnan(ic), axis=0),
        }
        return pd.DataFrame(columns, self._names)

    @property
    def decay(self) -> pd.DataFrame:
        """The IC against the return of the next period alone, of the one after, and so on."""
        ahead = pd.RangeIndex(1, PERIODS_AHEAD + 1, name="periods ahead")
        return pd.DataFrame(self._stacked("decay"), ahead, self._names)

    @property
    def quintiles(self) -> pd.DataFrame:
        """Each quintile's return over the mean, a year, before costs. 1 has the lowest values."""
        order = pd.RangeIndex(1, QUINTILES + 1, name="quintile")
        return pd.DataFrame(self._stacked("quintiles") * self.periods_per_year, order, self._names)

    @property
    def ic_by_period(self) -> pd.DataFrame:
        """The IC of each signal that ranks assets, by the date on which the period begins."""
        table = pd.DataFrame(self._stacked("ic"), self._periods.dates[:-1], self._names)
        return table.loc[:, self.summary.kind != MARKET_WIDE]

    def summary_text(self) -> pd.DataFrame:
        """The summary as people read it."""
        table = self.summary.assign(spread_reach=self.summary.spread_high - self.summary.spread)
        return as_text(table[_PRINTED])

    def conventions(self) -> str:
        """The terms in force, and how the figures are measured."""
        periods, engine = self._periods, self._periods.engine
        lag, market = engine.context.lag, engine.history.market
        ahead = "period's" if periods.horizon == 1 else f"{periods.horizon} periods'"
        sentences = [
            f"{periods.dates[0]:%Y-%m-%d} to {periods.dates[-1]:%Y-%m-%d}, in {len(periods):,} "
            f"{wording.period_name(periods.dates)} periods, each traded "
            f"{counted(lag, 'row')} after its decision.",
            f"IC is the mean rank correlation with the next {ahead} return, and its half-life is "
            "in periods.",
            f"The 95% intervals allow for testing {len(self._evidence)} signals at once."
            if len(self._evidence) > 1
            else "Intervals are 95%, and allow for no other signal that you tried.",
            "The spread is the top quintile less the bottom one; it and one-way turnover are "
            "yearly.",
            f"Costs are {joined(wording.trading_costs(engine, shorts=True))}.",
            "A market-wide signal ranks dates, against the assets' mean return."
            if MARKET_WIDE in self._kinds
            else "",
            wording.delays(market),
            wording.as_sentence(wording.supplied([*market.signals])) if market.signals else "",
        ]
        return " ".join(filter(None, sentences))

    def verdict_sentences(self) -> list[str]:
        """Which signals predict by more than luck explains, and whether they pay their costs."""
        suspects = self._periods.too_good(self._periods.engine.history.signal_names)
        table = self.summary.drop(list(suspects))
        real, untested = table[table.p_value <= LEVEL], table.index[table.p_value.isna()]
        sentences = [wording.as_sentence(wording.too_good(suspects))] if suspects else []
        sentences += [_finding(row) for row in real.itertuples()]
        if len(real) + len(untested) < len(table):
            none = "No other" if sentences else "No"
            sentences.append(f"{none} signal's IC is beyond luck.")
        if len(untested):
            sentences.append(
                f"Too few periods to judge {listed(untested)}. A signal needs {FEWEST_MEANS} at "
                "least, and more for a long horizon, in which its values are known and differ."
            )
        return sentences

    def notes(self) -> list[str]:
        """What in the data may have changed the figures."""
        engine, start = self._periods.engine, self._periods.dates[0]
        notes = coverage(engine.history, self._periods.decisions, engine.history.signal_names)
        splits = [move for move in likely_splits(engine.history.prices) if move.date > start]
        if not splits or engine.options.splits is not None:
            return notes
        return [
            *notes,
            f"{listed(f'{x.asset} on {x.date:%Y-%m-%d}' for x in splits)}: moves like these may "
            "be unadjusted splits, and are taken as real. Say which with --splits.",
        ]

    def _chosen(self, name: str | None) -> str:
        if name is not None:
            check_choice("name", name, list(self._evidence))
        return self._names[0] if name is None else name

    def plot_ic(self, ax: Axes | None = None) -> Axes:
        """Each signal's IC, with its interval. One that crosses zero is within luck."""
        return ErrorBars("IC, with 95% intervals", self.summary[["ic", "low", "high"]]).plot(ax)

    def plot_decay(self, name: str | None = None, ax: Axes | None = None) -> Axes:
        """The IC of the signal `name`, by default the first, against each later period's return.

        The band is what luck explains in the first period.
        """
        name = self._chosen(name)
        ax = Lines("IC by periods ahead", self.decay[[name]], level=0).plot(ax, name)
        ax.legend(handles=[]).remove()  # The title names the one line.
        reach = self.summary.high[name] - self.summary.ic[name]
        if self._periods.horizon == 1 and reach > 0:
            band = ax.axhspan(-reach, reach, color=GREY, alpha=0.3, linewidth=0, zorder=0)
            ax.legend([band], ["within luck"], loc="best", frameon=False, fontsize="small")
        return ax

    def plot_quintiles(self, name: str | None = None, ax: Axes | None = None) -> Axes:
        """What each quintile of the signal `name`, by default the first, earned over the mean."""
        name = self._chosen(name)
        table = self.quintiles[[name]].rename({1: "lowest", QUINTILES: "highest"})[::-1]
        return RowBars("Quintiles over the mean, a year", table).plot(ax, name)

    def _paragraphs(self) -> list[str]:
        return [
            self.conventions(),
            *self.verdict_sentences(),
            *(f"Note: {x}" for x in self.notes()),
        ]

    def __repr__(self) -> str:
        return printable("\n".join([self.summary_text().to_string(), *self._paragraphs()]))

    def _repr_html_(self) -> str:
        words = (f"<p>{escape(paragraph)}</p>" for paragraph in self._paragraphs())
        return "".join([self.summary_text().to_html(), *words])


def _finding(row: Any) -> str:
    """A signal whose IC is beyond luck, and what trading it the way that it points would earn."""
    costs = row.gross_spread - row.spread
    earned = np.sign(row.ic) * row.gross_spread - costs
    way = "higher" if row.ic > 0 else "lower"
    traded = "Its spread" if row.ic > 0 else "Traded the other way round, its spread"
    finding = f"High values of {row.Index} go before {way} returns, beyond luck (IC {row.ic:+.3f})."
    if np.isnan(earned):
        return finding
    doubt = ", which could be luck" if 0 < earned <= row.spread_high - row.spread else ""
    return f"{finding} {traded} is {earned:+.1%} a year after costs{doubt}."
