"""Learning which of a menu's allocations to hold in each state of the market."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.errors import InputError
from ratiorl.learners.menu.controls import ChoosesOnMenu
from ratiorl.learners.menu.curve import LearningCurve, record_curve
from ratiorl.learners.menu.features import Features
from ratiorl.learners.menu.floor import raise_to_floor
from ratiorl.learners.menu.menus import Actions, Menu
from ratiorl.learners.menu.model import MenuModel
from ratiorl.learners.menu.outcomes import Outcomes, replay
from ratiorl.learners.settings import Learning
from ratiorl.market import regimes as regime
from ratiorl.market.history import History
from ratiorl.market.regimes import Cuts, Regimes
from ratiorl.optimise.decision import Decision
from ratiorl.rl.caac import CAAC
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.carvi import CARVI
from ratiorl.rl.training import train
from ratiorl.stats.ratios import RATIOS
from ratiorl.storable import storable
from ratiorl.strategies.protocol import BuiltIn, Fitted, Learned
from ratiorl.terms.context import Context

SWEEPS = 300
ENVIRONMENT_STEPS = 10_000


@storable
@dataclass(frozen=True, eq=False)
class RegimePolicy(Learned):
    """`shares[regime, held, action]`: how much of the portfolio each allocation gets."""

    regimes: list[str]
    actions: list[str]
    cuts: Cuts
    shares: np.ndarray
    training: LearningCurve | None = None
    risk_floor: float = 0.0

    def choose(self, signals: np.ndarray, held: int) -> tuple[np.ndarray, str]:
        label = regime.label(signals[None], self.cuts)[0]
        return self.shares[label, held], self.regimes[label]

    def table(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_product([self.regimes, self.actions], names=["regime", "held"])
        return pd.DataFrame(self.shares.reshape(len(index), -1), index, self.actions)

    def html(self) -> str:
        return self.table().to_html(float_format="{:.0%}".format)

    def in_model(self) -> tuple[float, float]:
        if (run := self.training) is None:
            return super().in_model()
        return run.optimum - run.ratios[-1], run.traded

    def curve(self) -> pd.DataFrame:
        """By sweep: the exact ratio in the training window's model, and levels to read it by."""
        if self.training is None:
            raise InputError(
                "This policy has no learning curve: it was saved without one, or some policy in "
                "its model never pays a cost, so that the ratio is undefined."
            )
        return self.training.table(self.actions)


@storable
@dataclass(frozen=True, eq=False)
class FeaturePolicy(Learned):
    """A linear or neural policy on the signals themselves."""

    features: Features
    policy: Any
    risk_floor: float = 0.0

    def choose(self, signals: np.ndarray, held: int) -> tuple[np.ndarray, str]:
        return self.policy(self.features.observe(signals, held)), ""


class ShuffledRegimes(Regimes):
    """Trains on the regimes of dates half the history away: their spells stay, their link goes."""

    def training_values(self, history: History, rows: np.ndarray) -> np.ndarray:
        values = self.values(history, rows)
        known = np.isfinite(values).all(axis=1)
        values[known] = np.roll(values[known], known.sum() // 2, axis=0)
        return values


@dataclass(frozen=True)
class MenuLearner(ChoosesOnMenu, Learning):
    """`OmegaRL` with a menu."""

    menu: Menu

    def placebo(self) -> BuiltIn:
        return replace(self, regimes=ShuffledRegimes(**vars(self.regimes)))

    @property
    def tabular(self) -> bool:
        """Whether it learns a table over regimes, and not a function of the signals."""
        return isinstance(self.learner, CARVI | CAAC) and self.learner.features is None

    def check(self, assets: tuple[str, ...], context: Context) -> None:
        Actions(self.menu, context, assets)

    def camdp(self, history: History, context: Context) -> CAMDP:
        """The market's CAMDP, without bagging. State `regime * actions + held`."""
        return self._model(history, context)[0].camdp()

    def _outcomes(self, history: History, context: Context) -> Outcomes:
        return replay(history, context, self.menu, self.regimes, self.ratio)

    def _model(self, history: History, context: Context) -> tuple[MenuModel, Cuts]:
        outcomes = self._outcomes(history, context)
        cuts = self.regimes.cuts(outcomes.signals)
        labels = regime.label(outcomes.signals, cuts)
        # A user's reward need not be in units of return, so there is no mean to shrink.
        shrink = self.shrink and self.ratio in RATIOS.values()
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
        return RegimePolicy(self.regimes.names(cuts), actions, cuts, shares, curve, self.risk_floor)

    def _learn_on_features(self, outcomes: Outcomes, rng: np.random.Generator) -> FeaturePolicy:
        from ratiorl.learners.menu.env import ReplayEnv

        # The market's own noise is common to all actions. Taking it out leaves every policy's
        # long-run ratio as it was, and most of the variance behind.
        reward, cost = outcomes.reward[:, 0, 0], outcomes.cost[:, 0, 0]
        common = reward - cost * reward.mean() / cost.mean()
        env = ReplayEnv(replace(outcomes, reward=outcomes.reward - common[:, None, None]))
        _check_features(self.learner, env.features.observe(outcomes.signals[0], 0))
        run = train(self.learner, env, self.steps or ENVIRONMENT_STEPS, rng, checkpoints=1)
        return FeaturePolicy(env.features, run.policy, self.risk_floor)

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        return choose_from_menu(self.menu, self.regimes, history, held, fitted)


def explores_in_vain(learner: Any) -> bool:
    """Whether it sets `epsilon` for a table, which is swept whole. The paper's preset may."""
    is_table = isinstance(learner, CARVI) and learner.features is None
    return is_table and learner.epsilon != CARVI().epsilon and learner != CARVI.paper()


def _check_features(learner: Any, observation: np.ndarray) -> None:
    if (features := getattr(learner, "features", None)) is None:
        return
    try:
        features(observation)
    except (TypeError, ValueError, LookupError) as error:
        raise InputError(
            f"The learner's features failed with {error!r}. With a menu they are given an array "
            f"of {len(observation)} numbers, not a state's number: the standardised signals, "
            "then a one-hot of the allocation held."
        ) from error


def choose_from_menu(
    menu: Menu, regimes: Regimes, history: History, held: np.ndarray, fitted: Fitted
) -> Decision:
    """The mix of allocations that the fitted policy takes on the history's last row."""
    policy: RegimePolicy | FeaturePolicy = fitted.learned
    actions = Actions.of(menu, fitted.context, history)
    allocations = actions.at(history, history.length - 1)
    distance = np.abs(allocations - held).sum(axis=1).round(9)
    nearest = int(distance.argmin()) if held.any() else 0
    shares, name = policy.choose(regimes.latest(history), nearest)
    mix = [f"{shares[a]:.0%} {actions.names[a]}" for a in np.argsort(-shares) if shares[a] > 0.005]
    now = f"The holdings are nearest to {actions.names[nearest]}" if held.any() else "From cash"
    reason = f"{now}; in this market the policy then takes {', '.join(mix)}."

    weights, invested = shares @ allocations, allocations[: actions.invested]
    exposure = 1 - (1 - actions.exposure) * shares[actions.invested :].sum()
    moved, into = raise_to_floor(history, invested, weights, policy.risk_floor, exposure)
    if moved:
        weights = (1 - moved) * weights + moved * exposure * invested[into]
        reason += f" The risk floor moves {moved:.0%} of that into {actions.names[into]}."
    return Decision(weights, reason, name)
