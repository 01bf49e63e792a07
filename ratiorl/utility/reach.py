"""Where the accumulated reward can be at each step, under any policy."""

import math
from functools import cached_property

import numpy as np

from ratiorl.compiled import compiled
from ratiorl.errors import InputError

from .model import Kernel, UtilityMDP

MAX_STEPS = 100_000
MAX_STEP_OUTCOMES = 200_000_000
MAX_STEP_STATES = 2_000_000
RARE = 1e-12  # the chance, at any one step, of a total outside `Reach.likely`


class Reach:
    """An MDP laid out over a finite number of steps.

    An infinite horizon is cut where the rest of B is at most `tolerance` of its largest size,
    M / (1 − β). After the cut every rule takes the action with the best worst reward, so a total
    that sits on a threshold can stay there. From final state s, the rest of B then lies within
    `tail_radius[s]` of `tail[s]`, and under any policy within `truncation_error` of it.
    """

    def __init__(self, mdp: UtilityMDP, tolerance: float) -> None:
        self.mdp = mdp
        self.steps = mdp.horizon or math.ceil(math.log(tolerance) / math.log(mdp.discount))
        _check_size(mdp, self.steps)
        self.discounts = mdp.discount ** np.arange(self.steps)
        self.live, self.possible = _extremes(mdp.kernel, mdp.start > 0, self.discounts)
        if mdp.carry is not None:
            rewards = np.array([mdp.kernel.reward.min(), mdp.kernel.reward.max()])
            for t, discount in enumerate(self.discounts):
                self.possible[t + 1] = mdp.carried(t, self.possible[t] + discount * rewards)
        self.size = float(np.abs(self.possible[np.isfinite(self.possible)]).max()) or 1.0
        self.tail = self.tail_radius = np.zeros(mdp.n_states)
        self.truncation_error = 0.0
        if mdp.horizon is None:
            kernel, rest = mdp.kernel, mdp.discount**self.steps / (1 - mdp.discount)
            pairs = np.arange(len(kernel.first_outcome) - 1)
            taken = np.isin(pairs, kernel.first_pair[:-1] + safest_actions(mdp))
            least, most = _reward_range(mdp, np.repeat(taken, np.diff(kernel.first_outcome))) * rest
            self.tail, self.tail_radius = (least + most) / 2, (most - least) / 2
            furthest = np.abs(_reward_range(mdp, True) * rest - self.tail)
            self.truncation_error = float(furthest[:, self.live[-1]].max())

    @cached_property
    def likely(self) -> np.ndarray:
        """Lowest and highest totals by step, short of a `RARE` event (Chernoff's bound).

        Over a long horizon this is far narrower than `possible`, so a grid can be far finer.
        """
        if self.mdp.carry is not None:  # the bound is for sums
            return self.possible
        kernel = self.mdp.kernel
        slopes = np.geomspace(1e-4, 1e3, 36) / (np.ptp(kernel.reward) or self.size)
        bounds = self.possible.copy()
        for side, sign in enumerate((-1.0, 1.0)):
            cumulants = _largest_cumulants(kernel, sign * slopes)
            # A cumulant is convex and 0 at 0, so interpolating it errs on the safe side.
            by_step = np.interp(np.outer(self.discounts, slopes), [0, *slopes], [0, *cumulants])
            furthest = ((by_step.cumsum(axis=0) - math.log(RARE)) / slopes).min(axis=1)
            bounds[1:, side] = sign * np.minimum(furthest, sign * bounds[1:, side])
        return bounds

    def final_totals(self, states: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """B for paths that end as given, with float noise removed: 8 × 0.1 becomes 0.8."""
        totals = np.clip(totals, *self.possible[-1]) + self.tail[states]
        short = totals.round(min(8 - math.floor(math.log10(self.size)), 300))
        return np.where(np.isclose(short, totals, rtol=0, atol=1e-13 * self.size), short, totals)


def _check_size(mdp: UtilityMDP, steps: int) -> None:
    most = min(
        MAX_STEPS, MAX_STEP_OUTCOMES // len(mdp.kernel.reward), MAX_STEP_STATES // mdp.n_states
    )
    if steps > most:
        remedy = "Shorten the horizon" if mdp.horizon else "Raise `tolerance`, lower the discount"
        raise InputError(
            f"This problem needs {steps:,} steps, and the limit for a model of its size is "
            f"{most:,}. {remedy}, or use fewer states and outcomes."
        )


def safest_actions(mdp: UtilityMDP) -> np.ndarray:
    """Each state's action with the best worst reward."""
    kernel = mdp.kernel
    worst = np.minimum.reduceat(kernel.reward, kernel.first_outcome[:-1])
    return np.array([each.argmax() for each in np.split(worst, kernel.first_pair[1:-1])])


def _reward_range(mdp: UtilityMDP, allowed: np.ndarray | bool) -> np.ndarray:
    """The least and greatest reward that can ever follow each state, by the allowed outcomes."""
    kernel = mdp.kernel
    firsts = kernel.first_outcome[kernel.first_pair[:-1]]
    signed = np.stack([-kernel.reward, kernel.reward])
    known = np.full((2, mdp.n_states), -np.inf)
    while True:
        following = np.where(allowed, np.maximum(signed, known[:, kernel.next_state]), -np.inf)
        found = np.maximum.reduceat(following, firsts, axis=1)
        if (found == known).all():
            return known * [[-1], [1]]
        known = found


@compiled()
def _extremes(
    kernel: Kernel, starts: np.ndarray, discounts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By step: which states can be reached, and the lowest and highest total."""
    live = np.zeros((len(discounts) + 1, len(starts)), np.bool_)
    bounds = np.zeros((len(discounts) + 1, 2))
    live[0] = starts
    low, high = np.zeros(len(starts)), np.zeros(len(starts))
    for t, discount in enumerate(discounts):
        next_low, next_high = np.full(len(starts), np.inf), np.full(len(starts), -np.inf)
        for s in np.flatnonzero(live[t]):
            first = kernel.first_outcome[kernel.first_pair[s]]
            for o in range(first, kernel.first_outcome[kernel.first_pair[s + 1]]):
                j, reward = kernel.next_state[o], discount * kernel.reward[o]
                live[t + 1, j] = True
                next_low[j] = min(next_low[j], low[s] + reward)
                next_high[j] = max(next_high[j], high[s] + reward)
        low, high = next_low, next_high
        bounds[t + 1, 0], bounds[t + 1, 1] = low.min(), high.max()
    return live, bounds


@compiled()
def _largest_cumulants(kernel: Kernel, slopes: np.ndarray) -> np.ndarray:
    """For each slope θ, the largest log E exp(θ · reward) of any state and action."""
    largest = np.full(len(slopes), -np.inf)
    for pair in range(len(kernel.first_outcome) - 1):
        first, last = kernel.first_outcome[pair], kernel.first_outcome[pair + 1]
        least, most = kernel.reward[first:last].min(), kernel.reward[first:last].max()
        for i, slope in enumerate(slopes):
            peak, mean = max(slope * least, slope * most), 0.0
            for o in range(first, last):
                mean += kernel.probability[o] * math.exp(slope * kernel.reward[o] - peak)
            largest[i] = max(largest[i], peak + math.log(mean))
    return largest
