"""Baselines that neither learn nor call a solver."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ratiorl.checks import as_weights
from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.optimise.decision import Decision
from ratiorl.storable import storable
from ratiorl.strategies.protocol import BuiltIn, Fitted
from ratiorl.strategies.sleeves import Window
from ratiorl.terms.context import Context


class _OneSleeve(BuiltIn):
    sleeve: ClassVar[str]

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        return Decision(Window(history).weights(self.sleeve), f"The {self.sleeve} portfolio.")


@storable
@dataclass(frozen=True)
class EqualWeight(BuiltIn):
    """The same weight in every investable asset.

    Example:
    >>> result = rr.compare(rr.sample_prices(), {"even": rr.EqualWeight()})
    """

    reads_holdings: ClassVar[bool] = False

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        investable = history.investable[-1]
        return Decision(investable / np.count_nonzero(investable), "The equal-weight portfolio.")


@storable
@dataclass(frozen=True)
class MinVariance(_OneSleeve):
    """The least variance over the last year, with correlations shrunk by 15%.

    Example:
    >>> result = rr.compare(rr.sample_prices(), {"calm": rr.MinVariance()}, start="2020-01-01")
    """

    sleeve = "min-variance"


@storable
@dataclass(frozen=True)
class RiskParity(_OneSleeve):
    """Equal contributions to the last year's variance, with correlations shrunk by 15%.

    Example:
    >>> result = rr.compare(rr.sample_prices(), {"parity": rr.RiskParity()}, start="2020-01-01")
    """

    sleeve = "risk-parity"


@storable
@dataclass(frozen=True)
class BuyAndHold(EqualWeight):
    """Equal weights at the start, and no trade after but to invest cash or to meet a limit.

    Example:
    >>> result = rr.compare(rr.sample_prices(), {"hold": rr.BuyAndHold()})
    """

    reads_holdings = True

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        all_priced = history.fresh[-1][history.investable[-1]].all()  # or cash may await a price
        if all_priced and 1e-9 < held.sum() < 1 - 1e-9:
            return Decision(held / held.sum(), "Keep what is held, and invest the cash in it.")
        if held.any():
            return Decision(held, "Keep what is held.", trades=False)
        return super().decide(history, held, fitted)


@storable
@dataclass(frozen=True)
class FixedMix(BuiltIn):
    """The same weights at every rebalance. An asset's share is cash while it is not investable.

    weights: Weights by asset. The run's limits and costs apply; a `benchmark` is free of both.

    Example:
    >>> result = rr.compare(rr.sample_prices(), {"mix": rr.FixedMix({"KO": 0.6, "PG": 0.4})})
    """

    weights: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not hasattr(self.weights, "items"):
            raise InputError(
                "A fixed mix takes weights by asset, such as {'SPY': 0.6, 'IEF': 0.4}."
            )
        object.__setattr__(self, "weights", dict(self.weights.items()))

    def check(self, assets: tuple[str, ...], context: Context) -> None:
        gearing = self.rulebook(assets, context).limits.gearing
        if not as_weights("The fixed mix", self.weights, assets, *gearing).any():
            raise InputError(
                "The fixed mix has no weights. Give them as --mix SPY=0.6,IEF=0.4, "
                "or as rr.FixedMix({'SPY': 0.6, 'IEF': 0.4})."
            )

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        weights = as_weights("The fixed mix", self.weights, history.assets, *fitted.limits.gearing)
        barred = weights[~history.investable[-1]].any()
        exceptions = (
            ("an asset of the mix was not investable, so its share was cash",) if barred else ()
        )
        return Decision(weights * history.investable[-1], "The fixed mix.", exceptions=exceptions)
