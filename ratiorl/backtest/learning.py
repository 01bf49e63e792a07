"""Evidence that a learner solved the model it was given."""

from dataclasses import dataclass

import numpy as np

from ratiorl.core.training import train
from ratiorl.exact.evaluation import evaluate
from ratiorl.exact.ratio import solve
from ratiorl.market.history import History
from ratiorl.portfolio.learned import SWEEPS, OmegaRL
from ratiorl.portfolio.strategy import Fitted


@dataclass(frozen=True, eq=False)
class Learning:
    """Exact ratios inside the model of one training window. None is out of sample."""

    sweeps: np.ndarray
    curve: np.ndarray  # one unbagged policy, as it trains
    optimum: float
    fixed: float  # always the menu's first allocation
    traded: float  # the bagged policy, its shares taken as probabilities


def examine(fitted: Fitted, past: History, checkpoints: int = 30) -> Learning:
    strategy = fitted.strategy
    assert isinstance(strategy, OmegaRL)
    mdp = strategy.model(past, fitted.context)[0].camdp()
    states, actions = mdp.reward.shape
    start = (np.arange(states) % actions == 0) * actions / states
    run = train(
        strategy.learner, mdp, strategy.steps or SWEEPS, fitted.context.seed, True, checkpoints
    )
    assert run.curve.policies is not None
    return Learning(
        run.curve.steps,
        np.array([evaluate(mdp, policy, start).ratio for policy in run.curve.policies]),
        solve(mdp, start).ratio,
        evaluate(mdp, np.zeros(states, dtype=int), start).ratio,
        evaluate(mdp, fitted.learned.shares.reshape(states, actions), start).ratio,
    )
