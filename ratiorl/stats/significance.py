"""Skill or luck: a paired block bootstrap, corrected for every comparison made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.stats.bootstrap import BlockBootstrap
from ratiorl.stats.metrics import quotient
from ratiorl.stats.ratios import gain, loss

LEVEL = 0.05
DRAWS = 1999
MIN_PERIODS = 60
FEWEST_MEANS, FEWEST_BLOCKS = 12, 3
# With no rate known, interest counts as gain. A gap must then stand over this yearly rate too.
CAUTIOUS_THRESHOLD = 0.03


@dataclass(frozen=True)
class Measure:
    """A figure made of sums over periods, so that all resamples take one matrix product.

    parts: What is summed, from excess returns [period, series] that are NaN outside their span.
    of_sums: The figure, from the sum of each part.
    no_edge: Its value for a series that is its own threshold, as the benchmark can be.
    """

    name: str
    parts: Callable[[np.ndarray], list[np.ndarray]]
    of_sums: Callable[..., np.ndarray]
    no_edge: float

    def __call__(self, excess: np.ndarray) -> np.ndarray:
        return self.of_sums(*(np.nansum(part, axis=0) for part in self.parts(excess)))


OMEGA = Measure("omega", lambda excess: [gain(excess), loss(excess)], quotient, 1.0)


def mean_over_deviation(name: str, per_year: float) -> Measure:
    """Sharpe's ratio, a year. Of returns over a benchmark, it is the information ratio."""

    def of_sums(count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
        mean = quotient(total, count)
        variance = quotient(squares - total * mean, count - 1)
        return quotient(mean, np.sqrt(np.maximum(variance, 0))) * np.sqrt(per_year)

    return Measure(name, lambda excess: [~np.isnan(excess), excess, excess**2], of_sums, 0.0)


def resampled(measure: Measure, excess: np.ndarray, seed: int = 0) -> np.ndarray:
    """The measure [1 + draw, series] of excess returns [period, series]: as they were, then
    resampled.

    Every series is resampled on the same dates. Blocks are the cube root of the length long, which
    keeps spells of volatility.
    """
    each = measure.parts(excess)
    parts = np.nan_to_num(np.hstack(each))
    bootstrap = BlockBootstrap(len(excess), round(len(excess) ** (1 / 3)))
    sums = np.vstack([parts.sum(axis=0), bootstrap.sums(np.random.default_rng(seed), parts, DRAWS)])
    flat = np.abs(np.nan_to_num(excess)).max(axis=0) < 1e-14
    return np.where(flat, measure.no_edge, measure.of_sums(*np.hsplit(sums, len(each))))


@dataclass(frozen=True, eq=False)
class Intervals:
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray
    error: np.ndarray  # the standard error of each estimate alone


def simultaneous(estimates: np.ndarray, draws: np.ndarray, blocks: float | np.ndarray) -> Intervals:
    """95% intervals that hold all at once, and two-sided p-values to match, by the largest
    standardised error in each draw. Nothing is claimed where an estimate is not finite."""
    from scipy.special import ndtr, stdtr, stdtrit

    usable = np.isfinite(draws).all(axis=0) & np.isfinite(estimates)
    errors = np.where(usable, draws, 0) - np.where(usable, estimates, 0)
    spread = np.where(usable, errors.std(axis=0), np.nan)
    scale = np.maximum(spread, 1e-9)
    largest = np.abs(errors / np.where(usable, scale, 1)).max(axis=1, initial=0)
    # The spread itself rests on few blocks in a short history: widen as Student's t would.
    freedom = np.maximum(blocks - 1, 1)
    tails = np.sort(ndtr(-largest))
    reach = -stdtrit(freedom, tails[round(LEVEL * (len(tails) + 1)) - 1]) * spread
    seen = stdtr(freedom, -np.abs(estimates) / scale)
    p_value = (1 + np.searchsorted(tails, seen, "right")) / (len(tails) + 1)
    identical = (spread < 1e-9) & (np.abs(estimates) < 1e-6)
    p_value = np.where(identical, 1.0, np.where(usable, p_value, np.nan))
    return Intervals(estimates - reach, estimates + reach, p_value, spread)


def differences(
    measure: Measure,
    excess: np.ndarray,
    pairs: Sequence[tuple[Any, Any]],
    seed: int = 0,
    cautious: np.ndarray | None = None,
) -> pd.DataFrame:
    """`<measure>_diff, low, high, p_value` for pairs of columns, or of lists of them to average.

    Series may span different dates, and are NaN outside their own: one that is all NaN has no
    gap to any other. `cautious` holds the same series over another threshold: each interval then
    covers both, and a gap must show in both.
    """
    heading = f"{measure.name}_diff"
    if not len(pairs):
        return pd.DataFrame(columns=[heading, "low", "high", "p_value"], dtype=float)
    both = cautious is not None and not np.array_equal(excess, cautious, equal_nan=True)
    every = np.hstack([excess, cautious]) if cautious is not None and both else excess
    lengths = np.sum(~np.isnan(every), axis=0)
    values = resampled(measure, every, seed)
    values[1:, lengths < MIN_PERIODS] = np.nan
    values[0, lengths == 0] = np.nan
    blocks = lengths[lengths > 0].min(initial=len(excess)) / len(excess) ** (1 / 3)
    gaps = [_gaps(half, pairs) for half in np.hsplit(values, 1 + both)]
    found = [simultaneous(each[0], each[1:], blocks) for each in gaps]
    p_value = np.max([each.p_value for each in found], axis=0)
    opposed = (np.sign(gaps[0][0]) != np.sign(gaps[-1][0])) & ~np.isnan(p_value)
    return pd.DataFrame(
        {
            heading: gaps[0][0],
            "low": np.min([each.low for each in found], axis=0),
            "high": np.max([each.high for each in found], axis=0),
            "p_value": np.where(opposed, 1.0, p_value),
        }
    )


omega_differences = partial(differences, OMEGA)


def mean_intervals(values: np.ndarray, overlap: int = 1, seed: int = 0) -> Intervals:
    """Intervals, which hold all at once, for the means of `values` [period, series] without NaNs.

    Each value may rest on `overlap` periods, which it shares with its neighbours. Blocks are then
    several times as long.
    """
    counts = np.sum(~np.isnan(values), axis=0)
    means = quotient(np.nansum(values, axis=0), counts)
    block = min(max(round(len(values) ** (1 / 3)), 3 * (overlap - 1)), len(values))
    blocks = counts / block
    bootstrap, rng = BlockBootstrap(len(values), block), np.random.default_rng(seed)
    errors = bootstrap.sums(rng, np.nan_to_num(values - means), DRAWS) / counts.clip(1)
    # Resamples vary too little: blocks are centred on their own mean, and their edges cut the
    # overlap of neighbours.
    kept = (1 - 1 / blocks.clip(2)) * (1 - (overlap - 1 / overlap) / (3 * block))
    enough = (counts >= FEWEST_MEANS) & (blocks >= FEWEST_BLOCKS)
    return simultaneous(means, means + errors / np.sqrt(np.where(enough, kept, np.nan)), blocks)


def _gaps(values: np.ndarray, pairs: Sequence[tuple[Any, Any]]) -> np.ndarray:
    means = [[values[:, np.ravel(columns)].mean(axis=1) for columns in pair] for pair in pairs]
    with np.errstate(invalid="ignore"):
        return np.column_stack([first - second for first, second in means])
