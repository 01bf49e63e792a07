"""Gains and biases of a large chain. `moves` is its transition matrix, less the diagonal.

The two methods suit opposite chains. A well-connected one mixes fast, so iteration is quick, while
removing states would fill its matrix. A ring, a queue or a grid mixes slowly and stays sparse.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import bicgstab

from ratiorl.rl.exact.elimination import NEVER, TIME, DenseReduction

RESIDUAL = 1e-12
MOST_ITERATIONS = 300
DENSE_SHARE = 0.4


def iterate(moves: sparse.csr_array, payoffs: np.ndarray) -> tuple[np.ndarray, ...] | None:
    """The fields of `ChainValues` by BiCGSTAB, or None if the residual stays large."""
    n = moves.shape[0]
    count, labels = connected_components(moves, connection="strong")
    sources, targets = (labels[states] for states in moves.nonzero())
    closed = np.ones(count, dtype=bool)
    closed[sources[sources != targets]] = False
    firsts = np.unique(labels, return_index=True)[1]
    anchors = firsts[closed]

    # Adding each class's indicator to its anchor's column makes I − P invertible, and the
    # solution at the anchor is then the class's gain. A lone class sets every state's gain.
    settled = closed[labels] if len(anchors) > 1 else np.ones(n, dtype=bool)
    anchor_of = firsts[labels] if len(anchors) > 1 else np.full(n, anchors[0])
    members = np.flatnonzero(settled)
    indicators = sparse.csr_array((np.ones(len(members)), (members, anchor_of[members])), (n, n))
    matrix = sparse.diags_array(moves.sum(axis=1)) - moves + indicators

    def solve(sides: np.ndarray) -> np.ndarray:
        return np.array([_solve(matrix, side) for side in sides])

    try:
        bias = solve(payoffs)
        gain = bias[:, anchor_of] * settled
        if settled.all():
            return gain, bias - gain, anchors
        gain = np.where(settled, gain, solve(gain))
        return gain, solve(payoffs - gain), anchors
    except np.linalg.LinAlgError:
        return None


def _solve(matrix: sparse.csr_array, side: np.ndarray) -> np.ndarray:
    size = np.linalg.norm(side) or 1.0  # BiCGSTAB's tests for breakdown are absolute
    side, solution = side / size, None
    for _ in range(3):  # a restart recovers from a breakdown or a drifted residual
        with np.errstate(all="ignore"):
            solution, _ = bicgstab(
                matrix, side, solution, rtol=RESIDUAL / 10, maxiter=MOST_ITERATIONS
            )
            residual = np.linalg.norm(matrix @ solution - side)
        if residual <= RESIDUAL:
            return solution * size
        if not residual < 1e-5:
            break
    raise np.linalg.LinAlgError


class SparseReduction:
    """Removes unconnected states in rounds, until what is left is dense."""

    def __init__(self, moves: sparse.csr_array, totals: np.ndarray) -> None:
        self.rounds = []
        states = np.arange(moves.shape[0])
        while moves.nnz < DENSE_SHARE * len(states) ** 2:
            exits = moves.sum(axis=1)
            going = _unconnected(moves, exits / totals[TIME], states)
            if not going.any():
                break
            staying = moves[~going]
            visits = staying[:, going] @ sparse.diags_array(1 / exits[going])
            onward = moves[going][:, ~going]
            self.rounds.append((going, exits[going], visits, onward))
            moves = staying[:, ~going] + visits @ onward
            moves = moves - sparse.diags_array(moves.diagonal())
            totals, states = totals[:, ~going] + totals[:, going] @ visits.T, states[~going]
        if (moves.sum(axis=1) > NEVER * totals[TIME]).any():
            self.rest: DenseReduction | None = DenseReduction(moves.toarray(), totals.copy())
            self.anchors, self.gain = states[self.rest.anchors], self.rest.gain
        else:
            self.rest, self.anchors, self.gain = None, states, totals[:TIME] / totals[TIME]

    def substitute(self, values: np.ndarray) -> np.ndarray:
        # An anchor's value is given, so it takes nothing from the states folded into it.
        open_states, layers = np.ones(values.shape[1]), []
        open_states[self.anchors] = 0
        for going, _, visits, _ in self.rounds:
            layers.append(values[:, going])
            open_states = open_states[~going]
            values = values[:, ~going] + open_states * (layers[-1] @ visits.T)
        if self.rest:
            values = self.rest.substitute(values)
        for going, exits, _, onward in reversed(self.rounds):
            stayed, values = values, np.empty((2, len(going)))
            values[:, ~going], values[:, going] = stayed, (layers.pop() + stayed @ onward.T) / exits
        return values


def _unconnected(moves: sparse.csr_array, rates: np.ndarray, states: np.ndarray) -> np.ndarray:
    """States that are left sooner, and have fewer links, than any neighbour."""
    sources, targets = moves.nonzero()
    links = np.bincount(np.concatenate([sources, targets]), minlength=len(states)) + 1
    jitter = 2 + np.sin(states**2.0)  # or a smooth chain would have a single such state
    rank = np.argsort(np.argsort(rates * jitter / links**2, kind="stable"))
    going = rates > NEVER
    contested = going[sources] & going[targets]
    sources, targets = sources[contested], targets[contested]
    going[np.where(rank[sources] < rank[targets], sources, targets)] = False
    return going
