"""From views to weights: the best expected ratio after costs, inside the whole mandate.

It works in units of risk: x is each weight times the asset's volatility, over the mean volatility.
With no views every asset has the same Sharpe ratio, and the best portfolio is the most diversified.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ratiorl.learners.asset.model import holding_months
from ratiorl.market.history import History
from ratiorl.optimise.descent import Aim, Program, climb, descend
from ratiorl.optimise.limits import Limits
from ratiorl.optimise.risk_units import SHRINKAGE, RiskUnits
from ratiorl.stats.ratios import Ratio
from ratiorl.strategies.protocol import Decision, Fitted
from ratiorl.terms.context import Context

SHARPE = 0.08  # what every asset is expected to earn in a month, over its volatility
TRUST = 0.64  # the share of a view that is acted on: published effects fade, and so do learned ones
RISK_FLOOR = 0.6
HURDLE_ROWS = 21

_MOST_TOLERANCE = 2.0  # risk tolerance, as a multiple of the one that suits equal weight
_KEPT_BYTES = 40e6
_ACTIVE_TOLERANCE = 0.5  # against a benchmark; about what the tangency portfolio has


@lru_cache(maxsize=16)
def risk_appetite(ratio: Ratio) -> float:
    """What a ratio gives up in mean for less risk, as a multiple of Omega's rate of exchange.

    It is the elasticity of the ratio to the mean over that to the volatility, for a normal daily
    return: 1 for Omega, and about a half for return per squared downside.
    """
    from statistics import NormalDist

    shocks = 0.01 * np.array([NormalDist().inv_cdf((k + 0.5) / 4000) for k in range(4000)])

    def value(mean: float, risk: float) -> float:
        returns = 0.0004 * mean + risk * shocks
        return float(np.mean(ratio.reward(returns)) / max(np.mean(ratio.cost(returns)), 1e-300))

    to_mean, to_risk = value(1.1, 1) - value(1 / 1.1, 1), value(1, 1 / 1.1) - value(1, 1.1)
    return round(max(to_mean, 0) / to_risk, 6) if to_risk > 0 else 1e6


@dataclass(frozen=True, eq=False)
class _Terms:
    """All of one date's program but the views and the holdings."""

    risk: RiskUnits
    program: Program
    equal: np.ndarray  # equal weight's positions
    equal_variance: float  # without the shrinkage's own term
    tolerance: float  # the risk tolerance that suits equal weight

    @classmethod
    def of(cls, history: History, fitted: Fitted, exposure: float) -> "_Terms | None":
        if (risk := RiskUnits.of(history)) is None:
            return None
        context, allowed, size = fitted.context, history.investable[-1], risk.size
        equal = exposure / np.count_nonzero(risk.moving) * risk.moving
        limits, budget = _reachable(fitted.limits, allowed, equal)
        costs, per_x = context.costs(history), 1 / (size * risk.typical)
        linear, impact = (
            x[allowed] / holding_months(context) for x in costs.at(history.length - 1)
        )
        rows = np.ones((len(limits.members) + 2, len(size)))
        rows[1:-1] = limits.members
        program = Program(
            risk.factors,
            SHRINKAGE,
            linear * per_x,
            impact * np.sqrt((context.capital or 0) / size) * per_x,
            costs.borrow / 12 * per_x,
            limits.low * size,
            limits.high * size,
            rows / size,
            np.array([budget, *limits.group_low, -1.0]),
            np.array([budget, *limits.group_high, max(limits.leverage - budget, 0) / 2]),
        )
        equal *= size * budget / exposure
        exposures = equal @ risk.factors
        variance = float(exposures @ exposures)
        tolerance = (variance + SHRINKAGE * equal @ equal) / (SHARPE * equal.sum())
        return cls(risk, program, equal, variance, float(tolerance))


def _terms(history: History, fitted: Fitted, exposure: float) -> _Terms | None:
    """The date's terms, which the strategies of a run share while they take little memory."""
    kept: dict[tuple[int, float], _Terms] = history.shared((_Terms, fitted.context), dict)
    if (terms := kept.get((history.length, exposure))) is None:
        terms = _Terms.of(history, fitted, exposure)
        if terms and (len(kept) + 1) * terms.risk.factors.nbytes < _KEPT_BYTES:
            kept[history.length, exposure] = terms
    return terms


def _reachable(limits: Limits, allowed: np.ndarray, equal: np.ndarray) -> tuple[Limits, float]:
    """The limits on the allowed assets, and the total to invest.

    Late listings can put a limit out of reach, so they are eased to admit the portfolio nearest to
    `equal`. An asset with no weight there has a constant price, and is held only if it must be.
    """
    if not limits.bind and equal.all():
        return limits.among(allowed), float(equal.sum())
    reach = np.zeros(len(allowed))
    reach[allowed] = equal
    reach, limits = limits.nearest(reach, allowed)[allowed], limits.among(allowed)
    totals, budget = limits.members @ reach, float(reach.sum())
    low = limits.low if limits.leverage > budget + 1e-9 else np.maximum(limits.low, 0)
    eased = replace(
        limits,
        low=np.where(equal, np.minimum(low, reach), reach),
        high=np.where(equal, limits.high, reach),
        group_low=np.minimum(limits.group_low, totals),
        group_high=np.maximum(limits.group_high, totals),
    )
    return eased, budget


def allocate(
    history: History,
    held: np.ndarray,
    fitted: Fitted,
    risk_floor: float,
    views: np.ndarray | None = None,
    exposure: float = 1.0,
    appetite: float = 1.0,
) -> Decision:
    """The target for the last row. `views` are by asset, in monthly Sharpe ratio."""
    allowed, context = history.investable[-1], fitted.context
    if (terms := _terms(history, fitted, exposure)) is None:
        exception = "too few returns to measure risk, so held equal weights"
        return Decision(exposure * allowed / allowed.sum(), exception=exception)
    program, size = terms.program, terms.risk.size
    sharpe = SHARPE + (np.zeros(len(size)) if views is None else TRUST * views[allowed])
    before = held[allowed] * size
    x, multipliers = np.minimum(np.maximum(before, program.low), program.high), 0 * program.row_low

    if context.relative:
        # A relative ratio hardly depends on the size of the bets, so a fixed tolerance sets that.
        anchor = _benchmark(history, context, terms.risk)
        tolerance = terms.tolerance * min(_ACTIVE_TOLERANCE * appetite, _MOST_TOLERANCE)
        pull = (
            program.factors @ (anchor @ program.factors) + SHRINKAGE * anchor + tolerance * sharpe
        )
        settled, floored = descend(program, pull, tolerance, before, x, multipliers)[1], False
    else:
        # No floor forces risk on a policy while it expects the whole market to lose.
        least = risk_floor**2 * terms.equal_variance if sharpe @ terms.equal > 0 else 0.0
        hurdle = _hurdle(history, context, terms.risk) * float(program.row_low[0])
        aim = Aim(sharpe, hurdle, float(appetite), least, _MOST_TOLERANCE * terms.tolerance, SHARPE)
        settled, floored = climb(program, aim, before, x, multipliers)

    found = x / size
    # The solver's last rounding goes to the largest position that is traded anyway.
    free = found * ((x > program.low) & (x < program.high) & (x != before))
    if free[largest := free.argmax()] > 0:
        found[largest] += program.row_low[0] - found.sum()
    weights = np.zeros(len(held))
    weights[allowed] = found + 0.0  # Adding zero clears a negative zero.
    return Decision(
        fitted.limits.nearest(weights, allowed),
        exception="" if settled else "the allocator stopped short of its optimum",
        bound=("risk_floor",) if floored else (),
    )


def _hurdle(history: History, context: Context, risk: RiskUnits) -> float:
    """By how much the threshold exceeds what cash earns in a month, in typical volatilities."""
    if context.threshold is None or context.risk_free is None:
        return 0.0
    first = max(history.length - 1 - HURDLE_ROWS, 0)
    gap = context.omega_hurdle(history, first) - context.sharpe_hurdle(history, first)
    return float(gap[1:].mean() * risk.rows_a_month / risk.typical)


def _benchmark(history: History, context: Context, risk: RiskUnits) -> np.ndarray:
    """The benchmark as positions: its own mix if that can be held, or else its closest stand-in."""
    mix, allowed = context.benchmark.mix(history.assets), history.investable[-1]
    if mix.any() and not mix[~allowed].any():
        return mix[allowed] * risk.size
    first = history.length - 1 - risk.rows(history)
    returns = context.benchmark_returns(history, first) * ~history.spans_hole[first:]
    return risk.stand_in(history, returns[1:])
