"""What every benchmark shares: a timer and a result row."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Row:
    """One job, in seconds for us and for the peer. `target` is the least peer / ours we aim at."""

    job: str
    ours: float
    peer_name: str
    peer: float
    target: float | None = None
    note: str = ""


def timed(job: Callable[[], Any], repeats: int = 3, warm_up: bool = True) -> tuple[float, Any]:
    """The best wall time of `repeats` calls, and the last call's result."""
    if warm_up:
        job()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result
