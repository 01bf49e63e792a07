"""The settings that both market models share."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ratiorl.checks import check_choice, check_count, is_list
from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.market.regimes import Regimes, check_regimes, signal_name
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.stats.ratios import RATIOS, Ratio
from ratiorl.strategies.neutral import check_risk_floor
from ratiorl.strategies.protocol import BuiltIn, Fitted, UserCode
from ratiorl.terms.context import Context


@dataclass(frozen=True)
class Learning(BuiltIn):
    """A market model. `OmegaRL` describes and checks the fields."""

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


class ModelBased(BuiltIn):
    """A public strategy, whose settings select the model that does its work."""

    regimes: Regimes
    ratio: str | Ratio
    bags: int | None
    risk_floor: float
    leave_out: Sequence[str]

    @property
    @abstractmethod
    def _model(self) -> Learning: ...

    def _check_shared(self) -> None:
        check_regimes(self.regimes)
        if not isinstance(self.ratio, Ratio):
            check_choice("ratio", self.ratio, RATIOS)
        if self.bags is not None:
            check_count("bags", self.bags, 1)
        check_risk_floor(self.risk_floor)
        if not is_list(self.leave_out):
            raise InputError('leave_out is a list of signals, such as ["season"].')
        object.__setattr__(self, "leave_out", tuple(self.leave_out))

    @property
    def _ratio(self) -> Ratio:
        return self.ratio if isinstance(self.ratio, Ratio) else RATIOS[self.ratio]

    @property
    def uses_allocator(self) -> bool:
        return True

    @property
    def maximises_omega(self) -> bool:
        return self.ratio == "omega"

    @property
    def has_views(self) -> bool:
        return self._model.has_views

    @property
    def hurdle_rows(self) -> float:
        return self._model.hurdle_rows

    def days_needed(self, history: History) -> float:
        return self._model.days_needed(history)

    def rulebook(self, assets: tuple[str, ...], context: Context) -> Rulebook:
        return self._model.rulebook(assets, context)

    def check(self, assets: tuple[str, ...], context: Context) -> None:
        self._model.check(assets, context)

    def check_data(self, history: History, rows: np.ndarray) -> None:
        self._model.check_data(history, rows)

    def learn(self, history: History, context: Context) -> Any:
        return self._model.learn(history, context)

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        return self._model.decide(history, held, fitted)

    def explain(self, fitted: Fitted, history: History | None, decision: Decision | None) -> Any:
        return self._model.explain(fitted, history, decision)

    def controls(self) -> dict[str, BuiltIn]:
        return self._model.controls()

    def fixed_actions(self, assets: tuple[str, ...]) -> dict[str, BuiltIn]:
        return self._model.fixed_actions(assets)

    def placebo(self) -> BuiltIn | None:
        return self._model.placebo()

    def parts(self) -> tuple[Any, ...]:
        return self._model.parts()

    def user_code(self) -> Iterator[UserCode]:
        return self._model.user_code()


def regime_functions(regimes: Regimes) -> Iterator[UserCode]:
    for signal in filter(callable, regimes.signals):
        yield UserCode(f"its signal {signal_name(signal)}", "values", signal, _latest)


def _latest(signal: Any, history: History, context: Any) -> np.ndarray:
    return Regimes([signal]).latest(history)
