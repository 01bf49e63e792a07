"""The one portfolio program, and its compiled solver.

The program is separable by asset but for a few sums: the exposures to the risk factors, and the
limits' rows. Given a price on each sum, every weight has a closed form. Newton's method finds those
prices (a dual active-set method), so the work is linear in the assets.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ratiorl.compiled import compiled

_ANY_ORDER = {"reassoc", "contract", "arcp"}
_MAX_STEPS, _MAX_SEARCHES, _MAX_ATTEMPTS = 500, 80, 120
_NO_PIVOT = 1e30
_ZIGZAG = 12  # steps; a multiple of the usual cycles
_REACH = 9.0  # how far the log of the risk tolerance is searched
_inline = register_jitable(fastmath=_ANY_ORDER, error_model="numpy")


class Program(NamedTuple):
    """Minimise over low ≤ x ≤ high, with d = x − held and x⁻ the short positions,

        ½ Σ curvature·x² − pull·x − barrier · Σ log x + ½ ‖factor exposures − their centres‖²
        + weight · (linear·|d| + impact·|d|^1.5 + borrow·x⁻) + a price on each row's miss

    The sums are `columns`ᵀx, of which the first are `factors`; then Σ|x|; and last Σ|d|.
    A factor's centre is its floor. Where rows conflict, the one with the higher price is met.
    """

    columns: np.ndarray  # [asset, sum]
    factors: int
    floors: np.ndarray  # [sum]
    ceilings: np.ndarray
    floor_prices: np.ndarray
    ceiling_prices: np.ndarray
    curvature: np.ndarray  # [asset], above zero
    low: np.ndarray
    high: np.ndarray
    held: np.ndarray
    linear: np.ndarray
    impact: np.ndarray
    borrow: float
    barrier: float


@_inline
def _after_costs(
    pull: float, curvature: float, held: float, linear: float, impact: float
) -> tuple[float, float]:
    """The x that minimises ½ curvature·x² − pull·x + the cost of trading to it, and dx/dpull."""
    gain = pull - curvature * held
    excess = abs(gain) - linear
    if excess < 0:
        return held, 0.0
    size, slope = excess / curvature, 1 / curvature
    if impact > 0:
        root = excess / (np.sqrt(0.5625 * impact**2 + curvature * excess) + 0.75 * impact)
        size, slope = root**2, root / (curvature * root + 0.75 * impact)
    return (held + size if gain > 0 else held - size), slope


@_inline
def _best_weight(
    pull: float, curvature: float, held: float, linear: float, impact: float, on_size: float,
    low: float, high: float, barrier: float,
) -> tuple[float, float]:  # fmt: skip
    """One asset's weight, given the price `on_size` of its |x|, and dx/dpull."""
    if barrier > 0:
        root = np.sqrt(pull**2 + 4 * curvature * barrier)
        x = (pull + root) / (2 * curvature)
        return x, x / root
    x, slope = _after_costs(pull - on_size, curvature, held, linear, impact)
    if x < 0 and low < 0 and on_size > 0:
        x, slope = _after_costs(pull + on_size, curvature, held, linear, impact)
        if x >= 0:
            x, slope = 0.0, 0.0
    if x < low:
        return low, 0.0
    return (high, 0.0) if x > high else (x, slope)


@_inline
def _solve_newton(
    hessian: np.ndarray,
    root: np.ndarray,
    gradient: np.ndarray,
    first: int,
    rounding: float,
    step: np.ndarray,
) -> None:
    """By Cholesky's method, whose `root` is kept for the rows before `first`.

    A row may repeat others, or have no asset free to move it. If it is missed all the same, the
    step is instead the one along which no weight changes.
    """
    size = len(gradient)
    for j in range(size):
        for k in range(j + 1 if j >= first else 0):
            total = hessian[j, k]
            for m in range(k):
                total -= root[j, m] * root[k, m]
            if k < j:
                root[j, k] = total / root[k, k]
            else:
                root[j, j] = np.sqrt(total) if total > 1e-12 * hessian[j, j] else _NO_PIVOT
        total = gradient[j]
        for m in range(j):
            total -= root[j, m] * step[m]
        step[j] = total / root[j, j]
        if root[j, j] == _NO_PIVOT and abs(total) > rounding / 2:
            for m in range(size):
                step[m] = 0.0
            step[j], size = _NO_PIVOT if total > 0 else -_NO_PIVOT, j + 1
            break
    for j in range(size - 1, -1, -1):
        step[j] /= root[j, j]
        for m in range(j):
            step[m] -= root[j, m] * step[j]


@compiled(fastmath=_ANY_ORDER, error_model="numpy")
def solve(
    program: Program,
    pull: np.ndarray,
    weight: float,
    stiffness: float,
    x: np.ndarray,
    prices: np.ndarray,
) -> bool:
    """Write the optimum into `x`, starting from the sums' `prices`. Returns whether it settled.

    `stiffness` multiplies the prices of missing a row.
    """
    columns, factors, floors, ceilings = program[0], program[1], program[2], program[3]
    curvature, low, high, held = program.curvature, program.low, program.high, program.held
    linear, impact, barrier = program.linear, program.impact, program.barrier
    assets, count = columns.shape
    sums, SIZES, TRADES = count + 2, count, count + 1
    borrow = weight * program.borrow / 2  # x⁻ is (|x| − x) / 2.
    by_asset, by_sum = np.zeros((3, assets)), np.zeros((7, sums))
    net_pull, slopes, push = by_asset[0], by_asset[1], by_asset[2]
    totals, gradient, step, row, least, most = (
        by_sum[0],
        by_sum[1],
        by_sum[2],
        by_sum[3],
        by_sum[4],
        by_sum[5],
    )
    earlier = by_sum[6]
    hessian, root = np.zeros((sums, sums)), np.zeros((sums, sums))
    for j in range(factors, sums):
        prices[j] = min(
            max(prices[j], -stiffness * program.floor_prices[j]),
            stiffness * program.ceiling_prices[j],
        )

    for taken in range(_MAX_STEPS):
        # Each asset's answer to the prices, and the sums that those make.
        on_size, on_trade, rounding = borrow + prices[SIZES], prices[TRADES], 2e-13
        for j in range(sums):
            totals[j] = 0.0
        for i in range(assets):
            x[i], slopes[i] = low[i], 0.0
            if low[i] < high[i]:
                total, size = pull[i] + borrow, abs(pull[i]) + on_size + on_trade
                for j in range(count):
                    total -= columns[i, j] * prices[j]
                    size += abs(columns[i, j] * prices[j])
                net_pull[i] = total
                x[i], slopes[i] = _best_weight(
                    total, curvature[i], held[i], weight * linear[i] + on_trade,
                    weight * impact[i], on_size, low[i], high[i], barrier,
                )  # fmt: skip
                rounding += 4e-16 * size * slopes[i]
            if x[i] != 0:
                for j in range(count):
                    totals[j] += columns[i, j] * x[i]
            totals[SIZES] += abs(x[i])
            totals[TRADES] += abs(x[i] - held[i])

        # How far each sum is from where its price should hold it, and how far that price may move.
        settled = True
        for j in range(factors):
            gradient[j] = totals[j] - floors[j] - prices[j]
            settled &= abs(gradient[j]) <= 1e-10 + 1e3 * rounding
        for j in range(factors, sums):
            above = prices[j] > 0 or (prices[j] == 0 and totals[j] > ceilings[j] + rounding)
            below = prices[j] < 0 or (prices[j] == 0 and totals[j] < floors[j] - rounding)
            equal = floors[j] == ceilings[j]
            least[j] = -stiffness * program.floor_prices[j] if below or equal else 0.0
            most[j] = stiffness * program.ceiling_prices[j] if above or equal else 0.0
            miss = totals[j] - (ceilings[j] if above else floors[j] if below else totals[j])
            if (miss > 0 and prices[j] >= most[j]) or (miss < 0 and prices[j] <= least[j]):
                miss, least[j], most[j] = 0.0, prices[j], prices[j]
            gradient[j] = miss
            settled &= abs(miss) <= rounding
        if settled:
            return True

        for j in range(sums):
            for k in range(j + 1):
                hessian[j, k] = 1.0 if j == k < factors else 0.0
        for i in range(assets):
            if slopes[i] > 0:
                for j in range(count):
                    row[j] = columns[i, j]
                row[SIZES] = 1.0 if x[i] >= 0 else -1.0
                row[TRADES] = 1.0 if x[i] >= held[i] else -1.0
                for j in range(sums):
                    if row[j] != 0 and (j < factors or least[j] < most[j]):
                        scaled, line = slopes[i] * row[j], hessian[j]
                        for k in range(j + 1):
                            line[k] += scaled * row[k]

        # Where rows conflict, steps can zigzag toward a far price: now and then, follow the trend.
        trend = 0.0
        if taken % _ZIGZAG == 0:
            for j in range(sums):
                step[j], earlier[j] = prices[j] - earlier[j], prices[j]
                if j >= factors and prices[j] == (most[j] if step[j] > 0 else least[j]):
                    step[j] = 0.0
                trend += gradient[j] * step[j]

        # Newton's step, without the prices that it would push out of their range.
        first, blocked = 0, trend <= 0 or taken <= _ZIGZAG
        while blocked:
            for j in range(factors, sums):
                if least[j] == most[j]:
                    hessian[j, j], gradient[j] = 1e50, 0.0
            _solve_newton(hessian, root, gradient, first, rounding, step)
            first, blocked = factors, False
            for j in range(factors, sums):
                if least[j] == most[j]:
                    step[j] = 0.0
                elif (step[j] > 0 and prices[j] >= most[j]) or (
                    step[j] < 0 and prices[j] <= least[j]
                ):
                    least[j], most[j], blocked = prices[j], prices[j], True

        # The dual's slope falls along the step: find where it reaches zero, or a price its limit.
        start, own_bend, reach = 0.0, 0.0, 1e12
        for j in range(sums):
            start += gradient[j] * step[j]
            if j < factors:
                own_bend += step[j] ** 2
            elif step[j] != 0:
                reach = min(reach, ((most[j] if step[j] > 0 else least[j]) - prices[j]) / step[j])
        for i in range(assets):
            total = 0.0
            if low[i] < high[i]:
                for j in range(count):
                    total += columns[i, j] * step[j]
            push[i] = total
        length, short, long = min(1.0, reach), 0.0, np.inf
        for _ in range(_MAX_SEARCHES):
            slope, bend = start - length * own_bend, own_bend
            for i in range(assets):
                if low[i] < high[i]:
                    moved, give = _best_weight(
                        net_pull[i] - length * push[i], curvature[i], held[i],
                        weight * linear[i] + on_trade + length * step[TRADES], weight * impact[i],
                        on_size + length * step[SIZES], low[i], high[i], barrier,
                    )  # fmt: skip
                    slope += push[i] * (moved - x[i]) + step[SIZES] * (abs(moved) - abs(x[i]))
                    slope += step[TRADES] * (abs(moved - held[i]) - abs(x[i] - held[i]))
                    rate = push[i] + (step[SIZES] if moved >= 0 else -step[SIZES])
                    bend += (
                        give * (rate + (step[TRADES] if moved >= held[i] else -step[TRADES])) ** 2
                    )
            if abs(slope) <= 1e-2 * start or (slope > 0 and length == reach):
                break
            short, long = (length, long) if slope > 0 else (short, length)
            guess = length + slope / (bend + 1e-300)
            if long == np.inf:
                length = min(guess, 16 * length, reach)
            else:
                length = guess if short < guess < long else (short + long) / 2
        for j in range(sums):
            end = most[j] if step[j] > 0 else least[j]
            arrives = (
                j >= factors
                and step[j] != 0
                and (end - prices[j]) / step[j] <= length * (1 + 1e-12)
            )
            prices[j] = end if arrives else prices[j] + length * step[j]
    return False


class Frontier(NamedTuple):
    """Where to stop on the frontier: at the best ratio, or at the risk floor if that is higher."""

    mean: np.ndarray
    hurdle: float  # taken off the portfolio's mean
    appetite: float  # the risk tolerance wanted, over the one that is tangent
    specific: np.ndarray  # the part of the curvature that is risk, and not shrinkage
    least_variance: float
    most_tolerance: float
    risk_reward: np.ndarray  # what each asset's risk earns past that tolerance


@_inline
def _tangent(
    program: Program, frontier: Frontier, x: np.ndarray, exposures: np.ndarray
) -> tuple[float, float]:
    """The risk tolerance that these weights' ratio calls for, and their variance."""
    mean, common = -frontier.hurdle, 0.0
    for k in range(program.factors):
        common += exposures[k] ** 2
    variance, shrunk = common, common
    for i in range(len(x)):
        mean += frontier.mean[i] * x[i]
        variance += frontier.specific[i] * x[i] ** 2
        shrunk += program.curvature[i] * x[i] ** 2
    tangent = min(frontier.appetite * shrunk / max(mean, 1e-12), frontier.most_tolerance)
    return max(tangent, 1e-12), variance


@_inline
def _start_from_held(program: Program, frontier: Frontier, prices: np.ndarray) -> float:
    """Costs keep the optimum near what is held, so set the prices that would keep it there, and
    give its tolerance. The first sum after the factors is the total invested."""
    held, factors = program.held, program.factors
    for i in range(len(held)):
        for k in range(factors):
            prices[k] += program.columns[i, k] * held[i]
    tolerance, total, gain = _tangent(program, frontier, held, prices)[0], 0.0, 0.0
    for i in range(len(held)):
        total += held[i]
        gain += held[i] * (tolerance * frontier.mean[i] - program.curvature[i] * held[i])
    for k in range(factors):
        gain -= prices[k] ** 2
    if total < 0.1:
        return frontier.most_tolerance / 4
    prices[factors] = gain / total
    return max(tolerance, frontier.most_tolerance / 100)


@_inline
def _secant(gap: float, last_gap: float, moved: float) -> float:
    """The step that would close a gap, or 1 toward it if the last step made no headway."""
    return gap * moved / (last_gap - gap) if (last_gap - gap) * moved > 0 else np.sign(gap)


@compiled(error_model="numpy")
def tangency(
    program: Program,
    frontier: Frontier,
    stiffness: float,
    pull: np.ndarray,
    x: np.ndarray,
    prices: np.ndarray,
) -> tuple[float, bool, bool]:
    """Solve at the risk tolerance that `frontier` asks for, and leave its `pull`.

    Returns that tolerance, whether it settled, and whether the floor bound. The search is on the
    log of the tolerance: by secant steps, kept inside what is bracketed.
    """
    start = np.log(frontier.most_tolerance / 4)
    point = np.log(_start_from_held(program, frontier, prices))
    below, above, last_point, last_tangent, last_floor = -np.inf, np.inf, 0.0, 0.0, 0.0
    for attempt in range(_MAX_ATTEMPTS):
        # Past the cap only risk itself is rewarded, so no fee or view can defeat the floor.
        tolerance = np.exp(point)
        capped = min(tolerance, frontier.most_tolerance)
        for i in range(len(x)):
            pull[i] = capped * frontier.mean[i] + (tolerance - capped) * frontier.risk_reward[i]
        settled = solve(program, pull, capped, stiffness * tolerance / capped, x, prices)
        tangent, variance = _tangent(program, frontier, x, prices)
        to_tangent = np.log(tangent / tolerance)
        to_floor = np.log(max(frontier.least_variance, 1e-300) / max(variance, 1e-18)) / 2
        gap = max(to_tangent, to_floor)
        below, above = (point, above) if gap > 0 else (below, point)
        if abs(gap) < 1e-7 or above - below < 1e-8 or abs(point - start) > _REACH:
            break
        # Risk rises far more slowly than the tolerance does, and not at all until a trade pays.
        step = 1.5 * gap if to_floor <= 0 else max(1.5 * gap, 0.6)
        stalls = attempt > 6 and abs(gap) > abs(max(last_tangent, last_floor)) / 2
        if attempt:  # The larger gap has a kink where the two cross, so each has its own secant.
            step = max(
                _secant(to_tangent, last_tangent, point - last_point),
                _secant(to_floor, last_floor, point - last_point),
            )
        last_point, last_tangent, last_floor = point, to_tangent, to_floor
        point += min(max(step, -2.0), 2.0)
        if above - below < np.inf and (not below < point < above or stalls):
            point = (below + above) / 2
    return capped, settled, to_floor > to_tangent


@compiled()
def within(
    x: np.ndarray, allowed: np.ndarray, low: np.ndarray, high: np.ndarray, rows: np.ndarray,
    floors: np.ndarray, ceilings: np.ndarray, norm: float, slack: float,
) -> bool:  # fmt: skip
    """Whether x is zero where not allowed, in the box elsewhere, and within the sums' bounds."""
    for i in range(len(x)):
        norm -= abs(x[i])
        if not (low[i] - slack <= x[i] <= high[i] + slack if allowed[i] else x[i] == 0):
            return False
    for k in range(len(rows)):
        total = 0.0
        for i in range(len(x)):
            total += rows[k, i] * x[i]
        if not floors[k] - slack <= total <= ceilings[k] + slack:
            return False
    return norm >= -slack
