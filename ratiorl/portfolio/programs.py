"""The cvxpy programs behind the convex baselines.

Both ratios ignore scale, so each is solved over a cone of unscaled weights y >= 0, with limits as
rows G y <= 0. Few assets are ever held: a program is solved on some, and others are brought in
while its duals say that they would help.
"""

import threading
import warnings
from collections.abc import Callable
from functools import lru_cache

import cvxpy as cp
import numpy as np

from ratiorl.model import risk
from ratiorl.trading.limits import Limits

# A portfolio whose loss is this many times its mean return counts as having no mean return.
_HOPELESS = 1e7

# (returns, reward, rows of G, assets in play) -> their y, and what one more unit of each would add
Program = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@lru_cache(maxsize=64)
def _omega_dual(periods: int, assets: int, rules: int, thread: int) -> cp.Problem:
    """The dual of: least total loss at unit mean. It has a row per asset, not one per period."""
    columns = cp.Parameter((assets, periods + 1 + rules), name="columns")
    upper = np.r_[np.ones(periods), _HOPELESS, np.full(rules, np.inf)]
    multipliers = cp.Variable(len(upper), bounds=[0, upper], name="multipliers")
    return cp.Problem(cp.Maximize(multipliers[periods]), [columns @ multipliers <= 0])


@lru_cache(maxsize=64)
def _quadratic(assets: int, rules: int, thread: int) -> cp.Problem:
    root = cp.Parameter((assets, assets), name="root")
    reward, rows = cp.Parameter(assets, name="reward"), cp.Parameter((rules, assets), name="rows")
    y = cp.Variable(assets, nonneg=True, name="y")
    objective = cp.Minimize(cp.sum_squares(root @ y) / 2 - reward @ y)
    return cp.Problem(objective, [rows @ y <= cp.Parameter(rules, name="slack")])


def _padded(count: int, step: int = 8) -> int:
    """Sizes are rounded up, so that a few compiled problems serve a whole run."""
    return -(-count // step) * step


def least_loss(
    returns: np.ndarray, reward: np.ndarray, rows: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    periods, count = len(returns), len(chosen)
    shape = (_padded(periods, 1 << max(periods.bit_length() - 3, 3)), _padded(count))
    problem = _omega_dual(*shape, _padded(len(rows)), threading.get_ident())
    columns = np.zeros(problem.param_dict["columns"].shape)
    columns[:count, :periods] = returns[:, chosen].T
    columns[:count, shape[0]] = reward[chosen]
    rules = slice(shape[0] + 1, shape[0] + 1 + len(rows))
    columns[:count, rules] = -rows[:, chosen].T
    problem.param_dict["columns"].value = columns
    problem.solve(cp.HIGHS, warm_start=False, presolve="off")
    found = problem.var_dict["multipliers"].value
    assert found is not None  # Zero is always feasible, and the objective is bounded.
    benefit = found[:periods] @ returns + found[shape[0]] * reward - found[rules] @ rows
    return problem.constraints[0].dual_value[:count], benefit


def least_variance(
    returns: np.ndarray, reward: np.ndarray, rows: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count = len(chosen)
    problem = _quadratic(_padded(count), _padded(max(len(rows), 1)), threading.get_ident())
    mean = returns.mean(axis=0)
    centred = (returns[:, chosen] - mean[chosen]) / np.sqrt(len(returns))
    values = {name: np.zeros(each.shape) for name, each in problem.param_dict.items()}
    # A faint ridge keeps the answer finite where some mix has no variance at all.
    covariance = np.eye(_padded(count))
    covariance[:count, :count] = centred.T @ centred + 1e-9 * np.eye(count)
    values["root"] = np.linalg.cholesky(covariance).T
    values["reward"] -= 1
    values["reward"][:count] = reward[chosen]
    values["rows"][: len(rows), :count] = rows[:, chosen]
    values["slack"][len(rows) :] = 1  # An interior-point solver stalls on padding that says 0 <= 0.
    for name, value in values.items():
        problem.param_dict[name].value = value
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        problem.solve(cp.CLARABEL, warm_start=False, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    if problem.var_dict["y"].value is None:
        return np.zeros(count), 0 * reward
    y = problem.var_dict["y"].value[:count]
    pull = (centred @ y) @ returns / np.sqrt(len(returns))
    return y, reward - pull - problem.constraints[0].dual_value[: len(rows)] @ rows


def _cone(limits: Limits, total: float, chosen: np.ndarray) -> np.ndarray:
    """The limits as rows G, with G y <= 0, for weights that sum to `total`."""
    assets = len(limits.low)
    own = np.zeros((len(chosen), assets))
    own[np.arange(len(chosen)), chosen] = 1
    members = np.vstack([own, limits.members])
    low = np.r_[limits.low[chosen], limits.group_low][:, None] / total
    high = np.r_[limits.high[chosen], limits.group_high][:, None] / total
    return np.vstack([(members - high)[high[:, 0] < 1], (low - members)[low[:, 0] > 0]])


def optimise(
    program: Program, returns: np.ndarray, reward: np.ndarray, limits: Limits, total: float
) -> np.ndarray | None:
    """The weights with the best ratio of reward to risk, or None if none has a positive reward."""
    returns = returns / np.abs(returns).mean()
    reward = reward / max(np.abs(reward).max(), 1e-300)
    promise = np.where(limits.low > 0, np.inf, risk.promise(returns, reward))
    ranked = np.argsort(-promise, kind="stable")
    enough = np.searchsorted(np.cumsum(limits.high[ranked]), 1.5 * total) + (limits.low > 0).sum()
    chosen = ranked[: _padded(max(int(1.25 * (promise > 0).sum()) + 3, enough + 1))]
    while True:
        y, benefit = program(returns, reward, _cone(limits, total, chosen), chosen)
        benefit[chosen] = 0
        best = np.argsort(-benefit, kind="stable")[: 8 + len(chosen) // 2]
        if not (entering := best[benefit[best] > 1e-7]).size:
            break
        chosen = np.r_[chosen, entering]
    if reward[chosen] @ y <= 1e-8:
        return None
    weights = np.zeros(len(reward))
    weights[chosen] = np.where(y > 1e-7 * y.sum(), y, 0)
    return weights * total / weights.sum()


def best_without_loss(returns: np.ndarray, limits: Limits, total: float) -> np.ndarray | None:
    """The highest mean among portfolios that never lose, or None if there is none."""
    weights = cp.Variable(returns.shape[1], bounds=[limits.low, limits.high])
    scaled = returns / np.abs(returns).mean()
    rules = [cp.sum(weights) == total, scaled @ weights >= -1e-9]
    if len(limits.members):
        groups = limits.members @ weights
        rules += [groups >= limits.group_low, groups <= limits.group_high]
    cp.Problem(cp.Maximize(scaled.mean(axis=0) @ weights), rules).solve(cp.HIGHS)
    return None if weights.value is None else np.maximum(weights.value, 0)
