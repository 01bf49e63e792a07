"""What is known of each asset on a date, as standard scores against the other assets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.compiled import compiled
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.market.history import History
from ratiorl.optimise.risk_model import LEAST_VOLATILITY
from ratiorl.storable import storable
from ratiorl.terms.context import Context

# The asset's own return, after the market's part, from so many days ago to so many.
HORIZONS = {
    "momentum": (365, 28),
    "last month": (28, 0),
    "last week": (6, 0),
    "long run": (1826, 365),
}
_OTHERS = ("season", "nearness to high", "volatility")
BETA = "beta"
SEASON_YEARS = 20
DAYS_NEEDED = 366 * (SEASON_YEARS + 4)  # the oldest season, and the volatility that scales it

_VOLATILITY_DAYS, _VOLATILITY_ROWS = 365, 24
_BETA_DAYS = 1095
_YOUNGEST_DAYS, _YOUNGEST_ROWS = 85, 6
_WILDEST_MOVE = 8.0  # standard deviations


def _totals(values: np.ndarray) -> np.ndarray:
    """Running sums, so that the rows from a up to b sum to totals[b] − totals[a]."""
    totals = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=totals[1:])
    return totals


def _trailing(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    totals = _totals(values)
    before = totals[starts]
    return np.subtract(totals[1:], before, out=before)


def _window_starts(days: np.ndarray, span: int, at_least: int) -> np.ndarray:
    by_rows = np.arange(1, len(days) + 1) - at_least
    return np.clip(by_rows, 0, days.searchsorted(days - span, "right"))


class Panel:
    """Tables [row, asset] whose row t uses rows up to t alone, so that all fits can share them.

    A `move` is an excess return in units of the volatility known the row before, less the asset's
    `beta` times the `common` mean of those: what a unit of risk in it earned, hedged with the rest.
    """

    @classmethod
    def of(cls, history: History, context: Context) -> "Panel":
        if context.risk_free is not None or context.threshold is None or context.relative:
            return history.cached(cls, context.risk_free)
        return history.cached(cls, None, context.threshold, context.min_exposure < 1)

    def __init__(
        self, history: History, risk_free: Any, threshold: Any = None, holds_cash: bool = False
    ) -> None:
        """Of the terms, only the hurdle for excess returns matters."""
        context = Context(
            risk_free=risk_free, threshold=threshold, min_exposure=0.5 if holds_cash else 1
        )
        days = self.days = history.days
        live = history.alive & ~history.frozen & ~history.spans_hole[:, None]
        live[1:] &= history.alive[:-1]
        live[0] = False
        excess = (history.returns - context.sharpe_hurdle(history)[:, None]) * live
        year = self.year_starts = _window_starts(days, _VOLATILITY_DAYS, _VOLATILITY_ROWS)
        seen = _trailing(live, year)
        self.volatility = np.sqrt(_trailing(excess**2, year).clip(0) / seen.clip(1))
        quarter = np.arange(1, len(days) + 1) - _window_starts(days, _YOUNGEST_DAYS, _YOUNGEST_ROWS)
        moving = _trailing(history.returns != 0, year) > 0
        known = (seen >= quarter[:, None].clip(_YOUNGEST_ROWS)) & moving
        known &= self.volatility > LEAST_VOLATILITY
        self.volatility[~known] = 1
        self.scored = known & history.investable
        self.level = np.cumsum(np.log1p(excess.clip(-0.99)), axis=0)

        # From here on, a row's return goes with what was known on the row before.
        live[1:] &= known[:-1]
        counted = live & np.roll(history.investable, 1, axis=0)
        count = counted.sum(axis=1).clip(1)
        before = np.roll(self.volatility, 1, axis=0)
        self.market = (history.returns * counted).sum(axis=1) / count
        self.typical_volatility = (before * counted).sum(axis=1) / count
        scaled = (excess / before).clip(-_WILDEST_MOVE, _WILDEST_MOVE) * live
        del excess, before, seen
        # Large tables keep to half the memory.
        self.volatility = self.volatility.astype(np.float32)
        self.common = (scaled * counted).sum(axis=1) / count
        common = self.common[:, None] * live
        years = _window_starts(days, _BETA_DAYS, _VOLATILITY_ROWS)
        # A fortnight's worth of a beta of 1 steadies a young asset's.
        doubt = _trailing(self.common**2, year)[:, None] / 25 + 1e-9
        self.beta = (_trailing(scaled * common, years) + doubt).astype(np.float32)
        self.beta /= _trailing(common**2, years) + doubt
        moves = scaled - np.roll(self.beta, 1, axis=0) * common
        del scaled, common
        self.seen = _totals(live).astype(np.float32)
        self.moves = _totals(moves)
        squares = _trailing(moves**2, year).astype(np.float32).clip(1e-6)
        self.own_risk = np.sqrt(squares / (self.seen[1:] - self.seen[year]).clip(1))


@storable
@dataclass(frozen=True)
class AssetSignals:
    """The built-in signals and the market's own by asset, for one holding period.

    wait_days, hold_days: from a decision to its first return, and from there to its last.
    given: the names of the market's signals.
    """

    wait_days: int
    hold_days: float
    weekly: bool  # whether rows are close enough to tell last week from last month
    given: tuple[str, ...] = ()

    @cached_property
    def _horizons(self) -> dict[str, tuple[int, int]]:
        return {name: span for name, span in HORIZONS.items() if self.weekly or name != "last week"}

    @cached_property
    def names(self) -> tuple[str, ...]:
        taken = (*HORIZONS, *_OTHERS, BETA, "band", "view", "weight")
        return (*self._horizons, *_OTHERS, *(f"given {x}" if x in taken else x for x in self.given))

    @cached_property
    def _windows(self) -> np.ndarray:
        """[window, 2]: days from the decision to each horizon's bounds, then each past season's."""
        back = self.wait_days - DAYS_PER_YEAR * np.arange(1, SEASON_YEARS + 1)
        seasons = np.column_stack([back, back + self.hold_days]).clip(max=1).astype(np.int32)
        return np.vstack([1 - np.array([*self._horizons.values()], np.int32), seasons])

    def scores(self, history: History, panel: Panel, rows: np.ndarray) -> np.ndarray:
        """[row, signal, asset]. A value that is missing counts as average."""
        scores = np.empty((len(rows), len(self.names), len(history.assets)))
        for k, name in enumerate(self.given, len(self.names) - len(self.given)):
            scores[:, k] = _normal_scores(history.signal(name)[rows], panel.scored[rows])
        windows = panel.days.searchsorted(panel.days[rows, None, None] + self._windows)
        tables = panel.moves, panel.seen, panel.own_risk, panel.level, panel.volatility
        fill_scores(
            tables, panel.scored, rows, panel.year_starts, windows, len(self._horizons), scores
        )
        return scores


def latest_scores(history: History, signals: AssetSignals, panel: Panel) -> np.ndarray:
    """[asset, signal] on the last row. The last is beta as it is: the market's view, passed on."""
    last = history.length - 1
    scores = signals.scores(history, panel, np.array([last]))[0]
    beta = panel.beta[last] * panel.scored[last]
    return np.concatenate([scores, beta[None]], dtype=np.float32).T


def _normal_scores(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Scores from ranks, so that a signal's scale, skew and outliers don't matter."""
    from scipy.special import ndtri

    among = among & ~np.isnan(values)
    ranks = pd.DataFrame(np.where(among, values, np.nan)).rank(axis=1).to_numpy()
    return ndtri(np.where(among, ranks / (among.sum(axis=1, keepdims=True) + 1), 0.5))


_WILDEST_SCORE = 3.0


@compiled(error_model="numpy")
def fill_scores(
    tables: tuple[np.ndarray, ...],
    scored: np.ndarray,
    rows: np.ndarray,
    year_starts: np.ndarray,
    windows: np.ndarray,
    horizons: int,
    out: np.ndarray,
) -> None:
    """Write the built-in signals into `out` [row, signal, asset], and standardise every signal.

    `windows` [row, window, 2] are the bounds of the horizons, and then of past years' seasons.
    """
    moves, seen, own_risk, level, volatility = tables
    assets = out.shape[2]
    for n in range(len(rows)):
        t, values = rows[n], out[n]
        season, high, risk = values[horizons], values[horizons + 1], values[horizons + 2]
        for i in range(assets):
            season[i], high[i] = 0, level[t, i]
            risk[i] = max(windows[n, horizons, 1] - windows[n, horizons, 0], 1)
        for k in range(windows.shape[1]):
            first, last = windows[n, k, 0], windows[n, k, 1]
            for i in range(assets):
                move = (moves[last, i] - moves[first, i]) / own_risk[t, i]
                if k < horizons:
                    values[k, i] = move
                else:
                    season[i] += move
                    risk[i] += seen[last, i] - seen[first, i]  # for now, the count of its rows
        for earlier in range(year_starts[t], t):
            for i in range(assets):
                high[i] = max(high[i], level[earlier, i])
        for i in range(assets):
            season[i] /= np.sqrt(risk[i])
            high[i] = (level[t, i] - high[i]) / volatility[t, i]
            risk[i] = np.log(volatility[t, i])

        for k in range(len(values)):
            count, total, squares = 1e-30, 0.0, 0.0
            for i in range(assets):
                if scored[t, i]:
                    count, total = count + 1, total + values[k, i]
            for i in range(assets):
                values[k, i] = values[k, i] - total / count if scored[t, i] else 0.0
                squares += values[k, i] ** 2
            scale = np.sqrt(count / squares) if squares > 1e-14 * count else 0.0
            for i in range(assets):
                values[k, i] = min(max(values[k, i] * scale, -_WILDEST_SCORE), _WILDEST_SCORE)
