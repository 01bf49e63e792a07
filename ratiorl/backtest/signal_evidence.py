"""How one signal, as known at each decision, lines up with the returns that followed."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ratiorl.backtest.engine import Engine
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.stats.metrics import quotient
from ratiorl.stats.ranking import Sorted, quantile_portfolios, rank_correlations

QUINTILES = 5
PERIODS_AHEAD = 12
_FEWEST_TO_RANK = 12  # of its own values, before a market's signal is called high or low
# The best signals that are known have an IC of about this, and chance gets past `_too_good` with
# one of them once in ten thousand tries.
_BEST_REAL_IC, _FLUKE = 0.1, 1e-4
_SHORTEST_STRETCH, _BEST_STRETCH_IC = 12, 0.3  # A real signal has its good spells.
_HALF_LIVES = np.r_[np.geomspace(0.1, 4 * PERIODS_AHEAD, 1000), np.inf]


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one signal did. Arrays are by period, and NaN where the signal ranked nothing.

    ic: Its mean is the information coefficient.
    decay: That mean for the return of the next period alone, of the one after, and so on.
    quintiles: Each one's mean return in a period, over that of them all.
    gross, costs, traded: Of holding the top quintile long and the bottom one short.
    """

    ic: np.ndarray
    decay: np.ndarray
    quintiles: np.ndarray
    gross: np.ndarray
    costs: np.ndarray
    traded: np.ndarray


@dataclass(frozen=True, eq=False)
class Periods:
    """A run's holding periods, each from one trade to the next. Arrays are [period, asset]."""

    engine: Engine
    horizon: int

    def __len__(self) -> int:
        return len(self.engine.trade_rows) - 1

    @property
    def decisions(self) -> np.ndarray:
        return self.engine.trade_rows[:-1] - self.engine.context.lag

    @property
    def dates(self) -> pd.DatetimeIndex:
        """One more than there are periods."""
        return self.engine.history.dates[self.engine.trade_rows]

    @cached_property
    def years(self) -> np.ndarray:
        return np.diff(self.engine.history.days[self.engine.trade_rows]) / DAYS_PER_YEAR

    @cached_property
    def eligible(self) -> np.ndarray:
        """Who could be chosen and then bought. Nothing later counts, so those that fail stay in."""
        history = self.engine.history
        return history.investable[self.decisions] & history.fresh[self.engine.trade_rows[:-1]]

    def _compounded(self, by_row: np.ndarray) -> np.ndarray:
        rows = self.engine.trade_rows - self.engine.trade_rows[0]
        return np.multiply.reduceat(1 + by_row[1 : rows[-1] + 1], rows[:-1]) - 1

    @cached_property
    def _booked(self) -> np.ndarray:
        return self._compounded(self.engine.history.booked_returns[self.engine.trade_rows[0] :])

    @cached_property
    def _until_sold(self) -> np.ndarray:
        """What an asset that is halted at a period's end is multiplied by when it trades again."""
        history, ends = self.engine.history, self.engine.trade_rows[1:]
        priced, growth = history.fresh & ~history.frozen, np.ones(self._booked.shape)
        for i in np.flatnonzero(~priced[ends].all(axis=0)):
            rows = np.flatnonzero(priced[:, i])
            following = rows.searchsorted(ends)
            halted = ~priced[ends, i] & (following < len(rows))
            growth[halted, i] += history.booked_returns[rows[following[halted]], i]
        return growth

    @cached_property
    def returns(self) -> np.ndarray:
        return (1 + self._booked) * self._until_sold - 1

    def _over_horizon(self, returns: np.ndarray) -> np.ndarray:
        """The return from each period's start through `horizon` periods; NaN past the last."""
        total = np.full(returns.shape, np.nan)
        windows = np.lib.stride_tricks.sliding_window_view(1 + returns, self.horizon, axis=0)
        total[: len(windows)] = windows.prod(axis=-1) - 1
        return total

    @cached_property
    def _next(self) -> Sorted:
        return Sorted.of(np.where(self.eligible, self.returns, np.nan))

    @cached_property
    def _through_horizon(self) -> Sorted:
        last = np.roll(self._until_sold, 1 - self.horizon, axis=0)
        return Sorted.of((1 + self._over_horizon(self._booked)) * last - 1)

    @cached_property
    def _rates(self) -> tuple[np.ndarray, np.ndarray, float]:
        """A trade of x, as a share of capital, costs linear·|x| + impact·|x|^1.5."""
        context = self.engine.context
        costs = context.costs(self.engine.history)
        linear, impact = map(
            np.array, zip(*map(costs.at, self.engine.trade_rows[:-1]), strict=True)
        )
        return linear, impact * np.sqrt(context.capital or 0), costs.borrow

    def _trading(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What going back to these weights costs in each period, and how much it trades."""
        linear, impact, borrow = self._rates
        trades = weights.copy()
        trades[1:] -= weights[:-1] * (1 + self.returns[:-1])
        trades = np.abs(trades)
        costs = (trades * (linear + impact * np.sqrt(trades))).sum(axis=1)
        return costs - borrow * self.years * weights.clip(max=0).sum(axis=1), trades.sum(axis=1)

    def _evidence(
        self,
        ic: np.ndarray,
        decay: list[float],
        quintiles: np.ndarray,
        gross: np.ndarray,
        weights: np.ndarray,
    ) -> Evidence:
        costs, traded = self._trading(weights)
        # Closing the last positions, where the signal pauses, belongs to the period before.
        idle = np.isnan(gross)
        costs, traded = (
            np.where(idle, np.nan, x + np.r_[(x * idle)[1:], 0]) for x in (costs, traded)
        )
        ahead = np.r_[decay, np.full(PERIODS_AHEAD - len(decay), np.nan)]
        return Evidence(ic, ahead, quintiles, gross, costs, traded)

    def by_asset(self, values: np.ndarray) -> Evidence:
        """Of a signal that ranks the assets against one another."""
        scores = Sorted.of(np.where(self.eligible, values, np.nan))
        ahead = self._asset_ics(scores)
        ic = ahead[0] if self.horizon == 1 else rank_correlations(scores, self._through_horizon)
        earned, weights = quantile_portfolios(scores, self.returns, QUINTILES)
        average = mean(np.where(np.isnan(scores.values), np.nan, self.returns).T)
        quintiles, gross = mean(earned - average[:, None]), earned[:, -1] - earned[:, 0]
        return self._evidence(ic, [float(mean(x)) for x in ahead], quintiles, gross, weights)

    @cached_property
    def _market(self) -> np.ndarray:
        """The assets' mean return over cash."""
        engine = self.engine
        cash = engine.context.cash_returns(engine.history.dates[engine.trade_rows[0] :])
        return mean(self._next.values.T) - self._compounded(cash)

    def too_good(self, names: Iterable[str]) -> dict[str, str]:
        """Those of the market's signals whose IC no real signal has, each with that IC in words."""
        found = {name: self._leak(name) for name in names} if len(self) > 1 else {}
        return {name: words for name, words in found.items() if words}

    def _leak(self, name: str) -> str:
        """A leak may be of a later period than the next, or in part of the run alone."""
        history = self.engine.history
        values, by_chance = history.signal(name)[self.decisions], np.ones(len(self))
        if history.is_by_asset(name):
            scores = Sorted.of(np.where(self.eligible, values, np.nan))
            by_chance = 1 / (np.sum(~np.isnan(scores.values), axis=1) - 1).clip(1)
            ahead = self._asset_ics(scores)
        else:
            ahead = self._market_ics(values)
        for k, ic in enumerate(ahead):
            known, fluke = np.flatnonzero(~np.isnan(ic)), _FLUKE / (len(ahead) if k else 1)
            if _too_good(ic[known], by_chance[known], len(known), _BEST_REAL_IC, fluke) is not None:
                return f"IC {mean(ic):+.2f}" + (f", {k + 1} periods ahead" if k else "")
        known, length = np.flatnonzero(~np.isnan(ahead[0])), _SHORTEST_STRETCH
        while history.is_by_asset(name) and length < len(known):
            start = _too_good(
                ahead[0][known], by_chance[known], length, _BEST_STRETCH_IC, _FLUKE / len(known)
            )
            if start is not None:
                stretch = known[start : start + length]
                first, last = self.dates[[stretch[0], stretch[-1]]]
                ic = ahead[0][stretch].mean()
                return f"IC {ic:+.2f} from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
            length *= 2
        return ""

    def _asset_ics(self, scores: Sorted) -> list[np.ndarray]:
        """Each period's IC with the next period's returns, with those after, and so on."""
        count = len(self)
        return [
            rank_correlations(scores.rows(0, count - k), self._next.rows(k, count))
            for k in range(min(PERIODS_AHEAD, count))
        ]

    def _market_ics(self, values: np.ndarray) -> list[np.ndarray]:
        count = len(self)
        return [
            _rank_products(values[: count - k], self._market[k:])
            for k in range(min(PERIODS_AHEAD, count))
        ]

    def for_market(self, values: np.ndarray) -> Evidence:
        """Of a signal that ranks dates, against the assets' mean return over cash."""
        market = self._market
        decay = [float(mean(x)) for x in self._market_ics(values)]
        shares = _quintiles_so_far(np.where(np.isnan(market), np.nan, values))
        ranked = ~np.isnan(shares[:, 0])
        # Or a signal that only ever rises would be long throughout, and earn the market's premium.
        unusual = np.where(ranked, market - mean(market[ranked]), 0)
        seen = np.nansum(shares, axis=0)
        quintiles = (
            unusual @ np.nan_to_num(shares) / np.where(seen >= _FEWEST_TO_RANK, seen, np.nan)
        )
        position = shares[:, -1] - shares[:, 0]
        even = self.eligible / self.eligible.sum(axis=1, keepdims=True).clip(1)
        ic = _rank_products(values, self._over_horizon(market))
        weights = np.nan_to_num(position)[:, None] * even
        return self._evidence(ic, decay, quintiles, position * unusual, weights)


def mean(values: np.ndarray) -> np.ndarray:
    """Down the rows, of the values that are there."""
    return quotient(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))


def _too_good(
    ic: np.ndarray, by_chance: np.ndarray, length: int, best: float, fluke: float
) -> int | None:
    """Where the best stretch of that length starts, if a t-test puts it above `best`.

    A few periods may agree by luck, so their variance is at least `by_chance`.
    """
    if length < 2:
        return None
    sums = np.cumsum(np.pad([ic, ic**2, by_chance], [(0, 0), (1, 0)]), axis=1)
    means, squares, least = (sums[:, length:] - sums[:, :-length]) / length
    variances = np.maximum((squares - means**2) * length / (length - 1), least)
    scores = (np.abs(means) - best) / np.sqrt(variances / length)
    if scores.max() <= 0:
        return None
    from scipy.special import stdtr

    return int(scores.argmax()) if stdtr(length - 1, -scores.max()) < fluke else None


def _rank_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Terms by period, whose mean is the rank correlation of two series."""
    pair = pd.DataFrame({"first": first, "second": second})
    ranks = pair.where(pair.notna().all(axis=1)).rank().to_numpy()
    centred = ranks - mean(ranks)
    scale = np.sqrt(mean(centred**2).prod())
    return centred.prod(axis=1) / (scale or np.nan)


def _quintiles_so_far(values: np.ndarray) -> np.ndarray:
    """Each value's share [period, quintile] in the quintiles of the values up to it."""
    so_far = pd.Series(values).expanding(_FEWEST_TO_RANK)
    count, lowest, highest = (
        x.to_numpy()[:, None] for x in (so_far.count(), so_far.rank("min"), so_far.rank("max"))
    )
    cuts = np.linspace(0, 1, QUINTILES + 1) * count
    return np.diff(np.clip((cuts - lowest + 1) / (highest - lowest + 1), 0, 1), axis=1)


def half_life(decay: np.ndarray) -> float:
    """In periods: that of the exponential which fits the decay best, by least squares."""
    ahead = np.flatnonzero(~np.isnan(decay))
    curves = 0.5 ** (ahead / _HALF_LIVES[:, None])
    fits = np.sign(decay[0]) * curves @ decay[ahead] / np.linalg.norm(curves, axis=1)
    return float(_HALF_LIVES[fits.argmax()])
