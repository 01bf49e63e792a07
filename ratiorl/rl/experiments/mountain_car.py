"""The paper's deep experiment: Deep CARVI on the cost-aware MountainCar."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import pandas as pd

from ratiorl.rl.deep.carvi import DeepCARVI
from ratiorl.rl.environments import CostAwareMountainCar
from ratiorl.rl.training import train

EPISODES = 100
TEST_EPISODES = 20


class EpisodeLog(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Keeps each finished episode's ratio, and its steps to the goal (NaN if it never came)."""

    def __init__(self) -> None:
        self.car = CostAwareMountainCar()
        super().__init__(self.car)
        self.episodes: list[dict[str, float]] = []
        self.paid, self.arrival = 0.0, np.nan

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = *_, truncated, info = self.car.step(action)
        self.paid += info["cost"]
        if info["at_goal"] and np.isnan(self.arrival):
            self.arrival = self.car.elapsed
        if truncated:
            ratio = self.car.elapsed / self.paid
            self.episodes.append({"ratio": ratio, "steps_to_goal": self.arrival})
            self.paid, self.arrival = 0.0, np.nan
        return result

    def table(self, phase: str) -> pd.DataFrame:
        return pd.DataFrame(self.episodes).assign(
            phase=phase, episode=np.arange(len(self.episodes)) + 1
        )


def trial(learner: DeepCARVI, seed: int, episodes: int = EPISODES) -> pd.DataFrame:
    """A row for each training episode, and for each test of the final greedy policy."""
    log = EpisodeLog()
    policy = train(learner, log, episodes * log.car.episode_steps, seed).policy
    table = pd.concat([log.table("train"), _test(policy)], ignore_index=True).assign(seed=seed)
    return table[["seed", "phase", "episode", "ratio", "steps_to_goal"]]


def _test(policy: Callable[[Any], np.ndarray]) -> pd.DataFrame:
    log = EpisodeLog()
    for episode in range(TEST_EPISODES):
        observation, _ = log.reset(seed=episode)
        for _step in range(log.car.episode_steps):
            observation = log.step(int(policy(observation).argmax()))[0]
    return log.table("test")


def summary(trials: pd.DataFrame) -> pd.DataFrame:
    """A row per seed. Random spells can reach the goal in training: the tests show learning."""
    training, tests = (trials[trials.phase == phase] for phase in ("train", "test"))
    arrivals = tests.groupby("seed").steps_to_goal
    return pd.DataFrame(
        {
            "first episode at goal": training.dropna().groupby("seed").episode.min(),
            "training episodes at goal": training.groupby("seed").steps_to_goal.count(),
            f"tests at goal, of {TEST_EPISODES}": arrivals.count(),
            "mean steps to goal": arrivals.mean(),
            "mean test ratio": tests.groupby("seed").ratio.mean(),
        }
    )
