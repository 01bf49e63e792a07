"""Reading a clean 500 × 7,500 CSV, checks included, beside a bare `pandas.read_csv`."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, timed
from ratiorl.io.csv_out import to_csv
from ratiorl.io.prices import read_prices


def run() -> Iterator[Row]:
    moves = np.random.default_rng(0).normal(0, 0.01, (7500, 500))
    dates = pd.bdate_range("1995-01-02", periods=len(moves), name="date")
    prices = pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), dates).add_prefix("A")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "prices.csv"
        for digits, table in [("cents", prices.round(2)), ("full precision", prices)]:
            path.write_bytes(to_csv(table))
            ours, read = timed(partial(read_prices, path))
            peer, expected = timed(partial(pd.read_csv, path))
            np.testing.assert_allclose(read, expected.iloc[:, 1:], rtol=1e-12)
            yield Row(
                f"Read a 500 × 7,500 CSV, {digits}",
                ours,
                "pandas.read_csv",
                peer,
                note="the peer checks nothing and leaves dates as text",
            )
