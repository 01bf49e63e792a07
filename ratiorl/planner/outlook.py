"""A plan's chances from where the account now stands, and what would restore them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from ratiorl.planner.model import PATHS, USUAL_RATE, Model, fits
from ratiorl.planner.money import in_money
from ratiorl.planner.record import PlanRecord
from ratiorl.planner.replay import Figures, Replay
from ratiorl.planner.words import chance

NOISE = 0.015  # a smaller fall in a chance could be the simulation's own
TOLERANCE = 0.01  # of a restoring deposit
MOST_DRAWS = 800_000  # steps × paths: older plans have many short steps


@dataclass(frozen=True)
class Prospects:
    """`now` is from a simulation of the saved rule in the model. Amounts are in the day's money.

    Either deposit alone restores the goal's chance: the first under the saved rule, the second
    under one that counts on it. Both are infinite if none would do. They are 0 where the chance has
    not fallen, or the rule would only spend them.
    """

    aim: str
    loss: str
    now: Figures
    at_start: Figures
    restoring_deposit: float  # once, today
    restoring_monthly: float  # each month from now on: more paid in, or less drawn
    draws: bool  # whether there is a monthly withdrawal to cut
    replanning: str = ""  # what a new plan must be given, to start where this one stands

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
            f"The chance of {event} is now {chance(now)}; it began at {chance(then)}."
            for event, now, then in pairs[: 1 + (self.aim != f"never {self.loss}")]
        ]
        monthly = "draw {} a month less" if self.draws else "pay in {} a month more"
        ways = [
            words.format(in_money(amount))
            for amount, words in [
                (self.restoring_monthly, monthly),
                (self.restoring_deposit, "pay in {} once, today"),
            ]
            if 0 < amount < np.inf
        ]
        if ways:
            lines.append(f"To restore the chances, {', or '.join(ways)}.")
        if 0 < self.restoring_monthly < np.inf:
            lines.append(
                "If you change the monthly amount, make a new plan with it: this rule does not "
                f"count on the change, and would take needless risk. {self.replanning}".rstrip()
            )
        return lines


def prospects(
    plan: PlanRecord,
    elapsed: float,
    wealth: float,
    held: float,
    regime: int,
    unit: float = 1.0,
    recent: float | None = None,
) -> Prospects | None:
    """None for an older plan that left inflation out.

    `unit` is the day's money per the plan's. The `recent` real rate is by default the first day's.
    """
    terms, assumed, start = plan.terms, plan.assumptions, plan.figures
    if assumed.inflation is None:
        return None
    real_rate = None if plan.is_older else assumed.real_rate
    model = Model(fits().world, assumed.volatility, assumed.premium, real_rate)
    edges = np.r_[elapsed, plan.edges[:-1][plan.edges[:-1] > elapsed + 0.02], terms.years]
    if recent is None and not plan.is_older:
        recent = USUAL_RATE if assumed.recent_rate is None else assumed.recent_rate
    # Where the plan did not know how rates started, its first year shows it little by little.
    doubt = max(1 - elapsed, 0) if assumed.recent_rate is None else 0.0
    count = min(PATHS, MOST_DRAWS // len(edges))
    paths = model.paths(edges, count, recent, assumed.seed, doubt=doubt)
    replay = replace(plan.replay(paths, regime), wealth=wealth, held=held)

    def gain(changed: Replay) -> float:
        return changed.following(plan.rule).chance_of(terms.goal) - start.goal_chance

    now, once, monthly = replay.following(plan.rule).figures(), 0.0, 0.0
    # An older plan's first chance was never true, and a rule that adapts would spend a deposit.
    can_restore = not plan.is_older and (bool(terms.goal) or not terms.money.adapts)
    if can_restore and now.goal_chance < start.goal_chance - NOISE:
        size = wealth or terms.scale
        once = _least(lambda x: gain(replace(replay, wealth=wealth + x)), size)
        months = max(12 * (terms.years - elapsed), 1)
        monthly = _least(lambda x: gain(replace(replay, monthly=x)), size / months)
    draws = terms.money.withdraw > 0
    return Prospects(terms.aim, terms.loss, now, start, once * unit, monthly * unit, draws)


def _least(gain: Callable[[float], float], size: float) -> float:
    """The least amount whose gain is not negative, a hair above the edge."""
    enough = next((x for x in size * 4.0 ** np.arange(-1, 6) if gain(x) >= 0), np.inf)
    if enough == np.inf:
        return np.inf
    edge = brentq(lambda x: gain(x) + 1e-9, 0, enough, xtol=1e-5 * size, rtol=TOLERANCE)
    return float(edge * (1 + TOLERANCE))
