"""How well a tabular learner solved the menu model that it was given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.rl.camdp import CAMDP
from ratiorl.rl.exact.evaluation import UndefinedRatio, evaluate
from ratiorl.rl.exact.ratio import solve
from ratiorl.rl.training import train
from ratiorl.storable import storable

CHECKPOINTS = 20


@storable
@dataclass(frozen=True, eq=False)
class LearningCurve:
    """Exact ratios inside the model of one training window. None is out of sample."""

    sweeps: np.ndarray
    ratios: np.ndarray  # one unbagged policy, as it trains from choosing at random
    optimum: float
    fixed: np.ndarray  # always taking one action, for each action
    traded: float  # the bagged policy, its shares taken as probabilities

    def table(self, actions: list[str]) -> pd.DataFrame:
        best = int(self.fixed.argmax())
        columns = {
            "learned policy": self.ratios,
            "exact optimum": self.optimum,
            f"always {actions[best]}": self.fixed[best],
        }
        return pd.DataFrame(columns, pd.Index(self.sweeps, name="sweeps"))


def record_curve(
    learner: Any, mdp: CAMDP, sweeps: int, rng: np.random.Generator, traded: np.ndarray
) -> LearningCurve | None:
    """Train once on `mdp`, and evaluate exactly. None if some policy never pays a cost."""
    states, actions = mdp.reward.shape
    start = (np.arange(states) % actions == 0) * actions / states
    run = train(learner, mdp, sweeps, rng, True, CHECKPOINTS)
    assert run.curve.policies is not None
    untrained = np.full((states, actions), 1 / actions)

    def ratio(policy: np.ndarray) -> float:
        return evaluate(mdp, policy, start).ratio

    try:
        return LearningCurve(
            np.r_[0, run.curve.steps],
            np.array([ratio(policy) for policy in (untrained, *run.curve.policies)]),
            solve(mdp, start).ratio,
            np.array([ratio(np.full(states, action)) for action in range(actions)]),
            ratio(traded),
        )
    except UndefinedRatio:
        return None
