"""Least squares, with errors that allow for changing volatility and for autocorrelation."""

from typing import NamedTuple

import numpy as np

from ratiorl.stats.metrics import quotient


class Fit(NamedTuple):
    """Arrays by term, the intercept first."""

    coefficient: np.ndarray
    error: np.ndarray
    t_stat: np.ndarray
    p_value: np.ndarray
    r_squared: float


def newey_west_lags(periods: int) -> int:
    return int(4 * (periods / 100) ** (2 / 9))


def regress(target: np.ndarray, regressors: np.ndarray) -> Fit:
    """With Newey and West's errors, corrected for the number of terms, and Student's t."""
    from scipy.special import stdtr

    design = np.c_[np.ones(len(target)), regressors]
    inverse = np.linalg.pinv(design)
    coefficient = inverse @ target
    residual = target - design @ coefficient
    influence = inverse * residual  # [term, period]
    lags, freedom = newey_west_lags(len(target)), len(target) - len(coefficient)
    variance = (influence**2).sum(axis=1)
    for lag in range(1, lags + 1):
        variance += 2 * (1 - lag / (lags + 1)) * (influence[:, lag:] * influence[:, :-lag]).sum(1)
    error = np.sqrt(variance.clip(0) * len(target) / freedom)
    t_stat = quotient(coefficient, error)
    explained = 1 - quotient(residual.std(), target.std()) ** 2
    return Fit(coefficient, error, t_stat, 2 * stdtr(freedom, -np.abs(t_stat)), float(explained))
