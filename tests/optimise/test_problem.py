"""The solver against cvxpy, with every kind of row at once."""

import cvxpy as cp
import numpy as np
import pytest

import ratiorl as rr
from ratiorl.market.history import History
from ratiorl.optimise.limits import ActiveRisk, Bounds, Gross, Limits, Sums, Trades
from ratiorl.optimise.problem import minimise
from ratiorl.optimise.program import Objective, Total
from ratiorl.optimise.risk_model import RiskModel
from ratiorl.optimise.rulebook import together
from tests.markets import random_market


@pytest.mark.filterwarnings("ignore::UserWarning")  # Clarabel doubts its last digits.
@pytest.mark.parametrize("seed", range(24))
def test_any_feasible_mix_of_limits_gives_cvxpys_optimum(seed):
    rng, n = np.random.default_rng(seed), [5, 12, 30, 120][seed % 4]
    history = History.of(random_market(300, n, seed))
    risk, inside = RiskModel.of(history), rng.dirichlet(np.ones(n))
    index = risk.benchmark(rr.Context(benchmark=dict.fromkeys(history.assets, 1 / n)))
    held, matrix = rng.dirichlet(np.ones(n)), (rng.random((4, n)) < 0.4) * rng.choice([1, 0.7], n)
    low, leverage = [(0, 1), (-0.2, 1.4)][rng.integers(2)]
    margin = rng.choice([0, 1e-4, 0.05], (2, 4))
    rows = [
        Bounds(np.full(n, float(low)), np.full(n, inside.max() + 0.02)),
        Gross(float(leverage)),
        Sums(matrix, matrix @ inside - margin[0], matrix @ inside + margin[1]),
        Trades(held, np.abs(inside - held).sum() / 2 + 0.01) if rng.random() < 0.6 else None,
        ActiveRisk(risk, index, risk.tracking_error(inside, index)) if rng.random() < 0.6 else None,
    ]
    limits, loadings = together(Limits.none(n), rows), risk.loadings / risk.typical
    linear, impact = rng.uniform(0, 0.02, (2, n))
    objective = Objective(rng.normal(0, 0.3, n), rng.uniform(0.05, 0.3, n), 100.0, loadings, 1.0)
    objective = objective._replace(held=held, linear=linear, impact=impact, borrow=0.01)
    found = minimise(objective, limits, np.full(n, True), [Total(np.ones(n), 1.0, 2.0)])

    w = cp.Variable(n, bounds=[limits.low, limits.high])
    rules = [cp.sum(w) == 1, cp.norm1(w) <= leverage]
    rules += [matrix @ w >= limits.sums.low, matrix @ w <= limits.sums.high]
    if limits.trades:
        rules.append(cp.norm1(w - held) <= 2 * limits.trades.high)
    if limits.active_risk:
        active = cp.hstack(
            [(w - 1 / n) @ risk.loadings, cp.multiply(risk.specific**0.5, w - 1 / n)]
        )
        rules.append(cp.norm(active) <= limits.active_risk.high)
    loss = (cp.sum_squares(w @ loadings) + objective.curvature @ w**2) / 2 - objective.pull @ w
    loss += linear @ cp.abs(w - held) + impact @ cp.abs(w - held) ** 1.5 + 0.01 * cp.sum(cp.neg(w))
    cp.Problem(cp.Minimize(loss), rules).solve(cp.CLARABEL)
    assert found == pytest.approx(w.value, abs=3e-4)
    assert limits.met_by(found, np.full(n, True))
