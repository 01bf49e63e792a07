import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import ratiorl as rr
from ratiorl.rl.rules import successor
from tests.camdps import holding_camdp, random_camdp

HALVES, ONES = np.full((2, 2, 2), 0.5), np.ones((2, 2))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((HALVES, ONES, np.ones((2, 3))), "one shape"),
        ((np.ones((2, 2)), ONES, ONES), r"transition has shape \(2, 2\)"),
        ((HALVES * [1, 0.8], ONES, ONES), r"transition\[0, 0\].*sums to 0.9"),
        ((HALVES * [3, -1], ONES, ONES), "least is -0.5"),
        ((HALVES, [[1, 1], [np.nan, 1]], ONES), r"reward\[1, 0\] is nan"),
        ((HALVES, ONES, [[1, -2], [1, 1]]), r"cost\[0, 1\] is -2"),
        ((HALVES, ONES, 0 * ONES), "Every cost is zero"),
        ((HALVES, [[1, 1], [1]], ONES), "rectangular"),
        ((sparse.csr_array(np.full((4, 2), np.nan)), ONES, ONES), "sums to nan"),
    ],
)
def test_bad_arrays_are_refused_by_name(arrays, message):
    with pytest.raises(rr.InputError, match=message):
        rr.CAMDP(*arrays)


def test_sparse_and_dense_transitions_give_the_same_process():
    mdp = holding_camdp(0)
    flat = mdp.transition.reshape(-1, mdp.n_states)
    for form in (sparse.csc_matrix(flat), sparse.coo_array(mdp.transition)):
        np.testing.assert_allclose(rr.CAMDP(form, mdp.reward, mdp.cost).transition, mdp.transition)


def test_later_edits_to_the_inputs_do_not_reach_it():
    reward = ONES.copy()
    mdp = rr.CAMDP(HALVES, reward, ONES)
    reward[0, 0] = 7
    assert mdp.reward[0, 0] == 1


@pytest.mark.parametrize("mdp", [random_camdp(0, 7, 2), holding_camdp(0, 3, 2)])
def test_evenly_spread_draws_give_the_transition_probabilities(mdp):
    draws = (np.arange(1000) + 0.5) / 1000
    for pair, row in enumerate(mdp.transition.reshape(-1, mdp.n_states)):
        states = [successor(mdp.sampler[0], pair, draw) for draw in draws]
        np.testing.assert_allclose(np.bincount(states, minlength=len(row)) / 1000, row, atol=1e-3)


def test_only_states_that_move_alike_share_their_samples():
    assert holding_camdp(0, 2, 3).sampler[1].tolist() == [False, True, True] * 2
    assert not random_camdp(0).sampler[1].any()


def test_the_learners_and_solver_import_no_slow_library():
    code = (
        "import sys, ratiorl as rr; rr.train, rr.CARVI, rr.CAAC, rr.solve, rr.DeepCARVI;"
        "assert not {'scipy.sparse', 'pandas', 'gymnasium', 'jax'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
