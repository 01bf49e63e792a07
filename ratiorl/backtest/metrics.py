"""Performance measures. Returns are arrays [period, ...], and hurdles are per period."""

import numpy as np

from ratiorl.model.ratios import gain, loss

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


def summarise(
    books: np.ndarray,
    over_threshold: np.ndarray,
    sharpe_hurdle: np.ndarray,
    per_year: float,
    years: float,
) -> dict[str, np.ndarray]:
    """Every measure, from books [4, period, strategy] as `Ledger.close` gives them."""
    returns, fees, traded, exposure = books
    excess = returns - sharpe_hurdle[:, None]
    root, growth = np.sqrt(per_year), growth_rate(returns, years)
    worst = drawdown(returns).max(axis=0)

    def spread(values: np.ndarray) -> np.ndarray:
        return values.std(axis=0, ddof=1) if len(values) > 1 else np.full(len(growth), np.nan)

    return {
        "omega": omega(over_threshold),
        "growth_rate": growth,
        "volatility": spread(returns) * root,
        "sharpe": quotient(excess.mean(axis=0), spread(excess)) * root,
        "sortino": quotient(excess.mean(axis=0), np.sqrt((loss(excess) ** 2).mean(axis=0))) * root,
        "calmar": quotient(growth, worst),
        "max_drawdown": worst,
        "cvar": cvar(returns),
        "turnover": traded.sum(axis=0) / 2 / years,
        "fees": fees.sum(axis=0) / years,
        "exposure": exposure.mean(axis=0),
    }
