"""The learning strategy: its settings, and which of the two models they select."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from ratiorl.checks import check_count
from ratiorl.errors import InputError
from ratiorl.learners.asset.learner import AssetLearner
from ratiorl.learners.asset.training import check_learner
from ratiorl.learners.menu.learner import MenuLearner, explores_in_vain
from ratiorl.learners.menu.menus import Menu, Sleeves, check_menu
from ratiorl.learners.regression import Regression
from ratiorl.learners.settings import ModelBased
from ratiorl.market.data import Market
from ratiorl.market.history import History
from ratiorl.market.regimes import Regimes
from ratiorl.optimise.allocator import RISK_FLOOR
from ratiorl.rl.caac import CAAC
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.carvi import CARVI
from ratiorl.stats.ratios import Ratio
from ratiorl.storable import storable
from ratiorl.strategies.neutral import Neutral
from ratiorl.strategies.protocol import BuiltIn
from ratiorl.terms.context import Context

_MENU_BAGS = 16


@storable
@dataclass(frozen=True)
class OmegaRL(ModelBased):
    """Learns, on the market's CAMDP, the policy with the best long-run ratio.

    By default it learns what a position in an asset is worth over its life, from the asset's
    signals, its cost of trading and the market's regime. An allocator turns those views into
    weights. With a `menu`, it learns which of your allocations to hold in each regime.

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
        self._check_shared()
        if self.menu is not None:
            check_menu(self.menu)
        if self.steps is not None:
            check_count("steps", self.steps, 0 if self.on_assets else 1)
        if self.on_assets:
            check_learner(self.learner)
        elif self.leave_out:
            raise InputError("leave_out names signals by asset, and takes no menu.")
        elif explores_in_vain(self.learner):
            raise InputError(
                f"CARVI's epsilon={self.learner.epsilon} would change nothing: a menu's table is "
                "swept whole, so nothing is left to explore. Leave it at its default."
            )

    @property
    def on_assets(self) -> bool:
        """Whether it is the asset-level model, and not the menu's."""
        return self.menu is None

    @cached_property
    def _model(self) -> AssetLearner | MenuLearner:
        ratio = self._ratio
        bags = self.bags or (1 if self.menu is None else _MENU_BAGS)
        shared = (self.learner, self.regimes, ratio, bags, self.steps, self.shrink, self.risk_floor)
        if self.menu is None:
            return AssetLearner(*shared, tuple(self.leave_out))
        return MenuLearner(*shared, self.menu)

    def camdp(self, prices: pd.DataFrame | Market, context: Context | None = None) -> CAMDP:
        """The market's CAMDP as a table, which `rr.solve` and `rr.train` take.

        A state is `2 * level + held`. The levels are ninths of an asset's advantage over its cost
        of trading, lowest first. Holding, and the action, are 0 for toward the asset and 1 for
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

    def controls(self) -> dict[str, BuiltIn]:
        if not self.on_assets:
            return self._model.controls()
        shared = (self.regimes, self.ratio, self.bags, self.shrink, self.risk_floor, self.leave_out)
        return self._model.controls() | {"regression": Regression(*shared)}
