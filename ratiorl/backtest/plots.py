"""Charts of plain tables.

A chart keeps its marks apart from its axes and its key, so that the report can lay every
strategy's marks over one set of axes. matplotlib is imported only when one is drawn.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which the colour-blind can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#e69f00", "#009e73", "#c5cad1"
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#33404f")
_RULE: dict[str, Any] = {"color": "#7b8594", "linewidth": 0.7}
_MOST_STEPS = 130
_STRETCHES = 160


def _short(name: object, most: int = 28) -> str:
    text = str(name)
    return text if len(text) <= most else text[: most - 1] + "…"


def _percent(value: float, _: object = None) -> str:
    return f"{_number(100 * value)}%"


def _number(value: float, _: object = None) -> str:
    return f"{round(value, 9):z,.15g}".replace("-", "−")


def _date_axis(ax: Axes) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    locator = AutoDateLocator(minticks=3, maxticks=8)
    formatter = ConciseDateFormatter(locator, show_offset=False)
    ax.xaxis.set(major_locator=locator, major_formatter=formatter)


def _grid(ax: Axes, percent: bool) -> None:
    from matplotlib.ticker import MaxNLocator

    ax.grid(axis="y", color="#e3e7ec", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.margins(x=0)
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    ax.yaxis.set_major_formatter(_percent if percent else _number)


def _paint(ax: Axes, x: np.ndarray, outlines: list[np.ndarray], colours: list[str]) -> None:
    """Filled shapes as one artist: a patch for each is many times slower."""
    from matplotlib.collections import PolyCollection

    ax.xaxis.update_units(x)
    shapes = [np.c_[ax.convert_xunits(x), y] for y in outlines]
    ax.add_collection(PolyCollection(shapes, facecolors=colours, linewidths=0))
    ax.autoscale_view()


def _name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(-np.arange(len(names)), names, parse_math=False)
    ax.set_ylim(0.4 - len(names), 0.6)


@dataclass(frozen=True, eq=False)
class Chart(ABC):
    title: str
    table: pd.DataFrame

    @abstractmethod
    def mark(self, ax: Axes) -> None:
        """Draw the data."""

    @abstractmethod
    def scale(self, ax: Axes) -> None:
        """Set the scales and ticks, once all data is drawn."""

    @property
    def rows(self) -> int:
        """How many named rows it has in place of a vertical scale."""
        return 0

    def key(self) -> list[tuple[str, str]]:
        """Labels with their colours."""
        return []

    def describe(self) -> str:
        """What the chart shows, for a reader who cannot see it."""
        return self._ranges(self.table, ".3g")

    @staticmethod
    def _ranges(table: pd.DataFrame, form: str) -> str:
        series = zip(table.columns, table.to_numpy(dtype=float).T, strict=True)
        known = ((name, values[np.isfinite(values)]) for name, values in series)
        return " ".join(
            f"{name}: between {x.min():{form}} and {x.max():{form}}, and last {x[-1]:{form}}."
            for name, x in known
            if len(x)
        )

    def thinned(self) -> Chart:
        """The chart with no more points than a page can show."""
        return self

    def frame(self, ax: Axes) -> None:
        ax.spines[["top", "right", "left"]].set_visible(False)
        ax.spines["bottom"].set(**_RULE)
        ax.tick_params(axis="y", left=False)
        self.scale(ax)

    def plot(self, ax: Axes | None = None, whose: str = "") -> Axes:
        from matplotlib.patches import Patch

        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(
                figsize=(8, max(3.6, 0.7 + 0.22 * self.rows)), layout="constrained"
            )[1]
        elif isinstance(ax, str):
            raise InputError(f"ax takes matplotlib axes. Name a strategy with focus={ax!r}.")
        self.mark(ax)
        self.frame(ax)
        title = f"{_short(whose)}: {self.title}" if whose else self.title
        ax.set_title(title, loc="left", fontsize=11, parse_math=False)
        if key := self.key():
            # Names are users' text: a leading _ must not hide one, nor $ start a formula.
            swatches = [Patch(color=colour, label="name") for _, colour in key]
            place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
            legend = ax.legend(handles=swatches, frameon=False, fontsize=8, **place)
            for text, (label, _) in zip(legend.get_texts(), key, strict=True):
                text.set(text=_short(label), parse_math=False)
        return ax


@dataclass(frozen=True, eq=False)
class Lines(Chart):
    """A line for each column, the first boldest. Of four or more, all but two are faint."""

    percent: bool = False
    level: float | None = None
    log: bool = False
    width: float = 1.3

    def key(self) -> list[tuple[str, str]]:
        names = list(self.table.columns)
        if len(names) <= 3:
            return list(zip(names, COLOURS, strict=False))
        return [(names[0], BLUE), (names[1], ORANGE), (f"{len(names) - 2} others", GREY)]

    def describe(self) -> str:
        return self._ranges(self.table, ".1%" if self.percent else ",.3f")

    def thinned(self) -> Chart:
        """Keeps each line's highest and lowest point in each stretch, so no extreme is lost."""
        count, size = len(self.table), -(-len(self.table) // _STRETCHES)
        rows = np.minimum(np.arange(_STRETCHES * size), count - 1).reshape(_STRETCHES, size)
        values = np.nan_to_num(self.table.to_numpy(dtype=float))[rows]
        extremes = np.take_along_axis(rows, np.hstack([values.argmin(1), values.argmax(1)]), 1)
        return replace(self, table=self.table.iloc[np.union1d(extremes, [0, count - 1])])

    def mark(self, ax: Axes) -> None:
        x, key = self.table.index.to_numpy(), self.key()
        values = self.table.to_numpy(dtype=float)
        values = np.where(np.isfinite(values), values, np.nan)
        for k in reversed(range(values.shape[1])):
            colour = key[min(k, len(key) - 1)][1]
            width = self.width * (1 if k == 0 else 0.5 if colour == GREY else 0.8)
            ax.plot(x, values[:, k], color=colour, linewidth=width)

    def scale(self, ax: Axes) -> None:
        from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

        _grid(ax, self.percent)
        if self.level is not None:
            ax.axhline(self.level, zorder=1, **_RULE)
        if self.log:
            ax.set_yscale("log")
            low, high = ax.get_ylim()
            steps = LogLocator(subs=(1, 2, 5) if high < 2000 * low else (1,))
            ax.yaxis.set(
                major_locator=steps if high > 8 * low else MaxNLocator(6, steps=[1, 2, 5, 10]),
                minor_locator=NullLocator(),
                major_formatter=_number,
            )
        if isinstance(self.table.index, pd.DatetimeIndex):
            _date_axis(ax)
        else:
            ax.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10])
            ax.set_xlabel(str(self.table.index.name).capitalize())


@dataclass(frozen=True, eq=False)
class YearBars(Chart):
    """Returns by year: bars for the first column, and a dot for the second."""

    def key(self) -> list[tuple[str, str]]:
        return list(zip(self.table.columns, (BLUE, ORANGE), strict=False))

    def describe(self) -> str:
        return self._ranges(self.table, ".1%")

    def mark(self, ax: Axes) -> None:
        years, values = self.table.index.to_numpy(), self.table.to_numpy()
        edges = np.add.outer(years, [-0.36, -0.36, 0.36, 0.36]).ravel()
        heights = np.outer(np.nan_to_num(values[:, 0]), [0, 1, 1, 0]).ravel()
        _paint(ax, edges, [heights], [BLUE])
        if values.shape[1] > 1:
            size = 3.4 if len(years) > 12 else 6
            ax.plot(years, values[:, 1], "D", color=ORANGE, markersize=size, mec="white", mew=0.4)

    def scale(self, ax: Axes) -> None:
        _grid(ax, percent=True)
        years = self.table.index
        ax.axhline(0, **_RULE)
        margin = max(0.7, (6 - len(years)) / 2)
        ax.set_xlim(years[0] - margin, years[-1] + margin)
        ax.locator_params(axis="x", nbins=7, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
        ax.xaxis.set_major_formatter(lambda x, _: f"{x:.0f}" if years[0] <= x <= years[-1] else "")


@dataclass(frozen=True, eq=False)
class Stack(Chart):
    """Weights by date, each held to the next: longs above zero and shorts below."""

    steps: int | None = None  # the most dates drawn

    def thinned(self) -> Chart:
        return replace(self, steps=_MOST_STEPS)

    def _largest(self) -> np.ndarray:
        size = np.abs(self.table.to_numpy()).mean(axis=0)
        return np.argsort(-size, kind="stable")[: min(len(COLOURS), np.count_nonzero(size))]

    def key(self) -> list[tuple[str, str]]:
        shown = self.table.columns[self._largest()]
        others = int(self.table.to_numpy().any(axis=0).sum()) - len(shown)
        rest = [(counted(others, "other"), GREY)] if others > 0 else []
        return [*zip(shown, COLOURS, strict=False), *rest]

    def describe(self) -> str:
        return self._ranges(self.table.iloc[:, self._largest()], ".0%")

    def mark(self, ax: Axes) -> None:
        count = len(self.table)
        rows = np.unique(np.linspace(0, count - 1, self.steps or count).round().astype(int))
        dates = np.repeat(self.table.index.to_numpy()[rows], 2)
        weights, largest = self.table.to_numpy()[rows[:-1]], self._largest()
        colours = [*COLOURS[: len(largest)], GREY]
        sides = [np.maximum(weights, 0)]
        if (weights < 0).any():
            sides.append(np.minimum(weights, 0))
        for side in sides:
            # Each band is painted from zero, over the band beyond it.
            tops = np.c_[side[:, largest].cumsum(axis=1), side.sum(axis=1)].T[::-1]
            _paint(ax, dates, [np.r_[0, np.repeat(top, 2), 0] for top in tops], colours[::-1])

    def scale(self, ax: Axes) -> None:
        _grid(ax, percent=True)
        ax.axhline(0, **_RULE)
        ax.set_ylim(min(ax.dataLim.y0, 0), max(ax.dataLim.y1, 1))
        _date_axis(ax)


@dataclass(frozen=True, eq=False)
class ErrorBars(Chart):
    """For each row, the columns are an estimate and the two ends of its interval."""

    @property
    def rows(self) -> int:
        return len(self.table)

    def describe(self) -> str:
        rows = self.table.itertuples()
        return " ".join(f"{name}: {x:.3g}, from {a:.3g} to {b:.3g}." for name, x, a, b in rows)

    def mark(self, ax: Axes) -> None:
        estimate, low, high = self.table.replace([np.inf, -np.inf], np.nan).to_numpy(float).T
        places = -np.arange(len(estimate))
        ax.hlines(places, low, high, color=BLUE)
        ax.plot(estimate, places, "o", color=BLUE, markersize=5)

    def scale(self, ax: Axes) -> None:
        ax.axvline(0, **_RULE)
        ax.locator_params(axis="x", nbins=5)
        _name_rows(ax, [_short(name, 60) for name in self.table.index])


@dataclass(frozen=True, eq=False)
class Ribbons(Chart):
    """Estimates by date, in a row for each column and on one scale, with a band of `reach`."""

    reach: pd.DataFrame

    @property
    def rows(self) -> int:
        return len(self.table.columns)

    @property
    def half_row(self) -> float:
        """The size of effect that reaches the edge of its row, rounded up to two digits."""
        most = max(np.nanmax(np.abs(self.table.to_numpy()) + self.reach.to_numpy()), 1e-12)
        step = 10 ** np.floor(np.log10(most) - 1)
        return float(np.ceil(most / step) * step)

    def key(self) -> list[tuple[str, str]]:
        edge = _number(self.half_row)
        return [(f"a row runs from −{edge} to +{edge}, with 0 at its grey line", BLUE)]

    def mark(self, ax: Axes) -> None:
        dates = self.table.index.to_numpy()
        middle, reach = self.table.to_numpy().T, self.reach.to_numpy().T
        unit = 2 * self.half_row
        lines = middle / unit - np.arange(len(middle))[:, None]
        low, high = (np.repeat(lines + sign * reach / unit, 2, axis=1)[:, :-1] for sign in (-1, 1))
        steps = np.repeat(dates, 2)[1:]
        _paint(ax, np.r_[steps, steps[::-1]], list(np.c_[low, high[:, ::-1]]), ["#cfe3f1"])
        ax.plot(dates, lines.T, color=BLUE, drawstyle="steps-post", linewidth=1.2)

    def scale(self, ax: Axes) -> None:
        ax.grid(axis="y", color="#7b8594", linewidth=0.4)
        ax.hlines(
            0.5 - np.arange(self.rows + 1),
            0,
            1,
            GREY,
            ":",
            lw=0.6,
            transform=ax.get_yaxis_transform(),
        )
        ax.margins(x=0)
        _name_rows(ax, [_short(name, 60) for name in self.table.columns])
        _date_axis(ax)


@dataclass(frozen=True, eq=False)
class Heatmap(Chart):
    """`labels` in a grid, shaded by the table's values: orange at -1, and blue at 1."""

    labels: np.ndarray

    @property
    def rows(self) -> int:
        return 2 * len(self.table) + 2

    def mark(self, ax: Axes) -> None:
        from matplotlib.colors import LinearSegmentedColormap

        shades = LinearSegmentedColormap.from_list("signed", ["#eda26c", "white", "#6fb0d6"])
        ax.imshow(self.table.to_numpy(), cmap=shades, vmin=-1, vmax=1, aspect="auto")
        for (row, column), label in np.ndenumerate(self.labels):
            ax.text(column, row, label.replace(" ", "\n"), ha="center", va="center", fontsize=8)

    def scale(self, ax: Axes) -> None:
        rows, columns = ([_short(name, 36) for name in names] for names in self.table.axes)
        ax.set_xticks(range(len(columns)), columns, rotation=25, ha="right", parse_math=False)
        ax.set_yticks(range(len(rows)), rows, parse_math=False)


@dataclass(frozen=True, eq=False)
class RowBars(Chart):
    """A bar for each row of the first column, in percent."""

    def mark(self, ax: Axes) -> None:
        values = self.table.iloc[:, 0].to_numpy()
        ax.barh(-np.arange(len(values)), values, color=np.where(values < 0, ORANGE, BLUE).tolist())

    def scale(self, ax: Axes) -> None:
        ax.axvline(0, **_RULE)
        ax.xaxis.set_major_formatter(_percent)
        _name_rows(ax, [_short(name, 40) for name in self.table.index])
