"""Running strategies that are not ours: users' classes and skfolio optimisers."""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ratiorl.errors import InputError
from ratiorl.market.checks import as_weights, check_count
from ratiorl.market.context import Context
from ratiorl.market.history import History
from ratiorl.portfolio.convex import estimation_window
from ratiorl.portfolio.strategy import BuiltIn, Decision, Fitted, Strategy


@dataclass(frozen=True)
class UserStrategy(BuiltIn):
    """A user's strategy, handed copies of the past and held to the run's limits."""

    strategy: Strategy
    baseline: ClassVar[bool] = False

    def learn(self, history: History, context: Context) -> Any:
        allocator = self.strategy.fit(history.frame(), context)
        if not hasattr(allocator, "weights"):
            raise InputError(
                "fit() must return an object with weights(prices, held), such as self."
            )
        return allocator

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        holding = pd.Series(held, index=list(history.assets), copy=True)
        answer = fitted.learned.weights(history.frame(), holding)
        trades = answer is not holding
        if isinstance(answer, pd.Series):  # An asset that cannot be bought needs no weight.
            barred = answer.index.isin(holding.index[~history.investable[-1]])
            answer = answer.mask(answer.isna() & barred, 0)
        weights = as_weights("weights()", answer, history.assets)
        return Decision(weights, trades=trades)


def as_built_in(name: str, strategy: Any) -> BuiltIn:
    if isinstance(strategy, type) or not hasattr(strategy, "fit"):
        raise InputError(
            f"{name} is not a strategy. Pass an object with fit(prices, context), "
            "such as rr.EqualWeight() or rr.OmegaRL(rr.CARVI())."
        )
    # A subclass with its own fit() must have it called.
    return strategy if type(strategy).fit is BuiltIn.fit else UserStrategy(strategy)


@dataclass(frozen=True)
class Skfolio(BuiltIn):
    """Any long-only skfolio optimiser, fitted afresh on the last `lookback` returns."""

    optimiser: Any
    lookback: int = 756
    baseline: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_count("lookback", self.lookback, 2)

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        returns, eligible = estimation_window(history, self.lookback)
        names = np.array(history.assets)[eligible].tolist()
        frame = pd.DataFrame(returns, history.dates[-len(returns) :], names)
        answer = dict(zip(names, copy.deepcopy(self.optimiser).fit(frame).weights_, strict=True))
        return Decision(as_weights("The optimiser", answer, history.assets))
