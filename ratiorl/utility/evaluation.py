"""What a rule achieves on the true process, worked out without the solver's grid.

Probability is carried forward as atoms with real-valued totals, and the rule acts on those
totals, as it will in use. Atoms merge, at their mean, only when they share a state and a narrow
bin. Nothing is ever moved onto a node, so the solver has no rounding here to exploit.
"""

import math
from typing import NamedTuple

import numpy as np

from ratiorl.core.compiled import compiled

from .model import Kernel
from .policy import Rule
from .reach import Reach

MAX_BINS = 12_000_000  # over all states; 16 bytes each
LAST_STEP_FINER = 8  # a threshold cuts through the last step's bins, so they matter most
BATCH_OUTCOMES = 50_000_000  # per compiled call, so that Ctrl-C is heard


class Atoms(NamedTuple):
    states: np.ndarray
    totals: np.ndarray
    mass: np.ndarray


def evaluate(reach: Reach, rule: Rule, width: float, origin: np.ndarray) -> Atoms:
    """The final states and totals. At step t, bins of about `width` have an edge at `origin[t]`."""
    kernel, n_states = reach.mdp.kernel, reach.mdp.n_states
    window = reach.likely - origin[:, None]
    span, most = np.ptp(window, axis=1).max(), MAX_BINS // n_states
    widths = np.full(reach.steps, width)
    widths[-1] /= LAST_STEP_FINER
    widths *= 2 ** np.ceil(np.log2(np.maximum(span / widths / most, 1)))
    # Pages of zeros cost nothing until they are written to.
    bins = np.zeros((n_states, math.ceil(span / widths[-1]) + 2, 2))
    unused = np.tile([bins.shape[1], 0], (n_states, 1))
    batch = BATCH_OUTCOMES // np.diff(kernel.first_outcome).max() + 1

    states = np.flatnonzero(reach.mdp.start)
    atoms = Atoms(states, np.zeros(len(states)), reach.mdp.start[states])
    for t, (discount, step_width) in enumerate(zip(reach.discounts, widths, strict=True)):
        pairs = kernel.first_pair[atoms.states] + rule.act(t, atoms.states, atoms.totals)
        edge = origin[t + 1] + math.floor(window[t + 1, 0] / step_width) * step_width
        used = unused.copy()
        for i in range(0, len(pairs), batch):
            part = pairs[i : i + batch], atoms.totals[i : i + batch], atoms.mass[i : i + batch]
            _scatter(kernel, discount, *part, edge, step_width, bins, used)
        atoms = Atoms(*_collect(bins, used))
    return atoms._replace(totals=reach.final_totals(atoms.states, atoms.totals))


@compiled()
def _scatter(
    kernel: Kernel,
    discount: float,
    pairs: np.ndarray,
    totals: np.ndarray,
    mass: np.ndarray,
    edge: float,
    width: float,
    bins: np.ndarray,
    used: np.ndarray,
) -> None:
    """Add each outcome's mass, and mass × total, to its bin. `used` tracks each state's range."""
    last, per_unit, start = bins.shape[1] - 1.0, 1 / width, 0
    for stop in range(1, len(pairs) + 1):
        if stop < len(pairs) and pairs[stop] == pairs[start]:
            continue
        # A run of atoms with one state and action, in rising order of total.
        run_totals, run_mass, pair = totals[start:stop], mass[start:stop], pairs[start]
        for o in range(kernel.first_outcome[pair], kernel.first_outcome[pair + 1]):
            state, chance = kernel.next_state[o], kernel.probability[o]
            row, reward = bins[state], discount * kernel.reward[o]
            low, high = used[state, 0], used[state, 1]
            for i in range(len(run_totals)):
                total, weight = run_totals[i] + reward, run_mass[i] * chance
                k = int(min(max((total - edge) * per_unit + 1e-6, 0.0), last))
                row[np.uint64(k), 0] += weight
                row[np.uint64(k), 1] += weight * total
                low, high = min(low, k), max(high, k + 1)
            used[state, 0], used[state, 1] = low, high
        start = stop


@compiled()
def _collect(bins: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Empty the bins into atoms."""
    room, count = np.maximum(used[:, 1] - used[:, 0], 0).sum(), 0
    states, totals, mass = np.empty(room, np.int64), np.empty(room), np.empty(room)
    for state in range(len(bins)):
        row = bins[state, used[state, 0] : used[state, 1]]
        for k in range(len(row)):
            if row[k, 0] > 0:
                if row[k, 0] > 1e-100:  # any less, and mass × total may underflow
                    states[count], mass[count] = state, row[k, 0]
                    totals[count] = row[k, 1] / row[k, 0]
                    count += 1
                row[k, 0] = row[k, 1] = 0.0
    return states[:count], totals[:count], mass[:count]
