"""Gains and biases of a chain too large to hold as a dense matrix."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import SuperLU, bicgstab, splu

from ratiorl.errors import RatioRLError

RESIDUAL = 1e-12
MOST_ITERATIONS = 500


def sparse_values(
    sources: np.ndarray, targets: np.ndarray, chances: np.ndarray, payoffs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `ChainValues`, from the chain's non-zero entries and payoffs [2, s]."""
    n = payoffs.shape[1]
    moving = sources != targets
    sources, targets, chances = sources[moving], targets[moving], chances[moving]
    moves = sparse.csr_array((chances, (sources, targets)), shape=(n, n))
    count, labels = connected_components(moves, connection="strong")
    closed = np.ones(count, dtype=bool)
    closed[labels[sources[labels[sources] != labels[targets]]]] = False
    firsts = np.unique(labels, return_index=True)[1]
    anchors = firsts[closed]

    # Adding each class's indicator to its anchor's column makes I − P invertible, and the
    # solution at the anchor is then the class's gain. A lone class sets every state's gain.
    settled = closed[labels] if len(anchors) > 1 else np.ones(n, dtype=bool)
    anchor_of = firsts[labels] if len(anchors) > 1 else np.full(n, anchors[0])
    members = np.flatnonzero(settled)
    indicators = sparse.csr_array((np.ones(len(members)), (members, anchor_of[members])), (n, n))
    system = LinearSystem(sparse.diags_array(moves.sum(axis=1)) - moves + indicators)

    bias = system.solve(payoffs)
    gain = bias[:, anchor_of] * settled
    if not settled.all():
        gain = np.where(settled, gain, system.solve(gain))
    bias = bias - gain if settled.all() else system.solve(payoffs - gain)
    return gain, bias, anchors


class LinearSystem:
    """Iterates where the chain mixes fast, and factorises where it does not.

    The two suit opposite chains: the factors of a well-connected one are nearly dense, and those
    of a ring or a grid, where iteration crawls, stay sparse.
    """

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix = matrix
        self.factors: SuperLU | None = None

    def solve(self, sides: np.ndarray) -> np.ndarray:
        return np.array([self._solve(side) for side in sides])

    def _solve(self, side: np.ndarray) -> np.ndarray:
        size = np.linalg.norm(side) or 1.0  # BiCGSTAB's tests for breakdown are absolute
        if self.factors is None:
            solution = None
            for _ in range(2):  # a restart recovers from a breakdown or a drifted residual
                with np.errstate(all="ignore"):
                    solution, code = bicgstab(
                        self.matrix,
                        side / size,
                        solution,
                        rtol=RESIDUAL / 10,
                        maxiter=MOST_ITERATIONS,
                    )
                    if np.linalg.norm(self.matrix @ solution - side / size) <= RESIDUAL:
                        return solution * size
                if code > 0:
                    break
            try:
                self.factors = splu(self.matrix.tocsc())
            except RuntimeError as error:
                raise RatioRLError(
                    "Parts of this chain are joined by chances too small to compute with. "
                    "Set probabilities below 1e-12 to zero."
                ) from error
        return self.factors.solve(side)
