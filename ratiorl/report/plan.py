"""A plan's page and tables."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from ratiorl.io.atomic import write_folder
from ratiorl.io.csv_out import to_csv
from ratiorl.io.store.plans import plan_json
from ratiorl.planner import words
from ratiorl.planner.money import in_money
from ratiorl.planner.record import HISTORY, US
from ratiorl.planner.result import Plan
from ratiorl.planner.words import chance
from ratiorl.report import plan_text
from ratiorl.report.overlay import STYLE
from ratiorl.report.page import as_svg, drawing, render
from ratiorl.report.tables import PageCell, PageRow, PageTable

# The browser scales a chart to the page, so a phone gets one that is drawn narrow.
NARROW, WIDE, MARGINS = (3.7, 2.7), (9.4, 3.2), (0.68, 0.45, 0.1, 0.08)

_TABLES: dict[str, Callable[[Plan], pd.DataFrame]] = {
    "today.csv": lambda plan: plan.today.table(),
    "outcomes.csv": Plan.summary,
    "fan.csv": Plan.fan,
    "frontier.csv": Plan.frontier,
    "allocation_map.csv": Plan.allocation_map,
}
FILES = ("plan.json", "report.html", *_TABLES)
COHORTS = "cohorts.csv"  # written where there is a history


def write_plan(plan: Plan, folder: str | PathLike[str], inputs: Iterable[str] = ()) -> None:
    """Write report.html, plan.json and the tables: all or none, and never over `inputs`."""
    write_folder(folder, plan_files(plan), inputs)


def plan_files(
    plan: Plan, source: Mapping[str, Any] | None = None, history: pd.DataFrame | None = None
) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {name: to_csv(table(plan)) for name, table in _TABLES.items()}
    if history is not None:
        files[COHORTS] = to_csv(plan.cohorts(history), index=False)
    return files | {"report.html": plan_page(plan), "plan.json": plan_json(plan, source)}


def plan_page(plan: Plan) -> str:
    """One HTML page that needs nothing else."""
    shown = [case for case in (plan.cases[-1], plan.case(HISTORY)) if case]
    with drawing(STYLE):
        axes = plan.plot_fan(ax=(figure := Figure()).subplots())
        axes.set_title("", loc="left")
        axes.legend().remove()  # The caption says it, and leaves a phone room for the data.
        sizes = {"half": NARROW, "full": WIDE}
        charts = {k: Markup(as_svg(figure, size, MARGINS, k)) for k, size in sizes.items()}
    return render(
        "plan.html",
        plan=plan,
        words=words,
        text=plan_text,
        tiles=_key_figures(plan),
        charts=charts,
        tables={x.name: _table(plan_text.comparison(plan, x.policies)) for x in shown},
    )


def _key_figures(plan: Plan) -> list[tuple[str, str, str]]:
    """Each has a name, a value, and what the value is."""
    terms, figures, today = plan.terms, plan.figures, plan.today
    span = words.chance_range(plan)
    tiles = [
        (
            "Chance of the goal" if terms.goal else "Chance that it lasts",
            chance(figures.goal_chance),
            span,
        )
    ]
    if us := plan.case(US):
        tiles.append(
            ("On US history", chance(us.plan.goal_chance), "estimated, as others quote it")
        )
    if terms.goal != terms.floor:
        tiles.append(("Chance of a loss", chance(figures.loss_chance), terms.loss))
    elif figures.ruin_year is not None:
        year = words.year_of(plan, figures.ruin_year)
        tiles.append(("If it runs out", str(year), "the median year"))
    if terms.money.spends and not terms.money.saving_months:
        tiles.append(("Spending now", in_money(today.spending), "a month"))
    elif figures.median_spending is not None:
        tiles.append(("Spending", in_money(figures.median_spending), "a month, the median"))
    else:
        tiles.append(("A poor outcome", terms.amount(figures.worst_twentieth), "1 in 20 end lower"))
    return [
        *tiles,
        ("Left at the end", terms.amount(figures.median_wealth), "the median wealth"),
        ("At risk today", f"{today.risky_share:.0%}", "of your wealth"),
    ]


def _table(frame: pd.DataFrame) -> PageTable:
    """Turned, as in the terminal: a column for each policy."""
    rows = [
        PageRow([str(name)], [PageCell(text) for text in cells], "")
        for name, cells in frame.items()
    ]
    return PageTable([""], [PageCell(name) for name in frame.index], rows)
