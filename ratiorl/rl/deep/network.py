"""The Q-network, in arithmetic that numpy and JAX both run."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ratiorl.rl.policies import greedy
from ratiorl.storable import storable


def q_values(layers: Sequence[Any], inputs: Any) -> Any:
    """A ReLU network, from its (weights, biases) layers."""
    for weights, biases in layers[:-1]:
        inputs = inputs @ weights + biases
        inputs = inputs * (inputs > 0)
    weights, biases = layers[-1]
    return inputs @ weights + biases


def initial_layers(sizes: Sequence[int], rng: np.random.Generator) -> list[tuple[Any, Any]]:
    """He's initialisation, with a last layer of zeros so that no action starts as a favourite."""
    layers = [
        (rng.normal(0, np.sqrt(2 / m), (m, n)).astype(np.float32), np.zeros(n, np.float32))
        for m, n in pairwise(sizes)
    ]
    layers[-1][0][:] = 0
    return layers


@storable
@dataclass(frozen=True, eq=False)
class NeuralPolicy:
    """Call it on an observation for the greedy action's probabilities. It needs numpy alone."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    def __call__(self, observation: Any) -> np.ndarray:
        layers = list(zip(self.weights, self.biases, strict=True))
        return greedy(q_values(layers, np.ravel(observation)))
