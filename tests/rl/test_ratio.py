import numpy as np
import pytest

import ratiorl as rr
from benchmarks.solver import linear_program, sparse_problem
from ratiorl.rl.exact.evaluation import UndefinedRatio
from ratiorl.rl.experiments.synthetic import problems
from tests.camdps import BEST_RATIOS, deterministic_policies, holding_camdp, long_run_means


def test_it_matches_the_reference_optima():
    for problem, best in zip(problems(), BEST_RATIOS, strict=True):
        solution = rr.solve(problem.mdp)
        assert solution.ratio == pytest.approx(best, abs=1e-8)
        assert rr.evaluate(problem.mdp, solution.policy).ratio == pytest.approx(best, abs=1e-8)


def test_it_agrees_with_enumeration_on_chains_of_every_structure():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(150):
        one, other = np.eye(4)[rng.integers(4, size=(2, 4, 2))]
        transition = np.where(rng.random((4, 2, 1)) < 0.7, one, 0.3 * one + 0.7 * other)
        mdp = rr.CAMDP(transition, rng.integers(-3, 4, (4, 2)), rng.choice([0, 1, 1, 2, 3], (4, 2)))
        means = np.array([long_run_means(mdp, policy) for policy in deterministic_policies(mdp)])
        if means[:, 1].min() < 1e-9:
            outcomes.add("free")
            with pytest.raises(UndefinedRatio, match="mean cost is zero"):
                rr.solve(mdp)
            continue
        start = rng.dirichlet(np.ones(4))
        assert rr.solve(mdp, start).ratio == pytest.approx(np.divide(*(means @ start).T).max())
        best = (means[:, 0] / means[:, 1]).max(axis=0)
        if np.ptp(best) > 1e-9:
            outcomes.add("depends")
            with pytest.raises(UndefinedRatio, match="depends on the start state"):
                rr.solve(mdp)
        else:
            outcomes.add("solved")
            solution = rr.solve(mdp)
            assert solution.ratio == pytest.approx(best[0])
            np.testing.assert_allclose(
                np.divide(*long_run_means(mdp, solution.policy)), best, atol=1e-9
            )
    assert outcomes == {"free", "depends", "solved"}


@pytest.mark.parametrize("n", [3, 1000])
def test_a_periodic_ring_is_solved(n):
    transition = np.roll(np.eye(n), 1, axis=1)[:, None].repeat(2, axis=1)
    reward, cost = np.ones((n, 2)), np.tile([1.0, 2.0], (n, 1))
    reward[0, 1] = n + 3
    assert rr.solve(rr.CAMDP(transition, reward, cost)).ratio == pytest.approx(2)


@pytest.mark.parametrize("seed", range(3))
def test_it_matches_the_linear_program_where_holding_has_many_recurrent_classes(seed):
    mdp = holding_camdp(seed)
    best = linear_program(mdp.transition.reshape(-1, mdp.n_states), mdp.reward, mdp.cost)
    assert rr.solve(mdp).ratio == pytest.approx(best, rel=1e-8)


def test_it_matches_the_linear_program_on_a_large_sparse_problem():
    problem = sparse_problem(310)
    assert rr.solve(rr.CAMDP(*problem)).ratio == pytest.approx(linear_program(*problem), rel=1e-7)


def test_a_long_queue_whose_policies_hardly_mix_is_solved():
    states, actions = np.indices((500, 10))
    serve = 0.1 + 0.08 * actions
    shorter, longer = (np.eye(500)[np.clip(states + move, 0, 499)] for move in (-1, 1))
    transition = serve[..., None] * shorter + (1 - serve[..., None]) * longer
    mdp = rr.CAMDP(transition, np.ones((500, 10)), 1 + 0.01 * states + 0.1 * actions**2)
    best = linear_program(transition.reshape(-1, 500), mdp.reward, mdp.cost)
    assert rr.solve(mdp).ratio == pytest.approx(best, rel=1e-6)


def test_a_problem_beyond_floating_point_is_refused_not_guessed():
    transition = np.array([[1, 1e-20], [1e-20, 1]])[:, None].repeat(2, axis=1)
    with pytest.raises(rr.RatioRLError, match="Rounding hides"):
        rr.solve(rr.CAMDP(transition, [[1, 2], [7, 9]], [[1, 1], [1, 2]]))
