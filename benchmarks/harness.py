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


# A child's peak memory starts from its parent's, so a small process does the launching.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed_command(*words: str | Path, repeats: int = 2, **environment: str) -> tuple[float, str]:
    """The best wall time of a Python command, in an empty folder, and its peak memory in words."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *words]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])} | environment
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            output = subprocess.check_output(command, cwd=folder, env=environment)
            runs.append([float(word) for word in output.split()])
    seconds, kilobytes = min(runs)
    return seconds, f"{kilobytes / 1024:,.0f} MB"
