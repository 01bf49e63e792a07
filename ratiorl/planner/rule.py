"""A plan's rule as plain data: the share at risk, and what to spend, by step and wealth."""

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.market.regimes import Regimes, label
from ratiorl.market.splits import refuse_splits_that_matter
from ratiorl.planner.model import RATE_NAMES
from ratiorl.storable import storable

SPACING = 0.03  # between the logs of neighbouring wealths in a table
SHARE_STEP = 5  # the most that the share changes between them, in points: 38 over a fall of a fifth

# The wealths at which the share changes, and the share below, between and above them.
Bands = tuple[tuple[float, ...], tuple[float, ...]]


@storable
@dataclass(frozen=True, eq=False, repr=False)
class RuleTable:
    """Tables [step, level of rates, wealth], for wealths from `lowest` up. Between is linear."""

    lowest: float
    percent: np.ndarray  # of wealth, at risk
    extra_bps: np.ndarray | None = None  # of wealth, spent in the step above the least withdrawal

    regime_names = RATE_NAMES

    def __post_init__(self) -> None:
        for table, most in [(self.percent, 100), (self.extra_bps, 10_000)]:
            if table is not None and not (
                table.shape == (len(self.percent), len(RATE_NAMES), self.percent.shape[-1])
                and 0 <= table.min() <= table.max() <= most
            ):
                raise InputError("the rule's tables are not valid")

    @property
    def steps(self) -> int:
        return len(self.percent)

    def share(self, step: int, regime: ArrayLike, held: ArrayLike, wealth: ArrayLike) -> np.ndarray:
        return self._read(self.percent[step], regime, wealth) / 100

    def extra(self, step: int, regime: ArrayLike, wealth: np.ndarray) -> np.ndarray:
        """The share of the wealth that the step spends above the least withdrawal."""
        if self.extra_bps is None:
            return np.zeros_like(wealth)
        return self._read(self.extra_bps[step], regime, wealth) / 10_000

    def points(self, step: int, regime: int) -> tuple[np.ndarray, np.ndarray]:
        """The wealths at which the share's slope changes, and the share at each."""
        percent = self.percent[step, regime]
        kinks = np.flatnonzero(np.r_[1, np.diff(percent, 2), 1])
        return self.lowest * np.exp(SPACING * kinks), percent[kinks] / 100

    def _read(self, table: np.ndarray, regime: ArrayLike, wealth: ArrayLike) -> np.ndarray:
        count = table.shape[1]
        place = np.log(np.maximum(np.divide(wealth, self.lowest), 1)) / SPACING
        place = np.minimum(place, count - 1)
        below = np.minimum(place.astype(int), count - 2)
        low, high = (table.take(np.multiply(regime, count) + below + i) for i in (0, 1))
        return low + (place - below) * (high - low)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RuleTable) and all(
            np.array_equal(getattr(self, x.name), getattr(other, x.name)) for x in fields(self)
        )


@storable
@dataclass(frozen=True, repr=False)
class RegimeRule:
    """The rule of a version 1 or 2 plan, which follows a regime in the prices."""

    signals: tuple[str, ...]
    cuts: tuple[tuple[float, ...], ...]
    shares: tuple[float, ...]
    bands: tuple[tuple[tuple[Bands, ...], ...], ...]  # [step][regime][share held]

    def __post_init__(self) -> None:
        if len(self.cuts) != len(self.signals) or not all(map(_rising, self.cuts)):
            raise InputError("each signal needs its rising cuts")
        if not (self.bands and self.shares and 0 <= min(self.shares) <= max(self.shares) <= 1):
            raise InputError("its rule or its shares are missing")
        shape, menu = [len(self.shares)] * len(self.regime_names), set(self.shares)
        for step, row in enumerate(self.bands):
            if list(map(len, row)) != shape or not all(
                len(shares) == len(changes) + 1 and _rising(changes) and set(shares) <= menu
                for holdings in row
                for changes, shares in holdings
            ):
                raise InputError(f"the rule for step {step} is not valid")

    @property
    def steps(self) -> int:
        return len(self.bands)

    @property
    def regime_names(self) -> tuple[str, ...]:
        return tuple(Regimes(self.signals).names(self.cuts))

    def regime(self, history: History, splits: str | None) -> int:
        """On the last date."""

        def found(prices: History) -> np.ndarray:
            last = np.array([prices.length - 1])
            return label(Regimes(self.signals).values(prices, last), self.cuts)

        if splits is None:
            refuse_splits_that_matter(history, found, "today's regime")
        return int(found(history)[0])

    def share(self, step: int, regime: ArrayLike, held: ArrayLike, wealth: ArrayLike) -> np.ndarray:
        """All paths are in one regime. `held` is taken to the nearest of `shares`."""
        place = np.searchsorted(np.convolve(self.shares, [0.5, 0.5], "valid"), held)
        by_held = [
            np.take(shares, np.searchsorted(changes, wealth, "right"))
            for changes, shares in self.bands[step][np.ravel(regime)[0]]
        ]
        return np.choose(place, by_held)

    def points(self, step: int, regime: int) -> tuple[np.ndarray, np.ndarray]:
        """The wealth from which each share holds, coming from cash."""
        changes, shares = self.bands[step][regime][0]
        return np.r_[0, changes], np.array(shares)


def _rising(values: tuple[float, ...]) -> bool:
    return all(a <= b for a, b in pairwise(values))
