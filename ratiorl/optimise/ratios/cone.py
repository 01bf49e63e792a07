"""Limits on weights, restated for positions of any scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ratiorl.optimise.limits import TOLERANCE, Limits


@dataclass(frozen=True, eq=False)
class Cone:
    """Each leg is a long or a short position in one asset, of size y >= 0.

    `low` and `high` bound a leg as a share of the net total. `joint` has a row for each limit on a
    group or on gross exposure, met when `joint @ y <= 0`. Limits that cannot bind are left out.
    """

    asset: np.ndarray
    sign: np.ndarray
    low: np.ndarray
    high: np.ndarray
    joint: np.ndarray

    @classmethod
    def of(cls, limits: Limits, total: float) -> "Cone":
        """For weights that sum to `total`."""
        low, high, gross = limits.low / total, limits.high / total, limits.leverage / total
        longs, shorts = (
            np.flatnonzero(high > 0),
            np.flatnonzero((low < 0) & (gross > 1 + TOLERANCE)),
        )
        asset = np.concatenate([longs, shorts])
        sign = np.repeat([1.0, -1.0], [len(longs), len(shorts)])
        most_short = (gross - 1) / 2 if len(shorts) else 0
        caps = np.concatenate([high[longs], -low[shorts]])
        caps[caps > most_short + (sign > 0) - 1e-14] = np.inf

        members = limits.members[:, asset]
        floors, ceilings = limits.group_low / total, limits.group_high / total
        joint = [
            (members - ceilings[:, None])[ceilings < 1 + most_short - 1e-14] * sign,
            (floors[:, None] - members)[floors > 1e-14 - most_short] * sign,
        ]
        if len(shorts):
            joint.append(1 - gross * sign[None])
        lows = np.concatenate([low[longs], -high[shorts]])
        return cls(asset, sign, lows, caps, np.concatenate(joint))

    @cached_property
    def _bounded(self) -> bool:
        return bool((self.high < np.inf).any() or (self.low > 0).any())

    def rules(self, chosen: np.ndarray) -> np.ndarray:
        """Rows G over every leg, with G @ y <= 0 for all limits while only `chosen` are held."""
        if not self._bounded:
            return self.joint
        capped, floored = chosen[self.high[chosen] < np.inf], chosen[self.low[chosen] > 0]
        own = np.outer(np.concatenate([-self.high[capped], self.low[floored]]), self.sign)
        own[np.arange(len(capped)), capped] += 1
        own[len(capped) + np.arange(len(floored)), floored] -= 1
        return np.concatenate([self.joint, own])
