"""CARVI and CAAC with linear features, on a log of periods that shows both actions' outcomes.

The CAMDP has two actions, to lean toward something or away from it, and neither changes the next
state. Each state's score estimates the advantage of leaning toward: half the difference that it
makes to reward − ρ·cost. Weight decay pulls the scores to a prior.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from ratiorl.learners.asset.sweeps import AWAY, TOWARD, caac_sweep, carvi_sweep
from ratiorl.rl.caac import CAAC
from ratiorl.rl.carvi import CARVI
from ratiorl.rl.rules import carvi_ratio
from ratiorl.rl.schedules import Decay, step_at

SHARPNESS = 4.0  # the actor's log odds for each unit of score
MAX_SWEEPS = 500
_SETTLED = 0.01  # a sweep's largest move, in standard errors
_CELLS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class Log:
    """States and outcomes. Period t holds the samples from `starts[t]` to `starts[t + 1]`.

    products: [period, feature, feature + 2], the sums of the features times themselves, and times
        half the difference that the action makes to reward and to cost.
    totals: [period, 2], the sums of reward and cost at the mean of the two actions.
    """

    features: np.ndarray  # [feature, sample]
    reward: np.ndarray  # [action, sample]
    cost: np.ndarray  # [action, sample]
    starts: np.ndarray
    products: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(
        cls, features: np.ndarray, reward: np.ndarray, cost: np.ndarray, seen: np.ndarray
    ) -> "Log":
        """From arrays [feature or action, period, slot], whose samples are the slots `seen`."""
        edges = [(x[TOWARD] - x[AWAY]) / 2 for x in (reward, cost)]
        products, columns = [], (*features, *edges)
        for part in np.array_split(np.arange(len(seen)), seen.size // _CELLS_AT_ONCE + 1):
            both = np.stack([x[part] * seen[part] for x in columns], axis=1, dtype=float)
            products.append(both[:, :-2] @ both.transpose(0, 2, 1))
        totals = np.column_stack(
            [(x * seen).sum(axis=(0, 2), dtype=float) / 2 for x in (reward, cost)]
        )
        features, reward, cost = (
            x.reshape(len(x), -1).compress(seen.ravel(), axis=1).astype(np.float32, copy=False)
            for x in (features, reward, cost)
        )
        starts = np.r_[0, np.cumsum(seen.sum(axis=1))]
        return cls(features, reward, cost, starts, np.concatenate(products), totals)

    def first(self, periods: int) -> "Log":
        """The same samples, of which only those of the first periods are reached."""
        sums = {"products": self.products[:periods], "totals": self.totals[:periods]}
        return replace(self, starts=self.starts[: periods + 1], **sums)

    def swapped(self, periods: np.ndarray) -> "Log":
        """The same log, with the two actions' outcomes exchanged in the periods marked."""
        marked = np.flatnonzero(np.repeat(periods, np.diff(self.starts)))
        reward, cost, products = self.reward.copy(), self.cost.copy(), self.products.copy()
        reward[:, marked], cost[:, marked] = reward[::-1, marked], cost[::-1, marked]
        products[periods, :, -2:] *= -1
        return replace(self, reward=reward, cost=cost, products=products)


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

    @cached_property
    def longest_steps(self) -> np.ndarray:
        """For each weight, the step at which sweeps converge fastest."""
        diagonal = np.diag(self.curvature)
        least, most = np.linalg.eigvalsh(self.curvature / np.sqrt(np.outer(diagonal, diagonal)))[
            [0, -1]
        ]
        return (min(2 / (least + most), 1.8 / most) / diagonal).reshape(self.prior.shape)

    def pulls(self, ratio: float) -> np.ndarray:
        """[period, weight]: each period's update to the flattened weights, were they all zero."""
        edge = self.log.products[:, :, -2] - ratio * self.log.products[:, :, -1]
        return self._in_context(edge * (self.evidence / self.unit)[:, None])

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


class _Sweeper:
    """Runs a sweep and moves the weights. The default step is the largest that converges; a
    learner's own is taken once for each sample, as in the paper, up to that."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, log = lesson, lesson.log
        self.weights, self.sweeps = np.zeros_like(lesson.prior), 0
        self._data = log.features, log.reward, log.cost, log.starts, lesson.evidence, lesson.unit
        self._updates = np.empty((len(lesson.context), len(log.features)))
        self._scratch = np.empty(np.diff(log.starts).max())
        self._counted = lesson.context.T * lesson.evidence

    def share(self, step: float | Decay | None) -> float:
        samples = int(self.lesson.log.starts[-1])
        return 1.0 if step is None else min(step_at(step, self.sweeps * samples) * samples, 1.0)

    def sweep(self, loop: Callable[..., Any], step: float | Decay | None, *memory: float) -> Any:
        """Returns the mean of the loop's TD errors."""
        lesson, slopes = self.lesson, self.lesson.context @ self.weights
        errors = loop(*self._data, slopes, self._updates, self._scratch, *memory)
        update = self._counted @ self._updates - (self.weights - lesson.prior) / lesson.spread**2
        self.weights = self.weights + self.share(step) * lesson.longest_steps * update
        self.sweeps += 1
        return np.divide(errors, lesson.size)


def _carvi(learner: CARVI, lesson: Lesson) -> Iterator[tuple[np.ndarray, float]]:
    sweeper, (reward, cost) = _Sweeper(lesson), lesson.means
    ratio, reference_value = reward / cost, 0.0
    while True:
        reference_value += sweeper.sweep(carvi_sweep, learner.step, ratio, reference_value)
        ratio = carvi_ratio(ratio, sweeper.share(learner.ratio_step) / cost, reference_value)
        yield sweeper.weights, ratio


def _caac(learner: CAAC, lesson: Lesson) -> Iterator[tuple[np.ndarray, float]]:
    sweeper, means = _Sweeper(lesson), lesson.means
    while True:
        errors = sweeper.sweep(caac_sweep, learner.actor_step, *means, SHARPNESS)
        means = means + sweeper.share(learner.mean_step) * errors
        yield sweeper.weights, means[0] / means[1]
