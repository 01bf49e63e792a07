"""Performance measures. Returns are arrays [period, ...], and hurdles are per period."""

import numpy as np

from ratiorl.stats.ratios import gain, loss

TAIL = 0.05


def quotient(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """A ratio that is infinite where there was no risk, and NaN where there was nothing at all."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.abs(top) > 1e-14, top, 0) / np.where(bottom > 1e-14, bottom, 0)


def omega(excess: np.ndarray) -> np.ndarray:
    return quotient(gain(excess).sum(axis=0), loss(excess).sum(axis=0))


def drawdown(returns: np.ndarray) -> np.ndarray:
    """The fall from the highest wealth so far, the starting wealth included."""
    wealth = np.cumprod(1 + returns, axis=0)
    return 1 - wealth / np.maximum(np.maximum.accumulate(wealth, axis=0), 1)


def cvar(returns: np.ndarray) -> np.ndarray:
    """The mean loss in the worst 5% of periods, the last of them counted in part."""
    tail = TAIL * len(returns)
    share = np.clip(tail - np.arange(len(returns)), 0, 1)
    return -(share @ np.sort(returns, axis=0)) / tail


def growth_rate(returns: np.ndarray, years: float) -> np.ndarray:
    return np.prod(1 + returns, axis=0) ** (1 / years) - 1


def _deviation(values: np.ndarray) -> np.ndarray:
    return values.std(axis=0, ddof=1) if len(values) > 1 else np.full(values.shape[1:], np.nan)


def absolute(
    returns: np.ndarray, sharpe_hurdle: np.ndarray, per_year: float, years: float
) -> dict[str, np.ndarray]:
    """Growth and risk, of returns [period, series]."""
    excess = returns - sharpe_hurdle[:, None]
    root, growth = np.sqrt(per_year), growth_rate(returns, years)
    worst = drawdown(returns).max(axis=0)
    return {
        "growth_rate": growth,
        "volatility": _deviation(returns) * root,
        "sharpe": quotient(excess.mean(axis=0), _deviation(excess)) * root,
        "sortino": quotient(excess.mean(axis=0), np.sqrt((loss(excess) ** 2).mean(axis=0))) * root,
        "calmar": quotient(growth, worst),
        "max_drawdown": worst,
        "cvar": cvar(returns),
    }


def relative(
    returns: np.ndarray, benchmark: np.ndarray, cash: np.ndarray, per_year: float
) -> dict[str, np.ndarray]:
    """Returns [period, series] against the benchmark's. Alpha is Jensen's, over `cash`."""
    active, root = returns - benchmark[:, None], np.sqrt(per_year)
    ours, market = returns - cash[:, None], benchmark - cash
    swings = market - market.mean()
    beta = quotient(swings @ ours, swings @ swings)
    return {
        "tracking_error": _deviation(active) * root,
        "information_ratio": quotient(active.mean(axis=0), _deviation(active)) * root,
        "beta": beta,
        "alpha": (ours.mean(axis=0) - beta * market.mean()) * per_year,
        "up_capture": _capture(returns, benchmark, 1),
        "down_capture": _capture(returns, benchmark, -1),
    }


def _capture(returns: np.ndarray, benchmark: np.ndarray, sign: int) -> np.ndarray:
    """Geometric mean returns over the benchmark's, in the periods when it moved that way."""
    moved = np.c_[returns, benchmark][sign * benchmark > 0]
    logs = np.log(np.maximum(1 + moved, 1e-300)).sum(axis=0)
    means = sign * np.expm1(logs / max(len(moved), 1))
    return quotient(means[:-1], means[-1])


def rolling(
    returns: np.ndarray,
    excess: np.ndarray,
    paired: np.ndarray | None,
    window: int,
    per_year: float,
) -> dict[str, np.ndarray]:
    """Measures [last period, series] over each run of `window` periods. `excess` is for Omega,
    and `paired`, with the benchmark last, for the measures against that."""

    def mean(values: np.ndarray) -> np.ndarray:
        totals = np.cumsum(np.insert(values, 0, 0, axis=0), axis=0)
        return (totals[window:] - totals[:-window]) / window

    def covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        unbiased = window / (window - 1) if window > 1 else np.nan
        return (mean(first * second) - mean(first) * mean(second)) * unbiased

    def volatility(values: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(covariance(values, values), 0) * per_year)

    found = {
        "growth_rate": np.expm1(mean(np.log(np.maximum(1 + returns, 1e-300))) * per_year),
        "volatility": volatility(returns),
        "omega": quotient(mean(gain(excess)), mean(loss(excess))),
    }
    if paired is not None:
        market = paired[:, -1:]
        found["tracking_error"] = volatility(paired - market)
        found["beta"] = quotient(covariance(paired, market), covariance(market, market))
    ended = np.maximum.accumulate(returns <= -1)[window - 1 :]
    return {measure: np.where(ended, np.nan, values) for measure, values in found.items()}
