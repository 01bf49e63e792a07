"""Converting currencies, and tables that give the same orders once saved or joined."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ratiorl as rr
from ratiorl.cli.main import main
from ratiorl.io.source import Source
from tests.accounts import flat

LOCAL = flat(**{"VOD.L": 250.0, "SAP.DE": 100.0, "AAPL": 50.0})
FX = flat(GBP=1.2, EUR=1.25).assign(EUR=np.linspace(1, 1.25, 30))
CODES = {".L": "GBp", "SAP.DE": "EUR"}


def run(*words):
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.stdout


def test_returns_include_the_currencys_move():
    market = rr.Market(LOCAL, currencies=CODES, fx=FX, currency="usd")
    result = rr.compare(market, {"s": rr.FixedMix({"SAP.DE": 1})}, warmup=0, lag=0, fee_bps=0)
    assert result.value.s.iloc[-1] == pytest.approx(1.25)


def test_orders_are_sized_in_the_base_currency_and_show_the_local_price():
    market = rr.Market(LOCAL, currencies=CODES, fx=FX, currency="USD")
    fitted = rr.EqualWeight().fit(market, rr.Context(fee_bps=0))
    table = rr.orders(fitted, market, cash=9000, fractional=True).table.set_index("asset")
    assert table.shares.to_dict() == pytest.approx({"VOD.L": 1000, "SAP.DE": 24, "AAPL": 60})
    assert table.local_price.to_dict() == {"VOD.L": 250, "SAP.DE": 100, "AAPL": 50}
    assert table.currency["VOD.L"] == "GBp"


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({}, "By their names.*VOD.L in GBP"),
        ({"currency": "USD"}, "not in USD"),
        ({"currencies": CODES}, "different currencies"),
        ({"currencies": CODES, "currency": "USD"}, "needs exchange rates"),
        ({"currencies": CODES, "currency": "USD", "fx": FX[["GBP"]]}, "no column EUR"),
        ({"currencies": CODES, "currency": "USD", "fx": FX[:10]}, "no rate for GBP"),
        ({"currencies": CODES, "currency": "EUR", "fx": FX}, "column EUR is not 1"),
        ({"currencies": {"BP.L": "GBp"}}, "names BP.L"),
    ],
)
def test_a_run_stops_until_the_currencies_are_settled(terms, message):
    with pytest.raises(rr.InputError, match=message):
        rr.compare(rr.Market(LOCAL, **terms), {"s": rr.EqualWeight()}, warmup=2)


def test_orders_ask_whether_london_prices_are_in_pence():
    fitted = rr.EqualWeight().fit(prices := LOCAL[["VOD.L"]], rr.Context(fee_bps=0))
    with pytest.raises(rr.InputError, match="may be priced in GBp"):
        rr.orders(fitted, prices, cash=1000)
    assert rr.orders(fitted, rr.Market(prices, currencies="GBp"), cash=1000).table.shares[0] == 400


def test_converted_prices_give_the_same_orders_once_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOCAL.to_csv("local.csv")
    FX.to_csv("fx.csv")
    (tmp_path / "codes.csv").write_text("Ticker;Currency\nVOD.L;GBp\nSAP.DE;eur\nOTHER;JPY\n")
    convert = ["--currencies", "codes.csv", "--fx", "fx.csv", "--currency", "USD"]
    (tmp_path / "saved.csv").write_text(run("prices", "local.csv", *convert))
    run("fit", "--strategy", "equal-weight", "--prices", "local.csv", *convert, "--out", "p.json")
    run("orders", "p.json", "--prices", "local.csv", *convert, "--cash", 9000, "--out", "a.csv")
    run("orders", "p.json", "--prices", "saved.csv", "--cash", 9000, "--out", "b.csv")
    first, second = pd.read_csv("a.csv"), pd.read_csv("b.csv")
    assert first[second.columns].equals(second) and 8800 < first.value.sum() <= 9000


def test_adjusted_prices_give_the_same_orders_once_saved_or_joined(tmp_path):
    flat(Close=122.0, **{"Adj Close": 100.0}).to_csv(tmp_path / "A.csv")
    read = rr.read_prices(tmp_path / "A.csv")
    read.to_csv(tmp_path / "saved.csv")
    fitted = rr.EqualWeight().fit(read, rr.Context(fee_bps=0))
    for prices in (
        read,
        rr.read_prices(tmp_path / "saved.csv"),
        pd.concat([read, flat(B=1.0)], axis=1),
    ):
        assert rr.orders(fitted, prices, cash=12_200).table.shares.tolist() == [100]


def test_two_accounts_add_up_with_both_their_cash(tmp_path):
    (tmp_path / "a.csv").write_text("Symbol,Quantity\nA,10\nCash,300\n")
    (tmp_path / "b.csv").write_text(
        "Symbol,Quantity,Value\nB,10,100\nCash & Cash Investments,,500\n"
    )
    both = rr.read_holdings(tmp_path / "a.csv").add(
        rr.read_holdings(tmp_path / "b.csv"), fill_value=0
    )
    fitted = rr.EqualWeight().fit(prices := flat(A=10.0, B=10.0), rr.Context(fee_bps=0))
    assert rr.orders(fitted, prices, both.to_dict()).table.shares.tolist() == [40, 40]


IN_EUROS = flat(GBP=1.2, USD=0.8)


def test_a_star_gives_the_currency_of_the_rest_unless_their_names_belie_it():
    market = rr.Market(LOCAL, currencies={".L": "GBp", "*": "USD"}, fx=IN_EUROS, currency="EUR")
    assert market.prices.iloc[-1].tolist() == pytest.approx([3, 100, 40])
    with pytest.raises(rr.InputError, match=r"VOD\.L in GBP"):
        rr.Market(LOCAL, currencies={"*": "USD"}, fx=IN_EUROS, currency="EUR")


def test_a_table_that_needs_no_rate_may_be_given_the_same_terms():
    prices = rr.read_prices(LOCAL[["AAPL"]], currencies={".L": "GBp"}, fx=FX, currency="USD")
    assert prices.AAPL.iloc[-1] == 50


def test_pounds_that_are_upside_down_are_refused():
    with pytest.raises(rr.InputError, match="GBP that one USD buys"):
        rr.Market(LOCAL, currencies=CODES, fx=1 / FX, currency="USD")


def test_a_benchmark_is_converted_like_the_assets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOCAL[["AAPL"]].to_csv("us.csv")
    flat(SPY=100.0).to_csv("spy.csv")
    IN_EUROS.assign(USD=np.linspace(0.8, 1, 30)).to_csv("fx.csv")
    FX.to_csv("dollars.csv")

    def index(**terms):
        source = Source(prices=("us.csv",), **terms)
        return source.benchmark_prices("spy.csv", source.load()).SPY.iloc[[0, -1]].tolist()

    with pytest.raises(rr.InputError, match="SPY=USD"):
        index(currencies="USD", fx="fx.csv", currency="EUR")
    assert index(currencies="USD,SPY=USD", fx="fx.csv", currency="EUR") == pytest.approx([80, 100])
    assert index(currencies=".L=GBp", fx="dollars.csv", currency="USD") == [100, 100]


def test_confirming_the_prices_does_not_say_whether_they_are_in_pence():
    with pytest.raises(rr.InputError, match="may be priced in GBp"):
        rr.orders({"VOD.L": 1}, LOCAL[["VOD.L"]], cash=1000, confirm_prices=True)


def test_pence_that_are_called_pounds_are_doubted(tmp_path):
    def orders(price, code, row):
        (tmp_path / "h.csv").write_text(f"Symbol,Quantity,Price,Value,Currency\n{row}\n")
        market = rr.Market(flat(**{"VOD.L": price}), currencies=code, fx=FX * 1.5, currency="USD")
        holdings = rr.read_holdings(tmp_path / "h.csv")
        return rr.orders({"VOD.L": 0.5}, market, holdings, fee_bps=0).table.shares.tolist()

    assert orders(250.0, "GBp", "VOD.L,100,250,,GBp") == [-50]
    assert orders(250.0, "GBp", "VOD.L,100,2.5,450,GBP") == [-50]  # valued in dollars
    with pytest.raises(rr.InputError, match=r"2\.5 GBP at the broker, and 250 in"):
        orders(250.0, "GBP", "VOD.L,100,250,,GBp")
    with pytest.raises(rr.InputError, match="3,000 pounds a share"):
        orders(3000.0, "GBP", "VOD.L,100,,,")
