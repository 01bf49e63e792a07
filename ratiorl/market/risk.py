"""Long-only portfolios built from risk alone."""

import numpy as np
from numba import njit

SHRINKAGE = 0.2


@njit(cache=True, nogil=True, fastmath=True)
def _descend(scores: np.ndarray, pull: np.ndarray, parity: bool, shrinkage: float) -> np.ndarray:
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
            others *= 1 - shrinkage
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


def standardise(returns: np.ndarray, half_life: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """Scores [asset, row] whose products are correlations, and each asset's volatility.

    Rows lose half their weight every `half_life` rows.
    """
    decay = 0.5 ** (np.arange(len(returns))[::-1] / half_life)
    scores = np.ascontiguousarray((returns - returns.mean(axis=0)).T) * np.sqrt(decay / decay.sum())
    volatility = np.maximum(np.sqrt(np.einsum("it,it->i", scores, scores)), 1e-12)
    return scores / volatility[:, None], volatility


def minimum_variance(scores: np.ndarray, volatility: np.ndarray) -> np.ndarray:
    weights = _descend(scores, 1 / volatility, False, SHRINKAGE) / volatility
    return weights / weights.sum()


def risk_parity(scores: np.ndarray, volatility: np.ndarray) -> np.ndarray:
    """The weights with which every asset adds the same amount to the variance."""
    weights = _descend(scores, volatility, True, SHRINKAGE) / volatility
    return weights / weights.sum()
