from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ratiorl import InputError, read_members, read_signals, read_table

NAN = np.nan


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="table.csv"):
    Path(name).write_text(text)
    return name


def assert_values(table, columns):
    assert list(table.index.strftime("%Y-%m-%d")) == ["2024-03-14", "2024-03-15"]
    assert list(table) == list(columns)
    np.testing.assert_array_equal(table.T, list(columns.values()))


@pytest.mark.parametrize(
    "text",
    [
        "date,A,B\n2024-03-14,-0.5,\n2024-03-15,0,1\n",
        "date;A;B\n15.03.2024;0%;100%\n14.03.2024;-50,0%;\n",
        "date,A,B\n2024-03-14,0.5-,\n2024-03-15,0,1\n",
        "date,asset,weight\n2024-03-14,A,-0.5\n2024-03-15,A,0\n2024-03-15,B,1\n",
        "Date,A,Date,B\n2024-03-14,-0.5,2024-03-15,1\n2024-03-15,0,,\n",
    ],
)
def test_numbers_of_any_sign_are_read_in_any_layout(text):
    assert_values(read_table(saved(text)), {"A": [-0.5, 0], "B": [NAN, 1]})


def test_no_column_is_dropped_for_its_heading():
    text = "date,Volume,Yield,Price,Year\n2024-03-14,9000,1,2,2024\n2024-03-15,0,1,2,2024\n"
    assert list(read_table(saved(text))) == ["Volume", "Yield", "Price", "Year"]


def test_two_equal_payments_on_one_day_are_not_taken_for_one():
    with pytest.raises(InputError, match="Add them up"):
        read_table(saved("date,amount\n2024-03-14,500\n2024-03-14,500\n"))


def test_one_field_of_a_folder_of_bars_can_be_read(tmp_path):
    for name, volume in [("A", 5), ("B", 0)]:
        saved(f"Date,Close,Volume\n2024-03-14,1,{volume}\n2024-03-15,1,7\n", f"{name}.csv")
    assert_values(read_table(tmp_path, column="volume"), {"A": [5, 7], "B": [0, 7]})


def test_the_files_own_spelling_outranks_options_meant_for_others():
    path = saved("date,A\n03/14/2024,1.5\n03/15/2024,2\n")
    assert_values(read_table(path, date_order="dmy", decimal="comma"), {"A": [1.5, 2]})
    unclear = read_table(saved("date;A\n01/02/2024;1,234\n"), date_order="dmy", decimal="comma")
    assert unclear["A"].to_dict() == {pd.Timestamp("2024-02-01"): 1.234}


@pytest.mark.parametrize(
    "text",
    [
        "asset,start,end\nA,2020-01-02,\nNA,2019-03-04,2021-05-13\n",
        "Index members\n\nStart Date;Ticker;End Date\n02/01/2020;A;\n04/03/2019;NA;13/05/2021\n",
    ],
)
def test_spells_keep_an_open_end(text):
    spells = read_members(saved(text))
    assert list(spells) == ["asset", "start", "end"]
    assert spells.to_numpy().tolist() == [
        ["A", pd.Timestamp("2020-01-02"), pd.NaT],
        ["NA", pd.Timestamp("2019-03-04"), pd.Timestamp("2021-05-13")],
    ]


@pytest.mark.parametrize("row", ["B,2020-01-02,2021-02-30", "B,,2021-01-04", ",2020-01-02,"])
def test_a_broken_spell_is_named(row):
    with pytest.raises(InputError, match="line 3"):
        read_members(saved(f"asset,start,end\nA,2020-01-02,\n{row}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "date,A,B\n2024-03-14,True,False\n2024-03-15,True,TRUE\n",
        "date,A,B\n2024-03-14,1,\n2024-03-15,1,1\n",
        "date,ticker\n2024-03-14,A\n2024-03-15,A\n2024-03-15,B\n",
        'date,tickers\n2024-03-14,A\n2024-03-15,"A,B"\n',
        "date,ticker,member\n2024-03-14,A,true\n2024-03-14,B,false\n2024-03-15,A,1\n2024-03-15,B,1\n",
    ],
)
def test_members_by_date_are_true_or_false(text):
    members = read_members(saved(text))
    assert set(members.dtypes) == {np.dtype(bool)}
    assert_values(members, {"A": [True, True], "B": [False, True]})


MACRO = "date,vix,curve\n2024-03-14,14,\n2024-03-15,15,-0.4\n"


def test_signals_are_by_asset_only_where_the_columns_are_assets():
    scores = saved("date,A,Z\n2024-03-14,1,2\n2024-03-15,3,4\n", "score.v2.csv")
    fear = saved("DATE,OPEN,HIGH,LOW,CLOSE\n2024-03-14,1,9,1,5\n2024-03-15,1,9,1,6\n", "fear.csv")
    signals = read_signals([saved(MACRO), scores, fear], ["A", "B"])
    assert list(signals) == ["vix", "curve", "score.v2", "fear"]
    assert (signals["curve"].tolist(), signals["fear"].tolist()) == ([-0.4], [5, 6])
    assert_values(signals["score.v2"], {"A": [1, 3], "Z": [2, 4]})


def test_each_column_of_a_long_table_is_a_signal_by_asset():
    text = "date,asset,value,size\n2024-03-14,A,1,2\n2024-03-15,A,3,4\n2024-03-15,B,5,6\n"
    signals = read_signals(saved(text), ["A", "B"])
    assert_values(signals["value"], {"A": [1, 3], "B": [NAN, 5]})
    assert_values(signals["size"], {"A": [2, 4], "B": [NAN, 6]})


def test_a_signal_can_be_named():
    path = saved("DATE,VIXCLS\n2024-03-14,14\n2024-03-15,15\n", "A=B.csv")
    assert list(read_signals(path, ["A"])) == ["VIXCLS"]
    assert list(read_signals([f"fear={path}", f"vix={saved(MACRO)}"], ["A"])) == ["fear", "vix"]
    assert list(read_signals({"fear": path}, ["A"])) == ["fear"]
    with pytest.raises(InputError, match="none of them fear"):
        read_signals("fear=table.csv", ["A"])
    with pytest.raises(InputError, match="already a signal vix"):
        read_signals([f"vix={path}", "table.csv"], ["A"])
