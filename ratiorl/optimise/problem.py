"""An objective under one date's limits, put to the solver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ratiorl.errors import RatioRLError
from ratiorl.optimise.limits import TOLERANCE, ActiveRisk, Limits, slack
from ratiorl.optimise.solver import Program, solve

# What it costs to miss each aim by one unit. Where they conflict, the dearer one is met: so an
# asset with no weight is bought for a group's minimum, but never just to keep the total.
SIDE, TOTAL, UNWANTED, TURNOVER, MINIMUM, MAXIMUM = 0.9, 2.0, 4.0, 8.0, 64.0, 1024.0
_AVERSIONS = np.log([1e-5, 1e6])  # the range of the price on squared tracking error


class Total(NamedTuple):
    """A sum of weights that the objective would like to keep, at this price."""

    members: np.ndarray
    total: float
    price: float


@dataclass(frozen=True, eq=False)
class Objective:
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
    columns, (floors, ceilings, floor_prices, ceiling_prices) = (
        np.empty((assets, last)),
        np.zeros((4, last + 2)),
    )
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
        np.where(allowed, np.minimum(limits.low, limits.high), 0),
        np.where(allowed, limits.high, 0),
        zeros if held is None else np.ascontiguousarray(held),
        zeros if objective.linear is None else objective.linear,
        zeros if objective.impact is None else objective.impact,
        float(objective.borrow),
        float(objective.barrier),
    )


def minimise(
    objective: Objective, limits: Limits, allowed: np.ndarray, totals: Sequence[Total] = ()
) -> np.ndarray:
    """The best weights. Limits that cannot all be met give way in the order of their prices."""
    program = as_program(objective, limits, allowed, totals)
    weights = _solved(program, objective.pull, objective.stiffness, np.zeros(len(program.floors)))
    if limits.active_risk and slack(limits.active_risk, weights) < 0:
        return _tracking(objective, limits, limits.active_risk, allowed, totals)
    return weights


def _solved(program: Program, pull: np.ndarray, stiffness: float, prices: np.ndarray) -> np.ndarray:
    weights = np.empty(len(pull))
    if not solve(program, pull, 1.0, float(stiffness), weights, prices):
        raise RatioRLError(
            "No portfolio was found inside the limits. Loosen those that nearly conflict."
        )
    return weights + 0.0  # Adding zero clears a negative zero.


def _tracking(
    objective: Objective,
    limits: Limits,
    cap: ActiveRisk,
    allowed: np.ndarray,
    totals: Sequence[Total],
) -> np.ndarray:
    """Put the least price on squared tracking error that meets its limit."""
    from scipy.optimize import brentq

    risk, benchmark = cap.risk, cap.benchmark
    loadings, specific = risk.loadings / risk.typical, risk.specific / risk.typical**2
    base = as_program(replace(objective, loadings=loadings), limits, allowed, totals)
    factors, firm = base.factors, base.ceiling_prices == MAXIMUM
    steepest = (risk.volatilities.max() / risk.typical) ** 2 / objective.stiffness
    prices, found = np.zeros(len(base.floors)), {}

    def excess(log_price: float) -> float:
        price = np.exp(log_price)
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
        weights = found[log_price] = _solved(program, pull, objective.stiffness, prices)
        return float(-slack(cap, weights))

    least, most = _AVERSIONS
    if excess(least) <= 0:
        return found[least]
    if excess(most) > -TOLERANCE:
        return found[most]
    brentq(lambda x: excess(x) + TOLERANCE / 2, least, most, xtol=1e-8)
    return found[min(x for x, weights in found.items() if slack(cap, weights) >= 0)]


def nearest(weights: np.ndarray, limits: Limits, allowed: np.ndarray) -> np.ndarray:
    """`project`, after a book that is beyond the cap on leverage has been scaled down to it."""
    if limits.met_by(weights, allowed):
        return weights
    return project(
        weights * min(1, limits.leverage / max(np.abs(weights).sum(), 1e-300)), limits, allowed
    )


def project(
    weights: np.ndarray, limits: Limits, allowed: np.ndarray, net: float | None = None
) -> np.ndarray:
    """The closest weights with the same `net` total that meet the limits, in `allowed` assets.

    The longs and the shorts each keep their total if they can. No position changes sides, and none
    is opened unless a minimum or tracking error requires it. What cannot be placed stays in cash.
    Where too few assets are allowed, maximums win over minimums.
    """
    net = weights.sum() if net is None else net
    return _project(weights, net, with_forced_trades(limits, allowed, net), allowed)


def with_forced_trades(limits: Limits, allowed: np.ndarray, total: float) -> Limits:
    """Where the other limits force more turnover than is allowed, the limit is broken anyway, so
    it is raised to let the proceeds be invested toward the net `total`."""
    if (trades := limits.trades) is None or limits.met_by(trades.held, allowed):
        return limits
    least = _project(
        trades.held, trades.held.sum(), replace(limits, trades=trades._replace(high=0.0)), allowed
    )
    if (forced := trades.measure(least).item()) <= trades.high + TOLERANCE:
        return limits
    freed = np.median([0, trades.held.sum() - least.sum(), total - least.sum()])
    return replace(limits, trades=trades._replace(high=forced + abs(freed) / 2))


def _project(weights: np.ndarray, net: float, limits: Limits, allowed: np.ndarray) -> np.ndarray:
    held = limits.trades.held if limits.trades else 0 * weights  # Part of it may have to be kept.
    short = (weights < 0) & (limits.low < 0)
    tracks = limits.active_risk is not None and not limits.trades
    totals = [Total(np.ones(len(weights)), net, MINIMUM / 4 if tracks else TOTAL)]
    if (short & allowed).any() and not limits.trades:
        totals += [Total(~short, weights[weights > 0].sum(), SIDE)]
        totals += [Total(short, weights[weights < 0].sum(), SIDE)]
    wanted = (np.abs(weights) > TOLERANCE) | (held != 0)
    pull = np.where(wanted, weights, -UNWANTED * limits.leverage * ~short)
    free = limits.low < limits.high
    sided = replace(
        limits,
        low=np.where(free & ~short & (held >= 0), np.maximum(limits.low, 0), limits.low),
        high=np.where(free & short & (held <= 0), np.minimum(limits.high, 0), limits.high),
    )
    found = minimise(Objective(pull, np.ones(len(pull)), limits.leverage), sided, allowed, totals)
    return np.where(np.abs(found) > 1e-12, found, 0)


def reachable(limits: Limits, allowed: np.ndarray) -> tuple[np.ndarray, Limits]:
    """The weights nearest to equal, and the limits eased to admit them.

    Late listings and deaths can put a floor out of reach, which a solver of hard limits refuses.
    """
    limits = replace(limits, trades=None, active_risk=None)
    weights = nearest(allowed / allowed.sum(), limits, allowed)
    totals = limits.sums.measure(weights)
    sums = limits.sums._replace(
        low=np.minimum(limits.sums.low, totals), high=np.maximum(limits.sums.high, totals)
    )
    return weights, replace(limits, sums=sums)
