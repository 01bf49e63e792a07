"""Problem A of the paper: choose a tree or a grid, find the saddle point, and check the result."""

import warnings
from collections.abc import Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.checks import as_floats, check_count
from ratiorl.errors import InputError, quoted

from .candidates import Candidates, mixed_distribution
from .grid import Lattice, Running, most_points
from .master import SLACK, Master, Mix
from .model import UtilityMDP
from .one_rule import RuleSearch, Trials
from .payoffs import Payoffs
from .policy import Policy, Rule
from .reach import Reach
from .result import Function, Infeasible, Limit, RuleSolution, SlaterWarning, UtilitySolution
from .saddle import INTERIOR, Saddle, Search
from .tree import Tree

DEFAULT_POINTS = 2001
REFINEMENTS = (1, 4, 16)
RETARGETS = 5
ACCURACY = 2e-3  # refine a default grid while its estimate is out by more than this share


def solve_utility(
    mdp: UtilityMDP,
    maximize: Function,
    subject_to: Sequence[tuple[Function, float]] = (),
    *,
    grid: int | None = None,
    bounds: ArrayLike | None = None,
    tolerance: float = 1e-6,
) -> UtilitySolution:
    """Maximise E g(B) subject to E h(B) ≤ limit, for each `(h, limit)` in `subject_to`.

    The answer is exact where the reachable totals are few. It may be a lottery among rules.
    Raises `Infeasible` if the limits cannot be met.

    mdp: The decision process.
    maximize: g, a function of an array of totals.
    subject_to: Pairs of such a function and the limit on its mean.
    grid: Forces a grid, of this many points.
    bounds: Forces a grid, from this lowest to this highest total. One pair, or a pair for
        each step and the end.
    tolerance: An infinite horizon is cut where the rest of B is this share of its largest size.

    Example:
    >>> u = rr.utilities
    >>> mdp = rr.UtilityMDP([[[(1.0, 0, 0)], [(0.5, 0, 3), (0.5, 0, -1)]]], horizon=1)
    >>> round(rr.solve_utility(mdp, u.mean(), [(u.below(0), 0.1)]).value, 6)
    0.2
    """
    try:
        pairs = [(function, limit) for function, limit in subject_to]
    except (TypeError, ValueError) as error:
        raise InputError("subject_to must be a list of (function, limit) pairs.") from error
    functions = [function for function, _ in pairs]
    solver = UtilitySolver(mdp, maximize, functions, grid=grid, bounds=bounds, tolerance=tolerance)
    solution = solver.solve([limit for _, limit in pairs])
    if not solution.multipliers_reliable:
        warnings.warn(
            "The limits can only just be met (Slater's condition fails), so the multipliers "
            "are unreliable. The policy and its value still hold.",
            SlaterWarning,
            stacklevel=2,
        )
    return solution


class UtilitySolver:
    """`solve_utility` for a sweep over the limits' levels, or for one rule with no lottery.

    Each solve builds on the last.

    mdp: The decision process.
    maximize: g, a function of an array of totals.
    limited: The functions whose means are limited. Each solve gives their levels.
    grid: As for `solve_utility`.
    bounds: As for `solve_utility`.
    tolerance: As for `solve_utility`.

    Example:
    >>> u = rr.utilities
    >>> mdp = rr.UtilityMDP([[[(1.0, 0, 0)], [(0.5, 0, 3), (0.5, 0, -1)]]], horizon=2)
    >>> solver = rr.UtilitySolver(mdp, u.mean(), [u.below(-0.5)])
    >>> round(solver.solve([0.2]).value, 6), round(solver.solve_rule([0.3]).value, 6)
    (1.6, 2.0)
    """

    def __init__(
        self,
        mdp: UtilityMDP,
        maximize: Function,
        limited: Sequence[Function] = (),
        *,
        grid: int | None = None,
        bounds: ArrayLike | None = None,
        tolerance: float = 1e-6,
    ) -> None:
        if not isinstance(mdp, UtilityMDP):
            raise InputError(f"mdp must be a UtilityMDP, not a {type(mdp).__name__}.")
        if not 0 < tolerance < 1:
            raise InputError(f"tolerance must be between 0 and 1, not {quoted(tolerance)}.")
        self.reach, self.grid, self.tolerance = Reach(mdp, tolerance), grid, tolerance
        self.bounds = None if bounds is None else _checked_bounds(bounds, self.reach.steps)
        self.trials: dict[UtilityMDP, Trials] = {}
        self.payoffs = Payoffs(self.reach, [maximize, *limited])
        self.candidates = Candidates(self.payoffs)
        self.searches: dict[tuple[int | None, int], Search] = {}

        most = most_points(self.reach)
        if grid is not None:
            check_count("grid", grid, 3)
            if grid > most:
                raise InputError(f"grid can be at most {most:,} points for a model of this size.")
        points = grid or min(DEFAULT_POINTS, most)
        self.points = sorted({min(factor * (points - 1) + 1, most) for factor in REFINEMENTS})
        if grid is None and bounds is None:
            lattice = Tree.grow(self.reach) or Lattice.of_multiples(self.reach)
            if lattice:
                self.searches[None, 0] = Search(lattice, self._node_payoffs(lattice, 0))

    def solve(self, levels: Sequence[float] = ()) -> UtilitySolution:
        """The best policy that keeps each limited function's mean at or below its level."""
        limits = self._limits(levels)
        if (None, 0) not in self.searches:
            return self._solve_on_grids(limits)
        search = self.searches[None, 0]
        master = Master(limits, search.sizes(limits))
        saddle = search.solve(Master(limits, master.sizes))
        self.candidates.add(search, saddle.mix)
        if (mix := self.candidates.mix(master)) is None:
            raise self._infeasible(search, master)
        return self._solution(mix, saddle, limits, None)

    def rule_for(
        self, multipliers: Sequence[float], running: Running | None = None, gradual: bool = False
    ) -> Rule:
        """The rule that maximises E g − Σ λᵢ E hᵢ on the tree or the first grid, unevaluated.

        multipliers: Each λᵢ.
        running: Adds a payoff at each step before ruin: `running(step, totals)` gives an array
            [action, total], or one that broadcasts to it.
        gradual: Let the action's number change by at most one between neighbouring grid points.
        """
        weights = np.array([1, *np.negative(multipliers)])
        if (search := self.searches.get((None, 0))) and not (running or gradual):
            return search.lattice.rule(weights @ search.payoffs)
        trials = self._trials(self.reach.mdp)
        return trials.grid.rule(weights @ trials.values, running, gradual)

    def solve_rule(
        self,
        levels: Sequence[float] = (),
        also_in: Sequence[UtilityMDP] = (),
        near: ArrayLike | None = None,
    ) -> RuleSolution:
        """One deterministic rule that meets the limits, here and in each model of `also_in`.

        Those models need the same states, actions and horizon. The search is on a grid, and
        starts from the multipliers `near`. It is a heuristic: `solve` bounds what it gives up.
        """
        mdp = self.reach.mdp
        for other in also_in:
            if not isinstance(other, UtilityMDP) or not (
                np.array_equal(other.kernel.first_pair, mdp.kernel.first_pair)
                and np.array_equal(self._trials(other).grid.reach.live, self.reach.live)
            ):
                raise InputError(
                    "Each model in also_in must be a UtilityMDP with the same actions and "
                    "horizon, that can reach the same states."
                )
        search = RuleSearch([self._trials(x) for x in (mdp, *also_in)], self._limits(levels))
        return search.solve(near)

    def _limits(self, levels: Sequence[float]) -> np.ndarray:
        if len(levels) != len(self.payoffs.functions) - 1:
            raise InputError("Give one level for each limited function.")
        for place, level in zip(self.payoffs.places[1:], levels, strict=True):
            if not isinstance(level, Real) or not np.isfinite(level):
                raise InputError(
                    f"The limit of {place} must be a finite number, not {quoted(level)}."
                )
        return np.array(levels, dtype=float)

    def _trials(self, mdp: UtilityMDP) -> Trials:
        if mdp not in self.trials:
            reach = self.reach if mdp is self.reach.mdp else Reach(mdp, self.tolerance)
            grid = Lattice.spanning(reach, self.points[0], self.bounds)
            self.trials[mdp] = Trials(grid, Payoffs(reach, self.payoffs.functions))
        return self.trials[mdp]

    def _solve_on_grids(self, limits: np.ndarray) -> UtilitySolution:
        solution, missed_by = None, np.inf
        for points in self.points:
            # Where a level cannot be tightened (a chance of 0, say), its threshold is instead.
            for margin in (0, 2, 8):
                search = self._search(points, margin)
                master = Master(limits, search.sizes(limits))
                mix, saddle = self._retarget(search, master)
                if mix is not None or not saddle.feasible:
                    break
            if mix is not None:
                solution = self._solution(mix, saddle, limits, points)
                doubt = abs(solution.grid_value - solution.value)
                accurate = doubt <= ACCURACY * max(search.typical[0], abs(solution.value))
                if saddle.feasible and (self.grid or accurate):
                    break
            else:
                excess = master.excess(master.closest(self.candidates.columns()).means)
                if excess > 0.7 * missed_by:  # finer grids are not closing in on the limits
                    break
                missed_by = excess
        if solution is None:
            raise self._infeasible(self._search(points, 0), master)
        return solution

    def _retarget(self, search: Search, master: Master) -> tuple[Mix | None, Saddle]:
        """Move the grid's limits until its rules, truly evaluated, straddle the real ones."""
        first = saddle = search.solve(Master(master.limits, master.sizes))
        for attempt in range(RETARGETS):
            true = self.candidates.add(search, saddle.mix)
            mix = self.candidates.mix(master)
            if attempt == 0:  # what these rules would be worth if they met the limits exactly
                hoped = true[0] + first.feasible * first.mix.multipliers @ (
                    master.limits - true[1:]
                )
            if not saddle.feasible or attempt == RETARGETS - 1:
                break
            if mix is not None:
                unused = first.mix.multipliers @ (master.limits - mix.means[1:])
                if unused <= 0.1 * ACCURACY * abs(mix.means[0]):
                    break
            # Undo the grid's bias, and overshoot so as to land on the limit's other side.
            miss = true[1:] - master.limits
            if mix is None:
                miss = np.maximum(miss, 0) * 2**attempt
            targets = master.limits - (true - saddle.mix.means)[1:] - 0.5 * miss
            saddle = search.solve(Master(targets, master.sizes))
        if mix is not None and len(master.limits):
            mix = self._polish(search, master, mix, hoped)
        return mix, first

    def _polish(self, search: Search, master: Master, mix: Mix, hoped: float) -> Mix:
        """While well short of `hoped`, add rules for the true columns' own prices."""
        for _ in range(RETARGETS):
            enough = ACCURACY * abs(mix.means[0])
            if hoped - mix.means[0] <= enough:
                break
            direction = np.array([1, *-mix.multipliers])
            found = self.candidates.get(search, search.best_for(direction))
            gain = direction @ (found.means - mix.means)
            mix = self.candidates.mix(master) or mix
            if gain <= enough:
                break
        return mix

    def _search(self, points: int, margin: int) -> Search:
        if (points, margin) not in self.searches:
            grid = Lattice.spanning(self.reach, points, self.bounds)
            self.searches[points, margin] = Search(grid, self._node_payoffs(grid, margin))
        return self.searches[points, margin]

    def _node_payoffs(self, lattice: Tree | Lattice, margin: int) -> np.ndarray:
        """The functions at the final nodes. Limits take their worst within `margin` nodes."""
        values, doubt = self.payoffs.with_tail(lattice.states, lattice.totals)
        values[1:] += doubt[1:]
        for _ in range(margin):
            same_state = np.diff(lattice.states) == 0
            worst = np.where(same_state, np.maximum(values[1:, 1:], values[1:, :-1]), -np.inf)
            values[1:, 1:] = np.maximum(values[1:, 1:], worst)
            values[1:, :-1] = np.maximum(values[1:, :-1], worst)
        return values

    def _solution(
        self, mix: Mix, saddle: Saddle, limits: np.ndarray, points: int | None
    ) -> UtilitySolution:
        known, used = list(self.candidates.known.values()), np.flatnonzero(mix.weights)
        chosen, weights = [known[i] for i in used], mix.weights[used]
        means, errors = weights @ [x.means for x in chosen], weights @ [x.errors for x in chosen]
        multipliers = (saddle.mix if saddle.feasible else mix).multipliers
        figures = np.column_stack([limits, means[1:], multipliers, errors[1:]]).tolist()
        return UtilitySolution(
            value=float(means[0]),
            value_error=float(errors[0]),
            limits=tuple(Limit(self.payoffs.names[i + 1], *row) for i, row in enumerate(figures)),
            gap=saddle.gap
            if points
            else max(saddle.gap + float(saddle.mix.means[0] - means[0]), 0),
            multipliers_reliable=saddle.excess < -INTERIOR,
            grid=points,
            grid_value=float(saddle.mix.means[0]),
            truncation_error=self.reach.truncation_error,
            steps=self.reach.steps,
            distribution=mixed_distribution([x.atoms for x in chosen], weights),
            policy=Policy(tuple(x.rule for x in chosen), weights, self.reach),
        )

    def _infeasible(self, search: Search, master: Master) -> Infeasible:
        for i in range(len(master.limits)):
            self.candidates.get(search, search.best_for(-np.eye(len(master.limits) + 1)[i + 1]))
        columns = self.candidates.columns()
        best, closest = columns[:, 1:].min(axis=0), master.closest(columns).means[1:]
        names, alone = (
            self.payoffs.names[1:],
            np.flatnonzero(best > master.limits + SLACK * master.sizes),
        )
        certain = search.lattice.exact and not self.reach.truncation_error
        verdict = "No policy meets" if certain else "No policy was found that meets"
        if len(alone):
            detail = "; ".join(
                f"{names[i]} is limited to {master.limits[i]:.7g}, and the best level that can "
                f"be reached is {best[i]:.7g}"
                for i in alone
            )
        else:
            levels = ", ".join(f"{x} = {y:.7g}" for x, y in zip(names, closest, strict=True))
            detail = f"each can be met alone, but together the best that can be reached is {levels}"
        message = f"{verdict} the limits: {detail}. Ease a limit."
        return Infeasible(message, tuple(best.tolist()), tuple(closest.tolist()))


def _checked_bounds(bounds: ArrayLike, steps: int) -> np.ndarray:
    pairs = as_floats("bounds", bounds)
    if pairs.shape in ((2,), (steps + 1, 2)) and np.isfinite(pairs).all():
        low, high = np.atleast_2d(pairs).T
        if (low < high).all() and low[0] <= 0 <= high[0]:
            return pairs
    raise InputError(
        "bounds must be (lowest, highest), with 0 between, or such a pair for each step and the "
        "end, with 0 between the first."
    )
