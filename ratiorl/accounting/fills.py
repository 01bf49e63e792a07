"""What can be traded at one close, where turnover is limited or some assets have no price."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ratiorl.accounting.books import trade
from ratiorl.optimise.limits import Limits, Trades
from ratiorl.optimise.problem import project

_PASSES = 5


class Fill(NamedTuple):
    target: np.ndarray
    turnover: float
    moved: bool


def fill(
    target: np.ndarray,
    held: np.ndarray,
    tradable: np.ndarray,
    limits: Limits,
    allowed: np.ndarray,
    rates: tuple[np.ndarray, np.ndarray],
) -> Fill:
    """The nearest target that keeps to the limits once it is traded at the cost `rates`.

    The weights have drifted since the decision, and those that are not tradable stay as they are.
    """
    allowed, ordered, wanted = allowed | ~tradable, target, target
    for attempt in range(_PASSES + 1):  # Costs shrink the account, which moves every weight.
        position = np.r_[held, 1 - held.sum()]
        cost, traded = trade(position, target, tradable, *rates)
        reached, kept = position[:-1] / (1 - cost), held / (1 - cost)
        now = limits.pinned(~tradable, kept)
        if limits.trades:
            now = replace(now, trades=Trades(kept, limits.trades.high / (1 - cost)))
        if attempt == _PASSES or now.met_by(reached, allowed):
            break
        wanted = reached if attempt == 0 else np.where(tradable, wanted, kept)
        # A short that cannot be covered yet must not lower the net exposure.
        uncovered = np.maximum(np.minimum(ordered, 0) - kept, 0)[~tradable].sum()
        target = project(wanted, now, allowed, wanted.sum() + uncovered)
    return Fill(target, traded / 2, target is not ordered)
