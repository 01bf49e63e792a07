import pandas as pd
import pytest

from ratiorl import InputError
from ratiorl.io.holdings.reader import read_holdings


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "holdings.csv").write_bytes(text.encode())
        return read_holdings(tmp_path / "holdings.csv", **options).to_dict()

    return read_text


EXPORTS = {
    "plain": 'symbol,quantity\nAAPL,"1,200"\nNA,5\n',
    "lots": "Ticker\tShares\naapl\0\t1000\nNA\t5\n\nAAPL\t200\nTotal\t1205\n",
    "title, cash and total": '"Positions as of 09:00, 2024/05/06"\n\n'
    '"Symbol","Description","Qty (Quantity)","Price",\n"AAPL","APPLE","1,200","$180.10",\n'
    '"NA","TOTAL MARKET FUND","5","$9.00",\n"Cash & Cash Investments","--","--","--",\n'
    '"Account Total","--","--","--",\n',
    "sweep fund and footnote": "Account Name,Symbol,Quantity,Current Value\nMine,SPAXX**,,$50.00,\n"
    'Mine,AAPL,1200,$9.00,\nMine,NA,5,$9.00,\n\n"The data is for information only, not advice."\n',
    "trades below": "Account,Symbol,Shares\n1,AAPL,1200\n1,NA,5\n\n"
    "Account,Trade Date,Symbol,Shares\n1,2024-01-02,AAPL,7\n",
    "section titles": "Symbol/CUSIP,Description,Quantity,Price\nX12345678,,,\nEquities,,,\n"
    "AAPL,A,1200,9\nFunds,,,\nNA,N,5,9\nSubTotal of Funds,,,\n",
    "bill without a symbol": "Investment Name,Symbol,Shares\nA,AAPL,1200\nA bill,,3000\nN,NA,5\n",
    "dutch": 'Product,Symbool/ISIN,Aantal,Slotkoers\nA,AAPL,1200,"9,50"\nN,NA,5,"9,50"\n',
    "pie": "Slice,Name,Value,Owned quantity\nAAPL,A,9,1200\nNA,N,9,5\nTotal,Pie,18,-\n",
    "labelled lots": "Symbol,Level,Quantity\nAAPL,Lot,700\nAAPL,Lot,500\nAAPL,Summary,1200\n"
    "NA,Lot,5\n",
    "tagged tables": "Trades,Header,Symbol,Quantity\nTrades,Data,AAPL,3\n"
    + "Fees,Data,1\n" * 120
    + "Open Positions,Header,Kind,Symbol,Quantity\nOpen Positions,Data,Summary,AAPL,1200\n"
    "Open Positions,Data,Lot,AAPL,1200\nOpen Positions,Data,Summary,NA,5\n"
    "Forex,Header,Kind,Currency,Units\nForex,Data,,EUR,7\n"
    "Accruals,Header,Kind,Symbol,Quantity\nAccruals,Data,,AAPL,1200\n",
    "summary without a date": "Symbol,Acquired,Quantity\nAAPL,Various,1200\nAAPL,2020-01-02,700\n"
    "AAPL,2021-01-04,500\nNA,,5\nNA,2021-01-04,5\n",
    "lots under their holding": "Symbol,Quantity\nAAPL,1200\n01/20/2020,700\n01/20/2021,500\n"
    "NA,5\n,2\n,3\n",
    "all accounts": "Account,Symbol,Quantity\n1,AAPL,600\n2,AAPL,600\nTotal,AAPL,1200\n1,NA,5",
    "dated lots": "Symbol,Purchase Date,Quantity\nAAPL,2020-01-02,600\nAAPL,2021-01-04,300\n"
    "AAPL,2022-01-04,300\nNA,2020-01-02,5\n",
    "snapshots": "Date,Symbol,Quantity\n2024-03-28,AAPL,1200\n2024-03-28,NA,5\n2024-01-31,AAPL,9\n"
    "2024-01-31,NA,5\n2024-02-29,AAPL,70\n2024-02-29,NA,5\n2024-02-29,SOLD,8\nTotal,,1302\n",
    "snapshots by account": "Account,As of,Symbol,Quantity\n1,2024-01-31,AAPL,9\n"
    "1,2024-02-29,AAPL,1200\n2,2024-01-31,NA,5\n",
    "snapshots under titles": "Positions on 2024-01-31\nSymbol,Quantity\nAAPL,9\nSOLD,8\n\n"
    "Positions on 2024-02-29\nSymbol,Quantity\nAAPL,1200\nNA,5\n",
    "tables by kind": "Stock,Shares\nAAPL,1200\n\nFund,Units\nNA,5\n\nSymbol,Qty\nAAPL,1200\n",
    "closed lots": "Symbol,Quantity,Date Sold\nAAPL,1200,\nAAPL,20,2021-01-04\nNA,5,\n",
    "numbered lots": "Symbol,Lot,Quantity\nAAPL,,1200\nAAPL,1,1200\nNA,1,5\n",
    "dates under any heading": ",Symbol,Qty\n2022-10,AAPL,9\n2022-10,NA,5\n2022-11,AAPL,1200\n"
    "2022-11,NA,5\n",
    "summary over dated lots": "Symbol,Qty,Date\nAAPL,1200,\nAAPL,700,2022-03-01\n"
    "AAPL,500,2022-06-01\nNA,5,2022-06-01\n",
    "savings plan": "Bought on,Symbol,Qty\n2022-10-03,AAPL,600\n2022-10-03,NA,2\n"
    "2022-11-01,AAPL,600\n2022-11-01,NA,3\n",
    "options": "Symbol,Type,Quantity\nAAPL,Stock,1200\nAAPL,Call,-2\nNA,Stock,5\n",
    "opinions": "Symbol,Quantity,Analyst Rating,Style\nAAPL,1200,Buy,Growth\nNA,5,Sell,Dividend\n",
    "continental": "Name;Symbol;Stück;Kurs\nApple;AAPL;1.200;180,10\nN;NA;5;9,00\n",
}


@pytest.mark.parametrize("text", EXPORTS.values(), ids=EXPORTS)
def test_brokers_exports_give_quantity_by_symbol(read, text):
    assert {k: x for k, x in read(text).items() if "(cash" not in k} == {"AAPL": 1200, "NA": 5}


def test_fractions_and_short_positions_keep_their_values(read):
    assert read("Symbol,Quantity\nA,0.125\nB,(30)\nC,-2\n") == {"A": 0.125, "B": -30, "C": -2}


def test_an_account_may_hold_nothing(read):
    assert read("Symbol,Quantity\n") == {}


def test_cash_is_an_entry_of_its_own_with_a_warning(read, caplog):
    assert read("Symbol,Quantity\nCASH,5000\nA,1\n") == {"A": 1, "CASH (cash)": 5000}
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


@pytest.mark.parametrize(
    "text",
    [
        "Date,Action,Symbol,Quantity\n2022-03-01,Buy,A,100\n2022-06-01,Sell,A,60\n",
        "Run Date,Action,Symbol,Quantity\n03/14/2022,YOU BOUGHT ALPHA (A),A,100\n",
        "Symbol,Side,Quantity\nA,BUY,100\nA,SELL,60\n",
        "Symbol,Side,Quantity\nA,B,100\nA,S,60\n",
        "Symbol,Type,Quantity\nA,Position,100\nA,Dividend,23\n",
        "Date,Symbol,Quantity\n2022-03-01,A,100\n2022-06-01,A,-60\n",
        "Symbol,Description,Quantity\nA,Alpha,100\nA,Dividend,23\n",
        "Description,Symbol,Quantity\nSold 60 A @ 9.50,A,60\n",
        "Symbol,Quantity,Proceeds\nA,100,-900\n",
    ],
)
def test_a_list_of_trades_is_refused_as_such(read, text):
    with pytest.raises(InputError, match="list of trades"):
        read(text)


@pytest.mark.parametrize(
    ("text", "other", "total", "otherwise"),
    [
        ("Symbol,Quantity\nA,30\nA,10\nA,20\n", "summaries", 60, 30),
        ("Date,Symbol,Quantity\n2022-03-01,A,10\n2022-06-01,A,25\n", "snapshots", 35, 25),
    ],
)
def test_rows_that_may_not_be_lots_are_asked_about(read, text, other, total, otherwise):
    with pytest.raises(InputError, match=f"--holdings-rows {other}"):
        read(text)
    assert read(text, rows="lots") == {"A": total}
    assert read(text, rows=other) == {"A": otherwise}


def test_funds_with_names_like_cash_or_totals_are_holdings(read):
    funds = {"Total Stock": 10, "CASH.TO": 400, "Cash Converters": 7, "Total Bond Market": 2}
    rows = "".join(f"{name},{quantity}\n" for name, quantity in funds.items())
    assert read(f"Fund,Units\n{rows}Total holdings,419\nUSD Cash,90\n") == funds | {
        "USD Cash (cash USD)": 90
    }


def test_columns_can_be_named(read):
    text = "Papier,Bestand,Quantity\nA,12,99\n"
    with pytest.raises(InputError, match=r"Papier, Bestand.*--symbol-column"):
        read(text)
    assert read(text, symbol_column="papier", quantity_column="Bestand") == {"A": 12}


def test_a_sheet_can_be_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "h.xlsx") as book:
        for sheet, quantity in {"2023": 1, "Now": 2}.items():
            table = pd.DataFrame({"Symbol": ["A"], "Quantity": [quantity]})
            table.to_excel(book, sheet_name=sheet, index=False)
    assert read_holdings(tmp_path / "h.xlsx", sheet="Now").to_dict() == {"A": 2}


def test_the_date_of_a_lone_snapshot_is_named(tmp_path, caplog):
    (tmp_path / "h.csv").write_text("As of,Symbol,Quantity\n2024-10-30,A,100\n")
    assert read_holdings(tmp_path / "h.csv").to_dict() == {"A": 100}
    assert "those of 2024-10-30" in caplog.text


def test_pledged_shares_are_not_passed_over_unasked(read):
    header = "Symbol,Quantity,Quantity Pledged (Margin)\n"
    assert read(header + "INFY,10,0\nTCS,7,0\n") == {"INFY": 10, "TCS": 7}
    with pytest.raises(InputError, match="Pledged shares are still held"):
        read(header + "INFY,10,40\nTCS,7,0\n")
    passed_over = {"roles": "Quantity Pledged (Margin)=ignore"}
    assert read(header + "INFY,50,40\nTCS,7,0\n", **passed_over) == {"INFY": 50, "TCS": 7}
