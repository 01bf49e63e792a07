"""The market as a Gymnasium environment, with continuous signals in place of regimes."""

from typing import Any

import gymnasium as gym
import numpy as np

from ratiorl.checks import check_number
from ratiorl.errors import InputError
from ratiorl.learners.menu.features import Features
from ratiorl.learners.menu.menus import Menu, Sleeves, check_menu
from ratiorl.learners.menu.outcomes import Outcomes, replay
from ratiorl.market.history import History
from ratiorl.market.regimes import Regimes, check_regimes
from ratiorl.stats.ratios import RATIOS
from ratiorl.terms.context import Context


class ReplayEnv(gym.Env):
    """One step is one holding period, whose reward is gain − `rho` × loss. An episode starts on a
    random date, holding the first allocation, and is truncated where the history ends."""

    def __init__(self, outcomes: Outcomes, rho: float = 0.0) -> None:
        self.outcomes, self.rho = outcomes, rho
        self.actions = list(outcomes.actions)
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
        if not 0 <= action < len(self.actions):
            raise InputError(f"The action must be from 0 to {len(self.actions) - 1}, not {action}.")
        outcomes, taken = self.outcomes, (self._sample, self._held, int(action))
        samples = len(outcomes.signals)
        self._sample, self._held = (self._sample + outcomes.hop) % samples, int(action)
        truncated = self._sample + outcomes.hop >= samples
        gain, loss = float(outcomes.reward[taken]), float(outcomes.cost[taken])
        info = {"gain": gain, "cost": loss}
        return self._observe(), gain - self.rho * loss, False, truncated, info


class MarketEnv(ReplayEnv):
    """A market's past as a Gymnasium environment, for any reinforcement-learning library.

    An action is one of the menu's allocations (named in `.actions`), held for one period. The
    observation is the signals, standardised over all of `prices`, then a one-hot of the allocation
    held. The reward is gain − ρ·loss after costs, so a policy whose mean reward is positive has an
    Omega above ρ. `info["gain"]` and `info["cost"]` give the two apart, as `rr.train` reads them.
    This is for training: backtest the policy on later dates with `rr.EnvPolicy`.

    prices: The prices or `rr.Market` to train on.
    context: An `rr.Context`, for the calendar, costs and limits.
    menu: The allocations. The default is `rr.Sleeves()`.
    regimes: An `rr.Regimes` that names the signals. The default is volatility and trend.
    rho: ρ. The default is the Omega of the best fixed action on these prices.

    Example:
    >>> env = rr.MarketEnv(rr.sample_prices()[:"1999"])
    >>> observation, _ = env.reset(seed=0)
    >>> observation, reward, _, _, info = env.step(1)
    >>> reward == info["gain"] - env.rho * info["cost"]
    True
    """

    def __init__(
        self,
        prices: Any,
        context: Context | None = None,
        menu: Menu | None = None,
        regimes: Regimes | None = None,
        rho: float | None = None,
    ) -> None:
        self.menu = Sleeves() if menu is None else menu
        self.regimes = Regimes() if regimes is None else regimes
        check_menu(self.menu)
        check_regimes(self.regimes)
        if rho is not None:
            check_number("rho", rho, 0, np.inf)
        history = prices if isinstance(prices, History) else History.of(prices)
        self.last_date = history.dates[-1]
        outcomes = replay(history, Context.given(context), self.menu, self.regimes, RATIOS["omega"])
        super().__init__(outcomes, _best_fixed_omega(outcomes) if rho is None else float(rho))


def _best_fixed_omega(outcomes: Outcomes) -> float:
    gain, loss = (x.sum(axis=0).diagonal() for x in (outcomes.reward, outcomes.cost))
    return float((gain[loss > 0] / loss[loss > 0]).max()) if loss.any() else 1.0
