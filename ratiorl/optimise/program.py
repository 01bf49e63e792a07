"""An objective under one date's convex limits, put to the solver."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ratiorl.errors import RatioRLError
from ratiorl.optimise.limits import TOLERANCE, ActiveRisk, Limits, slack
from ratiorl.optimise.solver import Program, solve

# What it costs to miss each aim by one unit. Where they conflict, the dearer one is met: so an
# asset with no weight is bought for a group's minimum, but never just to keep the total.
SIDE, TOTAL, UNWANTED, TURNOVER, MINIMUM, MAXIMUM = 0.9, 2.0, 4.0, 8.0, 64.0, 1024.0
_AVERSIONS = 1e-7, 1e6  # the range of the price on squared tracking error
_NEAR_CAP = 2e-8


class Total(NamedTuple):
    """A sum of weights that the objective would like to keep, at this price."""

    members: np.ndarray | float
    total: float
    price: float


class Objective(NamedTuple):
    """½ (‖loadingsᵀx‖² + Σ curvature·x²) − pull·x, and the costs of trading from `held`.

    Any loadings are the risk model's over its typical volatility, times the root of `aversion`.
    `stiffness` bounds the slope, so that the limits come first.
    """

    pull: np.ndarray
    curvature: np.ndarray
    stiffness: float = 1.0
    loadings: np.ndarray | None = None
    aversion: float = 0.0
    held: np.ndarray | None = None
    linear: np.ndarray | None = None
    impact: np.ndarray | None = None
    borrow: float = 0.0
    barrier: float = 0.0


def as_program(
    objective: Objective, limits: Limits, allowed: np.ndarray, totals: Sequence[Total] = ()
) -> Program:
    assets, loadings = len(allowed), objective.loadings
    factors, zeros = 0 if loadings is None else loadings.shape[1], np.zeros(assets)
    first, last = factors + len(totals), factors + len(totals) + len(limits.sums.matrix)
    columns, floors, ceilings = np.empty((assets, last)), np.zeros(last + 2), np.zeros(last + 2)
    floor_prices, ceiling_prices = np.zeros(last + 2), np.zeros(last + 2)
    if loadings is not None:
        columns[:, :factors] = loadings
    for k, (members, total, price) in enumerate(totals, factors):
        columns[:, k], floors[k], ceilings[k] = members, total, total
        floor_prices[k] = ceiling_prices[k] = price
    if last > first:
        columns[:, first:] = limits.sums.matrix.T
        floors[first:last], ceilings[first:last] = limits.sums.low, limits.sums.high
        floor_prices[first:last], ceiling_prices[first:last] = MINIMUM, MAXIMUM
    ceilings[last], ceiling_prices[last] = limits.leverage, MAXIMUM
    ceilings[-1], ceiling_prices[-1] = 2 * limits.trades.high if limits.trades else np.inf, TURNOVER
    held = limits.trades.held if limits.trades else objective.held
    return Program(
        columns,
        factors,
        floors,
        ceilings,
        floor_prices,
        ceiling_prices,
        objective.curvature,
        *limits.bounds(allowed),
        zeros if held is None else np.ascontiguousarray(held),
        zeros if objective.linear is None else objective.linear,
        zeros if objective.impact is None else objective.impact,
        float(objective.borrow),
        float(objective.barrier),
    )


class Solution(NamedTuple):
    """The optimum of a `program`, and the prices on its sums and on squared tracking error."""

    weights: np.ndarray
    program: Program
    pull: np.ndarray
    prices: np.ndarray
    aversion: float = 0.0


def optimum(
    objective: Objective,
    limits: Limits,
    allowed: np.ndarray,
    totals: Sequence[Total] = (),
    near: Solution | None = None,
) -> Solution:
    """The best weights, whatever the limits on names. It is quicker from a solution `near` them."""
    cap = limits.active_risk and limits.active_risk.in_reach()
    if not (cap and near and near.aversion):
        program = as_program(objective, limits, allowed, totals)
        prices = near.prices if near else np.zeros(len(program.floors))
        found = _solved(program, objective.pull, objective.stiffness, prices)
        if not cap or slack(cap, found.weights) >= -TOLERANCE:
            return found
        near = found
    return _tracking(objective, limits, cap, allowed, totals, near)


def _solved(program: Program, pull: np.ndarray, stiffness: float, prices: np.ndarray) -> Solution:
    weights, prices = np.empty(len(pull)), prices.copy()
    if not solve(program, pull, 1.0, float(stiffness), weights, prices):
        raise RatioRLError(
            "No portfolio was found inside the limits. Loosen those that nearly conflict."
        )
    return Solution(without_dust(weights), program, pull, prices)


def without_dust(weights: np.ndarray) -> np.ndarray:
    """In place."""
    weights[np.abs(weights) <= 1e-12] = 0
    return weights


def _tracking(
    objective: Objective,
    limits: Limits,
    cap: ActiveRisk,
    allowed: np.ndarray,
    totals: Sequence[Total],
    near: Solution,
) -> Solution:
    """Put the least price on squared tracking error that meets its limit.

    The error falls about as a power of that price, so the search takes secant steps on their logs.
    """
    risk, benchmark = cap.risk, cap.benchmark
    loadings, specific = risk.loadings / risk.typical, risk.specific / risk.typical**2
    base = as_program(objective._replace(loadings=loadings), limits, allowed, totals)
    factors, firm = base.factors, base.ceiling_prices == MAXIMUM
    steepest = (risk.volatilities.max() / risk.typical) ** 2 / objective.stiffness

    def at(price: float, prices: np.ndarray) -> Solution:
        root = np.sqrt(objective.aversion + price)
        columns, floors = base.columns.copy(), base.floors.copy()
        columns[:, :factors] *= root
        floors[:factors] = price / root * benchmark.factors / risk.typical
        scale = np.where(firm, 1 + price * steepest / MINIMUM, 1)  # Weight limits still come first.
        program = base._replace(
            columns=columns,
            floors=floors,
            floor_prices=base.floor_prices * scale,
            ceiling_prices=base.ceiling_prices * scale,
            curvature=base.curvature + price * specific,
        )
        pull = objective.pull + price * specific * benchmark.weights
        return _solved(program, pull, objective.stiffness, prices)._replace(aversion=price)

    least, most = np.log(_AVERSIONS)
    point = np.log(near.aversion or 10.0)
    prices = near.prices
    if not near.aversion:
        prices = np.r_[np.zeros(factors), prices[near.program.factors :]]
    below, above, last, met = -np.inf, np.inf, None, None
    for attempt in range(100):
        try:
            found = at(np.exp(point), prices)
        except RatioRLError:  # Rounding can defeat the highest prices, on a limit out of reach.
            if point < np.log(_AVERSIONS[1] / 1000):
                raise
            point = most = point - 1
            prices = 0 * prices
            continue
        error, prices = cap.measure(found.weights).item(), found.prices
        if error <= cap.high:
            above, met = point, found
        else:
            below = point
        if 0 <= cap.high - error <= _NEAR_CAP or above - below < 1e-9:
            break
        if above <= least or below >= most:
            break
        gap = np.log(max(error, 1e-300) / max(cap.high - _NEAR_CAP / 2, 1e-12))
        slope = (last[1] - gap) / (point - last[0]) if last else 0.5
        last, point = (point, gap), point + np.clip(gap / max(slope, 1e-9), -5, 5)
        if above - below < np.inf and (not below < point < above or attempt % 4 == 3 < attempt / 2):
            point = (below + above) / 2
        point = min(max(point, least), most)
    return met or found
