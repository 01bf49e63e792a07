"""Whole commands, each in a new process."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import ratiorl as rr
from benchmarks.harness import Row, timed_command
from tests.markets import random_market

ROOT = Path(__file__).parents[1]
RATIORL = ("-m", "ratiorl")
DEFAULT = "the default backtest"


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield from _run(Path(name))


def _run(folder: Path) -> Iterator[Row]:
    peer, script = timed_command(ROOT / "benchmarks/peers.py")[0], "skfolio's two baselines"
    default, memory = timed_command(*RATIORL, "backtest", repeats=3)
    yield Row("`ratiorl backtest`, warm", default, script, peer, 2, memory)
    cold, memory = timed_command(*RATIORL, "backtest", repeats=1, NUMBA_CACHE_DIR=str(folder))
    yield Row("`ratiorl backtest`, first run", cold, script, peer, 0.5, memory)

    random_market(5040, 500).to_csv(folder / "large.csv", index_label="date")
    for job, words, limit in [
        ("500 assets × 20 years", ("backtest", "--prices", folder / "large.csv"), 15),
        ("Daily rebalancing", ("backtest", "--rebalance", "daily"), 10),
        ("`ratiorl audit`", ("audit",), 10),
    ]:
        seconds, memory = timed_command(*RATIORL, *words, repeats=1)
        yield Row(job, seconds, DEFAULT, default, 1 / limit, memory)
    seconds, memory = timed_command(*RATIORL, "plan")
    yield Row("`ratiorl plan`, warm", seconds, "a limit", 5, 1, memory)

    pandas = timed_command("-c", "import pandas", repeats=5)[0]
    rr.save(rr.OmegaRL().fit(rr.sample_prices()), folder / "policy.json")
    orders = ("orders", folder / "policy.json", "--holdings", ROOT / "data/holdings.csv")
    for job, words, target in [
        ("`ratiorl --help`", (*RATIORL, "--help"), 1),
        ("`import ratiorl`", ("-c", "import ratiorl"), 1),
        ("`ratiorl orders`, warm", (*RATIORL, *orders), 1 / 3),
    ]:
        yield Row(job, timed_command(*words, repeats=5)[0], "`import pandas`", pandas, target)

    study = folder / "study.toml"
    study.write_text("seeds = [0, 1, 2]\n[grid]\nfee_bps = [0, 5, 10, 25]\nlag = [1, 2]")
    one, two = (timed_command(*RATIORL, "sweep", study, "--jobs", n, repeats=1)[0] for n in "12")
    yield Row("`ratiorl sweep`, 80 trials, two cores", two, "one core", one, 1.7)
