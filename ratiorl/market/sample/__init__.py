"""The sample prices. They come from skfolio, under the terms in LICENSE beside this file."""

from pathlib import Path

import pandas as pd

from ratiorl.market.odd_moves import mark_adjusted
from ratiorl.market.provenance import vouch

SAMPLE_NOTE = (
    "The sample holds survivors only: 20 stocks picked from the S&P 500 with hindsight, which "
    "flatters every strategy. It comes from skfolio, and is for tests and examples only."
)


def sample_prices() -> pd.DataFrame:
    """Adjusted daily closes of 20 US stocks, 1990-2022. Survivors only; not for trading.

    Example:
    >>> prices = rr.sample_prices().loc["2015":]
    """
    path = Path(__file__).with_name("sp500_dataset.csv.gz")
    prices = pd.read_csv(path, index_col=0, parse_dates=True).rename_axis("date")
    return mark_adjusted(vouch(prices, is_sample=True))


def is_sample(prices: pd.DataFrame) -> bool:
    """Whether these prices are the sample, or a part of it."""
    if prices.index[-1].year > 2022 or prices.shape[1] > 20:
        return False
    return sample_prices().reindex_like(prices).eq(prices).all(axis=None)
