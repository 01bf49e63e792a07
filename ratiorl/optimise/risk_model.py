"""The one estimate of risk: each asset's loadings on some factors, and its specific variance.

For up to a hundred assets it is the last year's sample covariance. With more, an optimiser would
find the directions in which a sample has no variance, so it is a model of principal components.
Under a limit on tracking error, the strategy's own bets are factors too.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.market.history import History
from ratiorl.optimise.stand_in import stand_in
from ratiorl.terms.benchmark import Benchmark
from ratiorl.terms.context import Context

LEAST_VOLATILITY = 1e-7  # a row; below it, a price is constant
MOST_SAMPLED = 100
COMPONENTS, _ASSETS_A_COMPONENT = 15, 20
SHRINKAGE = 0.15  # of correlations toward zero, so that no bet leans on their errors
MOSTLY = 0.8  # of an index must be investable, for its own weights to stand for it
_DAYS, _ROWS = 365, 36
_FACTOR_DAYS, _HALF_LIVES = 730, 4
_RECENT, _RECENT_HALF_LIFE_DAYS = 0.65, 21  # the latest returns' share of the coming variance
# Components fit their own window better than the next month, which leaves more to each asset.
_OUT_OF_SAMPLE = 1.15
_UNHEDGED, _BET_HALF_LIFE_DAYS = 0.2, 30  # the share of a bet's variance that no hedge removes
_SAMPLE_ERROR, _FEW = 1.5, 10  # For a sample it is this times the assets beyond a few, by row.


def risk_days(history: History) -> float:
    """How far back the estimate looks."""
    gap = (history.days[-1] - history.days[0]) / max(history.length - 1, 1)
    return max(_FACTOR_DAYS if _is_large(history) else _DAYS, _ROWS * gap)


def risk_rows(history: History) -> int:
    return history.rows_in(_FACTOR_DAYS if _is_large(history) else _DAYS, _ROWS)


def _is_large(history: History) -> bool:
    return int(np.count_nonzero(history.investable[-1])) > MOST_SAMPLED


class Exposure(NamedTuple):
    """A benchmark as the model sees it."""

    factors: np.ndarray
    weights: np.ndarray  # its own if they can be held, or else its closest stand-in
    residual: float  # the variance that no portfolio can track


class Shrunk(NamedTuple):
    """The model that weights are chosen on: with correlations shrunk, and in units of the typical
    asset's volatility. Its covariance is scale² · loadings @ loadingsᵀ + diag(curvature)."""

    scale: float
    curvature: np.ndarray  # 1 where the price is constant
    specific: np.ndarray  # the part of the curvature that is risk, and not shrinkage
    sizes: np.ndarray  # the volatilities
    largest: float
    equal_variance: float  # of equal weights, without the part that is shrinkage
    equal_shrinkage: float


@dataclass(frozen=True, eq=False)
class RiskModel:
    """Yearly covariance is loadings @ loadingsᵀ + diag(specific).

    An asset that is not investable, or whose price is constant, has zeros.
    """

    history: History
    loadings: np.ndarray  # [asset, factor]
    specific: np.ndarray
    volatilities: np.ndarray
    rows_a_year: float
    components: np.ndarray | None = None  # [row, factor], orthonormal; None for a sample
    base: "RiskModel | None" = None  # the same without any bets
    _exposures: list[tuple[Benchmark, Exposure]] = field(default_factory=list)

    @staticmethod
    def of(history: History) -> "RiskModel | None":
        """As of the last row. None if no price has moved."""
        return history.dated(_estimate)

    @property
    def nbytes(self) -> int:
        """About what it takes, with its components and what is worked out from it."""
        return self.loadings.nbytes * (1 + (self.components is not None))

    @cached_property
    def moving(self) -> np.ndarray:
        return self.volatilities > 0

    @cached_property
    def typical(self) -> float:
        """The mean volatility of an asset."""
        return float(self.volatilities.sum() / np.count_nonzero(self.moving))

    @cached_property
    def shrunk(self) -> Shrunk:
        scale, sizes = math.sqrt(1 - SHRINKAGE) / self.typical, self.volatilities / self.typical
        specific, count = scale**2 * self.specific, np.count_nonzero(self.moving)
        return Shrunk(
            scale,
            specific + SHRINKAGE * sizes**2 + ~self.moving,
            specific,
            sizes,
            float(sizes.max()),
            (scale * self.volatility(self.moving / count)) ** 2,
            SHRINKAGE * float(sizes @ sizes) / count**2,
        )

    def covariance_with(self, weights: np.ndarray) -> np.ndarray:
        """Each asset's covariance with a portfolio."""
        return self.loadings @ (weights @ self.loadings) + self.specific * weights

    def volatility(self, weights: np.ndarray) -> float:
        exposures = weights @ self.loadings
        return math.sqrt(exposures @ exposures + self.specific @ weights**2)

    def coming_volatility(self, weights: np.ndarray) -> float:
        """The coming month's. Volatility clusters, so these weights' latest returns count most."""
        history = self.history
        returns = history.returns[-history.rows_in(_DAYS, _ROWS) :] @ (weights * self.moving)
        half_life = history.rows_in(_RECENT_HALF_LIFE_DAYS, at_least=6)
        emphasis = np.exp2(np.arange(1 - len(returns), 1) / half_life)
        recent = (returns - returns.mean()) ** 2 @ emphasis / emphasis.sum() * self.rows_a_year
        return float(np.sqrt(_RECENT * recent + (1 - _RECENT) * self.volatility(weights) ** 2))

    def tracking_error(self, weights: np.ndarray, benchmark: Exposure) -> float:
        active = weights @ self.loadings - benchmark.factors
        own = self.specific @ (weights - benchmark.weights) ** 2
        return float(np.sqrt(active @ active + own + benchmark.residual))

    def covariance_with_benchmark(self, benchmark: Exposure) -> np.ndarray:
        return self.loadings @ benchmark.factors + self.specific * benchmark.weights

    def betas(self, benchmark: Exposure) -> np.ndarray:
        """Each asset's beta to a benchmark."""
        variance = self.tracking_error(0 * self.specific, benchmark) ** 2
        return self.covariance_with_benchmark(benchmark) / max(variance, 1e-300)

    def along(self, bets: np.ndarray) -> "RiskModel":
        """With a factor for each of `bets` [bet, asset], a strategy's scores for the assets.

        An optimiser keeps its bets while it hedges every factor that it is shown, and so believes
        them safer than they are. What assets with like scores share is a risk of its own, here a
        part of the recent variance of the bet's portfolio, apart from the market's.
        """
        share, own, rows = _UNHEDGED, self.specific, self.history.rows_in(_DAYS, _ROWS)
        if self.components is None:  # A sample's errors grow with its assets for each row.
            share, own = _SAMPLE_ERROR * (self.moving.sum() - _FEW) / rows, self.volatilities**2
            if share <= 0:
                return self
        # Were a cash-like fund as precise as it is, the bet's portfolio would be nothing else.
        precision = self.moving / np.maximum(own, 0.01 * self.typical**2)
        scores = (bets - (bets @ precision / precision.sum())[:, None]) * self.moving
        sizes = scores**2 @ precision
        if not (real := sizes > 1e-18 * (bets**2 @ precision)).any():
            return self
        scores = scores[real]
        returns = self.history.returns[-rows:] @ np.r_[scores * precision, [self.moving]].T
        half_life = self.history.rows_in(_BET_HALF_LIFE_DAYS, at_least=6)
        emphasis = np.exp2(np.arange(1 - rows, 1) / half_life)
        products = returns.T * (emphasis * self.rows_a_year / emphasis.sum()) @ returns
        variances = products.diagonal()[:-1] - products[-1, :-1] ** 2 / products[-1, -1]
        factors = scores.T * np.sqrt(min(share, 1) * variances.clip(0)) / sizes[real]
        return replace(self, loadings=np.c_[self.loadings, factors], base=self)

    def benchmark(self, context: Context) -> Exposure:
        if self.base:
            found = self.base.benchmark(context)
            bets = found.weights @ self.loadings[:, len(found.factors) :]
            return found._replace(factors=np.r_[found.factors, bets])
        for benchmark, found in self._exposures:  # It holds tables, so it cannot be hashed.
            if benchmark is context.benchmark or benchmark == context.benchmark:
                return found
        self._exposures.append((context.benchmark, found := self._exposure(context)))
        return found

    def _exposure(self, context: Context) -> Exposure:
        history, among = self.history, self.history.investable[-1]
        mix, first = context.benchmark.weights_on(history), history.length - risk_rows(history)
        if mix.any() and not mix[~among].any():
            return Exposure(mix @ self.loadings, mix, 0.0)
        past, weights = history.returns[first:], mix * among
        returns = past @ mix
        if not mix.any():
            returns = (
                context.benchmark_returns(history, first - 1)[1:] * ~history.spans_hole[first:]
            )
            priced = context.benchmark.priced_rows(history)[first - 1 :]
            if not (own := priced[1:] & priced[:-1]).all() and own.sum() > 2:
                # A day that it lacks is no tracking error, so the assets fill in for it.
                assets = past[:, self.moving]
                copy, _ = stand_in(assets[own], returns[own], _emphasis(history)[own])
                returns = np.where(own, returns, assets @ copy)
        if self.components is None:
            return self.replicating(returns)
        emphasis = _emphasis(history)
        if weights.sum() > MOSTLY:  # The rest are too young to buy, say, or have frozen.
            rest = np.tile(returns - past @ weights, (2, 1))
        else:
            weights = np.zeros(len(mix))
            weights[self.moving], rest = stand_in(past[:, self.moving], returns, emphasis)
        rest -= rest.mean(axis=1, keepdims=True)
        fitted, expected = rest * emphasis * np.sqrt(self.rows_a_year / len(returns))
        expected -= self.components @ (expected @ self.components)
        factors = weights @ self.loadings + fitted @ self.components
        return Exposure(factors, weights, expected @ expected)

    def replicating(self, returns: np.ndarray) -> Exposure:
        """The exposure of a series of returns that ends on the last row."""
        scores, _, emphasis = _scores(self.history)
        series = (returns - returns.mean()) * emphasis * np.sqrt(self.rows_a_year / len(returns))
        among = self.history.investable[-1]
        per_risk = (self.moving / (self.volatilities + ~self.moving))[among]
        loadings = self.loadings[among] * per_risk[:, None]
        factors = np.linalg.lstsq(loadings, scores @ series, rcond=1e-5)[0]
        # A ridge regression on the assets, solved in the factors' few dimensions.
        trusted = loadings / (self.specific[among] * per_risk**2 + 0.01)[:, None]
        weights = np.zeros(len(among))
        weights[among] = (
            trusted
            @ np.linalg.solve(np.eye(len(factors)) + loadings.T @ trusted, factors)
            * per_risk
        )
        residual = series @ series - factors @ factors - self.specific @ weights**2
        return Exposure(factors, weights, max(float(residual), 0.0))


def _emphasis(history: History) -> np.ndarray:
    """The root of each row's weight in the estimate."""
    rows = risk_rows(history)
    if not _is_large(history):
        return np.ones(rows)
    emphasis = np.exp2(np.linspace(-_HALF_LIVES / 2, 0, rows))
    return emphasis * np.sqrt(rows / max(float(emphasis @ emphasis), 1))


def _scores(history: History) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[asset, row] whose products are the investable assets' correlations; their lengths before
    scaling; and the root of each row's weight. A constant price has zeros."""
    emphasis = _emphasis(history)
    rows = len(emphasis)
    returns = history.returns[history.length - rows :].T[history.investable[-1]]
    returns -= returns.sum(axis=1, keepdims=True) / max(rows, 1)
    if _is_large(history):
        returns *= emphasis
    lengths = np.sqrt(np.vecdot(returns, returns))
    moving = lengths > LEAST_VOLATILITY * rows**0.5
    returns *= (moving / (lengths + ~moving))[:, None]
    return returns, lengths * moving, emphasis


def _estimate(history: History) -> RiskModel | None:
    scores, lengths, emphasis = _scores(history)
    (assets, rows), among = scores.shape, history.investable[-1]
    if not lengths.any():
        return None
    a_year = rows * DAYS_PER_YEAR / float(history.days[-1] - history.days[-1 - rows])
    # An asset younger than the window has zeros before its first return.
    ages = np.minimum(np.maximum(history.age[among], rows // 8 + 1), rows)
    volatility = lengths * np.sqrt(a_year / np.cumsum(emphasis[::-1] ** 2)[ages - 1])
    volatilities, specific = np.zeros((2, len(among)))
    volatilities[among], components = volatility, None
    if assets > MOST_SAMPLED:
        scores, components = _principal_components(scores)
        common = np.einsum("ik,ik->i", scores, scores)
        own = _OUT_OF_SAMPLE * (1 - common).clip(0)
        specific[among], volatilities[among] = (
            volatility**2 * own,
            volatility * (common + own) ** 0.5,
        )
    elif assets < rows:  # The same products, from fewer columns.
        correlations = scores @ scores.T
        correlations.flat[:: assets + 1] += 1e-12
        scores = np.linalg.cholesky(correlations)
    loadings = np.zeros((len(among), scores.shape[1]))
    loadings[among] = scores * volatility[:, None]
    return RiskModel(history, loadings, specific, volatilities, a_year, components)


def _principal_components(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Loadings on the largest components, and their series, by subspace iteration."""
    count = max(min(COMPONENTS, len(scores) // _ASSETS_A_COMPONENT, scores.shape[1] // 4), 1)
    series = scores[np.linspace(0, len(scores) - 1, 2 * count).astype(int)].T
    for _ in range(2):
        series = np.linalg.qr(scores.T @ (scores @ series))[0]
    loadings = scores @ series
    turn = np.linalg.eigh(loadings.T @ loadings)[1][:, -count:]
    return loadings @ turn, series @ turn
