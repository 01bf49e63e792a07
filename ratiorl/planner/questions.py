"""Solving a plan, or finding the least deposit or most withdrawal that gives its goal a chance."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from ratiorl.planner.evidence import Answer, a_chance, chance
from ratiorl.planner.goal import Goal
from ratiorl.planner.money import cash_path, in_money
from ratiorl.planner.optimise import PlanProblem
from ratiorl.planner.terms import Terms
from ratiorl.utility import Infeasible, RuleSolution

TOLERANCE = 0.005  # of the amount
FIRST_STRIDE, STRIDES = 1.25, 5


def solved(problem: PlanProblem, asked: Goal) -> tuple[Answer | None, PlanProblem, RuleSolution]:
    if asked.solve is not None:
        return _answer(problem, asked, asked.solve)
    try:
        return None, problem, problem.solve()
    except Infeasible as error:
        raise Infeasible(
            _what_is_reachable(problem, asked, error), error.best, error.closest
        ) from None


def _what_is_reachable(problem: PlanProblem, asked: Goal, error: Infeasible) -> str:
    terms, where, remedies = problem.terms, "", ["Ease a limit"]
    if terms.max_loss_chance is not None and error.closest[0] > terms.max_loss_chance:
        enough = min(math.ceil(102 * error.closest[0]), 100) / 100
        remedies = [f"Accept that with --max-loss-chance {enough:g}"]
    if problem.stressed is not None:
        where = " even if risk earns no premium"
        with suppress(Infeasible):
            free = problem.figures(problem.solve(stress=False).distributions[0])
            remedies.append(
                "count on the premium with --no-stress, which gives a loss chance of "
                f"{chance(free.loss_chance)} in the model"
            )
    levels = "; ".join(
        f"{h.label} is limited to {terms.level(h, limit)}, and the best level that can be reached "
        f"{'with the other ' * (best <= limit)}is {terms.level(h, best if best > limit else near)}"
        for (h, limit), best, near in zip(terms.limits, error.best, error.closest, strict=True)
        if near > limit
    )
    path = cash_path(terms.capital, terms.schedule(problem.steps), problem.model.cash_growth)
    cash = f"ends at {terms.amount(path[-1], '.2f')}"
    if terms.money is not None and path.min() < 0:
        step = int(np.argmax(path < 0))
        cash = f"runs out after {step * terms.years / problem.steps:.1f} years"
        for date, flow in terms.money.flows:
            if flow < 0 and terms.money.step_of(date, terms.years, problem.steps) == step:
                remedies.append(f"lower the withdrawal of {in_money(-flow)} on {date}")
    if asked.withdraw:
        asked = replace(asked, withdraw=0.0, solve="withdraw", objective="goal")
        if (amount := _in_cash(problem, asked)) is not None:
            cash += f", and could pay {in_money(amount)} a month"
        remedies.append("ask for the most that can be drawn with --solve withdraw")
    elif path.min() >= 0:
        remedies.append("lower --floor")
    return (
        f"No rule was found that meets the limits{where}: {levels or error}. Cash alone {cash}. "
        f"{', or '.join(remedies)}."
    )


def _answer(
    problem: PlanProblem, asked: Goal, question: str
) -> tuple[Answer, PlanProblem, RuleSolution]:
    """Each amount that is tried gets its own best rule under the limits."""
    terms_for, wanted = asked.terms, asked.wanted
    margins: dict[float, float] = {}
    infeasible: set[float] = set()
    best: tuple[Answer, PlanProblem, RuleSolution] | None = None
    easier, near, failure = 1 if question == "deposit" else -1, None, ""

    def margin(exact: float) -> float:
        """Positive where the amount does it."""
        nonlocal best, near, failure
        if (amount := float(f"{exact:.4g}")) in margins:
            return margins[amount]
        tried = replace(problem, terms=terms_for(amount))
        levels = np.array([level for _, level in tried.terms.limits])
        try:
            solution = tried.solve(near)
        except Infeasible as error:
            failure = "no rule meets the limits"
            infeasible.add(amount)
            margins[amount] = min(_room(tried.terms, levels - error.closest), -1e-9)
            return margins[amount]
        near, found = solution.multipliers, solution.value - wanted + 1e-12
        if found < 0:
            failure = f"the best chance within the limits is {chance(solution.value)}"
        elif best is None or easier * amount < easier * best[0].amount:
            best = Answer(question, wanted, amount), tried, solution
        if tried.terms.goal == tried.terms.floor and len(levels):  # The limit may bind first.
            found = min(found, max(_room(tried.terms, levels - solution.achieved.max(0)), 1e-12))
        margins[amount] = found
        return found

    amount = _in_cash(problem, asked) or terms_for(1.0).scale / problem.steps
    works = margin(amount) >= 0
    rising = works == (easier < 0)
    for stride in range(STRIDES + 1):
        other = amount * FIRST_STRIDE ** (2**stride if rising else -(2**stride))
        if not rising and stride > 2 and easier > 0 and problem.terms.capital:
            other = 0.0
        if (margin(other) >= 0) != works:
            brentq(margin, amount, other, rtol=TOLERANCE, xtol=1e-9, disp=False, maxiter=20)
            break
        if not (amount := other):
            break
    if best is None:
        doing = "paying in" if question == "deposit" else "drawing only"
        raise Infeasible(
            f"No monthly amount gives {a_chance(wanted)} of {terms_for(amount).aim}. "
            f"Even {doing} {in_money(amount)} a month, {failure}. Lower --chance or --goal, or "
            "ease a limit."
        )
    found, problem, solution = best
    failed = [amount for amount, value in margins.items() if value < 0]
    limited = min(failed, key=lambda x: abs(x - found.amount), default=None) in infeasible
    return replace(found, limited=limited), problem, solution


def _in_cash(problem: PlanProblem, asked: Goal) -> float | None:
    """The monthly amount with which cash alone just reaches the goal, if there is one."""
    one, two = (
        cash_path(x.capital, x.schedule(problem.steps), problem.model.cash_growth)
        for x in (asked.terms(1.0), asked.terms(2.0))
    )
    slope = two - one  # Wealth at each step is linear in the amount.
    room = one - slope
    room[-1] -= asked.terms().goal
    moved = np.abs(slope) > 1e-6
    if not moved.any() or (room[~moved] < 0).any():
        return None
    edges = -room[moved] / slope[moved]
    amount = edges.max() * 1.001 if asked.solve == "deposit" else edges.min() / 1.001
    return float(amount) if amount > 0 else None


def _room(terms: Terms, spare: np.ndarray) -> float:
    """The least room under any limit, with a shortfall taken as a share of the floor."""
    units = [terms.floor if h.label == terms.shortfall.label else 1 for h, _ in terms.limits]
    return float((spare / units).min())
