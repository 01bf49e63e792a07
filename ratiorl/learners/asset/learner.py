"""Learning one policy for any asset, and trading on its views."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ratiorl.checks import check_choice
from ratiorl.errors import InputError, listed
from ratiorl.learners.asset.conditions import Conditions
from ratiorl.learners.asset.evidence import Posterior
from ratiorl.learners.asset.exposure import (
    BAND_SHARE,
    exposure_features,
    exposure_for,
    exposure_posterior,
    exposure_replay,
    exposure_switching,
)
from ratiorl.learners.asset.foresight import Foresight
from ratiorl.learners.asset.model import TRUST, Calendar, Experience
from ratiorl.learners.asset.persistence import Persistence
from ratiorl.learners.asset.policy import AssetPolicy
from ratiorl.learners.asset.signals import (
    BETA,
    DAYS_NEEDED,
    HORIZONS,
    AssetSignals,
    Panel,
    latest_scores,
)
from ratiorl.learners.asset.tabular import discretised
from ratiorl.learners.asset.training import learn_edge
from ratiorl.learners.asset.views import Explanation, Views
from ratiorl.learners.settings import Learning
from ratiorl.market.history import History
from ratiorl.optimise.allocator import Forecast, allocate, risk_appetite
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.carvi import CARVI
from ratiorl.strategies.neutral import Neutral
from ratiorl.strategies.patience import cost_share, switching_costs
from ratiorl.strategies.protocol import BuiltIn, Fitted
from ratiorl.terms.context import Context

_UNSHRUNK = 50  # times the prior's usual deviation
_TABULAR_SAMPLES = 100_000
_NO_ROOM = 1e-6  # a weight


@dataclass(frozen=True, eq=False)
class Past:
    """What one fit has seen."""

    experience: Experience
    conditions: Conditions
    codes: np.ndarray
    posteriors: list[Posterior]  # on tilting to an asset, and to the market

    @cached_property
    def persistence(self) -> Persistence:
        return Persistence.of(self.experience, len(self.codes))

    @property
    def nbytes(self) -> int:
        """At most: the posteriors keep tables that are as large as their sums."""
        return (
            sum(each.evidence.sums.squares.nbytes for each in self.posteriors) + self.codes.nbytes
        )


@dataclass(frozen=True)
class AssetLearner(Learning):
    """`OmegaRL` with no menu or, with no `learner`, `Regression`."""

    leave_out: tuple[str, ...]
    mismatched: bool = False

    @property
    def has_views(self) -> bool:
        return True

    def days_needed(self, history: History) -> float:
        return DAYS_NEEDED

    def rulebook(self, assets: tuple[str, ...], context: Context) -> Rulebook:
        return Neutral(self.risk_floor).rulebook(assets, context)

    def controls(self) -> dict[str, BuiltIn]:
        return {"neutral": Neutral(self.risk_floor)}

    def placebo(self) -> BuiltIn:
        return replace(self, mismatched=True)

    def explain(
        self, fitted: Fitted, history: History | None, decision: Decision | None
    ) -> Explanation:
        policy: AssetPolicy = fitted.learned
        learned = {
            "words": policy.in_words(),
            "effects": policy.effects(),
            "lifetimes": policy.lifetimes(),
        }
        if decision is None:
            return Explanation(**learned)
        table = decision.views and decision.views.table().assign(weight=decision.weights)
        return Explanation(**vars(decision), **learned, table=table)

    def camdp(self, history: History, context: Context) -> CAMDP:
        past, policy = self._past(history, context), self.learn(history, context)
        replay = past.experience.replay(past.codes, policy.weights, _TABULAR_SAMPLES)
        if replay is None or policy.foresight is None:
            raise _too_short(history, "no two whole periods in a row")
        return discretised(replay, policy.foresight, TRUST * policy.weights[0])

    def _past(self, history: History, context: Context) -> Past:
        """CARVI and CAAC see the same."""
        alike = replace(self, learner=self.learner and CARVI())
        return history.dated(_read_past, alike, context)

    def read_past(self, history: History, context: Context) -> Past:
        # A regression cannot tell how long a signal lasts, so it must look a month ahead at least.
        calendar = Calendar.of(history, context, least_months=0 if self.learner else 1)
        found: list[Posterior] = []
        if len(rows := calendar.rows(history)):
            experience = history.cached(Experience, context, calendar, self.ratio)
            conditions, codes = Conditions.fit(self.regimes, history, rows)
            found = [each for each in experience.posteriors(codes, conditions.is_given) if each]
        if len(found) < 2:
            raise _too_short(history, f"no whole {context.rebalance} period with a loss in it")
        if self.mismatched:
            found = [_mismatched(each, context.seed) for each in found]
        if self.shrink:
            found = [found[0].calibrated(len(experience.signals.given)), found[1].calibrated()]
        else:
            found = [replace(each, prior_sd=_UNSHRUNK * each.prior_sd) for each in found]
        left_out = self._left_out(experience.signals)[:-1]
        found[0] = replace(found[0], prior_sd=np.where(left_out, 1e-9, found[0].prior_sd))
        return Past(experience, conditions, codes, found)

    def _left_out(self, signals: AssetSignals) -> np.ndarray:
        names = (*signals.names, BETA)
        for name in self.leave_out:
            check_choice("A signal in leave_out", name, dict.fromkeys((*HORIZONS, *names)))
        return np.array([name in self.leave_out for name in names])

    def learn(self, history: History, context: Context) -> AssetPolicy:
        past = self._past(history, context)
        rng = np.random.default_rng([context.seed, history.length])
        weights = np.hstack([self._bagged(each, rng) for each in past.posteriors])
        covariance = np.concatenate([each.covariance for each in past.posteriors])
        # The allocator already expects the market's usual reward: only a change of it is a view.
        weights[0, -1] = covariance[-1, 0] = covariance[-1, :, 0] = 0
        left_out = self._left_out(signals := past.experience.signals)
        weights[:, left_out] = covariance[left_out] = 0
        policy = AssetPolicy(signals, past.conditions, weights, covariance, np.array([0.0, 1.0]))
        if self.learner and (replay := past.experience.replay(past.codes, weights)):
            foresight, progress = Foresight.learn(
                self.learner, replay, TRUST * weights[0], self.steps
            )
            policy = replace(
                policy, foresight=foresight, progress=progress, persistence=past.persistence
            )
        # Against a benchmark, cash is a bet like any other, and the prior says nothing of it.
        if context.min_exposure == 1 or context.relative or self.steps == 0:
            return policy
        return self._with_exposure(policy, history, past)

    def _edge(self, posterior: Posterior) -> np.ndarray:
        return learn_edge(self.learner, posterior, self.steps) if self.learner else posterior.ridge

    def _bagged(self, posterior: Posterior, rng: np.random.Generator) -> np.ndarray:
        """The edge's weights or, with bags, their mean over random reweightings of the blocks."""
        if self.bags == 1:
            return self._edge(posterior)
        evidence = posterior.evidence
        draws = rng.exponential(size=(self.bags, evidence.blocks[-1] + 1))[:, evidence.blocks]
        bags = (replace(evidence, worth=evidence.worth * draw) for draw in draws)
        return np.mean([self._edge(replace(posterior, evidence=bag)) for bag in bags], axis=0)

    def _with_exposure(self, policy: AssetPolicy, history: History, past: Past) -> AssetPolicy:
        experience, given = past.experience, past.codes[:, past.conditions.is_given]
        rows = experience.rows[: len(given)]
        features = exposure_features(history, rows, policy.signals.hold_days, given)
        if (posterior := exposure_posterior(experience, self.ratio, features)) is None:
            return policy
        posterior = posterior.calibrated()
        effects, foresight = self._edge(posterior)[0], None
        if policy.foresight:
            replay = exposure_replay(experience, features, effects)
            foresight = Foresight.learn(self.learner, replay, effects, self.steps)[0]
        exposure = np.column_stack([effects, np.sqrt(posterior.covariance.ravel())])
        return replace(policy, exposure=exposure, exposure_foresight=foresight)

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        policy: AssetPolicy = fitted.learned
        context, day = fitted.context, Day(history, fitted.context, held)
        codes, regime = policy.conditions.today(self.regimes, history)
        scores = history.dated(latest_scores, policy.signals, Panel.of(history, context))
        effects, band = codes @ policy.weights, None
        share: np.ndarray | float = 1.0
        if foresight := policy.foresight:
            # Risk and the common return last as long as the position does, so its worth and its
            # cost are both put on one period's footing.
            switching = switching_costs(day, foresight.months)
            worth = foresight.effects(TRUST * policy.weights[0], TRUST * effects, switching)
            renewal = foresight.renewal(switching)
            effects = (renewal / TRUST)[:, None] * worth
            share = cost_share(switching, foresight.months, renewal)
            band = _in_own_risk(share * switching / TRUST, day)
            share = share * (context.holding_months / foresight.months)
        elif self.learner:  # It has seen no two periods in a row.
            share = Neutral().forecast(day).cost_share
        exposure, views = _exposure(policy, day, codes), TRUST * np.vecdot(scores, effects)
        forecast = Forecast(views, exposure, risk_appetite(self.ratio), share)
        target = allocate(forecast, fitted.rulebook, day, self.risk_floor)

        kept = None if context.target_volatility else held  # That scales every holding afterwards.
        barred = _barred(views, target.weights, fitted.rulebook, day)
        found = Views(
            history.assets, policy.names, scores, effects, target.weights, band, kept, barred
        )
        stale = [name for name in policy.needs if history.lacks_signal(name, -1)]
        left_out = (f"{listed(stale)} had no current value, so gave no view",) if stale else ()
        return replace(
            target,
            reason=_reason(found, exposure),
            regime=regime,
            exceptions=target.exceptions + left_out,
            asset_reasons=found.reason,
            views=found,
        )


def _read_past(history: History, learner: AssetLearner, context: Context) -> Past:
    return learner.read_past(history, context)


def _too_short(history: History, lack: str) -> InputError:
    return InputError(
        f"The history to {history.dates[-1]:%Y-%m-%d} ({history.length} rows) is too short to "
        f"learn from: after its first half year it has {lack}. Give earlier prices, a longer "
        "warm-up or a later start."
    )


def _mismatched(posterior: Posterior, seed: int) -> Posterior:
    """With the actions' outcomes exchanged in one block of each pair."""
    evidence, blocks = posterior.evidence, posterior.evidence.blocks
    first = np.random.default_rng(seed).integers(2, size=blocks[-1] // 2 + 1)
    sums = evidence.sums.swapped(first[blocks // 2] == blocks % 2)
    return replace(posterior, evidence=replace(evidence, sums=sums))


def _barred(views: np.ndarray, weights: np.ndarray, rulebook: Rulebook, day: Day) -> np.ndarray:
    """By asset: whether its own bound, or the cap on turnover, stops a trade along its view."""
    limits, cap = rulebook.limits, day.context.max_turnover
    room = np.where(views > 0, limits.high - weights, weights - limits.low)
    if cap is not None:
        room = np.minimum(
            room, cap - day.context.trade_share * np.abs(weights - day.held).sum() / 2
        )
    return room < _NO_ROOM


def _in_own_risk(views: np.ndarray, day: Day) -> np.ndarray:
    """From Sharpe ratios on the typical asset's risk. An asset with no risk has none."""
    if (risk := day.risk) is None:
        return views * np.nan
    return views / np.where(risk.moving, risk.shrunk.sizes, np.nan)


def _exposure(policy: AssetPolicy, day: Day, codes: np.ndarray) -> float:
    """What is held, if that is near enough to the best for a change not to pay."""
    if policy.exposure is None:
        return 1.0
    history, least, last = day.history, day.context.min_exposure, np.array([day.history.length - 1])
    given, effects = codes[None, policy.conditions.is_given], policy.exposure[:, 0]
    features = exposure_features(history, last, policy.signals.hold_days, given)[0]
    score = features @ effects
    if (foresight := policy.exposure_foresight) is None:
        return exposure_for(score, least)
    # Only the band is taken from the sweeps: their advantage is slower to leave a storm.
    switching = exposure_switching(history, day.context, last, foresight.months)
    band = BAND_SHARE * foresight.cost_share(switching)[0] * switching[0]
    low, high = (exposure_for(score + side * band, least) for side in (-1, 1))
    return float(min(max(day.held.sum(), low), high))


def _reason(views: Views, exposure: float) -> str:
    effects = np.add.reduce(views.effects) if views.effects.ndim == 2 else views.effects
    strongest = int(np.abs(effects).argmax())
    reason = "It has no views, and weighs risk and costs alone."
    if effect := effects[strongest]:
        reason = (
            "It weighs its views against risk and costs. The strongest is for a "
            f"{'high' if effect > 0 else 'low'} score on {views.signals[strongest]}."
        )
    if exposure < 0.995:
        reason += f" The market's state calls for {1 - exposure:.0%} in cash."
    return reason
