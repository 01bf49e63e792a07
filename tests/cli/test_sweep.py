import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import ratiorl as rr
from tests.markets import random_market

STUDY = """
strategies = ["carvi", "blend"]
seeds = [0, 1, 2]
[grid]
fee_bps = [5, 20]
settings.carvi.bags = [2, 4]
[markets.whole]
prices = "prices.csv"
[markets.part]
prices = "prices.csv"
assets = ["A0", "A1", "A2"]
"""
TRIALS = 2 * 2 * (2 * 3 + 1)
TABLES = ("results.csv", "verdict.csv", "overall.csv")


def sweep(folder, out, *options):
    command = [sys.executable, "-m", "ratiorl", "sweep", "study.toml", "--out", out, *options]
    pipes = {"stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=folder, start_new_session=True, **pipes)


def finished(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return output


def wait_for_trials(process, out):
    while len(done := list(Path(out).glob("trials/*.parquet"))) < 3:
        assert process.poll() is None
        time.sleep(0.01)
    return done


def tables(out):
    return [(out / name).read_text() for name in TABLES]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    random_market(2000).to_csv(folder / "prices.csv", index_label="date")
    (folder / "study.toml").write_text(STUDY)
    assert f"{TRIALS} run" in finished(sweep(folder, "serial", "--jobs", "1"))
    return folder


def test_a_trial_is_its_backtest_with_an_interval_widened_for_all_the_others(folder):
    strategies = {"carvi": rr.OmegaRL(bags=4), "blend": rr.Blend()}
    alone = rr.compare(random_market(2000), strategies, fee_bps=20, seed=1).verdict().iloc[0]
    verdict = pd.read_csv(folder / "serial/verdict.csv").set_index(["market", "variant", "seed"])
    among = verdict.loc["whole", "fee_bps=20, settings.carvi.bags=4", 1]
    assert len(verdict) == 24 and among.omega_diff == pytest.approx(alone.omega_diff)
    assert among.high - among.low > 1.15 * (alone.high - alone.low)


def test_a_killed_sweep_resumes_with_nothing_lost_or_repeated(folder):
    process = sweep(folder, "killed", "--jobs", "2")
    wait_for_trials(process, folder / "killed")
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    kept = len(list(folder.glob("killed/trials/*.parquet")))
    assert kept < TRIALS
    assert f"{TRIALS - kept} run, {kept} kept" in finished(sweep(folder, "killed"))
    assert tables(folder / "killed") == tables(folder / "serial")


def test_a_cluster_that_loses_a_worker_gives_the_same_tables(folder):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        victim = cluster.workers[0].pid
        process = sweep(folder, "cluster", "--cluster", cluster.scheduler_address)
        assert len(wait_for_trials(process, folder / "cluster")) < TRIALS
        os.kill(victim, signal.SIGKILL)
        finished(process)
    assert tables(folder / "cluster") == tables(folder / "serial")
