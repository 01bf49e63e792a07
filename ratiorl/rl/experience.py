"""Where a learner's experience comes from: a CAMDP's path, its sweeps, or an environment.

Each source starts an agent, and `advance(n)` gives it n more steps and returns their total
reward and cost.
"""

import math
from typing import Any

import numpy as np

from ratiorl.errors import InputError
from ratiorl.rl.agents import CompiledAgent, Learner, Task
from ratiorl.rl.camdp import CAMDP

GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
UPDATES_PER_CHUNK = 2_000_000  # of a table entry, between chances for Ctrl-C


class Walk:
    """One path through a CAMDP, from a state drawn uniformly."""

    synchronous = False

    def __init__(self, learner: Learner, mdp: CAMDP, steps: int, rng: np.random.Generator) -> None:
        self.mdp, self.rng = mdp, rng
        self.state = 0 if self.synchronous else int(rng.integers(mdp.n_states))
        task = Task(mdp.n_states, mdp.n_actions, self.state, steps, self.synchronous)
        agent = learner.start(task, rng)
        if not isinstance(agent, CompiledAgent):
            raise InputError(f"{type(learner).__name__} needs an environment: pass CAMDPEnv(mdp).")
        self.agent = agent
        self.payoff = max(np.abs(mdp.reward).max(), mdp.cost.max())
        self.chunk = max(1, UPDATES_PER_CHUNK // (mdp.n_actions * 10))

    def advance(self, steps: int) -> tuple[float, float]:
        self.state, reward, cost = self.agent.walk(
            self.mdp, self.state, self.rng.random((steps, 2))
        )
        return reward, cost


class Sweeps(Walk):
    """Every state-action pair at once. All pairs of a sweep share one uniform draw.

    Sharing it cancels the noise that is common to the actions. Successive draws are a golden-ratio
    sequence from a random start, which covers [0, 1) more evenly than independent ones.
    """

    synchronous = True

    def __init__(self, learner: Learner, mdp: CAMDP, steps: int, rng: np.random.Generator) -> None:
        super().__init__(learner, mdp, steps, rng)
        self.offset, self.done = rng.random(), 0
        self.chunk = max(1, UPDATES_PER_CHUNK // mdp.reward.size)

    def advance(self, steps: int) -> tuple[float, float]:
        draws = (self.offset + GOLDEN_RATIO * np.arange(self.done, self.done + steps)) % 1
        self.agent.sweep(self.mdp, draws)
        self.done += steps
        return 0.0, 0.0


class Episodes:
    """A Gymnasium environment, with its episodes joined into one continuing task.

    Termination leads to the next episode's first state. Truncation is no part of the task: the
    agent learns from the last observation as usual, and is then moved to a new episode.
    """

    synchronous = False
    chunk = 4096

    def __init__(self, learner: Learner, env: Any, steps: int, rng: np.random.Generator) -> None:
        from gymnasium import Env, spaces

        if not isinstance(env, Env):
            raise InputError(f"train needs a CAMDP or a Gymnasium Env, not {type(env).__name__}.")
        seen, actions = env.observation_space, env.action_space
        if not isinstance(actions, spaces.Discrete):
            raise InputError(f"The action space must be Discrete, not {actions}.")
        if any(isinstance(space, spaces.Discrete) and space.start for space in (seen, actions)):
            raise InputError("Discrete spaces must start at 0. Shift them with a wrapper.")
        self.env, self.rng, self.payoff = env, rng, 0.0
        self.n_states = int(seen.n) if isinstance(seen, spaces.Discrete) else None
        self.observation = self._reset(seed=int(rng.integers(2**31)))
        task = Task(self.n_states, int(actions.n), self.observation, steps)
        self.agent = learner.start(task, rng)
        self.action = self._first_action(self.observation, rng.random())

    def _reset(self, seed: int | None = None) -> Any:
        observation = self.env.reset(seed=seed)[0]
        if self.n_states and not 0 <= (observation := int(observation)) < self.n_states:
            raise self._outside(observation)
        return observation

    def _outside(self, observation: int) -> InputError:
        return InputError(f"Observation {observation} is outside {self.env.observation_space}.")

    def _first_action(self, observation: Any, draw: float) -> int:
        return self.agent.respond(observation, -1, 0.0, 0.0, observation, draw)

    def advance(self, steps: int) -> tuple[float, float]:
        step, respond, n_states = self.env.step, self.agent.respond, self.n_states
        observation, action, earned, paid, size = self.observation, self.action, 0.0, 0.0, 0.0
        for draw in self.rng.random(steps).tolist():
            following, reward, terminated, truncated, info = step(action)
            try:
                reward, cost = float(info.get("gain", reward)), float(info["cost"])
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(
                    'Each step must return a number as its reward and another in info["cost"], '
                    f"not {reward!r} and {info!r}. A gymnasium.Wrapper can add the cost."
                ) from error
            size += abs(reward)
            if not (cost >= 0 and size + cost < math.inf):
                raise InputError(
                    f"The environment gave reward {reward} and cost {cost}. Both must be finite, "
                    "and the cost at least 0."
                )
            if terminated:
                following = self._reset()
            elif n_states and not 0 <= (following := int(following)) < n_states:
                raise self._outside(following)
            action = respond(observation, action, reward, cost, following, draw)
            if truncated and not terminated:
                following = self._reset()
                action = self._first_action(following, draw)
            observation = following
            earned += reward
            paid += cost
        self.observation, self.action = observation, action
        self.payoff = max(self.payoff, size / steps, paid / steps)
        return earned, paid
