"""Does a strategy use the future? Rewrite it, and see what changes."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.backtest.engine import Engine, StrategyError
from ratiorl.market.history import History
from ratiorl.portfolio.strategy import BuiltIn

_CUTS = 4
_TRADES_BEFORE_CUT = 4
_LONG_TABLE = 50
# Chance passes this t-statistic about once in a hundred thousand tries.
_FORESIGHT = 4.5


def rewrite_after(table: Any, date: pd.Timestamp) -> Any:
    """A dated table with every later value replaced by a random walk from the last known one."""
    later = table.index.tz_localize(None).normalize() > date
    steps = np.random.default_rng(0).normal(0, 0.015, table[later].shape)
    rewritten = table.astype(float)
    last = rewritten[~later].sort_index().ffill().tail(1).to_numpy()
    rewritten[later] = (last if len(last) else 1.0) * np.exp(steps.cumsum(axis=0))
    return rewritten


def copy_of(strategy: BuiltIn, alter: Callable[[Any], Any] = lambda part: None) -> BuiltIn:
    """A deep copy, in which each part is replaced by what `alter` makes of it, if anything."""
    parts: dict[int, Any] = {}
    try:
        duplicate = copy.deepcopy(strategy, parts)
    except (TypeError, copy.Error):  # It holds a connection, a lock or the like.
        return strategy
    altered = {key: new for key, part in parts.items() if (new := alter(part)) is not None}
    return copy.deepcopy(strategy, altered) if altered else duplicate


def _is_dated(part: Any) -> bool:
    return isinstance(part, pd.DataFrame | pd.Series) and isinstance(part.index, pd.DatetimeIndex)


def _is_prices(part: Any, prices: pd.DataFrame) -> bool:
    return isinstance(part, pd.DataFrame) and part.equals(prices.reindex_like(part))


def _rewritten_part(part: Any, date: pd.Timestamp) -> Any:
    if _is_dated(part) and part.to_numpy().dtype.kind in "fiu":
        return rewrite_after(part, date)
    return None


def _shuffled_part(part: Any, prices: pd.DataFrame) -> Any:
    """A long table, other than the prices themselves, with its rows in another order."""
    tabular = isinstance(part, pd.DataFrame | pd.Series | np.ndarray) and part.ndim > 0
    if not tabular or _is_prices(part, prices):
        return None
    if not _is_dated(part) and len(part) <= max(prices.shape[1], _LONG_TABLE):
        return None
    order = np.random.default_rng(0).permutation(len(part))
    return part[order] if isinstance(part, np.ndarray) else part.iloc[order].set_axis(part.index)


class LookAhead:
    """The rewritten histories are made once, and serve every strategy."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        trades = len(engine.trade_rows)
        cuts = np.unique(np.linspace(0, trades - 1, _CUTS + 1).astype(int)[:-1]).tolist()
        self.rewritten = {trade: self._rewritten(trade) for trade in cuts}

    def _decision_date(self, trade: int) -> pd.Timestamp:
        return self.engine.history.dates[self.engine.trade_rows[trade] - self.engine.context.lag]

    def _rewritten(self, trade: int) -> Engine:
        prices = rewrite_after(self.engine.history.frame(), self._decision_date(trade))
        return replace(self.engine, history=History.of(prices))

    def check(self, name: str, strategy: BuiltIn) -> tuple[bool, str]:
        """Whether the strategy passed, and what was found."""
        try:
            finding = self._past_changes(name, strategy) or self._foresight(name, strategy)
        except StrategyError as error:
            finding = f"it could not be checked, since on rewritten prices {error}"
        return not finding, finding or "no use of the future was found"

    def _past_changes(self, name: str, strategy: BuiltIn) -> str:
        unchecked, prices = "", self.engine.history.frame()
        for trade, altered in self.rewritten.items():
            rows = self.engine.trade_rows[max(trade + 1 - _TRADES_BEFORE_CUT, 0) : trade + 1]
            date = self._decision_date(trade)
            runs = [
                (self.engine, copy_of(strategy)),
                (self.engine, copy_of(strategy)),
                (altered, copy_of(strategy, partial(_rewritten_part, date=date))),
                (self.engine, copy_of(strategy, partial(_shuffled_part, prices=prices))),
            ]
            real, again, rewritten, shuffled = (
                replace(engine, trade_rows=rows).walk(name, each) for engine, each in runs
            )
            if not np.allclose(real.targets, again.targets, rtol=0, atol=1e-9):
                return (
                    "two identical runs differ, so it cannot be checked: seed it from context.seed"
                )
            if not np.allclose(real.targets, rewritten.targets, rtol=0, atol=1e-9):
                return f"it peeks: rewriting data after {date:%Y-%m-%d} changed earlier weights"
            if not np.allclose(real.targets, shuffled.targets, rtol=0, atol=1e-9):
                unchecked = (
                    "it cannot be checked, since its weights rest on a table made before the run, "
                    "whose rows may already hold the future: compute it from the prices it is given"
                )
        return unchecked

    def _foresight(self, name: str, strategy: BuiltIn) -> str:
        """Catches a leak from anywhere: shown only noise, it should not time the real returns."""
        history, rows = self.engine.history, self.engine.trade_rows
        targets = self.rewritten[0].walk(name, copy_of(strategy)).targets[:-1]
        if len(targets) < 12:
            return ""
        levels = np.cumsum(np.log1p(history.returns), axis=0)
        decided = rows[:-1] - self.engine.context.lag
        for until in (decided + 1, rows[:-1] + 1, rows[1:]):
            earned = levels[until] - levels[decided]
            timing = ((targets - targets.mean(axis=0)) * (earned - earned.mean(axis=0))).sum(axis=1)
            score = timing.mean() / max(timing.std(), 1e-9) * np.sqrt(len(timing))
            if score > _FORESIGHT:
                return (
                    f"it peeks: shown only noise, it still timed the real returns (t = {score:.0f})"
                )
        return ""
