"""A plan in words and short tables, for both the terminal and the page."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ratiorl.planner.alternatives import FOUR_PERCENT_SHARE, glide_path
from ratiorl.planner.evidence import MODEL, NO_PREMIUM, Figures, chance
from ratiorl.planner.money import in_money
from ratiorl.planner.record import Allocation
from ratiorl.planner.result import Plan
from ratiorl.terms.mandate import Mandate


def holding(allocation: Allocation) -> str:
    rest = "in cash"
    if allocation.weights.sum() > allocation.risky_share + 1e-6:
        rest = "in cash and what the mandate's minimums require"
    return (
        f"Hold {allocation.risky_share:.0%} in the risky portfolio and "
        f"{1 - allocation.risky_share:.0%} {rest}. The regime on {allocation.as_of}: "
        f"{allocation.regime}."
    )


def outcomes(plan: Plan) -> pd.DataFrame:
    """A row for the plan and one for each alternative in each case, as text."""
    terms = plan.terms

    def row(figures: Figures) -> dict[str, str]:
        cells = {
            "Goal chance": chance(figures.goal_chance),
            "Loss chance": chance(figures.loss_chance),
            "Limits": "FAIL" if plan.breaches(figures) else "hold" if terms.limits else "none",
        }
        if terms.floor and terms.draws:
            cells["Runs out"] = chance(figures.ruin_chance)
        if terms.floor:
            ends = terms.amount(max(terms.floor - figures.loss_depth, 0), ".2f")
            cells["Mean loss ends at"] = ends if figures.loss_chance else "n/a"
            digits = 1 if terms.money else 2
            cells["Mean shortfall"] = terms.level(terms.shortfall, figures.mean_shortfall, digits)
        cells["Median wealth"] = terms.amount(figures.median_wealth, ".2f")
        return cells | {"Mean wealth": terms.amount(figures.mean_wealth, ".2f")}

    rows = {}
    for case in plan.cases:
        cash = "" if case.cash_rate is None else f"; cash {round(case.cash_rate, 6) + 0:.1%}"
        real = " after inflation" * (plan.assumptions.inflation is not None)
        name = f"{case.name.capitalize()} ({case.premium:+.1%} a year over cash{cash}{real})"
        for policy, figures in case.policies().items():
            mix = policy == "constant mix"
            label = f"Constant {plan.constant_share:.0%}" if mix else policy.capitalize()
            rows[name, label] = row(figures)
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["Case", "Policy"]))


def warnings(plan: Plan) -> list[str]:
    """What the two headline chances hide."""
    terms, facts, (happened, *_, model) = plan.terms, plan.assumptions, plan.cases
    figures, lines = plan.figures, list(plan.price_notes)
    at_risk = any(np.ptp(case.fan[-1]) > 1e-9 for case in plan.cases)
    there, here = ((x.goal_chance, x.mean_wealth) for x in (happened.plan, model.plan))
    if at_risk and happened.premium > facts.premium + 0.02 and there > here:
        lines.append(
            f"The later history paid {happened.premium:.1%} a year over cash, against the "
            f"{facts.premium:.1%} assumed, so the replay as it happened flatters the plan."
        )
    if at_risk and happened.volatility < 0.85 * model.volatility:
        lines.append(
            f"The replays are calmer than the model: over the whole plan, their volatility is "
            f"{happened.volatility:.1%} a year against {model.volatility:.1%}. So they may "
            "understate the chance of a loss."
        )
    if terms.objective == "goal" and figures.goal_chance < figures.loss_chance:
        lines.append(
            "In the model, a loss is more likely than the goal. Consider a lower --goal or "
            "more --years."
        )
    if terms.money is None and figures.median_wealth < 1 - 1e-9:
        lines.append(
            f"In the model, most outcomes end below the starting wealth: the median is "
            f"{figures.median_wealth:.2f}×. Only ending below {terms.floor:g}× counts as a loss."
        )
    if terms.objective == "goal" and terms.draws and not terms.goal:
        lines.append(
            "The rule moves to cash as soon as the assumed rate would pay every withdrawal, and "
            "keeps nothing in reserve for lower rates or a longer life. Set one with --goal."
        )
    if figures.loss_chance >= 0.0005 and terms.floor:
        remedy = " Use --max-shortfall to limit that." if terms.max_shortfall is None else ""
        ends = terms.amount(max(terms.floor - figures.loss_depth, 0), ".2f")
        lines.append(f"In the model, a loss ends at {ends} on average.{remedy}")
    return lines


def alternatives(plan: Plan) -> list[str]:
    """What the other rows of the table are."""
    solved_in = [x for x in plan.cases if x.name == MODEL or (plan.stress and x.name == NO_PREMIUM)]
    lines = ["No constant mix meets the limits in the model."]
    if plan.constant_share is not None:
        keeps = f"keeps {plan.constant_share:.0%} at risk"
        lines = [f"The best constant mix within the same limits {keeps}."]
        if any(case.constant and plan.breaches(case.constant) for case in solved_in):
            lines = [f"No constant mix meets the limits. The closest {keeps}."]
    if plan.cases[-1].glide_path is not None:
        shares = glide_path(plan.terms, plan.steps)
        lines.append(
            f"The glide path goes from {shares[0]:.0%} at risk to {shares[-1]:.0%}, by date alone, "
            "as a target-date fund does."
        )
    if plan.terms.money is not None and plan.four_percent_withdrawal is not None:
        median = " at the median" * (plan.terms.money.retire is not None)
        lines.append(
            f"The 4% rule keeps {FOUR_PERCENT_SHARE:.0%} at risk, and draws its own amount: "
            f"{in_money(plan.four_percent_withdrawal)} a month{median}, against the plan's "
            f"{in_money(plan.terms.money.withdraw)}."
        )
    return lines


def assumptions(plan: Plan) -> list[str]:
    facts, draw = plan.assumptions, plan.draw
    risky = "the backtester's blend of four sleeves" if plan.risky.mix is None else "your fixed mix"
    risky += ", within your mandate" * (plan.risky.mandate != Mandate())
    source = f" ({facts.cash_rate_source})" if facts.cash_rate_source else ""
    inflation = "Inflation is left out."
    if facts.inflation is not None:
        inflation = (
            f"Inflation is {facts.inflation:.1%} a year, so cash's real rate is "
            f"{facts.real_rate:.2%}. Deposits and withdrawals rise with prices."
        )
    lines = [
        f"The risky portfolio is {risky}. It is assumed to earn {facts.premium:.1%} a year over "
        f"cash ({facts.premium_source}). In the fitted years it earned {facts.fitted_premium:.1%}, "
        f"with a volatility of {facts.volatility:.1%}.",
        f"Cash earns {facts.cash_rate:.2%} a year{source}. {inflation}",
        f"Each of the {plan.steps} rebalances pays {facts.fee_bps:g} bp on what it trades. Tax is "
        "left out.",
        f"The model is fitted on {facts.fitted_on[0]} to {facts.fitted_on[1]}. The replays draw "
        f"blocks from {facts.replayed_on[0]} to {facts.replayed_on[1]}, which the fit never saw."
        + " The one as it happened has what cash then paid."
        * (draw is None),
    ]
    if draw is not None and len(draw.chances) > 1:
        lines.append(
            f"This version 1 plan drew its rule from a lottery among {len(draw.chances)}, and its "
            f"table describes the lottery. The rule's own goal chance in the model is "
            f"{chance(draw.figures.goal_chance)}, and its loss chance "
            f"{draw.figures.loss_chance:.2%}."
        )
    return [*lines, *plan.notes]


def allocation_text(allocation: Allocation) -> str:
    table = allocation.table()["weight"].rename_axis(None).to_string(float_format="{:.1%}".format)
    return f"{holding(allocation)}\n\n{table}"


def plan_text(plan: Plan) -> str:
    table = outcomes(plan)
    headings = [column.rpartition(" ")[::2] for column in table]
    headings = [("Mean loss", "ends at") if x[1] == "at" else x for x in headings]
    widths = [
        2 + max(map(len, [*heading, *table[column]]))
        for heading, column in zip(headings, table, strict=True)
    ]

    def line(policy: str, cells: Iterable[str]) -> str:
        return f"  {policy:<13}" + "".join(map(str.rjust, cells, widths))

    lines = [line("", words) for words in zip(*headings, strict=True)]
    for case, rows in table.groupby(level=0, sort=False):
        lines += [str(case), *(line(key[1], row) for key, row in rows.iterrows())]
    parts = [
        plan.headline(),
        lines,
        alternatives(plan),
        [*plan.verdicts(), *warnings(plan)],
        [allocation_text(plan.today)],
        assumptions(plan),
    ]
    return "\n\n".join(map("\n".join, parts))
