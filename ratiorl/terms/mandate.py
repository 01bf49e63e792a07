"""What a portfolio may hold, by asset name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from ratiorl.checks import by_asset, check_number, is_list
from ratiorl.errors import InputError, listed
from ratiorl.optimise.limits import TOLERANCE, Limits
from ratiorl.storable import storable
from ratiorl.terms.checking import check_options
from ratiorl.terms.options import MAX_FEE_BPS, MAX_LEVERAGE, PortfolioLimits

_AS_SHARE = "Write 25% as 0.25."


@storable
@dataclass(frozen=True)
class Group:
    """Bounds on the net weight of some assets, for a mandate.

    assets: Their names.
    min_weight: The least that they hold together. None sets no floor.
    max_weight: The most. None sets no cap.

    Example:
    >>> technology = rr.Group(["AAPL", "AMD", "MSFT"], max_weight=0.25)
    """

    assets: Sequence[str]
    min_weight: float | None = None
    max_weight: float | None = None

    def __post_init__(self) -> None:
        if not is_list(self.assets) or not len(self.assets):
            raise InputError("A group's assets must be a list of names.")
        object.__setattr__(self, "assets", tuple(self.assets))
        for name, least in [("min_weight", -MAX_LEVERAGE), ("max_weight", 0)]:
            if (bound := getattr(self, name)) is not None:
                check_number(f"A group's {name}", bound, least, MAX_LEVERAGE, _AS_SHARE)


@storable
@dataclass(frozen=True, repr=False)
class Mandate(PortfolioLimits):
    """Limits and fees that bind every strategy of a run.

    min_weight: The least by asset, in place of the run's `min_weight`. Below 0 it allows a short.
    max_weight: The most by asset.
    groups: An `rr.Group` by name.
    fee_bps: The fee by asset, in place of the run's.
    max_leverage: The cap on longs plus shorts.
    max_turnover: The most traded at one rebalance: half of purchases plus sales.
    max_tracking_error: The most yearly tracking error to the run's benchmark.

    Example:
    >>> mandate = rr.Mandate(max_weight={"AMD": 0.04}, max_turnover=0.2)
    """

    min_weight: Mapping[str, float] = field(default_factory=dict)
    max_weight: Mapping[str, float] = field(default_factory=dict)
    groups: Mapping[str, Group] = field(default_factory=dict)
    fee_bps: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("min_weight", "max_weight", "groups", "fee_bps"):
            if not hasattr(getattr(self, name), "items"):
                raise InputError(
                    f'The mandate\'s {name} must be a table keyed by name, such as {{ "BRK.B" = '
                    f"0.1 }}.{f' For all assets, give the run a {name}.' * (name != 'groups')}"
                )
            object.__setattr__(self, name, dict(getattr(self, name).items()))
        for weights, least in [(self.min_weight, -MAX_LEVERAGE), (self.max_weight, 0)]:
            for asset, weight in weights.items():
                hint = "Quote a name that has a dot." if isinstance(weight, dict) else _AS_SHARE
                check_number(f"The weight limit on {asset}", weight, least, MAX_LEVERAGE, hint)
        for asset, fee in self.fee_bps.items():
            check_number(f"fee_bps of {asset}", fee, 0, MAX_FEE_BPS)
        for name, group in self.groups.items():
            if not isinstance(group, Group):
                raise InputError(f"Group {name} must be an rr.Group(assets, max_weight=...).")
        check_options(self, PortfolioLimits)

    def __repr__(self) -> str:
        parts = ((each.name, getattr(self, each.name)) for each in fields(self))
        return f"Mandate({', '.join(f'{k}={v!r}' for k, v in parts if v not in (None, {}))})"

    def limits(
        self,
        assets: tuple[str, ...],
        cap: float,
        exposure: float,
        floor: float = 0.0,
        leverage: float = 1.0,
    ) -> Limits:
        """The weight limits as arrays, refused if no portfolio `exposure` invested meets them."""
        groups = self.groups.values()
        members = [
            by_asset(f"Group {name}", dict.fromkeys(group.assets, 1.0), assets)
            for name, group in self.groups.items()
        ]
        bounds = [floor, *self.min_weight.values(), *self.max_weight.values()]
        bounds += [bound or 0 for group in groups for bound in (group.min_weight, group.max_weight)]
        if abs(largest := max(bounds, key=abs)) > leverage:
            raise InputError(
                f"A weight limit of {largest:g} is more than the whole portfolio. {_AS_SHARE} "
                "To borrow, raise max_leverage."
            )
        low = by_asset("min_weight", self.min_weight, assets, floor)
        least = -leverage if (low < 0).any() else 0.0
        limits = Limits(
            low,
            np.minimum(by_asset("max_weight", self.max_weight, assets, leverage), cap),
            np.reshape(members, (len(members), len(assets))),
            np.array([least if g.min_weight is None else g.min_weight for g in groups], float),
            np.array([leverage if g.max_weight is None else g.max_weight for g in groups], float),
            float(leverage),
        )
        if conflict := _conflict(limits, assets, list(self.groups), exposure):
            raise InputError(f"The limits cannot all be met: {conflict}. Loosen one of them.")
        return limits


def _conflict(limits: Limits, assets: tuple[str, ...], groups: list[str], exposure: float) -> str:
    low, high = limits.low, limits.high
    if (crossed := np.flatnonzero(low > high + TOLERANCE)).size:
        i = crossed[0]
        return f"the min_weight of {assets[i]}, {low[i]:g}, is above its max_weight, {high[i]:g}"
    if (required := low[low > 0].sum()) > limits.leverage + TOLERANCE:
        return f"the min_weight of {listed(np.array(assets)[low > 0])} adds up to {required:g}"
    if high.sum() < exposure - TOLERANCE:
        return (
            f"max_weight (--max-weight) lets the {len(assets)} assets hold only "
            f"{high.sum():.0%} in all, and {exposure:.0%} must be invested"
        )
    if not groups:
        return ""
    from scipy.optimize import linprog

    gross = "no borrowing" if limits.leverage == 1 else f"max_leverage {limits.leverage:g}"
    names = [f"{exposure:.0%} invested at least"]
    names += [f"group {g} at least {x:g}" for g, x in zip(groups, limits.group_low, strict=True)]
    names += [f"group {g} at most {x:g}" for g, x in zip(groups, limits.group_high, strict=True)]
    names.append(gross)
    # The variables are each asset's long part, then its short part.
    net = np.vstack([-np.ones(len(assets)), -limits.members, limits.members])
    rows = np.vstack([np.c_[net, -net], np.ones(2 * len(assets))])
    ceilings = np.r_[-exposure, -limits.group_low, limits.group_high, limits.leverage]
    own = np.maximum(np.r_[np.c_[low, high], np.c_[0 * low, -low]], 0)

    def possible(kept: list[int], bounds: np.ndarray = own) -> bool:
        return linprog(0 * rows[0], rows[kept], ceilings[kept], bounds=bounds).success

    kept = list(range(len(names)))
    if possible(kept):
        return ""
    # Drop each rule that the conflict survives without: the rest are its cause.
    for rule in list(kept):
        if not possible(others := [k for k in kept if k != rule]):
            kept = others
    causes = [names[k] for k in kept]
    if possible(kept, np.c_[0 * own[:, 0], np.r_[1 + 0 * low, low < 0] * limits.leverage]):
        causes.append("the assets' own min_weight and max_weight")
    return " against ".join(causes)
