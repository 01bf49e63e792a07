import pytest

import ratiorl as rr

PASS_OR_BET = [[[(1.0, 0, 0)], [(0.5, 0, 3), (0.5, 0, -1)]]]


def test_a_total_that_rests_on_a_threshold_is_not_lost_to_the_cut():
    goal, limits = rr.utilities.at_least(4), [(rr.utilities.below(0), 0.05)]
    endless, long = (
        rr.solve_utility(rr.UtilityMDP(PASS_OR_BET, discount=0.8, horizon=horizon), goal, limits)
        for horizon in (None, 60)
    )
    assert endless.value == pytest.approx(long.value, abs=2e-3)
    assert endless.limits[0].achieved <= 0.05 + 1e-9
