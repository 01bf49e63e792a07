"""A plan's pictures: the allocation map, the fan of wealth, and the frontier."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ratiorl.planner.record import PlanRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes


PLAN, CONSTANT, GOAL, FLOOR = "#0072b2", "#e69f00", "#00795a", "#c0392b"
MAP_ROWS = 300


def allocation_map(plan: PlanRecord, regime: int | None = None, ax: Axes | None = None) -> Axes:
    """The risky share by time and wealth, in one regime (today's by default)."""
    regime, held = plan.regime if regime is None else regime, plan.today.risky_share
    top = _top(plan, -1)
    wealth = np.linspace(0, top, MAP_ROWS)
    shares = np.transpose([plan.share(t, regime, held, wealth) for t in range(plan.steps)])
    axes = _panel(ax, f"The share at risk, with {plan.regime_names[regime]}")
    image = axes.imshow(
        shares,
        "Blues",
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        origin="lower",
        extent=(0, plan.terms.years, 0, top),
    )
    axes.figure.colorbar(image, ax=axes, format="{x:.0%}")
    if regime == plan.regime:
        axes.plot(0, plan.terms.capital, "o", color="black", mec="white", clip_on=False, zorder=5)
    _wealth_axes(axes, plan)
    return axes


def fan_chart(plan: PlanRecord, case: int = -1, ax: Axes | None = None) -> Axes:
    """Percentiles of wealth over time, in one of `plan.cases`: by default, the model."""
    name = plan.cases[case].name
    axes, fan = _panel(ax, f"Wealth in {name}"), np.transpose(plan.cases[case].fan)
    axes.fill_between(plan.edges, *fan[[0, 4]], color=PLAN, alpha=0.15, lw=0, label="9 in 10")
    axes.fill_between(plan.edges, *fan[[1, 3]], color=PLAN, alpha=0.3, lw=0, label="Half")
    axes.plot(plan.edges, fan[2], color=PLAN, label="Median")
    axes.set_ylim(0, _top(plan, case))
    axes.legend(loc="upper left", ncols=3, frameon=False, columnspacing=1, handlelength=1.2)
    _wealth_axes(axes, plan)
    return axes


def frontier_chart(plan: PlanRecord, ax: Axes | None = None) -> Axes:
    """Goal chance against loss chance, in the model."""
    axes = _panel(ax, "In the model")
    axes.plot(*np.transpose(plan.plan_frontier), ".-", color=PLAN, label="Best rules")
    if plan.constant_frontier:
        _, losses, goals = np.transpose(plan.constant_frontier)
        axes.plot(losses, goals, ".", color=CONSTANT, label="Constant mixes")
    point = plan.figures.loss_chance, plan.figures.goal_chance
    axes.plot(*point, "o", color=PLAN, mec="black", ms=8, label="This plan", clip_on=False)
    if plan.terms.max_loss_chance is not None:
        axes.axvline(plan.terms.max_loss_chance, color=FLOOR, ls="--", lw=1, label="Limit")
    axes.set_xlabel(f"Chance of {plan.terms.loss}")
    axes.set_ylabel("Chance of the goal")
    axes.locator_params(nbins=5)
    axes.xaxis.set_major_formatter(lambda x, _: f"{100 * x:.3g}%")
    axes.yaxis.set_major_formatter(lambda x, _: f"{100 * x:.3g}%")
    axes.legend(frameon=False)
    return axes


def _panel(axes: Axes | None, title: str) -> Axes:
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(figsize=(6, 4), layout="constrained")[1]
    axes.set_title(title, loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _top(plan: PlanRecord, case: int) -> float:
    """The luckiest paths would flatten the rest, so they may leave the chart."""
    *_, upper, highest = np.max(plan.cases[case].fan, axis=0)
    return 1.2 * max(min(highest, 1.3 * upper), plan.terms.goal, 1e-9)


def _wealth_axes(axes: Axes, plan: PlanRecord) -> None:
    terms = plan.terms
    for name, level, colour in [("Goal", terms.goal, GOAL), ("Floor", terms.floor, FLOOR)]:
        if not level:
            continue
        axes.axhline(level, color=colour, ls="--", lw=1)
        axes.annotate(
            name,
            (terms.years, level),
            (-2, 4 if name == "Goal" else -12),
            ha="right",
            textcoords="offset points",
            color=colour,
            bbox={"fc": "white", "ec": "none", "alpha": 0.8, "pad": 1},
        )
    real = plan.assumptions.inflation is not None
    label = "Wealth, in today's money" if real else "Wealth"
    axes.set(xlim=(0, terms.years), xlabel=f"Years from {plan.as_of:%B %Y}", ylabel=label)
    axes.yaxis.set_major_formatter("{x:g}×" if terms.in_multiples else lambda x, _: _short(x))
    if terms.money.retire is not None:
        axes.axvline(terms.money.elapsed(terms.money.retire), color="#999", lw=0.8)


def _short(amount: float) -> str:
    for size, suffix in [(1e9, "bn"), (1e6, "m"), (1e3, "k")]:
        if amount >= size:
            return f"{amount / size:.4g}{suffix}"
    return f"{amount:.4g}"
