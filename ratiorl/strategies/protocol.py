"""The strategy protocol, and what the built-in strategies share."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from html import escape
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from ratiorl.checks import as_weights
from ratiorl.errors import InputError
from ratiorl.market.currencies import currency_of
from ratiorl.market.data import Market
from ratiorl.market.dates import usual_gap
from ratiorl.market.history import History
from ratiorl.market.listings import SEASONING_DAYS
from ratiorl.market.non_prices import check_assets
from ratiorl.market.provenance import provenance
from ratiorl.market.signals import plain_delay
from ratiorl.market.spacing import check_one_frequency
from ratiorl.optimise.compliance import comply
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.limits import Limits
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.storable import STORABLE
from ratiorl.terms.context import Context

_RECENT_ROWS = 60
_TABLES = ("members", "volumes", "spreads")


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    """Threaded linear algebra sums in another order, and is slower at these sizes."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


class Weigher(Protocol):
    def weights(self, prices: pd.DataFrame, held: pd.Series | None = None) -> pd.Series:
        """Target weights as of the last row; cash is 1 minus their sum."""


class Strategy(Protocol):
    """What `rr.compare` runs: an object whose `fit` returns something with `weights`.

    `weights(prices, held=None, signals=None)` gets the past of the prices, the weights held and,
    if it declares that parameter, of each signal. Such a function alone is a strategy too.

    Example:
    >>> def calm(prices):
    ...     inverse = 1 / prices.tail(64).pct_change(fill_method=None).std()
    ...     return inverse / inverse.sum()
    >>> result = rr.compare(rr.sample_prices(), {"calm": calm}, start="2020-01-01")
    """

    def fit(self, prices: pd.DataFrame, context: Context | None = None) -> Weigher:
        """Learn from past prices, and return what will choose the weights."""


class Learned:
    """What fitting found. Each kind gives the accounts of itself that it has."""

    def require(self, history: History) -> None:
        """Refuse a market that it cannot trade on."""

    def in_words(self) -> list[str]:
        return []

    def table(self) -> pd.DataFrame:
        """What it does in each state."""
        raise InputError("Only a policy learned on regimes has a table.")

    def curve(self) -> pd.DataFrame:
        """How it improved as it trained, in sample."""
        raise InputError("It was not learned on signals or regimes: it has no such plot.")

    def in_model(self) -> tuple[float, float]:
        """How far it stopped short of its model's optimum, and the ratio that the model expects."""
        return np.nan, np.nan

    def html(self) -> str:
        return "".join(f"<p>{escape(sentence)}</p>" for sentence in self.in_words())


class UserCode(NamedTuple):
    """A user's function inside one of our strategies, which the audit tries alone."""

    title: str
    output: str
    function: Callable[..., Any]
    answer: Callable[[Any, History, Context], np.ndarray]  # of that function, on the last row


class BuiltIn(ABC):
    """A strategy that works on arrays, which spares the engine a DataFrame for each decision."""

    baseline: ClassVar[bool] = True  # Learners and users' strategies are judged against these.
    reads_holdings: ClassVar[bool] = True
    is_yardstick: ClassVar[bool] = False  # It follows a strategy's own control in a verdict.
    is_claimed: ClassVar[bool] = False  # Nothing can check when its weights were known.
    as_control: ClassVar[str] = ""  # what it is, if it serves as a control

    @property
    def label(self) -> str:
        return type(self).__name__

    @property
    def has_views(self) -> bool:
        """Whether it learns views of each asset from signals."""
        return False

    @property
    def maximises_omega(self) -> bool:
        return False

    @property
    def uses_allocator(self) -> bool:
        """Those that do share their risk models, so they run in one process."""
        return False

    def controls(self) -> dict[str, "BuiltIn"]:
        """What it would hold with no learning, by name."""
        return {}

    def fixed_actions(self, assets: tuple[str, ...]) -> dict[str, "BuiltIn"]:
        """Each allocation that it chooses among, held throughout."""
        return {}

    def placebo(self) -> "BuiltIn | None":
        """The same learner, on a past whose link from signals to returns is broken."""
        return None

    def parts(self) -> tuple[Any, ...]:
        """The settings that a user could have subclassed."""
        return ()

    def user_code(self) -> Iterator[UserCode]:
        yield from ()

    @property
    def is_ours(self) -> bool:
        """Whether its class, and those of its parts, are the library's own."""
        return all(STORABLE.get(type(x).__name__) is type(x) for x in (self, *self.parts()))

    @property
    def sees_only_the_past(self) -> bool:
        """Whether that is known without an audit: it runs no user's code or dated tables."""
        return self.is_ours and not self.is_claimed and not any(self.user_code())

    @property
    def hurdle_rows(self) -> float:
        """For how many rows before a decision it needs the risk-free rate and the threshold."""
        return 0

    def days_needed(self, history: History) -> float:
        """How far back a decision looks. All must know which assets are a year old."""
        return SEASONING_DAYS

    def fit(self, prices: pd.DataFrame | Market, context: Context | None = None) -> "Fitted":
        """Learn from `prices`, a frame or an `rr.Market`, on the terms of `context`."""
        history, context = History.of(prices), Context.given(context)
        check_assets(history.prices)
        check_one_frequency(history)
        self.check(history.assets, context)
        with one_thread():
            return self.fit_history(history, context)

    def fit_history(self, history: History, context: Context) -> "Fitted":
        history = history.latest(context.window if self.learns else None)
        first, last = history.days[[0, -1]].astype("M8[D]").astype(str).tolist()
        learned = self.learn(history, context)
        gap = usual_gap(history.days[-_RECENT_ROWS:]) if history.length > 3 else None
        given = (name for name in _TABLES if getattr(history.market, name) is not None)
        tables = tuple(name for name in given if name != "volumes" or context.capital)
        if provenance(history.market.prices).fx is not None:
            tables += ("fx",)
        delays = {name: plain_delay(delay) for name, delay in history.market.delay.items()}
        return Fitted(self, context, history.assets, (first, last), gap, learned, tables, delays)

    def rulebook(self, assets: tuple[str, ...], context: Context) -> Rulebook:
        return Rulebook.of(context, assets)

    def check(self, assets: tuple[str, ...], context: Context) -> None:
        """Refuse settings that cannot work on these assets."""
        self.rulebook(assets, context)

    def trade_rows(self, history: History, calendar: np.ndarray, lag: int) -> np.ndarray:
        """The rows on which it trades in a backtest. The first is always the `calendar`'s."""
        return calendar

    def check_data(self, history: History, rows: np.ndarray) -> None:  # noqa: B027 (optional)
        """Refuse, before a run, data on which it could not decide on these rows."""

    @property
    def learns(self) -> bool:
        """Whether fitting it again can change what it does."""
        return type(self).learn is not BuiltIn.learn

    def learn(self, history: History, context: Context) -> Any:
        return None

    @abstractmethod
    def decide(self, history: History, held: np.ndarray, fitted: "Fitted") -> Decision:
        """The target that the strategy would like, before the run's limits."""

    def explain(self, fitted: "Fitted", history: History | None, decision: Decision | None) -> Any:
        """What `Fitted.explain` gives. With no prices, there is no history and no decision."""
        if decision is None:
            raise InputError("Give the prices whose decision is to be explained: explain(prices).")
        return decision


@dataclass(frozen=True, eq=False)
class Fitted:
    """A strategy after `fit`: ask it for `weights`, `explain` them, or `rr.save` it.

    strategy: Its settings.
    context: The terms that it was fitted on, and obeys.
    assets: The assets that it may hold, in order.
    training_window: The first and last date that it learned from.
    days_a_row: The usual days between those rows.
    learned: What it learned, if anything.
    tables: Which of members, volumes, spreads and fx it was fitted with, and so needs.
    delays: Its signals' delays, which hold for any later market that sets no other.

    Example:
    >>> prices = rr.sample_prices()
    >>> fitted = rr.MinVariance().fit(prices, rr.Context(max_weight=0.25))
    >>> weights = fitted.weights(prices)
    """

    strategy: BuiltIn
    context: Context
    assets: tuple[str, ...]
    training_window: tuple[str, str]
    days_a_row: float | None
    learned: Any
    tables: tuple[str, ...] = ()
    delays: Mapping[str, int | str] = field(default_factory=dict)

    @cached_property
    def rulebook(self) -> Rulebook:
        """Its constraints, by name."""
        return self.strategy.rulebook(self.assets, self.context)

    @property
    def limits(self) -> Limits:
        return self.rulebook.limits

    def weights(self, prices: pd.DataFrame | Market, held: pd.Series | None = None) -> pd.Series:
        """Target weights as of the last row of `prices`; cash is 1 minus their sum."""
        decision = self._decide_on(self.history(prices), held)
        return pd.Series(decision.weights, index=list(self.assets), name="weight")

    def explain(
        self, prices: pd.DataFrame | Market | None = None, held: pd.Series | None = None
    ) -> Any:
        """The target with its regime and reason and, for a learner, what it has learned."""
        history = None if prices is None else self.history(prices)
        decision = None if history is None else self._decide_on(history, held)
        return self.strategy.explain(self, history, decision)

    def _decide_on(self, history: History, held: pd.Series | None) -> Decision:
        holding = as_weights(
            "held", {} if held is None else held, self.assets, *self.limits.gearing
        )
        with one_thread():
            return self.decide(history, holding)

    def history(self, prices: pd.DataFrame | Market) -> History:
        """The market of the policy's own assets, in its order."""
        market = Market.of(prices).select(self.assets, "the policy was fitted on")
        delays = {k: self.delays.get(k, 1) if x == 1 else x for k, x in market.delay.items()}
        history = History.of(market if delays == market.delay else replace(market, delay=delays))
        if "fx" in self.tables and not currency_of(history.market.prices):
            raise InputError(
                "The policy was fitted on converted prices. Give today's with --currencies, --fx "
                "and --currency or, if these are converted already, name their currency with "
                "--currencies CODE."
            )
        for name in filter(_TABLES.__contains__, self.tables):
            if getattr(history.market, name) is None:
                raise InputError(
                    f"The policy was fitted with {name}, and needs today's. Give them with "
                    f"--{name} FILE, or as rr.Market(prices, {name}=...)."
                )
        gap = usual_gap(history.days[-_RECENT_ROWS:])
        if self.days_a_row and history.length > 3 and not 0.4 < gap / self.days_a_row < 2.5:
            raise InputError(
                f"These prices have a row every {gap:.0f} days, and the policy was fitted on one "
                f"every {self.days_a_row:.0f}. Give prices of the same frequency, or fit again."
            )
        first, last = map(pd.Timestamp, self.training_window)
        # Sleeves and signals would quietly run on a shorter window, and give another policy.
        needed = max(
            first, history.dates[-1] - pd.Timedelta(days=self.strategy.days_needed(history))
        )
        if history.dates[0] - needed > pd.Timedelta(days=7) and history.dates[-1] >= last:
            raise InputError(
                f"The prices start on {history.dates[0]:%Y-%m-%d}, and this policy needs them from "
                f"{needed:%Y-%m-%d} to decide as it was tested. Give a longer history."
            )
        self.strategy.check_data(history, np.array([history.length - 1]))
        if self.learned:
            self.learned.require(history)
        return history

    def decide(self, history: History, held: np.ndarray) -> Decision:
        """The strategy's target, under the run's limits."""
        if not np.count_nonzero(history.investable[-1]):
            return Decision(
                np.zeros_like(held), exceptions=("no asset could be held, so held cash",)
            )
        wish = self.strategy.decide(history, held, self)
        return comply(wish, self.rulebook, Day(history, self.context, held))

    def policy_table(self) -> pd.DataFrame:
        """For a learned policy: what it does in each state."""
        return (self.learned or Learned()).table()

    def __repr__(self) -> str:
        first, last = self.training_window
        return f"{self.strategy.label} fitted on {len(self.assets)} assets, {first} to {last}"

    def _repr_html_(self) -> str | None:
        html = self.learned and self.learned.html()
        return f"<p>{escape(repr(self))}</p>{html}" if html else None
