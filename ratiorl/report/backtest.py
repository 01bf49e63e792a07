"""A backtest's page and tables."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path

import pandas as pd

from ratiorl.backtest.audit import SECTIONS, Audit
from ratiorl.backtest.result import MEASURES, Comparison, as_text
from ratiorl.io.atomic import unused_folder, write_folder
from ratiorl.io.config import Config
from ratiorl.io.csv_out import to_csv
from ratiorl.io.runs import run_json
from ratiorl.io.sample import SAMPLE_NOTE, is_sample
from ratiorl.report.page import picture, render

_COLUMNS = MEASURES | {
    "omega_diff": ("Gap", "+.3f"),
    "low": ("Low", "+.3f"),
    "high": ("High", "+.3f"),
    "p_value": ("p", ".3f"),
    "omega_after_loss": ("Omega at 30%", ".3f"),
    "growth_rate_after_loss": ("Growth at 30%", ".1%"),
    "forced_sales": ("Forced sales", "d"),
}


def write_report(
    result: Comparison | Audit,
    folder: str | PathLike[str] | None = None,
    data: str = "",
    notes: Sequence[str] = (),
    config: Config | None = None,
) -> Path:
    """Write report.html, run.json and the CSV tables of a backtest or an audit: all, or none.

    `data` says what the prices are, and `notes` are shown at the top of the page. The folder is a
    new one unless named. Gives the page's path.
    """
    audit, result = (result, result.result) if isinstance(result, Audit) else (None, result)
    notes = list(notes)
    if SAMPLE_NOTE not in notes and is_sample(result.engine.history.frame()):
        notes.append(SAMPLE_NOTE)
    weights = pd.concat(result.weights, names=["strategy"]).swaplevel()
    files: dict[str, str | bytes] = {
        "summary.csv": to_csv(result.summary()),
        "returns.csv": to_csv(result.returns),
        "weights.csv": to_csv(weights),
        "verdict.csv": to_csv(result.verdict(), index=False),
        "events.csv": to_csv(result.events, index=False),
        "run.json": run_json(result, config),
        "report.html": _page(result, audit, data, notes),
    }
    for name in SECTIONS if audit else ():
        files[f"audit_{name}.csv"] = to_csv(getattr(audit, name))
    folder = folder or unused_folder(f"ratiorl-{'audit' if audit else 'backtest'}")
    return write_folder(folder, files, config.input_files() if config else []) / "report.html"


# The legend stands in the right margin.
_figure = partial(picture, margins=(0.7, 0.5, 1.45))


def _page(result: Comparison, audit: Audit | None, data: str, notes: list[str]) -> str:
    wide, half = (10, 3.4), (6, 3)
    verdict, learners = result.verdict(), result.tabular_learners
    events = result.events
    delisted = any(len(run.forced_sales) for run in result.runs.values())

    def policy_map(name: str) -> str:
        regimes = result.fitted[name].learned.regimes
        left = min(0.3 + 0.07 * max(map(len, regimes)), 4.5)
        size = (left + 4, 1.6 + 0.35 * len(regimes))
        return picture(partial(result.plot_policy, name), size, (left, 0.95, 0.1))

    return render(
        "backtest.html",
        result=result,
        audit=audit,
        data=data,
        notes=notes,
        failures=audit.failures() if audit else list(result.failures.values()),
        verdict=as_text(verdict.set_index(["strategy", "baseline"]), _COLUMNS),
        events=events.assign(date=events.date.map(lambda x: f"{x:%Y-%m-%d}")).set_index("date"),
        stress=as_text(result.delisting_stress(), _COLUMNS) if delisted else None,
        wealth=_figure(result.plot_wealth, wide),
        drawdown=_figure(result.plot_drawdown, (10, 2.8)),
        omega=[
            _figure(plot, half) for plot in (result.plot_rolling_omega, result.plot_omega_curve)
        ],
        weights={name: _figure(partial(result.plot_weights, name), half) for name in result.runs},
        policies={name: policy_map(name) for name in learners},
        curves={
            name: picture(partial(result.plot_learning, name), half, (0.95, 0.5, 1.45))
            for name in learners
        },
    )
