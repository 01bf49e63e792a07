"""Reading prices from files."""

from typing import Any

import pandas as pd

from ratiorl.market.prices import check_prices


def read_prices_with_notes(paths: Any, *options: Any) -> tuple[pd.DataFrame, list[str]]:
    tables = [pd.read_csv(path, index_col=0, parse_dates=True) for path in paths]
    return check_prices(pd.concat(tables, axis=1, sort=True)), []


def read_prices(path: Any) -> pd.DataFrame:
    return read_prices_with_notes([path])[0]
