"""Deep CARVI: Algorithm 1 with a neural Q-function, replay and a target network."""

from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from ratiorl.errors import RatioRLError
from ratiorl.rl.agents import Agent, Task
from ratiorl.rl.deep import network  # noqa: F401 (a stored policy names its NeuralPolicy)
from ratiorl.rl.deep.settings import DeepSettings
from ratiorl.storable import storable


@storable
@dataclass(frozen=True)
class DeepCARVI(DeepSettings):
    """CARVI on a ReLU network. Training needs the extra `deep`; the learned policy does not.

    hidden: the widths of the hidden layers.
    step: Adam's rate. It falls linearly to a tenth over the run.
    ratio_step: β, the rate at which ρ follows V(s_ref). s_ref is the first observation.
    target_step: the share of the way that the target network moves at each update.
    batch: transitions in an update.
    update_every: environment steps between updates.
    replay: the most transitions kept.
    warmup: random steps before the first update, at most a fifth of the run. They set the scales
        of the observation and of reward and cost, and the first ρ.
    epsilon: the final share of random steps. It falls from 1 over the first half of the run.
    hold: the mean length of a spell of one random action, or of greedy ones. Spells explore
        where progress needs momentum; 1 is plain ε-greedy.

    Example:
    >>> strategy = rr.OmegaRL(rr.DeepCARVI(hidden=(32,), hold=1), menu=rr.Sleeves())
    """

    @classmethod
    def paper(cls) -> "DeepCARVI":
        """The authors' network, rates and batch for MountainCar. The other settings are ours."""
        return cls(hidden=(256, 256), step=1e-3, ratio_step=1e-4, batch=256)

    def start(self, task: Task, rng: np.random.Generator) -> Agent:
        require_jax()
        from ratiorl.rl.deep.agent import DeepAgent

        return DeepAgent(self, task, rng)


def require_jax() -> None:
    if not (find_spec("jax") and find_spec("optax")):
        raise RatioRLError(
            'Deep CARVI needs the extra ratiorl[deep]. In the checkout, run: pip install ".[deep]"'
        )
