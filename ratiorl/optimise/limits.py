"""The rows that a constraint can give, and all of one date's rows together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ratiorl.optimise.risk_model import Exposure, RiskModel
from ratiorl.optimise.solver import within
from ratiorl.terms.options import MAX_LEVERAGE

TOLERANCE = 1e-9
_ROUNDING = 1e-10
_FIRM = 1000  # Limits on one asset count for more, since they give way last.


class Bounds(NamedTuple):
    """Each weight lies between these, by asset. An infinite bound says nothing."""

    low: np.ndarray
    high: np.ndarray

    def measure(self, weights: np.ndarray) -> np.ndarray:
        return weights

    def added_to(self, limits: "Limits") -> "Limits":
        low, high = np.maximum(limits.low, self.low), np.minimum(limits.high, self.high)
        return replace(limits, low=low, high=high)


class Sums(NamedTuple):
    """Each of `matrix @ weights` lies between these, by row."""

    matrix: np.ndarray  # [row, asset]
    low: np.ndarray
    high: np.ndarray

    def measure(self, weights: np.ndarray) -> np.ndarray:
        return weights @ self.matrix.T

    def added_to(self, limits: "Limits") -> "Limits":
        return replace(limits, sums=Sums(*map(np.concatenate, zip(limits.sums, self, strict=True))))


class Gross(NamedTuple):
    """Longs plus shorts."""

    high: float
    low: float = -np.inf

    def measure(self, weights: np.ndarray) -> np.ndarray:
        return np.abs(weights).sum(axis=-1, keepdims=True)

    def added_to(self, limits: "Limits") -> "Limits":
        return replace(limits, leverage=self.high, high=np.minimum(limits.high, self.high))


class Trades(NamedTuple):
    """Half of purchases plus sales, from the weights `held`."""

    held: np.ndarray
    high: float
    low: float = -np.inf

    def measure(self, weights: np.ndarray) -> np.ndarray:
        return np.abs(weights - self.held).sum(axis=-1, keepdims=True) / 2

    def added_to(self, limits: "Limits") -> "Limits":
        return replace(limits, trades=self)


class ActiveRisk(NamedTuple):
    """The forecast tracking error."""

    risk: RiskModel
    benchmark: Exposure
    high: float
    low: float = -np.inf

    def measure(self, weights: np.ndarray) -> np.ndarray:
        return np.array([self.risk.tracking_error(weights, self.benchmark)])

    def added_to(self, limits: "Limits") -> "Limits":
        return replace(limits, active_risk=self)

    def in_reach(self) -> "ActiveRisk":
        """Raised to just above what no portfolio can track, where that is only an estimate:
        chasing its last digits would churn the account for nothing."""
        if self.risk.components is None:
            return self
        return self._replace(high=max(self.high, 1.01 * self.benchmark.residual**0.5))


class Names(NamedTuple):
    """How many assets are held."""

    high: float
    low: float = -np.inf

    def measure(self, weights: np.ndarray) -> np.ndarray:
        return (np.abs(weights) > TOLERANCE).sum(axis=-1, keepdims=True)

    def added_to(self, limits: "Limits") -> "Limits":
        return replace(limits, max_names=self.high)


class Smallest(NamedTuple):
    """The size of the smallest position."""

    low: float
    high: float = np.inf

    def measure(self, weights: np.ndarray) -> np.ndarray:
        sizes = np.abs(weights)
        return sizes.min(axis=-1, keepdims=True, where=sizes > TOLERANCE, initial=MAX_LEVERAGE)

    def added_to(self, limits: "Limits") -> "Limits":
        return replace(limits, min_position=self.low)


Rows: TypeAlias = Bounds | Sums | Gross | Trades | ActiveRisk | Names | Smallest


def slack(rows: Rows, weights: np.ndarray, allowed: np.ndarray | bool = True) -> np.ndarray:
    """The room under the tightest row: below zero if it is broken. Weights are [..., asset]."""
    values = rows.measure(weights)
    room = np.minimum(values - rows.low, rows.high - values)
    return np.where(allowed if isinstance(rows, Bounds) else True, room, np.inf).min(axis=-1)


@dataclass(frozen=True, eq=False)
class Limits:
    """What the allocator is given. An asset that is not `allowed` has no weight, whatever these."""

    low: np.ndarray
    high: np.ndarray
    sums: Sums
    leverage: float = np.inf
    trades: Trades | None = None
    active_risk: ActiveRisk | None = None
    max_names: float = np.inf
    min_position: float = 0.0
    index_fund: bool = False  # It buys new names rather than hold cash.

    @classmethod
    def none(cls, assets: int) -> "Limits":
        no_sums = Sums(np.zeros((0, assets)), np.zeros(0), np.zeros(0))
        return cls(np.full(assets, -np.inf), np.full(assets, np.inf), no_sums)

    @cached_property
    def shorts(self) -> bool:
        return bool((self.low < 0).any())

    @property
    def gearing(self) -> tuple[bool, float]:
        """Whether shorts are allowed, and the cap on gross exposure."""
        return self.shorts, self.leverage

    def bounds(self, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each asset's least and most. Where they cross, the most wins."""
        low = np.minimum(self.low, self.high)
        if np.count_nonzero(allowed) == len(allowed):
            return low, self.high
        return np.where(allowed, low, 0), np.where(allowed, self.high, 0)

    def met_by(self, weights: np.ndarray, allowed: np.ndarray) -> bool:
        if not within(weights, allowed, self.low, self.high, *self.sums, self.leverage, _ROUNDING):
            return False
        if self.trades and slack(self.trades, weights) < -_ROUNDING:
            return False
        if self.active_risk and slack(self.active_risk, weights) < -TOLERANCE:
            return False
        return self.names_met_by(weights)

    def names_met_by(self, weights: np.ndarray) -> bool:
        """Whether the positions are few and large enough. One that is pinned may be small."""
        if self.max_names == np.inf and not self.min_position:
            return True
        sizes = np.abs(weights)
        held, small = sizes > TOLERANCE, sizes < self.min_position - _ROUNDING
        return held.sum() <= self.max_names and not (held & small & (self.low < self.high)).any()

    def convex(self) -> "Limits":
        """Without the limits on names."""
        return replace(self, max_names=np.inf, min_position=0.0)

    def admitting(self, weights: np.ndarray) -> "Limits":
        """Eased just enough for these weights to meet them."""

        def eased(rows: Any) -> Any:
            values = rows.measure(weights).reshape(np.shape(rows.high))
            low, high = np.minimum(rows.low, values), np.maximum(rows.high, values)
            return rows._replace(low=low, high=high)

        return replace(
            self,
            **eased(Bounds(self.low, self.high))._asdict(),
            sums=eased(self.sums),
            leverage=eased(Gross(self.leverage)).high,
            trades=self.trades and eased(self.trades),
            active_risk=self.active_risk and eased(self.active_risk),
            max_names=eased(Names(self.max_names)).high,
            min_position=eased(Smallest(self.min_position)).low,
        )

    def excess_after(self, weights: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """[limit, asset]: how far each is broken, if that weight alone takes its step."""

        def total(of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
            now = of(weights)
            return now.sum() - now + of(weights + steps)

        def outside(values: np.ndarray, low: Any, high: Any) -> np.ndarray:
            return np.maximum(np.maximum(low - values, values - high) - _ROUNDING, 0)

        def is_held(x: np.ndarray) -> np.ndarray:
            return 1.0 * (np.abs(x) > TOLERANCE)

        matrix, low, high = self.sums
        excess = [
            *outside(matrix @ weights + steps[:, None] * matrix.T, low, high).T,
            _FIRM * total(lambda x: outside(x, self.low, self.high)),
            _FIRM * total(lambda x: is_held(x) * outside(np.abs(x), self.min_position, np.inf)),
            outside(total(np.abs), 0, self.leverage),
            outside(total(is_held), 0, self.max_names),
        ]
        if trades := self.trades:
            excess.append(outside(total(lambda x: np.abs(x - trades.held)) / 2, 0, trades.high))
        if cap := self.active_risk:
            risk, index = cap.risk, cap.benchmark
            slopes = risk.covariance_with(weights) - risk.covariance_with_benchmark(index)
            own = np.einsum("ik,ik->i", risk.loadings, risk.loadings) + risk.specific
            variances = cap.measure(weights) ** 2 + steps * (2 * slopes + steps * own)
            excess.append(outside(np.sqrt(variances.clip(0)), 0, cap.high) / risk.typical)
        return np.array(excess)

    def pinned(self, assets: np.ndarray, weights: np.ndarray) -> "Limits":
        """The limits with some assets fixed at these weights."""
        return replace(
            self, low=np.where(assets, weights, self.low), high=np.where(assets, weights, self.high)
        )

    def room(self, weights: np.ndarray) -> float:
        """By how much the weights can be multiplied before one breaks a cap or a short limit."""
        totals = np.r_[weights, self.sums.measure(weights), np.abs(weights).sum()]
        high, low = (
            np.r_[self.high, self.sums.high, self.leverage],
            np.r_[self.low, self.sums.low, 0],
        )
        held = np.abs(totals) > TOLERANCE
        return float((np.where(totals > 0, high, low)[held] / totals[held]).min(initial=np.inf))
