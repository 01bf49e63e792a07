"""The strategy protocol, and what the built-in strategies share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from ratiorl.checks import as_weights
from ratiorl.errors import InputError
from ratiorl.market.dates import usual_gap
from ratiorl.market.history import SEASONING_DAYS, History
from ratiorl.market.prices import select_assets
from ratiorl.trading.context import Context
from ratiorl.trading.mandate import TOLERANCE, Limits

_RECENT_ROWS = 60


class Allocator(Protocol):
    def weights(self, prices: pd.DataFrame, held: pd.Series | None = None) -> pd.Series:
        """Target weights as of the last row; cash is 1 minus their sum."""


class Strategy(Protocol):
    def fit(self, prices: pd.DataFrame, context: Context | None = None) -> Allocator:
        """Learn from past prices, and return what will choose the weights."""


@dataclass(frozen=True)
class Decision:
    """A target, and why. `exception` names any rule used in place of the usual one."""

    weights: np.ndarray
    reason: str = ""
    regime: str = ""
    exception: str = ""
    trades: bool = True


class BuiltIn(ABC):
    """A strategy that works on arrays, which spares the engine a DataFrame for each decision."""

    baseline: ClassVar[bool] = True

    def days_needed(self, history: History) -> float:
        """How far back a decision looks. All must know which assets are a year old."""
        return SEASONING_DAYS

    def fit(self, prices: pd.DataFrame, context: Context | None = None) -> "Fitted":
        return self.fit_history(History.of(prices), Context.given(context))

    def fit_history(self, history: History, context: Context) -> "Fitted":
        self.check(history.assets, context)
        window = (f"{history.dates[0]:%Y-%m-%d}", f"{history.dates[-1]:%Y-%m-%d}")
        learned = self.learn(history, context)
        gap = usual_gap(history.days[-_RECENT_ROWS:]) if history.length > 3 else None
        return Fitted(self, context, history.assets, window, gap, learned)

    def limits(self, assets: tuple[str, ...], context: Context) -> Limits:
        return context.limits(assets)

    def check(self, assets: tuple[str, ...], context: Context) -> None:
        """Refuse settings that cannot work on these assets."""
        self.limits(assets, context)

    def learn(self, history: History, context: Context) -> Any:
        return None

    @abstractmethod
    def decide(self, history: History, held: np.ndarray, fitted: "Fitted") -> Decision:
        """The target that the strategy would like, before the run's limits."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """A strategy, its terms, and what it learned in its training window."""

    strategy: BuiltIn
    context: Context
    assets: tuple[str, ...]
    training_window: tuple[str, str]
    days_a_row: float | None
    learned: Any

    @cached_property
    def limits(self) -> Limits:
        return self.strategy.limits(self.assets, self.context)

    def weights(self, prices: pd.DataFrame, held: pd.Series | None = None) -> pd.Series:
        """Target weights as of the last row of `prices`; cash is 1 minus their sum."""
        decision = self.explain(prices, held)
        return pd.Series(decision.weights, index=list(self.assets), name="weight")

    def explain(self, prices: pd.DataFrame, held: pd.Series | None = None) -> Decision:
        """The target, with the regime and the reason."""
        holding = as_weights("held", {} if held is None else held, self.assets)
        return self.decide(self.history(prices), holding)

    def history(self, prices: pd.DataFrame) -> History:
        """The prices of the policy's own assets, in its order."""
        history = History.of(select_assets(prices, self.assets, "the policy was fitted on"))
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
        return history

    def decide(self, history: History, held: np.ndarray) -> Decision:
        allowed = history.investable[-1]
        if not allowed.any():
            return Decision(np.zeros_like(held), exception="no asset had a price, so held cash")
        wish = self.strategy.decide(history, held, self)
        target = self.limits.nearest(wish.weights, allowed)
        exception = wish.exception
        if not exception and np.abs(target - wish.weights).max() > 1e-6:
            exception = "the target was moved to meet the limits or the investable assets"
        reason = wish.reason
        if held.any():  # The first purchase is made whole.
            paced = self._pace(target, held, allowed)
            reason += "" if paced is target else " Turnover limits allow only part of the move."
            target = paced
        trades = wish.trades or bool(np.abs(target - held).max() > TOLERANCE)
        return Decision(target, reason, wish.regime, exception, trades)

    def _pace(self, target: np.ndarray, held: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Go only as far as the trade share and turnover limit allow, once weight limits hold."""
        share, most = self.context.trade_share, self.context.mandate.max_turnover
        if share == 1 and turnover(held, target) <= most + TOLERANCE:
            return target
        start = self.limits.nearest(held, allowed)
        if turnover(held, start + share * (target - start)) > most:
            # Turnover is convex in the share, so bisection finds the last one allowed.
            low, high = 0.0, share
            for _ in range(40):
                share = (low + high) / 2
                within = turnover(held, start + share * (target - start)) <= most
                low, high = (share, high) if within else (low, share)
            share = low
        return start + share * (target - start)

    def policy_table(self) -> pd.DataFrame:
        """For a learned policy: the share given to each allocation, by regime and holding."""
        if not hasattr(self.learned, "table"):
            raise InputError("Only a policy learned on regimes has a table.")
        return self.learned.table()

    def __repr__(self) -> str:
        first, last = self.training_window
        name = type(self.strategy).__name__
        if learner := getattr(self.strategy, "learner", None):
            name += f"({type(learner).__name__})"
        return f"{name} fitted on {len(self.assets)} assets, {first} to {last}"

    def _repr_html_(self) -> str | None:
        if not hasattr(self.learned, "table"):
            return None
        table = self.policy_table().to_html(float_format="{:.0%}".format)
        return f"<p>{self!r}</p>{table}"


def turnover(held: np.ndarray, target: np.ndarray) -> float:
    """One-way turnover: half of what is bought plus what is sold, as a share of wealth."""
    return float(np.abs(target - held).sum() / 2)
