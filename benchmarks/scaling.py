"""Ten times the assets or dates: a ratio of 0.1× is linear growth."""

from collections.abc import Iterator

from benchmarks.harness import Row, timed_command

SCRIPT = """
import ratiorl as rr
from tests.markets import random_market
rr.compare(random_market({}, {}, seed=1), warmup=504).verdict()
"""


def run() -> Iterator[Row]:
    rows, assets = 2520, 50
    small, memory = timed_command("-c", SCRIPT.format(rows, assets))
    base = f"{assets} assets × {rows} days, {memory}"
    for job, shape in [("assets", (rows, 10 * assets)), ("dates", (10 * rows, assets))]:
        seconds, memory = timed_command("-c", SCRIPT.format(*shape), repeats=1)
        yield Row(f"`rr.compare`, ten times the {job}", seconds, base, small, 0.1, memory)
