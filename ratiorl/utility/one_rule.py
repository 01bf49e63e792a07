"""One deterministic rule that itself meets the limits, in one model or in several.

The saddle point is a lottery, and a person lives one life. So each limit's multiplier is raised
until the rule that is best for the Lagrangian meets that limit on the true process.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .candidates import change, expect, mixed_distribution
from .evaluation import Atoms, evaluate
from .grid import Lattice
from .master import SLACK
from .payoffs import Payoffs
from .policy import Rule
from .result import Infeasible, RuleSolution

# The share of a limit that is kept back for the evaluation's error, which grows with the steps.
ROOM_STEPS, ROOM = (100, 1000), (0.012, 0.06)
UNUSED = 0.03  # a search ends once a rule leaves at most this share of its limit unused
GAIN = 0.002  # or once using the rest could add no more than this share to the objective
JUMP = 0.1  # more than this left unused is worth splicing two rules for
CHEAPEST, DEAREST = math.log(1e-7), math.log(1e24)  # multipliers, against their natural unit
TRIES, SECANTS = 14, 7
ROUNDS = 3
WORK = 250_000  # steps × bins: smaller problems get finer bins


class Priced(NamedTuple):
    rule: Rule
    multipliers: np.ndarray


class Trials:
    """One model's rules and evaluations, each made once."""

    def __init__(self, grid: Lattice, payoffs: Payoffs) -> None:
        self.grid, self.payoffs = grid, payoffs
        self.values, doubt = payoffs.with_tail(grid.states, grid.totals)
        self.values[1:] += doubt[1:]
        bins_per_node = np.clip(WORK // int(grid.count.sum()), 2, 8) // 2 * 2
        self.width = grid.spacing / bins_per_node
        self.rules: dict[bytes, Rule] = {}
        self.quick: dict[Rule, np.ndarray] = {}
        self.atoms = cache(self._atoms)

    def best_for(self, multipliers: np.ndarray) -> Rule:
        values = np.array([1, *-multipliers]) @ self.values
        # Where the limit and the objective are one thing, every multiplier gives the same rule.
        key = ((values - values.max()) / (np.ptp(values) or 1)).astype(np.float32).tobytes()
        if key not in self.rules:
            self.rules[key] = self.grid.rule(values)
        return self.rules[key]

    def first_action(self) -> Rule:
        bands = [(s, np.full(len(s), -np.inf), np.zeros_like(s)) for s in self.grid.live[:-1]]
        return Rule.from_bands(self.grid.mdp, bands)

    def cautious(self, rule: Rule) -> np.ndarray:
        """Each E h from the finer evaluation, with its errors counted against it."""
        means, errors = expect(self.payoffs, self.atoms(rule))
        return (means + errors + change(self.means(rule), means))[1:]

    def means(self, rule: Rule) -> np.ndarray:
        """(E g, E h₁, …) from a quick evaluation, with bins twice as wide."""
        if rule not in self.quick:
            self.quick[rule] = expect(self.payoffs, evaluate(self.grid, rule, 2 * self.width))[0]
        return self.quick[rule]

    def _atoms(self, rule: Rule) -> Atoms:
        return evaluate(self.grid, rule, self.width)


class RuleSearch:
    """The objective is that of the first of `models`, and the limits hold in them all."""

    def __init__(self, models: list[Trials], limits: np.ndarray) -> None:
        self.models, self.limits = models, limits
        ranges = np.ptp(models[0].values, axis=1).clip(1e-100)
        self.sizes = np.where(limits == 0, 1e-6 * ranges[1:], np.abs(limits))
        middle = np.ptp(np.quantile(models[0].values[0], [0.4, 0.9])) or ranges[0]
        self.units = middle / ranges[1:]
        self.watched = [models[-1]]  # another joins if a rule turns out to fail there
        room = np.interp(models[0].grid.reach.steps, ROOM_STEPS, ROOM)
        self.targets = limits - room * np.abs(limits)
        self.tried: list[Rule] = []
        self.spliced = cache(Rule.then)

    def solve(self, near: ArrayLike | None) -> RuleSolution:
        start = self.units if near is None else np.array(near, dtype=float)
        found = next(filter(None, (self._within_limits(x, start) for x in self.models)), None)
        # The grid blurs a threshold that doing nothing meets with no room to spare.
        idle = Priced(self.models[0].first_action(), start)
        if self._holds(idle.rule) and (
            found is None or self._value(idle.rule) > self._value(found.rule) + 1e-9
        ):
            found = idle
        if found is None:
            raise self._infeasible([*self.tried, idle.rule])
        atoms = [model.atoms(found.rule) for model in self.models]
        means = np.array([expect(m.payoffs, x)[0] for m, x in zip(self.models, atoms, strict=True)])
        distributions = tuple(mixed_distribution([x], [1]) for x in atoms)
        return RuleSolution(found.rule, means[:, 0], means[:, 1:], found.multipliers, distributions)

    def _within_limits(self, source: Trials, start: np.ndarray) -> Priced | None:
        """Search on quick evaluations, then confirm on finer ones in every model."""
        for attempt in range(2 + len(self.models)):
            found = self._search(source, start)
            if found is None and attempt == 0:
                self.targets = self.limits
                found = self._search(source, start)
            if found is None or self._holds(found.rule):
                return found
            for model in self.models:
                over = model.cautious(found.rule) - self.limits
                if (over / self.sizes).max() > SLACK:
                    if model not in self.watched:
                        self.watched.append(model)
                    bias = model.cautious(found.rule) - model.means(found.rule)[1:]
                    self.targets = np.minimum(self.targets, self.limits - 1.2 * bias * (over > 0))
            start = found.multipliers
        return None

    def _search(self, source: Trials, start: np.ndarray) -> Priced | None:
        """Price each limit in turn, then raise all the prices together if one is still broken."""
        count, prices = len(self.limits), start
        if not count:
            return Priced(source.best_for(prices), prices)
        for _ in range(1 if count == 1 else ROUNDS):
            before = prices
            for moved in np.eye(count, dtype=bool):
                found = self._cheapest(source, prices, moved)
                prices = prices if found is None else found.multipliers
            if np.array_equal(prices, before):
                break
        if count > 1 and (found is None or self._excess(found.rule).max() > SLACK):
            return self._cheapest(source, prices, np.full(count, True))
        return found

    def _cheapest(self, source: Trials, prices: np.ndarray, moved: np.ndarray) -> Priced | None:
        """The rule for the least multiple of the `moved` prices that meets those limits."""
        size = float(np.log(prices / self.units)[moved].max())

        def priced(log_size: float, opening: Rule | None = None, until: int = 0) -> Priced:
            scaled = np.where(moved, prices * math.exp(log_size - size), prices)
            rule = source.best_for(scaled)
            return Priced(rule if opening is None else self.spliced(opening, rule, until), scaled)

        def miss(found: Priced) -> float:
            """The excess, or next to none if a rule leaves nothing of value unused."""
            spare = -self._excess(found.rule)[moved]
            gain = (spare * (self.sizes * found.multipliers)[moved]).sum()
            if spare.min() > 0 and gain < GAIN * abs(self.watched[0].means(found.rule)[0]):
                return -UNUSED / 2
            return -float(spare.min())

        broken, met = _bracket(lambda x: miss(priced(x)), size)
        if met is None:
            return None
        found = [priced(met)]
        if broken is None or miss(found[0]) > -JUMP or not moved.all():
            return found[0]

        # One decision carries the rules across the limit. Settle it each way, and price the rest.
        careful, bold = found[0].rule, priced(broken).rule
        early, late = 0, careful.steps
        while late - early > max(1, careful.steps // 32):
            step = (early + late) // 2
            over = self._excess(self.spliced(careful, bold, step)).max() > SLACK
            early, late = (step, late) if over else (early, step)
        for opening, start in [(careful, met - 0.5), (bold, met + 0.5)]:
            rest = partial(priced, opening=opening, until=late)
            if (x := _bracket(lambda x, rest=rest: miss(rest(x)), start)[1]) is not None:  # type: ignore[misc]
                found.append(rest(x))
        return max(found, key=lambda each: self.models[0].means(each.rule)[0])

    def _excess(self, rule: Rule) -> np.ndarray:
        """How far past each target a rule is, as a share of the limit, in the models watched."""
        self.tried.append(rule)
        worst = np.max([model.means(rule)[1:] for model in self.watched], axis=0)
        return (worst - self.targets) / self.sizes

    def _holds(self, rule: Rule) -> bool:
        return not len(self.limits) or all(
            (model.cautious(rule) - self.limits <= SLACK * self.sizes).all()
            for model in self.models[::-1]
        )

    def _value(self, rule: Rule) -> float:
        return float(expect(self.models[0].payoffs, self.models[0].atoms(rule))[0][0])

    def _infeasible(self, rules: list[Rule]) -> Infeasible:
        levels = np.max([[x.means(rule)[1:] for rule in rules] for x in self.watched], axis=0)
        closest = levels[((levels - self.limits) / self.sizes).max(axis=1).argmin()]
        names = self.models[0].payoffs.names[1:]
        detail = "; ".join(
            f"{name} is limited to {limit:.7g}, and the closest rule gives {level:.7g}"
            for name, limit, level in zip(names, self.limits, closest, strict=True)
        )
        message = f"No one rule was found that meets the limits: {detail}. Ease a limit."
        return Infeasible(message, tuple(levels.min(axis=0).tolist()), tuple(closest.tolist()))


def _bracket(excess: Callable[[float], float], x: float) -> tuple[float | None, float | None]:
    """Log multipliers at which a limit is just broken, and just met, by the secant method.

    A chance falls about as a power of its price, so the secant is drawn on a log scale.
    """
    broken = met = last = None
    for attempt in range(TRIES):
        over = excess(x)
        if over > SLACK:
            broken = x
        else:
            met = x
            if over > -UNUSED:
                break
        y = math.log1p(max(over + UNUSED / 2, -0.95))
        slope = -1.0 if last is None else min((y - last[1]) / (x - last[0]), -1e-3)
        last, guess = (x, y), x - y / slope
        if broken is not None and met is not None:
            if (gap := met - broken) < 0.01:
                break
            # Where the secant is slow, the rules jump, and halving finds a jump sooner.
            inside = attempt < SECANTS and broken < guess < met
            x = min(max(guess, broken + 0.004), met - 0.004) if inside else broken + gap / 2
        else:
            stride = 3.0 * 2**attempt
            x = float(np.clip(np.clip(guess, x - stride, x + stride), CHEAPEST, DEAREST))
            if x == last[0]:
                break
    return broken, met
