"""The paper's cost-aware MountainCar."""

from typing import Any

import numpy as np
from gymnasium.envs.classic_control.mountain_car import MountainCarEnv

from ratiorl.checks import check_count


class CostAwareMountainCar(MountainCarEnv):
    """The paper's MountainCar: a reward of 1 a step, and a cost that falls toward the goal.

    The cost is 1 while x ≤ 0.2 after the step, 0.1 while x < 0.5, and 0.01 from there on.
    The goal, x ≥ 0.5, holds the car until the episode is truncated: a reset into the costly
    valley would make the best ratio avoid it. `info["at_goal"]` says whether the car is there.

    episode_steps: The steps after which an episode is truncated.
    render_mode: As for Gymnasium's MountainCar.

    Example:
    >>> env = rr.CostAwareMountainCar()
    >>> observation, _ = env.reset(seed=0)
    >>> env.step(2)[4]
    {'cost': 1.0, 'at_goal': False}
    """

    def __init__(self, episode_steps: int = 500, render_mode: str | None = None) -> None:
        check_count("episode_steps", episode_steps)
        super().__init__(render_mode=render_mode)
        self.episode_steps, self.elapsed = episode_steps, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self.elapsed = 0
        return super().reset(seed=seed, options=options)

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self.state[0] < self.goal_position:
            super().step(action)
        position = float(self.state[0])
        at_goal = position >= self.goal_position
        if at_goal:
            self.state = (position, 0.0)
        self.elapsed += 1
        info = {"cost": 0.01 if at_goal else 0.1 if position > 0.2 else 1.0, "at_goal": at_goal}
        observation = np.array(self.state, dtype=np.float32)
        return observation, 1.0, False, self.elapsed >= self.episode_steps, info
