"""What every benchmark shares: a timer and a result row."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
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


def timed_command(*words: str | Path, repeats: int = 2, **environment: str) -> tuple[float, str]:
    """The best wall time of a Python command, in an empty folder, and its peak memory in words."""
    best, peak = float("inf"), 0
    root = str(Path(__file__).parents[1])
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            process = subprocess.Popen(
                [sys.executable, *words],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": root} | environment,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(process.pid, 0)
            best, peak = min(best, time.perf_counter() - start), usage.ru_maxrss
            assert status == 0, words
    return best, f"{peak / 1024:,.0f} MB"
