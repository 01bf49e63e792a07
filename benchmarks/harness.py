"""What every benchmark shares: timers, the real panels, and a row of the table."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).parents[1]
HEADING = "| Job | Time | Compared with | Its time | Ratio | Note |\n|---|--:|---|--:|--:|---|"


@dataclass(frozen=True)
class Row:
    """One job, in seconds for us and for the peer, if it has one."""

    job: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    _: KW_ONLY
    note: str = ""

    def __str__(self) -> str:
        theirs = ["", ""]
        if self.peer is not None:
            ratio = self.peer / self.ours
            theirs = [duration(self.peer), f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2g}×"]
        cells = [self.job, duration(self.ours), self.peer_name, *theirs, self.note]
        return f"| {' | '.join(cells)} |"


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 0.1 else (1000 * seconds, "ms")
    return f"{value:.0f} {unit}" if value >= 10 else f"{value:.2g} {unit}"


def panel(name: str) -> Path | None:
    """A real market's file in data/markets/, which is not shipped. Without it, jobs are skipped."""
    found = next((ROOT / "data/markets").glob(f"{name}.csv*"), None)
    if found is None:
        print(f"Skipping the jobs on {name}: it is not in data/markets/.", file=sys.stderr)
    return found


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


def peak_megabytes() -> float:
    """This process's peak memory, or on macOS its present one. No portable call gives the peak."""
    if sys.platform == "linux":  # getrusage would include the peak of the process that started it.
        status = Path("/proc/self/status").read_text("utf-8")
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024
    memory = psutil.Process().memory_info()
    return getattr(memory, "peak_wset", memory.rss) / 2**20


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    @property
    def memory(self) -> str:
        return f"{self.megabytes:,.0f} MB"


# A child's peak memory starts from its parent's, so a small process does the launching.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
seconds = time.perf_counter() - start
if done.returncode:
    sys.exit(done.stderr)
kilobytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps([seconds, kilobytes / 1024, done.stdout]))
"""


def timed_command(*words: str | Path, repeats: int = 1, **environment: str) -> Usage:
    """The fastest run of a Python command, each in a new process and an empty folder."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *words]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            output = subprocess.check_output(command, cwd=folder, env=environment)
            runs.append(Usage(*json.loads(output)))
    return min(runs)
