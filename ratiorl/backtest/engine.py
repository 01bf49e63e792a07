"""The walk forward. The engine owns the clock, and hands a strategy only the past."""

import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ratiorl.backtest.ledger import Ledger
from ratiorl.checks import check_share
from ratiorl.errors import RatioRLError
from ratiorl.market.history import History
from ratiorl.portfolio.strategy import BuiltIn, Fitted
from ratiorl.trading.context import Context
from ratiorl.trading.schedule import refits


class StrategyError(RatioRLError, ValueError):
    """A strategy could not fit or decide. The message names it and the date."""


def _located(error: Exception) -> str:
    """The error, and the last line outside any installed library that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((f for f in reversed(frames) if "site-packages" not in f.filename), frames[-1])
    return f"{error!r} in {frame.name} ({Path(frame.filename).name}, line {frame.lineno})."


@dataclass(frozen=True, eq=False)
class Run:
    """One strategy's walk: its orders, its books, and its fits by the row they were made on."""

    strategy: BuiltIn
    targets: np.ndarray
    placed: np.ndarray
    books: np.ndarray
    forced_sales: np.ndarray
    fits: dict[int, Fitted]
    exceptions: Counter[str]


@dataclass(frozen=True, eq=False)
class Engine:
    history: History
    context: Context
    trade_rows: np.ndarray
    delisting_loss: float = 0.0

    def __post_init__(self) -> None:
        check_share("delisting_loss (--delisting-loss)", self.delisting_loss)

    def _ledger(self) -> Ledger:
        return Ledger(self.history, self.context, self.trade_rows, self.delisting_loss)

    def walk(
        self, name: str, strategy: BuiltIn, advance: Callable[[], object] = lambda: None
    ) -> Run:
        ledger, lag = self._ledger(), self.context.lag
        fits: dict[int, Fitted] = {}
        exceptions: Counter[str] = Counter()
        refit = refits(self.history.dates[self.trade_rows])
        for trade, row in enumerate((self.trade_rows - lag).tolist()):
            past = self.history.until(row)
            try:
                if refit[trade]:
                    fitted = fits[row] = strategy.fit_history(past, self.context)
                decision = fitted.decide(past, ledger.committed(row, after_trading=lag > 0))
            except Exception as error:  # A user's code may raise anything.
                cause = str(error) if isinstance(error, RatioRLError) else _located(error)
                raise StrategyError(
                    f"{name} failed on {past.dates[-1]:%Y-%m-%d}: {cause}"
                ) from error
            ledger.order(trade, decision.weights, decision.trades)
            exceptions.update([decision.exception] if decision.exception else [])
            advance()
        books = ledger.close()
        forced_sales = np.argwhere(ledger.sold_off)
        return Run(strategy, ledger.targets, ledger.placed, books, forced_sales, fits, exceptions)

    def rebook(self, run: Run) -> np.ndarray:
        """The books of another run's orders on this engine's terms."""
        ledger = self._ledger()
        ledger.order_all(run.targets, run.placed)
        return ledger.close()

    @cached_property
    def _hurdles(self) -> tuple[np.ndarray, np.ndarray]:
        dates = self.history.dates[self.trade_rows[0] :]
        hurdle = self.context.omega_hurdle(dates)[1:]
        return hurdle, np.maximum(self.context.cash_returns(dates)[1:] - hurdle, 0)

    def excess(self, books: np.ndarray) -> np.ndarray:
        """Returns over Omega's threshold. Interest above a lower threshold is left out, or sitting
        in cash would be the best strategy of all."""
        (returns, _, _, exposure), (hurdle, interest) = books, self._hurdles
        return returns - hurdle - (1 - exposure) * interest
