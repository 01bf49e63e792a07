"""The rolling window of returns that an optimiser is given."""

from typing import NamedTuple

import numpy as np

from ratiorl.market.history import History
from ratiorl.optimise.decision import Decision

NO_DATA = "there were too few returns to estimate from, so held equal weights"

_OLD_ENOUGH_DAYS = 3 * 365


class Sample(NamedTuple):
    returns: np.ndarray  # [period, eligible asset]
    rows: np.ndarray  # each period's row in the history
    eligible: np.ndarray


def estimation_window(history: History, lookback: int) -> Sample | None:
    """The last `lookback` returns of the assets that are old enough; None if there are too few.

    The window is shorter only while no investable asset is that old, or by the returns that span
    a hole in the dates. On monthly prices it can span decades, so three years is old enough: the
    returns that such an asset lacks are the older assets' average, scaled to its own volatility.
    """
    investable, age = history.investable[-1], history.age
    span = min(lookback, int(age[investable].max()))
    first = history.length - span
    returns, rows = history.returns[first:], np.arange(first, history.length)
    if np.count_nonzero(holes := history.spans_hole[first:]):
        returns, rows = returns[~holes], rows[~holes]
    # A few days' holiday at the start of a file should not make an asset a late listing.
    needed = min(span - min(5, span // 50), history.rows_in(_OLD_ENOUGH_DAYS, at_least=12))
    eligible = investable & (age >= needed) & history.has_moved(first)
    if len(rows) < 2 or not np.count_nonzero(eligible):
        return None
    if np.count_nonzero(eligible & (age >= span)) == len(age):  # Nothing need be copied.
        return Sample(returns, rows, eligible)
    returns, age = returns[:, eligible], age[eligible]
    if (young := np.flatnonzero(age < span)).size and young.size < len(age):
        market = returns[:, age >= span].mean(axis=1)
        for i in young:
            lacking = np.searchsorted(rows, history.length - age[i])
            scale = returns[lacking:, i].std() / max(market[lacking:].std(), 1e-12)
            returns[:lacking, i] = market.mean() + (market[:lacking] - market.mean()) * scale
    return Sample(returns, rows, eligible)


def without_estimates(history: History) -> Decision:
    investable = history.investable[-1]
    return Decision(investable / investable.sum(), exceptions=(NO_DATA,))
