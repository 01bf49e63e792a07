import pickle

import numpy as np
import pytest
from scipy.stats import binom

from ratiorl.errors import InputError
from ratiorl.utility import Infeasible, SlaterWarning, UtilityMDP, solve_utility
from ratiorl.utility import utilities as u

# Pass, or bet on a fair coin that pays 3 or costs 1.
BET = [[[(1, 0, 0)], [(0.5, 0, 3), (0.5, 0, -1)]]]


def test_a_limit_that_no_single_rule_meets_exactly_is_met_by_a_draw():
    result = solve_utility(UtilityMDP(BET, horizon=1), u.mean(), [(u.below(0), 0.1)])
    assert result.value == pytest.approx(0.2)
    assert result.multipliers == pytest.approx([2])
    assert result.distribution.totals.tolist() == [-1, 0, 3]
    assert result.distribution.probabilities == pytest.approx([0.1, 0.8, 0.1])
    assert result.distribution.quantile([0.05, 0.5, 0.95]).tolist() == [-1, 0, 3]
    bets = [result.policy.draw(seed).action(0, 0, 0.0) for seed in range(1000)]
    assert np.mean(bets) == pytest.approx(0.2, abs=0.04)
    assert "A draw among 2 rules" in str(result)


def test_the_policy_depends_on_the_reward_so_far():
    result = solve_utility(UtilityMDP(BET, horizon=2), u.at_least(2.5))
    rule = result.policy.draw()
    assert result.value == 0.5
    assert result.limits == ()
    three_steps = solve_utility(UtilityMDP(BET, horizon=3), u.at_least(2)).policy.draw()
    assert three_steps.action(2, 0, -1.0) == 1
    assert rule.action(1, 0, 0.0) == 1 and rule.action(1, 0, 3.0) == 0


def test_simulation_follows_the_distribution_and_its_seed():
    result = solve_utility(UtilityMDP(BET, discount=0.9, horizon=5), u.mean(), [(u.below(0), 0.02)])
    totals = result.policy.simulate(200_000, seed=1)
    assert totals.mean() == pytest.approx(result.value, abs=0.04)
    assert (totals < 0).mean() == pytest.approx(0.02, abs=0.002)
    assert (result.policy.simulate(50, seed=2) == result.policy.simulate(50, seed=2)).all()


def test_an_impossible_limit_gives_the_best_level():
    with pytest.raises(Infeasible, match=r"best level that can be reached is 0\.25") as caught:
        solve_utility(UtilityMDP(BET, horizon=2), u.mean(), [(u.below(1), 0.2)])
    assert pickle.loads(pickle.dumps(caught.value)).best == (0.25,)


def test_limits_that_conflict_are_told_apart_from_an_impossible_one():
    limits = [(u.below(0), 0.1), (-u.mean(), -0.8)]
    with pytest.raises(Infeasible, match="each can be met alone") as caught:
        solve_utility(UtilityMDP(BET, horizon=1), u.mean(), limits)
    assert caught.value.best == (0, -1)


@pytest.mark.parametrize(("limit", "value"), [((u.below(0), 0), 0), ((u.below(1), 0.5), 1)])
def test_a_limit_that_can_only_just_be_met_makes_the_multipliers_unreliable(limit, value):
    with pytest.warns(SlaterWarning, match="unreliable"):
        result = solve_utility(UtilityMDP(BET, horizon=1), u.mean(), [limit])
    assert result.value == pytest.approx(value, abs=1e-9)
    assert not result.multipliers_reliable and "unreliable" in result.summary()


@pytest.mark.parametrize("objective_unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("limit_unit", [1e-12, 1, 1e12])
def test_the_units_of_the_utilities_do_not_matter(objective_unit, limit_unit):
    mdp = UtilityMDP(BET, horizon=6)
    plain = solve_utility(mdp, u.mean(), [(u.square(), 20)])
    limit = (lambda b: limit_unit * b**2, 20 * limit_unit)
    scaled = solve_utility(mdp, lambda b: objective_unit * b, [limit])
    assert scaled.value / objective_unit == pytest.approx(plain.value, rel=1e-9)


@pytest.mark.parametrize("slope", [20, 60])
def test_a_penalty_that_spans_many_orders_of_magnitude_is_still_priced(slope):
    # Betting with chance p costs about p·exp(slope)/2 + 1 - p, and earns p.
    result = solve_utility(UtilityMDP(BET, horizon=1), u.mean(), [(u.exponential_loss(slope), 2)])
    assert result.value == pytest.approx(1 / (np.exp(slope) / 2 - 1), rel=1e-6, abs=1e-15)
    assert result.achieved[0] <= 2


def test_a_tiny_limit_is_met_as_strictly_as_a_large_one():
    result = solve_utility(UtilityMDP(BET, horizon=1), u.mean(), [(u.below(0), 1e-14)])
    assert result.achieved[0] <= 1e-14 and result.multipliers_reliable


@pytest.mark.parametrize(("reward", "steps", "level"), [(0.1, 8, 0.8), (1 / 3, 7, 7 / 3)])
def test_rounding_does_not_move_a_total_across_a_threshold(reward, steps, level):
    mdp = UtilityMDP([[[(1, 0, reward)]]], horizon=steps)
    assert solve_utility(mdp, u.at_least(level)).value == 1
    assert solve_utility(mdp, lambda b: b >= round(level, 1)).value == 1


def test_rewards_in_whole_units_stay_exact_over_a_long_horizon():
    mdp = UtilityMDP([[[(0.5, 0, 0.3), (0.5, 0, -0.2)]]], horizon=4000)
    result = solve_utility(mdp, u.at_least(210))  # 2,020 wins or more
    assert result.exact
    assert result.value == pytest.approx(binom.sf(2019, 4000, 0.5), abs=1e-12)


def test_an_infinite_horizon_reports_its_truncation():
    # Fair binary digits: B is uniform on [0, 2].
    mdp = UtilityMDP([[[(0.5, 0, 0), (0.5, 0, 1)]]], discount=0.5)
    result = solve_utility(mdp, u.square(), [(u.below(0.6), 0.31)], tolerance=1e-3)
    assert result.steps == 10
    assert result.truncation_error == 0.5**10
    assert abs(result.value - 4 / 3) <= result.value_error < 0.01
    assert abs(result.achieved[0] - 0.3) <= result.limits[0].error < 0.01
    assert result.policy.draw().action(10_000, 0, 1.2) == 0
    assert "Cut at 10 steps" in result.summary()


def test_a_limit_is_not_met_by_hiding_losses_past_the_cut():
    # B is exactly 0 with no bet. Any step that is cut off might be a losing one.
    ending = [[[(1, 1, 0)], [(1, 2, 2)]], [[(1, 1, 0)]], [[(1, 2, -2.0001)]]]
    with pytest.warns(SlaterWarning):
        result = solve_utility(
            UtilityMDP(ending, discount=0.5), u.square(), [(u.below(0), 0)], tolerance=0.1
        )
    assert result.policy.draw().action(0, 0, 0.0) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"maximize": 3}, "maximize needs a function"),
        ({"maximize": lambda b: 1 if b > 0 else 0}, "must be vectorised"),
        ({"maximize": np.mean}, "one value for each total"),
        ({"maximize": np.log}, "maximize is nan at B = -2"),
        ({"subject_to": (u.below(0), 0.1)}, "list of .function, limit. pairs"),
        ({"subject_to": [(u.below(0), np.nan)]}, r"limit of subject_to\[0\]"),
        ({"grid": 1}, "grid must be"),
        ({"grid": 10**9}, "grid can be at most"),
        ({"bounds": (1, 2)}, "with 0 between"),
        ({"tolerance": 0}, "tolerance"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        solve_utility(UtilityMDP(BET, horizon=2), **{"maximize": u.mean(), **arguments})


@pytest.mark.parametrize("size", [{"horizon": 10**9}, {"discount": 1 - 1e-9}])
def test_too_many_steps_are_refused(size):
    with pytest.raises(InputError, match="the limit for a model of its size"):
        solve_utility(UtilityMDP(BET, **size), u.mean())


def test_a_rule_refuses_questions_outside_its_problem():
    mdp = UtilityMDP([[[(1, 1, 0)]], [[(1, 1, 1)]]], horizon=2)
    rule = solve_utility(mdp, u.mean()).policy.draw()
    for question, message in [
        ((2, 1, 0.0), "step must be"),
        ((0, 2, 0.0), "state must be"),
        ((0, 1, 0.0), "cannot be reached"),
        ((0, 0, np.nan), "finite"),
    ]:
        with pytest.raises(InputError, match=message):
            rule.action(*question)
