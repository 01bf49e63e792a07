"""From a forecast, the risk model and the limits to weights: the best expected ratio after costs.

With no views every asset has the same Sharpe ratio, and the best portfolio is the most diversified.
A fund that tracks a benchmark starts from the returns that it implies, and so holds it.
Risk and returns are monthly, in units of the typical asset's volatility.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.limits import Limits
from ratiorl.optimise.names import with_few_names
from ratiorl.optimise.problem import minimise, with_forced_trades
from ratiorl.optimise.program import TOTAL, Objective, Total, as_program, optimum, without_dust
from ratiorl.optimise.risk_model import MOSTLY, SHRINKAGE, RiskModel
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.optimise.solver import Frontier, tangency
from ratiorl.stats.ratios import Ratio
from ratiorl.terms.context import Context

SHARPE = 0.08  # what every asset is expected to earn in a month, over its volatility
RISK_FLOOR = 0.6
HURDLE_ROWS = 21
NO_RISK = "too few returns to measure risk, so held equal weights"
IN_CASH = "the limits could be met only by holding some cash"
UNSETTLED = "the allocator stopped short of its optimum"
_MOST_TOLERANCE = 2.0  # risk tolerance, as a multiple of the one that suits equal weight
_ACTIVE_TOLERANCE = 0.5  # against a benchmark; about what the tangency portfolio has


@dataclass(frozen=True, eq=False)
class Forecast:
    """What a strategy expects. The default has no views.

    views: By asset, the monthly Sharpe ratio expected above that of `prior_returns`.
    exposure: The net total to invest.
    appetite: The `risk_appetite` of the ratio to maximise.
    cost_share: By asset, the part of a trade's cost that one holding period must earn back.
    anchored: Whether to start from the benchmark, if there is one, even with no limit against it.
    """

    views: np.ndarray | float = 0.0
    exposure: float = 1.0
    appetite: float = 1.0
    cost_share: np.ndarray | float = 1.0
    anchored: bool = False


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


def prior_returns(day: Day, anchored: bool = False) -> np.ndarray:
    """The yearly excess returns that are expected with no views, and that views are added to.

    Each asset has the same Sharpe ratio. For a fund that tracks a benchmark, the benchmark earns
    that much and each asset earns its beta's share. A market-neutral book expects nothing.
    """
    if (risk := day.risk) is None or day.context.market_neutral:
        return np.zeros(len(day.held))
    returns = SHARPE * np.sqrt(12) * risk.volatilities
    if not _tracks(day.context, anchored):
        return returns
    benchmark = risk.benchmark(day.context)
    return risk.betas(benchmark) * (returns @ benchmark.weights)


def _tracks(context: Context, anchored: bool) -> bool:
    if anchored and context.benchmark is not None:
        return not context.market_neutral
    return context.tracks


def allocate(forecast: Forecast, rulebook: Rulebook, day: Day, risk_floor: float) -> Decision:
    """The target for the day. Its volatility is at least `risk_floor` times equal weight's, unless
    it tracks a benchmark or is market-neutral."""
    context, allowed = day.context, day.history.investable[-1]
    exposure = forecast.exposure if context.net is None else context.net
    if (risk := day.risk) is None:
        return Decision(exposure * allowed / allowed.sum(), exceptions=(NO_RISK,))
    if context.max_tracking_error is not None:
        day = replace(day, bets=(forecast.views * risk.volatilities)[None])
        risk = day.risk or risk
    limits, tracks = rulebook.on(day), _tracks(context, forecast.anchored)
    if tracks and not np.any(forecast.views) and (held := day.index @ allowed) > MOSTLY:
        index = exposure / held * day.index * allowed
        if replace(limits, trades=None).met_by(index, allowed):
            return Decision(index, bets=day.bets)

    if limits.trades and context.trade_share < 1:  # Only that share of the move will be traded.
        limits = replace(
            limits, trades=limits.trades._replace(high=limits.trades.high / context.trade_share)
        )
    if np.count_nonzero(risk.moving) < np.count_nonzero(allowed):
        limits = limits.pinned(~risk.moving, np.maximum(limits.low, 0))  # held only if it must be
    limits, shrunk = with_forced_trades(limits, allowed, exposure), risk.shrunk
    size, invested = shrunk.sizes, exposure if exposure > 0 else 1
    budget = [Total(1.0, exposure, TOTAL)]
    mean = (SHARPE + forecast.views) * size
    objective = _with_costs(_variance(risk), forecast, risk, day)

    usual = invested * (shrunk.equal_variance + shrunk.equal_shrinkage) / SHARPE
    slopes = _MOST_TOLERANCE * np.abs(mean) + objective.linear + objective.impact
    stiffness = 20 * (shrunk.largest**2 * limits.leverage + usual * float(slopes.max()))

    if tracks or context.market_neutral:
        # The ratio of bets hardly depends on their size, so a fixed tolerance sets that.
        tolerance = usual * min(_ACTIVE_TOLERANCE * forecast.appetite, _MOST_TOLERANCE)
        pull = tolerance * forecast.views * size
        if tracks:
            benchmark = risk.benchmark(context)
            pull += (1 - SHRINKAGE) * risk.covariance_with_benchmark(benchmark) / risk.typical**2
            pull += SHRINKAGE * size**2 * benchmark.weights
        objective = _at(objective, pull, tolerance, stiffness)
        best = minimise(objective, limits, allowed, budget)
        in_cash = best.sum() < exposure - 1e-4
        return Decision(best, exceptions=(IN_CASH,) if in_cash else (), bets=day.bets)

    frontier = Frontier(
        mean,
        _hurdle(day, risk) * exposure,
        float(forecast.appetite),
        shrunk.specific,
        # No floor forces risk on a policy while it expects the whole market to lose.
        (risk_floor * invested) ** 2 * shrunk.equal_variance if mean @ risk.moving > 0 else 0.0,
        float(_MOST_TOLERANCE * usual),
        SHARPE * size,
    )
    pull, weights = np.empty(len(size)), np.empty(len(size))

    def tangent(limits: Limits) -> tuple[float, bool, bool]:
        program = as_program(objective, limits, allowed, budget)
        return tangency(program, frontier, stiffness, pull, weights, np.zeros(len(program.floors)))

    tolerance, settled, floored = tangent(limits)
    if not limits.names_met_by(weights):  # They are chosen at that tolerance.
        fixed = _at(objective, pull.copy(), tolerance, stiffness)
        relaxed = optimum(fixed, limits, allowed, budget)
        limits = with_few_names(fixed, limits, allowed, budget, relaxed).limits
        tolerance, settled, floored = tangent(limits)
    return Decision(
        without_dust(weights),
        exceptions=() if settled else (UNSETTLED,),
        bound=("risk_floor",) if floored else (),
    )


def least_risk(
    risk: RiskModel, among: np.ndarray, reward: np.ndarray, parity: bool = False
) -> np.ndarray:
    """Long weights in some assets with the most `reward` for their risk, whatever the limits.

    With `parity` and no reward, every asset adds the same amount to the variance.
    """
    objective = _variance(risk)._replace(pull=reward, barrier=1.0 * parity)
    weights = minimise(objective, _long_only(len(among)), among)
    return weights / weights.sum()


@lru_cache(maxsize=4)
def _long_only(assets: int) -> Limits:
    return replace(Limits.none(assets), low=np.zeros(assets))


def _variance(risk: RiskModel) -> Objective:
    curvature, loadings = risk.shrunk.curvature, risk.loadings * risk.shrunk.scale
    return Objective(np.zeros(len(curvature)), curvature, 1.0, loadings, 1 - SHRINKAGE)


def _with_costs(objective: Objective, forecast: Forecast, risk: RiskModel, day: Day) -> Objective:
    context, monthly = day.context, risk.typical / math.sqrt(12)
    share, (linear, impact) = forecast.cost_share / (context.holding_months * monthly), day.rates
    return objective._replace(
        held=day.held,
        linear=linear * share,
        impact=impact * (share * math.sqrt(context.capital or 0)),
        borrow=context.costs(day.history).borrow / 12 / monthly,
    )


def _at(objective: Objective, pull: np.ndarray, tolerance: float, stiffness: float) -> Objective:
    """The objective at one risk tolerance, which weighs the costs as it does the mean."""
    costs = {name: tolerance * getattr(objective, name) for name in ("linear", "impact", "borrow")}
    return objective._replace(pull=pull, stiffness=stiffness, **costs)


def _hurdle(day: Day, risk: RiskModel) -> float:
    """By how much the threshold exceeds what cash earns in a month, in typical volatilities."""
    history, context = day.history, day.context
    if context.threshold is None or context.risk_free is None:
        return 0.0
    first = max(history.length - 1 - HURDLE_ROWS, 0)
    gap = context.omega_hurdle(history, first) - context.sharpe_hurdle(history, first)
    return float(gap[1:].mean() * risk.rows_a_year / np.sqrt(12) / risk.typical)
