"""The nearest portfolio that meets weight and group limits."""

import numpy as np

from ratiorl.core.compiled import compiled

# A multiplier this large means that its limit cannot be met. Ceilings may push hardest.
_GIVE_UP_FLOOR = 4.0
_GIVE_UP_CEILING = 64.0


@compiled()
def _total(
    free: np.ndarray, low: np.ndarray, high: np.ndarray, members: np.ndarray, shift: float
) -> float:
    total = 0.0
    for i in range(len(free)):
        total += members[i] * min(max(free[i] + shift, low[i]), high[i])
    return total


@compiled()
def _shift_into(
    free: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    members: np.ndarray,
    floor: float,
    ceiling: float,
) -> float:
    """The least common shift of the members that puts their clipped total within bounds."""
    total = _total(free, low, high, members, 0.0)
    if floor - 1e-14 <= total <= ceiling + 1e-14:
        return 0.0
    goal, sign = (floor, 1.0) if total < floor else (ceiling, -1.0)
    short, enough = 0.0, _GIVE_UP_FLOOR if total < floor else -_GIVE_UP_CEILING
    for _ in range(58):
        middle = (short + enough) / 2
        if sign * (_total(free, low, high, members, middle) - goal) >= -1e-15:
            enough = middle
        else:
            short = middle
    return enough


@compiled()
def project(
    weights: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    members: np.ndarray,
    group_low: np.ndarray,
    group_high: np.ndarray,
    total: float,
) -> np.ndarray:
    """Euclidean projection, by coordinate ascent on one multiplier for each group and the total.

    Minimums outrank `total`, and maximums outrank both.
    """
    groups = len(members)
    everyone = np.ones(len(weights))
    free, shifts = weights.copy(), np.zeros(groups + 2)
    for _ in range(2000):
        moved = 0.0
        for k in range(groups + 2):
            row = members[k - 2] if k >= 2 else everyone
            for i in range(len(free)):
                free[i] -= shifts[k] * row[i]
            if k == 0:
                shift = _shift_into(free, low, high, row, total, total)
                shift = min(max(shift, -_GIVE_UP_FLOOR / 2), _GIVE_UP_FLOOR / 2)
            elif k == 1:
                shift = _shift_into(free, low, high, row, 0.0, 1.0)
            else:
                shift = _shift_into(free, low, high, row, group_low[k - 2], group_high[k - 2])
            for i in range(len(free)):
                free[i] += shift * row[i]
            moved, shifts[k] = max(moved, abs(shift - shifts[k])), shift
        if moved < 1e-13:
            break

    # Limits in conflict settle slowly, so end with a pass that only lowers weights.
    for i in range(len(free)):
        free[i] = min(max(free[i], low[i]), high[i])
    for k in range(groups + 1):
        row, ceiling = (members[k], group_high[k]) if k < groups else (everyone, 1.0)
        shift = _shift_into(free, low, high, row, 0.0, ceiling)
        for i in range(len(free)):
            free[i] = max(free[i] + shift * row[i], low[i])
    return free
