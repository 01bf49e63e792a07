"""Backtesting a policy that was written for, or trained on, `MarketEnv`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ratiorl.checks import are_probabilities
from ratiorl.errors import InputError
from ratiorl.learners.menu.controls import ChoosesOnMenu
from ratiorl.learners.menu.env import MarketEnv
from ratiorl.learners.menu.learner import FeaturePolicy, choose_from_menu
from ratiorl.learners.menu.menus import Actions, Menu, Sleeves, check_menu
from ratiorl.market.history import History
from ratiorl.market.regimes import Regimes, check_regimes
from ratiorl.optimise.decision import Decision
from ratiorl.rl.deep.network import NeuralPolicy
from ratiorl.rl.policies import LinearPolicy
from ratiorl.strategies.protocol import Fitted
from ratiorl.terms.context import Context


@dataclass(frozen=True, repr=False)
class EnvPolicy(ChoosesOnMenu):
    """A strategy from any function of a `MarketEnv` observation. Give `act` or `train`.

    act: A function from an observation to an action's number, or to a share for each action.
    env: The `rr.MarketEnv` that `act` was trained on. Its menu, signals and standardisation are
        used, and no decision is made before its last date. Leave it out only for a rule that was
        not trained: signals are then standardised over the past, at each refit.
    train: A function from a `MarketEnv` to an `act`. It is called at each refit, on the past alone.
    menu: The allocations, where there is no `env`. The default is `rr.Sleeves()`.
    regimes: The signals, where there is no `env`. The default is volatility and trend.

    Example:
    >>> prices = rr.sample_prices()
    >>> env = rr.MarketEnv(prices[:"2014"])
    >>> policy = rr.train(rr.LinearCARVI(), env, steps=2000).policy
    >>> result = rr.compare(prices, {"mine": rr.EnvPolicy(policy, env)}, start="2015-01-01")
    """

    act: Callable[[np.ndarray], Any] | None = None
    env: Any = None
    train: Callable[[MarketEnv], Callable[[np.ndarray], Any]] | None = None
    menu: Any = None
    regimes: Any = None
    baseline: ClassVar[bool] = False

    def __post_init__(self) -> None:
        given = [each for each in (self.act, self.train) if each is not None]
        if len(given) != 1 or not callable(given[0]):
            raise InputError(
                "EnvPolicy needs one function: act, from an observation to an action, or train=, "
                "from a MarketEnv to such a function."
            )
        menu: Menu = Sleeves() if self.menu is None else self.menu
        regimes: Regimes = Regimes() if self.regimes is None else self.regimes
        if self.env is not None:
            env = getattr(self.env, "unwrapped", None)
            if env is not self.env or not isinstance(env, MarketEnv):
                raise InputError(
                    "env must be the rr.MarketEnv itself. If it was wrapped, pass env.unwrapped, "
                    "and make in act whatever change the wrapper makes to observations and actions."
                )
            agree = self.menu in (None, env.menu) and self.regimes in (None, env.regimes)
            if self.train or not agree:
                raise InputError("With env, leave out train, menu and regimes: it settles them.")
            menu, regimes = env.menu, env.regimes
        elif isinstance(self.act, LinearPolicy | NeuralPolicy):
            raise InputError(
                "A trained policy needs the env that it was trained on, for its units and dates: "
                "rr.EnvPolicy(policy, env)."
            )
        check_menu(menu)
        check_regimes(regimes)
        object.__setattr__(self, "menu", menu)
        object.__setattr__(self, "regimes", regimes)

    def __repr__(self) -> str:
        function = self.act or self.train
        return f"EnvPolicy({getattr(function, '__name__', type(function).__name__)})"

    @property
    def hurdle_rows(self) -> float:
        return np.inf if self.env is None else 0

    def check(self, assets: tuple[str, ...], context: Context) -> None:
        names = Actions(self.menu, context, assets).names
        if self.env is not None and names != self.env.actions:
            raise InputError(
                "The run's allocations are not those of the policy's env. Give both the same "
                "assets and min_exposure."
            )

    def check_data(self, history: History, rows: np.ndarray) -> None:
        self.regimes.require(history, rows)
        self._refuse_overlap(history, rows[0])

    def _refuse_overlap(self, history: History, row: int) -> None:
        if self.env is not None and history.dates[row] < self.env.last_date:
            raise InputError(
                f"The policy's env has seen prices to {self.env.last_date:%Y-%m-%d}, so a decision "
                f"on {history.dates[row]:%Y-%m-%d} would know its own future. Start after that "
                "date, build the env on earlier prices, or give train= to learn at each refit."
            )

    def learn(self, history: History, context: Context) -> FeaturePolicy:
        env = self.env or MarketEnv(history, context, self.menu, self.regimes)
        act = self.train(env) if self.train else self.act
        if not callable(act):
            raise InputError("train must return a function from an observation to an action.")
        return FeaturePolicy(env.features, partial(_shares, act, len(env.actions)))

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        self._refuse_overlap(history, history.length - 1)
        return choose_from_menu(self.menu, self.regimes, history, held, fitted)


def _shares(act: Callable[[np.ndarray], Any], actions: int, observation: np.ndarray) -> np.ndarray:
    answer = act(observation)
    try:
        values = np.asarray(answer, dtype=float).ravel()
    except (TypeError, ValueError):
        values = np.empty(0)
    if len(values) == 1 and values[0] in range(actions):
        return np.eye(actions)[int(values[0])]
    if len(values) != actions or not are_probabilities(values):
        raise InputError(
            f"The policy gave {answer!r:.60}. It must give an action from 0 to {actions - 1}, or "
            f"{actions} shares that sum to 1. Of a pair (action, state), return the first."
        )
    return values / values.sum()
