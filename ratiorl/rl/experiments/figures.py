"""Drawing the paper's experiments."""

from io import BytesIO

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ratiorl.rl.experiments.synthetic import PAYOFF_NOTE, WINDOW

COLOURS = {
    ("CARVI", "defaults"): "#0072b2",
    ("CARVI", "paper"): "#56b4e9",
    ("CAAC", "defaults"): "#d55e00",
    ("CAAC", "paper"): "#e6b400",
}
MEASURES = {
    "window": f"The paper's measure: reward ÷ cost over the last {WINDOW:,} steps. It includes "
    "exploration, which for CARVI's defaults is half of all steps.",
    "exact": "What was learned: the exact long-run ratio of the policy at that step.",
}


def figure1(curves: pd.DataFrame, runs: int) -> bytes:
    """A PNG of the eight problems, once by each measure."""
    figure = Figure(figsize=(14, 12), layout="constrained")
    halves = figure.add_gridspec(2)
    for half, (measure, title) in enumerate(MEASURES.items()):
        part = figure.add_subfigure(halves[half])
        part.suptitle(title, fontweight="bold")
        panels = curves[curves.measure == measure].groupby(["size", "reward", "cost"], sort=False)
        grid = part.subplots(2, 4, sharex=True)
        for axes, ((size, reward, cost), panel) in zip(grid.flat, panels, strict=True):
            _draw_panel(axes, panel)
            axes.set_title(f"{size}×{size}:  r = {reward},  c = {cost}", fontsize=9)
        for axes in grid[-1]:
            axes.set_xlabel("Steps")
        for axes in grid[:, 0]:
            axes.set_ylabel("Ratio")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.supxlabel(f"Means of {runs} runs, with 90% confidence bands. {PAYOFF_NOTE}", fontsize=10)
    return _png(figure)


def _draw_panel(axes: Axes, panel: pd.DataFrame) -> None:
    for (learner, settings), colour in COLOURS.items():
        line = panel[(panel.learner == learner) & (panel.settings == settings)]
        label = f"{learner}, " + ("the paper's settings" if settings == "paper" else "our defaults")
        axes.plot(line.step, line["mean"], color=colour, linewidth=1.3, label=label)
        axes.fill_between(line.step, line.low, line.high, color=colour, alpha=0.25, linewidth=0)
    axes.axhline(panel.optimum.iloc[0], color="black", linestyle="--", lw=1, label="Exact optimum")
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def mountain_car(trials: pd.DataFrame) -> bytes:
    """A PNG with a panel per seed: each training episode's ratio, and the final policy's."""
    figure = Figure(figsize=(14, 5.5), layout="constrained")
    seeds = trials.groupby("seed")
    grid = figure.subplots(2, (len(seeds) + 1) // 2, sharex=True, sharey=True)
    for axes, (seed, trial) in zip(grid.flat, seeds, strict=False):
        training, final = trial[trial.phase == "train"], trial[trial.phase == "test"].ratio.mean()
        reached = training.steps_to_goal.notna()
        for rows, colour, label in (
            (training[reached], "#0072b2", "Training episode that reached the goal"),
            (training[~reached], "#d55e00", "Training episode that did not"),
        ):
            axes.plot(rows.episode, rows.ratio, ".", color=colour, label=label)
        axes.axhline(final, color="black", linestyle="--", lw=1, label="Final greedy policy (mean)")
        axes.set_title(f"Seed {seed}", fontsize=10)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel("Episode of the cost-aware MountainCar", fontsize=10)
    figure.supylabel("Reward ÷ cost in the episode", fontsize=10)
    return _png(figure)


def _png(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()
