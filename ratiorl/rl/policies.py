"""Policies as action probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ratiorl.rl.agents import FeatureMap, feature_vector
from ratiorl.storable import storable


def greedy(scores: np.ndarray) -> np.ndarray:
    """Probability 1 on the first best action along the last axis."""
    return (scores.argmax(axis=-1)[..., None] == np.arange(scores.shape[-1])).astype(float)


def softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


@storable
def with_constant(observation: Any) -> np.ndarray:
    """The observation, flattened, and then a 1. Of a state s, the paper's affine features."""
    return np.append(observation, 1.0)


@storable
@dataclass(frozen=True, eq=False)
class LinearPolicy:
    """Call it on an observation for action probabilities, from scores `features @ weights`.

    Where `features` is None, they are the observation followed by a 1.
    """

    weights: np.ndarray
    stochastic: bool = False
    features: FeatureMap | None = None

    def __call__(self, observation: Any) -> np.ndarray:
        scores = feature_vector(self.features or with_constant, observation) @ self.weights
        return softmax(scores) if self.stochastic else greedy(scores)


def linear_policy(weights: np.ndarray, features: FeatureMap, stochastic: bool) -> LinearPolicy:
    """A policy on a copy of the weights, which holds no function unless the user gave one."""
    return LinearPolicy(weights.copy(), stochastic, None if features is with_constant else features)
