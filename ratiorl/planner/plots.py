"""A plan's pictures: the allocation map, the fan of wealth, and the frontier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ratiorl.planner.evidence import Case
from ratiorl.planner.money import cash_path
from ratiorl.planner.record import PlanRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes


PLAN, CONSTANT, GOAL, FLOOR = "#0072b2", "#e69f00", "#00795a", "#c0392b"
MAP_ROWS = 300


def allocation_map(plan: PlanRecord, regime: int | None = None, ax: Axes | None = None) -> Axes:
    """The risky share by time and wealth, in one regime (today's by default)."""
    from matplotlib import colormaps
    from matplotlib.colors import BoundaryNorm, ListedColormap

    regime, held = plan.regime if regime is None else regime, plan.today.risky_share
    low, high = _wealth_range(plan, plan.cases[-1:])
    wealth = np.linspace(low, high, MAP_ROWS)
    shares = np.transpose([plan.share(t, regime, held, wealth) for t in range(plan.steps)])

    axes = _panel(ax, plan.regime_names[regime].capitalize())
    menu = np.array(plan.shares)
    colours = ListedColormap(colormaps["Blues"](np.linspace(0.02, 0.85, len(menu))))
    image = axes.imshow(
        shares,
        colours,
        BoundaryNorm(np.r_[-0.1, (menu[1:] + menu[:-1]) / 2, 1.1], len(menu)),
        aspect="auto",
        interpolation="nearest",
        origin="lower",
        extent=(0, plan.terms.years, low, high),
    )
    axes.figure.colorbar(image, ax=axes, ticks=menu, format="{x:.0%}", label="Share at risk")
    if regime == plan.regime:
        axes.plot(0, plan.terms.capital, "o", color="black", clip_on=False, zorder=5)
    _wealth_axes(axes, plan)
    return axes


def fan_chart(plan: PlanRecord, case: int = 0, ax: Axes | None = None) -> Axes:
    """Percentiles of wealth over time, in one of `plan.cases`."""
    shown = plan.cases[case]
    axes = _panel(ax, f"{shown.name.capitalize()} ({shown.premium:+.1%})")
    years, fan = np.linspace(0, plan.terms.years, plan.steps + 1), np.transpose(shown.fan)
    axes.fill_between(years, fan[0], fan[4], color=PLAN, alpha=0.15, lw=0, label="5–95%")
    axes.fill_between(years, fan[1], fan[3], color=PLAN, alpha=0.3, lw=0, label="25–75%")
    axes.plot(years, fan[2], color=PLAN, label="Median")
    if plan.terms.money is not None and plan.model is not None:
        flows, growth = plan.terms.schedule(plan.steps), 1 + (shown.cash_rate or 0)
        in_cash = cash_path(plan.terms.capital, flows, growth ** (plan.terms.years / plan.steps))
        in_cash[np.logical_or.accumulate(in_cash < 0)] = 0
        axes.plot(years, in_cash, color="#555", ls=":", lw=1.2, label="Cash alone")
    axes.set_ylim(_wealth_range(plan, [shown]))
    axes.legend(loc="upper center", ncols=4, frameon=False, fontsize="small", columnspacing=1)
    _wealth_axes(axes, plan)
    return axes


def frontier_chart(plan: PlanRecord, ax: Axes | None = None) -> Axes:
    """Goal chance against loss chance, in the model."""
    axes = _panel(ax, "In the model")
    axes.plot(*np.transpose(plan.plan_frontier), ".-", color=PLAN, label="Best policies")
    _, losses, goals = np.transpose(plan.constant_frontier)
    axes.plot(losses, goals, ".-", color=CONSTANT, label="Constant mixes, 0–100%")
    model = plan.cases[-1]
    for figures, colour, label in [
        (plan.figures, PLAN, "This plan"),
        (model.constant, CONSTANT, "Best constant mix"),
    ]:
        if figures is not None:
            point = figures.loss_chance, figures.goal_chance
            axes.plot(*point, "o", color=colour, mec="black", ms=8, label=label, clip_on=False)
    if plan.terms.max_loss_chance is not None:
        axes.axvline(plan.terms.max_loss_chance, color=FLOOR, ls="--", lw=1, label="Limit")
    axes.set_xlabel(f"Chance of {plan.terms.loss}")
    axes.set_ylabel("Chance of the goal")
    axes.locator_params(nbins=5)
    axes.xaxis.set_major_formatter(lambda x, _: f"{100 * x:.3g}%")
    axes.yaxis.set_major_formatter(lambda x, _: f"{100 * x:.3g}%")
    axes.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False, fontsize="small"
    )
    return axes


def _panel(axes: Axes | None, title: str) -> Axes:
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(figsize=(6, 4), layout="constrained")[1]
    axes.set_title(title, loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _wealth_range(plan: PlanRecord, cases: Sequence[Case]) -> tuple[float, float]:
    fans = np.array([case.fan for case in cases])
    low, high = min(fans.min(), plan.terms.floor), max(fans.max(), plan.terms.goal)
    margin = max(high - low, 0.05 * plan.terms.scale)
    return max(low - 0.25 * margin, 0), high + 0.2 * margin


def _wealth_axes(axes: Axes, plan: PlanRecord) -> None:
    terms = plan.terms
    for name, level, colour in [("Goal", terms.goal, GOAL), ("Floor", terms.floor, FLOOR)]:
        if not level:
            continue
        axes.axhline(level, color=colour, ls="--", lw=1)
        axes.annotate(
            name,
            (0, level),
            (6, 4 if name == "Goal" else -11),
            textcoords="offset points",
            color=colour,
            fontsize="small",
            bbox={"fc": "white", "ec": "none", "alpha": 0.8, "pad": 1},
        )
    real = plan.assumptions.inflation is not None
    label = "Wealth, in today's money" if real else "Wealth"
    axes.set(xlim=(0, terms.years), xlabel="Years", ylabel=label)
    axes.yaxis.set_major_formatter("{x:g}×" if terms.money is None else lambda x, _: _short(x))
    if terms.money is not None and terms.money.retire is not None:
        axes.axvline(terms.money.elapsed(terms.money.retire), color="#999", lw=0.8)


def _short(amount: float) -> str:
    for size, suffix in [(1e9, "bn"), (1e6, "m"), (1e3, "k")]:
        if amount >= size:
            return f"{amount / size:.4g}{suffix}"
    return f"{amount:.4g}"
