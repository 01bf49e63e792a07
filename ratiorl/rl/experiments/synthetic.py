"""The paper's tabular experiment: eight random CAMDPs, learned many times over."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ratiorl.rl.caac import CAAC
from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.carvi import CARVI
from ratiorl.rl.exact.evaluation import evaluate
from ratiorl.rl.exact.ratio import solve
from ratiorl.rl.training import train

WINDOW = 1_000
POLICIES_SCORED = 40
KERNEL_SEED = 1776
PAYOFFS: dict[tuple[str, str], Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, ...]]] = {
    ("s^3", "max(1,s*a)"): lambda s, a: (s**3, np.maximum(1, s * a)),
    ("s+a", "1/max(1,s*a)"): lambda s, a: (s + a, 1 / np.maximum(1, s * a)),
    ("(s%2)*(a%2)", "max(1,s+a)"): lambda s, a: ((s % 2) * (a % 2), np.maximum(1, s + a)),
    ("s^2+a^2", "max(1,(s-a)^2)"): lambda s, a: (s**2 + a**2, np.maximum(1, (s - a) ** 2)),
}
PAYOFF_NOTE = (
    "The paper's text does not give its four reward and cost pairs or its kernels, so these "
    "problems are stand-ins of the same kind."
)
LEARNERS: dict[tuple[str, str], CARVI | CAAC] = {
    ("CARVI", "defaults"): CARVI(),
    ("CARVI", "paper"): CARVI.paper(),
    ("CAAC", "defaults"): CAAC(),
    ("CAAC", "paper"): CAAC.paper(),
}


@dataclass(frozen=True)
class Problem:
    size: int
    reward: str
    cost: str
    mdp: CAMDP


def problems() -> Iterator[Problem]:
    """Four pairs of reward and cost, each at 5 and at 10 states and actions."""
    for size in (5, 10):
        weights = np.random.RandomState(KERNEL_SEED).random_sample((size, size, size))
        transition = weights / weights.sum(axis=2, keepdims=True)
        for names, payoffs in PAYOFFS.items():
            yield Problem(size, *names, CAMDP(transition, *payoffs(*np.indices((size, size)))))


def learning_curves(problem: Problem, windows: int, runs: int, seed: int) -> pd.DataFrame:
    """Each learner's mean over runs, with its 90% confidence interval, by two measures.

    `window` is the paper's: reward ÷ cost over the last 1,000 steps, exploration included.
    `exact` is the long-run ratio of the policy that training would return if it stopped there.
    """
    mdp, frames = problem.mdp, []
    steps = WINDOW * np.arange(1, windows + 1)
    scored = np.unique(np.linspace(0, windows - 1, POLICIES_SCORED).round().astype(int))
    for (name, settings), learner in LEARNERS.items():
        earned, exact = [], []
        for run in range(seed, seed + runs):
            curve = train(learner, mdp, WINDOW * windows, run, checkpoints=windows).curve
            assert curve.policies is not None
            earned.append(curve.ratio)
            exact.append([evaluate(mdp, policy).ratio for policy in curve.policies[scored]])
        for measure, at, ratios in (("window", steps, earned), ("exact", steps[scored], exact)):
            labels = {"learner": name, "settings": settings, "measure": measure, "step": at}
            frames.append(pd.DataFrame(labels | confidence_band(np.array(ratios))))
    table = pd.concat(frames, ignore_index=True).assign(optimum=solve(mdp).ratio)
    for place, column in enumerate(("size", "reward", "cost")):
        table.insert(place, column, getattr(problem, column))
    return table


def confidence_band(samples: np.ndarray) -> dict[str, np.ndarray]:
    """The mean over the first axis, and Student's 90% interval for it."""
    runs, mean = len(samples), samples.mean(axis=0)
    half = stdtrit(runs - 1, 0.95) * samples.std(axis=0, ddof=1) / np.sqrt(runs)
    return {"mean": mean, "low": mean - half, "high": mean + half}


def final_shares(curves: pd.DataFrame) -> pd.DataFrame:
    """The last policies' mean exact ratio as a share of the optimum, a row per problem."""
    last = curves[(curves.measure == "exact") & (curves.step == curves.step.max())]
    return last.assign(share=last["mean"] / last.optimum).pivot_table(
        "share", ["size", "reward", "cost"], ["learner", "settings"], sort=False
    )
