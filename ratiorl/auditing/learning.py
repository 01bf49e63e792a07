"""Evidence that a learner solved the model it was given, and that the model meant something."""

from typing import Any

import numpy as np
import pandas as pd

from ratiorl.backtest.engine import Engine, Run
from ratiorl.backtest.result import Comparison
from ratiorl.learners.menu.controls import Blend
from ratiorl.stats import metrics
from ratiorl.strategies.external import as_built_in
from ratiorl.strategies.protocol import BuiltIn

COLUMNS = [
    "realised",
    "control",
    "control_omega",
    "regression",
    "shuffled",
    "gap_to_optimum",
    "predicted",
]


def controls(strategy: Any) -> dict[str, BuiltIn]:
    """What the strategy would hold with no learning. For a user's own, the default blend."""
    return as_built_in("strategy", strategy).controls() or {"blend": Blend()}


def learning_evidence(result: Comparison) -> pd.DataFrame:
    learners = {name: placebo for name, x in result.strategies.items() if (placebo := x.placebo())}
    rows = [_evidence(result, result.runs[name], placebo) for name, placebo in learners.items()]
    return pd.DataFrame(rows, pd.Index(list(learners), name="strategy"), COLUMNS)


def _omega(engine: Engine, run: Run) -> float:
    return float(metrics.omega(engine.excess(run.books)))


def _rival_omega(result: Comparison, name: str, rival: BuiltIn) -> float:
    walked = next((each for each in result.runs.values() if each.strategy == rival), None)
    return _omega(result.engine, walked or result.engine.walk(name, rival))


def _evidence(result: Comparison, run: Run, placebo: BuiltIn) -> list[Any]:
    engine, strategy = result.engine, run.strategy
    fixed, rivals = engine.fixed_actions(strategy), strategy.controls()
    if len(fixed.columns):
        omegas = metrics.omega(fixed.to_numpy())
        control = fixed.columns[omegas.argmax()], omegas.max()
    else:
        name = next(iter(rivals))
        control = name, _rival_omega(result, name, rivals[name])
    myopic = rivals.get("regression")
    gap, predicted = pd.DataFrame(fitted.learned.in_model() for fitted in run.fits.values()).mean()
    shuffled = _omega(engine, engine.walk("the placebo", placebo))
    return [
        _omega(engine, run),
        *control,
        _rival_omega(result, "regression", myopic) if myopic else np.nan,
        shuffled,
        gap,
        predicted if strategy.maximises_omega else np.nan,
    ]
