"""Every table by asset is matched to the prices by one rule."""

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.market.names import AssetNames
from tests.accounts import recent
from tests.markets import random_market

PRICES = recent(random_market(400, 4)).set_axis(["AA", "BRK-B", "CC", "DD"], axis=1)
SHARES = PRICES.div(PRICES.sum(axis=1), axis=0)
TABLES = {"members": SHARES > 0.2, "volumes": 1e5 * SHARES, "spreads": SHARES / 100}
RESPELT = {"BRK-B": "BRK.B", "CC": "cc"}


def test_a_signal_spelt_otherwise_gives_the_same_weights():
    def weights(scores):
        market = rr.Market(PRICES, signals={"score": scores})
        return rr.MeanRisk(scores="score").fit(market).weights(market)

    assert weights(SHARES.rename(columns=RESPELT)).equals(weights(SHARES))


@pytest.mark.parametrize("name", TABLES)
def test_the_other_tables_are_matched_too(name):
    market = rr.Market(PRICES, **{name: TABLES[name].rename(columns=RESPELT)})
    assert list(getattr(market, name)) == list(PRICES)


def test_an_index_spelt_otherwise_is_the_same_index():
    tables = [rr.Weights(x[::21]) for x in (SHARES, SHARES.rename(columns=RESPELT))]
    runs = [rr.compare(PRICES, {"x": rr.EqualWeight()}, benchmark=x, warmup=300) for x in tables]
    assert runs[0].benchmark_returns.equals(runs[1].benchmark_returns)
    risks = [rr.orders({"AA": 1}, PRICES, cash=1e6, benchmark=x).risk for x in tables]
    assert risks[0].after.tracking_error == risks[1].after.tracking_error


@pytest.mark.parametrize("name", ["CC.O", "CC US Equity", "NYSE:CC", "C-C"])
def test_a_name_that_only_resembles_an_asset_with_no_column_is_refused(name):
    odd, why = SHARES.rename(columns={"CC": name}), f"exchange's code.*{name} for CC"
    with pytest.raises(rr.InputError, match=f"the signal x: .*{why}"):
        rr.Market(PRICES, signals={"x": odd})
    for kind, table in TABLES.items():
        with pytest.raises(rr.InputError, match=f"the {kind}: .*{why}"):
            rr.Market(PRICES, **{kind: table.rename(columns={"CC": name})})
    with pytest.raises(rr.InputError, match=f"the benchmark's weights: .*{why}"):
        rr.compare(PRICES, {"x": rr.EqualWeight()}, benchmark=rr.Weights(odd), warmup=300)


def test_a_name_beside_the_assets_own_is_another_security():
    assert AssetNames(["BA", "KO"]).matched(["BA.L", "BA", "ZZ"]) == ["BA.L", "BA", "ZZ"]
    assert AssetNames(["BA", "BA.L"]).matched(["BA.L", "ZZ"]) == ["BA.L", "ZZ"]
    assert AssetNames(["BRK-B", "KO"]).matched(["BRK.A", "KO"]) == ["BRK.A", "KO"]


def test_what_is_ambiguous_is_refused():
    with pytest.raises(rr.InputError, match=r"Both BRK-B and BRK\.B mean BRK-B"):
        AssetNames(["BRK-B"]).matched(["BRK-B", "BRK.B"])
    with pytest.raises(rr.InputError, match="X/A for"):
        AssetNames(["X-A", "X.A"]).matched(["X/A"])


def test_a_file_of_assets_under_other_spellings_is_one_signal(tmp_path):
    def read(table):
        table.to_csv(tmp_path / "score.csv")
        return rr.read_signals(tmp_path / "score.csv", PRICES.columns)

    market = rr.Market(PRICES, signals=read(SHARES.rename(columns=str.lower)))
    np.testing.assert_allclose(market.signals["score"][list(PRICES)], SHARES)
    with pytest.raises(rr.InputError, match="AA US Equity for AA"):
        rr.Market(PRICES, signals=read(SHARES.add_suffix(" US Equity")))
    macro = pd.DataFrame({"aa": 1.0, "vix": 2.0}, PRICES.index)
    assert list(read(macro)) == ["aa", "vix"]


def test_volumes_spelt_otherwise_are_restated_as_the_prices_are(tmp_path):
    from ratiorl.io.source import Source

    days = pd.bdate_range("2024-01-02", periods=4, name="Date")
    bars = {"Symbol": "BRK-B", "Close": [100, 101, 51, 52], "Adj Close": [50, 50.5, 51, 52]}
    pd.DataFrame(bars, days).to_csv(tmp_path / "p.csv")
    pd.DataFrame({"BRK.B": 1000}, days).to_csv(tmp_path / "v.csv")
    source = Source(prices=str(tmp_path / "p.csv"), volumes=str(tmp_path / "v.csv"))
    assert source.load().market.volumes["BRK-B"].tolist() == [2000, 2000, 1000, 1000]
