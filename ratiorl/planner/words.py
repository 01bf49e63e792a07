"""A plan in plain sentences."""

from ratiorl.planner.evidence import HIGHER_INFLATION, LOWER_RATES, NO_PREMIUM, a_chance, chance
from ratiorl.planner.money import in_money
from ratiorl.planner.record import PlanRecord

OUT_OF_REACH = 0.25  # with a lower chance of the goal, say what can be reached


def headline(plan: PlanRecord) -> list[str]:
    terms, figures = plan.terms, plan.figures
    lines = _answer(plan)
    if terms.money is not None:
        lines.append(f"{terms.money.describe()} Amounts are in today's money.")
    outcome = f"the chance of {terms.aim} is {chance(figures.goal_chance)}"
    if terms.goal != terms.floor:
        outcome += f", and that of {terms.loss} is {chance(figures.loss_chance)}"
    median = terms.amount(figures.median_wealth, ".2f")
    return [
        *lines,
        f"The aim: t{terms.describe()[1:]}",
        f"In the plan's model, {outcome}. The median outcome is {median}.",
        *_stress(plan),
        *_fragility(plan),
        *_reachable(plan),
        f"On {plan.as_of}, it puts {plan.today.risky_share:.0%} in the risky portfolio.",
    ]


def _answer(plan: PlanRecord) -> list[str]:
    if (answer := plan.answer) is None:
        return []
    what = "least to pay in" if answer.question == "deposit" else "most that can be drawn"
    line = (
        f"The {what}, for {a_chance(answer.chance)} of {plan.terms.aim} within the "
        f"limits, is {in_money(answer.amount)} a month."
    )
    if answer.limited and plan.figures.goal_chance > answer.chance + 0.01:
        where = ", which hold with no premium too," if plan.stress else ""
        line += f" The limits{where} decide that amount, so the chance is higher than you asked."
    return [line]


def _stress(plan: PlanRecord) -> list[str]:
    if (free := plan.stress) is None:
        return []
    stressed = next(case.plan for case in plan.cases if case.name == NO_PREMIUM)
    line = (
        "The limits also hold if risk earns no premium over cash: the chance of a loss is then "
        f"{chance(stressed.loss_chance)}."
    )
    if plan.answer is not None:  # The cost is in the amount, which only a second search would give.
        return [f"{line} To see what that costs in the monthly amount, compare with --no-stress."]
    if (cost := free.goal_chance - plan.figures.goal_chance) < 0.001:
        return [f"{line} That costs nothing in goal chance."]
    return [
        f"{line} That costs {100 * cost:.1f} points of goal chance. Without it (--no-stress), the "
        f"goal chance would be {chance(free.goal_chance)}, and the chance of a loss with no "
        f"premium {chance(free.loss_chance)}."
    ]


def _fragility(plan: PlanRecord) -> list[str]:
    failures = [
        f"{chance(case.plan.loss_chance)} in {case.name}"
        for case in plan.cases
        if case.name in (LOWER_RATES, HIGHER_INFLATION) and plan.breaches(case.plan)
    ]
    if not failures:
        return []
    return [
        f"But the limits rest on the assumed rate: the chance of {plan.terms.loss} is "
        f"{', and '.join(failures)}."
    ]


def _reachable(plan: PlanRecord) -> list[str]:
    terms, found = plan.terms, plan.reachable
    if found is None or terms.objective != "goal" or plan.figures.goal_chance >= OUT_OF_REACH:
        return []
    cash = "runs out" if found.in_cash < 0 else f"ends at {terms.amount(found.in_cash, '.2f')}"
    mix = ""
    if found.share:
        mix = (
            f", and a constant {found.share:.0%} at risk keeps to the limits and reaches "
            f"{terms.amount(found.median, '.2f')} half the time"
        )
    verdict = "out of reach" if plan.figures.goal_chance < 0.01 else "unlikely"
    remedy = "Lower --goal or raise --years"
    if terms.money is not None:
        question = "withdraw" if terms.money.withdraw else "deposit"
        remedy += f", or ask what it takes with --solve {question}"
    return [f"The goal is {verdict}. What is reachable: cash alone {cash}{mix}. {remedy}."]
