"""The market that a plan is made for, fitted to the long history of 16 countries.

The real return on cash is random, and depends on its own recent level. The risky portfolio earns
that return times its growth over cash, so inflation hurts both. Its premium is not known exactly.
"""

import datetime as dt
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ratiorl.storable import storable

# The recent real rate is an exponential mean of cash's yearly log returns, in five levels.
LATEST_WEIGHT = 0.35
RATE_CUTS = (-0.05, -0.01, 0.015, 0.035)
RATE_NAMES = tuple(
    f"{level} real rates" for level in ("very low", "low", "usual", "high", "very high")
)
USUAL_RATE, USUAL = 0.005, 2
TYPICAL_RATES = (-0.093, -0.022, USUAL_RATE, 0.024, 0.05)  # about each level's median in history

STOCK_SHARES = np.linspace(0, 1, 21)
BALANCED = 0.6  # the stocks in a 60/40 portfolio
PATHS = 10_000  # so that sampling moves a chance by less than a point
REVERSION_YEARS = 5
SHOCK_GROUPS = (0, 2, 9, 20, 31, 38)  # the solver sees these runs of the 40 shocks as one each


class Year(NamedTuple):
    """One kind of year. `stocks` and `bonds` are mean growth over cash's, and the rest of logs."""

    level: int
    next_level: int
    chance: float  # given the level
    cash: float
    stocks: float
    bonds: float
    stock_variance: float
    bond_variance: float
    covariance: float


class Fit(msgspec.Struct):
    """What benchmarks/planner_fit.py finds in a history."""

    levels: list[float]  # how often each level of rates was seen
    years: list[Year]
    shocks: list[float]  # equally likely and rising, with a mean of 0 and a variance of 1
    volatilities: list[float]  # of each of `STOCK_SHARES`
    premium_error: float  # the premium's standard error, over the volatility
    reversion: float = 0.0  # the part of a shock that later years undo


class Fits(msgspec.Struct):
    credit: str
    world: Fit
    us: Fit


@cache
def fits() -> Fits:
    return msgspec.json.decode(files(__package__).joinpath("fits.json").read_bytes(), type=Fits)


def recent_rates(cash: np.ndarray, years: float, start: float = USUAL_RATE) -> np.ndarray:
    """The recent real rate at the start, and after each log return in `cash` of so many `years`."""
    kept, rates = (1 - LATEST_WEIGHT) ** years, [start]
    for each in cash.tolist():
        rates.append(kept * rates[-1] + (1 - kept) * each / years)
    return np.array(rates)


def rate_level(recent: ArrayLike) -> np.ndarray:
    return np.searchsorted(RATE_CUTS, recent)


def mix_volatility(stock_share: float) -> float:
    """Of this share in stocks and the rest in bonds, in world history."""
    return float(np.interp(stock_share, STOCK_SHARES, fits().world.volatilities))


def stand_in(volatility: float) -> tuple[float, float]:
    """The share of stocks in the mix with this risk, and the factor on its risk if none has it.

    The risk is world history's, so that a plan holds the same mix in every fit and every history.
    """
    known = fits().world.volatilities
    reached = np.clip(volatility, known[0], known[-1])
    return float(np.interp(reached, known, STOCK_SHARES)), float(volatility / reached)


@dataclass(frozen=True, eq=False)
class Paths:
    """Markets [step, path], simulated or as they happened."""

    edges: np.ndarray  # the years at which the steps begin and end
    levels: np.ndarray  # of rates, as known when the step begins
    cash: np.ndarray  # real growth
    risky: np.ndarray  # growth over cash's, before fees
    balanced: np.ndarray  # the same for a 60/40 portfolio


@storable
@dataclass(frozen=True)
class Assumptions:
    """What a plan takes its portfolio to be. Rates are decimals a year."""

    premium: float  # mean growth over cash's, before fees
    premium_source: str
    fitted_premium: float  # what the user's own prices paid
    volatility: float  # in world history
    fee_bps: float
    fitted_on: tuple[dt.date, dt.date]
    seed: int = 0
    real_rate: float | None = None  # cash's mean, where the user set it
    recent_rate: float | None = None  # the real rate on the first day, where it is known
    cash_rate: float = 0.025  # on the first day, before inflation
    inflation: float | None = 0.02  # for the first year's orders; None in older, nominal plans
    running_cost: float = 0.0  # of the risky portfolio's own trades
    base_risk: float = 0.0  # of what a mandate's minimums require, over the risky portfolio's

    @property
    def level(self) -> int | None:
        return None if self.recent_rate is None else int(rate_level(self.recent_rate))

    def growth(self, risky: np.ndarray, share: ArrayLike, years: float) -> np.ndarray:
        """The account's growth over cash's in a step, with this share at risk."""
        exposure = self.base_risk + np.multiply(share, 1 - self.base_risk)
        return np.maximum(1 + exposure * (risky * (1 - self.running_cost) ** years - 1), 1e-6)


class Model:
    """A fit, applied to a portfolio of this `volatility`. Arrays have an entry for each `Year`."""

    def __init__(
        self,
        fit: Fit,
        volatility: float,
        premium: float | None = None,
        real_rate: float | None = None,
    ) -> None:
        self.fit, self.years = fit, Year._make(map(np.array, zip(*fit.years, strict=True)))
        self.level, self.next_level, self.chance, self.cash = map(np.asarray, self.years[:4])
        self.chance = self.chance / np.bincount(self.level, self.chance)[self.level]  # as rounded
        overall = self.chance * np.take(fit.levels, self.level)
        overall /= overall.sum()
        self.stock_share, scale = stand_in(volatility)
        mean, spread = self._mix(self.stock_share)
        self.mean, self.spread = 1 + min(scale, 1) * (mean - 1), scale * spread
        if premium is not None:
            self.mean *= (1 + premium) / (overall @ self.mean)
        if real_rate is not None:
            self.cash = self.cash + np.log1p(real_rate) - overall @ self.cash
        self.premium = float(overall @ self.mean - 1)
        self.real_rate = float(np.expm1(overall @ self.cash))
        self.premium_error = fit.premium_error * volatility

    def outcomes(self, level: int, years: float) -> tuple[np.ndarray, ...]:
        """For the solver, each outcome of a step: chance, next level, cash and risky growth."""
        sizes = np.diff([*SHOCK_GROUPS, len(self.fit.shocks)])
        weights, shocks = (
            sizes / sizes.sum(),
            np.add.reduceat(self.fit.shocks, SHOCK_GROUPS) / sizes,
        )
        shocks /= np.sqrt(weights @ shocks**2)
        mine = self.level == level
        risky = _growth(self.mean[mine], self.spread[mine], years, shocks, weights)
        following = self.next_level[mine] if years > 0.5 else self.level[mine]
        columns = self.chance[mine, None] * weights, following[:, None]
        cash = np.exp(years * self.cash[mine, None])
        return tuple(x.ravel() for x in np.broadcast_arrays(*columns, cash, risky))

    def paths(
        self,
        edges: np.ndarray,
        count: int,
        recent: float | None,
        seed: int,
        luck: float | None = None,
        doubt: float = 0.0,
    ) -> Paths:
        """Each path has a premium of its own, unless all are `luck` standard errors from the mean.

        Paths start in the two levels around the `recent` real rate, more of them in the nearer.
        With no such rate they start in each as often as history did, and `doubt` is the part of
        that spread to keep around a rate.
        """
        random, shocks = np.random.default_rng(seed), np.array(self.fit.shocks)
        errors = random.standard_normal(count)
        errors = errors if luck is None else np.full(count, luck)
        balanced = self.fit.premium_error * np.interp(BALANCED, STOCK_SHARES, self.fit.volatilities)
        errors = np.outer([self.premium_error, balanced], errors)
        levels = random.choice(len(RATE_NAMES), count, p=self.fit.levels / np.sum(self.fit.levels))
        if recent is not None:
            rates = recent + doubt * (np.take(TYPICAL_RATES, levels) - USUAL_RATE)
            places = np.interp(rates, TYPICAL_RATES, range(len(RATE_NAMES)))
            levels = (places + (np.arange(count) + 0.5) / count).astype(int)
        # The years that follow level k divide the interval from k to k + 1.
        ends = self.chance.cumsum().round(12)
        equal = np.full(len(shocks), 1 / len(shocks))
        mixes = (self.mean, self.spread), self._mix(BALANCED)
        steps, year_ends = [], -np.inf
        for start, length in zip(edges, np.diff(edges), strict=False):
            if start + length / 2 > year_ends:  # Shorter steps share their year's rate.
                year = np.searchsorted(ends, levels + 1 - random.random(count))
                known, levels, year_ends = levels, self.next_level[year], start + 1
            drawn = year * len(shocks) + random.integers(len(shocks), size=count)
            tables = np.log([_growth(m, s, length, shocks, equal).ravel() for m, s in mixes])
            steps.append((known, length * self.cash[year], *tables[:, drawn] + length * errors))
        seen, *logs = map(np.array, zip(*steps, strict=True))
        return Paths(edges, seen, *(np.exp(self._reverting(x, np.diff(edges))) for x in logs))

    def _reverting(self, logs: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        to_undo = np.zeros(logs.shape[1])
        for step, length in enumerate(lengths if self.fit.reversion else ()):
            undone = to_undo * length / REVERSION_YEARS
            to_undo += self.fit.reversion * (logs[step] - logs[step].mean()) - undone
            logs[step] -= undone
        return logs

    def _mix(self, stocks: float) -> tuple[np.ndarray, np.ndarray]:
        """A mix's mean growth over cash's, and the standard deviation of its log."""
        years, bonds = self.years, 1 - stocks
        variance = stocks**2 * years.stock_variance + bonds**2 * years.bond_variance
        variance += 2 * stocks * bonds * years.covariance
        return np.asarray(stocks * years.stocks + bonds * years.bonds), np.sqrt(variance)


def _growth(
    mean: np.ndarray, spread: np.ndarray, years: float, shocks: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Growth [kind of year, shock] over a step, with exactly the mean."""
    growth = np.exp(np.outer(spread * np.sqrt(years), shocks))
    return growth * (mean**years / (growth @ weights))[:, None]
