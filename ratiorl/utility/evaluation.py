"""What a rule achieves on the true process, worked out without the solver's grid.

Probability is carried forward as atoms with real-valued totals, and the rule acts on those
totals, as it will in use. Atoms merge, at their mean, only when they share a state and a narrow
bin. Nothing is ever moved onto a node, so the solver has no rounding here to exploit.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ratiorl.compiled import compiled

from .grid import Lattice
from .model import Kernel
from .policy import Rule

MAX_BINS = 12_000_000  # over all states; 16 bytes each
LAST_STEP_FINER = 8  # a threshold cuts through the last step's bins, so they matter most
BATCH_OUTCOMES = 50_000_000  # per compiled call, so that Ctrl-C is heard


class Atoms(NamedTuple):
    states: np.ndarray
    totals: np.ndarray
    mass: np.ndarray


def evaluate(grid: Lattice, rule: Rule, width: float) -> Atoms:
    """The final states and totals. Bins of about `width` have an edge on the grid's nodes."""
    reach, mdp, kernel = grid.reach, grid.mdp, grid.mdp.kernel
    if mdp.carry is None:
        window = reach.likely[1:] - grid.anchors[:, None]
    else:  # No bound is known on where the totals are likely to be, so widen the grid's.
        margin = np.median(np.ptp(grid.window, axis=1)) / 3 + np.abs(kernel.reward).max()
        window = grid.window[:-1] + np.array([-margin, margin]) - grid.anchors[:, None]
    span, most = np.ptp(window, axis=1).max(), MAX_BINS // mdp.n_states
    widths = np.full(reach.steps, width)
    widths[-1] /= LAST_STEP_FINER
    widths *= 2 ** np.ceil(np.log2(np.maximum(span / widths / most, 1)))
    edges = grid.anchors + np.floor(window[:, 0] / widths) * widths
    # Pages of zeros cost nothing until they are written to.
    bins = np.zeros((mdp.n_states, math.ceil(span / widths[-1]) + 2, 2))
    batch = BATCH_OUTCOMES // np.diff(kernel.first_outcome).max() + 1
    first_bands = sliding_window_view(rule.first_band, mdp.n_states + 1)[:: mdp.n_states]
    unused = np.tile([bins.shape[1], 0], (mdp.n_states, 1))

    states = np.flatnonzero(mdp.start)
    totals, mass, ruin = np.zeros(len(states)), mdp.start[states], 0.0
    for t, discount in enumerate(reach.discounts):
        bands, used = (first_bands[t], rule.lower, rule.actions), unused.copy()
        for i in range(0, len(states), batch):
            part = states[i : i + batch], totals[i : i + batch], mass[i : i + batch]
            _scatter(kernel, bands, discount, *part, edges[t], widths[t], bins, used)
        states, totals, mass = _collect(bins, used)
        if mdp.carry is not None and len(states):
            totals = mdp.carried(t, totals)
            if totals.min() == -np.inf:
                solvent = totals > -np.inf
                ruin += mass[~solvent].sum()
                states, totals, mass = states[solvent], totals[solvent], mass[solvent]
    totals = reach.final_totals(states, totals)
    if ruin:
        return Atoms(np.append(states, 0), np.append(totals, -np.inf), np.append(mass, ruin))
    return Atoms(states, totals, mass)


@compiled()
def _scatter(
    kernel: Kernel,
    bands: tuple[np.ndarray, np.ndarray, np.ndarray],
    discount: float,
    states: np.ndarray,
    totals: np.ndarray,
    mass: np.ndarray,
    edge: float,
    width: float,
    bins: np.ndarray,
    used: np.ndarray,
) -> None:
    """Add each outcome's mass, and mass × total, to its bin. `used` tracks each state's range.

    Atoms come by state and then by total, as the rule's bands do, so one walk pairs them.
    """
    first_band, lower, actions = bands
    last, per_unit, start, band = bins.shape[1] - 1.0, 1 / width, 0, 0
    places = np.empty(len(states), np.int32)
    while start < len(states):
        here, end = states[start], first_band[states[start] + 1]
        band = max(band, first_band[here])
        while band + 1 < end and lower[band + 1] <= totals[start]:
            band += 1
        upper, stop = lower[band + 1] if band + 1 < end else np.inf, start + 1
        while stop < len(states) and states[stop] == here and totals[stop] < upper:
            stop += 1
        run_totals, run_mass = totals[start:stop], mass[start:stop]
        pair = kernel.first_pair[here] + actions[band]
        for o in range(kernel.first_outcome[pair], kernel.first_outcome[pair + 1]):
            state, chance = kernel.next_state[o], kernel.probability[o]
            row, reward = bins[state], discount * kernel.reward[o]
            # Working out the bins first, in a loop of their own, lets the compiler vectorise it.
            for i in range(len(run_totals)):
                place = (run_totals[i] + reward - edge) * per_unit + 1e-6
                places[i] = np.int32(min(max(place, 0.0), last))
            for i in range(len(run_totals)):
                k, weight = np.uint32(places[i]), run_mass[i] * chance
                row[k, 0] += weight
                row[k, 1] += weight * (run_totals[i] + reward)
            # A bin to spare on each side, since rounding may have swapped two close totals.
            used[state, 0] = min(used[state, 0], max(places[0] - 1, 0))
            used[state, 1] = max(used[state, 1], places[len(run_totals) - 1] + 2)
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
