"""Users' own strategies: a class, a function, or a table of weights."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ratiorl.checks import as_weights
from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.portfolio.strategy import BuiltIn, Decision, Fitted, Strategy
from ratiorl.trading.context import Context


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
