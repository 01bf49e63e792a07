import numpy as np
import pandas as pd

from ratiorl import read_prices
from ratiorl.io.csv_out import to_csv


def test_formulas_stay_text_and_numbers_stay_numbers():
    frame = pd.DataFrame(
        {"=1+1": [-0.5, np.nan], "asset": ["+x", "a;=b"], "mixed": [-1, "@c"]}, ["-a", 'say "b"']
    )
    expected = ",'=1+1,asset,mixed\n'-a,-0.5,'+x,-1\n" + '"say ""b""",,"a;=b",\'@c\n'
    assert to_csv(frame).decode() == expected


def test_an_empty_table_keeps_its_header():
    assert to_csv(pd.DataFrame(columns=["asset", "shares"]), index=False) == b"asset,shares\n"


def test_names_and_every_digit_survive_a_round_trip(tmp_path):
    names = ["=1+1", "'=1+1", "<script>", "$x$", "-a,b", "'plain"]
    values = np.random.default_rng(0).lognormal(0, 9, (3, len(names)))
    prices = pd.DataFrame(
        values, pd.date_range("2024-01-01", periods=3, name="date", unit="us"), names
    )
    (tmp_path / "a.csv").write_bytes(to_csv(prices))
    read = read_prices(tmp_path / "a.csv")
    pd.testing.assert_frame_equal(read, prices, check_exact=True, check_freq=False)
