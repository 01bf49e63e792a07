"""The sample prices. They come from skfolio, under the terms in LICENSE beside this file."""

from pathlib import Path

import pandas as pd

SAMPLE_NOTE = (
    "The sample holds survivors only: 20 stocks picked from the S&P 500 with hindsight, which "
    "flatters every strategy. It comes from skfolio, and is for tests and examples only."
)


def sample_prices() -> pd.DataFrame:
    """Adjusted daily closes of 20 US stocks, 1990-2022. Survivors only; not for trading."""
    path = Path(__file__).with_name("sp500_dataset.csv.gz")
    return pd.read_csv(path, index_col=0, parse_dates=True).rename_axis("date")


def is_sample(prices: pd.DataFrame) -> bool:
    """Whether these prices are the sample, or a part of it."""
    if prices.index[-1].year > 2022 or prices.shape[1] > 20:
        return False
    return sample_prices().reindex_like(prices).eq(prices).all(axis=None)
