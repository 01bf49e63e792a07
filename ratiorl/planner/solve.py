"""The best rule within the limits, and the least deposit or most withdrawal that has a chance.

The utility-constrained solver gives the best rule for a price on loss. That rule is then lived on
paths whose premium it does not know, and the price is raised until it keeps to the limits there.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.optimize import brentq

from ratiorl.planner.model import RATE_NAMES, USUAL, Model
from ratiorl.planner.replay import Figures, Lives, Replay
from ratiorl.planner.rule import SHARE_STEP, SPACING, RuleTable
from ratiorl.planner.terms import LOSS_CHANCE, SUBSISTENCE, Terms
from ratiorl.utility import Infeasible, Rule, UtilityMDP, UtilitySolver

SHARES = np.arange(0, 101, SHARE_STEP) / 100
EXTRAS = np.r_[0, np.geomspace(0.002, 0.999, 90)]  # of the wealth, spent above the least withdrawal
LEVELS = len(RATE_NAMES)

# A bare chance makes a rule gamble when behind and idle when ahead, so these count beside it.
LEFT_WEIGHT = 0.2  # on what is left, which scores from 0 to 1
UNPAID_WEIGHT = 1.0  # on the share of the withdrawals that goes unpaid
LASTING_WEIGHT = 0.05  # on never running out, beside the utility of spending that adapts
DEPTH_WEIGHT = 2.0  # on the shortfall, as a share of the floor

CHEAPEST, DEAREST = 0.02, 300.0  # prices of a loss, where reaching the goal is worth 1
FAIR_PRICE = 1.0  # where the default limit cannot be met
FRONTIER_PRICES = (0.0, 0.3, FAIR_PRICE, 3.0, DEAREST)
TOLERANCE = 0.005  # of a question's amount
SHORT_YEARS = 6  # the grid is coarse for a shorter plan, so constant mixes compete with its rules
MARGIN = 50  # nodes above the table: a rule turns timid near the top of the solver's grid


@dataclass(frozen=True, eq=False)
class Trial:
    rule: RuleTable
    figures: Figures
    merit: float


class Problem:
    """A step is two of the solver's: spend, then invest. Its total is the log of the wealth."""

    def __init__(self, model: Model, replay: Replay) -> None:
        self.replay, self.terms, self.flows = replay, replay.terms, replay.flows
        self.trials: dict[float, Trial] = {}
        terms, self.scale = self.terms, self.terms.scale
        self.extras = EXTRAS if terms.money.adapts else EXTRAS[:1]
        self.unit = max(terms.capital, self.scale / 500)
        below = math.ceil(math.log(500 * self.unit / self.scale) / SPACING)
        highest = math.log(max(self.scale, terms.goal) / self.unit) + 2 + 0.03 * terms.years
        self.totals = SPACING * np.arange(-below, math.ceil(highest / SPACING))
        self.solver = UtilitySolver(
            self._mdp(model),
            lambda totals: self._merit(self.unit * np.exp(totals)),
            [lambda totals: self._loss(self.unit * np.exp(totals))],
            grid=len(self.totals) + MARGIN,
            bounds=(self.totals[0], self.totals[-1] + MARGIN * SPACING),
        )

    def best(self) -> Trial:
        """Raises `Infeasible` only for a limit that the user set."""
        terms = self.terms
        limits = terms.max_loss_chance, terms.max_shortfall
        attempts = [(0.0, limits)]
        if terms.limit_is_default:
            price = DEAREST if terms.goal == terms.floor else FAIR_PRICE
            price *= not terms.money.adapts  # Utility already counts the years with no money.
            attempts.append((price, (None, terms.max_shortfall)))
        for price, kept in attempts:
            if found := self._best_of([*self._cheapest(price, *kept), *self._rivals], price, *kept):
                return found
        constants = [] if terms.money.adapts else self._constants
        if found := self._best_of(constants, price, *kept):
            return found
        every = [x.figures for x in (*self.trials.values(), *constants)]
        least = min(x.loss_chance for x in every), min(x.mean_shortfall for x in every)
        best = tuple(x for x, limit in zip(least, limits, strict=True) if limit is not None)
        raise Infeasible(self._what_is_reachable(*least), best, best)

    def best_with_frontier(self) -> tuple[Trial, list[tuple[float, float]]]:
        """The frontier is the (loss chance, goal chance) of each rule that no other one beats.

        Where spending adapts, it has the safest rule that was tried, and the one chosen.
        """
        terms, found = self.terms, self.best()
        if terms.objective != "goal" or terms.money.adapts or terms.goal == terms.floor:
            safest = min([found, *self.trials.values()], key=lambda x: x.figures.loss_chance)
            shown = [safest, found] if terms.money.adapts and safest is not found else [found]
            return found, [(x.figures.loss_chance, x.figures.goal_chance) for x in shown]
        for price in FRONTIER_PRICES:
            self.at(price)
        every = *self.trials.values(), *self._rivals, found
        allowed = [x for x in every if self._excess(x.figures, None, terms.max_shortfall) <= 0]
        frontier: list[Trial] = []
        for each in sorted(allowed, key=lambda x: (x.figures.loss_chance, -x.figures.goal_chance)):
            if not frontier or each.figures.goal_chance > frontier[-1].figures.goal_chance:
                frontier.append(each)
        limit = 1 if terms.max_loss_chance is None else terms.max_loss_chance
        within = [
            x for x in frontier if x.figures.loss_chance <= max(limit, found.figures.loss_chance)
        ]
        return within[-1], [(x.figures.loss_chance, x.figures.goal_chance) for x in frontier]

    def constant_mixes(self) -> tuple[float, list[tuple[float, float, float]]]:
        """The best share, within the limits if any is; and every share's chances."""
        terms, every = self.terms, self._constants
        price = DEAREST if terms.goal == terms.floor or not terms.limit_is_default else FAIR_PRICE
        within = self._best_of(every, 0, terms.max_loss_chance, terms.max_shortfall)
        best = within or max(every, key=lambda x: x.merit - price * x.figures.loss_chance)
        shares = SHARES.tolist()
        chances = [(x.figures.loss_chance, x.figures.goal_chance) for x in every]
        return shares[every.index(best)], [(a, *b) for a, b in zip(shares, chances, strict=True)]

    def at(self, price: float) -> Trial:
        if price not in self.trials:
            rule = self._table(self.solver.rule_for([price], self._running(price), gradual=True))
            self.trials[price] = self._trial(rule, self.replay.following(rule))
        return self.trials[price]

    @cached_property
    def _constants(self) -> list[Trial]:
        shape = len(self.flows.early), LEVELS, 2
        return [
            self._trial(
                RuleTable(self.unit, np.full(shape, round(100 * x))), self.replay.holding(x)
            )
            for x in SHARES
        ]

    @property
    def _rivals(self) -> list[Trial]:
        is_short = self.terms.years < SHORT_YEARS and not self.terms.money.adapts
        return self._constants if is_short else []

    def _trial(self, rule: RuleTable, lives: Lives) -> Trial:
        return Trial(rule, lives.figures(), float(self._merit(lives.wealth[-1]).mean()))

    def _best_of(self, trials: list[Trial], price: float, *limits: float | None) -> Trial | None:
        allowed = [x for x in trials if self._excess(x.figures, *limits) <= 0]
        return max(allowed, key=lambda x: x.merit - price * x.figures.loss_chance, default=None)

    def _cheapest(self, least: float, *limits: float | None) -> list[Trial]:
        """The rule for the lowest price, from `least` up, that keeps to the limits, if any does."""

        def excess(price: float) -> float:
            return self._excess(self.at(price).figures, *limits)

        if excess(least) > 0:
            # The dearest rule shuns deep losses most, and need not have the fewest.
            high = next((x for x in (FAIR_PRICE, 10.0, DEAREST) if x > least and excess(x) <= 0), 0)
            if not high:
                return []
            low = max(x for x in self.trials if x < high and excess(x) > 0)
            brentq(
                lambda x: excess(low + (high - low) * x**2), 0, 1, xtol=0.02, maxiter=6, disp=False
            )
        return [self.at(min(x for x in self.trials if x >= least and excess(x) <= 0))]

    def _excess(self, figures: Figures, chance: float | None, shortfall: float | None) -> float:
        """How far past its worst limit a rule is, as a share of that limit."""
        pairs = (figures.loss_chance, chance), (figures.mean_shortfall, shortfall)
        return max(((x - most) / (most or 1) for x, most in pairs if most is not None), default=0)

    def _mdp(self, model: Model) -> UtilityMDP:
        assumed, years = self.replay.assumed, self.terms.edges[1]
        spending = [
            [[(1, LEVELS + level, math.log1p(-extra))] for extra in self.extras]
            for level in range(LEVELS)
        ]
        investing = []
        for level in range(LEVELS):
            chance, following, cash, risky = model.outcomes(level, years)
            growth = cash * assumed.growth(risky, SHARES[:, None], years)
            # An outcome too rare to count makes the solver plan for a windfall too.
            investing.append(
                [[*np.c_[chance, following, np.log(x)], (1e-30, 0, 3)] for x in growth]
            )
        flows = np.c_[self.flows.early, self.flows.late].ravel() / self.unit

        def carry(move: int, totals: np.ndarray) -> np.ndarray:
            return np.log(np.maximum(np.exp(totals) + flows[move], 0)) if flows[move] else totals

        start = np.r_[np.full(LEVELS, 1 / LEVELS), np.zeros(LEVELS)]
        return UtilityMDP(spending + investing, start, horizon=len(flows), carry=carry)

    def _merit(self, wealth: np.ndarray) -> np.ndarray:
        """What a final wealth is worth. It is 0 only where the money ran out."""
        terms = self.terms
        if terms.objective == "wealth":
            return wealth / self.scale
        if terms.objective == "utility":
            return terms.utility(np.maximum(wealth / self.scale, SUBSISTENCE))
        reached = (wealth > 0) * _above(wealth, terms.goal)
        if terms.money.adapts:  # The money is there to be spent, unless a goal says otherwise.
            return reached * bool(terms.goal) + LASTING_WEIGHT * (wealth > 0)
        return reached + LEFT_WEIGHT * wealth / (wealth + (terms.goal or self.scale))

    def _loss(self, wealth: np.ndarray) -> np.ndarray:
        terms = self.terms
        lost = 1 - (wealth > 0) * _above(wealth, terms.floor)
        weight = DEPTH_WEIGHT / (terms.floor or np.inf)
        if terms.max_shortfall is not None:  # The two limits share one price, by their sizes.
            chance = min(terms.max_loss_chance or 1, LOSS_CHANCE)
            weight = max(weight, chance / max(terms.max_shortfall, 1e-4 * terms.floor))
        counts = terms.max_loss_chance is not None or terms.max_shortfall is None
        return counts * lost + weight * np.maximum(terms.floor - wealth, 0)

    def _running(self, price: float) -> Callable[[int, np.ndarray], np.ndarray | float]:
        """What each step is worth, over what it would be once the money has run out."""
        terms, flows, money = self.terms, self.flows, self.terms.money
        drawn = np.maximum(-flows.early - flows.late, 0)
        paid = (1 + price) * UNPAID_WEIGHT * drawn / (drawn.sum() or 1)
        weights = flows.retired / (flows.retired.sum() or 1)
        least, most = SUBSISTENCE * self.scale / 12, money.most_withdraw or np.inf
        usual = max((self.scale + flows.income.sum()) / (flows.retired.sum() or 1), money.withdraw)

        def running(move: int, totals: np.ndarray) -> np.ndarray | float:
            step, investing = divmod(move, 2)
            if investing:
                return 0.0 if money.adapts else paid[step]
            if not money.adapts:
                return 0.0
            if not (months := flows.retired[step]):
                return -self.extras[:, None]
            extra = np.outer(self.extras, self.unit * np.exp(totals)) / months
            spent = np.clip(money.withdraw + extra, least, max(most, least))
            without = max(min(flows.income[step] / months, money.withdraw), least)
            # Wealth that cannot pay for the step runs out in it, whatever the rule asks for.
            pays = np.outer(1 - self.extras, self.unit * np.exp(totals)) + flows.early[step] > 0
            gain = terms.utility(spent / usual) - terms.utility(np.array(without / usual))
            return weights[step] * gain * pays

        return running

    def _table(self, rule: Rule) -> RuleTable:
        """The solver's two moves, as one table by the wealth at the start of each step."""
        steps, levels = rule.steps // 2, np.arange(LEVELS)[:, None]
        # Where nothing says how rates start, the first decision cannot depend on it.
        first = np.full_like(levels, USUAL) if self.replay.assumed.level is None else levels
        percent, extras = np.empty((2, steps, LEVELS, len(self.totals)))
        for t in range(steps):
            seen = levels if t else first
            extras[t] = self.extras[rule.act(2 * t, seen, self.totals)] * (
                self.flows.retired[t] > 0
            )
            invested = np.exp(self.totals) * (1 - extras[t]) + self.flows.early[t] / self.unit
            nodes = np.round(np.log(invested.clip(1e-9)) / SPACING) * SPACING
            percent[t] = SHARE_STEP * rule.act(2 * t + 1, LEVELS + seen, nodes)
        # The flows in between can steepen the rule. Where they do, it takes the lower share.
        ramp = SHARE_STEP * np.arange(len(self.totals))
        percent = np.minimum.accumulate(percent - ramp, axis=2) + ramp
        percent = np.minimum.accumulate((percent + ramp)[..., ::-1], axis=2)[..., ::-1] - ramp
        extra_bps = np.round(1e4 * extras).astype(np.int16) if self.terms.money.adapts else None
        return RuleTable(self.unit * math.exp(self.totals[0]), percent.astype(np.int16), extra_bps)

    def _what_is_reachable(self, chance: float, shortfall: float) -> str:
        terms, levels, remedies = self.terms, [], ["Ease a limit"]
        if terms.max_loss_chance is not None and not terms.limit_is_default:
            least = math.ceil(1000 * chance) / 10
            levels.append(
                f"the chance of {terms.loss} is limited to {100 * terms.max_loss_chance:.4g}%, "
                f"and the best level that can be reached is {least:g}%"
            )
            remedies.append("leave out --max-loss-chance to get its best rule")
        if terms.max_shortfall is not None:
            shown = f"{shortfall:.3g}" if terms.in_multiples else terms.amount(shortfall)
            levels.append(
                f"the mean shortfall is limited to {terms.max_shortfall:,g}, and the best level "
                f"that can be reached is {shown}"
            )
        if terms.money.withdraw:
            remedies.append("ask for the most that can be drawn with --solve withdraw")
        elif terms.floor:
            remedies.append("lower --floor")
        return (
            f"No rule for this risky portfolio meets the limits: {'; '.join(levels)}. Even cash "
            f"can lose to inflation. {', or '.join(remedies)}, or try another --mix."
        )


def _above(wealth: np.ndarray, level: float) -> np.ndarray:
    """The part of each node's cell that lies above `level`, so that rules move smoothly with it."""
    if not level:
        return np.ones_like(wealth)
    return np.clip(0.5 + np.log(wealth.clip(1e-300) / level) / SPACING, 0, 1)


def answer(
    model: Model, replay: Replay, terms_for: Callable[[float], Terms], question: str, wanted: float
) -> tuple[float, Problem]:
    """The monthly amount that just gives the goal its chance. Each one tried gets its own rule."""
    easier = 1 if question == "deposit" else -1
    works: dict[float, Problem] = {}

    @cache
    def margin(amount: float) -> float:
        """Positive where the amount does it."""
        problem = Problem(model, replace(replay, terms=terms_for(amount)))
        try:
            spare = problem.best().figures.goal_chance - wanted + 1e-9
        except Infeasible as error:
            limit = problem.terms.max_loss_chance
            return min(-1e-3, limit - error.best[0] if limit is not None else 0)
        if spare > 0:
            works[amount] = problem
        return spare

    def rounded(amount: float) -> float:
        return float(f"{amount:.4g}")

    amount = rounded(_first_guess(replay, terms_for, easier, wanted))
    enough = margin(amount) > 0
    direction = -easier if enough else easier
    for factor in (1.1, 1.3, 2, 4, 16):
        other = rounded(amount * factor**direction)
        if (margin(other) > 0) != enough:
            brentq(lambda x: margin(rounded(x)), amount, other, rtol=TOLERANCE, disp=False)
            break
        amount = other
    else:
        if enough and question == "deposit" and terms_for(amount).capital:
            margin(0.0)
    if not works:
        doing = "paying in" if question == "deposit" else "drawing only"
        raise Infeasible(
            f"No monthly amount makes the chance of {terms_for(amount).aim} {100 * wanted:g}% "
            f"within the limits, even {doing} {terms_for(amount).amount(amount)} a month. Lower "
            "--chance or --goal, ease a limit, or try another --mix."
        )
    amount = min(works, key=lambda x: easier * x)
    return amount, works[amount]


def _first_guess(
    replay: Replay, terms_for: Callable[[float], Terms], easier: int, wanted: float
) -> float:
    """The amount that a constant mix needs, which takes no solving."""

    def margin(log_amount: float) -> float:
        terms = terms_for(math.exp(log_amount))
        return replace(replay, terms=terms).holding(0.7).chance_of(terms.goal) - wanted + 1e-9

    terms = terms_for(1.0)
    size = max(terms.scale, terms.goal, 12 * terms.years * terms.money.withdraw)
    middle = math.log(size / (12 * terms.years))
    if margin(middle - 4) * margin(middle + 4) >= 0:
        return math.exp(middle - 4 * easier * (margin(middle) > 0))
    return math.exp(brentq(margin, middle - 4, middle + 4, xtol=0.03))
