"""Checking and running a study's trials, in one process."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import pandas as pd

from ratiorl.backtest.compare import backtest
from ratiorl.backtest.engine import StrategyError
from ratiorl.backtest.events import SPIKE, doubtful_prices
from ratiorl.backtest.preparation import check_strategies, prepare
from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.market.odd_moves import describe_events
from ratiorl.studies.tables import outcome_of
from ratiorl.studies.trials import Study, Trial

_MOST_DOUBTS = 5

# A trial's key, and its outcome or why the strategy failed.
Finished = tuple[str, pd.DataFrame | str]


def check_study(study: Study) -> list[str]:
    """Refuse any backtest that cannot run, before one does. Gives notes on doubtful prices."""
    notes: dict[str, None] = {}
    history_of = lru_cache(maxsize=1)(History.of)  # A market's cells come together.
    seen = set()
    for cell in study.cells:
        first = next(iter(cell.trials.values()))
        history = history_of(first.market)
        try:
            engine = prepare(history, **first.options)
            check_strategies({name: x.strategy for name, x in cell.trials.items()}, engine)
        except InputError as error:
            raise InputError(f"On {cell.market}: {error}") from error
        if (case := (first.market, cell.market, engine.options.splits)) not in seen:
            seen.add(case)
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
        yield trial.key, outcome_of(result)
