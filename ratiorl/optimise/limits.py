"""Weight limits as arrays, and the nearest portfolio that meets them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ratiorl.errors import RatioRLError
from ratiorl.optimise.projection import project, within

TOLERANCE = 1e-9

# What it costs to miss each aim by one unit. Where they conflict, the dearer one is met: so an
# asset with no weight is bought for a group's minimum, but never just to keep the total.
_SIDE, _TOTAL, _UNWANTED, _MINIMUM, _MAXIMUM = 0.9, 2.0, 4.0, 16.0, 256.0


@dataclass(frozen=True, eq=False)
class Limits:
    low: np.ndarray
    high: np.ndarray
    members: np.ndarray  # [group, asset]
    group_low: np.ndarray
    group_high: np.ndarray
    leverage: float = 1.0  # the cap on gross exposure

    @cached_property
    def shorts(self) -> bool:
        return bool((self.low < 0).any())

    @cached_property
    def bind(self) -> bool:
        """Whether they say more than "long only, and no borrowing"."""
        own = self.low.any() or (self.high < 1).any()
        return bool(own or len(self.members) or self.leverage != 1)

    @property
    def gearing(self) -> tuple[bool, float]:
        """Whether shorts are allowed, and the cap on gross exposure."""
        return self.shorts, self.leverage

    def among(self, allowed: np.ndarray) -> "Limits":
        """The limits on some of the assets."""
        members = np.ascontiguousarray(self.members[:, allowed])
        return replace(self, low=self.low[allowed], high=self.high[allowed], members=members)

    def met_by(self, weights: np.ndarray, allowed: np.ndarray) -> bool:
        groups = (self.members, self.group_low, self.group_high)
        return within(weights, allowed, self.low, self.high, *groups, self.leverage)

    def nearest(self, weights: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """The closest weights with the same net total that meet the limits, in `allowed` assets.

        The longs and the shorts each keep their total if they can. No position changes sides, and
        none is opened unless a minimum requires it. What cannot be placed stays in cash. Where too
        few assets are allowed, maximums win over minimums.
        """
        if self.met_by(weights, allowed):
            return weights
        weights = weights * min(1, self.leverage / max(np.abs(weights).sum(), 1e-300))
        limits, wanted = self.among(allowed), weights[allowed]
        short = (wanted < 0) & (limits.low < 0)
        # Each rule is a weighted sum, its floor and ceiling, and the penalty for missing each.
        totals = [(np.ones(len(wanted)), weights.sum(), _TOTAL)]
        if short.any():
            totals += [(~short, weights[weights > 0].sum(), _SIDE)]
            totals += [(short, weights[weights < 0].sum(), _SIDE)]
        rules: list[tuple[Any, ...]] = [
            (row, total, total, penalty, penalty) for row, total, penalty in totals
        ]
        rules += [(1 - 2.0 * short, 0, self.leverage, 0, _MAXIMUM)]
        groups = zip(limits.members, self.group_low, self.group_high, strict=True)
        rules += [(*group, _MINIMUM, _MAXIMUM) for group in groups]
        rows, floors, ceilings, *penalties = (np.array(x, float) for x in zip(*rules, strict=True))
        found, settled = project(
            np.where(np.abs(wanted) > TOLERANCE, wanted, -_UNWANTED * self.leverage * ~short),
            np.where(short, limits.low, np.maximum(limits.low, 0)),
            np.where(short, 0, limits.high),
            rows,
            floors,
            ceilings,
            *(each * self.leverage for each in penalties),
        )
        if not settled:
            raise RatioRLError(
                "No nearest portfolio was found inside the mandate's groups. Loosen or merge "
                "groups whose limits nearly conflict."
            )
        result = np.zeros_like(weights)
        result[allowed] = np.where(np.abs(found) > 1e-12, found, 0)
        return result

    def room(self, weights: np.ndarray) -> float:
        """By how much the weights can be multiplied before one breaks a cap or a short limit."""
        totals = np.r_[weights, self.members @ weights, np.abs(weights).sum()]
        high = np.r_[self.high, self.group_high, self.leverage]
        low = np.r_[self.low, self.group_low, 0]
        held = np.abs(totals) > TOLERANCE
        return float((np.where(totals > 0, high, low)[held] / totals[held]).min(initial=np.inf))
