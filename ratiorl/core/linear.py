"""Linear CARVI where the observation is itself the feature vector."""

from dataclasses import dataclass

import numpy as np

from ratiorl.core.agents import Agent, Task
from ratiorl.core.carvi import CARVI
from ratiorl.core.policies import with_constant
from ratiorl.core.schedules import Decay
from ratiorl.storable import storable


@storable
@dataclass(frozen=True)
class LinearCARVI:
    """`CARVI` whose features are the observation and a constant. It holds plain values only.

    Centre the observation, and give its entries similar sizes.

    step: α, as a number, a `Decay`, or None for the default.
    ratio_step: β, likewise.
    epsilon: The chance of a random action.

    Example:
    >>> strategy = rr.OmegaRL(rr.LinearCARVI(epsilon=0.3), menu=rr.Sleeves())
    """

    step: float | Decay | None = None
    ratio_step: float | Decay | None = None
    epsilon: float = 0.5

    def __post_init__(self) -> None:
        self._carvi()  # checks the settings

    def _carvi(self) -> CARVI:
        return CARVI(self.step, self.ratio_step, self.epsilon, features=with_constant)

    def start(self, task: Task, rng: np.random.Generator) -> Agent:
        return self._carvi().start(task, rng)
