"""A plan in words and short tables, for both the terminal and the page."""

import numpy as np
import pandas as pd

from ratiorl.planner import Allocation, Plan
from ratiorl.planner.evidence import Figures, chance


def holding(allocation: Allocation) -> str:
    return (
        f"Hold {allocation.risky_share:.0%} in the risky portfolio and "
        f"{1 - allocation.risky_share:.0%} in cash. The regime on {allocation.as_of}: "
        f"{allocation.regime}."
    )


def outcomes(plan: Plan) -> pd.DataFrame:
    """A row for the plan and one for the constant mix in each case, as text."""

    def row(figures: Figures) -> dict[str, str]:
        return {
            "Goal chance": chance(figures.goal_chance),
            "Loss chance": chance(figures.loss_chance),
            "Limits": "FAIL" if plan.breaches(figures) else "hold" if plan.terms.limits else "none",
            "Mean loss ends at": (
                f"{plan.terms.floor - figures.loss_depth:.2f}×" if figures.loss_chance else "n/a"
            ),
            "Mean shortfall": f"{figures.mean_shortfall:.2%}",
            "Median wealth": f"{figures.median_wealth:.2f}×",
            "Mean wealth": f"{figures.mean_wealth:.2f}×",
        }

    rows = {}
    for case in plan.cases:
        name = f"{case.name.capitalize()} ({case.premium:+.1%} a year over cash)"
        rows[name, "Plan"] = row(case.plan)
        if case.constant is not None:
            rows[name, f"Constant {plan.constant_share:.0%}"] = row(case.constant)
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["Case", "Policy"]))


def warnings(plan: Plan) -> list[str]:
    """What the two headline chances hide."""
    terms, facts, (happened, *_, model) = plan.terms, plan.assumptions, plan.cases
    lines = []
    at_risk = any(np.ptp(case.fan[-1]) > 1e-9 for case in plan.cases)
    if at_risk and happened.premium > facts.premium + 0.02:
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
    if terms.objective == "goal" and model.plan.goal_chance < model.plan.loss_chance:
        lines.append(
            "In the model, a loss is more likely than the goal. Consider a lower --goal or "
            "more --years."
        )
    if model.plan.median_wealth < 1:
        lines.append(
            f"In the model, most outcomes end below the starting wealth: the median is "
            f"{model.plan.median_wealth:.2f}×. Only ending below {terms.floor:g}× counts as a loss."
        )
    if model.plan.loss_chance >= 0.0005:
        remedy = " Use --max-shortfall to limit that." if terms.max_shortfall is None else ""
        lines.append(
            f"In the model, a loss ends {model.plan.loss_depth:.1%} of the starting wealth below "
            f"the floor on average, at {terms.floor - model.plan.loss_depth:.2f}×.{remedy}"
        )
    return lines


def assumptions(plan: Plan) -> list[str]:
    facts, draw = plan.assumptions, plan.draw
    risky = "the backtester's blend of four sleeves" if plan.risky.mix is None else "your fixed mix"
    lines = [
        f"The risky portfolio is {risky}. It is assumed to earn {facts.premium:.1%} a year over "
        f"cash ({facts.premium_source}). In the fitted years it earned {facts.fitted_premium:.1%}, "
        f"with a volatility of {facts.volatility:.1%}.",
        f"Cash earns a fixed {facts.cash_rate:.2%} a year, in the replays too. Each of the "
        f"{plan.steps} rebalances pays {facts.fee_bps:g} bp on what it trades. "
        "Tax and inflation are left out.",
        f"The model is fitted on {facts.fitted_on[0]} to {facts.fitted_on[1]}. The replays draw "
        f"blocks from {facts.replayed_on[0]} to {facts.replayed_on[1]}, which the fit never saw.",
        "No constant mix meets the limits in the model."
        if plan.constant_share is None
        else f"The best constant mix within the same limits, in the model, keeps "
        f"{plan.constant_share:.0%} at risk.",
    ]
    if len(draw.chances) > 1:
        lines.append(
            f"The best policy is a draw among {len(draw.chances)} rules, and the figures are from "
            f"before the draw. Seed {facts.seed} drew the rule with a chance of "
            f"{chance(draw.chances[draw.drawn])}, and it is the one saved. Taken alone, in the "
            f"model, its goal chance is {chance(draw.figures.goal_chance)} and its loss chance "
            f"{draw.figures.loss_chance:.2%}"
            + (", which is over a limit." if plan.breaches(draw.figures) else ".")
        )
    return [*lines, *plan.notes]


def allocation_text(allocation: Allocation) -> str:
    table = allocation.table()["weight"].rename_axis(None).to_string(float_format="{:.1%}".format)
    return f"{holding(allocation)}\n\n{table}"


def plan_text(plan: Plan) -> str:
    table = outcomes(plan)
    line = "  {:<13}{:>8}{:>8}{:>8}{:>11}{:>11}{:>8}{:>8}"
    lines = [
        line.format("", "Goal", "Loss", "", "Mean loss", "Mean", "Median", "Mean"),
        line.format("", "chance", "chance", "Limits", "ends at", "shortfall", "wealth", "wealth"),
    ]
    for case, rows in table.groupby(level=0, sort=False):
        lines += [str(case), *(line.format(key[1], *row) for key, row in rows.iterrows())]
    parts = [
        plan.terms.describe(),
        "\n".join(lines),
        "\n".join([*plan.verdicts(), *warnings(plan)]),
        allocation_text(plan.today),
        "\n".join(assumptions(plan)),
    ]
    return "\n\n".join(parts)
