"""The one estimate of risk: each asset's loadings on some factors, and its specific variance.

For up to a hundred assets it is the last year's sample covariance. With more, an optimiser would
find the directions in which a sample has no variance, so it is a model of principal components.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratiorl.market.dates import DAYS_PER_YEAR, periods_per_year
from ratiorl.market.history import History
from ratiorl.terms.context import Context

LEAST_VOLATILITY = 1e-7  # a row; below it, a price is constant
MOST_SAMPLED = 100
COMPONENTS = 15
_DAYS, _ROWS = 365, 36
_FACTOR_DAYS, _HALF_LIVES = 730, 4
_REGIME_DAYS = 91
_KEPT_BYTES = 40e6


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

    @staticmethod
    def of(history: History) -> "RiskModel | None":
        """As of the last row. None if no price has moved."""
        return history.cached(_Models).on(history)

    @cached_property
    def moving(self) -> np.ndarray:
        return self.volatilities > 0

    @cached_property
    def typical(self) -> float:
        """The mean volatility of an asset."""
        return float(self.volatilities.sum() / np.count_nonzero(self.moving))

    def covariance_with(self, weights: np.ndarray) -> np.ndarray:
        """Each asset's covariance with a portfolio."""
        return self.loadings @ (weights @ self.loadings) + self.specific * weights

    def volatility(self, weights: np.ndarray) -> float:
        exposures = weights @ self.loadings
        return float(np.sqrt(exposures @ exposures + self.specific @ weights**2))

    @cached_property
    def regime(self) -> float:
        """Equal weight's volatility in the last quarter, over the model's. Volatility clusters, so
        the coming month's is best forecast as `regime * volatility(weights)`."""
        history, equal = self.history, self.moving / np.count_nonzero(self.moving)
        if (rows := history.rows_in(_REGIME_DAYS, at_least=12)) < 2:
            return 1.0
        recent = (history.returns[-rows:] @ equal).std(ddof=1) * np.sqrt(
            periods_per_year(history.dates)
        )
        return float(recent / max(self.volatility(equal), 1e-12))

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

    def benchmark(self, context: Context) -> Exposure:
        history = self.history
        mix = context.benchmark.weights_on(history)
        if mix.any() and not mix[~history.investable[-1]].any():
            return Exposure(mix @ self.loadings, mix, 0.0)
        first = history.length - 1 - risk_rows(history)
        returns = context.benchmark_returns(history, first) * ~history.spans_hole[first:]
        return self.replicating(returns[1:])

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


@dataclass(eq=False)
class _Models:
    """A market's models by date, which a run's strategies share while they take little memory."""

    history: History
    kept: dict[int, RiskModel | None] = field(default_factory=dict)
    size: int = 0

    def on(self, history: History) -> RiskModel | None:
        if history.length not in self.kept:
            if self.size > _KEPT_BYTES:
                self.kept.popitem()  # The latest, which one decision may ask for several times.
            model = self.kept[history.length] = _estimate(history)
            self.size += model.loadings.nbytes if model else 0
        return self.kept[history.length]


def _scores(history: History) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[asset, row] whose products are the investable assets' correlations; their lengths before
    scaling; and the root of each row's weight. A constant price has zeros."""
    rows = risk_rows(history)
    returns = history.returns[history.length - rows :].T[history.investable[-1]]
    returns -= returns.sum(axis=1, keepdims=True) / max(rows, 1)
    emphasis = np.ones(rows)
    if _is_large(history):
        emphasis = np.exp2(np.linspace(-_HALF_LIVES / 2, 0, rows))
        emphasis *= np.sqrt(rows / max(float(emphasis @ emphasis), 1))
        returns *= emphasis
    lengths = np.sqrt(np.einsum("it,it->i", returns, returns))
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
    volatilities[among] = volatility
    if assets > MOST_SAMPLED:
        scores = _principal_components(scores)
        specific[among] = volatility**2 * (1 - np.einsum("ik,ik->i", scores, scores)).clip(0)
    elif assets < rows:  # The same products, from fewer columns.
        correlations = scores @ scores.T
        correlations.flat[:: assets + 1] += 1e-12
        scores = np.linalg.cholesky(correlations)
    loadings = np.zeros((len(among), scores.shape[1]))
    loadings[among] = scores * volatility[:, None]
    return RiskModel(history, loadings, specific, volatilities, a_year)


def _principal_components(scores: np.ndarray) -> np.ndarray:
    """Loadings on the largest components, by subspace iteration from some of the assets."""
    count = max(min(COMPONENTS, scores.shape[1] // 4), 1)
    series = scores[np.linspace(0, len(scores) - 1, 2 * count).astype(int)].T
    for _ in range(2):
        series = np.linalg.qr(scores.T @ (scores @ series))[0]
    loadings = scores @ series
    return loadings @ np.linalg.eigh(loadings.T @ loadings)[1][:, -count:]
