"""A plan's page and tables."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from ratiorl.io.atomic import refuse_overwriting, write_files
from ratiorl.io.csv_out import to_csv
from ratiorl.io.plans import plan_json
from ratiorl.portfolio.planner import Plan
from ratiorl.report import plan_figures, plan_text
from ratiorl.report.page import embed, render


def write_plan(plan: Plan, folder: str | PathLike[str], inputs: Iterable[str] = ()) -> None:
    """Write report.html, plan.json and the tables: all or none, and never over `inputs`."""
    tables = {
        "today": plan.today.table(),
        "outcomes": plan.summary(),
        "fan": plan.fan(),
        "frontier": plan.frontier(),
        "allocation_map": plan.allocation_map(),
    }
    files: dict[str, str | bytes] = {f"{name}.csv": to_csv(x) for name, x in tables.items()}
    files |= {"report.html": plan_page(plan), "plan.json": plan_json(plan)}
    paths = {Path(folder).expanduser() / name: content for name, content in files.items()}
    refuse_overwriting(paths, inputs)
    write_files(paths)


def plan_page(plan: Plan) -> str:
    """One HTML page that needs nothing else."""
    regimes = sorted(range(len(plan.regime_names)), key=lambda regime: regime != plan.regime)
    return render(
        "plan.html",
        plan=plan,
        text=plan_text,
        today=plan.today,
        fans=[embed(plan_figures.fan_chart(plan, i)) for i in range(len(plan.cases))],
        maps={plan.regime_names[r]: embed(plan_figures.allocation_map(plan, r)) for r in regimes},
        frontier=embed(plan_figures.frontier_chart(plan)),
    )
