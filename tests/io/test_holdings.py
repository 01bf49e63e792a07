import pytest

from ratiorl import InputError
from ratiorl.io.holdings import read_holdings


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "holdings.csv").write_bytes(text.encode())
        return read_holdings(tmp_path / "holdings.csv", **options).to_dict()

    return read_text


EXPORTS = {
    "plain": 'symbol,quantity\nAAPL,"1,200"\nNA,5\n',
    "lots": "Ticker\tShares\naapl\t1000\nNA\t5\n\nAAPL\t200\nTotal\t1205\n",
    "title, cash and total": '"Positions as of 09:00, 2024/05/06"\n\n'
    '"Symbol","Description","Qty (Quantity)","Price",\n"AAPL","APPLE","1,200","$180.10",\n'
    '"NA","TOTAL MARKET FUND","5","$9.00",\n"Cash & Cash Investments","--","--","--",\n'
    '"Account Total","--","--","--",\n',
    "sweep fund and footnote": "Account Name,Symbol,Quantity,Current Value\nMine,SPAXX**,,$50.00,\n"
    'Mine,AAPL,1200,$9.00,\nMine,NA,5,$9.00,\n\n"The data is for information only, not advice."\n',
    "trades below": "Account,Symbol,Shares\n1,AAPL,1200\n1,NA,5\n\n"
    "Account,Trade Date,Symbol,Shares\n1,2024-01-02,AAPL,7\n",
    "continental": "Name;Symbol;Stück;Kurs\nApple;AAPL;1.200;180,10\nN;NA;5;9,00\n",
}


@pytest.mark.parametrize("text", EXPORTS.values(), ids=EXPORTS)
def test_brokers_exports_give_quantity_by_symbol(read, text):
    assert read(text) == {"AAPL": 1200, "NA": 5}


def test_fractions_and_short_positions_keep_their_values(read):
    assert read("Symbol,Quantity\nA,0.125\nB,(30)\nC,-2\n") == {"A": 0.125, "B": -30, "C": -2}


def test_an_account_may_hold_nothing(read):
    assert read("Symbol,Quantity\n") == {}


def test_cash_is_left_out_with_a_warning(read, caplog):
    assert read("Symbol,Quantity\nCASH,5000\nA,1\n") == {"A": 1}
    assert "CASH (line 2) was taken for cash" in caplog.text


def test_an_unclear_thousands_mark_is_asked_about(read):
    text = "Symbol;Quantity\nA;1.200\n"
    with pytest.raises(InputError, match="--decimal"):
        read(text)
    assert read(text, decimal="comma") == {"A": 1200}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("B,", "quantity of B on line 3"),
        ("B", "line 3"),
        ("B,ten", "quantity of B on line 3 is 'ten'"),
        ("B,1,200", "3 cells on line 3"),
        (",10", "no symbol on line 3"),
    ],
)
def test_a_broken_holding_is_named_and_never_dropped(read, row, message):
    with pytest.raises(InputError, match=message):
        read(f"Symbol,Quantity\nA,1\n{row}\n")


def test_a_table_without_quantities_is_refused(read):
    with pytest.raises(InputError, match="column Quantity"):
        read("Symbol,Weight\nA,0.5\n")
