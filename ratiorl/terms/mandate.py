"""What a portfolio may hold, by asset name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

from ratiorl.checks import check_number, is_list
from ratiorl.errors import InputError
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
