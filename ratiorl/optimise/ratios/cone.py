"""Limits on weights, restated for positions of any scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ratiorl.optimise.limits import TOLERANCE, Limits


@dataclass(frozen=True, eq=False)
class Cone:
    """Each leg is a long or a short position in one asset, of size y >= 0.

    `low` and `high` bound a leg as a share of the net total. `joint` has a row for each limit on a
    sum or on gross exposure, met when `joint @ y <= 0`. Limits that cannot bind are left out.
    """

    asset: np.ndarray
    sign: np.ndarray
    low: np.ndarray
    high: np.ndarray
    joint: np.ndarray

    @classmethod
    def of(cls, limits: Limits, among: np.ndarray, total: float) -> "Cone":
        """For weights in some of the assets, which sum to `total`."""
        low, high, gross = (
            limits.low[among] / total,
            limits.high[among] / total,
            limits.leverage / total,
        )
        longs, shorts = (
            np.flatnonzero(high > 0),
            np.flatnonzero((low < 0) & (gross > 1 + TOLERANCE)),
        )
        asset = np.concatenate([longs, shorts])
        sign = np.repeat([1.0, -1.0], [len(longs), len(shorts)])
        most_short = (gross - 1) / 2 if len(shorts) else 0
        caps = np.concatenate([high[longs], -low[shorts]])
        caps[caps > most_short + (sign > 0) - 1e-14] = np.inf

        rows = limits.sums.matrix[:, among][:, asset]
        floors, ceilings = limits.sums.low / total, limits.sums.high / total
        top, bottom = rows.max(axis=1, initial=0), rows.min(axis=1, initial=0)
        swing = most_short * (top - bottom)
        joint = [
            (rows - ceilings[:, None])[ceilings < top + swing - 1e-14] * sign,
            (floors[:, None] - rows)[floors > bottom - swing + 1e-14] * sign,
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
