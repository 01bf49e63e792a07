from functools import cache

import numpy as np
import pytest

from ratiorl.utility import Infeasible, solve_utility, utilities
from tests.utility.oracles import Case

SEEDS = range(48)


@cache
def solved(seed):
    case = Case(seed)
    try:
        return case, solve_utility(case.mdp, case.objective, case.limits)
    except Infeasible as error:
        return case, error


@pytest.fixture(scope="module")
def feasible():
    return [pair for pair in map(solved, SEEDS) if not isinstance(pair[1], Infeasible)]


def parametric_utility(case, multipliers):
    """g_λ, equation (2.6)."""
    priced = list(zip(multipliers, case.limits, strict=True))
    return lambda b: case.objective(b) + sum(m * (level - h(b)) for m, (h, level) in priced)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_optimum_matches_an_lp_over_whole_histories(seed):
    case, result = solved(seed)
    optimum = case.history_lp()
    if optimum is None:
        least = [-case.optimum(lambda b, h=h: -h(b)) for h in case.limited]
        assert result.best == pytest.approx(least, abs=1e-9)
    else:
        assert result.value == pytest.approx(optimum, abs=1e-8)
        assert result.exact and result.gap < 1e-8


@pytest.mark.filterwarnings("ignore::ratiorl.utility.SlaterWarning")
@pytest.mark.parametrize("seed", [159, 195, 375, 519, 555, 591, 843])
def test_a_steep_penalty_can_be_limited_to_its_very_least(seed):
    case, penalty = Case(seed), utilities.exponential_loss(3)
    least = -case.optimum(-penalty)
    result = solve_utility(case.mdp, case.objective, [(penalty, least)])
    assert case.expect(result.policy, penalty) == pytest.approx(least, rel=2e-11)
    assert not result.multipliers_reliable


def test_the_cases_cover_mixtures_several_binding_limits_and_infeasibility(feasible):
    assert 20 < len(feasible) < len(SEEDS)
    assert sum(len(result.policy.rules) > 1 for _, result in feasible) > 10
    assert any((result.multipliers > 0).sum() > 1 for _, result in feasible)


def test_the_reported_figures_are_those_of_the_returned_policy(feasible):
    for case, result in feasible:
        functions = [case.objective, *case.limited]
        reported = pytest.approx([result.value, *result.achieved], abs=1e-10)
        assert [case.expect(result.policy, f) for f in functions] == reported
        assert [result.distribution.expect(f) for f in functions] == reported
        assert (result.achieved <= case.levels).all()
        assert len(result.policy.rules) <= len(case.limits) + 1


def test_the_policy_and_multipliers_are_a_saddle_point(feasible):
    random = np.random.default_rng(0)
    for case, result in feasible:
        utility = parametric_utility(case, result.multipliers)
        saddle = case.expect(result.policy, utility)
        assert case.optimum(utility) <= saddle + 1e-8
        for other in random.exponential(size=(3, len(case.limits))):
            assert saddle <= case.expect(result.policy, parametric_utility(case, other)) + 1e-8


def test_only_binding_limits_have_a_price(feasible):
    for case, result in feasible:
        assert (result.multipliers >= 0).all()
        assert np.abs(result.multipliers * (case.levels - result.achieved)).max() < 1e-8


def test_every_action_taken_lies_in_the_action_set_of_theorem_3_1(feasible):
    for case, result in feasible:
        utility = parametric_utility(case, result.multipliers)
        for rule in result.policy.rules:
            for t, state, total, _ in case.histories(rule):
                if t < case.horizon:
                    values = case.action_values(utility, t, state, total)
                    assert values[rule.action(t, state, total)] >= max(values) - 1e-7
