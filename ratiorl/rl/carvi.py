"""Cost-aware relative value iteration Q-learning (Algorithm 1), with a table or linear features."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ratiorl.checks import check_count, check_positive
from ratiorl.errors import InputError
from ratiorl.rl import carvi_loops
from ratiorl.rl.agents import (
    Agent,
    CompiledAgent,
    FeatureMap,
    Task,
    check_features,
    feature_rows,
    through_features,
)
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.policies import greedy, linear_policy, with_constant
from ratiorl.rl.schedules import Decay, as_record, check_steps
from ratiorl.storable import storable


@storable
@dataclass(frozen=True)
class CARVI:
    """Q-learning on reward − ρ·cost, while ρ slowly follows V(s_ref) to the best ratio.

    A step is a number, a `Decay`, or None for a default that suits the form of training.

    step: α. It decays with the visits to a state-action pair (with features, to an action).
    ratio_step: β. It decays with the number of steps.
    epsilon: the chance of a random action. The policy returned is greedy.
    scale_free: divide β by the mean cost, and α by the features' mean squared length.
    reference_state: s_ref. None takes the first state, and later any visited twice as often.
    features: a function from an observation to a vector φ, for Q(s, a) = φ(s) · w[:, a].

    Example:
    >>> mdp = rr.CAMDP([[[1.0], [1.0]]], reward=[[2.0, 3.0]], cost=[[1.0, 2.0]])
    >>> policy = rr.train(rr.CARVI(epsilon=0.2), mdp, steps=5_000).policy
    """

    step: float | Decay | None = None
    ratio_step: float | Decay | None = None
    epsilon: float = 0.5
    scale_free: bool = True
    reference_state: int | None = None
    features: FeatureMap | None = None

    def __post_init__(self) -> None:
        check_steps(step=self.step, ratio_step=self.ratio_step)
        check_positive("epsilon", self.epsilon, 1, zero=True)
        check_features(self.features)
        if self.reference_state is not None:
            check_count("reference_state", self.reference_state, 0)

    @classmethod
    def paper(cls) -> "CARVI":
        """The authors' constant rates, which suit only some scales of reward and cost."""
        return cls(step=0.01, ratio_step=0.005, epsilon=0.001, scale_free=False, reference_state=0)

    def start(self, task: Task, rng: np.random.Generator) -> "CARVIAgent":
        return CARVIAgent(self, task)


class CARVIAgent(CompiledAgent):
    remedy = "Lower step and ratio_step, or leave them at their defaults with scale_free=True."

    def __init__(self, learner: CARVI, task: Task) -> None:
        self.features = learner.features if task.n_states is None else None
        self.rows = feature_rows(learner.features, task)
        height = (task.n_states or 0) if self.rows is None else self.rows.shape[1]
        self.q = np.zeros((height, task.n_actions))
        self.memory = np.zeros(1, carvi_loops.MEMORY)

        if task.synchronous:
            step, ratio_step = Decay(1.0, 10, 0.75), Decay(0.1, 200)
        elif self.rows is None:
            step, ratio_step = Decay(1.0, 1, 0.75), Decay(0.5 / self.q.size, 10 * self.q.size)
        else:
            step, ratio_step = (
                Decay(0.3, 10 * height, 0.75),
                Decay(0.1 / self.q.size, 50 * self.q.size),
            )
        self.memory["step"] = as_record(learner.step, step)
        self.memory["ratio_step"] = as_record(learner.ratio_step, ratio_step)
        self.memory["epsilon"], self.memory["scale_free"] = learner.epsilon, learner.scale_free
        if learner.reference_state is None:
            self.memory["roaming"] = True
            self.memory["reference"] = task.first_observation if task.n_states else 0
        elif learner.reference_state < (task.n_states or 0):
            self.memory["reference"] = learner.reference_state
        else:
            raise InputError(
                f"reference_state={learner.reference_state} is not one of this problem's "
                "numbered states. Leave it at None."
            )

        visits = np.zeros((height, task.n_actions + 1), np.int64)
        self.arrays = (self.q, visits, self.rows, self.memory)
        self.respond = partial(carvi_loops.respond, *self.arrays)
        if self.features is not None and self.rows is not None:
            self.respond = through_features(self.respond, self.features, self.rows)

    def walk(self, mdp: CAMDP, state: int, draws: np.ndarray) -> tuple[int, float, float]:
        return carvi_loops.walk(*self.arrays, mdp.sampler[0], mdp.reward, mdp.cost, state, draws)

    def sweep(self, mdp: CAMDP, draws: np.ndarray) -> None:
        if not self.memory[0]["count"]:
            self.memory["mean_cost"] = mdp.cost.mean()
            self.memory["ratio"] = mdp.reward.sum() / mdp.cost.sum()
        scratch = np.empty(mdp.n_states), np.empty(mdp.n_actions)
        carvi_loops.sweep(self.q, *scratch, self.memory, *mdp.sampler, mdp.reward, mdp.cost, draws)

    def estimate(self) -> float:
        return float(self.memory[0]["ratio"])

    def magnitude(self) -> float:
        return float(np.abs(self.q if self.rows is None else self.rows @ self.q).max())

    def policy(self) -> Any:
        if self.features is not None:
            return linear_policy(self.q, self.features, stochastic=False)
        return greedy(self.q if self.rows is None else self.rows @ self.q)


@storable
@dataclass(frozen=True)
class LinearCARVI:
    """`CARVI` whose features are the observation and a constant. It holds plain values only.

    Centre the observation, and give its entries similar sizes.

    step: α, as a number, a `Decay`, or None for the default.
    ratio_step: β, likewise.
    epsilon: The chance of a random action.

    Example:
    >>> strategy = rr.OmegaRL(rr.LinearCARVI(epsilon=0.3), menu=rr.Sleeves())
    """

    step: float | Decay | None = None
    ratio_step: float | Decay | None = None
    epsilon: float = 0.5

    def __post_init__(self) -> None:
        self._carvi()  # checks the settings

    def _carvi(self) -> CARVI:
        return CARVI(self.step, self.ratio_step, self.epsilon, features=with_constant)

    def start(self, task: Task, rng: np.random.Generator) -> Agent:
        return self._carvi().start(task, rng)
