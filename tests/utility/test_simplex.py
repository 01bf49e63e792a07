import numpy as np
import pytest
from scipy.optimize import linprog

from ratiorl.utility.simplex import cheapest, least_excess


@pytest.mark.parametrize("seed", range(40))
def test_the_simplex_method_agrees_with_highs_and_its_duals_prove_it(seed):
    random = np.random.default_rng(seed)
    k, count = random.integers(1, 6), random.integers(1, 15)
    rows, costs = random.normal(size=(k, count)), random.normal(size=count)
    if seed % 2:  # ties make pivots that gain nothing
        rows, costs = rows.round(), costs.round()

    weights, duals, least = least_excess(rows)
    assert ((rows @ weights).max(), (duals @ rows).min()) == pytest.approx((least, least))
    assert (weights.sum(), duals.sum()) == pytest.approx((1, 1))

    level = least + (seed % 3) / 4
    weights, duals = cheapest(rows, level, costs)
    optimum = linprog(costs, rows, [level] * k, np.ones((1, count)), [1]).fun
    assert costs @ weights == pytest.approx(optimum, abs=1e-9)
    assert (costs + duals @ (rows - level)).min() == pytest.approx(optimum, abs=1e-9)
    assert (rows @ weights).max() <= level + 1e-12
    assert min(*weights, *duals) >= 0 and np.count_nonzero(weights) <= k + 1
