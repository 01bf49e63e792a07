"""The mandate as it worked out: each constraint beside what was realised."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ratiorl.backtest.engine import Engine, Run
from ratiorl.backtest.record import Record
from ratiorl.optimise.compliance import AT_LIMIT
from ratiorl.optimise.constraints import Constraint, Day
from ratiorl.optimise.limits import slack

_COLUMNS = ["strategy", "limit", "setting", "realised", "after_trading"]
_COLUMNS += ["dates_bound", "share_bound"]


def limits_table(record: Record, summary: pd.DataFrame) -> pd.DataFrame:
    engine, found = record.engine, []
    for name, run in record.runs.items():
        allowed = engine.history.investable[run.trade_rows - engine.context.lag]
        rulebook = record.fitted[name].rulebook
        measures = {**summary.loc[name], "largest_turnover": run.largest_turnover}
        books = cache(partial(_books, record, name))  # It replays the ledger, so only if asked.
        for each in rulebook.constraints + tuple(x for x in rulebook.own if run.bound[x.name]):
            if not each.reported:
                continue
            dates = run.bound[each.name]
            if each.fixed:
                dates = int((slack(each.fixed, run.targets, allowed) < AT_LIMIT).sum())
            if each.measured_by:
                reached = measures[each.measured_by], np.nan
            else:
                reached = _furthest(each, engine, run, books)
            found.append(
                (name, each.name, each.setting, *reached, dates, dates / len(run.decisions))
            )
    return pd.DataFrame(found, columns=_COLUMNS).set_index(_COLUMNS[:2])


def _books(record: Record, name: str) -> dict[int, np.ndarray]:
    """What a strategy held just after each order that it traded, by the order's row."""
    run, engine = record.run(name), record.engine
    end = engine.history.length if run.ruined is None else run.ruined
    rows = run.trade_rows[run.placed & (run.trade_rows < end)]
    held = record.holdings[name].to_numpy()[rows - engine.trade_rows[0]]
    return dict(zip(rows.tolist(), held, strict=True))


def _furthest(
    constraint: Constraint, engine: Engine, run: Run, books: Callable[[], dict[int, np.ndarray]]
) -> tuple[float, float]:
    """How far any target went toward the limit's side, and any book just after it was traded.

    They differ because prices, and a benchmark's weights with them, move during the lag.
    """
    side = constraint.side
    if fixed := constraint.fixed:
        applies = np.isfinite(fixed.high if side > 0 else fixed.low)
        every = run.targets, np.reshape([*books().values()], (-1, run.targets.shape[1]))
        targets, held = (
            (side * fixed.measure(x))[:, np.atleast_1d(applies)].ravel() for x in every
        )
        return side * _largest(targets), side * _largest(held)

    def day(row: int) -> Day:
        return Day(engine.history.until(row), engine.context, 0 * run.targets[0])

    aimed, reached = [], []
    for row, target in zip(run.trade_rows.tolist(), run.targets, strict=True):
        if rows := constraint.rows(decided := day(row - engine.context.lag)):
            aimed.append((side * constraint.figures(rows, decided, target)).max())
            if row in books():
                reached.append((side * constraint.figures(rows, day(row), books()[row])).max())
    return side * _largest(aimed), side * _largest(reached)


def _largest(values: ArrayLike) -> float:
    return float(np.fmax.reduce(np.asarray(values, float), initial=np.nan))
