"""Long-run means (gains) and relative values (biases) of the Markov chain under a policy.

The chain may be periodic, and may have several recurrent classes.
"""

from typing import NamedTuple

import numpy as np

from ratiorl.core.camdp import CAMDP
from ratiorl.core.compiled import kernel

MOST_STATES_TO_ELIMINATE = 300


class ChainValues(NamedTuple):
    """Arrays [2, s], for reward and then cost, and one state from each recurrent class."""

    gain: np.ndarray
    bias: np.ndarray
    anchors: np.ndarray


def chain_values(mdp: CAMDP, policy: np.ndarray) -> ChainValues:
    """Solve the Poisson equation (1) for a policy [s, a]. Biases are 0 at the anchors."""
    n = mdp.n_states
    payoffs = np.array([(policy * mdp.reward).sum(axis=1), (policy * mdp.cost).sum(axis=1)])
    chances = policy.ravel()[mdp.pairs] * mdp.probabilities
    used = np.flatnonzero(chances)
    sources, targets = mdp.pairs[used] // mdp.n_actions, mdp.next_states[used]
    if n > MOST_STATES_TO_ELIMINATE:
        from ratiorl.exact.sparse_chains import sparse_values

        return ChainValues(*sparse_values(sources, targets, chances[used], payoffs))

    moves = np.bincount(sources * n + targets, chances[used], n * n).reshape(n, n)
    np.fill_diagonal(moves, 0)
    order, exits = np.arange(n), moves.sum(axis=1)
    times, totals = np.ones(n), payoffs.copy()
    eliminated = _eliminate(moves, order, exits, times, totals)
    anchors = order[eliminated:]
    gain = np.zeros((2, n))
    gain[:, anchors] = totals[:, anchors] / times[anchors]
    _substitute(moves, order, exits, eliminated, gain)
    bias = payoffs - gain
    bias[:, anchors] = 0
    _substitute(moves, order, exits, eliminated, bias)
    return ChainValues(gain, bias, anchors)


@kernel
def _eliminate(
    moves: np.ndarray, order: np.ndarray, exits: np.ndarray, times: np.ndarray, totals: np.ndarray
) -> int:
    """Remove states one by one, folding their visits into the rest (Grassmann, Taksar, Heyman).

    Nothing is subtracted, so even a chance of 1e-30 counts in full. The state left soonest goes
    first, and what cannot be left is an anchor: a much-visited state of a recurrent class, whose
    `totals` and `times` are then those of one return trip. Returns how many states went.
    """
    n = len(order)
    for done in range(n):
        best = done
        for i in range(done + 1, n):
            here, there = exits[order[i]] / times[order[i]], exits[order[best]] / times[order[best]]
            if here > there or (here == there and order[i] < order[best]):
                best = i
        gone = order[best]
        if exits[gone] == 0:
            return done
        order[best], order[done] = order[done], gone
        for i in range(done + 1, n):
            state = order[i]
            if moves[state, gone] > 0:
                visits = moves[state, gone] = moves[state, gone] / exits[gone]
                times[state] += visits * times[gone]
                totals[0, state] += visits * totals[0, gone]
                totals[1, state] += visits * totals[1, gone]
                leaving = 0.0
                for j in range(done + 1, n):
                    if j != i:
                        moves[state, order[j]] += visits * moves[gone, order[j]]
                        leaving += moves[state, order[j]]
                exits[state] = leaving
    return n


@kernel
def _substitute(
    moves: np.ndarray,
    order: np.ndarray,
    exits: np.ndarray,
    eliminated: int,
    values: np.ndarray,
) -> None:
    """Turn payoffs into their sums until an anchor is reached, plus that anchor's value."""
    for row in range(2):
        for i in range(eliminated):
            for j in range(i):
                values[row, order[i]] += moves[order[i], order[j]] * values[row, order[j]]
        for i in range(eliminated - 1, -1, -1):
            for j in range(i + 1, len(order)):
                values[row, order[i]] += moves[order[i], order[j]] * values[row, order[j]]
            values[row, order[i]] /= exits[order[i]]
