"""Long-run means (gains) and relative values (biases) of the Markov chain under a policy.

The chain may be periodic, and may have several recurrent classes.
"""

from typing import NamedTuple

import numpy as np

from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.exact.elimination import DenseReduction, Reduced

MOST_DENSE_STATES = 300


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
    totals = np.vstack([payoffs, np.ones(n)])
    moving = np.flatnonzero(sources != targets)
    chances, sources, targets = chances[used[moving]], sources[moving], targets[moving]
    chain: Reduced
    if n <= MOST_DENSE_STATES:
        moves = np.bincount(sources * n + targets, chances, n * n).astype(float).reshape(n, n)
        chain = DenseReduction(moves, totals)
    else:
        from scipy import sparse

        from ratiorl.rl.exact import sparse_chains

        matrix = sparse.csr_array((chances, (sources, targets)), shape=(n, n))
        if values := sparse_chains.iterate(matrix, payoffs):
            return ChainValues(*values)
        chain = sparse_chains.SparseReduction(matrix, totals)

    gain = np.zeros((2, n))
    gain[:, chain.anchors] = chain.gain
    gain = chain.substitute(gain) if len(chain.anchors) > 1 else chain.gain.repeat(n, axis=1)
    excess = payoffs - gain
    excess[:, chain.anchors] = 0
    return ChainValues(gain, chain.substitute(excess), chain.anchors)
