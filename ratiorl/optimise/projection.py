"""Euclidean projection onto a box, with bounds on some weighted sums."""

import numpy as np

from ratiorl.compiled import compiled

_ROUNDS = 20_000
_ROUNDING = 1e-12


@compiled()
def within(
    x: np.ndarray,
    allowed: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    rows: np.ndarray,
    floors: np.ndarray,
    ceilings: np.ndarray,
    norm: float,
) -> bool:
    """Whether x is zero where not allowed, in the box elsewhere, and within the sums' bounds."""
    for i in range(len(x)):
        norm -= abs(x[i])
        if not (low[i] - _ROUNDING <= x[i] <= high[i] + _ROUNDING if allowed[i] else x[i] == 0):
            return False
    for k in range(len(rows)):
        total = 0.0
        for i in range(len(x)):
            total += rows[k, i] * x[i]
        if not floors[k] - _ROUNDING <= total <= ceilings[k] + _ROUNDING:
            return False
    return norm >= -_ROUNDING


@compiled()
def project(
    point: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    rows: np.ndarray,
    floors: np.ndarray,
    ceilings: np.ndarray,
    floor_penalties: np.ndarray,
    ceiling_penalties: np.ndarray,
) -> tuple[np.ndarray, bool]:
    """The x in the box that minimises |x − point|² / 2, plus a penalty for each unit by which
    `rows @ x` is outside its bounds; and whether the search settled.

    This is coordinate ascent on a multiplier for each row. Rows in conflict make it creep, so each
    round ends with a search along the way that the round went.
    """
    count, size = rows.shape
    x, multipliers = point.copy(), np.zeros(count)
    before, direction, push = np.zeros(count), np.zeros(count), np.zeros(size)
    settled, moved = False, 0.0
    for turn in range(_ROUNDS * (2 * count + 1)):
        step = turn % (2 * count + 1)
        along_round, largest = step == 2 * count, 0.0
        for k in range(count):
            if along_round:
                inside = -ceiling_penalties[k] < multipliers[k] < floor_penalties[k]
                direction[k] = (multipliers[k] - before[k]) * (inside and multipliers[k] != 0)
                before[k] = multipliers[k]
            else:
                direction[k] = (k == step // 2) * (1.0 - 2 * (step % 2))
            largest = max(largest, abs(direction[k]))
        if along_round:
            settled, moved = moved < 1e-12, 0.0
        if settled:
            break
        if largest == 0:
            continue

        reach = np.inf
        push[:] = 0
        for k in range(count):
            if direction[k] != 0:
                direction[k] /= largest
                end = floor_penalties[k] if direction[k] > 0 else -ceiling_penalties[k]
                reach = min(reach, (end - multipliers[k]) / direction[k])
                for i in range(size):
                    push[i] += direction[k] * rows[k, i]

        # The dual's slope falls along the line: bisect for where it stops being positive.
        short, length = 0.0, 0.0
        for _ in range(70):
            slope = 0.0
            for k in range(count):
                multiplier = multipliers[k] + length * direction[k]
                lifts = multiplier > 0 or (multiplier == 0 and direction[k] > 0)
                slope += direction[k] * (floors[k] if lifts else ceilings[k])
            for i in range(size):
                slope -= push[i] * min(max(x[i] + length * push[i], low[i]), high[i])
            if slope > 1e-13:
                short = length
            else:
                reach = length
            if reach - short < 1e-16:
                break
            length = (short + reach) / 2
        for k in range(count):
            multipliers[k] += reach * direction[k]
            multipliers[k] *= abs(multipliers[k]) > 1e-14
        for i in range(size):
            x[i] += reach * push[i]
        moved = max(moved, reach)

    for i in range(size):
        x[i] = min(max(x[i], low[i]), high[i])
    return x, settled
