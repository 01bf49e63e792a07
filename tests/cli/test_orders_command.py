import os
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import ratiorl as rr
from ratiorl.cli.main import main
from ratiorl.optimise.decision import Decision
from ratiorl.strategies.protocol import Fitted
from tests.accounts import recent
from tests.markets import random_market

PRICES = recent(random_market(600, 3))
ORDERS = "orders policy.json --prices prices --holdings h.csv"


def run(line, exit_code=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False, color=True)
    assert result.exit_code == exit_code, result.output
    return result.output


@pytest.fixture(autouse=True)
def account(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("prices").mkdir()
    PRICES.to_csv("prices/all.csv", index_label="date")
    Path("h.csv").write_text("Symbol,Quantity\nA0,900\nA1,50\nCash,250\n")
    run("fit --prices prices --strategy equal-weight --out policy.json")


def test_the_commands_give_the_orders_that_python_gives():
    run("fit --prices prices --strategy caac --out policy.json")
    Path("h.csv").write_text('Symbol,Name,Quantity\nA0,First,"1,200"\nZZZ,Other,5\n')
    assert "not counted or sold: ZZZ" in run(f"{ORDERS} --cash 1000 --out o.csv")
    expected = rr.orders(rr.OmegaRL(rr.CAAC()).fit(PRICES), PRICES, {"A0": 1200}, 1000)
    pd.testing.assert_frame_equal(pd.read_csv("o.csv"), expected.table, check_dtype=False)
    assert "--prices" in run("orders policy.json --cash 1000", 1)


def test_a_withdrawal_is_raised_from_the_brokers_cash_and_one_sale_with_its_reason():
    output = run(f"{ORDERS} --withdraw 1,250 --fractional --out o.csv")
    assert "withdrawn 1,250.00; cash left 0.00" in output and "Raises the withdrawal" in output
    table = pd.read_csv("o.csv")
    assert table.columns.tolist() == ["asset", "shares", "price", "value"]
    assert table.value.tolist() == pytest.approx([-1000 / 0.999], abs=1e-3)


def test_old_prices_write_no_orders_until_confirmed():
    line = f"{ORDERS} --end {PRICES.index[-30]:%Y-%m-%d} --out o.csv"
    assert "--confirm-prices" in run(line, 1) and not Path("o.csv").exists()
    assert "Confirmed by you" in run(f"{line} --confirm-prices") and Path("o.csv").exists()


@pytest.mark.parametrize(
    "line",
    [
        f"{ORDERS} --out prices/all.csv",
        f"{ORDERS} --out prices/new.csv",
        f"{ORDERS} --out h.csv",
        f"{ORDERS} --out policy.json",
        "fit --prices prices --strategy equal-weight --out prices/all.csv",
        "backtest --prices prices --strategies equal-weight --warmup 500 --out prices",
    ],
)
def test_no_command_writes_over_its_inputs(line):
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert "Choose another --out" in run(line, 1)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_benchmark_that_has_run_out_is_asked_for_and_taken():
    PRICES.mean(axis=1).rename("index").to_csv("new.csv", index_label="date")
    PRICES.mean(axis=1).rename("index")[:-40].to_csv("old.csv", index_label="date")
    terms = f"--benchmark old.csv --threshold benchmark --end {PRICES.index[-41]:%Y-%m-%d}"
    run(f"fit --prices prices --strategy max-omega {terms} --out policy.json")
    assert "--benchmark" in run(ORDERS, 1)
    assert "reason" in run(f"{ORDERS} --benchmark new.csv")


@pytest.mark.parametrize(
    ("row", "exit_code"), [("B\x1b]0;x\x07,5", 0), ("B\x1b[2J,many", 1), ("Cash\x1b,1", 0)]
)
def test_escape_codes_in_names_do_not_reach_the_terminal(row, exit_code):
    Path("h.csv").write_text(f"Symbol,Quantity\nA0,900\n{row}\n")
    assert "\x1b" not in run(ORDERS, exit_code) + run(f"{ORDERS} --cash '\x1b[2J' x\x1b", 2)


def test_escape_codes_in_a_price_files_names_do_not_reach_the_terminal():
    PRICES.rename(columns={"A0": "A\x1b]0;x\x07"}).to_csv("odd.csv", index_label="date")
    assert run("prices odd.csv").startswith('date,"A ]0;x ",A1')


def test_help_survives_a_pipe_in_a_windows_code_page():
    code = (
        "from ratiorl.cli.main import COMMANDS, main\nimport sys\n"
        "for name in COMMANDS: main([name, '--help'], standalone_mode=False)\n"
        "print('ρ'); assert 'pandas' not in sys.modules"
    )
    env = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(Path(__file__).parents[2])}
    output = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, check=True)
    assert output.stdout.decode("cp1252").strip().endswith(r"\u03c1")


def test_a_policy_asks_for_its_signal_by_name():
    PRICES.A0.pct_change(5, fill_method=None).rename("fear").to_csv("fear.csv", index_label="date")
    market = rr.Market(PRICES, signals={"fear": PRICES.A0.pct_change(5, fill_method=None)})
    strategy = rr.OmegaRL(regimes=rr.Regimes(["fear"]))
    rr.save(strategy.fit(market), "policy.json")
    assert "The signal fear is needed" in run(ORDERS, 1)
    run(f"{ORDERS} --signals fear.csv --out o.csv")
    expected = rr.orders(rr.load("policy.json"), market, rr.read_holdings("h.csv")).table
    pd.testing.assert_frame_equal(pd.read_csv("o.csv"), expected, check_dtype=False)


def test_an_account_that_stays_in_cash_prints_no_empty_table(monkeypatch):
    monkeypatch.setattr(Fitted, "decide", lambda self, history, held: Decision(held * 0))
    output = run("orders policy.json --prices prices --cash 1000")
    assert "There are no orders." in output and "Empty" not in output
