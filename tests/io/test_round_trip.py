"""Any table, written in any supported form, reads back equal."""

import csv
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from ratiorl import read_prices
from ratiorl.io.csv_out import to_csv

NAMES = ["AAPL", "BRK-B", "NA", "7203", "<script>", "=1+1", "$x$", 'Nestlé, "N"', "a;b", "株"]
DATE_FORMATS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y%m%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%b-%y",
    "%B %d, %Y",
    "%Y-%m-%dT00:00:00+09:00",
    "%m/%d/%Y 4:00 PM",
]
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@st.composite
def tables(draw):
    names = sorted(draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True)))
    # The first date is past the 12th, so the order of day and month always shows.
    start = pd.Timestamp(draw(st.integers(1990, 2020)), draw(st.integers(1, 12)), 19)
    rows = draw(st.sampled_from([2, 7, 130]))
    dates = pd.date_range(
        start, periods=rows, freq=draw(st.sampled_from(["B", "D", "7D"])), unit="us"
    )
    random = np.random.default_rng(draw(st.integers(0, 999)))
    level = draw(st.sampled_from([0.05, 50, 5e3, 5e6]))
    values = (level * np.exp(random.normal(0, 0.02, (rows, len(names))).cumsum(0))).round(4)
    values[1:][random.random(values[1:].shape) < draw(st.sampled_from([0, 0.3]))] = np.nan
    return pd.DataFrame(values, pd.DatetimeIndex(dates.to_numpy(), name="date"), names)


def laid_out(prices, layout):
    """The header rows and the body rows, each starting with its date."""
    names, rows = list(prices), list(prices.itertuples())
    if layout == "wide":
        return [["date", *names]], rows
    if layout == "long":
        body = [(row[0], name, 7, row[i + 1]) for i, name in enumerate(names) for row in rows]
        return [["date", "ticker", "volume", "close"]], body
    if layout == "single":
        return [["date", "close", "adj close"]], [(row[0], row[1], row[1]) for row in rows]
    fields = ["Price", *["Close"] * len(names), *["Volume"] * len(names)]
    header = [fields, ["Ticker", *names, *names], ["Date", *[""] * 2 * len(names)]]
    return header, [(*row, *[7] * len(names)) for row in rows]


@seeded
@given(tables(), st.sampled_from(["wide", "long", "single", "yfinance"]), st.data())
def test_any_text_form_reads_back_equal(prices, layout, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    if layout == "single":
        prices = prices.iloc[:, :1].set_axis(["XYZ"], axis=1)
    date_format, missing = pick(*DATE_FORMATS), pick("", "NaN", "null", ".", "#N/A")
    marks = str.maketrans(
        dict(zip(",.", pick(("", "."), ",.", ("", ","), ".,", " ,"), strict=True))
    )

    def spelt(cell):
        if isinstance(cell, float):
            return missing if np.isnan(cell) else f"{cell:,.4f}".translate(marks)
        return cell.strftime(date_format) if isinstance(cell, pd.Timestamp) else cell

    header, body = laid_out(prices, layout)
    if layout in ("long", "single"):
        header = [list(map(pick(str.upper, str.title), header[0]))]
    body = [list(map(spelt, row)) for row in body][:: pick(1, -1)]
    body.insert(data.draw(st.integers(0, len(body))), pick([], [""] * len(body[0]), ["  "]))
    title = pick([], [["Prices, as exported"], []], [["Exported", "2024-05-06"]])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "XYZ.csv"
        with path.open("w", newline="", encoding=pick("utf-8", "utf-8-sig")) as file:
            csv.writer(
                file,
                delimiter=pick(",", ";", "\t", "|"),
                lineterminator=pick("\n", "\r\n", "\r"),
                quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
            ).writerows([*title, *header, *body])
        read = read_prices(path)
    pd.testing.assert_frame_equal(read, prices, check_exact=True)


@settings(seeded, max_examples=60)
@given(tables(), st.sampled_from(["csv", "xlsx", "parquet", "frame"]), st.booleans())
def test_any_stored_form_reads_back_equal(prices, kind, long):
    if kind != "csv":  # openpyxl would store =1+1 as a formula
        prices = prices.rename(columns={"=1+1": "B"}).sort_index(axis=1)
    table = (
        prices.melt(ignore_index=False, var_name="symbol", value_name="price") if long else prices
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"a.{kind}"
        if kind == "csv":
            path.write_bytes(to_csv(table))
        elif kind != "frame":
            (table.to_excel if kind == "xlsx" else table.to_parquet)(path)
        read = read_prices(table if kind == "frame" else path)
    pd.testing.assert_frame_equal(read, prices, check_exact=True, check_like=True)
