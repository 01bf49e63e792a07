"""What a portfolio may hold, by asset name."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd

from ratiorl.checks import check_number, check_share, is_list
from ratiorl.errors import InputError, inside, quoted
from ratiorl.market.names import AssetNames
from ratiorl.storable import storable
from ratiorl.terms.checking import check_options
from ratiorl.terms.options import MAX_FEE_BPS, MAX_LEVERAGE, PortfolioLimits

_AS_SHARE = "Write 25% as 0.25."
_MOST_SHOWN = 20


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
    max_active: The most that an asset's weight differs from the benchmark's: one number for all,
        or numbers by asset.
    sectors: Each asset's sector: a dict, a Series, or a file with the columns asset and sector.
        Assets that it leaves out count as one more sector.
    max_active_sector: The most that a sector's weight differs from the benchmark's.
    beta: The least and the most beta to the benchmark, such as (0.95, 1.05).
    net: What longs less shorts must come to: 0 for a market-neutral book.
    max_names: The most assets held.
    min_position: The smallest weight, long or short, of an asset that is held.

    Example:
    >>> mandate = rr.Mandate(max_weight={"AMD": 0.04}, max_turnover=0.2)
    """

    min_weight: Mapping[str, float] = field(default_factory=dict)
    max_weight: Mapping[str, float] = field(default_factory=dict)
    groups: Mapping[str, Group] = field(default_factory=dict)
    fee_bps: Mapping[str, float] = field(default_factory=dict)
    max_active: Any = field(default=None, kw_only=True)
    sectors: Any = field(default_factory=dict, kw_only=True)
    beta: Sequence[float] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        for name in ("min_weight", "max_weight", "groups", "fee_bps"):
            if not hasattr(getattr(self, name), "items"):
                hint = "" if name == "groups" else f" For all assets, give the run a {name}."
                raise InputError(
                    f'The mandate\'s {name} must be a table keyed by name, such as {{ "BRK.B" = '
                    f"0.1 }}.{hint}"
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
        object.__setattr__(self, "sectors", as_sectors(self.sectors))
        if self.beta is not None:
            object.__setattr__(self, "beta", _as_beta(self.beta))
        if hasattr(self.max_active, "items"):
            object.__setattr__(self, "max_active", dict(self.max_active.items()) or None)
        for asset, gap in self.active_by_asset.items():
            check_share(f"max_active of {asset}", gap)
        check_options(SimpleNamespace(**self.for_all()), PortfolioLimits)

    @property
    def active_by_asset(self) -> Mapping[str, float]:
        return self.max_active if isinstance(self.max_active, dict) else {}

    def for_all(self) -> dict[str, Any]:
        """The limits that name no asset, which a run can set too."""
        limits = {each.name: getattr(self, each.name) for each in fields(PortfolioLimits)}
        return limits | {"max_active": None} if self.active_by_asset else limits

    def __repr__(self) -> str:
        parts = {k: repr(v) for k, v in vars(self).items() if v not in (None, {})}
        if len(self.sectors) > _MOST_SHOWN:
            parts["sectors"] = f"<{len(self.sectors)} assets>"
        return f"Mandate({', '.join(f'{k}={v}' for k, v in parts.items())})"


def as_sectors(given: Any) -> dict[str, str]:
    """Sectors by asset, from a table or a file. An asset with a blank one is left out."""
    if isinstance(given, str | os.PathLike):
        from ratiorl.io.side_tables import Reading, read_labels

        given = read_labels(Path(given).expanduser(), Reading(), "sector")
        if not given:
            raise InputError("The file of sectors has no rows. Give one for each asset.")
    given = {} if given is None else given
    pairs = list(given.items()) if hasattr(given, "items") else None
    if pairs is None or any(is_list(sector) for _, sector in pairs):
        raise InputError(
            'sectors gives one sector for each asset, such as {"KO": "Staples"}, or names a file '
            "with the columns asset and sector."
        )
    sectors: dict[str, str] = {}
    for asset, sector in pairs:
        label = "" if pd.isna(sector) else str(sector).strip()
        if label and sectors.setdefault(str(asset), label) != label:
            raise InputError(f"sectors puts {asset} in both {sectors[str(asset)]} and {label}.")
    return sectors


def sectors_of(sectors: Mapping[str, str], assets: tuple[str, ...]) -> dict[str, str]:
    """The sectors of those assets that have one, under the assets' own spelling."""
    with inside("the sectors"):
        named = dict(zip(AssetNames(assets).matched(sectors), sectors.values(), strict=True))
    return {asset: named[asset] for asset in assets if asset in named}


def _as_beta(given: Any) -> tuple[float, float]:
    if not is_list(given) or isinstance(given, Mapping | set) or len(given) != 2:
        raise InputError(f"beta is a low and a high, such as (0.95, 1.05), not {quoted(given)}.")
    low, high = given
    for end in given:
        check_number("Each end of beta", end, -MAX_LEVERAGE, MAX_LEVERAGE)
    if low > high:
        raise InputError(f"beta's low, {low:g}, is above its high, {high:g}. Give the low first.")
    return float(low), float(high)
