"""Whole commands, each in a new process."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import ROOT, Row, panel, timed_command

SCRIPT = "skfolio script"


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield from _run(Path(name))


def _run(folder: Path) -> Iterator[Row]:
    # The cache starts empty, so the first run compiles as it does after an install.
    ratiorl = partial(timed_command, "-m", "ratiorl", NUMBA_CACHE_DIR=str(folder / "compiled"))
    peer = timed_command(ROOT / "benchmarks/peers.py", repeats=2).seconds
    # A job of a new size adds to the cache, so each is warm only from its second run.
    backtests = [
        (", first run", (), 1),
        ("", (), 3),
        (" with `--rebalance daily`", ("--rebalance", "daily"), 3),
    ]
    if large := panel("us593"):
        backtests.append((" on `us593`", ("--prices", large, "--splits", "real"), 2))
    for label, flags, repeats in backtests:
        used = ratiorl("backtest", *flags, repeats=repeats)
        yield Row(f"`ratiorl backtest`{label}", used.seconds, SCRIPT, peer, note=used.memory)

    for job, label in [
        ("signals", "CARVI and neutral, 100 stocks × 14 years, 130 signals"),
        ("assets", "The default strategies, 3,000 assets × 25 years"),
    ]:
        cache = str(folder / "compiled")
        used = timed_command("-m", "benchmarks.large", job, NUMBA_CACHE_DIR=cache)
        yield Row(label, float(used.output), SCRIPT, peer, note=used.memory)

    policy = folder / "policy.json"
    for words in [("audit",), ("plan",), ("fit", "--out", policy)]:
        used = ratiorl(*words, repeats=2)
        yield Row(f"`ratiorl {words[0]}`", used.seconds, note=used.memory)

    pandas = timed_command("-c", "import pandas", repeats=3).seconds
    orders = ("orders", policy, "--holdings", ROOT / "data/holdings.csv")
    for job, used in [
        ("`ratiorl orders`", ratiorl(*orders, repeats=2)),
        ("`ratiorl --help`", ratiorl("--help", repeats=3)),
        ("`import ratiorl`", timed_command("-c", "import ratiorl", repeats=3)),
    ]:
        yield Row(job, used.seconds, "`import pandas`", pandas)

    study = folder / "study.toml"
    for label, terms in [("from 2008", "start = 2008-01-01"), ("weekly", 'rebalance = "weekly"')]:
        study.write_text(f"{terms}\n[grid]\nfee_bps = [0, 5, 10, 25]")
        one, two = (ratiorl("sweep", study, "--jobs", jobs, repeats=2).seconds for jobs in "12")
        yield Row(f"`ratiorl sweep` over four fees, {label}, on two cores", two, "one core", one)
