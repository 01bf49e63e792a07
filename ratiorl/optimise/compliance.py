"""From the weights that a strategy would like to those that the run's terms allow."""

from dataclasses import replace

import numpy as np

from ratiorl.errors import listed
from ratiorl.optimise.constraints import Constraint, Day, VolatilityTarget
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.limits import TOLERANCE, Limits, Rows, slack
from ratiorl.optimise.problem import nearest, project
from ratiorl.optimise.rulebook import Rulebook

AT_LIMIT = 1e-6
_NEAR_VOLATILITY = 0.02  # of its target
MOVED = "the target was moved to meet the limits or the investable assets"
SCALED = "the target was scaled down to meet max_leverage, the cap on longs plus shorts"
UNSCALED = "max_tracking_error came first, and moved the target off its target_volatility"


def comply(wish: Decision, rulebook: Rulebook, day: Day) -> Decision:
    """The decision inside every limit, with those that bound and why its target moved."""
    context, allowed = day.context, day.history.investable[-1]
    if not (rulebook.dated or context.paced) and rulebook.limits.met_by(wish.weights, allowed):
        return wish
    if context.max_tracking_error is not None and (risk := day.risk):
        # A plain target bets on its gaps from the benchmark, and on the names that it picks.
        own = np.array([wish.weights - risk.benchmark(context).weights, np.sign(wish.weights)])
        day = replace(day, bets=own if wish.bets is None else wish.bets)
    dated = rulebook.dated_rows(day)
    if gaps := [rows for each, rows in dated if each.caps_gap]:
        # These would have spare cash put into other assets, so they are used only if they bind.
        free = _moved(wish, rulebook, [pair for pair in dated if not pair[0].caps_gap], day)
        if all(slack(rows, free.weights, allowed) > AT_LIMIT for rows in gaps):
            return free
    return _moved(wish, rulebook, dated, day)


def _moved(
    wish: Decision, rulebook: Rulebook, dated: list[tuple[Constraint, Rows]], day: Day
) -> Decision:
    context, held, allowed = day.context, day.held, day.history.investable[-1]
    every = rulebook.including(dated)
    at_rest = replace(every, trades=None)  # what a portfolio must meet, however it was reached
    on_weights = replace(at_rest, active_risk=None)
    if at_rest.active_risk:  # The names are then chosen with an eye to tracking error.
        on_weights = on_weights.convex()
    reasons, exceptions, bound, trades = (
        [wish.reason],
        [*wish.exceptions],
        [*wish.bound],
        wish.trades,
    )

    target = nearest(wish.weights, on_weights, allowed)
    if np.abs(target - wish.weights).max() > AT_LIMIT:
        exceptions.append(
            SCALED if np.abs(wish.weights).sum() > every.leverage + AT_LIMIT else MOVED
        )
    if abs((scale := _volatility_scale(target, on_weights, day)) - 1) > TOLERANCE:
        target = nearest(target * scale, on_weights, allowed)
        bound.append("target_volatility")
        reasons.append(f"It is scaled by {scale:.2f} for its volatility.")
    if every.active_risk and not at_rest.met_by(target, allowed):
        target = project(target, at_rest, allowed)
        if _off_volatility(target, day):
            exceptions.append(UNSCALED)
    elif _off_volatility(target, day):
        exceptions.append(VolatilityTarget.exception)

    if (
        context.band
        and held.any()
        and _drift(target, held) <= context.band
        and at_rest.met_by(held, allowed)
    ):
        reasons.append("Every weight is within the band, so nothing is traded.")
        reason = " ".join(filter(None, reasons))
        return replace(
            wish,
            weights=held,
            reason=reason,
            exceptions=tuple(exceptions),
            trades=False,
            bound=(*bound, "band"),
        )
    if context.trade_share < 1 and held.any():
        target = _part_way(held, target, context.trade_share, allowed)
        reasons.append(f"It goes {context.trade_share:.0%} of the way.")
    if context.paced and held.any() and not every.met_by(target, allowed):
        was_off, target = _off_volatility(target, day), project(target, every, allowed)
        if _off_volatility(target, day) and not was_off:
            exceptions.append(VolatilityTarget.exception)

    for constraint, rows in dated:
        if (room := slack(rows, target, allowed)) < AT_LIMIT:
            bound.append(constraint.name)
            reasons.append(constraint.reason)
            if room < -AT_LIMIT / 10:
                exceptions.append(constraint.unmet)
    if not every.met_by(target, allowed):
        exceptions += _conflicts(rulebook.fixed_rows + dated, target, allowed)
    return replace(
        wish,
        weights=target,
        reason=" ".join(filter(None, dict.fromkeys(reasons))),
        exceptions=tuple(exceptions),
        trades=trades or bool(np.abs(target - held).max() > TOLERANCE),
        bound=tuple(bound),
        bets=day.bets,
    )


def _conflicts(
    limits: list[tuple[Constraint, Rows]], target: np.ndarray, allowed: np.ndarray
) -> list[str]:
    """Each limit that is broken, with those that were in its way."""
    rooms = {each.name: slack(rows, target, allowed) for each, rows in limits if each.reported}
    found = []
    for name in (name for name, room in rooms.items() if room < -AT_LIMIT / 10):
        others = [other for other, room in rooms.items() if room < AT_LIMIT and other != name]
        cause = (
            f"together with {listed(others)}" if others else "with the assets that could be held"
        )
        found.append(f"{name} could not be met {cause}")
    return found


def _off_volatility(weights: np.ndarray, day: Day) -> bool:
    if (wanted := day.context.target_volatility) is None or day.risk is None:
        return False
    return abs(day.risk.coming_volatility(weights) / wanted - 1) > _NEAR_VOLATILITY


def _drift(target: np.ndarray, held: np.ndarray) -> float:
    """The furthest that any weight is from its target. Cash has a weight too."""
    return max(np.abs(target - held).max(), abs(target.sum() - held.sum()))


def _volatility_scale(weights: np.ndarray, limits: Limits, day: Day) -> float:
    if (wanted := day.context.target_volatility) is None or day.risk is None:
        return 1.0
    if day.context.net:  # Scaling would change it.
        return 1.0
    if (estimate := day.risk.coming_volatility(weights)) < 1e-9:
        return 1.0
    return min(wanted / estimate, max(limits.room(weights), 1))


def _part_way(
    held: np.ndarray, target: np.ndarray, share: float, allowed: np.ndarray
) -> np.ndarray:
    """What may no longer be held is sold whole, and its proceeds go toward the target."""
    weights = held + share * (target - held)
    freed, weights = weights[~allowed].sum(), weights * allowed
    gaps = np.maximum(target - weights, 0)
    return weights + gaps * np.clip(freed / (gaps.sum() or 1), 0, 1)
