"""Running a learner on a CAMDP or an environment."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ratiorl.checks import check_count
from ratiorl.errors import InputError, quoted
from ratiorl.rl.agents import DivergenceError, Learner
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.experience import Episodes, Sweeps, Walk

DIVERGED = 1e10  # times a step's reward or cost


@dataclass(frozen=True, eq=False)
class Curve:
    """A run at its checkpoints.

    steps: the steps, or synchronous sweeps, taken so far.
    ratio: reward earned ÷ cost paid since the last checkpoint, exploration included; NaN where
        nothing was paid. Synchronous training earns nothing, so there it is `estimate`.
    estimate: the learner's own estimate, ρ or μr/μc. It is no measure of the policy.
    policies: where states are numbered, an array [checkpoint, s, a] to `evaluate` exactly.
    """

    steps: np.ndarray
    ratio: np.ndarray
    estimate: np.ndarray
    policies: np.ndarray | None


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """A learned policy and its curve.

    Where states are numbered, `policy` is an array [s, a] of probabilities. Elsewhere it is a
    function from an observation to action probabilities. `ratio` and `optimum` are the policy's
    exact ratio and the best one, from a uniform start, or None where they are not known.
    """

    policy: Any
    curve: Curve
    ratio: float | None = None
    optimum: float | None = None

    @property
    def gap(self) -> float | None:
        if self.ratio is None or self.optimum is None:
            return None
        return max(self.optimum - self.ratio, 0.0)

    def __repr__(self) -> str:
        known = (
            f": ratio {self.ratio:.4g} of a best {self.optimum:.4g}" if self.gap is not None else ""
        )
        return f"Training of {self.curve.steps[-1]:,} steps{known}"


def train(
    learner: Learner,
    mdp: Any,
    steps: int = 200_000,
    seed: int | np.random.SeedSequence | np.random.Generator = 0,
    synchronous: bool = False,
    checkpoints: int = 20,
) -> Training:
    """`rr.train`, without its check against the exact answer."""
    check_count("steps", steps)
    check_count("checkpoints", checkpoints)
    if isinstance(learner, type) or not hasattr(learner, "start"):
        raise InputError(f"train needs a learner such as CARVI() or CAAC(), not {quoted(learner)}.")
    if not isinstance(seed, np.random.SeedSequence | np.random.Generator):
        check_count("seed", seed, 0)
    rng = np.random.default_rng(seed)
    source: Walk | Episodes
    if isinstance(mdp, CAMDP):
        source = (Sweeps if synchronous else Walk)(learner, mdp, steps, rng)
    elif synchronous:
        raise InputError("Synchronous training samples every state, so it needs a CAMDP.")
    else:
        source = Episodes(learner, mdp, steps, rng)

    agent, count = source.agent, min(checkpoints, steps)
    ends = [steps * (k + 1) // count for k in range(count)]
    done, ratios, estimates, policies = 0, [], [], []
    for end in ends:
        earned = paid = 0.0
        while done < end:
            chunk = min(end - done, source.chunk)
            reward, cost = source.advance(chunk)
            done, earned, paid = done + chunk, earned + reward, paid + cost
        if not agent.magnitude() <= DIVERGED * source.payoff + (source.payoff == 0):
            raise DivergenceError(
                f"{type(learner).__name__}'s values diverged within {done:,} steps. {agent.remedy}"
            )
        estimates.append(agent.estimate())
        ratios.append(earned / paid if paid else np.nan)
        policies.append(agent.policy())

    if not synchronous and np.isnan(ratios).all():
        raise InputError(
            f"The ratio is undefined: every cost was zero in {steps:,} steps. Check the costs, "
            "or train for longer."
        )
    curve = Curve(
        np.array(ends),
        np.array(estimates if synchronous else ratios),
        np.array(estimates),
        np.array(policies) if isinstance(policies[-1], np.ndarray) else None,
    )
    return Training(policies[-1], curve)
