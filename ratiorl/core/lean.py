"""CARVI and CAAC with linear features, on a log of periods that shows both actions' outcomes.

The CAMDP has two actions, to lean toward something or away from it, and neither changes the next
state. Each state's score estimates the advantage of leaning toward: half the difference that it
makes to reward − ρ·cost. Weight decay pulls the scores to a prior.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice

import numpy as np

from ratiorl.core import lean_loops
from ratiorl.core.caac import CAAC
from ratiorl.core.carvi import CARVI
from ratiorl.core.lean_loops import AWAY, TOWARD
from ratiorl.core.rules import carvi_ratio
from ratiorl.core.schedules import Decay, step_at

SHARPNESS = 4.0  # the actor's log odds for each unit of score
MAX_SWEEPS = 500
_SETTLED = 1e-3  # a sweep's largest move, in standard errors


@dataclass(frozen=True, eq=False)
class Log:
    """States and outcomes. Period t holds the samples from `starts[t]` to `starts[t + 1]`."""

    features: np.ndarray  # [sample, feature]
    reward: np.ndarray  # [sample, action]
    cost: np.ndarray  # [sample, action]
    starts: np.ndarray
    products: np.ndarray  # [period, feature, feature + 2]: features times themselves, and times
    # half the difference that the action makes to reward and to cost
    totals: np.ndarray  # [period, 2]: reward and cost, at the mean of the actions

    @classmethod
    def of(
        cls, features: np.ndarray, reward: np.ndarray, cost: np.ndarray, seen: np.ndarray
    ) -> "Log":
        """From arrays [period, slot, ...], of which the slots `seen` are samples."""
        features = features * seen[..., None]
        edges = np.stack([x[..., TOWARD] - x[..., AWAY] for x in (reward, cost)], axis=-1) / 2
        both = (np.concatenate(pair, axis=1) for pair in zip(features, edges, strict=True))
        products = np.array([x[:, :-2].T.astype(float) @ x for x in both])
        totals = np.column_stack(
            [(x * seen[..., None]).sum(axis=(1, 2), dtype=float) / 2 for x in (reward, cost)]
        )
        starts = np.r_[0, np.cumsum(seen.sum(axis=1))]
        return cls(features[seen], reward[seen], cost[seen], starts, products, totals)

    def first(self, periods: int) -> "Log":
        samples = (x[: self.starts[periods]] for x in (self.features, self.reward, self.cost))
        sums = self.products[:periods], self.totals[:periods]
        return Log(*samples, self.starts[: periods + 1], *sums)  # type: ignore[call-arg]

    def swapped(self, periods: np.ndarray) -> "Log":
        """The same log, with the two actions' outcomes exchanged in the periods marked."""
        marked = np.repeat(periods, np.diff(self.starts))[:, None]
        reward, cost = (np.where(marked, x[:, ::-1], x) for x in (self.reward, self.cost))
        products = self.products.copy()
        products[periods, :, -2:] *= -1
        return Log(self.features, reward, cost, self.starts, products, self.totals)


@dataclass(frozen=True, eq=False)
class Lesson:
    """A log, and how to read it. Weights are [context, feature]: every product is a feature.

    context: [period, context], what all of a period's states have in common.
    evidence: [period], how many independent observations each of its samples is worth.
    unit: the advantage that a score of 1 stands for.
    prior, spread: the weights' mean and standard deviation before any evidence.
    """

    log: Log
    context: np.ndarray
    evidence: np.ndarray
    unit: float
    prior: np.ndarray
    spread: np.ndarray

    @cached_property
    def size(self) -> float:
        return float(self.evidence @ np.diff(self.log.starts))

    @cached_property
    def means(self) -> np.ndarray:
        """The mean reward and cost of choosing at random."""
        return self.evidence @ self.log.totals / self.size

    @cached_property
    def curvature(self) -> np.ndarray:
        """The precision of the flattened weights: the evidence's and the prior's."""
        (periods, contexts), features = self.context.shape, self.prior.shape[1]
        pairs = self.context[:, :, None] * self.context[:, None] * self.evidence[:, None, None]
        squares = self.log.products[:, :, :-2].reshape(periods, -1)
        summed = (pairs.reshape(periods, -1).T @ squares).reshape(2 * (contexts,) + 2 * (features,))
        side = self.prior.size
        return summed.transpose(0, 2, 1, 3).reshape(side, side) + np.diag(self.spread.ravel() ** -2)

    def pulls(self, ratio: float) -> np.ndarray:
        """[period, weight]: each period's update to the flattened weights, were they all zero."""
        edge = self.log.products[:, :, -2:] @ [1, -ratio] * (self.evidence / self.unit)[:, None]
        return self._in_context(edge)

    def explained(self, weights: np.ndarray) -> np.ndarray:
        """[period, weight]: how much of each period's pull these weights account for."""
        scores = np.einsum("pab,pb->pa", self.log.products[:, :, :-2], self.context @ weights)
        return self._in_context(scores * self.evidence[:, None])

    def _in_context(self, by_feature: np.ndarray) -> np.ndarray:
        return (self.context[:, :, None] * by_feature[:, None]).reshape(len(by_feature), -1)

    def exact(self, ratio: float) -> np.ndarray:
        """The weights at which the updates balance, in closed form: the check on the learners."""
        pull = self.pulls(ratio).sum(axis=0) + (self.prior / self.spread**2).ravel()
        return np.linalg.solve(self.curvature, pull).reshape(self.prior.shape)


@dataclass(frozen=True, eq=False)
class Lean:
    """Learned weights and the learner's own ratio. `progress` is by sweep, from none: the share
    reached of the most that any weights add to the objective, prior included."""

    weights: np.ndarray
    ratio: float
    progress: np.ndarray


def learn_lean(learner: CARVI | CAAC, lesson: Lesson, sweeps: int | None = None) -> Lean:
    """Sweep that many times from zero weights or, by default, until they settle."""
    path, ratio = [np.zeros_like(lesson.prior)], lesson.means[0] / lesson.means[1]
    precision = np.diag(lesson.curvature).reshape(lesson.prior.shape)
    run = (_carvi if isinstance(learner, CARVI) else _caac)(learner, lesson)  # type: ignore[arg-type]
    for weights, estimate in islice(run, MAX_SWEEPS if sweeps is None else sweeps):
        moved, ratio = ((weights - path[-1]) ** 2 * precision).max(), estimate
        path.append(weights)
        if sweeps is None and moved < _SETTLED**2:
            break
    errors = (np.array(path) - lesson.exact(ratio)).reshape(len(path), -1)
    shortfall = ((errors @ lesson.curvature) * errors).sum(axis=1)
    return Lean(path[-1], float(ratio), 1 - shortfall / max(shortfall[0], 1e-300))


class _Steps:
    """A sweep's steps. The default is the largest that converges; a learner's own step is taken
    once for each sample, as in the paper, up to that."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, diagonal = lesson, np.diag(lesson.curvature)
        spectrum = np.linalg.eigvalsh(lesson.curvature / np.sqrt(np.outer(diagonal, diagonal)))
        longest = min(2 / (spectrum[0] + spectrum[-1]), 1.8 / spectrum[-1])
        self.longest = (longest / diagonal).reshape(lesson.prior.shape)

    def share(self, step: float | Decay | None, sweep: int) -> float:
        samples = len(self.lesson.log.features)
        return 1.0 if step is None else min(step_at(step, sweep * samples) * samples, 1.0)

    def moved(
        self, weights: np.ndarray, update: np.ndarray, step: float | Decay | None, sweep: int
    ) -> np.ndarray:
        decay = (weights - self.lesson.prior) / self.lesson.spread**2
        return weights + self.share(step, sweep) * self.longest * (update - decay)


def _arrays(lesson: Lesson) -> tuple:
    log = lesson.log
    return (
        log.features,
        log.reward,
        log.cost,
        log.starts,
        lesson.context,
        lesson.evidence,
        lesson.unit,
    )


def _carvi(learner: CARVI, lesson: Lesson) -> Iterator[tuple[np.ndarray, float]]:
    steps, weights, (reward, cost) = _Steps(lesson), np.zeros_like(lesson.prior), lesson.means
    ratio, reference_value = reward / cost, 0.0
    for sweep in count():
        update, error = lean_loops.carvi_sweep(*_arrays(lesson), weights, ratio, reference_value)
        weights = steps.moved(weights, update, learner.step, sweep)
        reference_value += error
        ratio = carvi_ratio(ratio, steps.share(learner.ratio_step, sweep) / cost, reference_value)
        yield weights, ratio


def _caac(learner: CAAC, lesson: Lesson) -> Iterator[tuple[np.ndarray, float]]:
    steps, weights, means = _Steps(lesson), np.zeros_like(lesson.prior), lesson.means
    for sweep in count():
        update, *errors = lean_loops.caac_sweep(*_arrays(lesson), weights, *means, SHARPNESS)
        weights = steps.moved(weights, update, learner.actor_step, sweep)
        means = means + steps.share(learner.mean_step, sweep) * np.array(errors)
        yield weights, means[0] / means[1]
