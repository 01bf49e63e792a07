"""Training CARVI or CAAC: first what an action earns in one period, and then what it is worth.

A step of 1, the default, is the largest that is safe. A learner's own steps are shares of that.
"""

from collections.abc import Iterator
from dataclasses import fields
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from ratiorl.errors import InputError
from ratiorl.learners.asset.evidence import Posterior
from ratiorl.learners.asset.sweeps import Transitions, caac_sweep, carvi_sweep
from ratiorl.rl.caac import CAAC
from ratiorl.rl.carvi import CARVI
from ratiorl.rl.rules import carvi_ratio
from ratiorl.rl.schedules import Decay, step_at

MAX_SWEEPS = 500
_SETTLED_EDGE = 0.01  # a sweep's largest update, in standard errors
_SETTLED_VALUE = 0.002  # the size of an update, as a share of the advantage's


class Trained(NamedTuple):
    """`progress` is by sweep, from none: the share of the first squared error that is gone."""

    weights: np.ndarray
    ratio: float
    progress: np.ndarray


def check_learner(learner: CARVI | CAAC) -> None:
    """Refuse the settings that would change nothing here."""
    name, default = type(learner).__name__, CARVI() if isinstance(learner, CARVI) else CAAC()
    if learner.features is not None:
        raise InputError(
            "OmegaRL makes its own features, from each asset's signals, so the learner takes "
            "no features=. Give yours as signals by asset, with "
            "rr.Market(prices, signals={name: table})."
        )
    for setting in (each.name for each in fields(default)):
        value = getattr(learner, setting)
        if not setting.endswith("step") and value != getattr(default, setting):
            raise InputError(
                f"{name}'s {setting}={value} would change nothing: with no menu, OmegaRL sweeps "
                "every action of every past state, in units of its own. Leave it at its default. "
                "The steps can be set."
            )
        if setting.endswith("step") and _share(value, 0) > 1:
            raise InputError(
                f"With no menu, {name}'s {setting} is a share of the largest safe step, so it is "
                f"1 at most, not {value}."
            )


def _share(step: float | Decay | None, sweep: int) -> float:
    return 1.0 if step is None else step_at(step, sweep)


def learn_edge(learner: CARVI | CAAC, posterior: Posterior, sweeps: int | None) -> np.ndarray:
    """The weights of one period's edge, by gradient steps from zero, with decay to the prior.

    This part of the TD error is linear in the samples, so each sweep covers the whole history.
    """
    step = learner.step if isinstance(learner, CARVI) else learner.actor_step
    error = posterior.first_error
    weights = np.zeros_like(error)
    for sweep in range(MAX_SWEEPS if sweeps is None else sweeps):
        direction = error / posterior.precisions
        if (error * direction).max() < (_SETTLED_EDGE**2 if sweeps is None else 1e-20):
            break
        curved = posterior.curved(direction)
        length = _share(step, sweep) * np.vdot(error, direction) / np.vdot(direction, curved)
        weights, error = weights + length * direction, error - length * curved
    return weights


def learn_advantage(learner: CARVI | CAAC, moves: Transitions, sweeps: int | None) -> Trained:
    """Sweep that many times from zero weights or, by default, until they settle."""
    features, errors = moves.now.features, []
    squares = features @ features.T / features.shape[1]
    run = _carvi(learner, moves) if isinstance(learner, CARVI) else _caac(learner, moves)
    for weights, ratio, update in islice(run, 1 + (MAX_SWEEPS if sweeps is None else sweeps)):  # noqa: B007
        errors.append(float(np.vdot(update @ squares, update)))
        if sweeps is None and errors[-1] <= _SETTLED_VALUE**2 * (weights @ squares @ weights):
            break
    return Trained(weights, ratio, (1 - np.array(errors) / max(errors[0], 1e-300)).clip(0))


def _carvi(learner: CARVI, moves: Transitions) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
    weights, reference_value = np.zeros(len(moves.now.features)), 0.0
    ratio = moves.gain / moves.loss
    for sweep in count():
        update, level = carvi_sweep(moves, weights, reference_value, ratio)
        yield weights, ratio, update
        step = _share(learner.step, sweep)
        weights, reference_value = weights + step * update, reference_value + step * level
        ratio_step = _share(learner.ratio_step, sweep) / moves.loss
        ratio = carvi_ratio(ratio, ratio_step, reference_value)


def _caac(learner: CAAC, moves: Transitions) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
    actor, critics = np.zeros(len(moves.now.features)), np.zeros((2, len(moves.now.features)))
    means = np.array([moves.gain, moves.loss])
    for sweep in count():
        to_actor, to_critics, to_means = caac_sweep(moves, actor, critics, means)
        critic_step = _share(learner.critic_step, sweep)
        yield actor, means[0] / means[1], np.vstack([to_actor, (critic_step > 0) * to_critics])
        actor = actor + _share(learner.actor_step, sweep) * to_actor
        critics = critics + critic_step * to_critics
        means = means + _share(learner.mean_step, sweep) * to_means
