"""Which holdings can be traded, which are paid out, and how targets fit around the others.

The books look ahead only to whether and when prices resume. That stands in for what a holder would
know on the day: that trading is halted, or that the money has come. No decision may read it.
"""

from typing import NamedTuple

import numpy as np

from ratiorl.market.history import History

_ROUNDING = 1e-9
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


def without_halted(held: np.ndarray, halted: np.ndarray) -> np.ndarray:
    """The weights that a decision is shown. An account with no cash still shows none."""
    if not held[halted].any():
        return held
    rest = held * ~halted
    invested = held.sum() > 1 - _ROUNDING and rest.sum() > _ROUNDING
    return rest * held.sum() / rest.sum() if invested else rest


def around_halted(target: np.ndarray, held: np.ndarray, halted: np.ndarray) -> np.ndarray:
    """A target with the halted holdings in it. They take the place of its cash, and then of all
    its other assets in proportion."""
    if not (halted := halted & (held != 0)).any():
        return target
    free, rest = max(max(target.sum(), 1) - held[halted].sum(), 0), target[~halted].sum()
    scale = free / rest if rest > _ROUNDING else 1
    return np.where(
        halted, held, target * (scale if target.sum() > 1 - _ROUNDING else min(scale, 1))
    )
