"""The charts of a backtest, each made from one of its tables. The first column is in focus."""

import numpy as np
import pandas as pd

from ratiorl.backtest.formats import style_of
from ratiorl.backtest.plots import (
    Chart,
    ErrorBars,
    Heatmap,
    Lines,
    Ribbons,
    RowBars,
    Stack,
    YearBars,
)
from ratiorl.backtest.verdict import measure_of
from ratiorl.learners.asset.conditions import EVERY_REGIME

Z_95 = 1.96
_MOST_ROWS = 12


def wealth(table: pd.DataFrame) -> Chart:
    return Lines("Growth of 1, after costs (log scale)", table, log=True)


def value(table: pd.DataFrame) -> Chart:
    return Lines("Value of the account", table, level=0)


def drawdown(wealth: pd.DataFrame) -> Chart:
    return Lines("Fall from the last peak", wealth / wealth.cummax() - 1, percent=True, width=0.8)


def calendar_returns(table: pd.DataFrame) -> Chart:
    return YearBars("Return by calendar year", table)


def rolling(table: pd.DataFrame, measure: str, years: float) -> Chart:
    heading, form = style_of(measure)
    span = f"{years:.2g} years" if years >= 1.5 else f"{years * 12:.2g} months"
    level = {"omega": 1, "beta": 1}.get(measure, 0)
    return Lines(f"{heading}, rolling {span}", table, form.endswith("%"), level, width=1.0)


def omega_curve(table: pd.DataFrame) -> Chart:
    in_percent = table.set_axis((100 * table.index).rename("Threshold, % a year"))
    return Lines("Omega against the threshold", in_percent, level=1)


def verdict(table: pd.DataFrame) -> Chart:
    pairs = [f"{a} − {b}" for a, b in zip(table.strategy, table.baseline, strict=True)]
    gaps = table.iloc[:, 2:5].set_axis(pairs)
    return ErrorBars(f"Difference in {measure_of(table)}, with 95% intervals", gaps)


def _held_until(table: pd.DataFrame, end: pd.Timestamp) -> pd.DataFrame:
    return pd.concat([table, table.iloc[-1:].set_axis([end])])


def weights(targets: pd.DataFrame, end: pd.Timestamp) -> Chart:
    return Stack("Target weights", _held_until(targets, end))


def sources(attribution: pd.DataFrame) -> Chart:
    growth = attribution.growth[attribution.growth != 0]
    largest = growth.sort_values(key=np.abs).tail(_MOST_ROWS).sort_values(ascending=False)
    return RowBars("Largest contributions to growth, a year", largest.to_frame())


def effects(table: pd.DataFrame) -> Heatmap:
    """Signals x regimes, deepest at four standard errors."""
    (rows, signals), (columns, regimes) = (table[x].factorize() for x in ("signal", "regime"))
    depth = np.full((len(signals), len(regimes)), np.nan)
    labels = np.full(depth.shape, "", dtype=object)
    depth[rows, columns] = table.effect / table.error / 4
    pairs = zip(table.effect, table.error, strict=True)
    labels[rows, columns] = [f"{x:+z.3f} ±{error:.3f}".replace("-", "−") for x, error in pairs]
    grid = pd.DataFrame(depth, signals.rename("signal"), regimes)
    return Heatmap("Each signal's effect at the last refit, by regime", grid, labels)


def effects_by_refit(table: pd.DataFrame, regime: str, end: pd.Timestamp) -> Chart:
    chosen = table.xs(regime, level="regime")
    wide, order = (
        _held_until(chosen.unstack("signal").fillna(0), end),
        chosen.index.unique("signal"),
    )
    within = "" if regime == EVERY_REGIME else f": {regime}"
    title = f"Each signal's effect by refit, with a 95% band{within}"
    return Ribbons(title, wide["effect"][order], Z_95 * wide["error"][order])


def shares(policy: pd.DataFrame) -> Heatmap:
    # The allocation that the policy most often chooses is the one it is most often holding.
    held = policy.sum().idxmax()
    table = policy.xs(held, level="held")
    used = table.iloc[:, np.sort(np.argsort(-table.max().to_numpy(), kind="stable")[:_MOST_ROWS])]
    title = f"Share of each allocation, when holding {held}"
    return Heatmap(title, used, used.map("{:.0%}".format).to_numpy())


def learning(curve: pd.DataFrame) -> Chart:
    what = curve.columns.name or "Ratio in the model"
    return Lines(f"Training, in sample: {what[0].lower()}{what[1:]}", curve)
