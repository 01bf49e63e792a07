"""Other libraries' optimisers as strategies."""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ratiorl.checks import as_weights, check_count
from ratiorl.market.history import History
from ratiorl.portfolio.convex import estimation_window
from ratiorl.portfolio.strategy import BuiltIn, Decision, Fitted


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
