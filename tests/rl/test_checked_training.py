import numpy as np
import pytest

import ratiorl as rr
from ratiorl.rl.exact.training import ShortOfOptimum

ONE_STATE = rr.CAMDP([[[1.0], [1.0]]], reward=[[1.0, 6.0]], cost=[[1.0, 2.0]])


def test_a_policy_that_ends_at_a_third_of_the_optimum_says_so():
    with pytest.warns(ShortOfOptimum, match="ratio is 1, and the best is 3"):
        run = rr.train(rr.CARVI(step=0), ONE_STATE, 1000)
    assert (run.ratio, run.optimum, run.gap) == (1, 3, 2)
    assert repr(run) == "Training of 1,000 steps: ratio 1 of a best 3"


@pytest.mark.filterwarnings("error")
def test_a_good_policy_has_no_gap_and_a_problem_with_no_best_ratio_has_none():
    assert rr.train(rr.CARVI(), ONE_STATE, 5000).gap == 0
    free = rr.CAMDP(np.ones((1, 2, 1)), reward=[[-1.0, 1.0]], cost=[[0.0, 1.0]])
    assert rr.train(rr.CARVI(), free, 1000).gap is None
