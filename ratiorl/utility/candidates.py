"""Rules that have been evaluated on the true process. Only these are ever returned."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .evaluation import Atoms, evaluate
from .grid import Lattice
from .master import SLACK, Master, Mix
from .payoffs import Payoffs
from .policy import Rule
from .result import Distribution
from .saddle import Search

BINS_PER_NODE = 4  # even, so that no bin straddles a node, where a rule may switch
LEAST_BINS = 2000  # a coarse grid gets more bins to a node


class Candidate(NamedTuple):
    rule: Rule
    atoms: Atoms
    means: np.ndarray  # (E g, E h₁, …) on the true process
    errors: np.ndarray


class Candidates:
    def __init__(self, payoffs: Payoffs) -> None:
        self.payoffs = payoffs
        self.known: dict[tuple[Search, int], Candidate] = {}

    def get(self, search: Search, column: int) -> Candidate:
        if (search, column) not in self.known:
            self.known[search, column] = self._evaluate(search, column)
        return self.known[search, column]

    def add(self, search: Search, mix: Mix) -> np.ndarray:
        """Evaluate the rules of a mixture, and return its true column."""
        used = np.flatnonzero(mix.weights)
        return mix.weights[used] @ [cautious(self.get(search, int(i))) for i in used]

    def columns(self) -> np.ndarray:
        return np.array([cautious(candidate) for candidate in self.known.values()])

    def mix(self, master: Master) -> Mix | None:
        """The best mixture that truly meets the limits, if there is one."""
        # Aim a hair inside the limits, so that rounding does not put the result outside them.
        mix = master.best(self.columns(), room=1e-13)
        return mix if master.excess(mix.means) <= SLACK else None

    def _evaluate(self, search: Search, column: int) -> Candidate:
        lattice, rule = search.lattice, search.rule(column)
        if isinstance(lattice, Lattice) and not lattice.exact:
            width = lattice.spacing / max(
                BINS_PER_NODE, 2 * (LEAST_BINS // 2 // lattice.count.max())
            )
            atoms = evaluate(lattice, rule, width)
            means, errors = expect(self.payoffs, atoms)
            # The change from bins twice as wide estimates what merging atoms has cost.
            coarse, _ = expect(self.payoffs, evaluate(lattice, rule, 2 * width))
            errors += change(coarse, means)
        else:
            mass = search.mass(column)
            atoms = Atoms(lattice.states[mass > 0], lattice.totals[mass > 0], mass[mass > 0])
            means, errors = expect(self.payoffs, atoms)
        return Candidate(rule, atoms, means, errors)


def expect(payoffs: Payoffs, atoms: Atoms) -> tuple[np.ndarray, np.ndarray]:
    """Each function's mean, and the most that a cut horizon can have moved it."""
    values, doubt = payoffs.with_tail(atoms.states, atoms.totals)
    return values @ atoms.mass, doubt @ atoms.mass


def change(coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
    """How far two evaluations differ, beyond rounding."""
    difference = np.abs(coarse - fine)
    return np.where(difference > 1e-12 * np.abs(fine), difference, 0)


def cautious(candidate: Candidate) -> np.ndarray:
    """A candidate's column, with its errors counted against each limit."""
    return np.array([candidate.means[0], *(candidate.means + candidate.errors)[1:]])


def mixed_distribution(parts: list[Atoms], weights: Iterable[float]) -> Distribution:
    totals, index = np.unique(np.concatenate([x.totals for x in parts]), return_inverse=True)
    mass = np.concatenate([w * x.mass for x, w in zip(parts, weights, strict=True)])
    return Distribution(totals, np.bincount(index, mass))
