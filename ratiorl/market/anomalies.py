"""Prices that are valid but would mislead: assets that behave like cash, splits and bad prints."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ratiorl.market.dates import periods_per_year

_SPLIT_FACTORS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50, 100])


def cash_like_assets(prices: pd.DataFrame) -> list[str]:
    """Assets that barely move or barely ever lose, such as T-bill funds and constant columns."""
    found = []
    for asset, dates, quotes in _histories(prices):
        if len(quotes) > 10:
            moves = np.diff(np.log(quotes)) * np.sqrt(periods_per_year(dates))
            volatility, downside = moves.std(), np.sqrt(np.mean(np.minimum(moves, 0) ** 2))
            if volatility < 0.01 or (volatility < 0.02 and downside < 0.003):
                found.append(asset)
    return found


def suspicious_moves(prices: pd.DataFrame) -> pd.DataFrame:
    """Likely unadjusted splits and bad prints, as rows of date, asset, event and detail.

    This looks at both sides of a move, so it is for warnings only and never for a decision.
    """
    rows = [
        (dates[i], asset, event, detail)
        for asset, dates, quotes in _histories(prices)
        for i, event, detail in _odd_moves(quotes)
    ]
    events = pd.DataFrame(sorted(rows), columns=["date", "asset", "event", "detail"])
    return events.astype({"date": "datetime64[us]"})


def describe_events(events: pd.DataFrame) -> list[str]:
    rows = events.itertuples(index=False)
    return [f"{asset} on {date.date()}: {event}, {detail}." for date, asset, event, detail in rows]


def _odd_moves(quotes: np.ndarray) -> Iterator[tuple[int, str, str]]:
    moves = np.diff(np.log(quotes))
    explained = -1
    for i in np.flatnonzero(np.abs(moves) > np.log(1.25)).tolist():
        size = abs(moves[i])
        nearby = np.abs(np.r_[moves[max(i - 20, 0) : i], moves[i + 2 : i + 22]])
        # An upper quantile, since a thinly traded asset's median move is zero.
        usual = np.quantile(nearby, 0.75, method="lower") if len(nearby) else 0.0
        if i <= explained or size < min(8 * usual, np.log(5)):
            continue
        step = f"{quotes[i]:.6g} to {quotes[i + 1]:.6g} ({np.expm1(moves[i]):+.0%})"
        undone = np.flatnonzero(np.abs(np.cumsum(moves[i : i + 3])) < 0.15 * size)
        factor = _SPLIT_FACTORS[np.abs(np.log(_SPLIT_FACTORS) - size).argmin()]
        # The smaller the split, the more often real moves resemble it, so the closer it must match.
        slack = {1.5: 0.015, 2: 0.06}.get(factor, 0.15)
        if len(undone):
            explained = i + undone[0]
            yield i + 1, "possible bad print", f"{step}, then back to {quotes[explained + 1]:.6g}"
        elif abs(size - np.log(factor)) < slack and (factor > 1.5 or moves[i] < 0):
            new, old = ("3", "2") if factor == 1.5 else (f"{factor:g}", "1")
            ratio = f"{new}-for-{old}" if moves[i] < 0 else f"{old}-for-{new}"
            yield i + 1, "possible unadjusted split", f"{step}, close to a {ratio} split"
        elif size > np.log(5):
            yield i + 1, "possible bad print", f"{step} in one step"


def _histories(prices: pd.DataFrame) -> Iterator[tuple[str, pd.DatetimeIndex, np.ndarray]]:
    """Each asset with the dates on which it has a price, and those prices."""
    for asset, column in zip(prices.columns, prices.to_numpy().T, strict=True):
        known = ~np.isnan(column)
        yield asset, prices.index[known], column[known]
