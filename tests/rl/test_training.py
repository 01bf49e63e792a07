import msgspec
import numpy as np
import pytest

import ratiorl as rr
from ratiorl.rl.agents import DivergenceError, Task
from ratiorl.rl.carvi import LinearCARVI
from ratiorl.rl.experiments.synthetic import problems
from ratiorl.rl.schedules import Decay
from tests.camdps import BEST_RATIOS, holding_camdp, random_camdp, share_of_optimum

both_learners = pytest.mark.parametrize("learner", [rr.CARVI(), rr.CAAC()], ids=["CARVI", "CAAC"])
both_forms = pytest.mark.parametrize("synchronous", [False, True])


@pytest.mark.parametrize(("case", "scale"), list(enumerate([1, 1e-4] * 4)))
@pytest.mark.parametrize(
    ("learner", "steps", "seeds", "least"),
    [(rr.CARVI(), 200_000, 5, 0.99), (rr.CAAC(), 1_000_000, 2, 0.98)],
    ids=["CARVI", "CAAC"],
)
def test_defaults_come_near_the_optimum_at_any_scale(learner, steps, seeds, least, case, scale):
    given = list(problems())[case].mdp
    mdp = rr.CAMDP(given.transition, given.reward * scale, given.cost * scale)
    ratios = [rr.train(learner, mdp, steps, seed).ratio for seed in range(seeds)]
    assert np.mean(ratios) >= least * BEST_RATIOS[case]


@both_learners
@both_forms
def test_the_units_of_reward_and_of_cost_do_not_change_the_policy(learner, synchronous):
    mdp = random_camdp(1)
    rescaled = rr.CAMDP(mdp.transition, mdp.reward * 2.0**20, mdp.cost * 2.0**-30)
    one, other = (rr.train(learner, m, 2000, synchronous=synchronous) for m in (mdp, rescaled))
    np.testing.assert_allclose(one.curve.policies, other.curve.policies)
    np.testing.assert_allclose(one.curve.ratio * 2.0**50, other.curve.ratio)


@both_learners
def test_sweeps_solve_the_papers_problems(learner):
    for problem, best in zip(problems(), BEST_RATIOS, strict=True):
        result = rr.train(learner, problem.mdp, 20_000, synchronous=True)
        assert rr.evaluate(problem.mdp, result.policy).ratio >= 0.99 * best
        assert result.curve.ratio[-1] == pytest.approx(best, rel=0.05)


@both_learners
@pytest.mark.parametrize("stay", [0.5, 0.95])
def test_sweeps_find_tiny_advantages_where_holding_has_many_recurrent_classes(learner, stay):
    gains = []
    for seed in range(10):
        mdp = holding_camdp(seed, stay=stay)
        policy = rr.train(learner, mdp, 1000, seed, synchronous=True).policy
        fixed = rr.evaluate(mdp, np.zeros(mdp.n_states)).ratio
        gains.append([rr.evaluate(mdp, policy).ratio - fixed, rr.solve(mdp).ratio - fixed])
    learned, best = np.sum(gains, axis=0)
    assert learned >= 0.98 * best > 0


@both_learners
@both_forms
def test_negative_rewards_and_some_free_steps_are_learned(learner, synchronous):
    given = random_camdp(2)
    mdp = rr.CAMDP(given.transition, given.reward - 3, given.cost * [[0], [1], [1], [1]])
    policy = rr.train(learner, mdp, 5000 if synchronous else 300_000, 0, synchronous).policy
    assert share_of_optimum(mdp, policy) == pytest.approx(1, abs=0.02)


def test_carvi_copes_with_a_first_state_that_is_never_seen_again():
    transition = np.zeros((3, 2, 3))
    transition[:, 0, 1] = transition[:, 1, 2] = 1
    mdp = rr.CAMDP(transition, [[0, 0], [2, 1], [1, 9]], [[1, 1], [1, 1], [1, 3]])
    result = rr.train(rr.CARVI(), rr.CAMDPEnv(mdp, start=0), 30_000)
    assert result.curve.estimate[-1] == pytest.approx(3, rel=0.02)


@both_learners
@both_forms
def test_the_seed_alone_decides_the_result(learner, synchronous):
    def last(seed, checkpoints):
        mdp = random_camdp(0)
        return rr.train(learner, mdp, 999, seed, synchronous, checkpoints).curve.estimate[-1]

    assert last(1, 1) == last(1, 37) != last(2, 1)


def test_the_curve_holds_what_was_earned_between_checkpoints():
    mdp = rr.CAMDP([[[0, 1]], [[1, 0]]], [[3], [1]], [[1], [4]])
    result = rr.train(rr.CARVI(), mdp, 8, checkpoints=4)
    assert result.curve.steps.tolist() == [2, 4, 6, 8]
    np.testing.assert_allclose(result.curve.ratio, 4 / 5)
    assert result.curve.policies.shape == (4, 2, 1)


@pytest.mark.parametrize("kind", [rr.CARVI, rr.CAAC])
def test_linear_features_that_span_the_states_reach_the_optimum(kind):
    mdp = random_camdp(3)
    features = 1000 * (np.eye(4) + 0.3 * np.random.default_rng(0).normal(size=(4, 4)))
    policy = rr.train(kind(features=features.__getitem__), mdp, 300_000).policy
    assert share_of_optimum(mdp, policy) >= 0.99


@pytest.mark.filterwarnings("ignore::ratiorl.rl.exact.training.ShortOfOptimum")
def test_caac_projects_its_actor_onto_the_box():
    policy = rr.train(rr.CAAC(bound=0.5), random_camdp(0), 100_000).policy
    assert 0.9 < np.log(policy.max(axis=1) / policy.min(axis=1)).max() <= 1 + 1e-12


@both_forms
@pytest.mark.parametrize("features", [None, np.eye(4).__getitem__])
def test_default_steps_meet_assumption_2(features, synchronous):
    task = Task(4, 3, 0, 10, synchronous and not features)
    for learner, fast, slow in (
        (rr.CARVI(features=features), "step", "ratio_step"),
        (rr.CAAC(features=features), "critic_step", "actor_step"),
    ):
        memory = learner.start(task, np.random.default_rng(0)).memory[0]
        assert 0.5 < memory[fast]["power"] < memory[slow]["power"] <= 1


@both_forms
@pytest.mark.parametrize("learner", [rr.CARVI(step=5.0), rr.CAAC(critic_step=5.0)])
def test_diverging_values_say_what_to_change(learner, synchronous):
    with pytest.raises(DivergenceError, match=r"diverged.*Lower"):
        rr.train(learner, random_camdp(0), 20_000, synchronous=synchronous)


@pytest.mark.parametrize(
    "learner", [rr.CARVI(Decay(1, 5, 0.8), 0.01), rr.CAAC(), LinearCARVI(), rr.DeepCARVI()]
)
def test_learners_survive_json(learner):
    assert msgspec.json.decode(msgspec.json.encode(learner), type=type(learner)) == learner


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda mdp: rr.train(rr.CARVI, mdp), "needs a learner"),
        (lambda mdp: rr.train(rr.CARVI(), mdp.reward), "CAMDP or a Gymnasium"),
        (lambda mdp: rr.train(rr.CARVI(), mdp, steps=0), "steps must"),
        (lambda mdp: rr.train(rr.CARVI(), mdp, seed=-1), "seed must"),
        (lambda mdp: rr.train(rr.CARVI(reference_state=4), mdp), "reference_state=4"),
        (lambda mdp: rr.train(rr.CAAC.paper(), mdp, synchronous=True), "tabular"),
        (lambda mdp: rr.train(rr.CARVI(features=lambda s: [1] * s), mdp), "rectangular"),
        (lambda mdp: rr.train(rr.CARVI(features=lambda s: []), mdp), "at least one"),
        (lambda mdp: rr.CARVI(epsilon=2), "epsilon must"),
        (lambda mdp: rr.CAAC(actor_step=np.nan), "actor_step must"),
        (lambda mdp: rr.CAAC(features=np.eye(4)), "must be a function"),
        (lambda mdp: Decay(1, power=0.5), "above 0.5"),
    ],
)
def test_bad_settings_are_refused_by_name(call, message):
    with pytest.raises(rr.InputError, match=message):
        call(random_camdp(0))
