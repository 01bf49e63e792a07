"""The built-in strategies under the names that commands and config files use.

The classes load on first use, so that listing the names costs nothing.
"""

from collections.abc import Callable
from typing import Any

import ratiorl as rr

STRATEGIES: dict[str, Callable[[], Any]] = {
    "carvi": lambda: rr.OmegaRL(rr.CARVI()),
    "caac": lambda: rr.OmegaRL(rr.CAAC()),
    "neutral": lambda: rr.Neutral(),
    "regression": lambda: rr.Regression(),
    "mean-risk": lambda: rr.MeanRisk(),
    "max-omega": lambda: rr.MaxOmega(),
    "max-sharpe": lambda: rr.MaxSharpe(),
    "equal-weight": lambda: rr.EqualWeight(),
    "blend": lambda: rr.Blend(),
    "buy-and-hold": lambda: rr.BuyAndHold(),
    "fixed-mix": lambda: rr.FixedMix(),
    "min-variance": lambda: rr.MinVariance(),
    "risk-parity": lambda: rr.RiskParity(),
    "carvi-linear": lambda: rr.OmegaRL(rr.LinearCARVI()),
    "carvi-deep": lambda: rr.OmegaRL(
        rr.DeepCARVI(hidden=(32,), batch=64, hold=1, update_every=4, ratio_step=1e-3)
    ),
}
DEFAULT_STRATEGIES = (
    "carvi",
    "caac",
    "neutral",
    "max-omega",
    "max-sharpe",
    "equal-weight",
    "blend",
)
