"""The learning strategy: its settings, and which of the two models they select."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ratiorl.checks import check_choice, check_count, is_list
from ratiorl.errors import InputError
from ratiorl.learners.asset.learner import AssetLearner
from ratiorl.learners.menu.learner import MenuLearner
from ratiorl.learners.menu.menus import Menu, Sleeves, check_menu
from ratiorl.market.data import Market
from ratiorl.market.history import History
from ratiorl.market.regimes import Regimes, check_regimes
from ratiorl.optimise.allocator import RISK_FLOOR
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.rl.caac import CAAC
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.carvi import CARVI
from ratiorl.rl.policies import with_constant
from ratiorl.stats.ratios import RATIOS, Ratio
from ratiorl.storable import storable
from ratiorl.strategies.neutral import Neutral, check_risk_floor
from ratiorl.strategies.protocol import BuiltIn, Fitted, UserCode
from ratiorl.terms.context import Context

_MENU_BAGS = 16


@storable
@dataclass(frozen=True)
class OmegaRL(BuiltIn):
    """Learns, on the market's CAMDP, the policy with the best long-run ratio.

    By default it learns when to lean toward an asset, from every asset's signals and the market's
    regime, and an allocator turns those views into weights. With a `menu`, it learns which of your
    allocations to hold in each regime.

    learner: `rr.CARVI()` or `rr.CAAC()`. `rr.LinearCARVI()` and `rr.DeepCARVI()` time a menu.
    regimes: An `rr.Regimes`. With no menu, the market's own signals are added to them.
    menu: Allocations to choose among, such as `rr.Sleeves()`.
    ratio: "omega", "return-per-squared-downside" or an `rr.Ratio`.
    bags: Resamples of the history to learn from and average. By default 1, or 16 with a menu.
    steps: Passes over the past. By default it runs until it settles, or 300 with a menu.
    shrink: Whether to discount what is learned by how little evidence there is for it.
    risk_floor: The least volatility, as a share of equal weight's. 0 is no floor.
    leave_out: Names of signals by asset not to learn from, such as ["season"].

    Example:
    >>> prices = rr.sample_prices()
    >>> fitted = rr.OmegaRL(rr.CAAC()).fit(prices)
    >>> words = fitted.explain().words
    >>> today = fitted.explain(prices).table
    """

    learner: Any = field(default_factory=CARVI)
    regimes: Regimes = field(default_factory=Regimes)
    menu: Menu | None = None
    ratio: str | Ratio = "omega"
    bags: int | None = None
    steps: int | None = None
    shrink: bool = True
    risk_floor: float = RISK_FLOOR
    leave_out: Sequence[str] = ()
    baseline: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if isinstance(self.learner, type) or not hasattr(self.learner, "start"):
            raise InputError("OmegaRL needs a learner, such as rr.CARVI() or rr.CAAC().")
        if self.menu is None and not isinstance(self.learner, CARVI | CAAC):
            object.__setattr__(self, "menu", Sleeves())
        check_regimes(self.regimes)
        if self.menu is not None:
            check_menu(self.menu)
        if not isinstance(self.ratio, Ratio):
            check_choice("ratio", self.ratio, RATIOS)
        if self.bags is not None:
            check_count("bags", self.bags, 1)
        if self.steps is not None:
            check_count("steps", self.steps, 0 if self.on_assets else 1)
        check_risk_floor(self.risk_floor)
        if not is_list(self.leave_out) or (len(self.leave_out) and not self.on_assets):
            raise InputError(
                'leave_out is a list of signals, such as ["season"], and takes no menu.'
            )
        object.__setattr__(self, "leave_out", tuple(self.leave_out))
        if self.on_assets and self.learner.features not in (None, with_constant):
            raise InputError(
                "OmegaRL makes its own features, from each asset's signals, so the learner takes "
                "no features=. Give yours as signals by asset, with "
                "rr.Market(prices, signals={name: table})."
            )

    @property
    def on_assets(self) -> bool:
        """Whether it is the asset-level model, and not the menu's."""
        return self.menu is None

    @cached_property
    def _model(self) -> AssetLearner | MenuLearner:
        ratio = self.ratio if isinstance(self.ratio, Ratio) else RATIOS[self.ratio]
        bags = self.bags or (1 if self.menu is None else _MENU_BAGS)
        shared = (self.learner, self.regimes, ratio, bags, self.steps, self.shrink, self.risk_floor)
        if self.menu is None:
            return AssetLearner(*shared, tuple(self.leave_out))
        return MenuLearner(*shared, self.menu)

    def camdp(self, prices: pd.DataFrame | Market, context: Context | None = None) -> CAMDP:
        """The market's CAMDP as a table, which `rr.solve` and `rr.train` take.

        Its states are the quintiles of an asset's view, and its actions lean toward the asset and
        away. With a menu, the state is `regime * actions + held`.
        """
        return self._model.camdp(History.of(prices), Context.given(context))

    def neutral(self) -> Neutral:
        """The asset-level model's control: its allocator, with no views."""
        return Neutral(self.risk_floor)

    def mismatched(self) -> BuiltIn:
        """The placebo. In a random half of the past quarters it is shown the outcome of the other
        action or, with a menu, other dates' regimes, so that whatever it learns is chance."""
        return self._model.placebo()

    @property
    def label(self) -> str:
        return f"OmegaRL({type(self.learner).__name__})"

    @property
    def uses_allocator(self) -> bool:
        return True

    @property
    def maximises_omega(self) -> bool:
        return self.ratio == "omega"

    # The rest is the model's.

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

    def placebo(self) -> BuiltIn:
        return self._model.placebo()

    def parts(self) -> tuple[Any, ...]:
        return self._model.parts()

    def user_code(self) -> Iterator[UserCode]:
        return self._model.user_code()
