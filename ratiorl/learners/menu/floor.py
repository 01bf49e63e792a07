"""The risk floor for a mix of a menu's allocations, so that it cannot hide in short bonds."""

import numpy as np

from ratiorl.market.history import History


def raise_to_floor(
    history: History, allocations: np.ndarray, weights: np.ndarray, floor: float, exposure: float
) -> tuple[float, int]:
    """The least share of the portfolio to move, and into which of `allocations` [action, asset].

    The last year's volatility of the mix must reach `floor` times that of equal weight in the
    menu's assets, or of the riskiest allocation if that is less. All are scaled by `exposure`.
    """
    used = allocations.any(axis=0)
    rows = history.rows_in(365, at_least=12)
    if not floor or not used.any() or rows < 2:
        return 0.0, 0
    returns = history.returns[history.length - rows :, used]
    returns = returns - returns.mean(axis=0)
    mix, options = returns @ weights[used], exposure * returns @ allocations[:, used].T
    reference = min(exposure**2 * np.sum(returns.mean(axis=1) ** 2), (options**2).sum(axis=0).max())
    shortfall = floor**2 * reference - mix @ mix
    if shortfall <= 1e-12 * reference:
        return 0.0, 0
    # The positive root of |mix + share × step|² = floor² × reference, for each allocation.
    steps = options - mix[:, None]
    slope, curvature = mix @ steps, (steps**2).sum(axis=0)
    shares = shortfall / np.maximum(slope + np.sqrt(slope**2 + curvature * shortfall), 1e-300)
    action = int(shares.argmin())
    return min(float(shares[action]), 1.0), action
