"""Regimes as contrasts: each signal's level adds its own term, so many signals stay cheap."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from ratiorl.market.history import History
from ratiorl.market.regimes import Cuts, Regimes, market_returns
from ratiorl.storable import storable

EVERY_REGIME = "all"


@storable
@dataclass(frozen=True)
class Conditions:
    """The levels of a strategy's regime signals, followed by those of the market's own.

    A trend among the first is also read at a slower speed, as the last year's return.

    given: the names of the market's signals that `Regimes` does not already name.
    cuts, levels: for each signal, where it is cut, and its levels in words.
    """

    given: tuple[str, ...]
    cuts: Cuts
    levels: tuple[tuple[str, ...], ...]

    @classmethod
    def fit(
        cls, regimes: Regimes, history: History, rows: np.ndarray
    ) -> tuple["Conditions", np.ndarray]:
        """The conditions as cut on these rows, and the rows' codes."""
        own = regimes.training_values(history, rows)
        regimes.run_in(history, rows, own)
        given = tuple(
            name
            for name in history.signal_names
            if not history.is_by_asset(name)
            and name not in regimes.signals
            and not history.lacks_signal(name, rows).all()
        )
        values = np.column_stack([own, *_added(regimes, given, history, rows)])
        signals = (*regimes.signals, *([None] if "trend" in regimes.signals else []), *given)
        cuts, levels = [], []
        points: tuple[float, ...]
        for signal, column in zip(signals, values.T, strict=True):
            if signal is None:
                points, names = (0.0,), ["falling year", "rising year"]
            else:
                alone, known = Regimes([signal], regimes.bins), column[np.isfinite(column), None]
                points = alone.cuts(known)[0] if known.size else ()
                names = alone.names((points,))
            cuts.append(points)
            levels.append(tuple(names))
        conditions = cls(given, tuple(cuts), tuple(levels))
        return conditions, conditions.codes(conditions.labels(values))

    @cached_property
    def _contrasts(self) -> list[np.ndarray]:
        """For each signal, [level, contrast], and a last row of zeros for a missing value."""
        return [_helmert(len(points) + 1) for points in self.cuts]

    def labels(self, values: np.ndarray) -> np.ndarray:
        """[row, signal]: the level of each value, or −1 where it is missing."""
        labels = np.full(values.shape, -1)
        for k, points in enumerate(self.cuts):
            labels[:, k] = (values[:, k, None] > points).sum(axis=1)
        return np.where(np.isfinite(values), labels, -1)

    def codes(self, labels: np.ndarray) -> np.ndarray:
        """[row, code]: a 1, and then each signal's contrasts, such as −1 for low and 1 for high."""
        parts = (each[labels[:, k]] for k, each in enumerate(self._contrasts))
        return np.concatenate([np.ones((len(labels), 1)), *parts], axis=1)

    @property
    def is_given(self) -> np.ndarray:
        """For each code: whether it comes from one of the market's own signals."""
        given = np.arange(len(self.cuts)) >= len(self.cuts) - len(self.given)
        return np.r_[False, np.repeat(given, [len(points) for points in self.cuts])]

    def today(self, regimes: Regimes, history: History) -> tuple[np.ndarray, str]:
        """The last row's codes, and its regime in words."""
        own = regimes.values(history, np.array([history.length - 1]))[0].tolist()
        if not math.isfinite(sum(own)):
            regimes.latest(history)  # names the signal that is missing
        values = (*own, *_added(regimes, self.given, history, -1))
        labels = tuple(
            bisect_left(points, value) if not math.isnan(value) else -1
            for points, value in zip(self.cuts, values, strict=True)
        )
        if labels not in self._seen:
            words = [names[k] for names, k in zip(self.levels, labels, strict=True) if k >= 0]
            self._seen[labels] = (
                self.codes(np.array([labels], int))[0],
                ", ".join(words) or "any market",
            )
        return self._seen[labels]

    @cached_property
    def _seen(self) -> dict[tuple[int, ...], tuple[np.ndarray, str]]:
        return {}

    def each(self) -> tuple[list[str], np.ndarray]:
        """Every level in words after `EVERY_REGIME`, and its codes with the rest unknown."""
        names, labels = [EVERY_REGIME], [np.full(len(self.cuts), -1)]
        for k, levels in enumerate(self.levels):
            for level, name in enumerate(levels if len(levels) > 1 else ()):
                names.append(name)
                labels.append(np.where(np.arange(len(self.cuts)) == k, level, -1))
        return names, self.codes(np.array(labels))


def _year(history: History) -> np.ndarray:
    """The equal-weight market's log return over the last year."""
    level = np.cumsum(np.log1p(market_returns(history).clip(-0.99)))
    return level - level[history.days.searchsorted(history.days - 365)]


def _added(
    regimes: Regimes, given: tuple[str, ...], history: History, rows: Any
) -> list[np.ndarray]:
    """The values of the signals that join those of `regimes`."""
    slower = [history.running(_year)] if "trend" in regimes.signals else []
    return [values[rows] for values in (*slower, *map(history.signal, given))]


@cache
def _helmert(levels: int) -> np.ndarray:
    """Each level against those below it, with mean zero and variance one, and a row of zeros."""
    level, rank = np.arange(levels)[:, None], np.arange(1, levels)
    contrasts = (rank * (level == rank) - (level < rank)) * np.sqrt(levels / (rank * (rank + 1)))
    return np.vstack([contrasts, np.zeros(levels - 1)])
