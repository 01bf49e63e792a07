"""A plan in words and short tables, for both the terminal and the page."""

import pandas as pd

from ratiorl.planner import words
from ratiorl.planner.history import LongHistory
from ratiorl.planner.model import Model, fits, stand_in
from ratiorl.planner.money import in_money
from ratiorl.planner.record import HISTORY, Allocation
from ratiorl.planner.replay import (
    BALANCED_MIX,
    CONSTANT,
    CUT,
    FOUR_PERCENT,
    GLIDE,
    PLAN,
    VARIABLE,
    Figures,
)
from ratiorl.planner.result import Plan
from ratiorl.planner.words import chance
from ratiorl.terms.mandate import Mandate

MEANINGS = {
    CONSTANT: "The constant mix is the best fixed share in the risky portfolio.",
    GLIDE: "The glide path goes from 90% at risk to 50% at the retirement (or the end), then 30%.",
    BALANCED_MIX: "60/40 is 60% in stocks and 40% in bonds.",
    FOUR_PERCENT: "The 4% rule holds 60/40, and spends any pension and 4% a year of the wealth on "
    "retiring, whatever you asked for.",
    VARIABLE: "Variable % (variable percentage withdrawal) holds 60/40, and spends any pension and "
    "the annuity that the wealth would buy. It lasts, but its spending has no floor.",
}


def holding(allocation: Allocation) -> str:
    rest = "in cash"
    if allocation.weights.sum() > allocation.risky_share + 1e-6:
        rest = "in cash and what the mandate's minimums require"
    return (
        f"Hold {allocation.risky_share:.0%} in the risky portfolio and "
        f"{1 - allocation.risky_share:.0%} {rest}."
    )


def comparison(plan: Plan, policies: dict[str, Figures]) -> pd.DataFrame:
    """A row for the plan and one for each alternative, as text."""
    terms = plan.terms

    def row(figures: Figures) -> dict[str, str]:
        cells = {}
        if terms.goal:
            cells["Goal chance"] = chance(figures.goal_chance)
        if terms.floor and terms.floor != terms.goal:
            cells["Loss chance"] = chance(figures.loss_chance)
        if terms.money.draws:
            cells["Runs out"] = chance(figures.ruin_chance)
        if figures.median_spending is not None:
            cells["Median monthly spending"] = in_money(figures.median_spending)
            if terms.money.adapts:
                cells["Certainty equivalent"] = in_money(figures.certain_spending or 0)
                if figures.first_spending is not None:
                    cells["First year's spending"] = in_money(figures.first_spending)
                cells["Chance of a cut"] = chance(figures.cut_chance or 0)
                cells["Typical cut"] = f"{figures.cut_depth or 0:.0%}"
            if terms.money.withdraw:
                short = f"Ever spends under {in_money(terms.money.withdraw)}"
                cells[short] = chance(figures.short_chance or 0)
        else:
            cells["Worst 5% end under"] = terms.amount(figures.worst_twentieth)
        return cells | {"Median wealth left": terms.amount(figures.median_wealth)}

    constant = f"Constant {plan.constant_share or 0:.0%}"
    names = {PLAN: "This plan", CONSTANT: constant, VARIABLE: "Variable %"}
    return pd.DataFrame(
        map(row, policies.values()), [names.get(name, name.capitalize()) for name in policies]
    )


def outcomes(plan: Plan) -> pd.DataFrame:
    """The comparison in every case."""
    tables = {case.name.capitalize(): comparison(plan, case.policies) for case in plan.cases}
    return pd.concat(tables, names=["Case", "Policy"])


def legend(plan: Plan) -> list[str]:
    lines = [MEANINGS[name] for name in plan.cases[-1].policies if name in MEANINGS]
    if plan.terms.money.adapts:
        lines.append(
            "The certainty equivalent is the steady monthly spending that is as good, at a risk "
            f"aversion of {plan.terms.risk_aversion:g}. A cut is a fall of {CUT:.0%} or more below "
            "the first year's spending, and running out counts as one."
        )
    return [] if plan.is_older else lines


def warnings(plan: Plan) -> list[str]:
    """What a reader should know about the prices, and about this plan."""
    lottery = "The rule was drawn from a lottery, and its table describes the lottery."
    notes = [*plan.price_notes, *(x for x in plan.notes if x not in words.cautions(plan))]
    return notes if plan.draw is None else [*notes, lottery]


def assumptions(plan: Plan) -> list[str]:
    assumed = plan.assumptions
    kind = "a fixed mix" if plan.risky.mix else "the blend of the backtester's sleeves"
    mandate = ", under your mandate" if plan.risky.mandate != Mandate() else ""
    lines = [
        f"The risky portfolio is {kind}{mandate}. It is taken to have a volatility of "
        f"{assumed.volatility:.1%}, and to earn {assumed.premium:.1%} a year over cash: "
        f"{assumed.premium_source}.",
        f"Trades cost {assumed.fee_bps:g} basis points. There is no tax, and the plan's length is "
        "certain.",
    ]
    if plan.is_older:
        return [*lines, f"Cash was taken to earn exactly {assumed.cash_rate:.2%} a year."]
    model = Model(fits().world, assumed.volatility, assumed.premium, assumed.real_rate)
    start = "starts high or low as often as in history, unless you give --inflation and a rate"
    if assumed.level is not None:
        start = f"starts at {assumed.recent_rate:.1%}"
    portfolio, costs = lines
    if not plan.terms.in_multiples:
        costs += " Every amount rises with inflation, a pension too."
    return [
        portfolio,
        f"That is {_like(assumed.volatility)} in world history, which was rougher than recent "
        "decades. The premium supposes a broadly spread portfolio, and has a standard error of "
        f"{model.premium_error:.1%}.",
        f"Cash earns {model.real_rate:.1%} a year over inflation on average, with good and bad "
        f"spells that last for years. Its real rate {start}.",
        costs,
        fits().credit,
    ]


def _like(volatility: float) -> str:
    stocks, scale = stand_in(volatility)
    if scale > 1.05:
        return f"{scale:.1f} times the risk of stocks"
    if scale < 0.95:
        return f"the risk of {scale:.0%} bonds and the rest cash"
    if stocks > 0.995:
        return "the risk of stocks"
    return f"the risk of {stocks:.0%} stocks and {1 - stocks:.0%} bonds"


def allocation_text(plan: Plan, allocation: Allocation, elapsed: float = 0.0) -> str:
    lines, money = [holding(allocation)], plan.terms.money
    if money.adapts and money.is_retired(elapsed):
        amount = in_money(allocation.spending)
        lines.append(f"Spend {amount} a month, with any pension, in the money of {plan.as_of}.")
    weights = allocation.table().rename_axis(None).weight.map("{:.1%}".format)
    return "\n".join([*lines, weights.to_string()])


def cohorts_text(plan: Plan, table: pd.DataFrame) -> str:
    rows, paths = LongHistory.of(table).cohorts(plan.edges, plan.assumptions.volatility)
    figures = {name: lives().figures() for name, lives in plan.policies(paths).items()}
    return (
        f"In {len(rows):,} cohorts, the chance of {plan.terms.aim} was "
        f"{words.realised(figures[PLAN].goal_chance)}. The plan claimed "
        f"{chance(plan.figures.goal_chance)}.\n\n{_text(comparison(plan, figures))}"
    )


def plan_text(plan: Plan) -> str:
    shown = [case for case in (plan.cases[-1], plan.case(HISTORY)) if case]
    paragraphs = [
        [words.verdict(plan), *plan.verdicts()],
        words.story(plan),
        words.responses(plan),
        *([f"In {case.name}:", _text(comparison(plan, case.policies))] for case in shown),
        legend(plan),
        [allocation_text(plan, plan.today)],
        [*warnings(plan), *assumptions(plan)],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _text(table: pd.DataFrame) -> str:
    """Turned, so that it fits a terminal."""
    return table.T.to_string()
