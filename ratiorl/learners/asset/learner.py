"""Learning one policy for any asset, and trading on its views."""

from dataclasses import dataclass, replace

import numpy as np

from ratiorl.checks import check_choice
from ratiorl.errors import InputError, listed
from ratiorl.learners.asset import model as asset_model
from ratiorl.learners.asset.conditions import Conditions
from ratiorl.learners.asset.exposure import exposure_features, exposure_for, exposure_lesson
from ratiorl.learners.asset.model import Calendar
from ratiorl.learners.asset.policy import AssetPolicy
from ratiorl.learners.asset.signals import BETA, DAYS_NEEDED, HORIZONS, AssetSignals, Panel
from ratiorl.learners.asset.training import Lean, Lesson, learn_lean
from ratiorl.learners.asset.views import Explanation, Views
from ratiorl.learners.settings import Learning
from ratiorl.market.history import History
from ratiorl.optimise.allocator import Forecast, allocate, risk_appetite
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.rl.camdp import CAMDP
from ratiorl.strategies.neutral import Neutral
from ratiorl.strategies.protocol import BuiltIn, Fitted
from ratiorl.terms.context import Context

TRUST = 0.64  # the share of a view that is acted on: published effects fade, and so do learned ones
_UNSHRUNK = 50  # times the prior's usual deviation


@dataclass(frozen=True)
class AssetLearner(Learning):
    """`OmegaRL` with no menu."""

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
        learned = {"words": fitted.learned.in_words(), "effects": fitted.learned.effects()}
        if decision is None:
            return Explanation(**learned)
        table = decision.views and decision.views.table().assign(weight=decision.weights)
        return Explanation(**vars(decision), **learned, table=table)

    def camdp(self, history: History, context: Context) -> CAMDP:
        _, lessons = self._lessons(history, context, Calendar.of(history, context))
        return asset_model.binned(lessons[0])

    def _lessons(
        self, history: History, context: Context, calendar: Calendar
    ) -> tuple[Conditions, list[Lesson]]:
        lessons, rows = [], calendar.rows(history)
        if len(rows):
            conditions, codes = Conditions.fit(self.regimes, history, rows)
            found = asset_model.lessons(
                history, context, calendar, self.ratio, codes, conditions.is_given
            )
            lessons = [lesson for lesson in found if lesson]
        if len(lessons) < 2:
            raise InputError(
                f"The history to {history.dates[-1]:%Y-%m-%d} ({history.length} rows) is too short "
                f"to learn from: after its first half year it has no whole {context.rebalance} "
                "period with a loss in it. Give earlier prices, a longer warm-up or a later start."
            )
        blocks = calendar.blocks(len(rows))
        if self.mismatched:
            first = np.random.default_rng(context.seed).integers(2, size=blocks[-1] // 2 + 1)
            swapped = first[blocks // 2] == blocks % 2  # one block of each pair
            lessons = [replace(each, log=each.log.swapped(swapped)) for each in lessons]
        signals = calendar.signals(history)
        if self.shrink:
            givens = zip(lessons, (len(signals.given), 0), strict=True)
            lessons = [asset_model.widened(each, blocks, given) for each, given in givens]
        else:
            lessons = [replace(each, spread=_UNSHRUNK * each.spread) for each in lessons]
        if any(left_out := self._left_out(signals)[:-1]):
            lessons[0] = replace(lessons[0], spread=np.where(left_out, 1e-9, lessons[0].spread))
        return conditions, lessons

    def _left_out(self, signals: AssetSignals) -> list[bool]:
        names = (*signals.names, BETA)
        for name in self.leave_out:
            check_choice("A signal in leave_out", name, dict.fromkeys((*HORIZONS, *names)))
        return [name in self.leave_out for name in names]

    def learn(self, history: History, context: Context) -> AssetPolicy:
        calendar = Calendar.of(history, context)
        # Learners that differ in nothing else share their lessons.
        kept = history.cached(_kept_lessons, context, replace(self, learner=None))
        if history.length not in kept:
            kept[history.length] = self._lessons(history, context, calendar)
        conditions, lessons = kept[history.length]
        codes, rng = lessons[0].context, np.random.default_rng([context.seed, history.length])
        blocks = calendar.blocks(len(codes))
        leans = [self._bagged(lesson, blocks, rng) for lesson in lessons]
        weights = np.hstack([lean.weights for lean in leans])
        covariance = np.concatenate(
            [asset_model.uncertainty(*each, blocks) for each in zip(lessons, leans, strict=True)]
        )
        # The allocator already expects the market's usual reward: only a change of it is a view.
        weights[0, -1] = covariance[-1, 0] = covariance[-1, :, 0] = 0
        signals, progress = calendar.signals(history), leans[0].progress
        weights[:, self._left_out(signals)] = covariance[self._left_out(signals)] = 0
        exposure = self._learn_exposure(history, context, calendar, codes[:, conditions.is_given])
        return AssetPolicy(signals, conditions, weights, covariance, progress, exposure)

    def _bagged(self, lesson: Lesson, blocks: np.ndarray, rng: np.random.Generator) -> Lean:
        """The lesson learned or, with bags, the mean over random reweightings of its blocks."""
        lean = learn_lean(self.learner, lesson, self.steps)
        if self.bags == 1:
            return lean
        draws = rng.exponential(size=(self.bags, blocks[-1] + 1))[:, blocks]
        lessons = (replace(lesson, evidence=lesson.evidence * draw) for draw in draws)
        weights = [learn_lean(self.learner, each, self.steps).weights for each in lessons]
        return replace(lean, weights=np.mean(weights, axis=0))

    def _learn_exposure(
        self, history: History, context: Context, calendar: Calendar, given: np.ndarray
    ) -> np.ndarray | None:
        # Against a benchmark, cash is a bet like any other, and the prior says nothing of it.
        if context.min_exposure == 1 or context.relative or self.steps == 0:
            return None
        market = Panel.of(history, context).market[: history.length]
        lesson = exposure_lesson(history, context, calendar, self.ratio, market, given)
        if lesson is None:
            return None
        lesson = asset_model.widened(lesson, blocks := calendar.blocks(len(given)))
        lean = learn_lean(self.learner, lesson, self.steps)
        covariance = asset_model.uncertainty(lesson, lean, blocks)
        return np.column_stack([lean.weights[0], np.sqrt(covariance.ravel())])

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        policy: AssetPolicy = fitted.learned
        context, last = fitted.context, np.array([history.length - 1])
        codes, regime = policy.conditions.today(self.regimes, history)
        scores = policy.scores(history, Panel.of(history, context))
        effects, exposure = codes @ policy.weights, 1.0
        if policy.exposure is not None:
            given = codes[None, policy.conditions.is_given]
            features = exposure_features(history, last, policy.signals.hold_days, given)
            exposure = exposure_for(features[0] @ policy.exposure[:, 0], context.min_exposure)
        forecast = Forecast(TRUST * (scores @ effects), exposure, risk_appetite(self.ratio))
        target = allocate(forecast, fitted.rulebook, Day(history, context, held), self.risk_floor)

        views = Views(history.assets, policy.names, scores, effects, target.weights)
        stale = [name for name in policy.needs if history.lacks_signal(name, -1)]
        left_out = (f"{listed(stale)} had no current value, so gave no view",) if stale else ()
        return replace(
            target,
            reason=_reason(views, exposure),
            regime=regime,
            exceptions=target.exceptions + left_out,
            asset_reasons=views.reason,
            views=views,
        )


def _kept_lessons(
    history: History, context: Context, settings: AssetLearner
) -> dict[int, tuple[Conditions, list[Lesson]]]:
    return {}


def _reason(views: Views, exposure: float) -> str:
    strongest = int(np.abs(views.effects).argmax())
    reason = "It has no views, and weighs risk and costs alone."
    if effect := views.effects[strongest]:
        reason = (
            "It weighs its views against risk and costs. The strongest is for a "
            f"{'high' if effect > 0 else 'low'} score on {views.signals[strongest]}."
        )
    if exposure < 0.995:
        reason += f" The market's state calls for {1 - exposure:.0%} in cash."
    return reason
