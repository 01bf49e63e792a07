import sys

import gymnasium
import numpy as np
import pytest

import ratiorl as rr
from ratiorl.rl.agents import DivergenceError
from tests.camdps import random_camdp, share_of_optimum
from tests.signal_env import Signal, accuracy

SMALL = rr.DeepCARVI(hidden=(16,), step=3e-3, ratio_step=3e-3, batch=32)


@pytest.fixture
def jax():
    pytest.importorskip("optax")
    return pytest.importorskip("jax")


def test_without_jax_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(rr.RatioRLError, match=r'pip install "\.\[deep\]"'):
        rr.train(rr.DeepCARVI(), Signal(), 10)


def test_it_finds_the_best_policy_and_ratio_in_any_units(jax):
    env = gymnasium.wrappers.TransformReward(Signal(), lambda reward: reward * 1e-4)
    env = gymnasium.wrappers.TransformObservation(env, lambda x: 50 + x / 10, None)
    result = rr.train(SMALL, env, 8000)
    assert accuracy(lambda x: result.policy(50 + x / 10)) >= 0.95
    assert result.curve.estimate[-1] == pytest.approx(Signal.BEST_RATIO * 1e-4, rel=0.03)


def test_numbered_states_give_a_table(jax):
    mdp = random_camdp(0)
    assert share_of_optimum(mdp, rr.train(SMALL, rr.CAMDPEnv(mdp), 10_000).policy) >= 0.99


def test_runs_repeat_by_seed_and_share_one_compilation(jax):
    from ratiorl.rl.deep.updates import update

    first = rr.train(SMALL, Signal(), 500, seed=1).policy
    compilations = update._cache_size()
    same, other = (rr.train(SMALL, Signal(), *run).policy for run in ((500, 1), (700, 2)))
    assert update._cache_size() == compilations
    assert type(first.weights[0]) is np.ndarray
    np.testing.assert_array_equal(first.weights[0], same.weights[0])
    assert not np.array_equal(first.weights[0], other.weights[0])


def test_diverging_values_say_what_to_change(jax):
    with pytest.raises(DivergenceError, match="Lower step"):
        rr.train(rr.DeepCARVI(hidden=(16,), batch=32, step=10.0, ratio_step=10.0), Signal(), 3000)


def test_the_final_policy_drives_the_car_to_the_goal(jax):
    from ratiorl.rl.experiments.mountain_car import summary, trial

    row = summary(trial(rr.DeepCARVI(), seed=0, episodes=40)).loc[0]
    assert row["tests at goal, of 20"] >= 18
    # Arriving at step n costs at most n + 0.01 (500 − n).
    assert row["mean test ratio"] >= 500 / (0.99 * row["mean steps to goal"] + 5) > 2
