"""Long-only portfolios built from risk alone."""

import numpy as np

from ratiorl.compiled import compiled

SHRINKAGE = 0.2


@compiled(fastmath=True)
def _descend(scores: np.ndarray, pull: np.ndarray, parity: bool) -> np.ndarray:
    """Minimise x'Cx/2 - pull'x over x >= 0, or x'Cx/2 - sum(log x), one coordinate at a time.

    C is the correlation of `scores` [asset, row], shrunk toward the identity. It is never formed,
    so the work grows linearly with the assets.
    """
    assets, rows = scores.shape
    x, portfolio = np.zeros(assets), np.zeros(rows)
    everyone = True
    for _ in range(5000):
        moved, largest = 0.0, 0.0
        for i in range(assets):
            if x[i] == 0 and not everyone:
                continue
            others = -x[i]
            for t in range(rows):
                others += scores[i, t] * portfolio[t]
            others *= 1 - SHRINKAGE
            best = (np.sqrt(others**2 + 4) - others) / 2 if parity else max(pull[i] - others, 0.0)
            step = best - x[i]
            if step != 0:
                for t in range(rows):
                    portfolio[t] += step * scores[i, t]
            x[i], moved, largest = best, max(moved, abs(step)), max(largest, best)
        settled = moved <= 1e-7 * largest
        if settled and everyone:
            break
        everyone = settled or parity
    return x


def standardise(returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores [asset, row] whose products are correlations, and each asset's volatility."""
    scores = np.ascontiguousarray((returns - returns.mean(axis=0)).T)
    length = np.maximum(np.sqrt(np.einsum("it,it->i", scores, scores)), 1e-12)
    return scores / length[:, None], length / np.sqrt(len(returns))


def _portfolio(
    scores: np.ndarray, volatility: np.ndarray, pull: np.ndarray, parity: bool = False
) -> np.ndarray:
    weights = _descend(scores, pull, parity) / volatility
    return weights / weights.sum()


def minimum_variance(scores: np.ndarray, volatility: np.ndarray) -> np.ndarray:
    return _portfolio(scores, volatility, 1 / volatility)


def maximum_diversification(scores: np.ndarray, volatility: np.ndarray) -> np.ndarray:
    """The highest ratio of the assets' mean volatility to the portfolio's."""
    return _portfolio(scores, volatility, np.ones(len(scores)))


def risk_parity(scores: np.ndarray, volatility: np.ndarray) -> np.ndarray:
    """The weights with which every asset adds the same amount to the variance."""
    return _portfolio(scores, volatility, np.ones(len(scores)), parity=True)
