import numpy as np
import pytest

import ratiorl as rr
from ratiorl.rl.exact import chains, sparse_chains
from ratiorl.rl.exact.evaluation import UndefinedRatio
from tests.camdps import chain, long_run_means

# State 0 falls into state 1 a quarter of the time, and otherwise into state 2.
FORK = rr.CAMDP([[[0, 0.25, 0.75]], [[0, 1, 0]], [[0, 0, 1]]], [[9], [4], [2]], [[9], [1], [2]])


def test_the_start_weighs_the_recurrent_classes():
    assert rr.evaluate(FORK, [0, 0, 0], start=1).ratio == 4
    assert rr.evaluate(FORK, [0, 0, 0], start=[0, 0.5, 0.5]).ratio == pytest.approx(3 / 1.5)
    uniform = rr.evaluate(FORK, np.ones((3, 1)))
    assert uniform.ratio == pytest.approx(8.5 / 4.75)
    np.testing.assert_allclose(uniform.ratio_by_state, [2.5 / 1.75, 4, 1])


@pytest.mark.parametrize("method", ["dense", "iterative", "sparse"])
def test_every_method_solves_the_poisson_equation_of_any_chain(method, monkeypatch):
    if method != "dense":
        monkeypatch.setattr(chains, "MOST_DENSE_STATES", 0)
    if method == "sparse":
        monkeypatch.setattr(sparse_chains, "iterate", lambda *_: None)
    rng = np.random.default_rng(0)
    for _ in range(40):
        n = rng.integers(1, 40)
        mdp = rr.CAMDP(np.eye(n)[rng.integers(n, size=(n, 2))], *rng.uniform(0.1, 1, (2, n, 2)))
        first = np.where(rng.random(n) < rng.random(), rng.uniform(0.1, 0.9, n), 1)
        policy = np.c_[first, 1 - first]
        gain, bias, _ = chains.chain_values(mdp, policy)
        np.testing.assert_allclose(gain, long_run_means(mdp, policy), atol=1e-9)
        payoffs = [(policy * mdp.reward).sum(axis=1), (policy * mdp.cost).sum(axis=1)]
        np.testing.assert_allclose(gain + bias, payoffs + bias @ chain(mdp, policy).T, atol=1e-8)


@pytest.mark.parametrize("half", [1, 200])
def test_tiny_chances_of_switching_count_in_full(half):
    cycle = np.roll(np.eye(half), 1, axis=1)
    transition = np.kron(np.eye(2), cycle)
    transition[0, half], transition[half, 0] = 3e-30, 1e-30
    reward = np.repeat([[1.0], [5.0]], half, axis=0)
    mdp = rr.CAMDP(transition[:, None], reward, np.ones_like(reward))
    assert rr.evaluate(mdp, np.zeros(2 * half), start=0).ratio == pytest.approx(4)


def test_a_policy_that_pays_nothing_has_no_ratio():
    mdp = rr.CAMDP(np.ones((1, 2, 1)), [[1, 1]], [[0, 1]])
    with pytest.raises(UndefinedRatio, match="cost is zero"):
        rr.evaluate(mdp, [0])


@pytest.mark.parametrize("policy", [[0, 0, 1], [0, 0, 0.5], [0, 0], np.full((3, 1), 0.9)])
def test_a_bad_policy_is_refused(policy):
    with pytest.raises(rr.InputError, match="policy must"):
        rr.evaluate(FORK, policy)


@pytest.mark.parametrize("start", [3, -1, [1, 1, 1], [1, 0]])
def test_a_bad_start_is_refused(start):
    with pytest.raises(rr.InputError, match="start must"):
        rr.evaluate(FORK, [0, 0, 0], start)
