"""Layouts in which a plain reading would give wrong numbers without a word."""

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl import InputError, read_prices
from ratiorl.market.currencies import (
    currency_of,
)


@pytest.fixture
def read(tmp_path):
    def read_text(text, saved_as="utf-8", **options):
        (tmp_path / "XYZ.csv").write_bytes(text.encode(saved_as))
        return read_prices(tmp_path / "XYZ.csv", **options)

    return read_text


def by_day(prices):
    """{asset: {"month-day": price}}"""
    days = prices.set_axis(prices.index.strftime("%m-%d"))
    return {asset: days[asset].dropna().round(9).to_dict() for asset in days}


@pytest.mark.parametrize(
    "text",
    [
        "A,,,B,\nDate,PX_LAST,,Date,PX_LAST\n2024-03-14,1,,2024-03-15,3\n2024-03-18,2,,,\n",
        ",A,,B\nDate,Close,Date,Close\n3/14/2024 16:00:00,1,3/15/2024 16:30:00,3\n"
        "3/18/2024 16:00:00,2,,\n",
        "Date,A,Date.1,B\n2024-03-14,1,2024-03-15,3\n2024-03-18,2,,\n",
        "Date,A,Date B,B\n45365,1,45366,3\n45369,2,,\n",
        "A,Date,B,Date\n1,2024-03-14,3,2024-03-15\n2,2024-03-18,,\n",
        "A,,,B,\n2024-03-14,1,,2024-03-15,3\n2024-03-18,2,,,\n",
        ",A,,B\n2024-03-14,1,2024-03-15,3\n2024-03-18,2,,\n",
    ],
)
def test_each_asset_takes_the_dates_of_its_own_column(read, text):
    assert by_day(read(text)) == {"A": {"03-14": 1, "03-18": 2}, "B": {"03-15": 3}}


def test_unnamed_pairs_of_dates_and_prices_are_refused(read):
    with pytest.raises(InputError, match="several columns of dates"):
        read("Date,Close,Date,Close\n2024-03-14,1,2024-03-15,3\n2024-03-18,2,2024-03-19,4\n")


def test_a_dividends_date_starts_no_new_asset(read):
    text = "Date,Close,Ex date,Dividend\n2024-03-14,1,2024-02-01,0.1\n2024-03-15,2,2024-02-01,0.1\n"
    assert by_day(read(text)) == {"XYZ": {"03-14": 1, "03-15": 2}}


WEEK = pd.bdate_range("2024-03-04", periods=7)


def bars(zone, hours, style="unix", days=WEEK):
    """Bars stamped `hours` from the local midnight of their trading day."""
    times = (days + pd.Timedelta(hours=hours)).tz_localize(zone)
    stamps = {
        "unix": times.as_unit("s").asi8,
        "local": [time.isoformat() for time in times],
        "utc": times.tz_convert("UTC").astype(str),
    }[style]
    return "time,close\n" + "".join(f"{stamp},{i + 1}.5\n" for i, stamp in enumerate(stamps))


@pytest.mark.parametrize("style", ["unix", "local", "utc"])
@pytest.mark.parametrize(
    ("zone", "hours"),
    [
        ("America/New_York", -7),  # foreign exchange, across the change of clocks
        ("America/New_York", 9.5),
        ("America/New_York", 16),
        ("Australia/Sydney", 10),
        ("Europe/Berlin", 0),
        ("Asia/Tokyo", 9),
    ],
)
def test_a_bar_is_dated_by_its_trading_day(read, zone, hours, style):
    text = bars(zone, hours, style)
    assert list(read(text).index) == list(read(text, timezone=zone).index) == list(WEEK)


@pytest.mark.parametrize("style", ["unix", "utc"])
@pytest.mark.parametrize("zone", ["Australia/Sydney", "Asia/Tokyo", "Asia/Kolkata"])
def test_an_eastern_midnight_in_utc_needs_its_zone(read, zone, style):
    with pytest.raises(InputError, match="--timezone"):
        read(bars(zone, 0, style))
    assert list(read(bars(zone, 0, style), timezone=zone).index) == list(WEEK)


def test_a_zone_meant_for_another_file_moves_no_bar_to_a_weekend(read):
    prices = read(bars("America/New_York", 9.5), timezone="Australia/Sydney")
    assert list(prices.index) == list(WEEK)


def test_a_week_from_sunday_to_thursday_is_kept(read):
    days = WEEK - pd.Timedelta(days=1)
    assert list(read(bars("Asia/Riyadh", 10, days=days)).index) == list(days)


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["-86400", "0", "86400"], ["1969-12-31", "1970-01-01", "1970-01-02"]),
        (["-315619200", "-315532800"], ["1960-01-01", "1960-01-02"]),
        (["1735603200000", "1735689600000000"], ["2024-12-31", "2025-01-01"]),
        (["202403141600", "202403151600"], ["2024-03-14", "2024-03-15"]),
        (["14mar2024", "15MAR2024"], ["2024-03-14", "2024-03-15"]),
        (["2024m1", "2024m2"], ["2024-01-31", "2024-02-29"]),
        (["2024Q1", "2024Q2"], ["2024-03-31", "2024-06-30"]),
    ],
)
def test_dates_in_programs_spellings(read, cells, dates):
    prices = read("open_time,close\n" + "".join(f"{cell},1.5\n" for cell in cells))
    assert list(prices.index) == list(pd.to_datetime(dates))


@pytest.mark.parametrize(
    "text",
    [
        "Year,Month,A\n2024,1,1.5\n2024,2,2.5\n",
        "Month,Year,A\nJan,2024,1.5\nFeb,2024,2.5\n",
        "year,month,day,A\n2024,1,31,1.5\n2024,2,29,2.5\n",
        "Year,Date,A\n2024,20240131,1.5\n2024,20240229,2.5\n",
        ",A,B\n,Last Price,Last Price\nDates,PX_LAST,PX_LAST\n2024-01-31,1.5,9\n2024-02-29,2.5,9\n",
        'Name,Alpha,#ERROR\nCode,A,\n2024-01-31,1.5,"$$ER: E100,NO DATA"\n2024-02-29,2.5,\n',
        "date,A\n2024-01-31,1.5\n2024-01-31,1.5\n2024-02-29,2.5\n",
        "date,symbol,close\n2024-01-31,A,1.5\n2024-02-29,A,2.5\n2024-02-29,A,2.5\n",
        "日期,股票代码,开盘,收盘\n2024-01-31,A,9,1.5\n2024-02-29,A,9,2.5\n",
    ],
)
def test_dates_and_names_are_found_wherever_they_are(read, text):
    prices = by_day(read(text))
    assert prices.pop("A") == {"01-31": 1.5, "02-29": 2.5}
    assert set(prices) <= {"B"}


@pytest.mark.parametrize(
    "text",
    [
        "2024.03.14,00:00,2,9,1,3,500\n2024.03.15,00:00,3,9,1,4,600\n",
        "날짜,시가,고가,저가,종가,거래량\n2024-03-14,2,9,1,3,500\n2024-03-15,3,9,1,4,600\n",
        "日付,終値,調整後終値\n2024/03/14,6,3\n2024/03/15,4,4\n",
        "Tarih,Şimdi,Açılış\n14.03.2024,3,2\n15.03.2024,4,3\n",
        "Date,PX_LAST,TOT_RETURN_INDEX_GROSS_DVDS\n2024-03-14,8,3\n2024-03-15,4,4\n",
    ],
)
def test_bars_give_one_asset(read, text):
    assert by_day(read(text)) == {"XYZ": {"03-14": 3, "03-15": 4}}


def test_dates_across_the_columns_are_named_as_such(read):
    with pytest.raises(InputError, match="across"):
        read("name,2024-01-31,2024-02-29\nAlpha,1.5,2.5\nBeta,3.5,4.5\n")


def test_columns_and_sheets_can_be_named(tmp_path):
    rows = {
        "booked": ["2024-04-01"] * 3,
        "when": ["2024-03-14", "2024-03-14", "2024-03-15"],
        "line": [701, 702, 701],
        "bid": [8, 8, 8],
        "mid": [1, 3, 2],
    }
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["a", "b"], "this": ["c", "d"]}).to_excel(book, sheet_name="Cover")
        pd.DataFrame(rows).to_excel(book, sheet_name="Data", index=False)
    options = {"sheet": "data", "date_column": "when", "asset_column": "line", "column": "mid"}
    prices = read_prices(path, **options)
    assert by_day(prices) == {"701": {"03-14": 1, "03-15": 2}, "702": {"03-14": 3}}
    for name, said in [("sheet", "--sheet"), ("column", "--column")]:
        with pytest.raises(InputError, match=said):
            read_prices(path, **options | {name: None})
    for name in options:
        with pytest.raises(InputError, match="nonesuch"):
            read_prices(path, **options | {name: "nonesuch"})


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
def test_western_encodings_need_no_option(read, encoding):
    prices = read("Date;Crédit É;Øst\n14/03/2024;£1,5;£2\n15/03/2024;£2,5;£3\n", encoding)
    assert prices.iloc[0].to_dict() == {"Crédit É": 1.5, "Øst": 2}


def test_another_code_page_is_named(read):
    text = "日付,終値,始値\n2024/03/14,3,2\n2024/03/15,4,3\n"
    with pytest.raises(InputError, match="--encoding"):
        read(text, "shift_jis")
    for saved_as in ("shift_jis", "utf-8"):
        assert read(text, saved_as, encoding="shift_jis")["XYZ"].tolist() == [3, 4]


CRSP = """PERMNO,date,TICKER,PRC,RET,DLRET
7,20240131,OLD,10,C,
7,20240229,NEW,-11,0.1,
7,20240331,NEW,9.9,-0.1,
8,20240131,X,20,-66,
8,20240229,OLD,16,-0.2,{}
"""


def test_crsp_assets_are_permnos_and_a_negative_price_is_a_midpoint(read):
    assert by_day(read(CRSP.format(""))) == {
        "7": {"01-31": 10, "02-29": 11, "03-31": 9.9},
        "8": {"01-31": 20, "02-29": 16},
    }


@pytest.mark.parametrize(("delisting", "last"), [(-0.5, 40), (-1, 0.01), ("S", 80), (-55, 80)])
def test_crsp_returns_include_the_delisting(read, delisting, last):
    assert by_day(read(CRSP.format(delisting), returns="decimal")) == {
        "7": {"01-31": 100, "02-29": 110, "03-31": 99},
        "8": {"01-31": 100, "02-29": last},
    }


def test_crsp_prices_may_not_hide_a_delisting(read):
    with pytest.raises(InputError, match=r"DLRET.*--returns decimal"):
        read(CRSP.format(-0.5))


def test_compustat_prices_are_adjusted_for_splits_and_dividends(read):
    text = "gvkey,datadate,tic,ajexdi,prccd,trfd\n1,2024-03-14,A,2,88,1\n1,2024-03-15,A,1,45,1.1\n"
    prices = read(text)
    assert by_day(prices) == {"A": {"03-14": 40, "03-15": 45}}
    assert read(text, column="prccd")["A"].tolist() == [88, 45]


@pytest.mark.parametrize(
    "heading", ["A_log_return", "log_ret", "A_log", "LogReturn", "ln return (A)"]
)
def test_log_returns_are_not_compounded_as_simple_ones(read, heading):
    text = f"date,{heading}\n2024-01-31,0.3\n2024-02-29,-0.3\n"
    with pytest.raises(InputError, match="--returns log"):
        read(text, returns="decimal")
    np.testing.assert_allclose(read(text, returns="log").iloc[:, 0], [100, 100 * np.exp(0.3), 100])


def test_a_percent_sign_is_a_hundredth_in_any_unit(read):
    text = "date,A\n2024-01-31,10%\n2024-02-29,-10%\n"
    for unit in ("decimal", "percent"):
        np.testing.assert_allclose(read(text, returns=unit)["A"], [100, 110, 99])


def test_volumes_yields_years_and_ids_are_left_out(read, caplog):
    text = (
        "date,A,A Dividend Yield,A Volume,Year,Account ID,High Yield Fund\n"
        "2024-03-14,50.5,1.2,0,2024,77,5.4\n2024-03-15,51.5,1.1,9000,2024,77,5.5\n"
    )
    assert list(read(text)) == ["A", "High Yield Fund"]
    assert "A Volume looks like volumes" in caplog.text
    assert read(text.replace(",0,", ",8,"), column="all").shape == (2, 6)


def test_a_table_of_yields_leaves_no_stray_asset(read):
    with pytest.raises(InputError, match="DGS2 looks like yields"):
        read("date,DGS2,DGS5,DGS10,DGS30,quality\n2024-03-14,4.7,4.3,4.3,4.4,0.7\n")


def test_a_column_that_only_behaves_like_volumes_is_asked_about():
    frame = rr.sample_prices().iloc[:100, :2]
    frame = frame.assign(X=np.random.default_rng(0).lognormal(13, 0.4, 100).round())
    with pytest.raises(InputError, match=r"X looks like volumes.*--column all"):
        read_prices(frame)
    assert list(read_prices(frame, column="all"))[-1] == "X"


@pytest.mark.parametrize(
    "text",
    [
        "date,ticker,close,currency\n2024-03-14,A,1,USD\n2024-03-14,B,2,JPY\n",
        "date,ticker,close\n2024-03-14,A,$1\n2024-03-14,B,¥2\n",
        "date,A,B\n2024-03-14,$1,2 €\n",
        "date,A,B\n2024-03-14,US$1,C$2\n",
        "date,A,Currency,B,Currency\n2024-03-14,1,USD,2,JPY\n",
        "date,A (USD),B (JPY)\n2024-03-14,1,2\n",
        "date,A,B\nCurrency,USD,JPY\n2024-03-14,1,2\n",
    ],
)
def test_assets_in_different_currencies_cannot_be_traded_together(read, text):
    with pytest.raises(InputError, match="different currencies"):
        rr.EqualWeight().fit(read(text))
    prices = read(text, currency="local")
    assert prices.iloc[0].tolist() == [1, 2]
    prices.iloc[:, 1] *= 0.5  # converted by the user
    rr.EqualWeight().fit(rr.Market(prices, currencies="USD"))


def test_a_shared_sign_agrees_with_a_code_and_pence_with_pounds(read):
    assert currency_of(read("date,A,B\n2024-03-14,$1,CAD 2\n")) == "CAD"
    prices = read("date,ticker,close,ccy\n2024-03-14,A,250,GBp\n2024-03-14,B,2,GBP\n")
    assert (currency_of(prices), prices.iloc[0].tolist()) == ("GBP", [2.5, 2])


def test_an_asset_that_changes_currency_is_refused(read):
    with pytest.raises(InputError, match="XYZ is priced in EUR, HRK"):
        read("date,close,currency\n2022-12-30,750,HRK\n2023-01-02,100,EUR\n")


@pytest.mark.parametrize(
    "text",
    [
        "Date,Close,Adj Close\n2024-03-14,10.1,9\n2024-03-15,12.3,11\n",
        "Date,Ticker,Close,Adj Close\n2024-03-14,XYZ,10.1,9\n2024-03-15,XYZ,12.3,11\n",
        "Date,XYZ.Close,XYZ.Adjusted\n2024-03-14,10.1,9\n2024-03-15,12.3,11\n",
        "Date,PX_LAST,TOT_RETURN_INDEX_NET_DVDS\n2024-03-14,10.1,9\n2024-03-15,12.3,11\n",
    ],
)
def test_adjusted_prices_are_scaled_to_end_at_the_close_as_traded(read, tmp_path, text):
    prices = read(text)
    assert prices["XYZ"].tolist() == pytest.approx([9 * 12.3 / 11, 12.3])
    prices.to_parquet(tmp_path / "saved.parquet")  # pandas writes attrs as JSON


def test_compounded_returns_have_no_traded_price(read):
    prices = read("date,A\n2024-01-31,0.1\n2024-02-29,-0.1\n", returns="decimal")
    with pytest.raises(InputError, match="nothing trades at its level"):
        rr.orders(rr.EqualWeight().fit(prices), prices, cash=1000)
