"""What a linear or neural learner sees of the market."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ratiorl.storable import storable


@storable
@dataclass(frozen=True, eq=False)
class Features:
    """Signals standardised by the training window, then a one-hot of the allocation held."""

    mean: np.ndarray
    spread: np.ndarray
    actions: int
    CLIP: ClassVar[float] = 3.0

    @classmethod
    def fit(cls, signals: np.ndarray, actions: int) -> "Features":
        return cls(signals.mean(axis=0), np.maximum(signals.std(axis=0), 1e-12), actions)

    def observe(self, signals: np.ndarray, held: int) -> np.ndarray:
        observation = np.zeros(len(signals) + self.actions)
        observation[: len(signals)] = ((signals - self.mean) / self.spread).clip(
            -self.CLIP, self.CLIP
        )
        observation[len(signals) + held] = 1
        return observation
