"""Wealth with deposits and withdrawals, and one rule with no lottery, against the history LP."""

import numpy as np
import pytest

from ratiorl.errors import InputError
from ratiorl.utility import Infeasible, UtilityMDP, UtilitySolver, solve_utility
from ratiorl.utility import utilities as u
from tests.utility.oracles import Case

pytestmark = pytest.mark.filterwarnings("ignore::ratiorl.utility.SlaterWarning")

BET = [[[(1, 0, 0)], [(0.5, 0, 3), (0.5, 0, -1)]]]
BOUNDS = (-4.0, 2.0)


class Account(Case):
    """Log wealth in two regimes, with cash or a bet in each, and a flow after each step."""

    def __init__(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.horizon, self.discount, self.start = 4, 1.0, np.array([1.0, 0.0])
        self.flows = random.uniform(-0.45, 0.15, 4)
        self.outcomes = [
            [
                [(0.7, state, 0.01), (0.3, 1 - state, 0.01)],
                [(0.6, 0, random.uniform(0.2, 0.4)), (0.4, 1, random.uniform(-0.4, -0.2))],
            ]
            for state in range(2)
        ]
        self.mdp = UtilityMDP(self.outcomes, horizon=4, carry=self.carry)
        in_cash = max(1 + self.flows.sum(), 0.05)
        self.objective = [u.at_least(in_cash + 0.31).of_wealth(), np.exp][seed % 2]
        self.limited = [u.below(0.7 * in_cash).of_wealth()]
        least = -self.optimum(lambda total: -self.limited[0](total))
        self.levels = [least + random.uniform(0.02, 0.15)]
        self.limits = list(zip(self.limited, self.levels, strict=True))

    def carry(self, step, totals):
        return np.log(np.maximum(np.exp(totals) + self.flows[step], 0))

    def after(self, t, total, reward):
        wealth = np.exp(total + reward) + self.flows[t]
        return np.log(wealth) if wealth > 0 and total > -np.inf else -np.inf


@pytest.mark.parametrize("seed", range(6))
def test_with_flows_and_ruin_the_optimum_is_that_of_the_lp_over_whole_histories(seed):
    case = Account(seed)
    optimum = case.history_lp()
    exact = solve_utility(case.mdp, case.objective, case.limits)
    assert exact.exact and exact.value == pytest.approx(optimum, abs=1e-8)
    on_grid = solve_utility(case.mdp, case.objective, case.limits, grid=3001, bounds=BOUNDS)
    assert optimum - 0.005 < on_grid.value <= optimum + 1e-6
    assert on_grid.grid_value == pytest.approx(optimum, abs=0.02)
    assert on_grid.value == pytest.approx(case.expect(on_grid.policy, case.objective), abs=1e-5)


def test_the_cases_above_do_run_out_and_a_simulation_agrees():
    case = Account(3)
    result = solve_utility(case.mdp, case.objective, case.limits)
    ruin = result.distribution.expect(np.isinf)
    assert ruin > 0.02
    assert np.isinf(result.policy.simulate(40_000)).mean() == pytest.approx(ruin, abs=0.003)


def test_a_later_deposit_does_not_undo_ruin():
    def carry(step, totals):
        return np.log(np.maximum(np.exp(totals) + (-2, 5)[step], 0))

    mdp = UtilityMDP([[[(0.25, 0, 1.0), (0.75, 0, 0.0)]]], horizon=2, carry=carry)
    for grid in ({}, {"grid": 501, "bounds": (-3, 3)}):
        assert solve_utility(mdp, np.isfinite, **grid).value == pytest.approx(0.25)


@pytest.mark.parametrize("seed", range(6))
def test_one_rule_itself_meets_the_limit_and_is_no_better_than_the_lottery(seed):
    case = Account(seed)
    solver = UtilitySolver(case.mdp, case.objective, case.limited, grid=3001, bounds=BOUNDS)
    found = solver.solve_rule(case.levels)
    assert case.mean(found.rule, case.limited[0]) <= case.levels[0]
    assert found.value == pytest.approx(case.mean(found.rule, case.objective), abs=1e-5)
    # No rule beats the lottery, and this one is the best there is for the risk that it takes.
    assert found.value <= case.history_lp() + 1e-6
    case.levels = found.achieved[0] + 1e-9
    assert found.value > case.history_lp() - 0.03


@pytest.mark.parametrize("seed", [1, 2, 5, 6, 9, 11])
def test_one_rule_meets_several_limits_at_once(seed):
    case = Case(seed)
    levels = [max(x, 0.7 * x + 0.3 * case.optimum(h)) for h, x in case.limits]
    found = UtilitySolver(case.mdp, case.objective, case.limited).solve_rule(levels)
    for function, level in zip(case.limited, levels, strict=True):
        assert case.mean(found.rule, function) <= level + 1e-9


def test_where_only_a_lottery_could_use_the_limit_the_one_rule_passes():
    solver = UtilitySolver(UtilityMDP(BET, horizon=1), u.mean(), [u.below(0)])
    assert solver.solve([0.1]).value == pytest.approx(0.2)
    assert solver.solve_rule([0.1]).value == 0


def test_where_one_decision_jumps_across_the_limit_the_rest_is_priced_again():
    """A large bet, then a small one that pays less for its risk. One price would take neither."""
    large, small = [(0.8, 1, 10), (0.2, 2, -1)], [(0.95, 2, 1), (0.05, 2, -1)]
    mdp = UtilityMDP([[[(1, 1, 0)], large], [[(1, 2, 0)], small], [[(1, 2, 0)]]], horizon=2)
    found = UtilitySolver(mdp, u.mean(), [u.below(-0.5)]).solve_rule([0.1])
    assert (found.value, found.achieved[0, 0]) == pytest.approx((0.9, 0.05))


def test_a_rule_can_be_held_to_the_limit_in_a_second_model():
    def coin(heads):
        return UtilityMDP([[[(1, 0, 0)], [(heads, 0, 1), (1 - heads, 0, -1)]]], horizon=12)

    solver = UtilitySolver(coin(0.7), u.at_least(4), [u.below(-2.5)])
    alone, both = solver.solve_rule([0.05]), solver.solve_rule([0.05], also_in=[coin(0.5)])
    assert both.achieved.max() <= 0.05 and 0.5 < both.value < alone.value
    with pytest.raises(Infeasible, match="No one rule was found"):
        UtilitySolver(coin(0.7), u.mean(), [u.below(1)]).solve_rule([0.05], also_in=[coin(0.5)])
    with pytest.raises(InputError, match="same actions and horizon"):
        solver.solve_rule([0.05], also_in=[UtilityMDP(BET, horizon=2)])


@pytest.mark.parametrize(
    ("carry", "grid", "message"),
    [
        (lambda step, totals: totals * np.nan, {}, "must give a number"),
        (lambda step, totals: 1.0, {}, "must give a number"),
        (lambda step, totals: -totals, {"grid": 11, "bounds": (-5, 5)}, "must not fall"),
        (lambda step, totals: np.where(totals < 0, -np.inf, totals), {"grid": 11}, "bounds"),
    ],
)
def test_a_bad_carry_is_explained(carry, grid, message):
    with pytest.raises(InputError, match=message):
        solve_utility(UtilityMDP(BET, horizon=2, carry=carry), u.at_least(1), **grid)
