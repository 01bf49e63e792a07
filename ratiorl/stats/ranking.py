"""Rank correlations and quantile portfolios, row by row. NaN marks a value that is left out."""

from typing import NamedTuple

import numpy as np

from ratiorl.compiled import compiled


class Sorted(NamedTuple):
    """Values [row, item] with each row's order, so that one sort serves many comparisons."""

    values: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Sorted":
        # Sorting with NaN is several times slower than with infinity.
        order = np.argsort(np.where(np.isnan(values), np.inf, values), axis=1)
        return cls(np.ascontiguousarray(values), np.ascontiguousarray(order))

    def rows(self, start: int, stop: int) -> "Sorted":
        return Sorted(self.values[start:stop], self.order[start:stop])


def rank_correlations(first: Sorted, second: Sorted) -> np.ndarray:
    """Spearman's correlation on each row, among the items that have both values."""
    found, items = np.empty(len(first.values)), first.values.shape[1]
    _correlate(first, second, np.empty((2, items)), np.empty(items, np.int64), found)
    return found


def quantile_portfolios(
    scores: Sorted, returns: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each quantile's mean return [row, quantile], lowest scores first, and the weights
    [row, item] that are long 1 in the highest and short 1 in the lowest.

    The cuts are those of `pandas.qcut`. Equal scores share the places that they span equally.
    """
    totals, sizes = np.zeros((2, len(returns), count))
    weights = np.zeros(returns.shape)
    _fill_quantiles(scores, returns, totals, sizes, weights)
    return totals / np.where(sizes > 0, sizes, np.nan), weights


@compiled()
def _rank(values: np.ndarray, kept: np.ndarray, count: int, ranks: np.ndarray) -> None:
    """Ranks, centred on zero, of the first `count` of `kept`, which are in ascending order."""
    start = 0
    while start < count:
        stop = start + 1
        while stop < count and values[kept[stop]] == values[kept[start]]:
            stop += 1
        for place in range(start, stop):
            ranks[kept[place]] = (start + stop - count) / 2
        start = stop


@compiled(error_model="numpy")
def _correlate(
    first: Sorted, second: Sorted, ranks: np.ndarray, kept: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(out)):
        count = 0
        for side in range(2):
            own, count = (second if side else first), 0
            for i in own.order[row]:
                kept[count] = i
                count += not np.isnan(first.values[row, i] + second.values[row, i])
            _rank(own.values[row], kept, count, ranks[side])
        product, first_squares, second_squares = 0.0, 0.0, 0.0
        for i in kept[:count]:
            product += ranks[0, i] * ranks[1, i]
            first_squares += ranks[0, i] ** 2
            second_squares += ranks[1, i] ** 2
        out[row] = product / np.sqrt(first_squares * second_squares)


@compiled(error_model="numpy")
def _fill_quantiles(
    scores: Sorted, returns: np.ndarray, totals: np.ndarray, sizes: np.ndarray, weights: np.ndarray
) -> None:
    quantiles = totals.shape[1]
    for row in range(len(returns)):
        values, order, count = scores.values[row], scores.order[row], 0
        for value in values:
            count += not np.isnan(value)
        if count < 2 or values[order[0]] == values[order[count - 1]]:
            continue
        for place in range(count):
            sizes[row, max(place * quantiles - 1, 0) // (count - 1)] += 1
        start = 0
        while start < count:
            stop, earned, weight = start, 0.0, 0.0
            while stop < count and values[order[stop]] == values[order[start]]:
                earned += returns[row, order[stop]]
                stop += 1
            for place in range(start, stop):
                quantile = max(place * quantiles - 1, 0) // (count - 1)
                totals[row, quantile] += earned / (stop - start)
                weight += (int(quantile == quantiles - 1) - int(quantile == 0)) / sizes[
                    row, quantile
                ]
            for place in range(start, stop):
                weights[row, order[place]] = weight / (stop - start)
            start = stop
