"""An enhanced index fund, from scores to orders, by every way in."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ratiorl as rr
from ratiorl.cli.main import main
from ratiorl.io.config import as_config
from tests.accounts import recent
from tests.markets import random_market

PRICES = recent(random_market(700, 24)).rename_axis("date")
SCORES = (PRICES / PRICES.shift(60)).dropna()
INDEX = PRICES.div(PRICES.sum(axis=1), axis=0)[::21]
SECTORS = pd.Series([f"S{i % 4}" for i in range(24)], PRICES.columns.rename("asset"), name="sector")
LIMITS = {"max_tracking_error": 0.02, "max_active": 0.03, "max_active_sector": 0.02}
DATA = ["--prices", "prices.csv", "--signals", "score.csv", "--benchmark-weights", "index.csv"]
CONFIG = """
prices = ["prices.csv"]
signals = ["score.csv"]
benchmark_weights = "index.csv"
strategies = ["mean-risk"]
scores = "score"
ic = 0.08
warmup = 600
[mandate]
sectors = "sectors.csv"
"""


def run(*words):
    result = CliRunner().invoke(main, list(words), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {
        "prices": PRICES,
        "score": SCORES,
        "index": INDEX,
        "sectors": SECTORS,
    }.items():
        table.to_csv(f"{name}.csv")
    Path("fund.toml").write_text(CONFIG + "".join(f"{k} = {x}\n" for k, x in LIMITS.items()))


def test_the_api_a_config_and_flags_give_the_same_orders_inside_the_mandate():
    market = rr.Market(PRICES, signals={"score": SCORES})
    context = rr.Context(benchmark=rr.Weights(INDEX), mandate=rr.Mandate(sectors=SECTORS, **LIMITS))
    fitted = rr.MeanRisk(scores="score", ic=0.08).fit(market, context)
    ours = rr.orders(fitted, market, cash=1e7)

    index = INDEX.iloc[-1] * PRICES.iloc[-1] / PRICES.loc[INDEX.index[-1]]
    active = ours.weights.after - index / index.sum()
    assert 0.01 < active.abs().max() < 0.0301 and active.groupby(SECTORS).sum().abs().max() < 0.0201
    assert ours.risk.after.tracking_error == pytest.approx(0.02, abs=1e-4)
    assert np.corrcoef(active, SCORES.iloc[-2])[0, 1] > 0.6

    flags = [word for k, x in LIMITS.items() for word in (f"--{k.replace('_', '-')}", str(x))]
    flags += [*DATA, "--scores", "score", "--ic", "0.08", "--sectors", "sectors.csv"]
    for options in (["--config", "fund.toml"], flags):
        run("fit", *options, "--out", "fund.json")
        run("orders", "fund.json", *DATA, "--cash", "1e7", "--out", "orders.csv")
        assert pd.read_csv("orders.csv").shares.tolist() == ours.table.shares.tolist()


def test_the_report_shows_the_risk_of_the_last_holdings():
    run("backtest", "--config", "fund.toml", "--out", "run")
    held = pd.read_csv("run/holdings.csv")[PRICES.columns].iloc[-1]
    found = rr.risk(held, PRICES, rr.Weights(INDEX))
    page = Path("run/report.html").read_text()
    assert all(line in page for line in found.lines() if "tracking" not in line)
    # The report knows the strategy's own bets, which rr.risk has to guess.
    shown = re.search(r"the tracking error is ([\d.]+)% a year and beta is ([\d.]+\d)", page)
    assert float(shown[1]) / 100 == pytest.approx(found.tracking_error, rel=0.15)
    assert float(shown[2]) == pytest.approx(found.beta, abs=0.01) and "By sector" in page


@pytest.mark.parametrize("given", ["A0=8%,A1 over A2=0.02", "views.csv", None])
def test_views_come_as_text_a_file_or_a_table(given):
    Path("views.csv").write_text("symbol,expected return\nA0,8%\nA1 over A2,0.02\n")
    views = {"A0": 0.08, "A1 over A2": 0.02}
    config = as_config({"expected": given or views, "confidence": 0.5}, "test")
    assert config.build_strategies()["mean-risk"] == rr.MeanRisk(views, confidence=0.5)


def test_the_funds_config_serves_the_signal_report_and_the_information_ratio():
    assert "score by asset" in run("signals", "--config", "fund.toml", "--no-built-in")
    output = run("backtest", "--config", "fund.toml", "--verdict", "information_ratio")
    assert "Mean-risk's information ratio" in output and "Note: index.csv gave numbers" in output


@pytest.mark.parametrize("name", ["score.csv", "index.csv"])
def test_a_file_of_todays_values_is_told_to_add_their_date(name):
    INDEX.iloc[-1].rename_axis("Ticker").rename("Value").to_csv(name)
    result = CliRunner().invoke(main, ["fit", "--config", "fund.toml", "--out", "fund.json"])
    assert result.exit_code == 1 and "Add a column Date" in result.output


def test_fit_says_what_a_learner_learned():
    output = run("fit", "--prices", "prices.csv", "--out", "policy.json")
    words = rr.load("policy.json").learned.in_words()
    assert words and all(sentence in output for sentence in words)
