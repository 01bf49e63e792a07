"""One set of axes for every strategy's chart. The page's styles show the marks of the one in focus.

Axes cost far more to draw than marks do, and one scale makes strategies easy to compare.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, cast

import pandas as pd
from markupsafe import Markup

from ratiorl.backtest.plots import Chart
from ratiorl.report.page import as_svg

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK = "#55606e"
STYLE = {"font.size": 8.5, "xtick.color": INK, "ytick.color": INK, "axes.labelcolor": INK}
STYLE |= {"axes.titley": 1}  # Fixed places spare matplotlib from measuring every label twice.
HALF, WIDE = (4.6, 2.2), (9.4, 2.9)
_GROUP = re.compile(r'<g id="(?:(only-\d+)|[^"]*)"')


@dataclass(frozen=True)
class Overlay:
    """`charts` by the strategy's number, drawn for half the page and perhaps for all its width."""

    charts: Mapping[int, Chart]
    half: Markup
    wide: Markup | None


def _new_axes() -> Axes:
    from matplotlib.figure import Figure

    return Figure().add_subplot()


class Easel:
    """Draws a page's overlays. Use it within `page.drawing(STYLE)`."""

    def __init__(self) -> None:
        self._numbers = count()
        self._by_date = _new_axes()

    def _axes(self, chart: Chart) -> Axes:
        """Charts by date share their axes, wiped: making the ticks is a third of a chart's cost."""
        if chart.rows or not isinstance(chart.table.index, pd.DatetimeIndex):
            return _new_axes()
        ax = self._by_date
        for mark in [*ax.lines, *ax.collections]:
            mark.remove()
        ax.relim()
        ax.set(yscale="linear", autoscale_on=True)
        return ax

    def overlay(self, charts: Mapping[int, Chart], wide: bool = False) -> Overlay:
        ax = self._axes(next(iter(charts.values())))
        figure = cast("Figure", ax.figure)
        drawn: set[Artist] = set()
        for number, chart in charts.items():
            chart.thinned().mark(ax)
            marks: set[Artist] = {*ax.lines, *ax.collections}
            for mark in marks - drawn:
                mark.set_gid(f"only-{number}")
            drawn = marks
        chart.frame(ax)
        ax.xaxis.set_label_coords(0.5, -0.16)
        ax.yaxis.set_label_coords(0, 0.5)
        labels = ax.yaxis.get_major_formatter().format_ticks(ax.yaxis.get_majorticklocs().tolist())
        left = min(max(0.5, 0.18 + 0.07 * max(map(len, labels), default=0)), 2.4)
        margins = (left, 0.28 + 0.18 * bool(ax.get_xlabel()), 0.18, 0.08)
        half = (HALF[0], margins[1] + 0.1 + 0.34 * chart.rows) if chart.rows else HALF
        return Overlay(
            charts,
            self._inline(figure, half, margins),
            self._inline(figure, WIDE, margins) if wide else None,
        )

    def _inline(
        self, figure: Figure, size: tuple[float, float], margins: tuple[float, ...]
    ) -> Markup:
        svg = as_svg(figure, size, margins, next(self._numbers))
        return Markup(_GROUP.sub(lambda g: f'<g class="only {g[1]}"' if g[1] else "<g", svg))
