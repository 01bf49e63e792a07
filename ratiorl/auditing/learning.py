"""Evidence that a learner solved the model it was given, and that the model meant something."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.backtest.engine import Engine, Run
from ratiorl.backtest.fixed_actions import fixed_actions
from ratiorl.backtest.result import Comparison
from ratiorl.learners.menu.learner import RegimePolicy
from ratiorl.learners.menu.menus import Menu
from ratiorl.learners.omega_rl import OmegaRL
from ratiorl.market.history import History
from ratiorl.market.regimes import Regimes
from ratiorl.stats import metrics
from ratiorl.strategies.protocol import BuiltIn
from ratiorl.strategies.simple import Blend

COLUMNS = ["realised", "control", "control_omega", "shuffled", "gap_to_optimum", "predicted"]


class ShuffledRegimes(Regimes):
    """Trains on the regimes of dates half the history away: their spells stay, their link goes."""

    def training_values(self, history: History, rows: np.ndarray) -> np.ndarray:
        values = self.values(history, rows)
        known = np.isfinite(values).all(axis=1)
        values[known] = np.roll(values[known], known.sum() // 2, axis=0)
        return values


def controls(strategy: Any) -> dict[str, BuiltIn]:
    """What the strategy would hold with no learning. For a user's own, the default blend."""
    if isinstance(strategy, OmegaRL) and strategy.menu is None:
        return {"neutral": strategy.neutral()}
    menu = getattr(strategy, "menu", None)
    return {"blend": Blend(menu) if isinstance(menu, Menu) else Blend()}


def learning_evidence(result: Comparison) -> pd.DataFrame:
    learners = {name: run for name, run in result.runs.items() if isinstance(run.strategy, OmegaRL)}
    rows = [_evidence(result, run) for run in learners.values()]
    return pd.DataFrame(rows, pd.Index(list(learners), name="strategy"), COLUMNS)


def _omega(engine: Engine, run: Run) -> float:
    return float(metrics.omega(engine.excess(run.books)))


def _evidence(result: Comparison, run: Run) -> list[Any]:
    engine, strategy = result.engine, run.strategy
    assert isinstance(strategy, OmegaRL)
    policies = [fitted.learned for fitted in run.fits.values()]
    if strategy.menu is None:
        neutral, placebo = strategy.neutral(), strategy.mismatched()
        walked = next((each for each in result.runs.values() if each.strategy == neutral), None)
        control = "neutral", _omega(engine, walked or engine.walk("neutral", neutral))
        last = [policy.curve().iloc[-1] for policy in policies]
        in_model = np.mean([each["exact optimum"] - each.iloc[0] for each in last]), np.nan
    else:
        fixed = fixed_actions(engine, strategy)
        omegas = metrics.omega(fixed.to_numpy())
        control = fixed.columns[omegas.argmax()], omegas.max()
        placebo = replace(strategy, regimes=ShuffledRegimes(**vars(strategy.regimes)))
        in_model = _in_menu_model(policies, strategy.ratio == "omega")
    shuffled = _omega(engine, engine.walk("the placebo", placebo))
    return [_omega(engine, run), *control, shuffled, *in_model]


def _in_menu_model(policies: list[Any], of_omega: bool) -> tuple[Any, Any]:
    """The mean gap to the exact optimum, and the mean Omega predicted for the policy traded."""
    curves = [x.training for x in policies if isinstance(x, RegimePolicy) and x.training]
    if not curves:
        return np.nan, np.nan
    gap = np.mean([each.optimum - each.ratios[-1] for each in curves])
    return gap, np.mean([each.traded for each in curves]) if of_omega else np.nan
