"""Handing the model to the utility solver, and reading its rule back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ratiorl.planner.evidence import Figures
from ratiorl.planner.grid import grid_for, starting_wealth
from ratiorl.planner.model import Model, state
from ratiorl.planner.money import RUINED, after_flow
from ratiorl.planner.replay import Replay
from ratiorl.planner.risky import SHARES
from ratiorl.planner.terms import Terms
from ratiorl.utility import Distribution, Rule, RuleSolution, UtilityMDP, UtilitySolver
from ratiorl.utility.utilities import Utility

FRONTIER_POINTS = 6
PROHIBITIVE = 300.0  # a price of loss chance, in goal chance, that all but rules losses out


@dataclass(frozen=True, eq=False)
class PlanProblem:
    """A plan's terms in its model. The limits must hold in `stressed` too, if there is one."""

    terms: Terms
    model: Model
    stressed: Model | None
    steps: int
    regime: int

    @cached_property
    def solver(self) -> UtilitySolver:
        terms, grid = self.terms, grid_for(self.terms, self.model, self.steps)
        limited = [self._of_total(function) for function, _ in terms.limits]
        return UtilitySolver(self._mdp(self.model), self._of_total(terms.maximize), limited, **grid)

    def solve(self, near: np.ndarray | None = None, stress: bool = True) -> RuleSolution:
        also_in = [self._mdp(self.stressed)] if self.stressed and stress else []
        levels = [level for _, level in self.terms.limits]
        return self.solver.solve_rule(levels, also_in, near)

    def figures(self, found: Distribution) -> Figures:
        return Figures.of(self.terms, self._wealth(found.totals), found.probabilities)

    def in_wealth(self, rule: Rule) -> Rule:
        """The solver's trades, by wealth in place of its log, and with one move to a step.

        The first trade is that of today's regime in every regime: the limits vouch for no other.
        """
        states, menu = int(state(self.model.regimes, 0)), len(SHARES)
        # Only trading states are live at a step's first move, and only the others at its second.
        rows = 2 * rule.n_states * np.arange(self.steps)[:, None] + np.arange(states)
        rows[0] = state(self.regime, rows[0] % menu)
        counts = np.diff(rule.first_band)[rows.ravel()]
        first = np.r_[0, counts.cumsum()]
        bands = np.arange(first[-1]) + (rule.first_band[rows.ravel()] - first[:-1]).repeat(counts)
        actions = self.model.moves[(rows % menu).repeat(counts), rule.actions[bands]]
        return Rule(states, first, self._wealth(rule.lower[bands]), actions)

    def frontier(self, replay: Replay) -> list[tuple[float, float]]:
        """(loss chance, goal chance) of the best rule at several prices of a loss.

        Rules that the solver has already tried count. The rest are simulated.
        """
        terms, problem = self.terms, self
        if terms.objective != "goal" or [h.label for h, _ in terms.limits] != [terms.lost.label]:
            terms = replace(terms, objective="goal", max_loss_chance=1, max_shortfall=None)
            problem = replace(self, terms=terms)
        points = {(round(float(h), 6), round(float(g), 6)) for g, h in problem.solver.tried()}

        def point(price: float) -> tuple[float, float]:
            wealth = replay.final(problem.in_wealth(problem.solver.rule_for([price])))
            return float(terms.lost(wealth).mean()), float(terms.reached(wealth).mean())

        if terms.goal == terms.floor:  # There is nothing to trade off.
            return sorted(points) or [point(1)]
        points |= {point(PROHIBITIVE), point(1 / PROHIBITIVE)}
        done: set[tuple[tuple[float, float], ...]] = set()
        for _ in range(FRONTIER_POINTS - len(points)):
            # The slope of a chord is the price at which the best rule lies furthest above it.
            chords = [x for x in pairwise(sorted(points)) if x[1][0] > x[0][0] and x not in done]
            if not chords:
                break
            done.add(chord := max(chords, key=lambda ends: math.dist(*ends)))
            (loss, goal), (more_loss, more_goal) = chord
            points.add(point(max(more_goal - goal, 0) / (more_loss - loss)))
        return sorted(points)

    def _wealth(self, totals: np.ndarray) -> np.ndarray:
        return np.where(totals == -np.inf, RUINED, starting_wealth(self.terms) * np.exp(totals))

    def _of_total(self, function: Utility) -> Utility:
        return Utility(function.label, lambda totals: function(self._wealth(totals)))

    def _mdp(self, model: Model) -> UtilityMDP:
        flows = self.terms.schedule(self.steps) / starting_wealth(self.terms)
        return model.mdp(self.steps, self.regime, _carry(flows) if flows.any() else None)


def _carry(flows: np.ndarray) -> Callable[[int, np.ndarray], np.ndarray]:
    """Each step's flow arrives after the market's move, which is its second."""

    def carry(move: int, totals: np.ndarray) -> np.ndarray:
        if move % 2 == 0 or not flows[move // 2]:
            return totals
        wealth = after_flow(np.exp(totals), flows[move // 2])
        if flows[move // 2] > 0:
            return np.log(wealth)
        return np.where(wealth < 0, -np.inf, np.log(np.maximum(wealth, 1e-30)))

    return carry
