"""Few and large positions, against the best of every set of names."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import ratiorl as rr
from ratiorl.market.history import History
from ratiorl.optimise.limits import ActiveRisk, Bounds, Gross, Limits, Names, Smallest, Sums, Trades
from ratiorl.optimise.problem import minimise, project
from ratiorl.optimise.program import Objective, Total
from ratiorl.optimise.risk_model import RiskModel
from ratiorl.optimise.rulebook import together
from tests.markets import random_market

N, EVERY = 9, np.full(9, True)


@pytest.mark.parametrize("seed", range(30))
def test_it_reaches_98_percent_of_the_mixed_integer_optimums_gain(seed):
    rng, history = np.random.default_rng(seed), History.of(random_market(270, N, seed))
    risk, names = RiskModel.of(history), int(rng.choice([3, 4]))
    index = risk.benchmark(rr.Context(benchmark=dict.fromkeys(history.assets, 1 / N)))
    held = (rng.permutation(N) < names) / names
    sectors = 1.0 * (rng.integers(3, size=N) == np.arange(3)[:, None])
    optional = [
        Smallest(0.2),
        Sums(sectors, sectors @ held - 0.15, sectors @ held + 0.15),
        Trades(held, 0.4),
        ActiveRisk(risk, index, 1.1 * risk.tracking_error(held, index)),
    ]
    rows = [Bounds(np.zeros(N), np.full(N, rng.choice([0.4, 1]))), Gross(1.0), Names(names)]
    limits = together(Limits.none(N), rows + [x for x in optional if rng.random() < 0.4])
    pull, loadings = rng.normal(0.3, 0.15, N), risk.loadings / risk.typical
    objective = Objective(pull, np.full(N, 0.15), 100.0, loadings, 1.0, held, np.full(N, 0.02))
    invested = [Total(np.ones(N), 1.0, 2.0)]

    def utility(x):
        if not limits.met_by(x, EVERY) or abs(x.sum() - 1) > 1e-8:
            return -np.inf
        risk_term = ((x @ loadings) ** 2).sum() + 0.15 * x @ x
        return pull @ x - risk_term / 2 - 0.02 * np.abs(x - held).sum()

    best = utility(held)
    for size in range(1 if limits.min_position else names, names + 1):
        for chosen in combinations(range(N), size):  # Each is convex, and so checked by cvxpy.
            only = np.isin(np.arange(N), chosen)
            own = replace(limits.convex(), low=only * limits.min_position, high=only * limits.high)
            best = max(best, utility(minimise(objective, own, EVERY, invested)))
    found = utility(minimise(objective, limits, EVERY, invested))
    assert found - utility(held) >= 0.98 * (best - utility(held)) - 1e-9


def test_a_target_keeps_its_largest_names_and_small_ones_are_raised_or_dropped():
    wish, plain = np.array([0.4, 0.3, 0.2, 0.08, 0.02]), replace(Limits.none(5), low=np.zeros(5))
    plain, every = Gross(1.0).added_to(plain), np.full(5, True)
    found = project(wish, replace(plain, max_names=2), every)
    assert found == pytest.approx([0.55, 0.45, 0, 0, 0])
    found = project(wish, replace(plain, min_position=0.1), every)
    assert found == pytest.approx([0.4, 0.3, 0.2, 0.1, 0])


def test_a_name_that_cannot_be_sold_yet_counts_toward_the_limit():
    prices = random_market(330, 4)
    trade_day = prices.index[prices.index.to_period("M") == prices.index[-1].to_period("M")][0]
    prices.loc[trade_day, "A0"] = np.nan

    def switch(past):
        late = (trade_day - past.index[-1]).days < 10
        return {"A2": 0.6, "A3": 0.4} if late else {"A0": 0.5, "A1": 0.5}

    result = rr.compare(prices, {"rule": switch}, warmup=260, max_names=2)
    trades = result.trades[result.trades.date == trade_day]
    assert sorted(trades.asset) == ["A1", "A2"]


def test_rows_in_conflict_do_not_make_the_solver_zigzag():
    risk = RiskModel.of(History.of(random_market(270, 4)))
    sectors = np.array([[0.0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1]])
    rows = [
        Bounds(np.full(4, 0.2), np.full(4, 0.4)),
        Sums(sectors, np.r_[0.35, 0.1, 0.1], np.r_[0.65, 0.4, 0.4]),
    ]
    objective = Objective(
        np.r_[0.1, 0.3, 0.2, 0.5], np.full(4, 0.15), 1000.0, risk.loadings / risk.typical
    )
    limits = together(Limits.none(4), [*rows, Gross(1.0)])
    found = minimise(objective, limits, np.full(4, True), [Total(np.ones(4), 1.0, 2.0)])
    assert found == pytest.approx([0.2] * 4)
