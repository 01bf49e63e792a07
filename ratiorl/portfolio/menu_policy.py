"""Learning which of a menu's allocations to hold in each state of the market."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.core.caac import CAAC
from ratiorl.core.camdp import CAMDP
from ratiorl.core.carvi import CARVI
from ratiorl.core.training import train
from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.model import regimes as regime
from ratiorl.model.features import Features
from ratiorl.model.menu import Actions, Menu
from ratiorl.model.menu_model import MenuModel
from ratiorl.model.outcomes import Outcomes, replay
from ratiorl.model.ratios import RATIOS, Ratio
from ratiorl.model.regimes import Cuts, Regimes
from ratiorl.portfolio.menu_curve import LearningCurve, record_curve
from ratiorl.portfolio.strategy import Decision, Fitted
from ratiorl.storable import storable
from ratiorl.trading.context import Context

SWEEPS = 300
ENVIRONMENT_STEPS = 10_000


@storable
@dataclass(frozen=True, eq=False)
class RegimePolicy:
    """`shares[regime, held, action]`: how much of the portfolio each allocation gets."""

    regimes: list[str]
    actions: list[str]
    cuts: Cuts
    shares: np.ndarray
    training: LearningCurve | None = None

    def choose(self, signals: np.ndarray, held: int) -> tuple[np.ndarray, str]:
        label = regime.label(signals[None], self.cuts)[0]
        return self.shares[label, held], self.regimes[label]

    def table(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_product([self.regimes, self.actions], names=["regime", "held"])
        return pd.DataFrame(self.shares.reshape(len(index), -1), index, self.actions)

    def curve(self) -> pd.DataFrame:
        """By sweep: the exact ratio in the training window's model, and levels to read it by."""
        if self.training is None:
            raise InputError("This policy was saved without its learning curve. Fit it again.")
        return self.training.table(self.actions)


@storable
@dataclass(frozen=True, eq=False)
class FeaturePolicy:
    """A linear or neural policy on the signals themselves."""

    features: Features
    policy: Any

    def choose(self, signals: np.ndarray, held: int) -> tuple[np.ndarray, str]:
        return self.policy(self.features.observe(signals, held)), ""


@dataclass(frozen=True)
class MenuTiming:
    """What `OmegaRL` does when it has a menu. The fields are its settings, already checked."""

    learner: Any
    regimes: Regimes
    menu: Menu
    ratio: str | Ratio
    bags: int
    steps: int | None
    shrink: bool
    risk_floor: float = 0.0

    @property
    def tabular(self) -> bool:
        return isinstance(self.learner, CARVI | CAAC)

    def check(self, assets: tuple[str, ...], context: Context) -> None:
        Actions(self.menu, context, assets)

    def camdp(self, history: History, context: Context) -> CAMDP:
        """The market's CAMDP, without bagging. State `regime * actions + held`."""
        return self._model(history, context)[0].camdp()

    def _outcomes(self, history: History, context: Context) -> Outcomes:
        ratio = self.ratio if isinstance(self.ratio, Ratio) else RATIOS[self.ratio]
        return replay(history, context, self.menu, self.regimes, ratio)

    def _model(self, history: History, context: Context) -> tuple[MenuModel, Cuts]:
        outcomes = self._outcomes(history, context)
        cuts = self.regimes.cuts(outcomes.signals)
        labels = regime.label(outcomes.signals, cuts)
        # A user's reward need not be in units of return, so there is no mean to shrink.
        shrink = self.shrink and isinstance(self.ratio, str)
        return MenuModel(outcomes, labels, regime.count(cuts), shrink), cuts

    def learn(self, history: History, context: Context) -> RegimePolicy | FeaturePolicy:
        # Seeded by the row, so that a refit does not depend on the fits before it.
        seeds = np.random.SeedSequence([context.seed, history.length])
        resampling, training = map(np.random.default_rng, seeds.spawn(2))
        if not self.tabular:
            return self._learn_on_features(self._outcomes(history, context), training)
        model, cuts = self._model(history, context)
        sweeps, policies = self.steps or SWEEPS, []
        for _ in range(self.bags):
            mdp = model.camdp(model.resample(resampling) if self.bags > 1 else None)
            policies.append(train(self.learner, mdp, sweeps, training, True, checkpoints=1).policy)
        actions, bagged = model.outcomes.actions, np.mean(policies, axis=0)
        curve = record_curve(self.learner, model.camdp(), sweeps, training, bagged)
        shares = bagged.reshape(-1, len(actions), len(actions))
        return RegimePolicy(self.regimes.names(cuts), actions, cuts, shares, curve)

    def _learn_on_features(self, outcomes: Outcomes, rng: np.random.Generator) -> FeaturePolicy:
        from ratiorl.model.env import ReplayEnv

        # The market's own luck is common to all actions. Taking it out leaves every policy's
        # long-run ratio as it was, and most of the noise behind.
        reward, cost = outcomes.reward[:, 0, 0], outcomes.cost[:, 0, 0]
        luck = reward - cost * reward.mean() / cost.mean()
        env = ReplayEnv(replace(outcomes, reward=outcomes.reward - luck[:, None, None]))
        run = train(self.learner, env, self.steps or ENVIRONMENT_STEPS, rng, checkpoints=1)
        return FeaturePolicy(env.features, run.policy)

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        last = history.length - 1
        actions = Actions.of(self.menu, fitted.context, history)
        allocations = actions.at(history, last)
        signals = self.regimes.values(history, np.array([last]))[0]
        if not np.isfinite(signals).all():
            raise InputError(f"A regime signal has no value on {history.dates[-1]:%Y-%m-%d}.")
        distance = np.abs(allocations - held).sum(axis=1).round(9)
        nearest = int(distance.argmin()) if held.any() else 0
        shares, name = fitted.learned.choose(signals, nearest)
        mix = [
            f"{shares[a]:.0%} {actions.names[a]}" for a in np.argsort(-shares) if shares[a] > 0.005
        ]
        now = f"The holdings are nearest to {actions.names[nearest]}" if held.any() else "From cash"
        reason = f"{now}; in this market the policy then takes {', '.join(mix)}."
        return Decision(shares @ allocations, reason, name)
