"""Ratios that a policy can maximise: a reward and a cost for each day's excess return."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ratiorl.errors import InputError


def gain(excess: np.ndarray) -> np.ndarray:
    return np.maximum(excess, 0)


def loss(excess: np.ndarray) -> np.ndarray:
    return np.maximum(-excess, 0)


def squared_loss(excess: np.ndarray) -> np.ndarray:
    return loss(excess) ** 2


@dataclass(frozen=True)
class Ratio:
    """A ratio for a learner with a menu to maximise: mean reward over mean cost.

    name: What outputs call it.
    reward: An elementwise function of each row's return over the threshold.
    cost: Likewise, and never negative.

    Example:
    >>> ratio = rr.Ratio("return per absolute move", lambda x: x, abs)
    """

    name: str
    reward: Callable[[np.ndarray], np.ndarray]
    cost: Callable[[np.ndarray], np.ndarray]

    def __post_init__(self) -> None:
        probe = np.linspace(-0.1, 0.1, 8).reshape(2, 4)
        try:
            reward, cost = (
                np.asarray(part(probe), dtype=float) for part in (self.reward, self.cost)
            )
            elementwise = reward.shape == cost.shape == probe.shape
        except (TypeError, ValueError):
            elementwise = False
        if not elementwise:
            raise InputError(
                f"The reward and cost of {self.name} must be vectorised, and give one value for "
                "each return: use numpy, such as np.maximum(x, 0) in place of max."
            )
        if not (cost >= 0).all():
            raise InputError(f"The cost of {self.name} must never be negative.")


RATIOS = {
    "omega": Ratio("Omega", gain, loss),
    # Not Sortino, which takes the root of the mean cost: this one favours lower risk.
    "return-per-squared-downside": Ratio("Return per squared downside", np.positive, squared_loss),
}
