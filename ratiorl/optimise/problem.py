"""The best weights under one date's limits: for an objective, or nearest to a target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ratiorl.optimise.limits import TOLERANCE, Limits
from ratiorl.optimise.names import with_few_names
from ratiorl.optimise.program import (
    MINIMUM,
    SIDE,
    TOTAL,
    TURNOVER,
    UNWANTED,
    Objective,
    Total,
    optimum,
)


def minimise(
    objective: Objective, limits: Limits, allowed: np.ndarray, totals: Sequence[Total] = ()
) -> np.ndarray:
    """The best weights. Limits that cannot all be met give way in the order of their prices."""
    found = optimum(objective, limits, allowed, totals)
    if limits.names_met_by(found.weights):
        return found.weights
    return with_few_names(objective, limits, allowed, totals, found).solution.weights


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

    The longs and the shorts each keep their total if they can. No position is opened or changes
    sides unless a limit requires it. What cannot be placed stays in cash.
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
    price = TOTAL
    if limits.index_fund or limits.active_risk:
        price = (UNWANTED + TURNOVER) / 2 if limits.trades else MINIMUM / 4
    totals = [Total(1.0, net, price)]
    if (short & allowed).any() and not limits.trades:
        totals += [Total(~short, weights[weights > 0].sum(), SIDE)]
        totals += [Total(short, weights[weights < 0].sum(), SIDE)]
    wanted = (np.abs(weights) > TOLERANCE) | (held != 0)
    objective = Objective(
        weights * wanted, np.ones(len(weights)), limits.leverage,
        linear=UNWANTED * limits.leverage * ~wanted,
    )  # fmt: skip
    free = limits.low < limits.high
    long_only = free & ~short & (held >= 0) & (limits.high >= 0)
    sided = replace(
        limits,
        low=np.where(long_only, np.maximum(limits.low, 0), limits.low),
        high=np.where(free & short & (held <= 0), np.minimum(limits.high, 0), limits.high),
    )
    found = minimise(objective, sided, allowed, totals)
    at_rest = replace(limits, trades=None)
    if limits.shorts and not at_rest.met_by(found, allowed):
        turned = minimise(objective, limits, allowed, totals[:1])
        found = turned if at_rest.met_by(turned, allowed) else found
    return found


def reachable(limits: Limits, allowed: np.ndarray) -> tuple[np.ndarray, Limits]:
    """The weights nearest to equal, and the limits eased to admit them.

    Late listings and deaths can put a floor out of reach, which a solver of hard limits refuses.
    """
    limits = replace(limits.convex(), trades=None, active_risk=None)
    weights = nearest(allowed / allowed.sum(), limits, allowed)
    totals = limits.sums.measure(weights)
    sums = limits.sums._replace(
        low=np.minimum(limits.sums.low, totals), high=np.maximum(limits.sums.high, totals)
    )
    return weights, replace(limits, sums=sums)
