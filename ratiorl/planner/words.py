"""A plan in plain sentences."""

import datetime as dt
import math

import numpy as np

from ratiorl.errors import counted
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.planner.model import stand_in
from ratiorl.planner.money import in_money
from ratiorl.planner.record import CAUTION, HIGH, HISTORY, LOW, STALE_DAYS, US, PlanRecord
from ratiorl.planner.replay import (
    BALANCED_MIX,
    CONSTANT,
    CUT,
    FOUR_PERCENT,
    GLIDE,
    VARIABLE,
    Figures,
)
from ratiorl.planner.terms import Terms

OUT_OF_REACH = 0.25  # with a lower chance of the goal, say what to do
BINDING = 0.9  # of a limit: a rule that comes this near may be held back by it
WORTH_SAYING = 0.02  # a smaller gain in the chance of a loss is not offered
HOPEFUL = 0.8  # history fell short of the model's chances below this
# Its worst miss, in points, by the share in stocks. From benchmarks/planner_history.py.
WORST_MISS = {0.0: 18, 0.3: 16, 0.6: 11, 0.8: 9, 1.0: 7}
BETTER = 0.01  # an alternative that leads by less is level with the plan


def chance(value: float) -> str:
    """A whole percentage that never rounds a risk down to nothing, or a hope up to a certainty."""
    return "<1%" if value < 0.01 else ">99%" if value > 0.99 else f"{value:.0%}"


def realised(share: float) -> str:
    """A share of cohorts, which may well be all or none."""
    return f"{share:.0%}" if share in (0, 1) else chance(share)


def chance_range(plan: PlanRecord) -> str:
    """The goal's chance at a low premium and at a high one, or nothing if they are the same."""
    cases = [case for name in (LOW, HIGH) if (case := plan.case(name))]
    ends = [plan.figures.goal_chance, *(case.plan.goal_chance for case in cases)]
    low, high = chance(min(ends)), chance(max(ends))
    return f"{low} to {high}" if low != high else ""


def year_of(plan: PlanRecord, elapsed: float) -> int:
    return (plan.as_of + dt.timedelta(days=elapsed * DAYS_PER_YEAR)).year


def verdict(plan: PlanRecord) -> str:
    """The one sentence that answers what was asked."""
    terms, answer = plan.terms, plan.answer
    if answer is None:
        within = counted(terms.years, "year")
        return f"The chance of {terms.aim} in {within} is {chance(plan.figures.goal_chance)}."
    percent = f"{100 * answer.chance:g}"
    article = "an" if percent[0] == "8" or percent.partition(".")[0] in ("11", "18") else "a"
    what = "least to pay in" if answer.question == "deposit" else "most that can be drawn"
    return (
        f"The {what}, for {article} {percent}% chance of {terms.aim}, is "
        f"{in_money(answer.amount)} a month with this risky portfolio."
    )


def story(plan: PlanRecord) -> list[str]:
    """What was asked, how sure the chance is, and what a bad and a middling outcome look like."""
    terms, figures = plan.terms, plan.figures
    unit = "Wealth is a multiple of today's" if terms.in_multiples else "Amounts are"
    real = " in today's money" if not terms.in_multiples else ", after inflation"
    given = "" if terms.in_multiples else f"{terms.money.describe()} "
    if plan.assumptions.inflation is None:
        real = ""
    lines = [f"{given}{unit}{real}."]
    if (age := (dt.date.today() - plan.as_of).days) > STALE_DAYS:
        ago = f"{age} days" if age < DAYS_PER_YEAR else f"{age / DAYS_PER_YEAR:.1f} years"
        lines.append(
            f"The plan starts at its last price, on {plan.as_of}, which was {ago} ago. Its length, "
            "its dates and today's money all count from then. To plan from now, give new prices."
        )
    lines += _sureness(plan)
    outcome = f"The median wealth left at the end is {terms.amount(figures.median_wealth)}."
    # Where the default limit gave way, `limits` has given this chance.
    if terms.goal != terms.floor and (plan.is_older or not plan.breaches(figures)):
        outcome += f" The chance of {terms.loss} is {chance(figures.loss_chance)}."
    if figures.ruin_year is not None and figures.early_ruin_year is not None:
        outcome += (
            f" If the money runs out, that is typically in {year_of(plan, figures.ruin_year)}, "
            f"after {figures.ruin_year:.0f} years; in a tenth of such cases, by "
            f"{year_of(plan, figures.early_ruin_year)}."
        )
    return [*lines, outcome, *_spending(plan), *_unlikely(plan)]


def limits(plan: PlanRecord) -> list[str]:
    """Whether the limits hold, and what to do if not."""
    terms, broken = plan.terms, plan.breaches(plan.figures)
    if plan.is_older:
        return plan.warnings_on_following()
    if terms.max_loss_chance is None and terms.max_shortfall is None:
        return ["No limit on losses was set."]
    if broken:
        return [_best_there_is(plan)]
    held = []
    if terms.max_loss_chance is not None:
        held.append(f"the chance of {terms.loss} is at most {100 * terms.max_loss_chance:.4g}%")
    if terms.max_shortfall is not None:
        held.append(f"the mean shortfall is at most {terms.max_shortfall:,g}")
    failures = [
        f"The limit fails on {case.name}: {' and '.join(found)}."
        for case in plan.cases
        if case.name == HISTORY and (found := plan.breaches(case.plan))
    ]
    line = f"The rule keeps to its limits in the model: {' and '.join(held)}."
    if terms.money.adapts and plan.figures.loss_chance > BINDING * (terms.max_loss_chance or 2):
        line += (
            " That can hold spending down, most of all in the early years. To see what it costs, "
            "raise --max-loss-chance or lower --least-withdraw."
        )
    return [line, *failures]


def cautions(plan: PlanRecord) -> list[str]:
    """The notes that bear on the chance itself, and so belong beside it."""
    return [note for note in plan.notes if note.startswith(CAUTION)]


def rivals(plan: PlanRecord) -> list[str]:
    """Where an alternative in the plan's own tables does better than it."""
    if plan.is_older:
        return []
    terms, sentences = plan.terms, []
    # Rules that choose their own spending compare only with a plan that does.
    names = {BALANCED_MIX: "60/40", CONSTANT: "the constant mix", GLIDE: "the glide path"}
    if terms.money.adapts:
        names = {VARIABLE: "Variable %", FOUR_PERCENT: "the 4% rule"}
    for case in filter(None, [plan.cases[-1], plan.case(HISTORY)]):
        gain, said, name = max(
            (*_lead(terms, case.policies[key], case.plan), name) for key, name in names.items()
        )
        if gain >= BETTER:
            sentences.append(f"In {case.name}, {name} does better: {said}.")
    if not sentences:
        return []
    sentences.append(
        "The rule can only move between cash and this risky portfolio: try another with --mix."
    )
    if terms.money.adapts and terms.money.withdraw:
        sentences.append("Such rules have no floor, so a lower --least-withdraw may help too.")
    if terms.money.most_withdraw:
        sentences.append("They have no cap, while this plan never spends more than --withdraw.")
    return [" ".join(sentences)]


def _lead(terms: Terms, other: Figures, own: Figures) -> tuple[float, str]:
    """How far an alternative leads the plan, and in what. One that risks too much does not."""

    def in_amount(what: str, theirs: float, ours: float) -> tuple[float, str]:
        said = f"{what} of {terms.amount(theirs)}, against this plan's {terms.amount(ours)}"
        return theirs / (ours or 1) - 1, said

    def in_chance(event: str, theirs: float, ours: float) -> str:
        return f"a chance of {event} of {chance(theirs)}, against this plan's {chance(ours)}"

    if terms.money.adapts:
        theirs, ours = other.certain_spending or 0, own.certain_spending or 0
        gain, said = in_amount("a certainty equivalent", theirs, ours)
        if other.short_chance:
            said += (
                f". Its chance of ever spending under {in_money(terms.money.withdraw)} is "
                f"{chance(other.short_chance)}, and this plan's is {chance(own.short_chance or 0)}"
            )
        return gain, said
    is_riskier = other.loss_chance > max(own.loss_chance, terms.max_loss_chance or 0)
    if is_riskier or terms.objective == "utility":  # The tables do not show a utility.
        return 0, ""
    if terms.objective == "wealth":
        return in_amount("a mean final wealth", other.mean_wealth, own.mean_wealth)
    gain, safer = other.goal_chance - own.goal_chance, own.loss_chance - other.loss_chance
    if terms.goal != terms.floor and 0 <= gain < safer:
        return safer, in_chance(terms.loss, other.loss_chance, own.loss_chance)
    return gain, in_chance(terms.aim, other.goal_chance, own.goal_chance)


def responses(plan: PlanRecord) -> list[str]:
    """What the rule does today, and after a fall or a rise of a fifth."""
    terms, money = plan.terms, plan.terms.money
    step = min(max(round(plan.steps / terms.years), 1), plan.steps // 2)
    elapsed, middle = plan.edges[step], plan.cases[-1].fan[step][2]

    def action(elapsed: float, wealth: float) -> str:
        found = plan.allocation(elapsed, wealth, None, plan.market_day(None))
        at_risk = f"puts {found.risky_share:.0%} in the risky portfolio"
        if not terms.in_multiples:
            at_risk += f" ({in_money(found.risky_share * wealth)})"
        if money.adapts and money.is_retired(elapsed):
            at_risk += f" and spends {in_money(found.spending)} a month"
        return at_risk

    lines = [f"On {plan.as_of}, the rule {action(0, terms.capital)}."]
    if step and middle > 0:
        months = round(12 * elapsed)
        when = "A year" if months == 12 else counted(months, "month")
        lines.append(
            f"{when} on, at the median wealth of {terms.amount(middle)}, it "
            f"{action(elapsed, middle)}."
        )
        lines += [
            f"After a {move} of a fifth from there, to {terms.amount(middle * factor)}, it "
            f"{action(elapsed, middle * factor)}."
            for move, factor in [("fall", 0.8), ("rise", 1.2)]
        ]
    return lines


def _best_there_is(plan: PlanRecord) -> str:
    """Cash can lose to inflation, so the default limit is often beyond every rule."""
    terms, money, found = plan.terms, plan.terms.money, plan.figures.loss_chance
    best = "the best rule for these amounts and this risky portfolio"
    if money.adapts:
        best = "the rule with the best spending, and not the safest"
    line = (
        f"This is {best}. Its chance of {terms.loss} is {chance(found)}; no rule for "
        f"{'these amounts' if money.adapts else 'them'} gets that under "
        f"{terms.max_loss_chance:.0%}."
    )
    if money.withdraw and not money.adapts and plan.answer is None:
        return (
            f"{line} For more safety, ask what can be drawn with --solve withdraw, or let spending "
            "fall in bad times: keep --withdraw, and add a lower --least-withdraw."
        )
    least = plan.plan_frontier[0][0]
    if found - least >= WORTH_SAYING:
        cost = "spends less" if money.adapts else "a lower chance of the goal"
        line += (
            f" The safest rule has {chance(least)}, but {cost}: to choose it, give "
            f"--max-loss-chance {math.ceil(1000 * least) / 10:g}%."
        )
    if money.adapts and money.withdraw:
        line += " A lower --least-withdraw is safer too."
    return line


def _sureness(plan: PlanRecord) -> list[str]:
    if (us := plan.case(US)) is None:
        return []
    line = "The model is fitted to the history of 16 countries since 1870."
    if span := chance_range(plan):
        line += f" The reward for risk is uncertain, so read the chance as {span}."
    line += (
        f" Fitted to US history alone, which most calculators replay, it gives "
        f"{chance(us.plan.goal_chance)}: the US had one of the best markets, and escaped the "
        "worst of war and inflation."
    )
    if plan.figures.goal_chance < HOPEFUL:
        stocks = stand_in(plan.assumptions.volatility)[0]
        miss = np.interp(stocks, list(WORST_MISS), list(WORST_MISS.values()))
        line += (
            f" Under {HOPEFUL:.0%} the model tends to be too hopeful, most for a long retirement: "
            f"in world history, with as much in stocks, chances of 50% to {HOPEFUL:.0%} came true "
            f"up to about {miss:.0f} points less often."
        )
    if own := plan.case(HISTORY):
        line += f" In your history's cohorts it was {realised(own.plan.goal_chance)}."
    return [line]


def _spending(plan: PlanRecord) -> list[str]:
    figures, money = plan.figures, plan.terms.money
    if not money.adapts or figures.median_spending is None:
        return []
    first = "" if money.saving_months else f"starts at {in_money(plan.today.spending)}, and "
    line = (
        f"Spending {first}averages {in_money(figures.median_spending)} a month in the median "
        "retirement. "
        f"The chance that it ever falls {CUT:.0%} or more below the first year's is "
        f"{chance(figures.cut_chance or 0)}"
    )
    if figures.cut_depth:
        line += f", and the deepest cut is then typically {figures.cut_depth:.0%}"
        if figures.ruin_chance and money.withdraw:
            line += (
                f". Both figures count running out ({chance(figures.ruin_chance)}), which leaves "
                f"only any pension. Until then, spending is at least {in_money(money.withdraw)}"
            )
    return [f"{line}."]


def _unlikely(plan: PlanRecord) -> list[str]:
    terms, found = plan.terms, plan.figures.goal_chance
    if terms.objective != "goal" or found >= OUT_OF_REACH or not terms.goal:
        return []
    remedy = "Lower --goal or raise --years"
    if not (terms.in_multiples or terms.money.adapts):
        question = "withdraw" if terms.money.withdraw else "deposit"
        remedy += f", or ask what it takes with --solve {question}"
    return [f"The goal is {'out of reach' if found < 0.01 else 'unlikely'}. {remedy}."]
