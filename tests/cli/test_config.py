import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ratiorl as rr
from ratiorl.cli.backtest import command
from ratiorl.cli.main import main
from ratiorl.io.config import Config, read_toml
from tests.markets import random_market

PRICES = random_market(420, 3)
TARGETS = pd.DataFrame({"A0": 0.7, "A1": 0.6, "A2": -0.3}, PRICES.index[::10])
FLOWS = pd.Series({pd.Timestamp("2001-03-14"): -2e5}, name="amount")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = {"prices": PRICES, "targets": TARGETS, "volumes": 500 * PRICES, "flows": FLOWS}
    tables |= {
        "index": PRICES.mean(axis=1).rename("IDX"),
        "rf": (0 * PRICES.A0 + 1e-4).rename("rf"),
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index_label="date")


def run(line, code=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_every_config_key_is_a_flag():
    flags = {param.name for param in command.params}
    assert {each.name for each in fields(Config)} - flags == {"assets", "mandate", "settings"}


def test_flags_a_config_and_the_api_give_one_result():
    terms = {"min_weight": -0.4, "max_leverage": 1.6, "capital": 1e6, "deposit": 1e4, "band": 0.01}
    terms |= {"borrow_bps": 200, "max_tracking_error": 0.09, "warmup": 270, "rebalance": "weekly"}
    files = {"prices": "prices.csv", "weights": "targets.csv", "volumes": "volumes.csv"}
    files |= {"flows": "flows.csv", "benchmark": "index.csv", "mix": "A0=0.5,A2=0.5"}
    settings = terms | files | {"spreads": 0.001, "strategies": "equal-weight"}
    run(
        "backtest --out flags "
        + " ".join(f"--{k.replace('_', '-')}={v}" for k, v in settings.items())
    )
    Path("c.toml").write_text("\n".join(f"{k} = {json.dumps(v)}" for k, v in settings.items()))
    run("backtest --config c.toml --out config")

    strategies = {"weights": rr.Weights(TARGETS), "fixed-mix": rr.FixedMix({"A0": 0.5, "A2": 0.5})}
    market = rr.Market(PRICES, volumes=500 * PRICES, spreads=0.001)
    result = rr.compare(market, strategies, flows=FLOWS, benchmark=PRICES.mean(axis=1), **terms)
    for out in ("flags", "config"):
        written = pd.read_csv(f"{out}/returns.csv")[list(strategies)]
        np.testing.assert_allclose(written, result.returns, atol=1e-12)


def test_a_repeated_run_names_each_input_that_has_changed():
    line = "backtest --prices prices.csv --risk-free rf.csv --benchmark index.csv --warmup 400"
    run(f"{line} --strategies equal-weight --out first")
    assert "differ" not in run("backtest --config first/run.json")
    (0 * PRICES.A0 + 2e-4).rename("rf").to_csv("rf.csv", index_label="date")
    assert "recorded: risk-free rate." in run("backtest --config first/run.json")


def test_a_mix_in_a_config_may_be_a_table_and_fit_takes_it():
    Path("c.toml").write_text('prices = "prices.csv"\nmix = { A0 = 0.6, A1 = 0.4 }')
    run("fit --config c.toml --out policy.json")
    assert rr.load("policy.json").weights(PRICES).tolist() == [0.6, 0.4, 0]


def test_keys_nested_absurdly_deep_are_refused():
    Path("c.toml").write_text(".".join(["settings"] * 400) + " = 1")
    assert "nests its keys" in run("backtest --config c.toml", 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_may_be_as_notepad_or_powershell_saves_it(encoding):
    Path("c.toml").write_bytes('title = "Société"\r\nlag = 2\r\n'.encode(encoding))
    assert read_toml(Path("c.toml")) == {"title": "Société", "lag": 2}


@pytest.mark.parametrize(
    ("text", "remedy"),
    [('title = "Société"', "not UTF-8. Save it"), (r'prices = "C:\Users\p.csv"', "write / for")],
)
def test_a_config_with_a_windows_habit_gets_its_remedy(text, remedy):
    Path("c.toml").write_text(text, "cp1252")
    assert remedy in run("backtest --config c.toml", 1)
