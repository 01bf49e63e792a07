"""The market as a Gymnasium environment, with continuous signals in place of regimes."""

from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from ratiorl.market.history import History
from ratiorl.model.features import Features
from ratiorl.model.menu import Menu, Sleeves
from ratiorl.model.outcomes import Outcomes, replay
from ratiorl.model.ratios import RATIOS
from ratiorl.model.regimes import Regimes
from ratiorl.trading.context import Context


class ReplayEnv(gym.Env):
    """One step is one holding period. An episode starts on a random date, holding the first
    allocation, and is truncated where the history ends."""

    def __init__(self, outcomes: Outcomes) -> None:
        self.outcomes = outcomes
        self.features = Features.fit(outcomes.signals, len(outcomes.actions))
        self.action_space = gym.spaces.Discrete(len(outcomes.actions))
        size = outcomes.signals.shape[1] + len(outcomes.actions)
        self.observation_space = gym.spaces.Box(-Features.CLIP, Features.CLIP, (size,), np.float64)
        self._sample = self._held = 0

    def _observe(self) -> np.ndarray:
        return self.features.observe(self.outcomes.signals[self._sample], self._held)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._sample = int(self.np_random.integers(len(self.outcomes.signals) - self.outcomes.hop))
        self._held = 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        outcomes, taken = self.outcomes, (self._sample, self._held, int(action))
        samples = len(outcomes.signals)
        self._sample, self._held = (self._sample + outcomes.hop) % samples, int(action)
        truncated = self._sample + outcomes.hop >= samples
        info = {"cost": float(outcomes.cost[taken])}
        return self._observe(), float(outcomes.reward[taken]), False, truncated, info


class MarketEnv(ReplayEnv):
    """Replays `prices`: the reward is a period's gain, and `info["cost"]` its loss, after fees.

    The observation is the standardised signals, then a one-hot of the allocation held. They are
    standardised over all of `prices`, so this is for training, and is no backtest.
    """

    def __init__(
        self,
        prices: pd.DataFrame,
        context: Context | None = None,
        menu: Menu | None = None,
        regimes: Regimes | None = None,
    ) -> None:
        terms = (Context.given(context), menu or Sleeves(), regimes or Regimes(), RATIOS["omega"])
        super().__init__(replay(History.of(prices), *terms))
