"""A study's tables, with a verdict that counts all its trials."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ratiorl.backtest.result import Comparison
from ratiorl.backtest.verdict import BENCHMARK, comparisons
from ratiorl.stats import metrics
from ratiorl.stats.significance import omega_differences
from ratiorl.studies.trials import Cell

TABLES = ("results", "verdict", "overall")
_LABELS = ["market", "variant", "seed"]


def outcome_of(result: Comparison) -> pd.DataFrame:
    """What the tables need of one strategy's backtest, with its measures in `attrs`.

    The columns are the returns over the threshold and over the cautious one: the strategy's, and
    any benchmark's.
    """
    roles = ["strategy", BENCHMARK][: len(summary := result.summary())]
    kinds = {
        "excess": result.with_benchmark(excess=True),
        "cautious": result.cautious_excess_returns,
    }
    outcome = pd.DataFrame(
        {
            f"{role} {kind}": table.iloc[:, k]
            for kind, table in kinds.items()
            for k, role in enumerate(roles)
        }
    )
    if result.ruined:  # It has no Omega, nor has any mean over trials that takes it in.
        outcome[[f"strategy {kind}" for kind in kinds]] = np.nan
    outcome.attrs = {role: summary.iloc[k].to_dict() for k, role in enumerate(roles)}
    return outcome


def tabulate(
    cells: Sequence[Cell], outcomes: Mapping[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """Every trial's measures, every comparison, and each comparison's mean over markets and seeds.

    All markets are resampled on one calendar, so those that move together count for less, and all
    intervals of both tables hold at once.
    """
    columns: dict[tuple[str, str], int] = {}  # by trial and role
    results, pairs = [], []
    for cell in cells:
        labels = {label: getattr(cell, label) for label in _LABELS}
        done = {name: trial for name, trial in cell.trials.items() if trial.key in outcomes}
        series = {name: (trial.key, "strategy") for name, trial in done.items()}
        if benchmarked := [x.key for x in done.values() if BENCHMARK in outcomes[x.key].attrs]:
            series[BENCHMARK] = benchmarked[0], BENCHMARK
        place = {name: columns.setdefault(each, len(columns)) for name, each in series.items()}
        results += [
            labels | {"strategy": name} | outcomes[key].attrs[role]
            for name, (key, role) in series.items()
        ]
        strategies = {name: trial.strategy for name, trial in done.items()}
        pairs += [
            (*labels.values(), name, baseline, place[name], place[baseline])
            for name, baseline in comparisons(strategies, bool(benchmarked))
        ]
    excess, cautious = (
        pd.concat([outcomes[key][f"{role} {kind}"] for key, role in columns], axis=1, sort=True)
        for kind in ("excess", "cautious")
    )
    each = pd.DataFrame(pairs, columns=[*_LABELS, "strategy", "baseline", "first", "second"])
    groups = each.groupby(["variant", "strategy", "baseline"], sort=False, as_index=False)
    overall = groups[["first", "second"]].agg(list)
    contrasts = [
        pair for t in (each, overall) for pair in zip(t["first"], t["second"], strict=True)
    ]
    found = omega_differences(excess.to_numpy(), contrasts, cautious=cautious.to_numpy())
    edge = metrics.omega(np.nan_to_num(excess.to_numpy())) - 1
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
