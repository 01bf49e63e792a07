"""What a portfolio may hold: a mandate by asset name, and the same as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ratiorl.checks import by_asset, check_number, check_share, is_list
from ratiorl.errors import InputError, listed
from ratiorl.storable import storable

TOLERANCE = 1e-9
MAX_FEE_BPS = 1000


@storable
@dataclass(frozen=True)
class Group:
    """Bounds on the total weight of some assets."""

    assets: Sequence[str]
    min_weight: float = 0.0
    max_weight: float = 1.0

    def __post_init__(self) -> None:
        if not is_list(self.assets) or not len(self.assets):
            raise InputError("A group's assets must be a list of names.")
        object.__setattr__(self, "assets", tuple(self.assets))
        check_share("A group's min_weight", self.min_weight)
        check_share("A group's max_weight", self.max_weight)


@storable
@dataclass(frozen=True)
class Mandate:
    """Limits and fees by asset name. `max_turnover` is one-way, for each rebalance."""

    min_weight: Mapping[str, float] = field(default_factory=dict)
    max_weight: Mapping[str, float] = field(default_factory=dict)
    groups: Mapping[str, Group] = field(default_factory=dict)
    max_turnover: float = 1.0
    fee_bps: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("min_weight", "max_weight", "groups", "fee_bps"):
            if not hasattr(getattr(self, name), "items"):
                raise InputError(f"The mandate's {name} must be a table keyed by name.")
            object.__setattr__(self, name, dict(getattr(self, name).items()))
        for asset, weight in [*self.min_weight.items(), *self.max_weight.items()]:
            check_share(f"The weight limit on {asset}", weight)
        for asset, fee in self.fee_bps.items():
            check_number(f"fee_bps of {asset}", fee, 0, MAX_FEE_BPS)
        for name, group in self.groups.items():
            if not isinstance(group, Group):
                raise InputError(f"Group {name} must be an rr.Group(assets, max_weight=...).")
        check_share("max_turnover", self.max_turnover)

    def limits(self, assets: tuple[str, ...], cap: float, exposure: float) -> "Limits":
        """The weight limits as arrays, refused if no portfolio `exposure` invested meets them."""
        members = [
            by_asset(f"Group {name}", dict.fromkeys(group.assets, 1.0), assets)
            for name, group in self.groups.items()
        ]
        limits = Limits(
            by_asset("min_weight", self.min_weight, assets),
            np.minimum(by_asset("max_weight", self.max_weight, assets, 1.0), cap),
            np.reshape(members, (len(members), len(assets))),
            np.array([group.min_weight for group in self.groups.values()], dtype=float),
            np.array([group.max_weight for group in self.groups.values()], dtype=float),
        )
        if conflict := _conflict(limits, assets, list(self.groups), exposure):
            raise InputError(f"The limits cannot all be met: {conflict}. Loosen one of them.")
        return limits


@dataclass(frozen=True, eq=False)
class Limits:
    low: np.ndarray
    high: np.ndarray
    members: np.ndarray
    group_low: np.ndarray
    group_high: np.ndarray

    @cached_property
    def bind(self) -> bool:
        return bool(self.low.any() or (self.high < 1).any() or len(self.members))

    def among(self, allowed: np.ndarray) -> "Limits":
        """The limits on some of the assets."""
        members = np.ascontiguousarray(self.members[:, allowed])
        return Limits(
            self.low[allowed], self.high[allowed], members, self.group_low, self.group_high
        )

    def nearest(self, weights: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """The closest weights with the same total that meet the limits and hold `allowed` alone.

        Where too few assets are allowed, maximums win and the rest stays in cash.
        """
        if not self.bind and not weights[~allowed].any():
            return weights
        from ratiorl.trading.projection import project

        limits = self.among(allowed)
        result = np.zeros_like(weights)
        result[allowed] = project(
            weights[allowed],
            limits.low,
            limits.high,
            limits.members,
            limits.group_low,
            limits.group_high,
            min(weights.sum(), 1.0),
        )
        return result


def _conflict(limits: Limits, assets: tuple[str, ...], groups: list[str], exposure: float) -> str:
    low, high = limits.low, limits.high
    if (crossed := np.flatnonzero(low > high + TOLERANCE)).size:
        i = crossed[0]
        return f"the min_weight of {assets[i]}, {low[i]:g}, is above its max_weight, {high[i]:g}"
    if low.sum() > 1 + TOLERANCE:
        return f"the min_weight of {listed(np.array(assets)[low > 0])} adds up to {low.sum():g}"
    if high.sum() < exposure - TOLERANCE:
        return (
            f"max_weight (--max-weight) lets the {len(assets)} assets hold only "
            f"{high.sum():.0%} in all, and {exposure:.0%} must be invested"
        )
    if not groups:
        return ""
    from scipy.optimize import linprog

    names = [f"{exposure:.0%} invested at least", "no borrowing"]
    names += [f"group {g} at least {x:g}" for g, x in zip(groups, limits.group_low, strict=True)]
    names += [f"group {g} at most {x:g}" for g, x in zip(groups, limits.group_high, strict=True)]
    ones = np.ones(len(assets))
    rows = np.vstack([-ones, ones, -limits.members, limits.members])
    ceilings = np.r_[-exposure, 1, -limits.group_low, limits.group_high]

    def possible(kept: list[int], bounds: np.ndarray = np.c_[low, high]) -> bool:
        return linprog(0 * ones, rows[kept], ceilings[kept], bounds=bounds).success

    kept = list(range(len(names)))
    if possible(kept):
        return ""
    # Drop each rule that the conflict survives without: the rest are its cause.
    for rule in list(kept):
        if not possible(others := [k for k in kept if k != rule]):
            kept = others
    causes = [names[k] for k in kept]
    if possible(kept, np.c_[0 * ones, ones]):
        causes.append("the assets' own min_weight and max_weight")
    return " against ".join(causes)
