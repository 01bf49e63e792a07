import numpy as np
import pytest

from benchmarks.utility import LOSS, goal, market, one_lp
from ratiorl.utility import Infeasible, UtilityMDP, UtilitySolver, solve_utility
from ratiorl.utility import utilities as u
from ratiorl.utility.grid import Lattice
from ratiorl.utility.reach import Reach
from tests.utility.oracles import Case

pytestmark = pytest.mark.filterwarnings("ignore::ratiorl.utility.SlaterWarning")


@pytest.mark.parametrize("bounds", [None, (-0.08, 0.1)])
def test_the_grid_optimum_matches_one_lp_over_the_same_grid(bounds):
    mdp = market(5)
    result = solve_utility(mdp, goal(5), [(LOSS, 0.05)], grid=61, bounds=bounds)
    grid = Lattice.spanning(Reach(mdp, 1e-6), 61, bounds)
    # After presolve, HiGHS 1.14 finds this optimum but cannot certify it.
    _, optimum = one_lp(grid, goal(5), LOSS, 0.05, presolve="off")
    assert result.multipliers[0] > 0
    assert result.grid_value - 1e-7 <= optimum <= result.grid_value + result.gap + 1e-7


@pytest.mark.parametrize("points", [21, 101, 1001])
@pytest.mark.parametrize("limit", [0.0, 0.03])
def test_a_replay_confirms_the_figures_however_coarse_the_grid(points, limit):
    result = solve_utility(market(24), goal(24), [(LOSS, limit)], grid=points)
    totals = result.policy.simulate(100_000)
    assert result.achieved[0] + result.limits[0].error <= limit + 1e-12
    assert LOSS(totals).mean() <= limit + 4 * np.sqrt(limit / len(totals))
    assert goal(24)(totals).mean() == pytest.approx(result.value, abs=0.006 + result.value_error)


def test_a_rule_does_not_stop_just_short_of_its_goal():
    result = solve_utility(market(60), goal(60), grid=501)
    assert result.value > result.grid_value - 0.02


@pytest.mark.parametrize("seed", range(24))
def test_a_fine_grid_comes_close_to_the_exact_optimum_and_truly_meets_the_limits(seed):
    case = Case(seed)
    optimum = case.history_lp()
    if optimum is None:
        with pytest.raises(Infeasible, match="No policy was found"):
            solve_utility(case.mdp, case.objective, case.limits, grid=4001)
        return
    result = solve_utility(case.mdp, case.objective, case.limits, grid=4001)
    assert result.value == pytest.approx(case.expect(result.policy, case.objective), abs=1e-6)
    assert optimum - 0.01 < result.value <= optimum + 1e-6
    for function, level in case.limits:
        assert case.expect(result.policy, function) <= level + 1e-7


def test_many_totals_switch_to_a_grid_unasked():
    result = solve_utility(market(12), u.mean())
    assert not result.exact and "independent evaluation" in result.summary()
    assert result.distribution.probabilities.sum() == pytest.approx(1, abs=1e-12)


def test_a_sure_reward_that_lands_on_the_threshold_is_not_blurred():
    outcomes = [[[(1, 0, 0.01)], [(0.5, 0, np.pi / 10), (0.5, 0, -0.2)]]]
    result = solve_utility(UtilityMDP(outcomes, horizon=30), u.mean(), [(u.below(0.3), 0)], grid=99)
    assert result.value == pytest.approx(0.3) and result.achieved[0] == 0


def test_an_infinite_horizon_on_a_grid_matches_the_closed_form():
    outcomes = [[[(1, 0, 0.1)], [(0.5, 0, 1.3), (0.5, 0, -0.7)]]]
    result = solve_utility(UtilityMDP(outcomes, discount=0.9), u.exponential(0.8))
    slopes = 0.8 * 0.9 ** np.arange(500)  # the steps are independent, so each is chosen alone
    each = np.minimum(np.exp(-0.1 * slopes), (np.exp(-1.3 * slopes) + np.exp(0.7 * slopes)) / 2)
    assert result.value == pytest.approx(-each.prod(), rel=1e-4)


def test_a_sweep_gives_a_rising_concave_frontier():
    solver = UtilitySolver(market(12), goal(12), [LOSS], grid=1001)
    gains = np.diff([solver.solve([level]).value for level in (0.01, 0.05, 0.09, 0.13)])
    assert (gains > 0).all() and (np.diff(gains) < 0).all()


def test_the_likely_range_is_narrow_and_still_holds_the_riskiest_policy():
    reach = Reach(market(360), 1e-6)
    low, high = reach.likely[-1]
    totals = solve_utility(reach.mdp, u.mean(), grid=101).policy.simulate(2000)
    assert low < totals.min() and totals.max() < high
    assert high - low < np.ptp(reach.possible[-1]) / 3
