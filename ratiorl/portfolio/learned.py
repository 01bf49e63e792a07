"""Strategies that learn which allocation to hold in each state of the market."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ratiorl.checks import check_choice, check_count
from ratiorl.core.camdp import CAMDP
from ratiorl.core.carvi import CARVI
from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.model.menu import Menu, Sleeves, check_menu
from ratiorl.model.ratios import RATIOS, Ratio
from ratiorl.model.regimes import Regimes
from ratiorl.portfolio.menu_policy import MenuTiming
from ratiorl.portfolio.strategy import BuiltIn, Decision, Fitted
from ratiorl.storable import storable
from ratiorl.trading.context import Context


@storable
@dataclass(frozen=True)
class OmegaRL(BuiltIn):
    """Learns, on the market's CAMDP, the policy with the best long-run `ratio`.

    A tabular learner is trained for `steps` synchronous sweeps on each of `bags` bootstraps of
    the history, and the policies are averaged. A linear or deep one is trained once, for `steps`
    steps, on the continuous signals. `shrink` discounts differences in mean return by the evidence.
    """

    learner: Any = field(default_factory=CARVI)
    regimes: Regimes = field(default_factory=Regimes)
    menu: Menu = field(default_factory=Sleeves)
    ratio: str | Ratio = "omega"
    bags: int = 16
    steps: int | None = None
    shrink: bool = True
    baseline: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if isinstance(self.learner, type) or not hasattr(self.learner, "start"):
            raise InputError("OmegaRL needs a learner, such as rr.CARVI() or rr.CAAC().")
        if not isinstance(self.regimes, Regimes):
            raise InputError("regimes must be an rr.Regimes, such as rr.Regimes([my_signal]).")
        check_menu(self.menu)
        if not isinstance(self.ratio, Ratio):
            check_choice("ratio", self.ratio, RATIOS)
        check_count("bags", self.bags, 1)
        if self.steps is not None:
            check_count("steps", self.steps, 1)

    @property
    def timing(self) -> MenuTiming:
        return MenuTiming(
            self.learner, self.regimes, self.menu, self.ratio, self.bags, self.steps, self.shrink
        )

    @property
    def tabular(self) -> bool:
        return self.timing.tabular

    def check(self, assets: tuple[str, ...], context: Context) -> None:
        self.timing.check(assets, context)

    def camdp(self, prices: pd.DataFrame, context: Context | None = None) -> CAMDP:
        """The market's CAMDP, without bagging. State `regime * actions + held`."""
        return self.timing.camdp(History.of(prices), Context.given(context))

    def learn(self, history: History, context: Context) -> Any:
        return self.timing.learn(history, context)

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        return self.timing.decide(history, held, fitted)
