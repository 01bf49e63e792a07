"""Gymnasium environments: any CAMDP, and the paper's cost-aware MountainCar."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.classic_control.mountain_car import MountainCarEnv
from numpy.typing import ArrayLike

from ratiorl.checks import check_count
from ratiorl.errors import InputError
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.rules import successor


class CAMDPEnv(gymnasium.Env[int, Any]):
    """A CAMDP as a Gymnasium environment, whose episode never ends.

    The observation is the state, and the cost is in `info["cost"]`.

    mdp: An `rr.CAMDP`.
    start: A state or a distribution over states, uniform by default.

    Example:
    >>> env = rr.CAMDPEnv(rr.CAMDP([[[1.0], [1.0]]], reward=[[2.0, 3.0]], cost=[[1.0, 2.0]]))
    >>> state, _ = env.reset(seed=0)
    >>> env.step(1)
    (0, 3.0, False, False, {'cost': 2.0})
    """

    def __init__(self, mdp: CAMDP, start: ArrayLike | None = None) -> None:
        if not isinstance(mdp, CAMDP):
            raise InputError(f"CAMDPEnv needs a CAMDP, not {type(mdp).__name__}.")
        self.mdp = mdp
        self.start = mdp.start_distribution(start)
        self.observation_space = gymnasium.spaces.Discrete(mdp.n_states)  # type: ignore[assignment]
        self.action_space = gymnasium.spaces.Discrete(mdp.n_actions)
        self.state: int | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = int(self.np_random.choice(self.mdp.n_states, p=self.start))
        return self.state, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp = self.mdp
        if self.state is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        if not 0 <= action < mdp.n_actions:
            raise InputError(f"The action must be from 0 to {mdp.n_actions - 1}, not {action}.")
        pair = self.state * mdp.n_actions + int(action)
        self.state = int(successor(mdp.sampler[0], pair, self.np_random.random()))
        return self.state, mdp.reward.item(pair), False, False, {"cost": mdp.cost.item(pair)}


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
