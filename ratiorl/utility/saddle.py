"""Column generation: the saddle point of the Lagrangian (2.1) on one tree or grid.

For given multipliers, backward induction finds the policy that is best for g_λ, equation (2.6).
The master problem mixes the policies found so far and returns new multipliers. Every such policy
also bounds the optimum from above, so the search ends with a proof of how close it is.
"""

from typing import NamedTuple

import numpy as np

from .grid import Lattice
from .master import SLACK, Master, Mix
from .policy import Rule
from .tree import Tree

MAX_ROUNDS = 1000
INTERIOR = 1e-7  # a policy this far inside every limit shows that Slater's condition holds


class Saddle(NamedTuple):
    mix: Mix
    gap: float
    excess: float  # the least found; above `SLACK`, `mix` is merely the closest mixture

    @property
    def feasible(self) -> bool:
        return self.excess <= SLACK


class Search:
    """Keeps every column it finds, so that solving again with other limits is quick."""

    def __init__(self, lattice: Tree | Lattice, payoffs: np.ndarray) -> None:
        """`payoffs` has a row for each of g, h₁, …, hₖ, and a column for each final node."""
        self.lattice, self.payoffs = lattice, payoffs
        # A policy is large, and is cheap to rebuild from the weights that it gave the payoffs.
        self.directions: list[np.ndarray] = []
        self.columns = np.empty((0, len(payoffs)))
        self.typical = np.abs(payoffs) @ self._add(np.eye(len(payoffs))[0])

    def rule(self, column: int) -> Rule:
        return self.lattice.rule(self.directions[column] @ self.payoffs)

    def mass(self, column: int) -> np.ndarray:
        return self.lattice.mass(self.lattice.best(self.directions[column] @ self.payoffs))

    def sizes(self, limits: np.ndarray) -> np.ndarray:
        """The unit in which each limit's rounding error is judged."""
        floor = 1e-6 * np.abs(self.payoffs[1:]).max(axis=1).clip(1e-100, 1)
        typical = np.maximum(self.typical[1:], floor)
        return np.maximum(np.abs(limits), typical * np.where(limits == 0, 1e-3, 1e-100))

    def best_for(self, direction: np.ndarray) -> int:
        """The column that maximises this weighted sum of the expectations."""
        self._add(direction)
        return len(self.columns) - 1

    def solve(self, master: Master) -> Saddle:
        mix = self._enter(master)
        excess = master.excess(mix.means)
        if excess > SLACK:
            return Saddle(mix, np.inf, excess)
        unconstrained = bound = self.columns[0, 0]
        for _ in range(MAX_ROUNDS):
            mix = master.best(self.columns)
            value = mix.means[0]
            enough = 1e-12 * max(abs(value), min(self.typical[0], unconstrained - value))
            if not self.lattice.exact:  # the grid's own error is far larger than this
                enough += 1e-4 * min(abs(value), unconstrained - value)
            if not mix.multipliers.any():
                bound = unconstrained
                break
            found, known = self._improve(np.array([1, *-mix.multipliers]))
            bound = found + mix.multipliers @ master.limits
            if bound - value <= enough or known:
                break
        return Saddle(mix, max(float(bound - value), 0.0), excess)

    def _enter(self, master: Master) -> Mix:
        """Phase one: a mixture strictly inside the limits, or else the closest there is."""
        for _ in range(MAX_ROUNDS):
            mix = master.closest(self.columns)
            excess = master.excess(mix.means)
            if excess < -INTERIOR:
                break
            found, known = self._improve(np.array([0, *-mix.multipliers]))
            least_possible = -found - mix.multipliers @ master.limits
            if known or excess - least_possible <= max(1e-12, 1e-6 * excess):
                break
        return mix

    def _improve(self, direction: np.ndarray) -> tuple[float, bool]:
        """The most that any policy scores in `direction`, and whether its column was known."""
        self._add(direction)
        column = self.columns[-1]
        known = (np.abs(self.columns[:-1] - column) <= 1e-14 * np.abs(column)).all(axis=1).any()
        if known:
            self.columns = self.columns[:-1]
            self.directions.pop()
        return float(direction @ column), bool(known)

    def _add(self, direction: np.ndarray) -> np.ndarray:
        self.directions.append(direction)
        mass = self.mass(-1)
        self.columns = np.vstack([self.columns, self.payoffs @ mass])
        return mass
