"""Every chart of a backtest's page. They need nothing from its tables, so can be drawn apart."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from ratiorl.backtest import charts
from ratiorl.backtest.plots import Chart
from ratiorl.backtest.result import Comparison
from ratiorl.report.learned import learned_sections
from ratiorl.report.overlay import STYLE, Easel, Overlay
from ratiorl.report.page import drawing


def pair(frame: pd.DataFrame, name: str, other: str | None) -> pd.DataFrame:
    """The columns of a strategy and of what it is shown against."""
    names = [each for each in (name, other) if each in frame.columns]
    places = [frame.columns.get_loc(each) for each in names]
    return pd.DataFrame(frame.to_numpy()[:, places], frame.index, names)


def draw_figures(result: Comparison) -> dict[str, Any]:
    with drawing(STYLE):
        return _figures(result, Easel())


def _figures(result: Comparison, easel: Easel) -> dict[str, Any]:
    pairs = dict(enumerate((name, result.reference(name)) for name in result.runs))

    def each(
        chart: Callable[[pd.DataFrame], Chart], frame: pd.DataFrame, wide: bool = False
    ) -> Overlay:
        return easel.overlay({k: chart(pair(frame, *names)) for k, names in pairs.items()}, wide)

    wealth, rolling = result.wealth(), result.rolling()
    years = result.rolling_window / result.per_year
    weights = (charts.weights(table, result.dates[-1]) for table in result.weights.values())
    return {
        "wealth": each(charts.wealth, wealth, wide=True),
        "drawdown": each(charts.drawdown, wealth),
        "calendar": each(charts.calendar_returns, result.calendar_returns()),
        "value": each(charts.value, result.value, wide=True) if result.in_money else None,
        "rolling": [
            *(
                each(partial(charts.rolling, measure=measure, years=years), rolling[measure])
                for measure in rolling.columns.unique("measure")
                if result.years >= 1
            ),
            each(charts.omega_curve, result.omega_curve()),
        ],
        "weights": easel.overlay(dict(enumerate(weights)), wide=True),
        "learned": learned_sections(result, easel),
    }
