"""Evidence that a learner solved the model it was given, and that the model meant something."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ratiorl.backtest import metrics
from ratiorl.market.history import History
from ratiorl.model.regimes import Regimes
from ratiorl.portfolio.learned import OmegaRL

if TYPE_CHECKING:
    from ratiorl.backtest.result import Comparison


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
            found = [fitted.learned.training for fitted in result.runs[name].fits.values()]
            gap = float(np.mean([each.optimum - each.ratios[-1] for each in found]))
            if strategy.ratio == "omega":
                predicted = float(np.mean([each.traded for each in found]))
        realised = float(result.summary().omega[name])
        rows[name] = [gap, predicted, realised, float(metrics.omega(control))]
    columns = ["gap_to_optimum", "predicted", "realised", "shuffled"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="strategy"), columns)
