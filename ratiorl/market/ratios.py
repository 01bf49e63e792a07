"""Ratios that a policy can maximise: a reward and a cost for each day's excess return."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


def gain(excess: np.ndarray) -> np.ndarray:
    return np.maximum(excess, 0)


def loss(excess: np.ndarray) -> np.ndarray:
    return np.maximum(-excess, 0)


def squared_loss(excess: np.ndarray) -> np.ndarray:
    return loss(excess) ** 2


@dataclass(frozen=True)
class Ratio:
    """Mean reward over mean cost. Both are elementwise functions of returns over the threshold."""

    name: str
    reward: Callable[[np.ndarray], np.ndarray]
    cost: Callable[[np.ndarray], np.ndarray]


RATIOS = {
    "omega": Ratio("Omega", gain, loss),
    # Not Sortino, which takes the root of the mean cost: this one favours lower risk.
    "return-per-squared-downside": Ratio("Return per squared downside", np.positive, squared_loss),
}
