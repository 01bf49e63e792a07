"""Prices that jump threefold or more and come straight back: these are no prices."""

import numpy as np
import pandas as pd

from ratiorl.market.dates import day_numbers

_SPIKE = 2.85  # threefold, less a day's real move
_UNDONE = 0.2  # the most of the jump, in logs, that may remain
_AT_ONCE_DAYS = 4


def large_moves(values: np.ndarray, factor: float) -> np.ndarray:
    """The columns in which one price may be `factor` times the one before, or as far below it."""
    ratios = values[1:] / values[:-1]
    still = (ratios < factor) & (ratios > 1 / factor)
    return np.flatnonzero(~still.all(axis=0))  # A gap may hide one, so it counts.


def without_spikes(prices: pd.DataFrame) -> tuple[pd.DataFrame, list[tuple[int, int, str]]]:
    """The prices with each spike left empty, and each spike's row, column and description.

    This is the one rule that reads a later price: it says what the data is, not what to hold.
    """
    values, days, found = prices.to_numpy(), day_numbers(prices.index), []
    for column in large_moves(values, _SPIKE).tolist():
        rows = np.flatnonzero(~np.isnan(values[:, column]))
        logs, done = np.log(values[rows, column]), 0
        for k in (np.flatnonzero(np.abs(np.diff(logs)) >= np.log(_SPIKE)) + 1).tolist():
            last = max(k + 1, np.searchsorted(days[rows], days[rows[k]] + _AT_ONCE_DAYS))
            away = np.abs(logs[k : last + 1] - logs[k - 1])
            back = np.flatnonzero(away < _UNDONE * away[0])
            if k <= done or not back.size or away[: back[0]].min() < (1 - _UNDONE) * away[0]:
                continue
            done = k + int(back[0])
            before, after = values[rows[[k - 1, done]], column]
            found += [
                (row, column, f"{values[row, column]:.6g}, between {before:.6g} and {after:.6g}")
                for row in rows[k:done].tolist()
            ]
    if not found:
        return prices, found
    cleaned = values.copy()
    cleaned[[row for row, _, _ in found], [column for _, column, _ in found]] = np.nan
    table = pd.DataFrame(cleaned, prices.index, prices.columns)
    table.attrs = prices.attrs
    return table, found
