"""Tables as a page shows them: text, with shading and bars to guide the eye."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ratiorl.backtest.formats import style_of, written
from ratiorl.backtest.plots import Heatmap

BOOK_SUMS = ["Long", "Short", "Gross", "Net", "Cash"]
_REST = re.compile(r"[\d,]+ other (assets|longs|shorts)")
_NUMBER = re.compile(r"[-+]?[\d,.]+%?|above [\d,]+|no lead|n/a|inf|")


class PageCell(NamedTuple):
    text: str
    kind: str = ""  # a class of the style sheet
    style: str = ""


class PageRow(NamedTuple):
    labels: list[str]
    cells: list[PageCell]
    kind: str


@dataclass(frozen=True)
class PageTable:
    corner: list[str]
    headings: list[PageCell]
    rows: list[PageRow]


def table(
    frame: pd.DataFrame,
    form: str | Mapping[str, str] | None = None,
    *,
    missing: str = "n/a",
    shaded: Mapping[str, float] | None = None,
    barred: Collection[str] = (),
    kinds: Mapping[Any, str] | None = None,
) -> PageTable:
    """With `form`, for all columns or for each, headings stay as they are, since they are names.

    `shaded` gives the value at which a column's colour is deepest, and `kinds` the rows' classes.
    """
    headings, columns, kinds, keys = [], [], kinds or {}, frame.index.tolist()
    for name, column in zip(frame.columns, frame.to_numpy(dtype=object).T, strict=True):
        heading, own = style_of(name)
        if form:
            heading, own = str(name), form if isinstance(form, str) else form[str(name)]
        values = column.tolist()
        kind = (
            "words" if any(isinstance(x, str) and not _NUMBER.fullmatch(x) for x in values) else ""
        )
        styles = [""] * len(values)
        if shaded and name in shaded:
            styles = [_shade(x / shaded[str(name)]) for x in values]
        elif name in barred:
            kind, styles = (
                "bar",
                _bars(
                    column.astype(float),
                    [key in kinds or bool(_REST.fullmatch(str(key))) for key in keys],
                ),
            )
        headings.append(PageCell(heading, kind))
        texts = [
            x if kind == "words" and isinstance(x, str) else signed(written(x, own, missing))
            for x in values
        ]
        columns.append(
            [PageCell(text, kind, style) for text, style in zip(texts, styles, strict=True)]
        )
    nested = frame.index.nlevels > 1
    rows = [
        PageRow([written(x, "") for x in (key if nested else [key])], cells, kinds.get(key, ""))
        for key, *cells in zip(keys, *columns, strict=True)
    ]
    return PageTable([style_of(name or "")[0] for name in frame.index.names], headings, rows)


def heat_table(chart: Heatmap) -> PageTable:
    """A heat map as a table, whose text can be read at any width."""
    rows = [
        PageRow(
            [name], [PageCell(x, style=_shade(depth)) for x, depth in zip(*row, strict=True)], ""
        )
        for name, *row in zip(chart.table.index, chart.labels, chart.table.to_numpy(), strict=True)
    ]
    headings = [PageCell(name) for name in chart.table.columns]
    return PageTable([style_of(chart.table.index.name)[0]], headings, rows)


def signed(number: str) -> str:
    """With a true minus sign."""
    return "−" + number[1:] if number[:1] == "-" else number


def _shade(depth: float) -> str:
    if np.isnan(depth):
        return ""
    return f"background:#{'0072b2' if depth > 0 else 'd55e00'}{round(min(abs(depth), 1) * 110):02x}"


def _bars(values: np.ndarray, bare: list[bool]) -> list[str]:
    """Where each bar starts and ends, from 0 to 1 across its cell."""
    values = np.where(bare, 0, np.nan_to_num(values))
    low, high = values.min(initial=0), values.max(initial=0)
    ends = (np.sort(np.c_[0 * values, values]) - low) / max(high - low, 1e-12)
    return [
        f"--a:{a:.3f};--b:{b:.3f}{';--c:var(--down)' if x < 0 else ''}"
        for (a, b), x in zip(ends, values, strict=True)
    ]


def largest(frame: pd.DataFrame, by: pd.Series, most: int, what: str = "assets") -> pd.DataFrame:
    """The rows that are largest `by` size, from highest to lowest, and one row for the rest."""
    size = by.to_numpy()
    order = np.argsort(-np.abs(size), kind="stable")
    kept = order if len(order) <= most + 1 else order[:most]
    shown = frame.iloc[kept[np.argsort(-size[kept], kind="stable")]]
    if len(kept) == len(order):
        return shown
    rest = frame.iloc[order[most:]].sum().to_frame(f"{len(order) - most:,} other {what}").T
    return pd.concat([shown, rest]).rename_axis(frame.index.name)


def holdings_book(held: pd.DataFrame, most: int) -> pd.DataFrame:
    """The largest of each side by `weight` and `target`, and then the rows of `BOOK_SUMS`."""
    held = held[["weight", "target"]]
    sides = held.weight.where(held.weight != 0, held.target)
    longs, shorts = held[sides >= 0], held[sides < 0]
    sums = [held.clip(lower=0).sum(), held.clip(upper=0).sum(), held.abs().sum(), held.sum()]
    totals = pd.DataFrame([*sums, 1 - held.sum()], BOOK_SUMS)
    if (held >= 0).all(axis=None):
        parts = [largest(held, held.weight, most), totals.tail(1)]
    else:
        most = -(-2 * most // 3)
        parts = [
            largest(longs, longs.weight, most, "longs"),
            largest(shorts, -shorts.weight, most, "shorts"),
            totals,
        ]
    return pd.concat([part for part in parts if len(part)]).rename_axis("asset")


def with_total(frame: pd.DataFrame, label: str = "Total") -> pd.DataFrame:
    return pd.concat([frame, frame.sum().to_frame(label).T]).rename_axis(frame.index.name)
