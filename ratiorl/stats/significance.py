"""Skill or luck: a paired block bootstrap, corrected for every comparison made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.stats.bootstrap import BlockBootstrap
from ratiorl.stats.metrics import quotient
from ratiorl.stats.ratios import gain, loss

LEVEL = 0.05
DRAWS = 1999
MIN_PERIODS = 60
# With no rate known, interest counts as gain. A gap must then stand over this yearly rate too.
CAUTIOUS_THRESHOLD = 0.03


def resampled_omegas(excess: np.ndarray, seed: int = 0) -> np.ndarray:
    """Omega [1 + draw, series] of excess returns [period, series]: as they were, then resampled.

    Every series is resampled on the same dates. Blocks are the cube root of the length long, which
    keeps spells of volatility.
    """
    parts = np.hstack([gain(excess), loss(excess)])
    bootstrap = BlockBootstrap(len(excess), round(len(excess) ** (1 / 3)))
    sums = np.vstack([parts.sum(axis=0), bootstrap.sums(np.random.default_rng(seed), parts, DRAWS)])
    # A series that is its own threshold, as the benchmark can be, has no edge.
    return np.where(np.abs(excess).max(axis=0) < 1e-14, 1, quotient(*np.hsplit(sums, 2)))


@dataclass(frozen=True, eq=False)
class Intervals:
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray


def simultaneous(estimates: np.ndarray, draws: np.ndarray, blocks: float) -> Intervals:
    """95% intervals that hold all at once, and two-sided p-values to match, by the largest
    standardised error in each draw. Nothing is claimed where an estimate is not finite."""
    from scipy.special import ndtr, stdtr, stdtrit

    usable = np.isfinite(draws).all(axis=0) & np.isfinite(estimates)
    errors = np.where(usable, draws, 0) - np.where(usable, estimates, 0)
    spread = np.where(usable, errors.std(axis=0), np.nan)
    scale = np.maximum(spread, 1e-9)
    largest = np.abs(errors / np.where(usable, scale, 1)).max(axis=1, initial=0)
    # The spread itself rests on few blocks in a short history: widen as Student's t would.
    freedom = max(blocks - 1, 1)
    tails = np.sort(ndtr(-largest))
    reach = -stdtrit(freedom, tails[round(LEVEL * (len(tails) + 1)) - 1]) * spread
    seen = stdtr(freedom, -np.abs(estimates) / scale)
    p_value = (1 + np.searchsorted(tails, seen, "right")) / (len(tails) + 1)
    identical = (spread < 1e-9) & (np.abs(estimates) < 1e-6)
    p_value = np.where(identical, 1.0, np.where(usable, p_value, np.nan))
    return Intervals(estimates - reach, estimates + reach, p_value)


def omega_differences(
    excess: np.ndarray,
    pairs: Sequence[tuple[Any, Any]],
    seed: int = 0,
    cautious: np.ndarray | None = None,
) -> pd.DataFrame:
    """`omega_diff, low, high, p_value` for pairs of columns, or of lists of columns to average.

    Series may span different dates, and are NaN outside their own. `cautious` holds the same series
    over another threshold: each interval then covers both, and a gap must show in both.
    """
    if not len(pairs):
        return pd.DataFrame(columns=["omega_diff", "low", "high", "p_value"], dtype=float)
    both = cautious is not None and not np.array_equal(excess, cautious, equal_nan=True)
    every = np.hstack([excess, cautious]) if cautious is not None and both else excess
    lengths = np.sum(~np.isnan(every), axis=0)
    omegas = resampled_omegas(np.nan_to_num(every), seed)
    omegas[1:, lengths < MIN_PERIODS] = np.nan
    blocks = lengths.min() / len(excess) ** (1 / 3)
    gaps = [_differences(half, pairs) for half in np.hsplit(omegas, 1 + both)]
    found = [simultaneous(each[0], each[1:], blocks) for each in gaps]
    p_value = np.max([each.p_value for each in found], axis=0)
    opposed = (np.sign(gaps[0][0]) != np.sign(gaps[-1][0])) & ~np.isnan(p_value)
    return pd.DataFrame(
        {
            "omega_diff": gaps[0][0],
            "low": np.min([each.low for each in found], axis=0),
            "high": np.max([each.high for each in found], axis=0),
            "p_value": np.where(opposed, 1.0, p_value),
        }
    )


def _differences(omegas: np.ndarray, pairs: Sequence[tuple[Any, Any]]) -> np.ndarray:
    means = [[omegas[:, np.ravel(columns)].mean(axis=1) for columns in pair] for pair in pairs]
    with np.errstate(invalid="ignore"):
        return np.column_stack([first - second for first, second in means])
