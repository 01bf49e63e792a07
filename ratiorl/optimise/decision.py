"""A target, and why."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

UNCHANGED = 1e-7  # a target this near the weight held leaves it as it is


@dataclass(frozen=True)
class Decision:
    """A target, and why."""

    weights: np.ndarray
    reason: str = ""
    regime: str = ""
    exceptions: tuple[str, ...] = ()  # any rules used in place of the usual one
    trades: bool = True
    bound: tuple[str, ...] = ()  # the limits that moved the target
    asset_reasons: Callable[[int], str] | None = field(default=None, repr=False)
    views: Any = field(default=None, repr=False)
    bets: np.ndarray | None = field(default=None, repr=False)  # for `RiskModel.along`

    @property
    def exception(self) -> str:
        return "; ".join(self.exceptions)

    def __repr__(self) -> str:
        weights = np.array2string(self.weights, precision=4, threshold=20)
        return f"Decision(weights={weights}, reason={self.reason!r}, regime={self.regime!r})"
