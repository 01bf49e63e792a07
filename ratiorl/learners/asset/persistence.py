"""How long each signal lasts. It is shown to the user, and has no part in any decision."""

from dataclasses import dataclass

import numpy as np

from ratiorl.learners.asset.model import Experience
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.storable import storable

_LONGEST_MONTHS = 60
_LONGEST_SHARE = 1 / 3  # of the history
_DATES, _ASSETS = 60, 50  # the most that are sampled at each lag


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Persistence:
    """The scores' autocorrelation, at lags that double from one period.

    One lag would not do: ranks jitter from day to day by far more than they drift.

    months: [lag], from 0.
    correlations: [lag, signal]. All are 0 for a signal that never tells assets apart.
    """

    months: np.ndarray
    correlations: np.ndarray

    @classmethod
    def of(cls, experience: Experience, periods: int) -> "Persistence":
        """From the first `periods`, of which two must be a holding period apart."""
        days, hop = experience.history.days[experience.rows[:periods]], experience.calendar.hop
        step = np.diff(days).mean() * 12 / DAYS_PER_YEAR
        longest = max(min(round(_LONGEST_MONTHS / step), int(_LONGEST_SHARE * periods)), hop)
        doubling = hop * 2 ** np.arange(np.ceil(np.log2(longest / hop)), dtype=int)
        lags = np.r_[0, doubling, longest]
        assets = _spaced(np.flatnonzero(experience.seen[:periods].any(axis=0)), _ASSETS)
        seen, width = experience.seen.ravel(), experience.seen.shape[1]
        scores, correlations = experience.scores.reshape(-1, seen.size), []
        for lag in lags:
            cells = _spaced(np.arange(periods - lag), _DATES)[:, None] * width + assets
            cells = cells[seen[cells] & seen[cells + lag * width]]
            now, then = (scores.take(cells + k * width, axis=1) for k in (0, lag))
            sizes = np.sqrt(np.vecdot(now, now) * np.vecdot(then, then))
            correlations.append(np.vecdot(now, then) / np.maximum(sizes, 1e-30))
        return cls(lags * step, np.array(correlations, float))

    @property
    def half_lives(self) -> np.ndarray:
        """[signal], in months. Infinite if it has not halved by the last lag, and NaN if flat."""
        return np.array([self._half_life(each) for each in self.correlations.T])

    def _half_life(self, correlations: np.ndarray) -> float:
        if not correlations[0]:
            return np.nan
        if not (faded := np.flatnonzero(correlations <= 0.5)).size:
            return np.inf
        around = [faded[0], faded[0] - 1]  # The decay between them is taken as exponential.
        logs = np.log(correlations[around].clip(1e-3))
        return float(np.interp(np.log(0.5), logs, self.months[around]))


def _spaced(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]
