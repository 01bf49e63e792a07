"""The trials of a study, and a verdict that counts them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.backtest import metrics
from ratiorl.backtest.compare import walk_all
from ratiorl.backtest.engine import StrategyError
from ratiorl.backtest.preparation import prepare
from ratiorl.backtest.result import comparisons
from ratiorl.backtest.significance import omega_differences
from ratiorl.portfolio.strategy import BuiltIn

LABELS = ["market", "variant", "seed"]


@dataclass(frozen=True, eq=False)
class Trial:
    """One strategy on one market, with the options of `compare`."""

    prices: pd.DataFrame
    strategy: BuiltIn
    options: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Cell:
    """One market, grid point and seed: strategies by name, and the keys of their trials."""

    market: str
    variant: str
    seed: int
    strategies: Mapping[str, BuiltIn]
    keys: Mapping[str, str]


def run_trial(key: str, name: str, trial: Trial) -> tuple[str, pd.DataFrame | str]:
    """Excess returns by date, with the summary in `attrs`; or why the strategy failed."""
    try:
        result = walk_all(prepare(trial.prices, **trial.options), {name: trial.strategy})
    except StrategyError as error:
        return key, str(error)
    outcome = result.excess_returns.set_axis(["excess"], axis=1)
    outcome.attrs = result.summary().iloc[0].to_dict()
    return key, outcome


def tabulate(
    cells: Sequence[Cell], outcomes: Mapping[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """Every trial's measures, every comparison, and each comparison's mean over markets and seeds.

    All markets are resampled on one calendar, so those that move together count for less, and all
    intervals of both tables hold at once.
    """
    keys = sorted(outcomes)
    excess = pd.concat([outcomes[key].excess for key in keys], axis=1, sort=True).to_numpy()
    column = {key: k for k, key in enumerate(keys)}
    results, pairs = [], []
    for cell in cells:
        labels = {label: getattr(cell, label) for label in LABELS}
        done = {name: key for name, key in cell.keys.items() if key in outcomes}
        results += [labels | {"strategy": name} | outcomes[key].attrs for name, key in done.items()]
        pairs += [
            (*labels.values(), name, baseline, column[done[name]], column[done[baseline]])
            for name, baseline in comparisons({name: cell.strategies[name] for name in done})
        ]
    each = pd.DataFrame(pairs, columns=[*LABELS, "strategy", "baseline", "first", "second"])
    groups = each.groupby(["variant", "strategy", "baseline"], sort=False, as_index=False)
    overall = groups[["first", "second"]].agg(list)
    contrasts = [
        pair for t in (each, overall) for pair in zip(t["first"], t["second"], strict=True)
    ]
    found = omega_differences(excess, contrasts)
    edge = metrics.omega(np.nan_to_num(excess)) - 1
    with np.errstate(invalid="ignore"):
        # A ratio of edges means nothing unless the baseline's is positive.
        found["edge_ratio"] = [
            np.mean(edge[first] / np.where(edge[second] > 0, edge[second], np.nan))
            for first, second in contrasts
        ]
    return {
        "results": pd.DataFrame(results),
        "verdict": each.iloc[:, :-2].join(found[: len(each)]),
        "overall": overall.iloc[:, :-2].join(found[len(each) :].reset_index(drop=True)),
    }
