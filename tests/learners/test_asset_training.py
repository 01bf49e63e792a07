import numpy as np
import pytest

import ratiorl as rr
from ratiorl.learners.asset.training import Lesson, Log, learn_lean

LEARNERS = [rr.CARVI(), rr.CAAC()]


def lesson_of(features, reward, cost, context=None, spread=1e3, prior=0.0):
    seen = np.ones(features.shape[1:], bool)
    context = np.ones((len(seen), 1)) if context is None else context
    shape = (context.shape[1], len(features))
    log = Log.of(features, reward, cost, seen)
    return Lesson(
        log, context, np.ones(len(seen)), 1.0, np.full(shape, prior), np.full(shape, spread)
    )


def noisy(seed=0, **prior):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(3, 200, 8))
    features[1] += 0.7 * features[0]
    context = np.column_stack([np.ones(200), rng.choice([-1, 1], 200)])
    edge = (
        0.05 * features[0] * context[:, 1:] - 0.03 * features[2] + 0.3 * rng.normal(size=(200, 8))
    )
    other = 0.1 * rng.normal(size=edge.shape)
    reward, cost = np.array([6 + edge, 6 - edge]), np.array([5 + other, 5 - other])
    design = np.einsum("pj,kpi->pijk", context, features).reshape(-1, 6)
    return lesson_of(features, reward, cost, context, **prior), design, edge.ravel(), other.ravel()


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("prior", [0.0, 0.02])
def test_the_updates_settle_at_the_ridge_regression_of_the_advantage(learner, prior):
    lesson, design, reward_edge, cost_edge = noisy(spread=0.02, prior=prior)
    lean = learn_lean(learner, lesson, 200)
    rows = np.vstack([design, np.eye(6) / 0.02])
    targets = np.r_[reward_edge - lean.ratio * cost_edge, np.full(6, prior / 0.02)]
    ridge = np.linalg.lstsq(rows, targets, rcond=None)[0].reshape(2, 3)
    # CAAC weighs each sample by its policy's variance, which is not quite constant.
    assert lean.weights == pytest.approx(ridge, abs=1e-7 if learner == rr.CARVI() else 3e-4)
    assert lesson.exact(lean.ratio) == pytest.approx(ridge, abs=1e-7)
    assert lean.progress[0] == 0 and lean.progress[-1] > 0.999


def test_with_a_feature_for_each_state_carvi_finds_the_exact_best_ratio_and_policy():
    rng = np.random.default_rng(3)
    reward, cost = rng.uniform(0.5, 2, (2, 2, 6))
    best = rr.solve(rr.CAMDP(np.full((6, 2, 6), 1 / 6), reward.T, cost.T))
    lesson = lesson_of(np.eye(6)[:, None], reward[:, None], cost[:, None])
    carvi, caac = (learn_lean(learner, lesson, 300) for learner in LEARNERS)
    assert carvi.ratio == pytest.approx(best.ratio, abs=1e-5)
    assert ((carvi.weights[0] > 0) == (best.policy[:, 0] == 1)).all()
    # CAAC keeps some entropy, and its ratio is that of its own policy.
    toward = 1 / (1 + np.exp(-4 * caac.weights[0]))
    policy = np.array([toward, 1 - toward])
    assert caac.ratio == pytest.approx((policy * reward).sum() / (policy * cost).sum(), abs=1e-5)
    assert reward.sum() / cost.sum() < caac.ratio < best.ratio


def test_a_learners_own_steps_set_its_pace():
    lesson = noisy(spread=0.02)[0]
    assert not learn_lean(rr.CARVI(step=0), lesson).weights.any()
    slow, usual = (learn_lean(each, lesson, 3) for each in (rr.CAAC(actor_step=1e-5), rr.CAAC()))
    assert 0 < slow.progress[-1] < 0.2 < 0.9 < usual.progress[-1]


@pytest.mark.parametrize("learner", LEARNERS)
def test_swapping_the_actions_outcomes_reverses_what_is_learned(learner):
    lesson = noisy(spread=0.02)[0]
    swapped = Lesson(lesson.log.swapped(np.ones(200, bool)), *list(vars(lesson).values())[1:6])
    assert learn_lean(learner, swapped).weights == pytest.approx(
        -learn_lean(learner, lesson).weights
    )
