"""Skill or luck: a paired block bootstrap, corrected for every comparison made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.backtest.metrics import omega, quotient
from ratiorl.model.ratios import gain, loss

LEVEL = 0.05
DRAWS = 1999
MIN_PERIODS = 60


def resampled_omegas(excess: np.ndarray, seed: int = 0) -> np.ndarray:
    """Omega [draw, series] of excess returns [period, series], all on the same resampled dates.

    Blocks are circular, and the cube root of the length long, which keeps spells of volatility.
    """
    periods = len(excess)
    block = round(periods ** (1 / 3))
    blocks = round(periods / block)
    parts = np.hstack([gain(excess), loss(excess)])
    totals = np.cumsum(np.vstack([0 * parts[:1], parts, parts[:block]]), axis=0)
    block_sums = totals[block : block + periods] - totals[:periods]
    rng = np.random.default_rng(seed)
    sums = [block_sums[rng.integers(periods, size=blocks)].sum(axis=0) for _ in range(DRAWS)]
    return quotient(*np.hsplit(np.array(sums), 2))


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
    p_value = np.where(spread < 1e-9, 1.0, np.where(usable, p_value, np.nan))
    return Intervals(estimates - reach, estimates + reach, p_value)


def omega_differences(
    excess: np.ndarray, pairs: Sequence[tuple[Any, Any]], seed: int = 0
) -> pd.DataFrame:
    """`omega_diff, low, high, p_value` for pairs of columns, or of lists of columns to average.

    Series may span different dates, and are NaN outside their own.
    """
    lengths, excess = np.sum(~np.isnan(excess), axis=0), np.nan_to_num(excess)
    omegas = np.vstack([omega(excess), resampled_omegas(excess, seed)])
    omegas[1:, lengths < MIN_PERIODS] = np.nan
    differences = np.empty((len(omegas), len(pairs)))
    with np.errstate(invalid="ignore"):
        for k, pair in enumerate(pairs):
            first, second = (omegas[:, np.ravel(columns)].mean(axis=1) for columns in pair)
            differences[:, k] = first - second
    found = simultaneous(differences[0], differences[1:], lengths.min() / len(excess) ** (1 / 3))
    return pd.DataFrame({"omega_diff": differences[0], **vars(found)})


_TITLES = {
    "carvi": "CARVI",
    "caac": "CAAC",
    "blend": "the blend",
    "max-omega": "max-Omega",
    "max-sharpe": "max-Sharpe",
    "equal-weight": "equal weight",
}


def in_words(verdict: pd.DataFrame) -> list[str]:
    """A sentence for each strategy: its first two baselines, and any other beyond luck."""
    sentences = []
    for strategy, rows in verdict.groupby("strategy", sort=False):
        real = rows.p_value <= LEVEL
        shown = rows[(np.arange(len(rows)) < 2) | real]
        title = _TITLES.get(strategy, strategy)
        names = [f"{_TITLES.get(name, name)}'s" for name in shown.baseline]
        if not np.isfinite(shown.omega_diff).all():
            sentences.append(f"{title}'s Omega cannot be compared: it, or a baseline, never lost.")
            continue
        gaps = [
            f"{abs(gap):.3f} {'above' if gap > 0 else 'below'} {name}"
            if abs(gap) >= 0.0005
            else f"level with {name}"
            for gap, name in zip(shown.omega_diff, names, strict=True)
        ]
        beyond = [name for name, p in zip(names, shown.p_value, strict=True) if p <= LEVEL]
        subject = {1: "that is", 2: "both are"}.get(len(shown), "all are")
        if shown.p_value.isna().any():
            judgement = "the history is too short to tell skill from luck"
        elif len(beyond) in (0, len(shown)):
            judgement = f"{subject} {'beyond' if beyond else 'within'} luck"
        else:
            gap = "gap to {} is" if len(beyond) == 1 else "gaps to {} are"
            judgement = f"only the {gap.format(_joined(beyond))} beyond luck"
        sentences.append(f"{title}'s Omega is {_joined(gaps)}; {judgement}.")
    return sentences


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
