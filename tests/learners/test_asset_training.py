"""The asset model's training, against answers found another way."""

from dataclasses import replace

import numpy as np
import pytest

import ratiorl as rr
from ratiorl.learners.asset.evidence import Evidence, Posterior, Sums
from ratiorl.learners.asset.sweeps import States, Transitions, chance_toward
from ratiorl.learners.asset.training import learn_advantage, learn_edge

LEARNERS = [rr.CARVI(), rr.CAAC()]


def noisy(prior=0.0, features=3, codes=2):
    """A posterior, and the design and targets of the same regression, by sample."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(features, 200, 8))
    x[1] += 0.7 * x[0]
    regimes = np.column_stack([np.ones(200), rng.choice([-1, 1], (200, codes - 1))])
    edge = 0.05 * x[0] * regimes[:, 1:2] - 0.03 * x[2] + 0.3 * rng.normal(size=(200, 8))
    other = 0.1 * rng.normal(size=edge.shape)
    reward, cost = np.array([6 + edge, 6 - edge]), np.array([5 + other, 5 - other])
    sums = Sums.of(x, reward, cost, np.ones(edge.shape, bool))
    evidence = Evidence(sums, regimes, np.ones(200), np.arange(200) // 7, 1.0)
    mean, deviation = (np.full((codes, features), value) for value in (prior, 0.02))
    design = np.einsum("pj,kpi->pijk", regimes, x).reshape(1600, -1)
    return Posterior(evidence, mean, deviation), design, (edge - 1.2 * other).ravel()


@pytest.mark.parametrize(
    "shape", [{}, {"prior": 0.02}, {"features": 60, "codes": 10}], ids=["few", "prior", "many"]
)
def test_the_edge_settles_at_the_ridge_regression(shape):
    posterior, design, targets = noisy(**shape)
    precision = design.T @ design + np.eye(design.shape[1]) / 0.02**2
    ridge = np.linalg.solve(precision, design.T @ targets + shape.get("prior", 0) / 0.02**2)
    assert posterior.ridge.ravel() == pytest.approx(ridge, abs=1e-6)
    for learner in LEARNERS:
        assert learn_edge(learner, posterior, 200).ravel() == pytest.approx(ridge, abs=1e-7)


@pytest.mark.parametrize(("features", "codes", "within"), [(3, 2, 1e-6), (60, 10, 0.2)])
def test_the_errors_are_the_sandwich_over_blocks_and_the_prior(features, codes, within):
    posterior, design, targets = noisy(features=features, codes=codes)
    prior = np.eye(design.shape[1]) / 0.02**2
    bread = np.linalg.inv(design.T @ design + prior)
    left = design * (targets - design @ posterior.ridge.ravel())[:, None]
    blocks = np.add.reduceat(left, np.arange(0, 1600, 7 * 8)) * 1.06 * (1 + 2.5 / 28)
    errors = np.sqrt(np.diag(bread @ (blocks.T @ blocks + prior) @ bread))
    found = np.sqrt(np.einsum("fcc->cf", posterior.covariance)).ravel()
    assert found == pytest.approx(errors, rel=within)


def test_swapping_the_actions_outcomes_reverses_the_edge():
    posterior = noisy()[0]
    sums = posterior.evidence.sums.swapped(np.ones(200, bool))
    swapped = replace(posterior, evidence=replace(posterior.evidence, sums=sums))
    for learner in LEARNERS:
        assert learn_edge(learner, swapped, None) == pytest.approx(
            -learn_edge(learner, posterior, None)
        )


def chain(counts, edge, switching):
    """Transitions between numbered levels, each with a feature of its own."""
    counts, edge, switching = map(np.array, (counts, edge, switching))
    pairs = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(counts))
    now, then = (States(np.eye(len(edge))[:, k], edge[k], switching[k]) for k in pairs)
    return Transitions(now, then, 6.0, 5.0)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_lasting_edge_is_worth_the_fee_that_it_saves_and_a_passing_one_only_itself(learner):
    def worth(counts):
        return learn_advantage(learner, chain(counts, [0.01, -0.01], [0.03, 0.03]), 300).weights

    assert worth([[1, 1], [1, 1]]) == pytest.approx([0.01, -0.01], abs=1e-4)
    assert worth([[1, 0], [0, 1]]) == pytest.approx([0.04, -0.04], rel=0.03)
    # Inside the band, D = 0.01 + (3/4 − 1/4) D.
    assert worth([[3, 1], [1, 3]]) == pytest.approx([0.02, -0.02], rel=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_with_a_feature_for_each_state_both_reach_the_exact_best_ratio(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 3, (6, 6)) + 8 * np.eye(6, dtype=int)
    counts += counts.T  # The samples then have the chain's own stationary distribution.
    edge, switching = rng.normal(0, 0.3, 6), rng.uniform(0.1, 0.8, 6)
    transition, (reward, cost) = np.zeros((6, 2, 2, 6, 2)), np.zeros((2, 6, 2, 2))
    for held, action in np.ndindex(2, 2):
        transition[:, held, action, :, action] = counts / counts.sum(axis=1, keepdims=True)
        reward[:, held, action] = 6 + (edge, -edge)[action]
        cost[:, held, action] = 5 + 2 * switching * 5 / 6 * (held != action)
    mdp = rr.CAMDP(transition.reshape(12, 2, 12), reward.reshape(12, 2), cost.reshape(12, 2))
    best = rr.solve(mdp)
    carvi, caac = (learn_advantage(x, chain(counts, edge, switching), 400) for x in LEARNERS)

    assert carvi.ratio == pytest.approx(best.ratio, abs=1e-6)
    fee = (carvi.ratio * 5 / 6 * switching)[:, None] * [1, -1]
    assert ((carvi.weights[:, None] + fee > 0).ravel() == (best.policy[:, 0] == 1)).all()
    toward = chance_toward(caac.weights, switching).T.ravel()  # It keeps some entropy.
    reached = rr.evaluate(mdp, np.column_stack([toward, 1 - toward])).ratio
    assert 0.9 * (best.ratio - 1.2) < reached - 1.2 <= best.ratio - 1.2 + 1e-9


def test_a_learners_own_steps_set_its_pace():
    moves = chain([[3, 1], [1, 3]], [0.01, -0.01], [0.03, 0.03])
    assert not learn_advantage(rr.CARVI(step=0), moves, 20).weights.any()
    assert not learn_edge(rr.CARVI(step=0), noisy()[0], 20).any()
    slow, usual = (learn_advantage(x, moves, 6) for x in (rr.CAAC(actor_step=0.01), rr.CAAC()))
    assert slow.progress[0] == 0 <= slow.progress[-1] < 0.2 < 0.9 < usual.progress[-1]


def test_without_its_critics_caac_sees_only_one_period():
    moves = chain([[1, 0], [0, 1]], [0.01, -0.01], [0.03, 0.03])
    found = learn_advantage(rr.CAAC(critic_step=0), moves, None)
    assert found.weights == pytest.approx([0.01, -0.01])
