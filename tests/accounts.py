"""Prices that end today, as orders need."""

import pandas as pd


def recent(prices):
    return prices.set_axis(pd.bdate_range(end=pd.Timestamp.now().date(), periods=len(prices)))


def flat(**prices):
    return recent(pd.DataFrame(prices, range(30)))
