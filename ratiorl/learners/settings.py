"""The settings that both market models share."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ratiorl.market.history import History
from ratiorl.market.regimes import Regimes, signal_name
from ratiorl.stats.ratios import Ratio
from ratiorl.strategies.protocol import BuiltIn, UserCode


@dataclass(frozen=True)
class Learning(BuiltIn):
    """`OmegaRL` describes and checks the fields."""

    learner: Any
    regimes: Regimes
    ratio: Ratio
    bags: int
    steps: int | None
    shrink: bool
    risk_floor: float
    baseline: ClassVar[bool] = False

    @property
    def hurdle_rows(self) -> float:
        return math.inf

    def check_data(self, history: History, rows: np.ndarray) -> None:
        self.regimes.require(history, rows)

    def parts(self) -> tuple[Any, ...]:
        return (self.regimes,)

    def user_code(self) -> Iterator[UserCode]:
        return regime_functions(self.regimes)


def regime_functions(regimes: Regimes) -> Iterator[UserCode]:
    for signal in filter(callable, regimes.signals):
        yield UserCode(f"its signal {signal_name(signal)}", "values", signal, _latest)


def _latest(signal: Any, history: History, context: Any) -> np.ndarray:
    return Regimes([signal]).latest(history)
