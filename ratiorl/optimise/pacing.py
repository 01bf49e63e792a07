"""Going only part of the way to a target."""

from collections.abc import Callable

import numpy as np

from ratiorl.optimise.limits import TOLERANCE

OVERRIDDEN = "the other limits needed more trading than max_turnover allows, and came first"


def paced(
    start: np.ndarray,
    target: np.ndarray,
    share: float,
    turnover: Callable[[np.ndarray], float],
    most: float,
) -> np.ndarray:
    """The point furthest from `start` toward `target`, up to `share`, within `most` turnover."""
    low, high = 0.0, share
    if turnover(start + share * (target - start)) <= most + TOLERANCE:
        low = share
    while high - low > 1e-12:  # Turnover is convex in the share.
        share = (low + high) / 2
        within = turnover(start + share * (target - start)) <= most
        low, high = (share, high) if within else (low, share)
    return start + low * (target - start)
