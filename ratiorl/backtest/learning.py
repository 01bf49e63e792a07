"""Evidence that a learner solved the model it was given, and that the model meant something."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ratiorl.backtest import metrics
from ratiorl.core.training import train
from ratiorl.exact.evaluation import evaluate
from ratiorl.exact.ratio import solve
from ratiorl.market.history import History
from ratiorl.model.regimes import Regimes
from ratiorl.portfolio.learned import SWEEPS, OmegaRL
from ratiorl.portfolio.strategy import Fitted

if TYPE_CHECKING:
    from ratiorl.backtest.result import Comparison


@dataclass(frozen=True, eq=False)
class Learning:
    """Exact ratios inside the model of one training window. None is out of sample."""

    sweeps: np.ndarray
    curve: np.ndarray  # one unbagged policy, as it trains from choosing at random
    optimum: float
    fixed: float  # always the menu's first allocation
    traded: float  # the bagged policy, its shares taken as probabilities


def examine(fitted: Fitted, past: History, checkpoints: int = 60) -> Learning:
    strategy = fitted.strategy
    assert isinstance(strategy, OmegaRL)
    mdp = strategy.model(past, fitted.context)[0].camdp()
    states, actions = mdp.reward.shape
    start = (np.arange(states) % actions == 0) * actions / states
    run = train(
        strategy.learner, mdp, strategy.steps or SWEEPS, fitted.context.seed, True, checkpoints
    )
    assert run.curve.policies is not None
    untrained = np.full((states, actions), 1 / actions)
    return Learning(
        np.r_[0, run.curve.steps],
        np.array([evaluate(mdp, each, start).ratio for each in (untrained, *run.curve.policies)]),
        solve(mdp, start).ratio,
        evaluate(mdp, np.zeros(states, dtype=int), start).ratio,
        evaluate(mdp, fitted.learned.shares.reshape(states, actions), start).ratio,
    )


class ShuffledRegimes(Regimes):
    """Trains on the regimes of dates half the history away: their spells stay, their link goes."""

    def training_values(self, history: History, rows: np.ndarray) -> np.ndarray:
        values = self.values(history, rows)
        known = np.isfinite(values).all(axis=1)
        values[known] = np.roll(values[known], known.sum() // 2, axis=0)
        return values


def learning_evidence(result: Comparison) -> pd.DataFrame:
    engine, rows = result.engine, {}
    for name, strategy in result.strategies.items():
        if not isinstance(strategy, OmegaRL):
            continue
        shuffled = ShuffledRegimes(strategy.regimes.signals, strategy.regimes.bins)
        control = engine.excess(engine.walk(name, replace(strategy, regimes=shuffled)).books)
        gap = predicted = np.nan
        if strategy.tabular:
            fits = result.runs[name].fits.items()
            found = [examine(fitted, engine.history.until(row), 1) for row, fitted in fits]
            gap = float(np.mean([each.optimum - each.curve[-1] for each in found]))
            if strategy.ratio == "omega":
                predicted = float(np.mean([each.traded for each in found]))
        realised = float(result.summary().omega[name])
        rows[name] = [gap, predicted, realised, float(metrics.omega(control))]
    columns = ["gap_to_optimum", "predicted", "realised", "shuffled"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="strategy"), columns)
