"""The books of a backtest, as pandas tables."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ratiorl.accounting.ledger import Ledger
from ratiorl.backtest.engine import Engine, Run
from ratiorl.backtest.events import list_events
from ratiorl.errors import InputError, listed
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.strategies.protocol import BuiltIn, Fitted

_DUST = 1e-12  # of wealth


@dataclass(frozen=True, eq=False)
class ByStrategy(Mapping[str, pd.DataFrame]):
    """A table for each strategy, made when it is asked for, since all of them can be large."""

    names: list[str]
    make: Callable[[str], pd.DataFrame] = field(repr=False)

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self.names:
            raise KeyError(name)
        return self.make(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """Strategies walked forward over the same dates. `failures` says why any is missing."""

    engine: Engine
    runs: Mapping[str, Run]
    failures: Mapping[str, str] = field(default_factory=dict)

    @property
    def _first(self) -> int:
        return int(self.engine.trade_rows[0])

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        """From the first trade on: one more than there are returns."""
        return self.engine.history.dates[self._first :]

    @property
    def years(self) -> float:
        return (self.dates[-1] - self.dates[0]).days / DAYS_PER_YEAR

    @property
    def strategies(self) -> dict[str, BuiltIn]:
        return {name: run.strategy for name, run in self.runs.items()}

    @property
    def fitted(self) -> dict[str, Fitted]:
        """Each strategy's last fit."""
        return {name: run.fits[max(run.fits)] for name, run in self.runs.items()}

    def run(self, name: str) -> Run:
        if name not in self.runs:
            raise InputError(f"No strategy is named {name!r}. There are: {listed(self.runs, 20)}.")
        return self.runs[name]

    def _by_date(self, column: Callable[[Run], np.ndarray]) -> pd.DataFrame:
        values = np.column_stack([column(run) for run in self.runs.values()])
        return pd.DataFrame(values, self.dates[-len(values) :], list(self.runs))

    @property
    def returns(self) -> pd.DataFrame:
        """Each period's time-weighted return, net of costs, with a column for each strategy."""
        return self._by_date(lambda run: run.books.returns)

    @property
    def excess_returns(self) -> pd.DataFrame:
        """The returns over the threshold, of which Omega is taken."""
        return self._by_date(lambda run: self.engine.excess(run.books))

    @property
    def benchmark_returns(self) -> pd.Series | None:
        """The benchmark's returns on the same dates, if the run has one."""
        if self.engine.context.benchmark is None:
            return None
        returns = self.engine.context.benchmark_returns(self.engine.history, self._first)
        return pd.Series(returns[1:], self.dates[1:], name="benchmark")

    @property
    def value(self) -> pd.DataFrame:
        """The account's worth after each close, from `capital`, or from 1 if none was given."""
        return self._by_date(lambda run: run.value)

    @property
    def flows(self) -> pd.DataFrame:
        """What was paid in at each close, or out if negative. No more is paid than there is."""
        return self._by_date(lambda run: run.flows)

    @property
    def ruined(self) -> dict[str, pd.Timestamp]:
        """The date on which a strategy lost all that it had, which ended it."""
        dates = self.engine.history.dates
        return {k: dates[run.ruined] for k, run in self.runs.items() if run.ruined is not None}

    @property
    def exhausted(self) -> dict[str, pd.Timestamp]:
        """The date on which withdrawals took the last of a strategy's money."""
        dates = self.engine.history.dates
        return {k: dates[x.exhausted] for k, x in self.runs.items() if x.exhausted is not None}

    def money_weighted_returns(self) -> pd.Series:
        """The yearly rate at which the capital and the flows grow into the last value."""
        years = (self.dates - self.dates[0]).days.to_numpy() / DAYS_PER_YEAR
        rates = {}
        for name, run in self.runs.items():
            received = -run.flows
            received[0] -= self.engine.context.capital or 1.0
            received[-1] += run.value[-1]
            rates[name] = _internal_rate(received[received != 0], years[received != 0])
        return pd.Series(rates, name="money_weighted_return").rename_axis("strategy")

    @cached_property
    def weights(self) -> dict[str, pd.DataFrame]:
        """Each strategy's targets, trade dates x assets."""
        history = self.engine.history
        return {
            name: pd.DataFrame(run.targets, history.dates[run.trade_rows], list(history.assets))
            for name, run in self.runs.items()
        }

    def _detailed(self, name: str) -> Ledger:
        ledger = self.engine.replay(self.run(name), detailed=True)
        ledger.close()
        return ledger

    @property
    def holdings(self) -> Mapping[str, pd.DataFrame]:
        """Each strategy's weights on every date, after that close's trades."""

        def make(name: str) -> pd.DataFrame:
            weights = self._detailed(name).account.detail[2, self._first :]
            return pd.DataFrame(weights, self.dates, list(self.engine.history.assets), copy=True)

        return ByStrategy(list(self.runs), make)

    def contributions(self, name: str) -> pd.DataFrame:
        """Each period's return, split by asset and into `cash`, `financing` and `costs`."""
        ledger, books = self._detailed(name), self.run(name).books
        entries = ledger.account.books[self._first :]
        interest = (1 - books.exposure) * self.engine.context.cash_returns(self.dates)[1:]
        assets = ledger.account.detail[0, self._first + 1 :]
        table = np.column_stack([assets, interest, -books.financing, books.returns])
        parts, costs = table[:, :-1], table[:, -1]
        parts[0] *= entries["growth"][0]  # The first period also bears the first purchase.
        costs -= parts.sum(axis=1)
        if (ruin := self.run(name).ruined) is not None:  # No more is lost than there was.
            last = max(ruin - self._first - 1, 0)
            parts[last] /= -parts[last].sum() or 1
            parts[last + 1 :] = 0
            costs[last:] = books.returns[last:] - parts[last:].sum(axis=1)
        names = [*self.engine.history.assets, "cash", "financing", "costs"]
        return pd.DataFrame(table, self.dates[1:], names, copy=False)

    @cached_property
    def trades(self) -> pd.DataFrame:
        """Every fill. `value` is money, negative for a sale; `weight` is that as a share of the
        account; `cost` is the sum of `fee`, `spread` and `impact`, in money."""
        fills = pd.concat([self._fills(name) for name in self.runs], ignore_index=True)
        return fills.sort_values("date", kind="stable", ignore_index=True)

    def _fills(self, name: str) -> pd.DataFrame:
        history, ledger = self.engine.history, self._detailed(name)
        costs, entries, traded = ledger.costs, ledger.account.books, ledger.account.detail[1]
        rows, assets = np.divmod(np.flatnonzero(traded), len(history.assets))
        value = traded[rows, assets]

        def on_fills(table: np.ndarray) -> np.ndarray:
            return table[np.minimum(rows, len(table) - 1), assets]

        size = np.abs(value)
        parts = {
            "fee": size * costs.fees[assets],
            "spread": size * on_fills(costs.half_spreads),
            "impact": size**1.5 * costs.impact * on_fills(costs.illiquidity),
        }
        cost = parts["fee"] + parts["spread"] + parts["impact"]
        paid = np.bincount(rows, cost, len(entries))
        before = (entries["wealth"] + paid - np.minimum(entries["flow"], 0))[rows]
        table = {
            "date": history.dates[rows],
            "strategy": name,
            "asset": pd.Index(history.assets)[assets],
            "value": value,
            "weight": value / np.where(before > 0, before, np.nan),
            "price": history.prices.ffill().to_numpy()[rows, assets],
        }
        return pd.DataFrame(table | parts | {"cost": cost})[size > _DUST * before]

    @cached_property
    def events(self) -> pd.DataFrame:
        """Late listings, gaps, delistings, doubtful prices and stale signals, by date and asset."""
        sales = {name: run.forced_sales for name, run in self.runs.items()}
        return list_events(self.engine.history, sales, self._first)

    def exceptions(self) -> pd.DataFrame:
        """On how many dates each strategy used another rule than its usual one."""
        rows = [(k, *each) for k, run in self.runs.items() for each in run.exceptions.items()]
        return pd.DataFrame(rows, columns=["strategy", "rule", "dates"])

    def with_delisting_loss(self, loss: float) -> Engine:
        """The engine, had every delisting cost that much."""
        return replace(self.engine, options=replace(self.engine.options, delisting_loss=loss))


def _internal_rate(amounts: np.ndarray, years: np.ndarray) -> float:
    """The rate at which dated amounts are worth nothing in all."""
    from scipy.optimize import brentq

    def worth(log_rate: float) -> float:
        return float(amounts @ np.exp(-log_rate * years))

    reach = min(20.0, 600 / max(years[-1], 1e-9))
    if not worth(-reach) > 0:
        return -1.0
    return float(np.expm1(reach if worth(reach) > 0 else brentq(worth, -reach, reach, xtol=1e-14)))
