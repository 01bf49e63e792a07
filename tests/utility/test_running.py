"""Payoffs along the way, and rules that change gradually."""

from itertools import product

import numpy as np
import pytest

from ratiorl.utility import UtilityMDP, UtilitySolver


def test_a_cake_is_eaten_evenly_under_log_utility():
    eaten = np.array([1 / 6, 1 / 5, 1 / 4, 1 / 3, 1 / 2, 0.9])
    mdp = UtilityMDP([[[(1, 0, np.log(1 - part))] for part in eaten]], horizon=4)
    solver = UtilitySolver(mdp, lambda total: total, grid=501, bounds=(-12, 1))
    rule = solver.rule_for([], lambda step, totals: np.log(eaten)[:, None] + totals)
    assert [eaten[rule.action(step, 0, -1)] for step in range(4)] == [1 / 5, 1 / 4, 1 / 3, 1 / 2]


@pytest.mark.parametrize("seed", range(5))
def test_a_gradual_rule_is_the_best_of_all_that_move_one_action_at_a_time(seed):
    payoffs, nodes = np.random.default_rng(seed).normal(size=(4, 6)), np.arange(6)
    mdp = UtilityMDP([[[(1, 0, 0)]] * 4], horizon=1)
    solver = UtilitySolver(mdp, lambda total: 0 * total, grid=6, bounds=(0, 5))
    rule = solver.rule_for([], lambda step, totals: payoffs, gradual=True)
    allowed = [x for x in product(range(4), repeat=6) if np.abs(np.diff(x)).max() <= 1]
    assert tuple(rule.act(0, 0, nodes)) == max(allowed, key=lambda x: payoffs[x, nodes].sum())
