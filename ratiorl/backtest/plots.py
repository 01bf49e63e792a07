"""Plots of a comparison. Each takes an optional `ax` and returns it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ratiorl.backtest import metrics
from ratiorl.errors import InputError
from ratiorl.market.dates import periods_per_year
from ratiorl.market.rates import RiskFree
from ratiorl.model.ratios import gain, loss

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ratiorl.backtest.result import Comparison

COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#999999", "#222222"),
    *("#e69f00", "#56b4e9", "#7b3294", "#8c510a", "#b8b400", "#01665e"),
)
_MOST_ASSETS = 11


def _axes(ax: Axes | None, title: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(8, 3.6), layout="constrained")[1]
    ax.set_title(title, loc="left", fontsize=11, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _short(name: str, most: int = 28) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


def _legend(ax: Axes, handles: list[Any], names: list[str]) -> None:
    """Names are users' text: a leading _ must not hide one, nor $ start a formula."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    legend = ax.legend(handles, ["name"] * len(names), frameon=False, fontsize=8, **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=_short(name), parse_math=False)


def _dates(ax: Axes) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    locator = AutoDateLocator(minticks=3, maxticks=9)
    ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def _lines(ax: Axes, table: pd.DataFrame) -> Axes:
    lines = [
        ax.plot(table.index.to_numpy(), values, color=COLOURS[k % len(COLOURS)], linewidth=1)[0]
        for k, values in enumerate(table.to_numpy().T)
    ]
    lines[0].set_linewidth(2.2)  # Two learners often agree, and the second would hide the first.
    ax.grid(alpha=0.25)
    ax.margins(x=0)
    _legend(ax, lines, list(table.columns))
    if isinstance(table.index, pd.DatetimeIndex):
        _dates(ax)
    return ax


def wealth(result: Comparison, ax: Axes | None = None) -> Axes:
    """The growth of 1, net of fees, on a log scale."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    growth = (1 + result.returns).cumprod().reindex(result.dates, fill_value=1.0)
    ax = _lines(_axes(ax, "Wealth from 1, net of fees (log scale)"), growth)
    ax.set_yscale("log")
    wide = growth.max().max() > 5 * growth.min().min()
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if wide else MaxNLocator(6))
    ax.yaxis.set(minor_locator=NullLocator(), major_formatter="{x:,.6g}")
    return ax


def drawdown(result: Comparison, ax: Axes | None = None) -> Axes:
    """The fall from the highest wealth so far."""
    returns = result.returns
    falls = pd.DataFrame(-metrics.drawdown(returns.to_numpy()), returns.index, returns.columns)
    ax = _lines(_axes(ax, "Drawdown"), falls)
    ax.yaxis.set_major_formatter(lambda x, _: f"{x * 100:.4g}%")
    return ax


def rolling_omega(result: Comparison, ax: Axes | None = None) -> Axes:
    """Omega over the last three years, or the last third of a short run."""
    excess, per_year = result.excess_returns, periods_per_year(result.dates)
    window = max(1, min(round(3 * per_year), len(excess) // 3))
    gains, losses = (excess.apply(part).rolling(window).sum() for part in (gain, loss))
    title = f"Rolling Omega, over {window / per_year:.2g} years"
    ax = _lines(_axes(ax, title), gains / losses.where(losses > 1e-12))
    ax.axhline(1, color="grey", linewidth=0.8)
    return ax


def omega_curve(result: Comparison, ax: Axes | None = None) -> Axes:
    """Omega against a constant annual threshold."""
    rates, returns = np.linspace(-0.05, 0.3, 36), result.returns
    hurdles = [RiskFree.annual(rate).returns(result.dates)[1:, None] for rate in rates]
    curves = [metrics.omega(returns.to_numpy() - hurdle) for hurdle in hurdles]
    ax = _lines(
        _axes(ax, "Omega against the threshold"), pd.DataFrame(curves, rates, returns.columns)
    )
    ax.axhline(1, color="grey", linewidth=0.8)
    ax.set_xlabel("Threshold, a year")
    ax.xaxis.set_major_formatter("{x:.0%}")
    return ax


def weights(result: Comparison, name: str, ax: Axes | None = None) -> Axes:
    """One strategy's targets over time. The gap at the top is cash."""
    result.run(name)
    # The same assets get the same colours in every strategy's plot.
    usual = sum(table.mean() for table in result.weights.values())
    order = list(pd.Series(usual).sort_values(ascending=False, kind="stable").index)
    shown = order if len(order) <= _MOST_ASSETS + 1 else order[:_MOST_ASSETS]
    targets = result.weights[name]
    bands, labels = targets[shown].to_numpy().T, list(shown)
    colours = [*[c for c in COLOURS if c != "#999999"][: len(shown)], "#d9d9d9"]
    if len(shown) < len(order):
        bands = np.vstack([bands, targets.drop(columns=shown).sum(axis=1)])
        labels.append(f"{len(order) - len(shown)} others")
    dates = np.r_[targets.index.to_numpy(), result.dates.to_numpy()[-1:]]
    ax = _axes(ax, f"Target weights: {_short(name)}")
    areas = ax.stackplot(
        dates, np.c_[bands, bands[:, -1]], colors=colours, step="post", linewidth=0
    )
    for area in areas:  # Thousands of steps would make a page of megabytes.
        area.set_rasterized(True)
    ax.set(ylim=(0, 1), xlim=dates[[0, -1]])
    ax.yaxis.set_major_formatter("{x:.0%}")
    _legend(ax, areas[::-1], labels[::-1])
    _dates(ax)
    return ax


def _check_tabular(result: Comparison, name: str) -> None:
    result.run(name)
    if name not in result.tabular_learners:
        raise InputError(f"{name} was not learned on regimes, so it has no such plot.")


def learning(result: Comparison, name: str, ax: Axes | None = None) -> Axes:
    """The policy's exact ratio in the last refit's model, as it trains."""
    _check_tabular(result, name)
    ax = _axes(ax, f"Learning curve: {_short(name)} (in sample, last refit)")
    _lines(ax, result.fitted[name].learned.curve())
    ax.margins(y=0.2)
    ax.set(xlabel="Synchronous sweeps", ylabel="Ratio in the model")
    ax.ticklabel_format(useOffset=False)
    return ax


def policy(result: Comparison, name: str, ax: Axes | None = None) -> Axes:
    """The share that the last fit gives each allocation, in each regime."""
    _check_tabular(result, name)
    learned = result.fitted[name].learned
    # The allocation that the policy most often chooses is the one it is most often holding.
    held = int(learned.shares.sum(axis=(0, 1)).argmax())
    shares = learned.shares[:, held]
    used = np.sort(np.argsort(-shares.max(axis=0), kind="stable")[:12])
    ax = _axes(ax, f"Policy: {_short(name)}, when holding {_short(learned.actions[held])}")
    ax.imshow(shares[:, used], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares[:, used]):
        colour = "white" if share > 0.55 else "black"
        ax.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour, fontsize=9)
    actions = [_short(learned.actions[action], 36) for action in used]
    text: dict[str, Any] = {"parse_math": False, "fontsize": 9}
    ax.set_xticks(range(len(used)), actions, rotation=25, ha="right", **text)
    ax.set_yticks(range(len(shares)), learned.regimes, **text)
    return ax


def verdict(result: Comparison, ax: Axes | None = None) -> Axes:
    """Each difference in Omega, with its interval. One that crosses zero is within luck."""
    table = result.verdict().replace([np.inf, -np.inf], np.nan)
    ax = _axes(ax, "Difference in Omega, with 95% intervals")
    places = -np.arange(len(table))
    ax.hlines(places, table.low, table.high, color=COLOURS[0])
    ax.plot(table.omega_diff, places, "o", color=COLOURS[0])
    ax.axvline(0, color="grey", linewidth=0.8)
    pairs = [
        f"{_short(a)} − {_short(b)}" for a, b in zip(table.strategy, table.baseline, strict=True)
    ]
    ax.set_yticks(places, pairs, parse_math=False, fontsize=9)
    return ax
