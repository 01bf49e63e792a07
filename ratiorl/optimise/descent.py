"""The allocator's convex program, solved by coordinate descent with the method of multipliers."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ratiorl.compiled import compiled

_TOLERANCE = 5e-9
_MAX_ROUNDS, _MAX_SWEEPS, _MAX_ATTEMPTS = 400, 30, 120
_REACH = 9.0  # how far the log of the risk tolerance is searched


class Program(NamedTuple):
    """Minimise over low ≤ x ≤ high, with d = x − held and x⁻ the short positions,

        ½‖factorsᵀx‖² + ½ ridge ‖x‖² − pull·x + weight · (linear·|d| + impact·|d|^1.5 + borrow·x⁻)

    while each of `rows`·x stays between `row_low` and `row_high`. The last row measures x⁻ instead.
    """

    factors: np.ndarray  # [asset, factor], with squared lengths of at most 1 − ridge
    ridge: float
    linear: np.ndarray
    impact: np.ndarray
    borrow: np.ndarray
    low: np.ndarray
    high: np.ndarray
    rows: np.ndarray
    row_low: np.ndarray
    row_high: np.ndarray


@register_jitable(fastmath=True, error_model="numpy")
def _after_costs(wanted: float, held: float, linear: float, impact: float) -> float:
    """The x that minimises ½(x − wanted)² + linear·|x − held| + impact·|x − held|^1.5."""
    size = abs(wanted - held) - linear
    if size <= 0:
        return held
    if impact > 0:
        size = (np.sqrt(0.5625 * impact**2 + size) - 0.75 * impact) ** 2
    return held + size if wanted > held else held - size


@register_jitable(fastmath=True, error_model="numpy")
def _price(total: float, multiplier: float, penalty: float, low: float, high: float) -> float:
    """The slope of a row's term in the augmented Lagrangian."""
    shifted = total + multiplier / penalty
    return penalty * (shifted - min(max(shifted, low), high))


@compiled(fastmath=True, error_model="numpy")
def descend(
    program: Program,
    pull: np.ndarray,
    weight: float,
    held: np.ndarray,
    x: np.ndarray,
    multipliers: np.ndarray,
) -> tuple[float, bool]:
    """Improve `x` and the rows' `multipliers` in place. Returns ‖factorsᵀx‖², and if it settled.

    The covariance is never formed, so a sweep takes time linear in the assets. They come in random
    order, which converges many times faster than a fixed one when a market factor ties them.
    """
    factors, ridge, linear, impact, borrow, low, high, rows, row_low, row_high = program
    assets, last, draw = len(x), len(rows) - 1, 12345
    exposures, totals, penalties = (
        np.zeros(factors.shape[1]),
        np.zeros(last + 1),
        np.zeros(last + 1),
    )
    order = np.empty(assets, np.int64)
    for j in range(last + 1):
        penalties[j] = 1
    for i in range(assets):
        order[i] = i
        if x[i] != 0:
            for k in range(len(exposures)):
                exposures[k] += x[i] * factors[i, k]
            for j in range(last + 1):
                totals[j] += rows[j, i] * (x[i] if j < last else max(-x[i], 0.0))

    settled = False
    for _ in range(_MAX_ROUNDS):
        count, first_move = assets, 0.0
        for sweep in range(_MAX_SWEEPS):  # The first is over all assets, the rest over the free.
            free, moved = 0, 0.0
            for place in range(count):
                draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
                other = place + ((draw * (count - place)) >> 31)
                i = order[other]
                order[other], order[place] = order[place], i
                slope, curvature = ridge * x[i] - pull[i], 1.0
                for k in range(len(exposures)):
                    slope += factors[i, k] * exposures[k]
                for j in range(last):
                    if rows[j, i] != 0:
                        price = _price(
                            totals[j], multipliers[j], penalties[j], row_low[j], row_high[j]
                        )
                        slope += price * rows[j, i]
                        curvature += penalties[j] * rows[j, i] ** 2
                if low[i] < 0:
                    curvature += penalties[last] * rows[last, i] ** 2
                step = 1 / curvature
                fee, push = step * weight * linear[i], step * weight * impact[i]
                best = _after_costs(x[i] - step * slope, held[i], fee, push)
                if best < 0 and low[i] < 0:
                    price = _price(
                        totals[last],
                        multipliers[last],
                        penalties[last],
                        row_low[last],
                        row_high[last],
                    )
                    slope -= weight * borrow[i] + price * rows[last, i]
                    best = min(_after_costs(x[i] - step * slope, held[i], fee, push), 0.0)
                best = min(max(best, low[i]), high[i])
                change = best - x[i]
                if change != 0:
                    for k in range(len(exposures)):
                        exposures[k] += change * factors[i, k]
                    for j in range(last):
                        totals[j] += change * rows[j, i]
                    totals[last] += rows[last, i] * (max(-best, 0.0) - max(-x[i], 0.0))
                    x[i], moved = best, max(moved, abs(change))
                if low[i] < best < high[i] and best != 0 and (best != held[i] or fee == 0):
                    order[place], order[free] = order[free], i
                    free += 1
            count, first_move = free, moved if sweep == 0 else first_move
            if moved <= max(0.2 * first_move, _TOLERANCE):
                break

        missed = 0.0
        for j in range(last + 1):
            price = _price(totals[j], multipliers[j], penalties[j], row_low[j], row_high[j])
            miss = abs(price - multipliers[j]) / penalties[j]
            multipliers[j], missed = price, max(missed, miss)
            # A penalty as stiff as the free assets' own risk; with none free, one that frees them.
            largest = 0.0
            for i in order[:count]:
                if j < last or x[i] < 0:
                    largest = max(largest, rows[j, i] ** 2)
            if largest > 0:
                penalties[j] = 1 / largest
            elif miss > _TOLERANCE:
                penalties[j] = min(4 * penalties[j], 1e9)
        settled = first_move <= _TOLERANCE and missed <= _TOLERANCE
        if settled:
            break
    variance = 0.0
    for exposure in exposures:
        variance += exposure**2
    return variance, settled


class Aim(NamedTuple):
    """Where to stop on the frontier: at the best ratio, or at the risk floor if that is higher."""

    sharpe: np.ndarray
    hurdle: float  # taken off the portfolio's mean
    appetite: float  # the risk tolerance wanted, over the one that is tangent
    least_variance: float  # of ‖factorsᵀx‖²
    most_tolerance: float
    risk_reward: float  # what a unit of risk earns past that tolerance


@compiled(error_model="numpy")
def climb(
    program: Program, aim: Aim, held: np.ndarray, x: np.ndarray, multipliers: np.ndarray
) -> tuple[bool, bool]:
    """Solve at the risk tolerance that meets the aim. Returns: settled, and floor bound.

    The search is on the log of the tolerance: by secant steps, kept inside what is bracketed.
    """
    start = point = np.log(aim.most_tolerance / 4)
    below, above, last_point, last_gap = -np.inf, np.inf, 0.0, 0.0
    pull = np.zeros(len(x))
    for attempt in range(_MAX_ATTEMPTS):
        # Past the cap only risk itself is rewarded, so no fee or view can defeat the floor.
        tolerance = np.exp(point)
        capped = min(tolerance, aim.most_tolerance)
        for i in range(len(x)):
            pull[i] = capped * aim.sharpe[i] + (tolerance - capped) * aim.risk_reward
        variance, settled = descend(program, pull, capped, held, x, multipliers)
        mean, shrunk = -aim.hurdle, variance
        for i in range(len(x)):
            mean, shrunk = mean + aim.sharpe[i] * x[i], shrunk + program.ridge * x[i] ** 2
        tangent = min(aim.appetite * shrunk / max(mean, 1e-12), aim.most_tolerance)
        to_tangent = np.log(max(tangent, 1e-12) / tolerance)
        to_floor = np.log(max(aim.least_variance, 1e-300) / max(variance, 1e-18)) / 2
        gap = max(to_tangent, to_floor)

        below, above = (point, above) if gap > 0 else (below, point)
        if abs(gap) < 1e-7 or above - below < 1e-8 or abs(point - start) > _REACH:
            break
        step = 1.5 * gap
        if attempt:
            closing = (last_gap - gap) * (point - last_point) > 0
            step = gap * (point - last_point) / (last_gap - gap) if closing else np.sign(gap)
        last_point, last_gap, point = point, gap, point + min(max(step, -2.0), 2.0)
        if above - below < np.inf and (not below < point < above or (attempt > 6 and attempt % 2)):
            point = (below + above) / 2
    return settled, to_floor > to_tangent
