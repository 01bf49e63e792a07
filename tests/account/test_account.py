import pandas as pd
import pytest

import ratiorl as rr
from tests.accounts import flat, recent
from tests.markets import random_market


@pytest.fixture
def order(tmp_path):
    def equal_weight_orders(prices, text="Symbol,Quantity\n", assets=None, roles=None, **options):
        (tmp_path / "h.csv").write_text(text, encoding="utf-8")
        fitted = rr.EqualWeight().fit(prices, rr.Context(fee_bps=0))
        holdings = rr.read_holdings(tmp_path / "h.csv", assets=assets, roles=roles)
        found = rr.orders(fitted, prices, holdings, **options)
        return found.table.set_index("asset").shares.to_dict()

    return equal_weight_orders


@pytest.mark.parametrize("name", ["CASH.TO", "CASH", "Total Stock", "Total", "USD", "SPAXX**"])
def test_a_row_that_names_an_asset_is_a_holding(order, name):
    prices = flat(**{"X": 25.0, name: 50.0})
    assert order(prices, f"Symbol,Quantity\nX,100\n{name},400\n") == {name: -175, "X": 350}


def test_an_asset_may_be_known_by_its_full_name(order):
    prices = flat(**{"X": 10.0, "Total Stock": 10.0})
    text = "Symbol,Description,Quantity\nVTSAX,Total Stock,100\n"
    assert order(prices, text, assets=prices.columns) == {"Total Stock": -50, "X": 50}
    assert order(prices, text) == {"Total Stock": -50, "X": 50}


@pytest.mark.parametrize(
    ("asset", "row"),
    [
        ("US0378331005", "AAPL,Apple,US0378331005,100,1000"),
        ("Total Stock", ",Total Stock,,100,1000"),
        ("Total Stock", "Total Stock,,,100,1000"),
        ("Treasury Fund", "FDLXX**,Treasury Fund,,100,1000"),
        ("USD", "USD,,,100,1000"),
    ],
)
def test_rows_are_matched_without_the_assets_and_a_note_says_how_to_keep_that(tmp_path, asset, row):
    prices, weights = flat(**{"X": 10.0, asset: 10.0}), {"X": 0.5, asset: 0.5}
    (tmp_path / "h.csv").write_text(f"Symbol,Name,ISIN,Quantity,Value\n{row}\nCash,,,,600\n")
    for assets in (None, prices.columns):
        holdings = rr.read_holdings(tmp_path / "h.csv", assets=assets)
        found = rr.orders(weights, prices, holdings, fee_bps=0)
        assert found.table.set_index("asset").shares.to_dict() == {asset: -20, "X": 80}
        assert any("assets=" in x for x in found.notes) == (asset not in holdings)


def test_a_row_that_is_only_in_the_file_is_not_counted_once_the_holdings_have_changed(tmp_path):
    (tmp_path / "h.csv").write_text("Symbol,Name,Quantity\nX,,5\n,Total Stock,100\n")
    holdings = rr.read_holdings(tmp_path / "h.csv") * 2
    with pytest.raises(rr.InputError, match="assets="):
        rr.orders({"X": 0.5, "Total Stock": 0.5}, flat(**{"X": 1.0, "Total Stock": 1.0}), holdings)


@pytest.mark.parametrize(
    "row", ["VTSAX,Total Stock,100,1000", ",Total Stock,100,1000", "Total Stock,,100,1000"]
)
def test_holdings_give_the_same_orders_after_they_are_saved(tmp_path, row):
    prices = flat(**{"X": 10.0, "Total Stock": 10.0})
    (tmp_path / "h.csv").write_text(f"Symbol,Description,Quantity,Value\n{row}\nCash,,,1000\n")
    fitted = rr.EqualWeight().fit(prices, rr.Context(fee_bps=0))
    read = rr.read_holdings(tmp_path / "h.csv", assets=fitted.assets)
    read.to_csv(tmp_path / "saved.csv")
    saved = pd.read_csv(tmp_path / "saved.csv", index_col=0).quantity
    for holdings in (read, saved, rr.read_holdings(tmp_path / "saved.csv")):
        assert rr.orders(fitted, prices, holdings).table.shares.tolist() == [100]


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Quantity\nA,100\nCash,1000\n",
        'Symbol,Qty,Market Value\nA,100,"$1,000.00"\nCash & Cash Investments,--,"$1,000.00"\n',
        "Symbol,Quantity,Change,Current Value\nA,100,,$1000\nSPAXX**,,,$1200\n"
        "Pending Activity,,-$200.00,\n",
        "Product,Symbol,Qty,Currency,Value\nA,A,100,EUR,1000\nCASH & CASH FUND (EUR),,,,1000\n",
        "Symbol,Quantity,Value\nA,100,1000\nCash,,1000\nBuying Power,,5000\n"
        "Cash available to trade,,3000\n",
        "Symbol,Quantity\nA,100\nUSD,400\nUSD Cash,600\nTotal Cash,1000\n",
    ],
)
def test_the_brokers_cash_is_used_unless_cash_is_given(order, text):
    prices = flat(A=10.0, B=10.0)
    assert order(prices, text) == {"B": 100}
    assert order(prices, text, cash=0) == {"A": -50, "B": 50}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Symbol,Quantity\nUSD Cash,5\nJPY Cash,900\n", "JPY, USD.*--cash"),
        ("Symbol,Quantity,Currency\nA,5,USD\nCash,900,JPY\n", "JPY, USD.*--cash"),
        ("Symbol,Quantity\nCash balance,900\nAvailable cash,800\n", "overlap.*--cash"),
        ("Symbol,Quantity\nA,5\nJPY,900\n", "in JPY, and nothing shows.*--cash"),
        ("Symbol,Quantity,Value\nA,5,50\nMargin loan,,20\n", "owed or owned.*--cash"),
        ("Symbol,Quantity\nBB,5\n", "holds BB, and the policy trades BB.T"),
        ("Symbol,Quantity\nTYO:BB,5\n", "holds TYO:BB, and the policy trades BB.T"),
        ("Symbol,Quantity\nA:NYSE,5\n", "holds A:NYSE, and the policy trades A"),
        ("Symbol,Quantity\nA US,5\n", "holds A US, and the policy trades A"),
        ("Symbol,Quantity\nA,5\nTotal,12\n", "do not add up to it"),
        ("Symbol,B/S,Quantity\nA,B,100\nA,S,60\n", "list of trades"),
        ("Symbol,Quantity,Price\nA,5,$10.00\nBB.T,9,¥3000\n", "several currencies"),
        ("Symbol,Quantity,Price,Currency\nA,5,10,USD\nBB.T,9,3000,JPY\n", "several currencies"),
    ],
)
def test_what_cannot_be_right_is_refused_even_if_confirmed(order, text, message):
    with pytest.raises(rr.InputError, match=message):
        order(flat(**{"A": 10.0, "BB.T": 3000.0}), text, confirm_prices=True)


@pytest.mark.parametrize(
    "row", [",Margin loan,,-400", "Margin Balance,,,-400", "Debit balance,,-400,"]
)
def test_a_margin_loan_is_negative_cash(order, row):
    text = f"Symbol,Description,Quantity,Market Value\nA,A fund,100,1000\n{row}\n"
    assert order(flat(A=10.0, B=10.0), text) == {"A": -70, "B": 30}


def test_an_amount_that_is_not_counted_is_named(order, caplog):
    text = "Symbol,Description,Quantity,Value\nA,,1,10\n,Accrued fees,,-4\n"
    with pytest.raises(rr.InputError, match="Accrued fees=ignore"):
        order(flat(A=10.0), text)
    order(flat(A=10.0), text, roles="*=ignore")
    assert "Accrued fees (line 3) has no quantity" in caplog.text


def off_by(factor, rows):
    prices = recent(random_market(300, 2))
    prices.iloc[-rows:, 0] *= factor
    return prices


@pytest.mark.parametrize(
    ("prices", "text", "message"),
    [
        (off_by(0.01, 1), "Symbol,Quantity\n", "A0 went from"),
        (off_by(100, 40), "Symbol,Quantity\n", "A0 went from"),
        (off_by(0.1, 10), "Symbol,Quantity\n", "A0 went from"),
        (off_by(2 / 3, 1), "Symbol,Quantity\n", "A0 went from"),
        (off_by(0.5, 2), "Symbol,Quantity\n", "A0 went from"),
        (off_by(1, 1).iloc[:-10], "Symbol,Quantity\n", "days ago"),
        (flat(A=250.0), "Symbol,Quantity,Price (p),Value\nA,4,250,10\n", "2.5 at the broker"),
        (flat(A=10.0), "Symbol,Quantity,Last Price\nA,5,1000\n", "1000 at the broker, and 10 in"),
        (flat(A=10.0, B=9.0), "Symbol,Quantity,Currency\nA,5,USD\nB,5,JPY\n", "several currencies"),
    ],
)
def test_doubtful_prices_stop_the_orders_until_confirmed(order, prices, text, message):
    with pytest.raises(rr.InputError, match=f"{message}.*--confirm-prices"):
        order(prices, text, cash=1e5)
    assert order(prices, text, cash=1e5, confirm_prices=True)


def test_the_sample_is_excused_its_age_and_nothing_else(order):
    prices = rr.sample_prices().loc["2021":, ["AAPL", "KO"]].copy()
    assert order(prices, cash=1e4) == {"AAPL": 40, "KO": 79}  # at 125.67 and 62.61
    prices.iloc[-1, 0] /= 100
    with pytest.raises(rr.InputError, match="AAPL went from"):
        order(prices, cash=1e4)


def test_orders_are_sized_at_the_close_not_the_adjusted_close(order, tmp_path):
    table = flat(**{"Close": 100.0, "Adj Close": 80.0})
    table.to_csv(tmp_path / "A.csv", index_label="Date")
    assert order(rr.read_prices(tmp_path / "A.csv"), cash=1000) == {"A": 10}


def test_a_split_is_asked_about_only_if_it_changes_the_target():
    true, prices = off_by(1, 1), off_by(1, 1)
    prices.iloc[:-60, 0] *= 4
    assert len(rr.orders(rr.EqualWeight().fit(true), prices, cash=1e5).table) == 2
    fitted = rr.MinVariance().fit(true)
    for confirmed in (False, True):
        with pytest.raises(rr.InputError, match=r"4-for-1.*--splits adjust"):
            rr.orders(fitted, prices, cash=1e5, confirm_prices=confirmed)
    pd.testing.assert_frame_equal(
        rr.orders(fitted, prices, cash=1e5, splits="adjust").table,
        rr.orders(fitted, true, cash=1e5).table,
    )
