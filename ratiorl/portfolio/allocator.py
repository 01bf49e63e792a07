"""From views to weights: the best expected ratio after costs, inside the whole mandate.

It works in units of risk: x is each weight times the asset's volatility, over the mean volatility.
With no views every asset has the same Sharpe ratio, and the best portfolio is the most diversified.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ratiorl.market.history import History
from ratiorl.model.asset_model import holding_months
from ratiorl.model.asset_signals import LEAST_VOLATILITY
from ratiorl.model.ratios import Ratio
from ratiorl.portfolio.descent import Program, descend
from ratiorl.portfolio.strategy import Decision, Fitted
from ratiorl.trading.limits import Limits

SHARPE = 0.08  # what every asset is expected to earn in a month, over its volatility
TRUST = 0.64  # the share of a view that is acted on: published effects fade, and so do learned ones
SHRINKAGE = 0.15  # of correlations, toward zero
RISK_FLOOR = 0.6
HURDLE_ROWS = 21

_RISK_DAYS, _RISK_ROWS = 365, 36
_DAYS_A_MONTH = 365.25 / 12
_MOST_TOLERANCE = 2.0  # risk tolerance, as a multiple of the one that suits equal weight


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


def risk_days(history: History) -> float:
    """How far back the estimate of risk looks."""
    gap = (history.days[-1] - history.days[0]) / max(history.length - 1, 1)
    return max(_RISK_DAYS, _RISK_ROWS * gap)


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
    allowed, rows = history.investable[-1], history.rows_in(_RISK_DAYS, _RISK_ROWS)
    returns = history.returns[history.length - rows :].T[allowed]
    moving = (
        np.ptp(returns, axis=1) > LEAST_VOLATILITY if rows > 1 else np.zeros(len(returns), bool)
    )
    equal = np.zeros(len(held))
    equal[allowed] = moving / moving.sum() if moving.any() else 1 / len(moving)
    # Late listings can put a limit out of reach. This portfolio shows what can be had.
    reach = fitted.limits.nearest(exposure * equal, allowed)
    if not moving.any():
        return Decision(reach, exception="too few returns to measure risk, so held equal weights")
    limits = _reachable(fitted.limits.among(allowed), reach[allowed], moving)
    problem = _Problem(history, fitted, returns, moving, limits, held[allowed], reach.sum())
    sharpe = TRUST * views[allowed] if views is not None else np.zeros(len(returns))
    if fitted.context.relative:
        bound = problem.track(sharpe, appetite)
    else:
        bound = problem.maximise(SHARPE + sharpe, appetite, risk_floor)
    weights = np.zeros(len(held))
    weights[allowed] = problem.weights()
    exception = "" if problem.settled else "the allocator stopped short of its optimum"
    return Decision(fitted.limits.nearest(weights, allowed), exception=exception, bound=bound)


def _reachable(limits: Limits, reach: np.ndarray, moving: np.ndarray) -> Limits:
    """The limits, eased to admit `reach`, and with a constant price held only as far as it is."""
    totals = limits.members @ reach
    low = limits.low if limits.leverage > reach.sum() + 1e-9 else limits.low.clip(0)
    return replace(
        limits,
        low=np.where(moving, np.minimum(low, reach), reach),
        high=np.where(moving, limits.high, reach),
        group_low=np.minimum(limits.group_low, totals),
        group_high=np.maximum(limits.group_high, totals),
    )


class _Problem:
    """One decision's program, and its solution so far."""

    def __init__(
        self,
        history: History,
        fitted: Fitted,
        returns: np.ndarray,
        moving: np.ndarray,
        limits: Limits,
        held: np.ndarray,
        budget: float,
    ) -> None:
        self.history, self.context, self.budget = history, fitted.context, budget
        allowed, rows = history.investable[-1], returns.shape[1]
        self.rows_a_month = rows * _DAYS_A_MONTH / (history.days[-1] - history.days[-1 - rows])
        centred = returns - returns.sum(axis=1, keepdims=True) / rows
        length = np.where(moving, np.sqrt((centred * centred).sum(axis=1)), np.inf)
        self.scores = centred / length[:, None]
        # An asset younger than the window has zeros before its first return.
        volatility = length * np.sqrt(
            self.rows_a_month / history.age[allowed].clip(rows // 8 + 1, rows)
        )
        self.typical = volatility[moving].mean()
        self.size = np.where(moving, volatility / self.typical, 1.0)  # x for a weight of 1

        self.equal = budget * moving * self.size / moving.sum()
        self.equal_variance = float(np.square(self.equal @ self.scores).sum())
        self.tolerance = self._shrunk(self.equal_variance, self.equal) / (SHARPE * self.equal.sum())

        costs = self.context.costs(history)
        linear, impact = (x[allowed] for x in costs.at(history.length - 1))
        per_x, months = 1 / (self.size * self.typical), holding_months(self.context)
        self.program = Program(
            self._factors(),
            SHRINKAGE,
            held * self.size,
            linear * per_x / months,
            impact * np.sqrt((self.context.capital or 0) / self.size) * per_x / months,
            costs.borrow / 12 * per_x,
            limits.low * self.size,
            limits.high * self.size,
            np.vstack([np.ones(len(held)), limits.members, np.ones(len(held))]) / self.size,
            np.array([budget, *limits.group_low, -1.0]),
            np.array([budget, *limits.group_high, max(limits.leverage - budget, 0) / 2]),
        )
        self.x = (held * self.size).clip(self.program.low, self.program.high)
        self.multipliers, self.settled = np.zeros(len(self.program.rows)), True

    def _factors(self) -> np.ndarray:
        """Rows whose products are the shrunk correlations, with as few columns as will do."""
        assets, rows = self.scores.shape
        factors = self.scores
        if 2 * assets < rows:
            factors = np.linalg.cholesky(self.scores @ self.scores.T + 1e-11 * np.eye(assets))
        return np.sqrt(1 - SHRINKAGE) * factors

    @staticmethod
    def _shrunk(variance: float, x: np.ndarray) -> float:
        return (1 - SHRINKAGE) * variance + SHRINKAGE * float(x @ x)

    def _solve(self, pull: np.ndarray, tolerance: float) -> float:
        """Solve with costs weighed by that risk tolerance. Returns the variance, unshrunk."""
        variance, self.settled = descend(self.program, pull, tolerance, self.x, self.multipliers)
        return variance / (1 - SHRINKAGE)

    def maximise(self, sharpe: np.ndarray, appetite: float, risk_floor: float) -> tuple[str, ...]:
        """Climb the frontier to the tangency portfolio, or to the risk floor if higher."""
        most, hurdle = _MOST_TOLERANCE * self.tolerance, self._hurdle() * self.budget / self.typical
        paid = sharpe @ self.equal > 0  # No floor forces risk on it while it expects the market to lose.
        least_variance, floored = paid * risk_floor**2 * self.equal_variance, False

        def shortfall(log_tolerance: float) -> float:
            nonlocal floored
            tolerance = np.exp(log_tolerance)
            # Past the cap only risk itself is rewarded, so no fee or view can defeat the floor.
            capped = min(tolerance, most)
            variance = self._solve(capped * sharpe + (tolerance - capped) * SHARPE, capped)
            mean = max(float(sharpe @ self.x) - hurdle, 1e-12)
            tangent = min(appetite * self._shrunk(variance, self.x) / mean, most)
            to_tangent = np.log(max(tangent, 1e-12) / tolerance)
            to_floor = np.log(max(least_variance, 1e-300) / max(variance, 1e-18)) / 2
            floored = to_floor > to_tangent
            return float(max(to_tangent, to_floor))

        _find_root(shortfall, np.log(self.tolerance / 2), 9)
        return ("risk_floor",) * bool(floored)

    def _hurdle(self) -> float:
        """By how much the threshold exceeds what cash earns, in a month."""
        if self.context.threshold is None or self.context.risk_free is None:
            return 0.0
        history, first = self.history, max(self.history.length - 1 - HURDLE_ROWS, 0)
        gap = self.context.omega_hurdle(history, first) - self.context.sharpe_hurdle(history, first)
        return float(gap[1:].mean() * self.rows_a_month)

    def track(self, views: np.ndarray, appetite: float) -> tuple[str, ...]:
        """Trade active return against tracking error, taking the benchmark to be fairly priced."""
        anchor, tolerance = self._benchmark(), self.tolerance * min(appetite, _MOST_TOLERANCE)
        factors = self.program.factors
        self._solve(
            factors @ (anchor @ factors) + SHRINKAGE * anchor + tolerance * views, tolerance
        )
        return ()

    def _benchmark(self) -> np.ndarray:
        """The benchmark as x: its own mix if that can be held, or else its closest stand-in."""
        history, (assets, rows) = self.history, self.scores.shape
        mix = self.context.benchmark.mix(history.assets)
        if mix.any() and not mix[~history.investable[-1]].any():
            return mix[history.investable[-1]] * self.size
        first = history.length - 1 - rows
        returns = (self.context.benchmark_returns(history, first) * ~history.spans_hole[first:])[1:]
        target = (returns - returns.mean()) * np.sqrt(self.rows_a_month / rows) / self.typical
        ridge = 0.01 * np.eye(min(assets, rows))
        if assets <= rows:
            return np.linalg.solve(self.scores @ self.scores.T + ridge, self.scores @ target)
        return self.scores @ np.linalg.solve(self.scores.T @ self.scores + ridge, target)

    def weights(self) -> np.ndarray:
        """The solution, with the solver's last rounding given to the largest position traded."""
        weights, program = self.x / self.size, self.program
        free = (self.x > program.low) & (self.x < program.high) & (self.x != program.held)
        if (free := free & (self.x > 0)).any():
            weights[np.argmax(weights * free)] += self.budget - weights.sum()
        return weights


def _find_root(falling: Callable[[float], float], start: float, reach: float) -> None:
    """Call a falling function until it is zero, or `reach` from the start. It ends at the answer."""
    from scipy.optimize import brentq

    values: dict[float, float] = {}

    def value(point: float) -> float:
        if point not in values:
            values[point] = found if abs(found := falling(point)) > 1e-7 else 0.0
        return values[point]

    near = far = start
    step = 1.5 * value(start)
    while value(far) * step > 0 and abs(far - start) < reach:
        near, far, step = far, far + min(max(step, -2), 2), 3 * step
    if value(far) * step < 0 and (root := brentq(value, near, far, xtol=1e-8)) != next(reversed(values)):
        falling(root)
