"""An environment with continuous observations and a known best policy."""

import gymnasium
import numpy as np


class Signal(gymnasium.Env):
    """Action 0 earns 1 for a cost of 1. Action 1 earns 2 + x for 2, with x uniform on [−1, 1].

    At ratio ρ, action 1 is better where x > ρ − 1 = t, and (1 − t)² / 4 = t gives t = 3 − √8.
    The second entry of the observation is noise.
    """

    BEST_RATIO = 4 - np.sqrt(8)
    observation_space = gymnasium.spaces.Box(-1, 1, (2,), float)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation = self.np_random.uniform(-1, 1, 2)
        return self.observation, {}

    def step(self, action):
        reward = 2 + self.observation[0] if action else 1.0
        return self.reset()[0], reward, False, False, {"cost": 1.0 + action}


def accuracy(policy):
    """How often the likeliest action is the best one."""
    points = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    return np.mean(
        [policy(point).argmax() == (point[0] > Signal.BEST_RATIO - 1) for point in points]
    )
