"""The learners against their own loops run uncompiled, and against an environment's step."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium
import numpy as np

import ratiorl as rr
from benchmarks.harness import Row, timed
from ratiorl.rl.experiments.synthetic import problems

LEARNERS = {"CARVI": rr.CARVI(), "CAAC": rr.CAAC()}
STEPS = 100_000
ENVIRONMENT_STEPS = 50_000


def train_on_10x10(name: str, repeats: int) -> tuple[float, list[float]]:
    mdp = list(problems())[-1].mdp
    seconds, result = timed(lambda: rr.train(LEARNERS[name], mdp, STEPS), repeats, repeats > 1)
    return seconds, result.curve.estimate.tolist()


class UnitCost(gymnasium.Wrapper):
    def step(self, action: int) -> Any:
        result = self.env.step(action)
        result[-1]["cost"] = 1.0
        return result


class Playback(gymnasium.Env):
    """Hands back another environment's recorded steps, at next to no cost of its own."""

    def __init__(self, env: gymnasium.Env, steps: list[Any]) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.step = partial(next, iter(steps))  # the action lands in next's unused default

    def reset(self, **_: Any) -> Any:
        return 0, {}


def step_at_random(env: gymnasium.Env) -> list[Any]:
    env.reset(seed=0)
    steps = []
    for action in (
        np.random.default_rng(0).integers(env.action_space.n, size=ENVIRONMENT_STEPS).tolist()
    ):
        steps.append(step := env.step(action))
        if step[2] or step[3]:
            env.reset()
    return steps


def train_on_playback(learner: Any, env: gymnasium.Env, steps: list[Any]) -> None:
    rr.train(learner, Playback(env, steps), len(steps))


def run() -> Iterator[Row]:
    for name in LEARNERS:
        ours, estimates = train_on_10x10(name, repeats=3)
        uncompiled = subprocess.run(
            [sys.executable, "-m", "benchmarks.learners", name],
            env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
            capture_output=True,
            check=True,
        )
        peer, peer_estimates = json.loads(uncompiled.stdout)
        np.testing.assert_allclose(estimates, peer_estimates, rtol=1e-6)
        speed = f"{STEPS / ours / 1e6:.1f}M steps a second"
        yield Row(f"{name}, 10×10, {STEPS:,} steps", ours, "the loop uncompiled", peer, note=speed)

    for label, env in (
        ("FrozenLake", UnitCost(gymnasium.make("FrozenLake-v1"))),
        ("CAMDPEnv", rr.CAMDPEnv(list(problems())[-1].mdp)),
    ):
        peer, steps = timed(partial(step_at_random, env))
        for name, learner in LEARNERS.items():
            ours, _ = timed(partial(train_on_playback, learner, env, steps))
            job = f"{name}'s own work on {label}, {ENVIRONMENT_STEPS:,} steps"
            yield Row(job, ours, "the environment's steps", peer)


if __name__ == "__main__":
    print(json.dumps(train_on_10x10(sys.argv[1], repeats=1)))
