"""One strategy's account, kept by the same rules for all."""

import numpy as np

from ratiorl.market.history import History
from ratiorl.trading.accounting import keep_books
from ratiorl.trading.context import Context


class Ledger:
    """Starts with 1 in cash on the first trade row, and moves forward only when asked."""

    def __init__(
        self, history: History, context: Context, trade_rows: np.ndarray, delisting_loss: float
    ) -> None:
        rows, assets = history.returns.shape
        self.trade_rows, self.first = trade_rows, int(trade_rows[0])
        cash_returns = np.zeros(rows)
        cash_returns[self.first :] = context.cash_returns(history.dates[self.first :])
        self._market = (history.returns, cash_returns, history.fresh, history.alive)
        self._terms = (context.fee_rates(history.assets), float(delisting_loss))
        self._order_on_row = np.full(rows, -1)
        self._position = np.r_[np.zeros(assets), 1.0]
        self._waiting = np.zeros(assets, dtype=bool)
        self._tick = 2 * self.first - 1
        self._books = np.zeros((rows, 4))
        self.targets = np.zeros((len(trade_rows), assets))
        self.placed = np.zeros(len(trade_rows), dtype=bool)
        self.sold_off = np.zeros((rows, assets), dtype=bool)

    def held(self, row: int, after_trading: bool) -> np.ndarray:
        """The weights at the close of `row`."""
        tick = 2 * row + after_trading
        if tick > self._tick:
            orders = (self._order_on_row, self.targets)
            state = (self._position, self._waiting, self._books, self.sold_off)
            keep_books(self._tick + 1, tick, self._market, *orders, *self._terms, *state)
            self._tick = tick
        return self._position[:-1] / max(self._position.sum(), 1e-300)

    def committed(self, row: int, after_trading: bool) -> np.ndarray:
        """The weights that the next order starts from: those held, unless an order is on its way.

        With a lag longer than the period, the holdings are stale by the time of the next trade.
        """
        latest = self._order_on_row[-1]
        if latest >= 0 and self.trade_rows[latest] > row:
            return self.targets[latest].copy()
        return self.held(row, after_trading)

    def order(self, trade: int, target: np.ndarray, placed: bool = True) -> None:
        self.targets[trade], self.placed[trade] = target, placed
        if placed:
            self._order_on_row[self.trade_rows[trade] :] = trade

    def order_all(self, targets: np.ndarray, placed: np.ndarray) -> None:
        self.targets[:], self.placed[:] = targets, placed
        trades = np.flatnonzero(placed & (self.trade_rows < len(self._books)))
        self._order_on_row[self.trade_rows[trades]] = trades
        np.maximum.accumulate(self._order_on_row, out=self._order_on_row)

    def close(self) -> np.ndarray:
        """Return, fees, value traded and exposure [4, period], for each row after the first trade.

        The first purchase is booked in the first period, so that every row is a whole period.
        """
        self.held(len(self._books) - 1, after_trading=True)
        wealth, fees, traded, exposure = self._books[self.first :].T
        before = np.r_[1, wealth[1:-1]]
        returns = np.divide(wealth[1:], before, out=np.ones(len(before)), where=before > 0) - 1
        periods = np.array([returns, fees[1:], traded[1:], exposure[:-1]])
        periods[1:3, 0] += fees[0], traded[0]
        return periods
