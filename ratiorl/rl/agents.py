"""What a learner and the training loops promise each other."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ratiorl.checks import as_floats
from ratiorl.errors import InputError, RatioRLError
from ratiorl.rl.camdp import CAMDP

FeatureMap = Callable[[Any], Any]


class DivergenceError(RatioRLError, ArithmeticError):
    """A learner's values grew without bound. The message names the settings to lower.

    Example:
    >>> mdp = rr.CAMDP([[[1.0], [1.0]]], reward=[[2.0, 3.0]], cost=[[1.0, 2.0]])
    >>> try:
    ...     rr.train(rr.CARVI(step=5, ratio_step=5), mdp)
    ... except rr.DivergenceError as error:
    ...     message = str(error)
    """


@dataclass(frozen=True)
class Task:
    """What a learner is told before its first step. `n_states` is None where there is no table."""

    n_states: int | None
    n_actions: int
    first_observation: Any
    steps: int
    synchronous: bool = False


class Agent(ABC):
    """The changing state of one training run."""

    remedy: str
    """What to change when the values diverge."""

    respond: Callable[[Any, int, float, float, Any, float], int]
    """respond(observation, action, reward, cost, next observation, uniform draw) learns from that
    transition, unless the action is -1, and returns the action for the next observation."""

    @abstractmethod
    def estimate(self) -> float:
        """The agent's own estimate of its ratio."""

    @abstractmethod
    def magnitude(self) -> float:
        """The size of the largest value, in units of reward."""

    @abstractmethod
    def policy(self) -> Any:
        """The policy as of now: an array [s, a], or a function of the observation."""


class CompiledAgent(Agent):
    """An agent that can also run on a CAMDP's arrays without leaving compiled code."""

    @abstractmethod
    def walk(self, mdp: CAMDP, state: int, draws: np.ndarray) -> tuple[int, float, float]:
        """Take a step for each row of two draws. Returns the last state, reward and cost."""

    @abstractmethod
    def sweep(self, mdp: CAMDP, draws: np.ndarray) -> None:
        """Update every state-action pair once for each draw."""


class Learner(Protocol):
    """Settings that can start a training run."""

    def start(self, task: Task, rng: np.random.Generator) -> Agent: ...


def feature_vector(features: FeatureMap, observation: Any) -> np.ndarray:
    """The user's features of one observation, flat and checked."""
    return as_floats("features", features(observation)).ravel()


def feature_rows(features: FeatureMap | None, task: Task) -> np.ndarray | None:
    """The matrix that the compiled loops read: a row for each state, or None for a table.

    Without a finite set of states it has three rows: the reference, and one transition's ends.
    """
    if features is None:
        if task.n_states is None:
            raise InputError(
                "A table needs a Discrete observation space. Pass features= to the learner, or "
                "use LinearCARVI or DeepCARVI."
            )
        return None
    if task.synchronous:
        raise InputError("Synchronous training is tabular: drop features= or synchronous=True.")
    observations = range(task.n_states) if task.n_states else [task.first_observation] * 3
    rows = as_floats("features", [feature_vector(features, each) for each in observations])
    if not rows.size:
        raise InputError("features must return at least one number.")
    return rows


def through_features(
    respond: Callable[..., int], features: FeatureMap, rows: np.ndarray
) -> Callable[..., int]:
    """Make `respond`, which reads states as rows 1 and 2 of `rows`, take observations."""

    def respond_to_observations(
        _: Any, action: int, reward: float, cost: float, next_observation: Any, draw: float
    ) -> int:
        vector = feature_vector(features, next_observation)
        if len(vector) != rows.shape[1]:
            raise InputError(
                f"features gave {rows.shape[1]} numbers at first and then {len(vector)}. "
                "Return as many for every observation."
            )
        rows[1], rows[2] = rows[2], vector
        return respond(1, action, reward, cost, 2, draw)

    return respond_to_observations


def check_features(features: object) -> None:
    if features is not None and not callable(features):
        raise InputError(
            "features must be a function from an observation to a vector. For a matrix with a "
            "row per state, pass features=matrix.__getitem__."
        )
