import multiprocessing
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import ratiorl as rr
from ratiorl.cli.main import main
from ratiorl.io.store.trial_folder import TrialFolder
from ratiorl.io.study import read_study
from ratiorl.studies.sweep import batches, run_study
from tests.markets import random_market

STUDY = """
strategies = ["carvi", "equal-weight"]
seeds = [0, 1]
[grid]
fee_bps = [5, 20]
settings.carvi.bags = [2, 4]
[markets.whole]
prices = "prices.csv"
[markets.part]
prices = "prices.csv"
assets = ["A0", "A1", "A2"]
"""
TRIALS = 2 * 2 * (2 * 2 + 1)
SMALL = 'prices = "prices.csv"\nstrategies = ["equal-weight", "buy-and-hold"]\n'
PRICES = random_market(1400)


def sweep(folder, study, out, *options, exit_code=0):
    (folder / f"{out}.toml").write_text(study)
    words = ["sweep", folder / f"{out}.toml", "--out", folder / out, *(options or ["--jobs", 1])]
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def tables(out):
    return [(out / f"{name}.csv").read_text() for name in ("results", "verdict", "overall")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    PRICES.to_csv(folder / "prices.csv", index_label="date")
    assert f"{TRIALS} run" in sweep(folder, STUDY, "serial")
    return folder


def test_a_trial_is_its_backtest_with_an_interval_widened_for_all_the_others(folder):
    strategies = {"carvi": rr.OmegaRL(bags=4), "equal-weight": rr.EqualWeight()}
    alone = rr.compare(PRICES, strategies, fee_bps=20, seed=1).verdict().iloc[0]
    verdict = pd.read_csv(folder / "serial/verdict.csv").set_index(["market", "variant", "seed"])
    among = verdict.loc["whole", "fee_bps=20, settings.carvi.bags=4", 1]
    assert len(verdict) == 16 and among.omega_diff == pytest.approx(alone.omega_diff)
    assert among.high - among.low > 1.1 * (alone.high - alone.low)


def test_a_killed_sweep_resumes_with_nothing_lost_or_repeated(folder):
    command = [sys.executable, "-m", "ratiorl", "sweep", "serial.toml", "--out", "killed"]
    process = subprocess.Popen([*command, "--jobs", "2"], cwd=folder)
    while not list(folder.glob("killed/trials/*.parquet")):
        assert process.poll() is None
        time.sleep(0.002)
    for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()
    kept = len(list(folder.glob("killed/trials/*.parquet")))
    assert f"{TRIALS - kept} run, {kept} kept" in sweep(folder, STUDY, "killed")
    assert kept < TRIALS and tables(folder / "killed") == tables(folder / "serial")


def local_cluster(workers):
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "processes": False, "dashboard_address": None}
    return distributed.LocalCluster(n_workers=workers, host="127.0.0.1", protocol="tcp", **options)


def test_a_cluster_that_loses_a_worker_gives_the_same_tables(folder):
    study, store = read_study(folder / "serial.toml"), TrialFolder(folder / "cluster/trials")
    with local_cluster(2) as cluster:

        def lose_a_worker(stage, done, total):
            if done == 1:
                cluster.sync(cluster.workers[0].close)

        assert run_study(study, store, None, cluster.scheduler_address, lose_a_worker).ran == TRIALS
    assert "0 run" in sweep(folder, STUDY, "cluster")
    assert tables(folder / "cluster") == tables(folder / "serial")


def test_a_cluster_of_one_thread_does_the_work(folder):
    with local_cluster(1) as cluster:
        sweep(folder, SMALL, "one", "--cluster", cluster.scheduler_address)
        assert cluster.workers[0].state.executed_count == 2


def test_a_damaged_trial_or_one_of_other_code_is_run_again(folder, monkeypatch):
    sweep(folder, SMALL, "damaged")
    before, file = tables(folder / "damaged"), next(folder.glob("damaged/trials/*"))
    content = bytearray(file.read_bytes())
    content[1000] ^= 1
    file.write_bytes(content)
    assert "1 run, 1 kept" in sweep(folder, SMALL, "damaged")
    assert "0 run, 2 kept" in sweep(folder, SMALL, "damaged")
    assert tables(folder / "damaged") == before
    monkeypatch.setattr("ratiorl.io.study.code_digest", lambda: "edited")
    assert "2 run, 0 kept" in sweep(folder, SMALL, "damaged")


def test_the_codes_fingerprint_follows_its_source(tmp_path, monkeypatch):
    from ratiorl.studies import trials

    (tmp_path / "backtest").mkdir()
    monkeypatch.setattr(trials, "__file__", str(tmp_path / "backtest/trials.py"))
    found = set()
    for fee in ("1", "2", "1"):
        (tmp_path / "fees.py").write_text(f"FEE = {fee}")
        found.add(trials.code_digest.__wrapped__())
    assert len(found) == 2


def test_spikes_are_named_and_a_split_that_matters_stops_the_sweep(folder):
    prices = PRICES.copy()
    prices.iloc[1200, 0] /= 100
    prices.iloc[:1300, 1] *= 4
    prices.to_csv(folder / "odd.csv", index_label="date")
    study = SMALL + '[markets.odd]\nprices = "odd.csv"\n'
    assert "On odd: A1 on" in sweep(folder, study, "odd", exit_code=1)
    output = sweep(folder, study + 'splits = "adjust"', "odd")
    assert f"On odd, A0 on {prices.index[1200]:%Y-%m-%d}: spike" in output
    true = rr.compare(PRICES, {"equal": rr.EqualWeight()}).summary().growth_rate.iloc[0]
    found = pd.read_csv(folder / "odd/results.csv").growth_rate[0]
    assert found == pytest.approx(true, abs=1e-4)


def test_trials_on_one_market_stay_together_while_all_workers_are_busy(folder):
    trials = list(read_study(folder / "serial.toml").trials.values())
    assert [len(batch) for batch in batches(trials, 1)] == [10, 10]
    shared = batches(trials, 4)
    assert len(shared) == 8 and all(len({x.market_name for x in batch}) == 1 for batch in shared)


@pytest.mark.parametrize("key", [".".join("a" * 900), '"' + ".".join("a" * 1500) + '"'])
def test_deeply_nested_keys_are_refused(folder, key):
    assert "nests its keys" in sweep(folder, f"[grid]\n{key} = [1]", "deep", exit_code=1)


def test_the_tables_never_replace_a_markets_prices(folder):
    (folder / "clash").mkdir()
    PRICES.to_csv(folder / "clash/results.csv", index_label="date")
    study = SMALL.replace("prices.csv", "clash/results.csv")
    assert "is an input" in sweep(folder, study, "clash", exit_code=1)
    assert [file.name for file in folder.glob("clash/*")] == ["results.csv"]


def test_each_market_may_have_its_own_tables_and_rate(folder):
    (folder / "members.csv").write_text("asset,start,end\nA0,1999-01-01,\nA1,1999-01-01,\n")
    markets = '[markets.all]\n[markets.index]\nmembers = "members.csv"\nrisk_free = 0.05\n'
    sweep(folder, SMALL + markets, "own")
    found = pd.read_csv(folder / "own/results.csv").groupby("market").omega.first()
    for name, prices, rate in [("all", PRICES, None), ("index", PRICES[["A0", "A1"]], 0.05)]:
        alone = rr.compare(prices, {"equal": rr.EqualWeight()}, risk_free=rate)
        assert found[name] == pytest.approx(alone.summary().omega.iloc[0])


@pytest.mark.parametrize("options", [{}, {"benchmark": "A0"}])
def test_one_backtest_with_no_learner_gets_that_backtests_tables(folder, options):
    sweep(folder, SMALL + "".join(f'{key} = "{x}"' for key, x in options.items()), "alone")
    strategies = {"equal-weight": rr.EqualWeight(), "buy-and-hold": rr.BuyAndHold()}
    alone = rr.compare(PRICES, strategies, **options)
    for name, table in [("verdict", alone.verdict()), ("results", alone.summary().reset_index())]:
        found = pd.read_csv(folder / f"alone/{name}.csv")[table.columns]
        pd.testing.assert_frame_equal(found, table, check_dtype=False)


@pytest.mark.parametrize("start", ["default", "spawn"])
def test_two_cores_give_the_tables_of_one_and_leave_no_process(folder, monkeypatch, start):
    if start == "spawn":  # as on Windows
        monkeypatch.setattr("ratiorl.studies.sweep.can_fork", lambda: False)
    sweep(folder, SMALL, "alone")
    before = multiprocessing.active_children()
    sweep(folder, SMALL, start, "--jobs", 2)
    assert tables(folder / start) == tables(folder / "alone")
    assert multiprocessing.active_children() == before


def test_a_ruined_trial_has_no_omega_and_no_gap(folder):
    prices = PRICES.copy()
    prices.iloc[1200:, 0] *= 1.6 ** np.arange(201).clip(max=6)
    prices.to_csv(folder / "soaring.csv", index_label="date")
    study = 'prices = "soaring.csv"\nstrategies = ["equal-weight", "buy-and-hold"]\nsplits = "real"'
    study += "\nmix = { A0 = -0.5, A1 = 1.5 }\nmin_weight = -1\nmax_leverage = 2"
    sweep(folder, study, "ruin")
    for name in ("verdict", "overall"):
        table = pd.read_csv(folder / f"ruin/{name}.csv")
        ruined = (table.strategy == "fixed-mix").tolist()
        for column in ("omega_diff", "p_value"):
            assert table[column].isna().tolist() == ruined == [True, True, False]
        assert table.edge_ratio[:2].isna().all()
