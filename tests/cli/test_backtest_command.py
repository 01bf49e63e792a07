import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import ratiorl as rr
from ratiorl.cli.main import main
from ratiorl.cli.options import STRATEGY_NAMES
from ratiorl.strategies.catalogue import STRATEGIES
from tests.markets import ragged_market, random_market


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_market().to_csv("prices.csv", index_label="date")


def run(line, code=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_the_default_command_writes_every_file():
    output = run("backtest")
    assert "survivors only" in output and "CARVI's Omega is" in output
    page = Path("ratiorl-backtest/report.html").read_text()
    assert "survivors only" in page and page.count("<svg") == 12
    assert not re.findall(r'(?:src|href)="(?!data:|#)', page)
    returns = pd.read_csv("ratiorl-backtest/returns.csv")
    assert ",".join(returns) == "date,carvi,caac,neutral,max-omega,max-sharpe,equal-weight,blend"
    assert len(pd.read_csv("ratiorl-backtest/verdict.csv")) == 10
    assert len(pd.read_csv("ratiorl-backtest/weights.csv")) == 7 * 348


def test_run_json_repeats_the_run_and_nothing_is_replaced_unasked():
    run("backtest --prices prices.csv --strategies caac,fixed-mix --mix A0=0.6,A1=0.4 --seed 3")
    assert "differ" not in run("backtest --config ratiorl-backtest/run.json")
    for name in ("returns.csv", "summary.csv", "weights.csv", "run.json", "report.html"):
        assert (
            Path("ratiorl-backtest", name).read_text()
            == Path("ratiorl-backtest-2", name).read_text()
        )
    random_market(seed=1).to_csv("prices.csv", index_label="date")
    assert "These prices differ" in run("backtest --config ratiorl-backtest/run.json")


def test_flags_override_the_config_whose_paths_are_its_own():
    Path("configs").mkdir()
    Path("configs/c.toml").write_text(
        'prices = "../prices.csv"\nstrategies = ["blend"]\nfee_bps = 50\nstart = 2004-06-15\n'
        "[mandate]\nmax_weight = {A0 = 0.01}"
    )
    run("backtest --config configs/c.toml --fee-bps 0 --out o")
    terms = {"fee_bps": 0, "start": "2004-06-15", "mandate": rr.Mandate(max_weight={"A0": 0.01})}
    expected = rr.compare(random_market(), {"blend": rr.Blend()}, **terms).returns.blend
    assert pd.read_csv("o/returns.csv").blend.to_numpy() == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("fee = 1", "Unknown key fee"),
        ("[mandate]\nturnover = 1", "turnover"),
        ("[settings.carvi]\nbag = 1", "no setting 'bag'"),
        ("[settings.carvy]\nbags = 1", "carvy"),
        ("[settings.carvi.learner]\nepsilon = 7", "epsilon"),
        ('lag = "one"', "lag"),
        ("lag = ", "not valid TOML"),
        ("max_weight = 0.01", "cannot all be met"),
        ('strategies = ["fixed-mix"]', "--mix"),
    ],
)
def test_a_bad_config_is_named(config, message):
    Path("c.toml").write_text(config)
    assert message in run("backtest --config c.toml", 1)
    assert not Path("ratiorl-backtest").exists()


def test_ragged_prices_and_awkward_names_reach_the_report_as_text():
    prices = ragged_market().rename(columns={"A0": "=1+1", "A1": "$x^$", "A2": "<script>"})
    prices.to_csv("ragged.csv", index_label="date")
    run("audit --prices ragged.csv --strategies carvi,blend --out o")
    page = Path("o/report.html").read_text()
    for words in ("late listing", "delisted", "prices resume", "gaps", "cost 30%", "Look-ahead"):
        assert words in page
    assert "<script>" not in page and "&lt;script&gt;" in page and "$x^$" in page
    assert ",'=1+1," in Path("o/weights.csv").read_text()


def test_a_title_a_benchmark_and_a_workbook():
    line = "backtest --prices prices.csv --strategies blend --benchmark A0=0.6,A1=0.4 --out o"
    output = run(f"{line} --title Growth&Co --excel")
    assert "Tracking error" in output and "the benchmark's" in output
    assert "<h1>Growth&amp;Co</h1>" in Path("o/report.html").read_text()
    assert pd.read_excel("o/report.xlsx", engine="calamine").strategy.tolist() == [
        "blend",
        "benchmark",
    ]


def test_a_failed_strategy_leaves_the_others_results():
    line = "backtest --prices prices.csv --warmup 30 --strategies carvi,blend --out o"
    assert "carvi failed on 2000-02-29" in run(line, 1)
    assert pd.read_csv("o/summary.csv").strategy.tolist() == ["blend"]


def test_inputs_are_never_overwritten():
    Path("prices.csv").rename("weights.csv")
    assert "is an input" in run("backtest --prices weights.csv --strategies blend --out .", 1)
    assert "is an input" in run("fit --prices weights.csv --out weights.csv", 1)


def test_help_lists_every_strategy_and_imports_no_numerics():
    assert STRATEGY_NAMES.split(", ") == list(STRATEGIES)
    script = (
        "import sys; from ratiorl.cli.main import main; main(['--help'], standalone_mode=False);"
        "assert 'numpy' not in sys.modules"
    )
    assert b"backtest" in subprocess.check_output([sys.executable, "-c", script])


def test_fit_takes_the_strategy_that_the_config_tested():
    Path("c.toml").write_text('strategies = ["min-variance"]')
    run("fit --config c.toml --max-weight 25% --out p.json")
    assert (rr.load("p.json").strategy, rr.load("p.json").context.max_weight) == (
        rr.MinVariance(),
        0.25,
    )
    Path("c.toml").write_text('strategies = ["caac", "blend"]')
    assert "--strategy" in run("fit --config c.toml --out p.json", 1)


def test_strategies_may_be_parted_by_spaces():
    run("backtest --strategies blend equal-weight,risk-parity --prices prices.csv --out o")
    assert len(pd.read_csv("o/summary.csv")) == 3


def test_a_tilde_that_the_shell_left_is_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    run("fit --prices prices.csv --strategy blend --out=~/policy.json")
    run("orders ~/policy.json --prices prices.csv --cash 9000 --confirm-prices --out=~/orders.csv")
    assert sorted(path.name for path in Path("home").iterdir()) == ["orders.csv", "policy.json"]
    assert not Path("~").exists()


def test_running_out_of_memory_gives_a_remedy_and_no_traceback(tmp_path, monkeypatch):
    monkeypatch.setattr("ratiorl.backtest.compare.prepare", lambda *_, **__: bytearray(2**62))
    result = CliRunner().invoke(main, ["backtest", "--out", str(tmp_path)], catch_exceptions=False)
    assert result.exit_code == 1 and "The memory ran out" in result.output


def test_a_users_own_holdings_stop_the_run_before_it_starts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("holdings.csv").write_text("asset,quantity\nKO,3\n")
    result = CliRunner().invoke(main, ["backtest", "--out", "."], catch_exceptions=False)
    assert result.exit_code == 1 and "has holdings.csv, which" in result.output
    assert "carvi" not in result.output and not Path("run.json").exists()
