"""The cvxpy programs behind the convex baselines, and the calls to their solvers.

Both ratios ignore scale, so each is solved over a cone: sizes y >= 0 with `rules @ y <= 0`.
"""

import threading
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any

import daqp
import highspy
import numpy as np

from ratiorl.errors import RatioRLError
from ratiorl.optimise.ratios.canonical import canonical_form, padded

# A portfolio whose loss is this many times its mean return counts as having no mean return.
_HOPELESS = 1e7

_HIGHS_OPTIONS = {
    "presolve": "off",
    "solver": "simplex",
    "parallel": "off",
    "simplex_scale_strategy": 0,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}
_STATUS = highspy.HighsBasisStatus
_STATUSES = np.array([_STATUS.kLower, _STATUS.kUpper, _STATUS.kBasic], dtype=object)
_UPPER, _BASIC = 1, 2
_ACTIVE_AT_LOWER = 3  # DAQP's code for a bound that starts in the active set
_thread = threading.local()


def _variance_model(covariance: np.ndarray, reward: np.ndarray, rules: np.ndarray) -> Any:
    """Its optimum is a multiple of the portfolio with the best reward to volatility."""
    import cvxpy as cp

    y = cp.Variable(len(reward), bounds=[0, np.inf])
    variance = cp.quad_form(y, cp.psd_wrap(covariance))
    return cp.Problem(cp.Minimize(variance / 2 - reward @ y), [rules @ y <= 0])


def _loss_model(returns: np.ndarray, reward: np.ndarray, rules: np.ndarray) -> Any:
    """The dual of: least total loss at unit reward. It has a row per asset, not one per period."""
    import cvxpy as cp

    periods = len(returns)
    upper = np.r_[np.ones(periods), _HOPELESS, np.full(len(rules), np.inf)]
    multipliers = cp.Variable(len(upper), bounds=[0, upper])
    losing, loss, prices = multipliers[:periods], multipliers[periods], multipliers[periods + 1 :]
    return cp.Problem(cp.Maximize(loss), [losing @ returns + loss * reward <= prices @ rules])


def _mean_model(reward: np.ndarray, rules: np.ndarray, net: np.ndarray) -> Any:
    """The dual of: most reward at a net total of 1."""
    import cvxpy as cp

    multipliers = cp.Variable(len(rules) + 1, bounds=[0, np.inf])
    prices, best = multipliers[:-1], multipliers[-1]
    return cp.Problem(cp.Minimize(best), [reward <= best * net + prices @ rules])


def least_variance(
    covariance: np.ndarray, reward: np.ndarray, rules: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best sizes, and the rules' prices. The first active set is `start`'s zeros."""
    count, size = len(reward), padded(len(reward))
    shapes = ((size, size), (size,), (padded(len(rules)), size))
    data = canonical_form(_variance_model, "DAQP", shapes).fill(covariance, reward, rules)
    # The form's padding is cut off again, since the solver's work grows as the cube of its size.
    curvature = np.ascontiguousarray(data["P"][:count, :count])
    rows = np.ascontiguousarray(data["F"][: len(rules), :count])
    upper = np.concatenate([np.full(count, np.inf), data["G"][: len(rules)]])
    lower = np.concatenate([data["lower_bounds"][:count], np.full(len(rules), -np.inf)])
    active = np.zeros(len(upper), dtype=np.intc)
    if np.count_nonzero(start):
        active[:count][start == 0] = _ACTIVE_AT_LOWER
    y, _, status, found = daqp.solve(
        curvature, data["q"][:count], rows, upper, lower, active, primal_tol=1e-9
    )
    y = np.where(found["lam"][:count] == 0, np.maximum(y, 0), 0)
    if status < 1 or (len(rules) and (rules @ y).max() > 1e-8 * y.max()):
        return _degenerate_variance(covariance, reward, rules)
    return y, found["lam"][count:]


def _degenerate_variance(
    covariance: np.ndarray, reward: np.ndarray, rules: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An active set can stall where limits pin the weights and the covariance is singular."""
    from cvxpy import SolverError

    problem = _variance_model(covariance + 1e-5 * np.eye(len(reward)), reward, rules)
    with suppress(SolverError), warnings.catch_warnings(action="ignore", category=UserWarning):
        problem.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    y, prices = problem.variables()[0].value, problem.constraints[0].dual_value
    if y is None:
        raise RatioRLError("Neither DAQP nor Clarabel found the least variance. Loosen the limits.")
    return np.where(y > 1e-9 * y.max(initial=1), y, 0), prices if len(rules) else np.zeros(0)


def least_loss(
    returns: np.ndarray, reward: np.ndarray, rules: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """The best sizes, how far each period counts as losing, the loss, and the rules' prices."""
    size, periods = padded(len(reward)), padded(len(returns))
    shapes = ((periods, size), (size,), (padded(len(rules)), size))
    data = canonical_form(_loss_model, "HIGHS", shapes).fill(returns, reward, rules)
    y, found = _simplex(data, start)
    prices = found[periods + 1 :][: len(rules)]
    return y, found[: len(returns)], found[periods], prices


def most_reward(
    reward: np.ndarray, rules: np.ndarray, net: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """The best sizes with `net @ y` at 1, their reward, and the rules' prices; or zeros."""
    size = padded(len(reward))
    shapes = ((size,), (padded(len(rules)), size), (size,))
    data = canonical_form(_mean_model, "HIGHS", shapes).fill(reward, rules, net)
    y, found = _simplex({"upper_bounds": np.full(len(data["c"]), np.inf)} | data, start)
    return y, found[-1], found[: len(rules)]


def _simplex(data: dict[str, np.ndarray], start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sizes, which are the duals of a dual program, and its own variables.

    It starts from the basis of the vertex nearest to the sizes `start`.
    """
    data = data | {name: data[name][: len(start)] for name in ("A", "b")}  # without the padding
    highs = _load(data)
    if np.count_nonzero(start):
        highs.setBasis(_basis_near(start, data))
    highs.run()
    if (status := highs.getModelStatus()) != highspy.HighsModelStatus.kOptimal:
        raise RatioRLError(f"The linear solver, HiGHS, stopped with status {status.name}.")
    solution = highs.getSolution()
    return np.maximum(-np.array(solution.row_dual), 0), np.array(solution.col_value)


def _load(data: dict[str, np.ndarray]) -> highspy.Highs:
    """This thread's HiGHS, holding: minimise c @ x with A @ x <= b and x within its bounds."""
    if not hasattr(_thread, "highs"):
        _thread.highs = highspy.Highs()
        _thread.highs.silent()
        for option, value in _HIGHS_OPTIONS.items():
            _thread.highs.setOptionValue(option, value)
    rows, columns = data["A"].shape
    _thread.highs.passModel(
        columns,
        rows,
        rows * columns,
        highspy.MatrixFormat.kColwise,
        highspy.ObjSense.kMinimize,
        0.0,
        data["c"],
        data["lower_bounds"],
        data["upper_bounds"],
        np.full(rows, -np.inf),
        data["b"],
        *_dense_pattern(rows, columns),
        data["A"].ravel("F"),
        np.zeros(columns, dtype=np.int32),
    )
    return _thread.highs


@lru_cache(maxsize=16)
def _dense_pattern(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each column starts, and each entry's row."""
    entries = np.arange(rows * columns, dtype=np.int32)
    return entries[::rows].copy(), entries % rows


def _basis_near(y: np.ndarray, data: dict[str, np.ndarray]) -> highspy.HighsBasis:
    """A vertex that holds k assets has k - 1 periods that break even or rules that bind."""
    held, matrix = y > 0, data["A"]
    slack = y @ matrix
    length = np.sqrt(held @ matrix**2)
    distance = np.divide(np.abs(slack), length, out=np.full(len(slack), np.inf), where=length > 0)
    distance[data["c"] != 0] = -1
    status = ((slack < 0) & (data["upper_bounds"] == 1)).astype(int)
    status[np.argsort(distance, kind="stable")[: held.sum()]] = _BASIC
    basis = highspy.HighsBasis()
    basis.alien = False  # It is square, so HiGHS need not factorise it once more to check that.
    basis.col_status = _STATUSES[status].tolist()
    basis.row_status = _STATUSES[np.where(held, _UPPER, _BASIC)].tolist()
    return basis
