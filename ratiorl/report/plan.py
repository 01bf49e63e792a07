"""A plan's page and tables."""

from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from typing import Any

from ratiorl.io.atomic import write_folder
from ratiorl.io.csv_out import to_csv
from ratiorl.io.store.plans import plan_json
from ratiorl.planner.result import Plan
from ratiorl.report import plan_text
from ratiorl.report.page import picture, render

FANS = (0, 2)  # the cases whose fans follow the model's: as it happened, and with lower returns


def write_plan(plan: Plan, folder: str | PathLike[str], inputs: Iterable[str] = ()) -> None:
    """Write report.html, plan.json and the tables: all or none, and never over `inputs`."""
    write_folder(folder, plan_files(plan), inputs)


def plan_files(plan: Plan, source: Mapping[str, Any] | None = None) -> dict[str, str | bytes]:
    tables = {
        "today": plan.today.table(),
        "outcomes": plan.summary(),
        "fan": plan.fan(),
        "frontier": plan.frontier(),
        "allocation_map": plan.allocation_map(),
    }
    files: dict[str, str | bytes] = {f"{name}.csv": to_csv(x) for name, x in tables.items()}
    return files | {"report.html": plan_page(plan), "plan.json": plan_json(plan, source)}


def plan_page(plan: Plan) -> str:
    """One HTML page that needs nothing else."""
    regimes = sorted(range(len(plan.regime_names)), key=lambda regime: regime != plan.regime)
    panel = partial(picture, size=(4.8, 3.3), margins=(0.7, 0.5, 0.3))
    return render(
        "plan.html",
        plan=plan,
        text=plan_text,
        today=plan.today,
        fan=picture(partial(plan.plot_fan, -1), (9, 3.8), (0.8, 0.5, 0.3)),
        fans={
            x.name: panel(partial(plan.plot_fan, i)) for i, x in enumerate(plan.cases) if i in FANS
        },
        maps={plan.regime_names[r]: panel(partial(plan.plot_map, r)) for r in regimes},
        frontier=picture(plan.plot_frontier, (4.8, 4.2), (0.75, 1.25, 0.2)),
    )
