import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import ratiorl as rr
from ratiorl.rl.agents import Agent
from ratiorl.rl.carvi import LinearCARVI
from tests.camdps import random_camdp, share_of_optimum
from tests.signal_env import Signal, accuracy


class Scripted(gymnasium.Env):
    """Starts in state 0, and answers every action with the same result."""

    observation_space, action_space = Discrete(3), Discrete(2)

    def __init__(self, *result):
        self.result = result

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return self.result


class Recorder(Agent):
    def start(self, task, rng):
        self.transitions = []
        return self

    def respond(self, observation, action, reward, cost, following, draw):
        if action >= 0:
            self.transitions.append((observation, following))
        return 0

    def estimate(self):
        return 0.0

    magnitude = policy = estimate


@pytest.mark.parametrize(
    ("terminated", "truncated", "transitions"),
    [
        (False, False, [(0, 2), (2, 2)]),
        (True, False, [(0, 0), (0, 0)]),
        (False, True, [(0, 2), (0, 2)]),
        (True, True, [(0, 0), (0, 0)]),
    ],
)
def test_termination_leads_to_the_reset_and_truncation_to_the_last_observation(
    terminated, truncated, transitions
):
    recorder = Recorder()
    rr.train(recorder, Scripted(2, 1.0, terminated, truncated, {"cost": 1}), steps=2)
    assert recorder.transitions == transitions


@pytest.mark.parametrize("learner", [rr.CARVI(), rr.CAAC()])
def test_tabular_learners_solve_a_camdp_behind_a_time_limit(learner):
    mdp = random_camdp(0)
    env = gymnasium.wrappers.TimeLimit(rr.CAMDPEnv(mdp), 7)
    assert share_of_optimum(mdp, rr.train(learner, env, 60_000).policy) >= 0.98


@pytest.mark.parametrize(
    "learner",
    [
        LinearCARVI(),
        rr.CARVI(features=lambda x: [1e3, *x * 1e3]),
        rr.CAAC(features=lambda x: [1, *x]),
    ],
)
def test_linear_learners_read_a_continuous_signal(learner):
    result = rr.train(learner, Signal(), 20_000)
    assert accuracy(result.policy) >= 0.93
    assert result.curve.estimate[-1] == pytest.approx(Signal.BEST_RATIO, rel=0.1)


def test_the_plain_linear_learner_gives_a_policy_of_plain_values():
    policy = rr.train(LinearCARVI(), Signal(), 10).policy
    assert policy.features is None
    assert policy.weights.shape == (3, 2)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Scripted(0, 1.0, False, False, {}), r'info\["cost"\]'),
        (Scripted(0, 1.0, False, False, {"cost": -1}), "cost -1"),
        (Scripted(0, np.nan, False, False, {"cost": 1}), "reward nan"),
        (Scripted(3, 1.0, False, False, {"cost": 1}), "Observation 3 is outside"),
        (Scripted(0, 1.0, False, False, {"cost": 0}), "every cost was zero"),
        (Signal(), "table needs a Discrete"),
        (type("Steering", (Scripted,), {"action_space": Box(0, 1)})(), "must be Discrete"),
    ],
)
def test_an_unusable_environment_is_refused_by_name(env, message):
    with pytest.raises(rr.InputError, match=message):
        rr.train(rr.CARVI(), env, 10)
