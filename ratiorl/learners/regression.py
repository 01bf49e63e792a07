"""The learners' second control: their signals and prior, with no looking ahead."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from ratiorl.learners.asset.learner import AssetLearner
from ratiorl.learners.settings import ModelBased
from ratiorl.market.regimes import Regimes
from ratiorl.optimise.allocator import RISK_FLOOR
from ratiorl.stats.ratios import Ratio
from ratiorl.storable import storable


@storable
@dataclass(frozen=True)
class Regression(ModelBased):
    """`OmegaRL`'s signals and prior, fitted by ridge regression and traded one period at a time.

    Each trade must pay for itself within the period, which is a month at least. A learner's lead
    over it is what looking further ahead adds.

    regimes: An `rr.Regimes`. The market's own signals are added to them.
    ratio: "omega", "return-per-squared-downside" or an `rr.Ratio`.
    bags: Resamples of the history to fit and average. By default 1.
    shrink: Whether to discount an effect by how little evidence there is for it.
    risk_floor: The least volatility, as a share of equal weight's. 0 is no floor.
    leave_out: Names of signals by asset not to learn from, such as ["season"].

    Example:
    >>> prices = rr.sample_prices()
    >>> words = rr.Regression(leave_out=["season"]).fit(prices).explain().words
    """

    regimes: Regimes = field(default_factory=Regimes)
    ratio: str | Ratio = "omega"
    bags: int | None = None
    shrink: bool = True
    risk_floor: float = RISK_FLOOR
    leave_out: Sequence[str] = ()
    as_control: ClassVar[str] = (
        "is a control: it has the same signals, but looks only one period ahead"
    )

    def __post_init__(self) -> None:
        self._check_shared()

    @cached_property
    def _model(self) -> AssetLearner:
        shared = (self.regimes, self._ratio, self.bags or 1, None, self.shrink, self.risk_floor)
        return AssetLearner(None, *shared, tuple(self.leave_out))
