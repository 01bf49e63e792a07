"""What can be traded at one close, where the limits must hold although the weights have drifted,
some assets have no price, and others are to be left alone."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ratiorl.accounting.books import trade, trade_around
from ratiorl.optimise.limits import Limits, Trades
from ratiorl.optimise.problem import project

_PASSES = 8


class Fill(NamedTuple):
    target: np.ndarray
    untouched: np.ndarray
    turnover: float
    met: bool  # whether it keeps to the limits


@dataclass(frozen=True, eq=False)
class Close:
    """An account at one close, after its flow. All amounts are shares of its worth."""

    position: np.ndarray
    start: np.ndarray  # where the flow alone would leave the assets: turnover counts from there
    growth: float  # of each holding, by the flow
    tradable: np.ndarray
    rates: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(
        cls,
        position: np.ndarray,
        unmoved: np.ndarray,
        growth: float,
        tradable: np.ndarray,
        rates: tuple[np.ndarray, np.ndarray],
    ) -> "Close":
        """`unmoved` is the target that only invests or raises the flow."""
        start, free = position.copy(), np.zeros(len(tradable))
        trade(start, unmoved, tradable, free, free)
        return cls(position, start[:-1], growth, tradable, rates)

    def tried(
        self, target: np.ndarray, untouched: np.ndarray, limits: Limits, allowed: np.ndarray
    ) -> tuple[Fill, np.ndarray, Limits]:
        """Trading straight to a target: the fill, the weights reached, and the limits on those."""
        position, moving = self.position.copy(), np.empty_like(untouched)
        terms = self.growth, limits.low, limits.high, *self.rates
        scratch = np.empty((3, len(position)))
        cost, _ = trade_around(position, target, self.tradable, untouched, *terms, moving, scratch)
        left = max(1 - cost, 1e-9)
        reached, turnover = position[:-1] / left, np.abs(position[:-1] - self.start).sum() / 2
        now = limits.pinned(~moving, reached)
        if limits.trades:
            now = replace(now, trades=Trades(self.start / left, limits.trades.high / left))
        met = now.met_by(reached, allowed | ~self.tradable)
        return Fill(target, self.tradable & ~moving, float(turnover), met), reached, now

    def fill(
        self, target: np.ndarray, untouched: np.ndarray, limits: Limits, allowed: np.ndarray
    ) -> Fill:
        """The nearest target that keeps to the limits once its costs are paid. The `untouched`
        assets are traded only if the others cannot keep to them."""
        found, wanted, now = self.tried(target, untouched, limits, allowed)
        # A short that cannot be covered yet must not lower the net exposure.
        uncovered = np.maximum(np.minimum(target, 0) - wanted, 0)[~self.tradable].sum()
        net, open_to = wanted.sum() + uncovered, allowed | ~self.tradable
        for _ in range(_PASSES):  # Costs shrink the account, which moves every weight.
            unused = limits.trades.high - found.turnover if limits.trades else 0
            if found.met and (found.target is target or not 1e-9 < unused < 1e-5):
                return found
            nearest = project(np.where(now.low < now.high, wanted, now.low), now, open_to, net)
            if found.untouched.any() and not now.met_by(nearest, open_to):
                break
            if np.abs(nearest - found.target).max() < 1e-12:
                break
            found, _, now = self.tried(nearest, found.untouched, limits, allowed)
        if found.untouched.any() and not found.met:
            return self.fill(target, np.zeros_like(untouched), limits, allowed)
        return found
