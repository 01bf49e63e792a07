"""Handing the model to the utility solver, and reading its rules back."""

import math
from itertools import pairwise

import numpy as np

from ratiorl.utility import Rule, UtilityMDP, UtilitySolver

from .model import state
from .periods import SHARES
from .replay import Replay
from .result import Bands
from .terms import Terms

NODES_PER_DEVIATION = 14  # across one step's standard deviation, fully invested
MAX_POINTS = 3001
FRONTIER_POINTS = 8
PROHIBITIVE = 300.0  # a price of loss chance, in goal chance, that all but rules losses out


def grid_for(terms: Terms, steps: int, deviation: float, cash: float, drift: float) -> dict:
    """The solver's `grid` and `bounds`. Rates are for one step: `drift` is when fully invested."""
    spread = deviation * np.sqrt(steps)
    low = min(0, np.log(terms.floor)) - max(cash, 0) * steps
    if terms.objective == "goal":
        # Above the goal, cash is best; far below the floor, little depends on the wealth.
        high = max(0, np.log(terms.goal)) - min(cash, 0) * steps + deviation
        low -= 2.5 * spread
    else:
        high = max(0, np.log(terms.floor), max(drift, cash) * steps) + 5 * spread
        low -= 4.5 * spread
    points = int(np.clip((high - low) / deviation * NODES_PER_DEVIATION, 301, MAX_POINTS))
    return {"grid": points, "bounds": (float(low), float(high))}


def frontier(
    terms: Terms, mdp: UtilityMDP, grid: dict, replay: Replay
) -> list[tuple[float, float]]:
    """(loss chance, goal chance) of the best rule at several prices of a loss, by simulation."""
    solver = UtilitySolver(mdp, terms.reached, [terms.lost], **grid)

    def point(price: float) -> tuple[float, float]:
        totals = replay.final(solver.rule_for([price]))
        return float(terms.lost(totals).mean()), float(terms.reached(totals).mean())

    points = sorted({point(PROHIBITIVE), point(1 / PROHIBITIVE)})
    done: set[tuple[tuple[float, float], ...]] = set()
    for _ in range(FRONTIER_POINTS - 2):
        # The slope of a chord is the price at which the best rule lies furthest above it.
        chords = [(a, b) for a, b in pairwise(points) if b[0] > a[0] and (a, b) not in done]
        if not chords:
            break
        done.add(chord := max(chords, key=lambda ends: math.dist(*ends)))
        (loss, goal), (more_loss, more_goal) = chord
        points = sorted({*points, point(max(more_goal - goal, 0) / (more_loss - loss))})
    return points


def in_wealth(rule: Rule, regimes: int) -> tuple[tuple[tuple[Bands, ...], ...], ...]:
    """The rule's trades [step][regime][share held], by wealth in place of log growth."""

    def bands(move: int, regime: int, held: int) -> Bands:
        lower, actions = rule.bands(move, int(state(regime, held)))
        return tuple(np.exp(lower[1:]).tolist()), tuple(SHARES[actions].tolist())

    return tuple(
        tuple(tuple(bands(move, r, k) for k in range(len(SHARES))) for r in range(regimes))
        for move in range(0, rule.steps, 2)
    )
