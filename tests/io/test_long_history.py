import numpy as np
import pandas as pd
import pytest

from ratiorl.errors import InputError
from ratiorl.io.long_history import read_history
from ratiorl.io.reading import Reading
from ratiorl.planner.history import RETURNS, LongHistory

HEAD = "country,year,stocks,bonds,bills,inflation\n"
PLAIN = HEAD + "NA,1950,0.1,-0.025,0.01,0.02\nNA,1951,0.2,0.03,NA,0.04\n"
NUMBERS = np.array([[0.1, -0.025, 0.01, 0.02], [0.2, 0.03, np.nan, 0.04]])


def read(tmp_path, text, encoding="utf-8", **spelling):
    (tmp_path / "long.csv").write_text(text, encoding=encoding)
    return read_history(tmp_path / "long.csv", Reading(**spelling))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN, "utf-8"),
        (PLAIN.replace(",", ";").replace(".", ","), "utf-8-sig"),
        (PLAIN.replace(",", "\t"), "utf-16"),
        (f"Long returns\n\n{PLAIN.replace(HEAD, HEAD.upper())}\nSource: mine\n", "utf-8"),
        (HEAD + "NA,1950,10%,-2.5%,1%,2%\nna ,1951,20%,3%,#N/A,4%\n", "utf-8"),
    ],
)
def test_a_history_is_read_as_spreadsheets_save_it(tmp_path, text, encoding):
    rows = read(tmp_path, text, encoding)
    assert rows[RETURNS].to_numpy() == pytest.approx(NUMBERS, nan_ok=True)
    assert rows.year.tolist() == [1950, 1951] and rows.country.nunique() == 1


def test_a_workbook_is_read(tmp_path):
    rows = pd.DataFrame(NUMBERS, columns=RETURNS)
    rows["date"] = pd.to_datetime(["1950-01-31", "1950-02-28"])
    rows.to_excel(tmp_path / "long.xlsx", index=False)
    found = read_history(tmp_path / "long.xlsx", Reading())
    pd.testing.assert_frame_equal(found, rows, check_dtype=False)


def test_dates_that_could_be_read_two_ways_are_asked_about(tmp_path):
    text = "date,stocks,bonds,bills,inflation\n01/02/1950,0.1,0,0,0\n01/03/1950,0.1,0,0,0\n"
    with pytest.raises(InputError, match="--date-order"):
        read(tmp_path, text)
    assert read(tmp_path, text, date_order="dmy").date.dt.month.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("0.03", "#DIV/0!"), "On line 3, bonds is '#DIV/0!'"),
        (PLAIN.replace("1951", "Total"), "On line 3, year is 'Total'"),
        (PLAIN + "NA,1952,0,1,0.2,0.3,0.4\n", "7 cells on line 4"),
        (PLAIN.replace("bills", "cash"), "no column bills"),
        (PLAIN.replace("country", "stocks"), "Two columns are headed stocks"),
        (HEAD + "A,1950,10,-2,1,2\nA,1951,-20,3,2,4\n", "looks like percentages"),
    ],
)
def test_a_fault_in_a_history_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        LongHistory.of(read(tmp_path, text))
