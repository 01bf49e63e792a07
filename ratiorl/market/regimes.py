"""Market regimes: signals, cut at points that come from the training window alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.checks import check_count
from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.market.user_code import call_on_past
from ratiorl.storable import storable

MAX_REGIMES = 32
_FEW_LEVELS = 8

Cuts = tuple[tuple[float, ...], ...]


def _trailing_mean(history: History, values: np.ndarray, days: int, rows: int) -> np.ndarray:
    """The mean over the last `days` calendar days, or the last `rows` rows if those are more."""
    stop = np.arange(1, history.length + 1)
    start = np.clip(stop - rows, 0, np.searchsorted(history.days, history.days - days, "right"))
    totals = np.r_[0, np.cumsum(values)]
    return (totals[stop] - totals[start]) / (stop - start)


def market_returns(history: History) -> np.ndarray:
    """Each row's mean return over the investable assets."""
    investable = history.investable
    return (history.returns * investable).sum(axis=1) / np.maximum(investable.sum(axis=1), 1)


def _volatility(history: History) -> np.ndarray:
    return np.sqrt(np.maximum(_trailing_mean(history, market_returns(history) ** 2, 91, 6), 0))


def _trend(history: History) -> np.ndarray:
    level = np.cumprod(1 + market_returns(history))
    return level / _trailing_mean(history, level, 290, 9) - 1


SIGNALS = {"volatility": _volatility, "trend": _trend}


@storable
@dataclass(frozen=True)
class Regimes:
    """States of the market: every combination of some signals' levels, 32 at most.

    The trend is cut at zero, a signal with up to eight distinct values between them, and any other
    at quantiles of the training window.

    signals: Each is "volatility", "trend", the name of a signal of the `rr.Market`, or a function
        from past prices (and `signals`, if it declares that) to a Series by date.
    bins: The levels of a signal that is cut at quantiles.

    Example:
    >>> regimes = rr.Regimes(["trend", "vix"], bins=3)
    """

    signals: Sequence[str | Callable[..., Any]] = ("volatility", "trend")
    bins: int = 2

    def __post_init__(self) -> None:
        single = isinstance(self.signals, str) or not isinstance(self.signals, Iterable)
        object.__setattr__(self, "signals", (self.signals,) if single else tuple(self.signals))
        check_count("bins", self.bins, 2)
        for signal in self.signals:
            if not callable(signal) and not isinstance(signal, str):
                raise InputError(
                    f"A regime's signal is a name or a function, not a {type(signal).__name__}. "
                    'Give a series as rr.Market(prices, signals={"vix": series}), and name it.'
                )

    def require(self, history: History, rows: np.ndarray) -> None:
        """Name any of the market's signals that is missing or stale on these rows."""
        for signal in filter(_is_outside, self.signals):
            _outside(history, str(signal))
            history.require_signal(str(signal), rows)

    def values(self, history: History, rows: np.ndarray) -> np.ndarray:
        """The signals [row, signal] on the given rows."""
        values = np.empty((len(rows), len(self.signals)))
        for k, signal in enumerate(self.signals):
            if not isinstance(signal, str):
                values[:, k] = _computed(history, signal)[rows]
            elif signal in SIGNALS:
                values[:, k] = history.running(SIGNALS[signal])[rows]
            else:
                values[:, k] = _outside(history, signal)[rows]
        return values

    def latest(self, history: History) -> np.ndarray:
        """The signals on the last row, where each must have a value."""
        rows = np.array([history.length - 1])
        values = self.values(history, rows)
        self._refuse_gaps(history, rows, ~np.isfinite(values))
        return values[0]

    def training_values(self, history: History, rows: np.ndarray) -> np.ndarray:
        return self.values(history, rows)

    def run_in(self, history: History, rows: np.ndarray, values: np.ndarray) -> int:
        """How many of `rows` come before every signal has begun. A later gap is an error."""
        known = np.isfinite(values)
        begun = np.maximum.accumulate(known.all(axis=1))
        self._refuse_gaps(history, rows, begun[:, None] & ~known)
        return int(np.sum(~begun))

    def _refuse_gaps(self, history: History, rows: np.ndarray, missing: np.ndarray) -> None:
        for row, signal in np.argwhere(missing)[:1]:
            self.require(history, rows[[row]])
            raise InputError(
                f"The signal {signal_name(self.signals[signal])} has no value on "
                f"{history.dates[rows[row]]:%Y-%m-%d}. Fill its gaps."
            )

    def cuts(self, values: np.ndarray) -> Cuts:
        cuts = []
        for signal, column in zip(self.signals, values.T, strict=True):
            levels = np.unique(column)
            if signal == "trend":
                points = np.zeros(1)
            elif signal != "volatility" and len(levels) <= _FEW_LEVELS:
                points = (levels[:-1] + levels[1:]) / 2
            else:
                points = np.unique(np.quantile(column, np.arange(1, self.bins) / self.bins))
            cuts.append(tuple(points.tolist()))
        if count(tuple(cuts)) > MAX_REGIMES:
            raise InputError(f"That makes over {MAX_REGIMES} regimes. Use fewer signals or bins.")
        return tuple(cuts)

    def names(self, cuts: Cuts) -> list[str]:
        """Each regime in words, in the order of its label."""
        parts = []
        for signal, points in zip(self.signals, cuts, strict=True):
            words = {1: ["any"], 2: ["low", "high"], 3: ["low", "middle", "high"]}
            levels = words.get(len(points) + 1, [f"level {k + 1}" for k in range(len(points) + 1)])
            levels = ["falling", "rising"] if signal == "trend" else levels
            parts.append([f"{level} {signal_name(signal)}" for level in levels])
        return [", ".join(combination) or "any market" for combination in product(*parts)]


def _is_outside(signal: Any) -> bool:
    return isinstance(signal, str) and signal not in SIGNALS


def _outside(history: History, name: str) -> np.ndarray:
    if history.is_by_asset(name):
        raise InputError(
            f"The signal {name} has a column for each asset, and a regime needs one series for "
            "the whole market. Give their mean as another signal."
        )
    return history.signal(name)


def _computed(history: History, signal: Callable[..., Any]) -> np.ndarray:
    series = call_on_past(signal, history)
    if isinstance(series, pd.Series):
        series = series.reindex(history.dates)
    if np.shape(series) != (history.length,):
        raise InputError(f"The signal {signal_name(signal)} must give one number for each date.")
    return np.asarray(series, dtype=float)


def check_regimes(regimes: object) -> None:
    if not isinstance(regimes, Regimes):
        raise InputError('regimes must be an rr.Regimes, such as rr.Regimes(["volatility"]).')


def signal_name(signal: Any) -> str:
    return signal if isinstance(signal, str) else getattr(signal, "__name__", "signal")


def count(cuts: Cuts) -> int:
    return int(np.prod([len(points) + 1 for points in cuts]))


def label(values: np.ndarray, cuts: Cuts) -> np.ndarray:
    """The regime of each row of signal values."""
    labels = np.zeros(len(values), dtype=np.intp)
    for column, points in zip(values.T, cuts, strict=True):
        labels = labels * (len(points) + 1) + np.searchsorted(points, column)
    return labels
