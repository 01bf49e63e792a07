"""The control for a learner with a menu: each of its allocations, held throughout."""

import pandas as pd

from ratiorl.backtest.engine import Engine
from ratiorl.learners.menu.learner import FixedAction
from ratiorl.learners.menu.menus import Menu
from ratiorl.strategies.protocol import BuiltIn


def fixed_actions(engine: Engine, strategy: BuiltIn) -> pd.DataFrame:
    """Excess returns on the engine's ledger, a column each; none for a strategy with no menu."""
    menu, columns = getattr(strategy, "menu", None), {}
    if isinstance(menu, Menu):
        for action, name in enumerate(menu.names(engine.history.assets)):
            run = engine.walk(f"always {name}", FixedAction(menu, action))
            columns[f"always {name}"] = engine.excess(run.books)
    return pd.DataFrame(columns, engine.history.dates[engine.trade_rows[0] + 1 :])
