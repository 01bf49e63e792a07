"""CRSP's two formats, researchers' tables, volumes, and the remedies that errors name."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.io.config import Config
from ratiorl.io.source import Source


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="XYZ.csv"):
    Path(name).write_text(text, "utf-8")
    return name


def ciz(last_row, extra=""):
    """A daily file in which PERMNO 8 closes at 20 and at 16, and is then delisted."""
    rows = ["14,N,10,", "15,N,11,0.1", "18,N,11,0"], ["14,N,20,", "15,N,16,-0.2", f"18,{last_row}"]
    fill = "," * bool(extra)
    body = [
        f"{permno},2001-01-02,2030-01-02,2024-03-{row}{fill * (row.count(',') == 3)}\n"
        for permno, own in zip((7, 8), rows, strict=True)
        for row in own
    ]
    header = f"PERMNO,SecInfoStartDt,SecInfoEndDt,DlyCalDt,DlyDelFlg,DlyPrc,DlyRet{extra}\n"
    return saved(header + "".join(body))


@pytest.mark.parametrize(
    ("row", "extra", "level"),
    [
        ("Y,0,-0.5", "", 40),
        ("Y,,-1", "", 0.008),
        ("Y,,-0.5,-0.5", ",DelRet", 40),  # included already
        ("Y,,,-0.5", ",DelRet", 40),
    ],
)
def test_a_delisting_loss_in_the_newer_format_is_counted_once(row, extra, level):
    with pytest.raises(rr.InputError, match=r"delisting returns of 8.*--returns decimal"):
        rr.read_prices(ciz(row, extra))
    prices = rr.read_prices("XYZ.csv", returns="decimal")
    assert prices["8"].dropna().tolist() == pytest.approx([100, 80, level])


def test_a_delisting_price_needs_no_return():
    assert rr.read_prices(ciz("Y,8,-0.5"))["8"].tolist() == [20, 16, 8]


def test_a_missing_delisting_return_is_named(caplog):
    rr.read_prices(ciz("Y,,"), returns="decimal")
    assert "delisting returns of 8 are missing" in caplog.text


@pytest.mark.parametrize(("flag", "monthly", "level"), [("P", -0.6, 40), ("G", -0.2, 40)])
def test_a_monthly_flag_says_whether_the_delisting_is_included(flag, monthly, level):
    path = saved(
        "PERMNO,MthCalDt,MthPrc,MthPrcDt,MthDelFlg,MthRet,DelRet\n"
        "8,2024-01-31,20,2024-01-31,N,0,-0.5\n"
        f"8,2024-02-29,16,2024-02-20,{flag},{monthly},-0.5\n"
    )
    assert rr.read_prices(path, returns="decimal")["8"].iloc[-1] == pytest.approx(level)
    with pytest.raises(rr.InputError, match="--returns decimal"):
        rr.read_prices(path)


def test_any_file_may_end_in_a_total_loss_but_not_go_on_after_one():
    text = "date,A\n2024-01-31,10\n2024-02-29,-100\n"
    assert rr.read_prices(saved(text), returns="percent").A.tolist() == pytest.approx(
        [100, 110, 0.011]
    )
    with pytest.raises(rr.InputError, match="after one of -100%"):
        rr.read_prices(saved(text + "2024-03-28,5\n"), returns="percent")


# Each has 50,000 traded on each day, and a 5-for-1 split between the two.
SPLITS = [
    ("Date,Close,Adj Close,Volume\n2024-03-14,100,19,500\n2024-03-15,20,19.5,2500\n", None),
    ("PERMNO,date,PRC,CFACPR,VOL\n7,20240314,-100,5,500\n7,20240315,20,1,2500\n", None),
    ("PERMNO,date,PRC,RET,VOL\n7,20240314,100,0.01,500\n7,20240315,20,0,2500\n", "decimal"),
    ("PERMNO,date,PRC,CFACPR,VOL\n7,20240229,100,5,5\n7,20240328,20,1,25\n", None),  # in hundreds
    (
        "PERMNO,DlyCalDt,DlyPrc,DlyCumFacPr,DlyVol\n7,20240314,100,5,500\n7,20240315,20,1,2500\n",
        None,
    ),
    ("tic,datadate,ajexdi,prccd,cshtrd\nA,20240314,5,100,500\nA,20240315,1,20,2500\n", None),
]


@pytest.mark.parametrize(("text", "returns"), SPLITS)
def test_a_volume_times_its_adjusted_price_is_the_money_traded(text, returns):
    path = saved(text)
    market = Source(prices=path, volumes=path, returns=returns).load().market
    by_hand = rr.read_prices(path, returns=returns) * rr.read_volumes(path, returns=returns)
    for money in (market.prices * market.volumes, by_hand):
        np.testing.assert_allclose(money.dropna(), [[50_000], [50_000]])


def test_volumes_and_prices_are_matched_across_files():
    bars, plain = saved(SPLITS[0][0]), "date,XYZ\n2024-03-14,500\n2024-03-15,2500\n"
    rr.read_prices(bars).to_csv("adjusted.csv")
    for prices, volumes in [(bars, saved(plain, "volumes.csv")), ("adjusted.csv", bars)]:
        market = Source(prices=prices, volumes=volumes).load().market
        np.testing.assert_allclose(market.prices * market.volumes, 50_000)
    np.testing.assert_allclose(rr.read_table(bars, column="volume") * market.prices, 50_000)


@pytest.mark.parametrize("name", ["DFF", "SOFR", "TNX", "UST10Y", "EFFR", "JGB2Y", "DTB3"])
def test_a_rate_is_no_asset(name):
    text = f"date,A,{name}\n2024-03-14,50.5,4.29\n2024-03-15,51.5,4.31\n2024-03-18,51,4.34\n"
    assert list(rr.read_prices(saved(text))) == ["A"]


def test_a_fund_named_after_a_rate_is_an_asset_and_an_empty_column_is_none():
    text = "date,SOFR,GONE\n2024-03-14,100.12,\n2024-03-15,100.14,\n"
    assert list(rr.read_prices(saved(text))) == ["SOFR"]


@pytest.mark.parametrize(
    ("text", "dates", "values"),
    [
        (
            "Date,X\n2001.09,1\n2001.1,2\n2001.11,3\n",
            ["2001-09-30", "2001-10-31", "2001-11-30"],
            [1, 2, 3],
        ),
        (
            "sasdate,X\nTransform:,5\n1/13/2001,1.5\n2/13/2001,2.5\n",
            ["2001-01-13", "2001-02-13"],
            [1.5, 2.5],
        ),
        (",X\n195101,-99.99\n195102,2.75\n", ["1951-02-28"], [2.75]),
        (",X\n195101,-999\n195102,-1200\n", ["1951-01-31", "1951-02-28"], [-999, -1200]),
        (
            "Date,X\n200601,1\n200602,2\n,\nAnnual Factors,\n,X\n2006,9\n",
            ["2006-01-31", "2006-02-28"],
            [1, 2],
        ),
    ],
)
def test_researchers_tables_are_signals(text, dates, values):
    signal = rr.read_signals(saved(text), ["A"])["X"]
    assert signal.to_dict() == dict(zip(pd.to_datetime(dates), values, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "日期Date,开盘Open,收盘Close\n20240115,9,1.5\n20240116,9,2.5\n",
        "Start,2024-01-15\nNAME,XYZ\nCODE,911111\n2024-01-15,1.5\n2024-01-16,2.5\n",
    ],
)
def test_headers_in_two_scripts_or_with_codes_give_one_asset(text):
    assert rr.read_prices(saved(text)).to_dict("list") == {"XYZ": [1.5, 2.5]}


LONG = "date,ticker,x,y\n2024-01-15,A,9,1.5\n2024-01-16,A,9,2.5\n"


@pytest.mark.parametrize(
    ("key", "text", "name"),
    [
        ("prices", "Datum,Laatste,Open,Hoog,Vol.\n2024-01-15,1.5,1,3,2.1M\n", "Laatste"),
        ("prices", "NAME,A - EPS,A,A - RI\n2024-01-15,2.1,31.5,810.5\n", "RI"),
        ("prices", "date,SPY,Price\n2024-01-15,1.5,2.5\n", "SPY"),
        ("prices", "date,SPY,Price\n2024-01-15,0,2.5\n", "Price"),
        ("prices", LONG, "y"),
        ("prices", "date,ticker,close\n2024-01-15,DGS10,4.1\n2024-01-15,A,9\n", ""),
        ("prices", "date,A\n2024-01-15,1%\n2024-01-16,-2%\n", ""),
        ("prices", "date;A\n2024-01-15;1.234\n", ""),
        ("prices", "date,A\n01/02/2024,1.5\n", ""),
        ("prices", "x,when,A\n,45303,1.5\n,45307,2.5\n", "when"),
        ("volumes", LONG, "y"),
        ("volumes", "x,when,A\n,45303,15\n,45307,25\n", "when"),
        ("spreads", "date;A\n01/03/2024;0,001\n01/02/2024;0,002\n", ""),
        ("signals", "x,when,A\n,45303,15\n,45307,25\n", "when"),
        ("benchmark", LONG, "y"),
        ("benchmark", "date,DGS10\n2024-01-15,4.1\n2024-01-16,4.2\n", ""),
    ],
)
def test_every_option_that_an_error_names_reads_the_file(key, text, name):
    settings = {"prices": saved("date,A\n2024-01-15,1.5\n2024-01-16,2.5\n", "p.csv")}
    settings[key] = saved(text)
    with pytest.raises(rr.InputError) as refusal:
        Config(**settings).load()
    values = r'"[^"]+"|all|close|point|comma|dmy|mdy|percent'
    remedies = re.findall(rf"--([a-z-]+)(?: ({values}))?", str(refusal.value))
    assert remedies
    for flag, value in remedies:
        value = shlex.split(value or "NAME")[0].replace("NAME", name)
        assert Config(**settings, **{flag.replace("-", "_"): value}).load().prices.size


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("prices", 'date,A\n2024-01-15,1.5\n2024-01-16,"2,5"\n2024-01-17,1.5\n'),
        ("prices", "date,ticker,close\n2024-01-15,DGS10,-0.1\n2024-01-15,A,9\n"),
        ("volumes", "date,A\n2024-01-15,5%\n"),
    ],
)
def test_no_option_is_named_where_none_would_help(key, text):
    settings = {"prices": saved("date,A\n2024-01-15,1.5\n", "p.csv"), key: saved(text)}
    with pytest.raises(rr.InputError) as refusal:
        Config(**settings).load()
    assert "--" not in str(refusal.value).partition(": ")[2]


def test_rates_that_are_upside_down_or_applied_twice_are_refused():
    prices = pd.DataFrame({"A": [100.0, 110.0]}, pd.to_datetime(["2024-01-15", "2024-01-16"]))
    per_euro = pd.DataFrame({"USD": 1.25, "JPY": 160.0}, prices.index)
    with pytest.raises(rr.InputError, match="1 over these"):
        rr.Market(prices, currencies="USD", fx=per_euro, currency="EUR")
    terms = {"currencies": "USD", "fx": 1 / per_euro, "currency": "EUR"}
    converted = rr.Market(prices, **terms).prices
    assert converted.A.tolist() == pytest.approx([80, 88])
    with pytest.raises(rr.InputError, match="converted twice"):
        rr.Market(converted, **terms)


def test_dates_before_1900_are_read_from_a_workbook_as_text():
    table = pd.DataFrame({"A": [1.5, 2.5]}, pd.to_datetime(["1871-01-31", "1900-03-31"]))
    table.to_excel("old.xlsx")
    with pytest.raises(rr.InputError, match=r"row 2 is before 1900.*as text"):
        rr.read_prices("old.xlsx")
    table.set_axis(table.index.astype(str)).to_excel("old.xlsx")
    assert rr.read_prices("old.xlsx").A.to_dict() == table.A.to_dict()


def test_volumes_beside_returns_need_a_close_to_be_money(tmp_path):
    days = ["2020-01-02", "2020-01-03", "2020-01-06"]
    table = pd.DataFrame(
        {"date": days, "ticker": "A", "return": [0.01, -0.02, 0.03], "volume": 500}
    )
    prices, volumes = tmp_path / "returns.csv", tmp_path / "volumes.csv"
    table.drop(columns="volume").to_csv(prices, index=False)
    table.drop(columns="return").to_csv(volumes, index=False)
    source = Source(prices=prices, volumes=volumes, returns="decimal")
    with pytest.raises(rr.InputError, match="the money traded is unknown"):
        source.load()
    with pytest.raises(rr.InputError, match="the money traded is unknown"):
        rr.Market(rr.read_prices(prices, returns="decimal"), volumes=rr.read_volumes(volumes))
    table[["date"]].assign(A=[20, 21, 22]).to_csv(prices, index=False)
    market = Source(prices=prices, volumes=volumes).load().market
    assert (market.prices * market.volumes).A.tolist() == [10_000, 10_500, 11_000]


def test_crsps_volumes_must_be_read_as_its_returns_were(tmp_path):
    (path := tmp_path / "crsp.csv").write_text(
        "PERMNO,date,PRC,VOL,RET\n"
        "10001,2020-01-02,20,500,0.01\n10001,2020-01-03,21,500,0.1\n10001,2020-01-06,22,500,0.1\n"
    )
    prices = rr.read_prices(path, returns="decimal")
    with pytest.raises(rr.InputError, match="the same returns="):
        rr.Market(prices, volumes=rr.read_volumes(path))
    market = rr.Market(prices, volumes=rr.read_volumes(path, returns="decimal"))
    money = (market.prices * market.volumes).dropna().squeeze()
    assert money.tolist() == pytest.approx([10_000, 10_500, 11_000])
