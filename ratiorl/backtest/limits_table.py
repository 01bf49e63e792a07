"""The mandate as it worked out: each constraint beside what was realised."""

import numpy as np
import pandas as pd

from ratiorl.backtest.record import Record
from ratiorl.optimise.compliance import AT_LIMIT
from ratiorl.optimise.constraints import Constraint, Day
from ratiorl.optimise.limits import Rows, slack

_COLUMNS = ["strategy", "limit", "setting", "realised", "dates_bound", "share_bound"]


def limits_table(record: Record, summary: pd.DataFrame) -> pd.DataFrame:
    engine, found = record.engine, []
    allowed = engine.history.investable[engine.trade_rows - engine.context.lag]
    for name, run in record.runs.items():
        rulebook = record.fitted[name].rulebook
        measures = {**summary.loc[name], "largest_turnover": run.largest_turnover}
        for each in rulebook.constraints + tuple(x for x in rulebook.own if run.bound[x.name]):
            if not each.reported:
                continue
            dates = run.bound[each.name]
            if each.fixed:
                dates = int((slack(each.fixed, run.targets, allowed) < AT_LIMIT).sum())
            realised = (
                measures[each.measured_by] if each.measured_by else _furthest(each, record, name)
            )
            found.append(
                (name, each.name, each.setting, realised, dates, dates / len(run.decisions))
            )
    return pd.DataFrame(found, columns=_COLUMNS).set_index(_COLUMNS[:2])


def _furthest(constraint: Constraint, record: Record, name: str) -> float:
    """How far any target went toward the limit's side."""

    def reach(rows: Rows | None, targets: np.ndarray) -> float:
        if rows is None:
            return -np.inf
        applies = np.isfinite(rows.high if constraint.side > 0 else rows.low)
        return float(np.where(applies, constraint.side * rows.measure(targets), -np.inf).max())

    engine, targets = record.engine, record.run(name).targets
    if constraint.fixed:
        return constraint.side * reach(constraint.fixed, targets)
    days = (
        Day(engine.history.until(row - engine.context.lag), engine.context, 0 * targets[0])
        for row in engine.trade_rows
    )
    most = max(
        reach(constraint.rows(day), target) for day, target in zip(days, targets, strict=True)
    )
    return constraint.side * most if most > -np.inf else np.nan
