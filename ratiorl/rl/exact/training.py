"""Training that checks itself against the exact answer, where there is one."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ratiorl.errors import RatioRLError
from ratiorl.rl import training
from ratiorl.rl.agents import Learner
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.exact.evaluation import evaluate
from ratiorl.rl.exact.ratio import solve
from ratiorl.rl.training import Training

MOST_STATES = 2000  # beyond which solving can take longer than training
_TOLERATED = 0.1  # of the optimum


class ShortOfOptimum(UserWarning):
    """Training ended well below the best ratio."""


def train(
    learner: Learner,
    mdp: Any,
    steps: int = 200_000,
    seed: int | np.random.SeedSequence | np.random.Generator = 0,
    synchronous: bool = False,
    checkpoints: int = 20,
) -> Training:
    """Learn a `policy`, and record its `curve`.

    On a CAMDP of up to 2,000 states the result also has the policy's exact `ratio`, the `optimum`
    and the `gap` between them, and a gap of over a tenth of the optimum gives a warning.

    learner: Such as `rr.CARVI()` or `rr.CAAC()`.
    mdp: An `rr.CAMDP`, or a Gymnasium environment that gives its cost in `info["cost"]`. One whose
        reward is a blend gives the ratio's numerator in `info["gain"]`.
    steps: How many transitions to learn from.
    seed: The source of all randomness.
    synchronous: Make each step a sweep over all of a CAMDP's state-action pairs.
    checkpoints: The curve's evenly spaced points. Their number does not change what is learned.

    Example:
    >>> mdp = rr.CAMDP([[[1.0], [1.0]]], reward=[[2.0, 3.0]], cost=[[1.0, 2.0]])
    >>> rr.train(rr.CARVI(), mdp, steps=5_000).gap
    0.0
    """
    run = training.train(learner, mdp, steps, seed, synchronous, checkpoints)
    if not isinstance(mdp, CAMDP) or mdp.n_states > MOST_STATES:
        return run
    with suppress(RatioRLError):  # There is no best ratio, or rounding hides it.
        optimum = solve(mdp, np.full(mdp.n_states, 1 / mdp.n_states)).ratio
        run = replace(run, ratio=evaluate(mdp, run.policy).ratio, optimum=optimum)
        if run.gap is not None and run.gap > _TOLERATED * abs(optimum) + 1e-9:
            remedy = "more steps" if synchronous else "more steps or synchronous=True"
            warnings.warn(
                f"The policy's ratio is {run.ratio:.4g}, and the best is {optimum:.4g}. Try "
                f"{remedy}, or take the exact answer from rr.solve.",
                ShortOfOptimum,
                stacklevel=2,
            )
    return run
