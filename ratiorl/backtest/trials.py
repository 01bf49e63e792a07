"""The trials of a study, and a verdict that counts them all."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.backtest import metrics
from ratiorl.backtest.compare import backtest
from ratiorl.backtest.engine import StrategyError
from ratiorl.backtest.events import SPIKE, doubtful_prices
from ratiorl.backtest.preparation import check_strategies, prepare
from ratiorl.backtest.significance import omega_differences
from ratiorl.backtest.verdict import comparisons
from ratiorl.errors import InputError
from ratiorl.market.anomalies import describe_events
from ratiorl.market.data import Market
from ratiorl.market.history import History
from ratiorl.portfolio.strategy import BuiltIn

LABELS = ["market", "variant", "seed"]
TABLES = ("results", "verdict", "overall")
_LIBRARIES = ("numpy", "pandas", "scipy", "numba", "cvxpy", "highspy", "daqp", "jax", "optax")
_MOST_DOUBTS = 5

# A trial's key, and its excess returns with the summary in `attrs`, or why the strategy failed.
Finished = tuple[str, pd.DataFrame | str]


@dataclass(frozen=True, eq=False)
class Trial:
    """One strategy on one market, with the options of `compare`. Equal trials share a key."""

    key: str
    name: str
    market_name: str
    market: Market
    strategy: BuiltIn
    options: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Cell:
    """One market, grid point and seed: a trial for each strategy, by name."""

    market: str
    variant: str
    seed: int
    trials: Mapping[str, Trial]


@dataclass
class Study:
    cells: list[Cell] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)
    inputs: set[Path] = field(default_factory=set)
    out: str | None = None

    @property
    def trials(self) -> dict[str, Trial]:
        return {trial.key: trial for cell in self.cells for trial in cell.trials.values()}


@cache
def code_digest() -> str:
    """A fingerprint of all the code that a result rests on. A version number outlives changes."""
    package = Path(__file__).parents[1]
    found = hashlib.sha256()
    for name in sorted(file.relative_to(package).as_posix() for file in package.rglob("*.py")):
        found.update(f"{name}\n{(package / name).read_text('utf-8')}".encode())
    for library in _LIBRARIES:
        try:
            found.update(f"{library} {version(library)}".encode())
        except PackageNotFoundError:
            continue
    return found.hexdigest()


def check_study(study: Study) -> list[str]:
    """Refuse any backtest that cannot run, before one does. Gives notes on doubtful prices."""
    notes: dict[str, None] = {}
    history = None
    for cell in study.cells:
        first = next(iter(cell.trials.values()))
        new = history is None or history.market is not first.market
        history = History.of(first.market) if new or history is None else history
        try:
            engine = prepare(history, **first.options)
            check_strategies({name: x.strategy for name, x in cell.trials.items()}, engine)
        except InputError as error:
            raise InputError(f"On {cell.market}: {error}") from error
        if new or engine.history is not history:
            notes |= dict.fromkeys(f"On {cell.market}, {x}" for x in _doubts(engine.history))
    return list(notes)


def _doubts(history: History) -> list[str]:
    """Every spike that was left out is named; the other odd moves, if they are few."""
    events = doubtful_prices(history)
    spikes = events.event == SPIKE
    others = describe_events(events[~spikes])
    if len(others) > _MOST_DOUBTS:
        others = [f"{len(others)} moves look like splits or bad prints. A backtest lists them."]
    return describe_events(events[spikes]) + others


def run_trials(trials: Sequence[Trial]) -> Iterator[Finished]:
    """Trials on one market, which share what they work out from its history."""
    history = History.of(trials[0].market)
    for trial in trials:
        name = f"{trial.name} on {trial.market_name}"
        try:
            result = backtest(prepare(history, **trial.options), {name: trial.strategy})
        except StrategyError as error:
            yield trial.key, str(error)
            continue
        except InputError as error:
            raise InputError(
                f"On {trial.market_name}: {error} In a study, that key goes in the market's table."
            ) from error
        outcome = result.excess_returns.set_axis(["excess"], axis=1)
        outcome.attrs = result.summary().iloc[0].to_dict()
        yield trial.key, outcome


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
        done = {name: x.key for name, x in cell.trials.items() if x.key in outcomes}
        results += [labels | {"strategy": name} | outcomes[key].attrs for name, key in done.items()]
        pairs += [
            (*labels.values(), name, baseline, column[done[name]], column[done[baseline]])
            for name, baseline in comparisons({name: cell.trials[name].strategy for name in done})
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
