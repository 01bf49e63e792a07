"""One run of Deep CARVI: acting in numpy, and learning from replay in bursts of compiled steps."""

from typing import Any

import numpy as np

from ratiorl.checks import as_floats
from ratiorl.rl.agents import Agent, Task
from ratiorl.rl.deep import updates
from ratiorl.rl.deep.network import NeuralPolicy, initial_layers, q_values
from ratiorl.rl.deep.settings import DeepSettings
from ratiorl.rl.policies import greedy

UPDATES_PER_BURST = 32
LARGEST_VALUE = 1e6  # in steps' worth of reward: beyond it, float32 rounds a step away


class DeepAgent(Agent):
    remedy = "Lower step, ratio_step or target_step."

    def __init__(self, learner: DeepSettings, task: Task, rng: np.random.Generator) -> None:
        self.learner, self.task, self.rng = learner, task, rng
        self.current = self.reference = self._encode(task.first_observation)
        width, capacity = len(self.reference), min(learner.replay, task.steps)
        self.inputs, self.next_inputs = np.zeros((2, capacity, width), np.float32)
        self.rewards, self.costs = np.zeros((2, capacity))
        self.actions = np.zeros(capacity, np.int32)
        self.layers = initial_layers([width, *learner.hidden, task.n_actions], rng)
        self.parameters = updates.start(self.layers, np.float64(0))
        self.centre, self.spread = np.zeros(width, np.float32), np.ones(width, np.float32)
        self.reward_unit = self.cost_unit = 0.0
        self.count, self.warmup = 0, min(learner.warmup, task.steps // 5)
        self.spell_left, self.random_action = 0, -1
        self.respond = self._respond

    def _encode(self, observation: Any) -> np.ndarray:
        if self.task.n_states:
            return (np.arange(self.task.n_states) == observation).astype(np.float32)
        return as_floats("observation", observation).ravel().astype(np.float32)

    def _respond(
        self, _: Any, action: int, reward: float, cost: float, observation: Any, draw: float
    ) -> int:
        before, self.current = self.current, self._encode(observation)
        if action >= 0:
            slot = self.count % len(self.actions)
            self.inputs[slot], self.next_inputs[slot] = before, self.current
            self.actions[slot], self.rewards[slot], self.costs[slot] = action, reward, cost
            self.count += 1
            due = self.count % (UPDATES_PER_BURST * self.learner.update_every) == 0
            if due and self.count >= self.warmup:
                self._learn()
        return self._act(draw)

    def _act(self, draw: float) -> int:
        if self.spell_left == 0:
            self.spell_left = self.rng.geometric(1 / self.learner.hold)
            epsilon = max(self.learner.epsilon, 1 - 2 * self.count / self.task.steps)
            exploring = draw < epsilon or not self.reward_unit
            self.random_action = int(self.rng.integers(self.task.n_actions)) if exploring else -1
        self.spell_left -= 1
        if self.random_action >= 0:
            return self.random_action
        with np.errstate(all="ignore"):  # divergence is reported at the next checkpoint
            return int(q_values(self.layers, self._scaled(self.current)).argmax())

    def _scaled(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs - self.centre) / self.spread

    def _learn(self) -> None:
        learner, filled = self.learner, min(self.count, len(self.actions))
        if not self.reward_unit and not self._set_scales(filled):
            return
        picks = self.rng.integers(filled, size=(UPDATES_PER_BURST, learner.batch))
        batches = (
            self._scaled(self.inputs[picks]),
            self.actions[picks],
            (self.rewards[picks] / self.reward_unit).astype(np.float32),
            (self.costs[picks] / self.cost_unit).astype(np.float32),
            self._scaled(self.next_inputs[picks]),
        )
        settings = updates.StepSizes(
            step=learner.step * (1 - 0.9 * self.count / self.task.steps),
            ratio_step=float(learner.ratio_step),
            target_step=float(learner.target_step),
            reference=self._scaled(self.reference),
        )
        self.parameters = updates.update(self.parameters, batches, settings)
        self.layers = [(np.asarray(w), np.asarray(b)) for w, b in self.parameters.layers]

    def _set_scales(self, filled: int) -> bool:
        """Fix the units from the steps so far, once they hold some reward and some cost."""
        reward, cost = np.abs(self.rewards[:filled]).mean(), self.costs[:filled].mean()
        if not (reward and cost):
            return False
        self.reward_unit, self.cost_unit = float(reward), float(cost)
        # ρ moves slowly, so a short run needs it to start near: at the ratio earned so far.
        self.parameters = updates.start(self.layers, self.rewards[:filled].mean() / reward)
        if not self.task.n_states:
            seen = self.inputs[:filled]
            self.centre = seen.mean(axis=0, dtype=float).astype(np.float32)
            self.spread = np.where(np.ptp(seen, axis=0) > 0, (seen - self.centre).std(axis=0), 1)
        return True

    def estimate(self) -> float:
        if not self.cost_unit:
            return np.nan
        return float(self.parameters.ratio) * self.reward_unit / self.cost_unit

    def magnitude(self) -> float:
        with np.errstate(all="ignore"):
            size = np.abs(q_values(self.layers, self._scaled(self.current))).max()
        sound = size < LARGEST_VALUE and np.isfinite(self.parameters.ratio)
        return float(size) * self.reward_unit if sound else np.inf

    def policy(self) -> Any:
        weights, biases = (
            [part.astype(float) for part in parts] for parts in zip(*self.layers, strict=True)
        )
        if self.task.n_states:
            return greedy(q_values(self.layers, np.eye(self.task.n_states, dtype=np.float32)))
        weights[0] = weights[0] / self.spread[:, None]  # the policy takes raw observations
        biases[0] = biases[0] - self.centre @ weights[0]
        return NeuralPolicy(tuple(weights), tuple(biases))
