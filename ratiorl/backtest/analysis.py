"""The tables of a backtest."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.accounting.ledger import Ledger
from ratiorl.backtest import attribution
from ratiorl.backtest.limits_table import limits_table
from ratiorl.backtest.record import Record
from ratiorl.backtest.verdict import BENCHMARK, MEASURES, judge
from ratiorl.backtest.wording import rate_is_unknown
from ratiorl.checks import check_choice, check_count, is_list
from ratiorl.errors import InputError, listed
from ratiorl.market.dates import DAYS_PER_YEAR, periods_per_year
from ratiorl.market.rates import RiskFree
from ratiorl.stats import metrics, performance
from ratiorl.stats.significance import CAUTIOUS_THRESHOLD, OMEGA, mean_over_deviation

STRESS_LOSS = 0.3
ROLLING_YEARS = 3
NEEDS_BENCHMARK = "An information ratio needs a benchmark. Give one with --benchmark (benchmark=)."
_LEAST_ACTIVE_RISK = 1e-4  # a year: what rounded prices can leave
_KEPT_CELLS = 5_000_000  # rows x assets, over all the detailed ledgers that are kept


class Analysis(Record):
    """Statistics of the books. A table with a column for each strategy has the benchmark last."""

    @cached_property
    def per_year(self) -> float:
        """Rows a year."""
        return periods_per_year(self.dates)

    @cached_property
    def _ledgers(self) -> dict[str, Ledger]:
        return {}

    def _detailed(self, name: str) -> Ledger:
        """Many tables read one replay, so the latest are kept: all of them, in a small market."""
        kept = self._ledgers
        if name not in kept:
            if (len(kept) + 1) * self.engine.history.returns.size > _KEPT_CELLS:
                kept.clear()
            kept[name] = super()._detailed(name)
        return kept[name]

    def with_benchmark(self, excess: bool = False) -> pd.DataFrame:
        """`returns`, and the benchmark's if there is one.

        excess: Give the returns over Omega's threshold instead.
        """
        table, engine = self.excess_returns if excess else self.returns, self.engine
        if self.benchmark_returns is None:
            return table
        hurdle = engine.context.omega_hurdle(engine.history, engine.trade_rows[0])[1:]
        return table.assign(**{BENCHMARK: self.benchmark_returns - hurdle * excess})

    @property
    def cautious_excess_returns(self) -> pd.DataFrame:
        """`with_benchmark(excess=True)`, but over 3% a year if no rate or threshold is known."""
        return self.with_benchmark(excess=True) - self._caution

    @property
    def _caution(self) -> np.ndarray:
        rate = CAUTIOUS_THRESHOLD * rate_is_unknown(self.engine.context)
        return RiskFree.annual(rate).returns(self.dates)[1:, None]

    def summary(self) -> pd.DataFrame:
        """A row of measures for each strategy. `conventions()` says how they are measured."""
        summary, free = self._measures(len(self.dates) - 1), self.benchmark_returns is not None
        for name in self.ruined:  # The rows after a ruin would dilute its risk and its costs.
            summary.loc[name] = self._measures(self._lifetime(name)).loc[name]
        if free:
            summary.loc[self._trackers(), "information_ratio"] = np.nan
        if ruined := list(self.ruined):  # A mean counts ruin as one bad period, and would flatter.
            of_means = ["omega", "sharpe", "sortino", "information_ratio", "alpha"]
            of_means += ["up_capture", "down_capture"]
            summary.loc[ruined, summary.columns.intersection(of_means)] = np.nan
        return summary

    def _lifetime(self, name: str) -> int:
        """How many returns a strategy had, up to any ruin."""
        end = self.ruined.get(name, self.dates[-1])
        return max(int(self.dates.searchsorted(end)), 1)

    def _years_of(self, rows: int) -> float:
        return (self.dates[rows] - self.dates[0]).days / DAYS_PER_YEAR

    def _measures(self, rows: int) -> pd.DataFrame:
        """Over the first so many returns."""
        engine, table, years = self.engine, self.with_benchmark(), self._years_of(rows)
        returns, books = table.to_numpy(), [run.books for run in self.runs.values()]
        hurdle = engine.context.sharpe_hurdle(engine.history, engine.trade_rows[0])[1:]
        free = len(table.columns) - len(books)  # The benchmark, which trades at no cost.
        found: dict[str, Any] = {
            "omega": metrics.omega(self.with_benchmark(excess=True).to_numpy()[:rows]),
            **metrics.absolute(returns[:rows], hurdle[:rows], self.per_year, years),
            "turnover": [x.traded[:rows].sum() / 2 / years for x in books] + [np.nan] * free,
            "fees": [(x.costs + x.financing)[:rows].sum() / years for x in books] + [0.0] * free,
            "exposure": [x.exposure[:rows].mean() for x in books] + [1.0] * free,
        }
        if free:
            cash = engine.paired(engine.context.cash_returns(self.dates)[1:])[:rows]
            paired = engine.paired(returns)[:rows]
            found |= metrics.relative(paired, paired[:, -1], cash, self.per_year)
        if engine.context.relative:
            found["omega"][-1] = 1.0
        return pd.DataFrame(found, table.columns.rename("strategy"))

    @property
    def in_money(self) -> bool:
        """Whether the run was given capital or flows."""
        return self.engine.context.capital is not None or bool(self.flows.to_numpy().any())

    def money(self) -> pd.DataFrame:
        """What went in and came out, the money-weighted return, and when the money ran out."""
        flows, names = self.flows, pd.Index(list(self.runs), name="strategy")
        columns = {
            "capital": self.engine.context.capital or 1.0,
            "paid_in": flows.clip(lower=0).sum(),
            "taken_out": flows.clip(upper=0).sum().abs(),
            "final_value": self.value.iloc[-1],
            "money_weighted_return": self.money_weighted_returns(),
            "ran_out": pd.to_datetime([self.exhausted.get(name) for name in names]),
        }
        return pd.DataFrame(columns, names)

    @cached_property
    def _verdict(self) -> pd.DataFrame:
        learners = {name: x for name, x in self.strategies.items() if not x.baseline}
        fixed = {name: self.engine.fixed_actions(strategy) for name, strategy in learners.items()}
        excess = self.with_benchmark(excess=True)
        # A mean counts ruin as one bad period, so it cannot judge a ruined strategy.
        excess[list(self.ruined)] = np.nan
        return judge(OMEGA, self.strategies, excess, fixed, self._caution, self.engine.context.seed)

    def _sharpe_verdict(self, measure: str) -> pd.DataFrame:
        """The information ratio is the Sharpe ratio over the benchmark."""
        engine, unmeasured = self.engine, list(self.ruined)
        paired = np.asarray if measure == "sharpe" else engine.paired
        if measure == "sharpe":
            hurdle = engine.context.sharpe_hurdle(engine.history, engine.trade_rows[0])[1:, None]
            caution = self._caution
        elif self.benchmark_returns is None:
            raise InputError(NEEDS_BENCHMARK)
        else:
            hurdle, caution = self.benchmark_returns.to_numpy()[:, None], 0 * self._caution
            unmeasured += self._trackers()
        table, hurdle = self.with_benchmark(), paired(hurdle)
        excess = pd.DataFrame(paired(table.to_numpy()) - hurdle, *table.axes)
        excess[unmeasured] = np.nan
        fixed = {}
        for name, strategy in self.strategies.items():
            if not strategy.baseline and (actions := strategy.fixed_actions(engine.history.assets)):
                returns = {k: engine.walk(k, each).books.returns for k, each in actions.items()}
                fixed[name] = pd.DataFrame({k: paired(x) for k, x in returns.items()}) - hurdle
        ratio = mean_over_deviation(measure, self.per_year)
        return judge(ratio, self.strategies, excess, fixed, caution, engine.context.seed)

    def verdict(self, measure: str = "omega") -> pd.DataFrame:
        """Differences in a measure, with 95% intervals and p-values corrected for their number.

        measure: omega, sharpe or, with a benchmark, information_ratio.
        """
        check_choice("measure", measure, list(MEASURES))
        return self._verdict.copy() if measure == "omega" else self._sharpe_verdict(measure)

    def _trackers(self) -> list[str]:
        """The strategies that are the benchmark but for their costs, and so take no active risk."""
        paired = self.engine.paired(self.with_benchmark().to_numpy())
        active = pd.DataFrame(np.abs(paired[:, :-1] - paired[:, -1:]), *self.returns.axes)
        # Costs are a share of the wealth that they were paid from, and not quite of the return.
        costs = self.engine.paired(np.column_stack([x.books.costs for x in self.runs.values()]))
        risk = np.sqrt(((active - 1.5 * costs).clip(lower=0) ** 2).mean() * self.per_year)
        return [name for name in self.runs if risk[name] < _LEAST_ACTIVE_RISK or self._is_mix(name)]

    def _is_mix(self, name: str) -> bool:
        """Whether every order was for the benchmark's mix. A holiday may still delay a fill."""
        run, engine = self.run(name), self.engine
        mix = engine.context.benchmark.mix(engine.history.assets)
        on_time = run.placed.all() and np.array_equal(run.trade_rows, engine.trade_rows)
        return bool(engine.context.benchmark.weights and on_time and np.allclose(run.targets, mix))

    def wealth(self) -> pd.DataFrame:
        """The growth of 1 from the first trade, after costs and without flows."""
        return (1 + self.with_benchmark()).cumprod().reindex(self.dates, fill_value=1.0)

    def calendar_returns(self) -> pd.DataFrame:
        """The return in each calendar year. The first and last may be in part."""
        table = performance.calendar_returns(self.wealth(), "Y")
        return table.set_axis(table.index.year.rename("year"))

    def monthly_returns(self, name: str) -> pd.DataFrame:
        """Returns as years x months.

        name: A strategy, or "benchmark".
        """
        return performance.by_month(self._wealth_of(name))

    def trailing_returns(self) -> pd.DataFrame:
        """Returns up to the last date; a year, where the period is longer than a year."""
        return performance.trailing_returns(self.wealth())

    def drawdowns(self, name: str, count: int = 5) -> pd.DataFrame:
        """The deepest falls, with their dates. `recovery` is NaT until the peak is regained.

        name: A strategy, or "benchmark".
        count: How many to give.
        """
        check_count("count", count, 1)
        return performance.worst_drawdowns(self._wealth_of(name), count)

    def _wealth_of(self, name: str) -> pd.Series:
        if name == BENCHMARK and self.benchmark_returns is not None:
            returns = self.benchmark_returns.to_numpy()
        else:
            returns = self.run(name).books.returns
        return pd.Series(np.r_[1, np.cumprod(1 + returns)], self.dates, name=name)

    def crises(self) -> pd.DataFrame:
        """The return through each well-known crisis that lies within the run."""
        return performance.crisis_returns(self.wealth())

    @property
    def rolling_window(self) -> int:
        """The rows behind each rolling figure: three years, or a third of a shorter run."""
        return max(1, min(round(ROLLING_YEARS * self.per_year), (len(self.dates) - 1) // 3))

    def rolling(self) -> pd.DataFrame:
        """Growth, volatility and Omega over `rolling_window`, in columns (measure, strategy).

        With a benchmark it has tracking error and beta too.
        """
        table, window = self.with_benchmark(), self.rolling_window
        paired = None if self.benchmark_returns is None else self.engine.paired(table.to_numpy())
        excess = self.with_benchmark(excess=True).to_numpy()
        found = metrics.rolling(table.to_numpy(), excess, paired, window, self.per_year)
        columns = pd.MultiIndex.from_product([found, table.columns], names=["measure", "strategy"])
        return pd.DataFrame(np.hstack(list(found.values())), table.index[window - 1 :], columns)

    def omega_curve(self) -> pd.DataFrame:
        """Omega at constant yearly thresholds from -5% to 30%. A ruined strategy has none."""
        rates, table = (
            pd.Index(np.linspace(-0.05, 0.3, 36), name="threshold"),
            self.with_benchmark(),
        )
        hurdles = (1 + rates) ** (1 / self.per_year) - 1
        curves = [metrics.omega(table.to_numpy() - hurdle) for hurdle in hurdles]
        found = pd.DataFrame(curves, rates, table.columns)
        found[list(self.ruined)] = np.nan
        return found

    def attribution(self, name: str) -> pd.DataFrame:
        """Each asset's part of growth, volatility (`risk`), and Omega's gains and losses, a year.

        The rows after the assets are cash, financing, costs and the threshold. The columns add up
        to the summary's growth and volatility, and total gain over total loss is its Omega.

        name: A strategy.
        """
        books, rows = self.run(name).books, self._lifetime(name)
        table = attribution.attribute(
            self.contributions(name).iloc[:rows],
            books.returns[:rows],
            self.engine.excess(books)[:rows],
            self.per_year,
            self._years_of(rows),
        )
        held = self.holdings[name].to_numpy()[:rows].mean(axis=0)
        table.insert(0, "mean_weight", np.r_[held, 1 - held.sum(), 0, 0, 0])
        if name in self.ruined:
            table[["gain", "loss"]] = np.nan
        return table

    def group_attribution(
        self, name: str, groups: Mapping[str, Sequence[str]] | None = None
    ) -> pd.DataFrame:
        """`attribution` by group. An asset in several groups is shared equally among them.

        name: A strategy.
        groups: Lists of assets by the group's name. By default, the mandate's groups.
        """
        assets, own = self.engine.history.assets, self.engine.context.mandate.groups
        groups = groups or {label: group.assets for label, group in own.items()}
        if not groups or not isinstance(groups, Mapping) or not all(map(is_list, groups.values())):
            raise InputError("Give groups, here or in the mandate: {'bonds': ['IEF', 'TLT']}.")
        if unknown := {asset for group in groups.values() for asset in group} - set(assets):
            raise InputError(f"The groups name {listed(sorted(unknown))}, not in the prices.")
        return attribution.by_group(self.attribution(name), groups, len(assets))

    @property
    def asset_learners(self) -> list[str]:
        """The strategies that learn views of each asset from signals."""
        return [n for n, s in self.strategies.items() if s.has_views]

    @property
    def neutral(self) -> str | None:
        """The name of the run's `rr.Neutral`, if it has one."""
        controls = (n for n, s in self.strategies.items() if s.as_control and s.uses_allocator)
        return next((n for n in controls if n not in self.asset_learners), None)

    def _check_asset_learner(self, name: str) -> None:
        self.run(name)
        if name not in self.asset_learners:
            raise InputError(f"{name} does not learn from assets' signals, as rr.OmegaRL() does.")

    def signal_attribution(self, name: str) -> pd.DataFrame:
        """A learner's lead over neutral, in growth a year, split by signal.

        Each over- or underweight is credited to the signals that argued for it. The last rows are
        `allocator` (no signal did), `exposure` (holding more or less cash) and `costs`.

        name: A learner without a menu. The run must have an `rr.Neutral` too.
        """
        self._check_asset_learner(name)
        if self.neutral is None:
            raise InputError("The gap to neutral needs rr.Neutral() among the strategies.")
        pair, rows = (name, self.neutral), self.engine.trade_rows
        views = {
            first: decision.views
            for first, decision in zip(rows - rows[0], self.run(name).decisions, strict=False)
            if decision.views is not None and first < len(self.dates) - 1
        }
        books = [(self.contributions(x).to_numpy(), self.holdings[x].to_numpy()[:-1]) for x in pair]
        parts, holdings = zip(*books, strict=True)
        return attribution.split_gap(parts, holdings, views, self.years).to_frame()

    def effects(self, name: str) -> pd.DataFrame:
        """Each signal's learned effect and its standard error, by refit, signal and regime.

        name: A learner without a menu.
        """
        self._check_asset_learner(name)
        dates, fits = self.engine.history.dates, self.run(name).fits
        tables = {dates[row]: fitted.learned.effects() for row, fitted in fits.items()}
        every = pd.concat(tables, names=["refit"]).reset_index("refit")
        return every.set_index(["refit", "signal", "regime"])

    def views(self, name: str) -> pd.DataFrame:
        """Each asset's signals, view and weight at the last decision.

        name: A learner without a menu.
        """
        self._check_asset_learner(name)
        made = [each for each in self.run(name).decisions if each.views is not None]
        return made[-1].views.table().assign(weight=made[-1].weights) if made else pd.DataFrame()

    def current_holdings(self, name: str) -> pd.DataFrame:
        """What is held at the last close, largest first, beside the last target.

        name: A strategy.
        """
        run, weight = self.run(name), self.holdings[name].to_numpy()[-1].copy()
        held = {"weight": weight, "target": run.targets[-1]}
        if self.in_money:
            held["value"] = weight * run.value[-1]
        order = np.argsort(-np.abs(weight), kind="stable")
        shown = order[np.maximum(np.abs(weight), np.abs(held["target"]))[order] > 1e-9]
        return pd.DataFrame(held, pd.Index(self.engine.history.assets, name="asset")).iloc[shown]

    def last_trades(self, name: str) -> pd.DataFrame:
        """The fills since the last rebalance that traded, largest first.

        name: A strategy.
        """
        self.run(name)
        trades, rebalances = self.trades, self.weights[name].index.to_numpy()
        rows = np.flatnonzero(trades.strategy == name)
        dates = trades.date.to_numpy()[rows]
        if len(rows):
            rows = rows[dates >= rebalances[rebalances <= dates[-1]][-1]]
        largest = rows[np.argsort(-np.abs(trades.weight.to_numpy()[rows]), kind="stable")]
        return trades.iloc[largest].drop(columns="strategy").set_index(["date", "asset"])

    def mandate(self) -> pd.DataFrame:
        """Each limit in force, by strategy: its setting, how far things went, how often it bound.

        `realised` is the furthest target; for turnover the largest rebalance, and for tracking
        error and volatility the run's figure. `after_trading` is the furthest that the holdings
        were just after a rebalance, by when prices have moved.
        """
        return limits_table(self, self.summary())

    def limits_bound(self) -> pd.DataFrame:
        """For each limit in force, on how many trade dates a strategy's target stood at it."""
        return self.mandate().dates_bound.rename("dates").reset_index()

    def delisting_stress(self) -> pd.DataFrame:
        """Omega and growth as run, and with the same orders had every delisting cost 30%."""
        harsh = self.with_delisting_loss(STRESS_LOSS)
        books = [harsh.rebook(run) for run in self.runs.values()]
        return (
            self.summary()
            .loc[list(self.runs), ["omega", "growth_rate"]]
            .assign(
                omega_after_loss=[
                    float(metrics.omega(harsh.excess(x))) if x.returns.min() > -1 else np.nan
                    for x in books
                ],
                growth_rate_after_loss=[metrics.growth_rate(x.returns, self.years) for x in books],
                forced_sales=[len(run.forced_sales) for run in self.runs.values()],
            )
        )
