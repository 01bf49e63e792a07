"""The mandate as it worked out: each constraint beside what was realised."""

import numpy as np
import pandas as pd

from ratiorl.backtest.record import Record
from ratiorl.optimise.compliance import AT_LIMIT
from ratiorl.optimise.constraints import Constraint, Day
from ratiorl.optimise.limits import slack

_COLUMNS = ["strategy", "limit", "setting", "realised", "dates_bound", "share_bound"]


def limits_table(record: Record, summary: pd.DataFrame) -> pd.DataFrame:
    engine, found = record.engine, []
    for name, run in record.runs.items():
        allowed = engine.history.investable[run.trade_rows - engine.context.lag]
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
    engine, targets, side = record.engine, record.run(name).targets, constraint.side
    if rows := constraint.fixed:
        applies = np.isfinite(rows.high if side > 0 else rows.low)
        return side * float(np.where(applies, side * rows.measure(targets), -np.inf).max())
    reached = []
    for row, target in zip(record.run(name).trade_rows, targets, strict=True):
        day = Day(engine.history.until(row - engine.context.lag), engine.context, 0 * target)
        if rows := constraint.rows(day):
            reached.append((side * constraint.figures(rows, day, target)).max())
    return side * float(max(reached, default=np.nan))
