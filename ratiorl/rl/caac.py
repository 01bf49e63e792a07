"""The cost-aware actor-critic (Algorithm 2): a softmax actor, and tabular or linear critics."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ratiorl.checks import check_positive
from ratiorl.rl import caac_loops
from ratiorl.rl.agents import (
    CompiledAgent,
    FeatureMap,
    Task,
    check_features,
    feature_rows,
    through_features,
)
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.policies import linear_policy, softmax, with_constant
from ratiorl.rl.schedules import Decay, as_record, check_steps
from ratiorl.storable import storable


@storable
@dataclass(frozen=True)
class CAAC:
    """Gradient ascent on the ratio, by equation (7), with a critic each for reward and cost.

    A step is a number, a `Decay`, or None for a default that suits the form of training.

    actor_step: β.
    critic_step: α.
    mean_step: the step of the running means μr and μc.
    bound: the actor's parameters are projected onto [−bound, bound]. None does not project.
    scale_free: divide the actor's signal by its scale, and steps by the features' squared length.
    features: a function from an observation to a vector φ, for critics V(s) = φ(s) · ν. The
        actor is a table where states are numbered, and linear in φ elsewhere.

    Example:
    >>> mdp = rr.CAMDP([[[1.0], [1.0]]], reward=[[2.0, 3.0]], cost=[[1.0, 2.0]])
    >>> policy = rr.train(rr.CAAC(), mdp, steps=500, synchronous=True).policy
    """

    actor_step: float | Decay | None = None
    critic_step: float | Decay | None = None
    mean_step: float | Decay | None = None
    bound: float | None = 6.0
    scale_free: bool = True
    features: FeatureMap | None = None

    def __post_init__(self) -> None:
        check_steps(
            actor_step=self.actor_step, critic_step=self.critic_step, mean_step=self.mean_step
        )
        check_features(self.features)
        if self.bound is not None:
            check_positive("bound", self.bound)

    @classmethod
    def paper(cls) -> "CAAC":
        """The authors' constant rates and affine critic, with no projection."""
        return cls(1e-4, 1e-4, 0.005, bound=None, scale_free=False, features=with_constant)

    def start(self, task: Task, rng: np.random.Generator) -> "CAACAgent":
        return CAACAgent(self, task)


class CAACAgent(CompiledAgent):
    remedy = (
        "Lower critic_step and mean_step, or leave them at their defaults with scale_free=True."
    )

    def __init__(self, learner: CAAC, task: Task) -> None:
        self.features = learner.features if task.n_states is None else None
        self.rows = feature_rows(learner.features, task)
        height = (task.n_states or 0) if self.rows is None else self.rows.shape[1]
        self.theta = np.zeros((task.n_states or height, task.n_actions))
        self.critic = np.zeros((height, 2))
        self.memory = np.zeros(1, caac_loops.MEMORY)

        if task.synchronous:
            actor, critic, mean = Decay(2.0, 200), Decay(1.0, 10, 0.75), Decay(0.2, 10, 0.75)
        else:
            delay = 10_000 * self.theta.size
            actor, critic, mean = (
                Decay(0.04, delay),
                Decay(0.05, delay, 0.75),
                Decay(0.005, delay, 0.75),
            )
        self.memory["actor_step"] = as_record(learner.actor_step, actor)
        self.memory["critic_step"] = as_record(learner.critic_step, critic)
        self.memory["mean_step"] = as_record(learner.mean_step, mean)
        self.memory["bound"] = learner.bound or np.inf
        self.memory["scale_free"] = learner.scale_free

        actor_rows = None if task.n_states else self.rows
        chances = np.empty(task.n_actions)
        self.arrays = (self.theta, self.critic, chances, self.rows, actor_rows, self.memory)
        self.respond = partial(caac_loops.respond, *self.arrays)
        if self.features is not None and self.rows is not None:
            self.respond = through_features(self.respond, self.features, self.rows)

    def walk(self, mdp: CAMDP, state: int, draws: np.ndarray) -> tuple[int, float, float]:
        return caac_loops.walk(*self.arrays, mdp.sampler[0], mdp.reward, mdp.cost, state, draws)

    def sweep(self, mdp: CAMDP, draws: np.ndarray) -> None:
        if not self.memory[0]["count"]:
            self.memory["mean_reward"] = mdp.reward.mean()
            self.memory["mean_cost"] = mdp.cost.mean()
        scratch = np.empty_like(self.critic), np.empty((mdp.n_actions, 2)), np.empty(mdp.n_actions)
        problem = mdp.sampler, mdp.reward, mdp.cost
        caac_loops.sweep(self.theta, self.critic, scratch, self.memory, *problem, draws)

    def estimate(self) -> float:
        reward, cost = float(self.memory[0]["mean_reward"]), float(self.memory[0]["mean_cost"])
        return reward / cost if cost else np.nan

    def magnitude(self) -> float:
        values = self.critic if self.rows is None else self.rows @ self.critic
        return float(np.abs(values).max()) if np.isfinite(self.theta.sum()) else np.inf

    def policy(self) -> Any:
        if self.features is not None:
            return linear_policy(self.theta, self.features, stochastic=True)
        return softmax(self.theta)
