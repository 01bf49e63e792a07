"""The paper's lemmas as properties of random CAMDPs, against answers found by brute force."""

import numpy as np
import pytest
from scipy.optimize import brentq

import ratiorl as rr
from ratiorl.rl.agents import Task
from ratiorl.rl.exact.chains import chain_values
from ratiorl.rl.policies import softmax
from ratiorl.rl.rules import actor_signal, critic_td_error
from ratiorl.rl.schedules import Decay
from tests.camdps import chain, deterministic_policies, limit, long_run_means, random_camdp

pytestmark = pytest.mark.parametrize("seed", range(5))


def all_means(mdp):
    """J_r and J_c of every deterministic policy."""
    return np.array([long_run_means(mdp, p)[:, 0] for p in deterministic_policies(mdp)]).T


def auxiliary(mdp, ratio):
    """The optimum of the MDP with reward r − ρc, which is a CAMDP whose cost is constant."""
    return rr.solve(rr.CAMDP(mdp.transition, mdp.reward - ratio * mdp.cost, np.ones_like(mdp.cost)))


def finite_differences(function, theta):
    steps = 1e-5 * np.eye(theta.size).reshape(-1, *theta.shape)
    slopes = np.array([(function(theta + step) - function(theta - step)) / 2e-5 for step in steps])
    return slopes.reshape(theta.shape + slopes.shape[1:])


def expected_actor_step(mdp, policy, values):
    """E[ψ ∇ log π] under the stationary distribution, for critics' values [2, s]."""
    means = long_run_means(mdp, policy)[:, 0]
    errors = [
        critic_td_error(payoff, mean, mdp.transition @ value, value[:, None])
        for payoff, mean, value in zip((mdp.reward, mdp.cost), means, values, strict=True)
    ]
    weighted = limit(mdp, policy)[0][:, None] * policy * actor_signal(*errors, *means)
    return weighted - policy * weighted.sum(axis=1, keepdims=True)


def actor_and_features(seed):
    rng = np.random.default_rng(seed)
    theta, features = rng.normal(size=(4, 3)), rng.normal(size=(4, 2))
    features = np.linalg.qr(features - features.mean(axis=0)).Q
    assert np.linalg.matrix_rank(np.c_[features, np.ones(4)]) == 3  # Assumption 4
    return theta, features


def critic_fixed_point(mdp, policy, features):
    """ν for reward and cost [k, 2], from the equations of Lemma 7."""
    weighted = features.T * limit(mdp, policy)[0]
    payoffs = np.array([(policy * mdp.reward).sum(axis=1), (policy * mdp.cost).sum(axis=1)])
    excess = (payoffs - long_run_means(mdp, policy)).T
    return np.linalg.solve(weighted @ (features - chain(mdp, policy) @ features), weighted @ excess)


def test_lemma_1_the_auxiliary_optimum_at_the_best_ratio_is_optimal(seed):
    mdp = random_camdp(seed)
    best = np.divide(*all_means(mdp)).max()
    assert rr.evaluate(mdp, auxiliary(mdp, best).policy).ratio == pytest.approx(best, rel=1e-10)


def test_lemma_2_the_bilevel_program_gives_the_best_ratio_and_policy(seed):
    mdp = random_camdp(seed)
    root = brentq(lambda ratio: auxiliary(mdp, ratio).ratio, 0, 10)
    assert root == pytest.approx(np.divide(*all_means(mdp)).max(), rel=1e-9)
    np.testing.assert_array_equal(auxiliary(mdp, root).policy, rr.solve(mdp).policy)


def test_lemma_3_the_auxiliary_gain_has_the_sign_of_the_ratios_error(seed):
    mdp = random_camdp(seed)
    best = np.divide(*all_means(mdp)).max()
    assert auxiliary(mdp, best).ratio == pytest.approx(0, abs=1e-10)
    for gap in (1e-6, 0.1, 5):
        assert auxiliary(mdp, best + gap).ratio < 0 < auxiliary(mdp, best - gap).ratio


def test_lemma_4_the_reference_value_is_decreasing_and_piecewise_linear_in_the_ratio(seed):
    mdp, ratios, learned = random_camdp(seed), np.linspace(0, 4, 9), []
    draws = np.random.default_rng(seed).permuted((np.arange(50_000) + 0.5) / 50_000)
    for ratio in ratios:
        learner = rr.CARVI(Decay(1, 2), ratio_step=0, reference_state=0)
        agent = learner.start(Task(4, 3, 0, 1, synchronous=True), np.random.default_rng(0))
        agent.sweep(mdp, draws[:1])
        agent.memory["ratio"] = ratio
        agent.sweep(mdp, draws)
        learned.append(agent.q[0].max())
    rewards, costs = all_means(mdp)
    np.testing.assert_allclose(learned, (rewards - ratios[:, None] * costs).max(axis=1), atol=0.02)
    assert (np.diff(learned) < 0).all()


def test_equation_7_matches_finite_differences(seed):
    mdp, (theta, _) = random_camdp(seed), actor_and_features(seed)
    policy = softmax(theta)
    np.testing.assert_allclose(
        expected_actor_step(mdp, policy, chain_values(mdp, policy).bias),
        finite_differences(lambda t: rr.evaluate(mdp, softmax(t)).ratio, theta),
        atol=1e-8,
    )


def test_lemma_7_the_critics_converge_to_the_td_fixed_point(seed):
    mdp, (theta, features) = random_camdp(seed), actor_and_features(seed)
    learner = rr.CAAC(0, Decay(0.1, 100), Decay(1, 1), features=features.__getitem__)
    rng = np.random.default_rng(seed)
    agent = learner.start(Task(4, 3, 0, 1), rng)
    agent.theta[:] = theta
    agent.walk(mdp, 0, rng.random((1_000_000, 2)))
    means = agent.memory[["mean_reward", "mean_cost"]][0].tolist()
    np.testing.assert_allclose(means, long_run_means(mdp, softmax(theta))[:, 0], atol=0.005)
    expected = critic_fixed_point(mdp, softmax(theta), features)
    np.testing.assert_allclose(agent.critic, expected, atol=0.02)


def test_lemma_8_gives_the_bias_of_the_gradient_under_linear_critics(seed):
    mdp, (theta, features) = random_camdp(seed), actor_and_features(seed)
    policy, stationary = softmax(theta), limit(mdp, softmax(theta))[0]

    def backed_up_less_predicted(parameters):  # Σ d(s) [V̄(s) − φ(s)·ν], with d held still
        policy = softmax(parameters)
        values = (features @ critic_fixed_point(mdp, policy, features)).T
        payoffs = np.array([(policy * mdp.reward).sum(axis=1), (policy * mdp.cost).sum(axis=1)])
        backed_up = payoffs - long_run_means(mdp, policy) + values @ chain(mdp, policy).T
        return (backed_up - values) @ stationary

    reward, cost = long_run_means(mdp, policy)[:, 0]
    errors = finite_differences(backed_up_less_predicted, theta)
    bias = reward / cost * (errors[..., 0] / reward - errors[..., 1] / cost)
    gradient = finite_differences(lambda t: rr.evaluate(mdp, softmax(t)).ratio, theta)
    values = (features @ critic_fixed_point(mdp, policy, features)).T
    assert np.abs(bias).max() > 1e-5
    np.testing.assert_allclose(expected_actor_step(mdp, policy, values), gradient + bias, atol=1e-8)
