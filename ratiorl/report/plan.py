"""A plan's page and tables."""

import base64
from io import BytesIO
from os import PathLike
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from ratiorl.io.atomic import write_files
from ratiorl.io.csv_out import to_csv
from ratiorl.io.plans import plan_json
from ratiorl.portfolio.planner import Plan
from ratiorl.report import plan_figures, plan_text


def write_plan(plan: Plan, folder: str | PathLike[str]) -> None:
    """Write report.html, plan.json and the tables: all of them, or none."""
    tables = {
        "today": plan.today.table(),
        "outcomes": plan.summary(),
        "fan": plan.fan(),
        "frontier": plan.frontier(),
        "allocation_map": plan.allocation_map(),
    }
    files: dict[str, str | bytes] = {f"{name}.csv": to_csv(x) for name, x in tables.items()}
    files |= {"report.html": plan_page(plan), "plan.json": plan_json(plan)}
    write_files({Path(folder).expanduser() / name: content for name, content in files.items()})


def plan_page(plan: Plan) -> str:
    """One HTML page that needs nothing else."""
    regimes = sorted(range(len(plan.regime_names)), key=lambda regime: regime != plan.regime)
    templates = Environment(
        loader=PackageLoader("ratiorl.report"), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("plan.html").render(
        plan=plan,
        text=plan_text,
        today=plan.today,
        fans=[_embed(plan_figures.fan_chart(plan, i)) for i in range(len(plan.cases))],
        maps={plan.regime_names[r]: _embed(plan_figures.allocation_map(plan, r)) for r in regimes},
        frontier=_embed(plan_figures.frontier_chart(plan)),
    )


def _embed(figure: Figure) -> str:
    figure.savefig(picture := BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
