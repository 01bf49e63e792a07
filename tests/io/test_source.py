import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ratiorl as rr
from ratiorl.cli.main import main
from ratiorl.io.config import Config, as_config
from ratiorl.io.source import Source
from ratiorl.io.store.policies import read_policy
from ratiorl.io.store.runs import read_settings
from ratiorl.market.odd_moves import likely_splits

FILES = {
    "A.csv": "Date,Close,Volume\n2024-03-14,1.5,500\n2024-03-15,1.6,0\n",
    "B.csv": "Date,Close,Volume\n2024-03-14,2.5,700\n2024-03-15,2.6,900\n",
    "macro.csv": "date,vix,cpi\n2024-03-14,14,-1\n2024-03-15,15,0\n",
    "x.csv": "date,A,B\n2024-03-14,1,-1\n2024-03-15,0,2\n",
    "members.csv": "asset,start,end\nA,2024-01-02,\nB,2024-01-02,2024-03-15\n",
    "spreads.csv": "date,A,B\n2024-03-14,0.1%,0.002\n",
    "index.csv": "Date,Close\n2024-03-14,100.5\n2024-03-15,101.5\n",
    "run.toml": """
        prices = ["A.csv", "B.csv"]
        volumes = ["A.csv", "B.csv"]
        signals = ["macro.csv", "score=x.csv"]
        delay = { cpi = "45d", score = 0 }
        members = "members.csv"
        spreads = "spreads.csv"
        benchmark = "index.csv"
    """,
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_config_fills_a_market_from_files_beside_it(folder):
    config = as_config(read_settings(folder / "run.toml"), "run.toml")
    inputs = config.load()
    market = inputs.market
    assert market.volumes.to_numpy().tolist() == [[500, 700], [0, 900]]
    assert market.spreads.to_numpy().tolist() == [[0.001, 0.002]]
    assert market.members.loc["2024-03-15"].tolist() == [True, False]
    assert market.signals["score"].to_numpy().tolist() == [[1, -1], [0, 2]]
    assert market.delay == {"vix": 1, "cpi": pd.Timedelta(days=45), "score": 0}
    assert config.terms(inputs)["benchmark"].iloc[:, 0].tolist() == [100.5, 101.5]
    assert {path.name for path in config.input_files()} == FILES.keys() - {"run.toml"}


def test_a_bare_delay_or_spread_holds_for_all(folder):
    tables = {"signals": str(folder / "macro.csv"), "delay": ("3", "cpi=2"), "spreads": "0.05%"}
    market = Source(prices=str(folder / "A.csv"), **tables).load().market
    assert market.delay == {"vix": 3, "cpi": 2}
    assert market.spreads.to_numpy().tolist() == [[0.0005]]


def test_a_benchmark_may_be_a_column_that_assets_leaves_out(folder):
    prices = (str(folder / "A.csv"), str(folder / "B.csv"))
    inputs = Config(prices=prices, assets=("A",), benchmark="B").load()
    assert (list(inputs.prices), list(inputs.benchmark)) == (["A"], ["B"])


def test_a_benchmark_in_another_currency_is_refused(folder):
    (folder / "A.csv").write_text("Date,Close\n2024-03-14,$1\n2024-03-15,$2\n")
    (folder / "B.csv").write_text("Date,Close\n2024-03-14,€1\n2024-03-15,€2\n", "utf-8")
    with pytest.raises(rr.InputError, match=r"benchmark.* in EUR"):
        Config(prices=str(folder / "A.csv"), benchmark=str(folder / "B.csv")).load()


def test_a_policy_is_fitted_on_the_tables_that_the_flags_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for asset, prices in rr.sample_prices().iloc[-300:, :3].items():
        prices.to_csv(f"{asset}.csv")
    (tmp_path / "members.csv").write_text("asset,start,end\nAAPL,2000-01-03,\n")
    words = "fit --prices AAPL.csv AMD.csv BAC.csv --members members.csv --strategy equal-weight"
    result = CliRunner().invoke(main, [*words.split(), "--out", "policy.json"])
    assert result.exit_code == 0, result.output
    fitted = read_policy(tmp_path / "policy.json")[0]
    assert (fitted.assets, tuple(fitted.tables)) == (("AAPL", "AMD", "BAC"), ("members",))


@pytest.mark.parametrize(("heading", "doubted"), [("Close", 1), ("Adj Close", 0)])
def test_a_halving_of_adjusted_prices_is_no_split(heading, doubted):
    dates = pd.bdate_range("2024-01-01", periods=40, name="Date")
    frame = pd.DataFrame({heading: np.repeat([100.5, 50.25], 20)}, dates)
    assert len(likely_splits(rr.read_prices(frame))) == doubted


def test_a_backtest_refuses_volumes_and_mixed_currencies_as_assets():
    prices = rr.sample_prices().iloc[-300:, :2]
    volumes = np.random.default_rng(0).lognormal(13, 0.4, 300).round()
    mixed = rr.read_prices(prices.set_axis(["A (USD)", "B (JPY)"], axis=1))
    for table, said in [(prices.assign(X=volumes), "volumes"), (mixed, "different currencies")]:
        with pytest.raises(rr.InputError, match=said):
            rr.compare(table, {"even": rr.EqualWeight()}, warmup=100)
