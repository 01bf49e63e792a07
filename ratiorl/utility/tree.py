"""Exact dynamic programming, with a node for every reachable (step, state, total)."""

from typing import NamedTuple

import numpy as np

from ratiorl.compiled import compiled

from .model import Kernel
from .policy import Rule
from .reach import Reach

MAX_EDGES = 5_000_000
SAME_TOTAL = 1e-13  # totals this close, relative to the largest, differ by rounding alone
TIE = 1e-13  # a later action must win by this share, so that rounding never picks the action


class Layer(NamedTuple):
    states: np.ndarray
    totals: np.ndarray
    first_edge: np.ndarray  # a node has one edge for each outcome of each of its actions
    child: np.ndarray  # an edge's node in the next layer


class Tree:
    """Histories that agree on state and total share a node, as Theorem 3.1 allows."""

    exact = True

    def __init__(self, reach: Reach, layers: list[Layer], states: np.ndarray, totals: np.ndarray):
        self.mdp, self.layers = reach.mdp, layers
        self.states, self.totals = states, reach.final_totals(states, totals)

    @classmethod
    def grow(cls, reach: Reach) -> "Tree | None":
        """The tree, or None as soon as it is on course to pass `MAX_EDGES`."""
        kernel = reach.mdp.kernel
        first_of_state = kernel.first_outcome[kernel.first_pair]
        states = np.flatnonzero(reach.mdp.start)
        totals, layers, edges = np.zeros(len(states)), [], 0
        for step, discount in enumerate(reach.discounts):
            counts = np.diff(first_of_state)[states]
            # A node has at least one edge a step from here on, unless it merges with another.
            if edges + max(counts.sum(), len(states) * (reach.steps - step)) > MAX_EDGES:
                return None
            edges += counts.sum()
            first_edge = counts.cumsum() - counts
            outcome = np.arange(counts.sum()) + (first_of_state[states] - first_edge).repeat(counts)
            to_state = kernel.next_state[outcome]
            to_total = totals.repeat(counts) + discount * kernel.reward[outcome]
            to_total = reach.mdp.carried(step, to_total)
            order = np.lexsort((to_total, to_state))
            to_state, to_total = to_state[order], to_total[order]
            new = np.ones(len(order), bool)
            higher = to_total[1:] > to_total[:-1] + SAME_TOTAL * reach.size
            new[1:] = (np.diff(to_state) > 0) | higher
            child = np.empty(len(order), np.int32)
            child[order] = new.cumsum() - 1
            layers.append(Layer(states, totals, first_edge, child))
            states, totals = to_state[new], to_total[new]
        return cls(reach, layers, states, totals)

    def best(self, values: np.ndarray) -> list[np.ndarray]:
        """Each node's best action, given a value for each final node."""
        choices = []
        for layer in reversed(self.layers):
            values, actions = _back_up(self.mdp.kernel, layer, values)
            choices.append(actions)
        return choices[::-1]

    def mass(self, choices: list[np.ndarray]) -> np.ndarray:
        """The chance of ending at each final node."""
        mass = self.mdp.start[self.layers[0].states]
        sizes = [len(layer.states) for layer in self.layers[1:]] + [len(self.states)]
        for layer, actions, size in zip(self.layers, choices, sizes, strict=True):
            mass = _push(self.mdp.kernel, layer, actions, mass, size)
        return mass

    def rule(self, values: np.ndarray) -> Rule:
        """`best` as a rule, which acts as at the nearest node."""
        bands = []
        for layer, actions in zip(self.layers, self.best(values), strict=True):
            begins, opens = _band_starts(layer.states, actions)
            midway = (layer.totals[begins - 1] + layer.totals[begins]) / 2
            bands.append((layer.states[begins], np.where(opens, -np.inf, midway), actions[begins]))
        return Rule.from_bands(self.mdp, bands)


def _band_starts(states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of one step's nodes, in order, those that begin a band, and whether each begins a state."""
    changes = (states[1:] != states[:-1]) | (actions[1:] != actions[:-1])
    begins = np.concatenate(([0], changes.nonzero()[0] + 1))
    return begins, (begins == 0) | (states[begins] != states[begins - 1])


@compiled()
def _back_up(kernel: Kernel, layer: Layer, later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One step of equation (3.2)."""
    values, actions = np.empty(len(layer.states)), np.zeros(len(layer.states), np.int32)
    for node, state in enumerate(layer.states):
        edge, first = layer.first_edge[node], kernel.first_pair[state]
        for pair in range(first, kernel.first_pair[state + 1]):
            value = 0.0
            for o in range(kernel.first_outcome[pair], kernel.first_outcome[pair + 1]):
                value += kernel.probability[o] * later[layer.child[edge]]
                edge += 1
            if pair == first or value > values[node] + TIE * abs(value):
                values[node], actions[node] = value, pair - first
    return values, actions


@compiled()
def _push(
    kernel: Kernel, layer: Layer, actions: np.ndarray, mass: np.ndarray, size: int
) -> np.ndarray:
    later = np.zeros(size)
    for node, state in enumerate(layer.states):
        if mass[node] > 0:
            first = kernel.first_pair[state]
            pair, offset = first + actions[node], layer.first_edge[node]
            offset -= kernel.first_outcome[first]
            for o in range(kernel.first_outcome[pair], kernel.first_outcome[pair + 1]):
                later[layer.child[offset + o]] += mass[node] * kernel.probability[o]
    return later
