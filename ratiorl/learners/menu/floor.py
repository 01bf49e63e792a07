"""The risk floor for a mix of a menu's allocations, so that it cannot hide in short bonds."""

import numpy as np

from ratiorl.market.history import History
from ratiorl.optimise.risk_model import RiskModel


def raise_to_floor(
    history: History, allocations: np.ndarray, weights: np.ndarray, floor: float, exposure: float
) -> tuple[float, int]:
    """The least share of the portfolio to move, and into which of `allocations` [action, asset].

    The volatility of the mix must reach `floor` times that of equal weight in the
    menu's assets, or of the riskiest allocation if that is less. All are scaled by `exposure`.
    """
    used = allocations.any(axis=0)
    if not floor or not used.any() or (risk := RiskModel.of(history)) is None:
        return 0.0, 0
    riskiest = max(map(risk.volatility, allocations))
    reference = (exposure * min(risk.volatility(used / used.sum()), riskiest)) ** 2
    shortfall = floor**2 * reference - risk.volatility(weights) ** 2
    if shortfall <= 1e-12 * reference:
        return 0.0, 0
    # The positive root of |mix + share × step|² = floor² × reference, for each allocation.
    steps = exposure * allocations - weights
    slope = steps @ risk.covariance_with(weights)
    curvature = np.array([risk.volatility(step) ** 2 for step in steps])
    shares = shortfall / np.maximum(slope + np.sqrt(slope**2 + curvature * shortfall), 1e-300)
    action = int(shares.argmin())
    return min(float(shares[action]), 1.0), action
