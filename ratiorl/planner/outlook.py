"""A plan's chances from where the account now stands, and what would restore them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ratiorl.planner.evidence import Figures, chance
from ratiorl.planner.money import in_money
from ratiorl.planner.record import PlanRecord, Standing, as_rule
from ratiorl.planner.replay import Replay, path_count

SAMPLING_ERRORS = 3  # a smaller fall could be the simulation's own noise
TOLERANCE = 0.01  # of a restoring deposit
DOUBLINGS = 12


@dataclass(frozen=True)
class Prospects:
    """`now` is from a simulation of the saved rule in its model. Amounts are in the day's money.

    Either deposit alone restores the chances: the first under the saved rule, the second under one
    that counts on it. Both are 0 where they have not fallen.
    """

    aim: str
    loss: str
    now: Figures
    at_start: Figures
    restoring_deposit: float  # once, today
    restoring_monthly: float  # each month from now on: more paid in, or less drawn
    draws: bool  # whether there is a monthly withdrawal to cut

    @property
    def goal_chance(self) -> float:
        return self.now.goal_chance

    @property
    def loss_chance(self) -> float:
        return self.now.loss_chance

    def lines(self) -> list[str]:
        pairs = [
            (self.aim, self.now.goal_chance, self.at_start.goal_chance),
            (self.loss, self.now.loss_chance, self.at_start.loss_chance),
        ]
        lines = [
            f"In the model, the chance of {event} is now {chance(now)}; it began at {chance(then)}."
            for event, now, then in pairs[: 1 + (self.aim != f"never {self.loss}")]
        ]
        ways = [
            f"{in_money(amount)} {when}"
            for amount, when in [
                (self.restoring_deposit, "once, today"),
                (self.restoring_monthly, "a month more" + " (or draw that much less)" * self.draws),
            ]
            if 0 < amount < np.inf
        ]
        if ways:
            lines.append(f"To restore the chances, pay in {', or '.join(ways)}.")
        if 0 < self.restoring_monthly < np.inf:
            lines.append(
                "If you change the monthly amount, make a new plan with it: this rule does not "
                "count on the change, and would take needless risk."
            )
        return lines


def prospects(plan: PlanRecord, at: Standing, regime: int, unit: float = 1.0) -> Prospects | None:
    """None for a version 1 plan, which kept no model. `unit` is the day's money per the plan's."""
    if plan.model is None:
        return None
    terms, left, start = plan.terms, plan.steps - at.step, plan.figures
    random, count = np.random.default_rng(plan.assumptions.seed), 2 * path_count(left)
    paths, rule = plan.model.paths(left, count, regime, random), as_rule(plan.rule)
    flows, months = terms.schedule(plan.steps)[at.step :], 12 * terms.years / plan.steps
    replay = Replay(plan.model.outcomes, paths, flows, at.wealth, at.held)
    most_lost = 1.0 if terms.max_loss_chance is None else terms.max_loss_chance

    def restored(wealth: np.ndarray, errors: float = 0.0) -> bool:
        goal, loss = np.array([start.goal_chance, most_lost])
        goal_noise, loss_noise = errors * np.sqrt(
            [goal * (1 - goal), loss * (1 - loss)] / np.array(count)
        )
        reached, lost = terms.reached(wealth).mean(), terms.lost(wealth).mean()
        return bool(reached >= goal - goal_noise - 1e-9 and lost <= loss + loss_noise)

    final, once, monthly = replay.final(rule), 0.0, 0.0
    if not restored(final, SAMPLING_ERRORS):
        guess = (at.wealth or terms.scale) / 8
        once = _least(lambda x: restored(replace(replay, capital=at.wealth + x).final(rule)), guess)
        # A rule blind to the extra money still to come would gamble to fill a gap that it fills.
        worth = months * (plan.model.cash_growth ** -np.arange(1.0, left + 1)).cumsum()[::-1]
        monthly = _least(
            lambda x: restored(
                replace(replay, flows=flows + x * months, promised=x * worth).final(rule)
            ),
            min(once, 8 * guess) / worth[0],
        )
    now, draws = Figures.of(terms, final), terms.money is not None and terms.money.withdraw > 0
    return Prospects(terms.aim, terms.loss, now, start, once * unit, monthly * unit, draws)


def _least(enough: Callable[[float], bool], guess: float) -> float:
    low, high = 0.0, guess
    while not enough(high):
        low, high = high, 2 * high
        if high > guess * 2**DOUBLINGS:
            return np.inf
    while high - low > TOLERANCE * max(high, guess / 100):
        middle = (low + high) / 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
