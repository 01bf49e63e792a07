"""Running a study's trials: here, on all cores, or on a Dask cluster."""

import logging
import multiprocessing
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
from dataclasses import dataclass
from itertools import chain
from math import ceil
from typing import Any, Protocol

import joblib
import pandas as pd

from ratiorl.backtest.compare import Progress
from ratiorl.backtest.forking import can_fork, follow_parent
from ratiorl.errors import RatioRLError
from ratiorl.studies.runs import Finished, run_trials
from ratiorl.studies.trials import Study, Trial, code_digest

_LARGEST_BATCH = 12  # bounds the caches that a History gathers, and what a killed worker loses
_MOST_WORKERS = 61 if sys.platform == "win32" else sys.maxsize  # ProcessPoolExecutor's limit


class TrialStore(Protocol):
    def load(self, key: str) -> pd.DataFrame | None: ...

    def save(self, key: str, outcome: pd.DataFrame) -> None: ...


@dataclass(frozen=True, eq=False)
class Swept:
    outcomes: dict[str, pd.DataFrame]
    failures: list[str]
    ran: int


def run_study(
    study: Study, store: TrialStore, jobs: int | None, cluster: str | None, progress: Progress
) -> Swept:
    """Run the trials that `store` lacks, and keep each as it comes."""
    trials = study.trials
    outcomes = {key: kept for key in trials if (kept := store.load(key)) is not None}
    waiting = [trial for key, trial in trials.items() if key not in outcomes]
    failures: list[str] = []
    progress("trials", len(outcomes), len(trials))
    for key, outcome in _on_cluster(waiting, cluster) if cluster else _here(waiting, jobs):
        if isinstance(outcome, str):
            failures.append(outcome)
        else:
            store.save(key, outcome)
            outcomes[key] = outcome
        progress("trials", len(outcomes) + len(failures), len(trials))
    return Swept(outcomes, sorted(failures), len(waiting))


def batches(trials: list[Trial], workers: int) -> list[list[Trial]]:
    """Trials on one market go together, to share its caches, while every worker has two turns.

    The largest markets go first, so that no worker is left alone with one at the end.
    """
    by_market = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: -trial.market.prices.size):
        by_market[id(trial.market)].append(trial)
    size = _LARGEST_BATCH if workers == 1 else min(ceil(len(trials) / 2 / workers), _LARGEST_BATCH)
    return [own[k : k + size] for own in by_market.values() for k in range(0, len(own), size)]


def _run_batch(trials: list[Trial], code: str) -> list[Finished]:
    if code_digest() != code:
        raise RatioRLError(
            "A worker has other code than this command: another ratiorl, or other versions of "
            "its numerical libraries. Install the same on all."
        )
    return list(run_trials(trials))


def _here(trials: list[Trial], jobs: int | None) -> Iterator[Finished]:
    wanted = jobs or joblib.cpu_count()  # It heeds a container's limits.
    workers = min(wanted, len(trials), _MOST_WORKERS)
    if workers <= 1:
        yield from chain.from_iterable(map(run_trials, batches(trials, 1)))
        return
    yield from _in_processes(batches(trials, workers), workers)


def _in_processes(work: list[list[Trial]], workers: int) -> Iterator[Finished]:
    """A fork starts with the libraries loaded, which takes as long as a short study does."""
    others = set(multiprocessing.active_children())
    starting = multiprocessing.get_context("fork" if can_fork() else "spawn")
    pool = ProcessPoolExecutor(workers, starting, follow_parent)
    try:
        # The other threads are idle pools of numerical libraries, and the progress bar's.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pending = {pool.submit(_run_batch, each, code_digest()) for each in work}
        while pending:  # On Windows, Ctrl-C is heard only between waits.
            done, pending = wait(pending, 0.2, FIRST_COMPLETED)
            for future in done:
                yield from future.result()
    except BrokenExecutor as error:
        raise RatioRLError(
            "A worker died, perhaps for lack of memory. The finished trials are kept: run it "
            "again with fewer --jobs."
        ) from error
    finally:
        for child in set(multiprocessing.active_children()) - others:
            child.kill()
        pool.shutdown()


def _on_cluster(trials: list[Trial], address: str) -> Iterator[Finished]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise RatioRLError(
            '--cluster needs the extra ratiorl[cluster]. In the checkout: pip install ".[cluster]"'
        ) from error
    try:
        client: Any = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RatioRLError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not (threads := sum(client.nthreads().values())):
            logging.getLogger("ratiorl").warning("The scheduler has no workers. Waiting for one.")
        futures = [
            client.submit(_run_batch, each, code_digest(), pure=False)
            for each in batches(trials, max(threads, 2))
        ]
        try:
            for future in as_completed(futures, loop=client.loop):
                yield from future.result()
        except KilledWorker as error:
            raise RatioRLError(
                "The cluster's workers kept dying, perhaps for lack of memory. The finished "
                "trials are kept."
            ) from error
