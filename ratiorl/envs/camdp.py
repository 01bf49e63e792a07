"""A CAMDP as a Gymnasium environment."""

from typing import Any

import gymnasium
from numpy.typing import ArrayLike

from ratiorl.core.camdp import CAMDP
from ratiorl.core.rules import successor
from ratiorl.errors import InputError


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
