"""Which holdings can be traded, and which are paid out.

This alone looks ahead, to whether prices resume. It stands in for what a holder would know on the
day: that trading is halted, or that the money has come. No decision may read it.
"""

from typing import NamedTuple

import numpy as np

from ratiorl.market.history import History

_CALM_ROWS = 20
_CALM_MOVE = 1e-3  # A cash fund whose rate falls to zero stops moving, and is not halted.


class Halts(NamedTuple):
    tradable: np.ndarray  # [row, asset]: priced, and not by filling a halt forward
    paid_out: np.ndarray  # [asset]: the row on which it is known to have gone for good


def halts(history: History) -> Halts:
    fresh, alive = history.fresh, history.alive
    paid_out = history.length - alive[::-1].argmax(axis=0)
    stopped = fresh & ~history.quoted
    tradable = fresh.copy() if stopped.any() else fresh
    for i in np.flatnonzero(stopped.any(axis=0)):
        returns = history.booked_returns[:, i]
        moves = np.flatnonzero(returns)
        for after in np.unique(moves.searchsorted(np.flatnonzero(stopped[:, i]))):
            before = returns[moves[max(after - _CALM_ROWS, 0) : after]]
            is_cash = ((before > 0) & (before < _CALM_MOVE)).all()
            if after < len(moves) and not is_cash:
                tradable[moves[after - 1] + 1 : moves[after], i] = False
    return Halts(tradable, paid_out)
