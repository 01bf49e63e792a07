"""Few and large positions: solve, drop the least useful names, solve again, and then try swaps.

The solver's prices say what each position adds to the objective, which ranks both drops and swaps.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratiorl.optimise.limits import TOLERANCE, Limits, slack
from ratiorl.optimise.program import MINIMUM, Objective, Solution, Total, as_program, optimum
from ratiorl.optimise.solver import Program

_DROPPED = 0.4  # of the surplus names, at each pass
_SWAP_WORK = 1500  # swaps tried, times names held: with many names, one swap changes little
_SWAPS = 8, 150
_PATIENCE = 25


class Choice(NamedTuple):
    """Convex limits under which any portfolio has few and large positions, and their optimum."""

    limits: Limits
    solution: Solution
    loss: float
    broken: bool


def with_few_names(
    objective: Objective,
    limits: Limits,
    allowed: np.ndarray,
    totals: Sequence[Total],
    relaxed: Solution,
) -> Choice:
    """The best names found, starting from the optimum with no limits on them."""
    search = _Search(objective, limits, allowed, totals)
    best = search.holding(np.sign(search.thinned(relaxed).weights), relaxed)
    held = limits.trades.held if limits.trades else objective.held
    if held is not None and 0 < np.count_nonzero(search.sides(held)) <= limits.max_names:
        best = min(best, search.holding(held, best.solution), key=lambda choice: choice.loss)
    return search.swapped(best)


@dataclass(frozen=True, eq=False)
class _Search:
    objective: Objective
    limits: Limits
    allowed: np.ndarray
    totals: Sequence[Total]

    @cached_property
    def required(self) -> np.ndarray:
        """The side on which its own bounds put each asset; 0 if it may be left out."""
        low, high = np.minimum(self.limits.low, self.limits.high), self.limits.high
        return self.allowed * (1.0 * (low > TOLERANCE) - (high < -TOLERANCE))

    @cached_property
    def room(self) -> tuple[np.ndarray, np.ndarray]:
        """Whether each asset's bounds admit a long, and a short, that is large enough."""
        least = max(self.limits.min_position, TOLERANCE)
        return self.allowed & (self.limits.high >= least), self.allowed & (
            self.limits.low <= -least
        )

    def sides(self, weights: np.ndarray) -> np.ndarray:
        long, short = self.room
        wanted = 1.0 * (long & (weights > TOLERANCE)) - (short & (weights < -TOLERANCE))
        return np.where(self.required != 0, self.required, wanted)

    def narrowed(self, sides: np.ndarray, dropped: np.ndarray) -> Limits:
        low, high, least = self.limits.low, self.limits.high, self.limits.min_position
        if least:
            low, high = (
                np.where(sides > 0, np.maximum(low, least), low),
                np.where(sides < 0, np.maximum(np.minimum(high, -least), low), high),
            )
        return replace(
            self.limits.convex(), low=np.where(dropped, 0, low), high=np.where(dropped, 0, high)
        )

    def thinned(self, found: Solution) -> Solution:
        least, sides = self.limits.min_position, self.required.copy()
        optional, dropped = self.required == 0, np.zeros(len(sides), bool)
        most = min(self.limits.max_names, self.limits.leverage / max(least, 1e-300) + TOLERANCE)
        while True:
            weights, sizes = found.weights, np.abs(found.weights)
            held = sizes > TOLERANCE
            surplus = min(np.ceil(held.sum() - most), (held & optional).sum())
            small = np.flatnonzero(held & (sizes < least - TOLERANCE) & (sides == 0))
            if surplus <= 0 and not len(small):
                return found
            gains = _gains(found, np.sign(weights) * np.maximum(sizes, least))
            gains[(self.sides(weights) == 0) & optional] = -np.inf
            if surplus > 0:
                ranked = np.argsort(np.where(held & optional, gains, np.inf), kind="stable")
                dropped[ranked[: int(np.ceil(_DROPPED * surplus))]] = True
                if (held & ~dropped).sum() <= most:  # Or each new name would take another pass.
                    dropped |= ~held & optional
            else:  # The clearer half are raised to the minimum, or dropped.
                clear = small[
                    np.argsort(-np.abs(gains[small]), kind="stable")[: (len(small) + 1) // 2]
                ]
                sides[clear], dropped[clear] = np.sign(weights[clear]), gains[clear] <= 0
            limits = self.narrowed(sides, dropped)
            found = optimum(self.objective, limits, self.allowed, self.totals, found)

    def holding(self, weights: np.ndarray, near: Solution) -> Choice:
        """The optimum in the assets of `weights` alone."""
        sides, objective = self.sides(weights), self.objective
        limits = self.narrowed(sides, sides == 0)
        found = optimum(objective, limits, self.allowed, self.totals, near)
        x, program = found.weights, self.program
        trades, sums = np.abs(x - program.held), x @ program.columns
        loss = (sums[: program.factors] ** 2).sum() / 2 + program.curvature @ x**2 / 2
        loss += program.linear @ trades + program.impact @ trades**1.5 - objective.pull @ x
        loss += program.borrow * np.maximum(-x, 0).sum()
        sums = np.append(sums, (np.abs(x).sum(), trades.sum()))
        missed = program.floor_prices @ np.maximum(program.floors - sums - TOLERANCE, 0)
        missed += program.ceiling_prices @ np.maximum(sums - program.ceilings - TOLERANCE, 0)
        if cap := limits.active_risk:
            missed += MINIMUM * max(float(-slack(cap.in_reach(), x)), 0) / cap.risk.typical
        return Choice(limits, found, loss + objective.stiffness * missed, missed > 0)

    @cached_property
    def program(self) -> Program:
        return as_program(self.objective, self.limits, self.allowed, self.totals)

    def swapped(self, best: Choice) -> Choice:
        names = max(int(np.count_nonzero(best.solution.weights)), 1)
        tries, spent = int(np.clip(_SWAP_WORK / names, *_SWAPS)), 0
        while True:
            for weights in self.moves(best.solution):
                if (spent := spent + 1) > tries * (1 + 2 * best.broken):
                    return best
                if (tried := self.holding(weights, best.solution)).loss < best.loss - 1e-11:
                    best = tried
                    break
            else:
                return best

    def moves(self, found: Solution) -> Iterator[np.ndarray]:
        """Weights with a name added, dropped or swapped, the most promising first."""
        weights, (long, short) = found.weights, self.room
        pull, held = _net_pull(found), np.abs(weights) > TOLERANCE
        size = (
            np.abs(pull) - found.program.linear - found.prices[-2:].sum()
        ) / found.program.curvature
        side = np.where(long & (~short | (pull > 0)), 1, -1)
        size = np.maximum(np.where(side * pull > 0, size, 0), side * found.program.held)
        size = np.maximum(size, max(self.limits.min_position, 1e-6))
        trial = np.where(held, weights, np.clip(side * size, self.limits.low, self.limits.high))
        # The last index stands for no asset, so that a move can also add or drop alone.
        gains, none = np.append(_gains(found, trial), 0), len(weights)
        outs, ins = (
            np.flatnonzero(held & (self.required == 0)),
            np.flatnonzero(~held & (long | short)),
        )
        outs, ins = outs[np.argsort(gains[outs])[:5]], ins[np.argsort(-gains[ins])[:5]]
        pairs = [(int(out), int(new)) for out in outs for new in ins]
        pairs += [(none, int(new)) for new in ins if held.sum() < self.limits.max_names]
        pairs += [(int(out), none) for out in outs if self.limits.min_position]
        for out, new in sorted(pairs, key=lambda pair: gains[pair[0]] - gains[pair[1]])[:_PATIENCE]:
            if gains[new] <= gains[out]:  # By duality, no move gains more than the difference.
                return
            moved = np.append(weights, 0)
            moved[out], moved[new] = 0, np.append(trial, 0)[new]
            yield moved[:-1]


def _net_pull(found: Solution) -> np.ndarray:
    return found.pull + found.program.borrow / 2 - found.program.columns @ found.prices[:-2]


def _gains(found: Solution, weights: np.ndarray) -> np.ndarray:
    """By asset, how much better this weight is than none, at the solution's prices."""
    program, (on_size, on_trade) = found.program, found.prices[-2:]
    trade, sale = np.abs(weights - program.held), np.abs(program.held)
    costs = (program.linear + on_trade) * (trade - sale) + program.impact * (trade**1.5 - sale**1.5)
    costs += (program.borrow / 2 + on_size) * np.abs(weights)
    return (_net_pull(found) - program.curvature * weights / 2) * weights - costs
