import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from ratiorl import InputError, read_prices
from ratiorl.io.tables import text_table
from ratiorl.market import prices as gate

NAN = np.nan
DAYS = ["2024-01-12", "2024-01-16"]


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="XYZ.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        return read_prices(tmp_path / name, **options)

    return read_text


def assert_table(prices, columns, dates=DAYS):
    index = pd.DatetimeIndex(dates, name="date").as_unit("us")
    pd.testing.assert_frame_equal(prices, pd.DataFrame(columns, index, dtype=float), rtol=1e-12)


ONE_ASSET = {
    "yahoo": "Date,Open,High,Low,Close,Adj Close,Volume\n"
    "2024-01-12,1,3,1,2,1200.5,9\n2024-01-16,1,3,1,1210,1210,9\n",
    "offsets keep the local date": "Date,Open,Close,Dividends\n"
    "2024-01-12 00:00:00+09:00,1,1200.5,0\n2024-01-16 23:00:00-05:00,1,1210,0\n",
    "nasdaq": "Date,Close/Last,Volume,Open\r\n01/16/2024,$1210.00,9,$1\r\n01/12/2024,$1200.50,9,$1",
    "investing": '\ufeff"Date","Price","Open","Vol.","Change %"\n'
    '"01/16/2024","1,210.00","1.00","","0.8%"\n"01/12/2024","1,200.50","1.00","1.2K","-1%"\n',
    "stooq": "\nData,Otwarcie,Najwyzszy,Zamkniecie\n2024-01-12,1,2,1200.5\n2024-01-16,1,2,1210\n",
    "nse": "DATE,SERIES,PREV. CLOSE,LTP,CLOSE,VALUE\n"
    '16-Jan-2024,EQ,1,2,"1,210.00","1,79,89,772.95"\n'
    '12-Jan-2024,EQ,1,2,"1,200.50","2,01,83,899.90"\n',
    "german": "Datum;Eröffnung;Schlusskurs\n12.01.24;1,0;1.200,50 €\n16.01.24;1,0;1.210,00 €\n",
    "details above": "Exported,2024-02-01\nFrom,2024-01-01\n\nDate,NAV\n,USD\n"
    '"Jan 12, 2024",1200.5\n\n"Tue, January 16th, 2024",1210\n,\nSource: our own records\n',
    "serial dates": "date\tclose\n45303\t1200.5\n45307\t1210\n",
    "unix times": "time,close\n1705017600000,1200.5\n1705363200000,1210\n",
    "row numbers": ",Date,Close\n0,20240112,1200.5\n1,20240116,1210\n",
    "empty cell after each row": "Date,Close\n2024-01-12,1200.5,\n2024-01-16,1210,\n",
    "headings with line breaks": '"Date \n","Close \n(USD)"\n2024-01-12,1200.5\n2024-01-16,1210\n',
}


@pytest.mark.parametrize("text", ONE_ASSET.values(), ids=ONE_ASSET)
def test_one_asset_layouts_give_the_best_close(read, text):
    assert_table(read(text), {"XYZ": [1200.5, 1210]})


TWO_ASSETS = {
    "wide": "date,A,B\n2024-01-16,2,4\n2024-01-12,1,\n",
    "long": "Date,Open,Close,Ticker\n2024-01-16,9,4,B\n2024-01-12,9,1,A\n2024-01-16,9,2,a\n",
    "long, unknown words": "Tag;Aktie;Wert\n2024-01-12;A;1\n2024-01-16;A;2\n2024-01-16;B;4\n",
    "yfinance": "Price,Close,Close,Volume,Volume\nTicker,A,B,A,B\nDate,,,,\n"
    "2024-01-12,1,,9,\n2024-01-16,2,4,9,9\n",
    "yfinance by ticker": "Ticker,A,A,B,B\nPrice,Open,Close,Open,Close\nDate,,,,\n"
    "2024-01-12,9,1,,\n2024-01-16,9,2,9,4\n",
    "joined headings": "Index,A.Close,A.Adjusted,Adj Close_B,Open_B\n"
    "2024-01-12,9,1,NA,NA\n2024-01-16,2,2,4,9\n",
    "numbered rows": "id,date,A,B\n1,2024-01-12,1,\n2,2024-01-16,MXN 2,MXN 4\n",
    "groups above": ",Stocks,\ndate,A,B\n2024-01-12,1,#N/A\n2024-01-16,2,4\nTotal,3,4\n",
}


@pytest.mark.parametrize("text", TWO_ASSETS.values(), ids=TWO_ASSETS)
def test_layouts_of_several_assets_keep_their_gaps(read, text):
    assert_table(read(text), {"A": [1, 2], "B": [NAN, 4]})


def test_a_failed_yfinance_ticker_does_not_hide_the_others(read, caplog):
    text = (
        "Price,Adj Close,Close,Close\nTicker,BAD,A,BAD\nDate,,,\n2024-01-12,,1,\n2024-01-16,,2,\n"
    )
    assert_table(read(text), {"A": [1, 2]})
    assert "no prices at all for BAD" in caplog.text


@pytest.mark.parametrize(
    "names",
    [
        ["LOW", "OPEN"],
        ["LOW", "NAV"],
        ["NA", "7203"],
        ["Small Value", "Big Value"],
        ["Price (A)", "Price (B)"],
    ],
)
def test_tickers_that_look_like_headings_are_assets(read, names):
    prices = read(f"date,{','.join(names)}\n2024-01-12,1,3\n2024-01-16,2,4\n")
    assert_table(prices, dict(zip(names, [[1, 2], [3, 4]], strict=True)))


def test_another_column_settles_the_decimal_mark(read):
    text = '"Data","Último","Var%"\n"16.01.2024","114.984","1,96%"\n"12.01.2024","112.776","1,30%"'
    assert_table(read(text), {"XYZ": [112776, 114984]})


@pytest.mark.parametrize(
    ("text", "option", "values", "dates"),
    [
        ("date,A\n01/02/2024,1\n01/03/2024,2", {"date_order": "dmy"}, [1, 2], ["02-01", "03-01"]),
        ("date,A\n01/02/2024,1\n01/03/2024,2", {"date_order": "mdy"}, [1, 2], ["01-02", "01-03"]),
        ("date,A\n24-01-12,1\n24-01-16,2", {"date_order": "ymd"}, [1, 2], ["01-12", "01-16"]),
        ("date;A\n2024-01-12;1.234\n2024-01-16;2", {"decimal": "comma"}, [1234, 2], None),
        ("date\tA\n2024-01-12\t1,234\n2024-01-16\t2", {"decimal": "comma"}, [1.234, 2], None),
        ("date,ticker,x,y\n2024-01-12,A,9,1\n2024-01-16,A,9,2", {"column": "Y"}, [1, 2], None),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, option, values, dates):
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        read(text)
    assert_table(read(text, **option), {"A": values}, [f"2024-{d}" for d in dates or []] or DAYS)


def test_bars_under_unknown_headings_are_not_taken_for_four_assets(read):
    close = 100 + np.random.default_rng(0).normal(size=41).cumsum()
    ends = np.c_[close[:-1], close[1:]]
    bars = pd.DataFrame(ends, pd.bdate_range("2024", periods=40), ["Açılış", "Kapanış"])
    text = bars.assign(Yüksek=ends.max(1) + 0.1, Düşük=ends.min(1) - 0.1).to_csv()
    with pytest.raises(InputError, match="--column"):
        read(text)
    np.testing.assert_array_equal(read(text, column="Kapanış")["XYZ"], close[1:])
    assert read(text, column="all").shape == (40, 4)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2024-01-16,oops,4", r"A has 'oops' on 2024-01-16 \(line 3\)"),
        ("2024-01-16,#DIV/0!,4", "A has '#DIV/0!'"),
        ("2024-01-16,2,0", "B has a price of 0 on 2024-01-16"),
        ("2024-01-16,2%,4", "--returns percent"),
        ("2024-01-32,2,4", "line 3, '2024-01-32' is not a date"),
        ("2024,2,4", "line 3, '2024' is not a date"),
        ("\n,2,4", "line 4, there is no date"),
        ("2024-01-16,2", "2 cells on line 3, but 3 headings"),
        ("2024-01-16,1,200.5,4", "4 cells on line 3, but 3 headings"),
        ('2024-01-16,"2,4', "line 3"),
        ("2024-01-12,2,4", "2024-01-12 appears more than once"),
        ("2024-01-12 16:00,2,4", "Intraday"),
    ],
)
def test_a_broken_row_is_named_and_never_dropped(read, rows, message):
    with pytest.raises(InputError, match=f"XYZ.csv.*{message}"):
        read(f"date,A,B\n2024-01-12,1.5,3.5\n{rows}\n2024-01-17,1.5,3.5\n2024-01-18,1.5,3.5\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("date,A\n", "No column of dates"),
        ("2024-01-12,1.5\n2024-01-16,2.5\n", "no header"),
        ("date,A\n2024-13-45,1\n2024-01-16,2\n", "line 2"),
        ("date,SPY,Price\n2024-01-12,1,2\n", "--column"),
        ("date,A\n13/01/2024,1\n01/14/2024,2\n", "line 3"),
        ("date,A,A\n2024-01-12,1,2\n", "named A"),
        ("date,,B\n2024-01-12,1,2\n", "Column 2 has numbers but no heading"),
        ("date,ticker,close\n2024-01-12,A,1\n2024-01-12,A,2\n", "line 2 and line 3"),
        ("date,ticker,close\n2024-01-12,A,1\n2024-01-12,,2\n", "No asset is named on line 3"),
    ],
)
def test_a_broken_table_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".gz", ".zip"])
def test_a_file_of_another_kind_is_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    with pytest.raises(InputError, match=r"Cannot read .*(No such file|find the file|not found)"):
        read_prices(path)
    path.write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match=path.name):
        read_prices(path)


def test_what_is_left_out_is_reported(read, caplog):
    read("date,A,Remark\n2024-01-12,1,fine\n2024-01-16,2,\nTotal,3,\n")
    assert "column Remark holds text" in caplog.text
    assert "row Total (line 4)" in caplog.text


FRENCH = """This file has returns, in percent.

  Value Weighted -- Monthly
,Food ,Soda
192607,  10.00, -99.99
192608, -50.00,  20.00

  Value Weighted -- Annual
,Food ,Soda
  1927,  1.00,  2.00
"""


def test_declared_returns_are_compounded_from_the_first_table(read, caplog):
    dates = ["1926-06-30", "1926-07-31", "1926-08-31"]
    expected = {"Food": [100, 110, 55], "Soda": [NAN, 100, 120]}
    assert_table(read(FRENCH, returns="percent"), expected, dates)
    assert "only the first table" in caplog.text
    with pytest.raises(InputError, match="--returns"):
        read(FRENCH)


def test_a_folder_is_joined_on_all_its_dates(tmp_path):
    (tmp_path / "spy_us_d.csv").write_text("Date,Close\n2024-01-12,1\n2024-01-16,2\n")
    (tmp_path / "HistoricalData_KO.CSV").write_text("Date,Close\n01/16/2024,4\n")
    (tmp_path / "notes.md").write_text("Not a table")
    assert_table(read_prices(tmp_path), {"KO": [NAN, 4], "SPY": [1, 2]})


def test_files_may_continue_an_asset_but_not_contradict_it(tmp_path, caplog):
    for name, row in {"a": "12,1", "b": "16,2", "c": "16,3"}.items():
        (tmp_path / f"{name}.csv").write_text(f"date,A\n2024-01-{row}\n")
    assert_table(read_prices([tmp_path / "a.csv", tmp_path / "b.csv"]), {"A": [1, 2]})
    assert "joined from several files" in caplog.text
    with pytest.raises(InputError, match="different values for A on 2024-01-16"):
        read_prices(tmp_path)


def test_packed_files_are_read(tmp_path):
    text = b"date,A\n2024-01-12,1\n2024-01-16,2\n"
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.CSV", text)
    for path in tmp_path.iterdir():
        assert_table(read_prices(path), {"A": [1, 2]})


@pytest.mark.parametrize("route", ["frame", "xlsx", "parquet"])
def test_a_yfinance_frame_is_read_directly_or_saved(tmp_path, route):
    columns = pd.MultiIndex.from_product([["Close", "Open"], ["A", "B"]], names=["Price", "Ticker"])
    source = frame = pd.DataFrame([[1, 3, 9, 9], [2, 4, 9, 9]], pd.to_datetime(DAYS), columns)
    if route != "frame":
        source = tmp_path / f"a.{route}"
        (frame.to_excel if route == "xlsx" else frame.to_parquet)(source)
    assert_table(read_prices(source), {"A": [1, 2], "B": [3, 4]})


@pytest.mark.parametrize(
    "text",
    [
        "date,A,B,C\n2024-01-12,1,1,1\n2024-01-16,1,1,oops\n2024-01-17,1,1,1\n",
        "date,ticker,close\n2024-01-12,A,1\n2024-01-16,B,1\n2024-01-17,C,1\n",
    ],
)
def test_too_many_prices_are_refused_before_they_are_read(read, monkeypatch, text):
    monkeypatch.setattr(gate, "MAX_CELLS", 8)
    with pytest.raises(InputError, match="3 assets × 3 rows is past the limit"):
        read(text)


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(text_table, "MAX_FILE_BYTES", 10_000)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"2024-01-12,1\n" * 10_000))
    with pytest.raises(InputError, match="past the limit"):
        read_prices(tmp_path / "a.gz")


def test_a_folders_files_come_in_one_order_on_every_system(tmp_path):
    for name in ("a", "B", "c"):
        (tmp_path / f"{name}.csv").write_text("Date,Adj Close\n2024-01-16,7\n2024-01-17,8\n")
    assert list(read_prices(tmp_path)) == ["B", "A", "C"]
