"""A run's limits, as named constraints. To add one, write its class and list it in `KINDS`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from ratiorl.checks import by_asset
from ratiorl.errors import InputError, listed
from ratiorl.market.history import History
from ratiorl.optimise.limits import ActiveRisk, Bounds, Gross, Names, Rows, Smallest, Sums, Trades
from ratiorl.optimise.risk_model import RiskModel
from ratiorl.terms.context import Context
from ratiorl.terms.mandate import sectors_of


@dataclass(frozen=True, eq=False)
class Day:
    """What is known at one decision. `bets` are the strategy's, for `RiskModel.along`."""

    history: History
    context: Context
    held: np.ndarray
    bets: np.ndarray | None = None

    @cached_property
    def risk(self) -> RiskModel | None:
        risk = RiskModel.of(self.history)
        return risk if risk is None or self.bets is None else risk.along(self.bets)

    @cached_property
    def rates(self) -> tuple[np.ndarray, np.ndarray]:
        """What trading costs, as `Costs.at` gives it."""
        return self.context.costs(self.history).at(self.history.length - 1)

    @cached_property
    def index(self) -> np.ndarray:
        """The benchmark's weights; zeros if only its prices are known."""
        return self.context.benchmark.weights_on(self.history)


@dataclass(frozen=True, eq=False)
class Constraint:
    """One limit. Give it `fixed` rows or, if they change with the date, write `rows`.

    name: What reports and errors call it.
    setting: The figure that the user gave; NaN if it differs by asset.
    side: 1 for a cap, and −1 for a floor.
    """

    name: str
    setting: float
    fixed: Rows | None = None
    side: int = 1

    # The figure of the whole run that reports set beside it. By default, the furthest target.
    measured_by: ClassVar[str] = ""
    reason: ClassVar[str] = ""  # added to a decision's reason when it binds
    exception: ClassVar[str] = ""  # and to its exceptions when it cannot be met
    caps_gap: ClassVar[bool] = False  # whether it caps the distance from the benchmark

    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator["Constraint"]:
        """The constraints of this kind that the terms call for."""
        yield from ()

    def rows(self, day: Day) -> Rows | None:
        return self.fixed

    def figures(self, rows: Rows, day: Day, weights: np.ndarray) -> np.ndarray:
        """What a day's target comes to on each of its rows, in the terms of `setting`."""
        return rows.measure(weights)

    @property
    def reported(self) -> bool:
        return True

    def describe(self) -> str:
        return f"{self.name} {self.setting:g}"

    @property
    def unmet(self) -> str:
        return self.exception or f"no allowed portfolio met {self.name}, so held the closest"


def _in_range(weight: float, context: Context) -> float:
    if abs(weight) > context.leverage:
        raise InputError(
            f"A weight limit of {weight:g} is more than the whole portfolio. Write 25% as 0.25. "
            "To borrow, raise max_leverage."
        )
    return weight


class WeightBound(Constraint):
    """A cap or a floor on each asset. An asset's own floor replaces the common one."""

    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        if context.max_weight is not None and context.max_weight > context.leverage:
            raise InputError(
                f"max_weight (--max-weight) is {context.max_weight:g}, more than the whole "
                "portfolio. Write 25% as 0.25, or raise max_leverage."
            )
        cap = context.leverage if context.max_weight is None else context.max_weight
        own_caps = {
            asset: min(_in_range(x, context), cap)
            for asset, x in context.mandate.max_weight.items()
        }
        yield from cls._bounds("max_weight", cap, own_caps, 1, context, assets)
        yield from cls._bounds(
            "min_weight", context.min_weight, context.mandate.min_weight, -1, context, assets
        )

    @classmethod
    def _bounds(
        cls,
        name: str,
        common: float,
        own: Mapping[str, float],
        side: int,
        context: Context,
        assets: tuple[str, ...],
    ) -> Iterator[Constraint]:
        for weight in (common, *own.values()):
            _in_range(weight, context)
        bounds, unset = by_asset(name, own, assets, common), context.leverage * (side > 0)
        named = by_asset(name, dict.fromkeys(own, 1), assets) > 0
        none = np.full(len(assets), side * np.inf)
        given = bounds != unset
        for label, among in (
            (name, given & ~named),
            (f"{name} by asset", given & named),
            ("", ~given),
        ):
            if among.any():
                setting = bounds[among][0] if np.ptp(bounds[among]) == 0 else np.nan
                edge = np.where(among, bounds, none)
                yield cls(
                    label, setting, Bounds(-none, edge) if side > 0 else Bounds(edge, -none), side
                )

    @property
    def reported(self) -> bool:
        return bool(self.name)  # The others are the defaults, such as long only.


class GroupBound(Constraint):
    """A cap or a floor on the net weight of some assets."""

    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        shorts = min([context.min_weight, *context.mandate.min_weight.values()]) < 0
        for name, group in context.mandate.groups.items():
            members = by_asset(f"Group {name}", dict.fromkeys(group.assets, 1.0), assets)[None]
            if (cap := group.max_weight) is not None:
                rows = Sums(members, np.r_[-np.inf], np.r_[float(_in_range(cap, context))])
                yield cls(f"{name} max_weight", cap, rows)
            if (floor := group.min_weight) is not None and (floor or shorts):
                rows = Sums(members, np.r_[float(_in_range(floor, context))], np.r_[np.inf])
                yield cls(f"{name} min_weight", floor, rows, -1)

    def describe(self) -> str:
        group = self.name.rpartition(" ")[0]
        return f"group {group} at {'most' if self.side > 0 else 'least'} {self.setting:g}"


class Leverage(Constraint):
    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        yield cls("max_leverage", context.leverage, Gross(context.leverage))

    @property
    def reported(self) -> bool:
        return self.setting > 1

    def describe(self) -> str:
        return super().describe() if self.reported else "no borrowing"


class Turnover(Constraint):
    measured_by = "largest_turnover"
    reason = "Turnover limits allow only part of the move."
    exception = "the other limits needed more trading than max_turnover allows, and came first"

    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        if context.max_turnover is not None:
            yield cls("max_turnover", context.max_turnover)

    def rows(self, day: Day) -> Rows | None:
        # The first purchase is made whole.
        return Trades(day.held, float(self.setting)) if day.held.any() else None


class TrackingError(Constraint):
    measured_by = "tracking_error"
    caps_gap = True
    reason = "It is kept near the benchmark to track it."
    exception = "no allowed portfolio met max_tracking_error, so held the closest to the benchmark"

    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        if context.max_tracking_error is not None:
            yield cls("max_tracking_error", context.max_tracking_error)

    def rows(self, day: Day) -> Rows | None:
        if day.risk is None:
            return None
        return ActiveRisk(day.risk, day.risk.benchmark(day.context), self.setting)


def _require_weights(name: str, context: Context) -> None:
    if len(context.benchmark.levels):
        raise InputError(
            f"{name} needs the benchmark's weights, and {context.benchmark.name} is only prices. "
            "Give them with --benchmark-weights (benchmark=rr.Weights(table))."
        )


def _index(day: Day) -> np.ndarray:
    if not day.index.any():
        raise InputError(
            f"The benchmark has no weights by {day.history.dates[-1]:%Y-%m-%d}, when the first "
            "target is decided. Give earlier weights, or start later."
        )
    return day.index


@dataclass(frozen=True, eq=False)
class ActiveWeight(Constraint):
    """Each weight is within `gaps` of the benchmark's."""

    gaps: np.ndarray = field(kw_only=True)
    caps_gap = True
    reason = "Some weights are as far from the benchmark's as they may be."

    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        common = np.inf if context.max_active is None else context.max_active
        own = context.mandate.active_by_asset
        gaps = np.minimum(by_asset("max_active", own, assets, common), common)
        if len(given := gaps[gaps < np.inf]):
            _require_weights("max_active", context)
            yield cls("max_active", given[0] if np.ptp(given) == 0 else np.nan, gaps=gaps)

    def rows(self, day: Day) -> Rows | None:
        return Bounds(_index(day) - self.gaps, _index(day) + self.gaps)

    def figures(self, rows: Rows, day: Day, weights: np.ndarray) -> np.ndarray:
        return np.abs(weights - day.index)[self.gaps < np.inf]


def _sector_members(sectors: Mapping[str, str], assets: tuple[str, ...]) -> list[np.ndarray]:
    """Whether each asset is in each sector. Those with none make up one more."""
    known = sectors_of(sectors, assets)
    if 2 * len(missing := [asset for asset in assets if asset not in known]) > len(assets):
        raise InputError(
            f"sectors leaves out {len(missing)} of the {len(assets)} assets ({listed(missing)}). "
            f"It names {listed(sectors)}. Key it by the assets' names, as the prices spell them."
        )
    labels = np.array([known.get(asset, "") for asset in assets])
    return [labels == label for label in np.unique(labels)]


@dataclass(frozen=True, eq=False)
class ActiveSector(Constraint):
    members: np.ndarray = field(kw_only=True)  # [sector, asset]
    caps_gap = True
    reason = "A sector is as far from the benchmark's weight as it may be."

    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        if (gap := context.max_active_sector) is None:
            return
        if not context.mandate.sectors:
            raise InputError(
                "max_active_sector needs each asset's sector. Give them with --sectors FILE, or "
                "as rr.Mandate(sectors=...)."
            )
        _require_weights("max_active_sector", context)
        members = _sector_members(context.mandate.sectors, assets)
        yield cls("max_active_sector", gap, members=np.array(members, float))

    def rows(self, day: Day) -> Rows | None:
        weights = self.members @ _index(day)
        return Sums(self.members, weights - self.setting, weights + self.setting)

    def figures(self, rows: Rows, day: Day, weights: np.ndarray) -> np.ndarray:
        return np.abs(self.members @ (weights - day.index))


class Beta(Constraint):
    reason = "Its beta is at its limit."

    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        if context.mandate.beta:
            yield cls("min_beta", context.mandate.beta[0], side=-1)
            yield cls("max_beta", context.mandate.beta[1])

    def rows(self, day: Day) -> Rows | None:
        if (risk := RiskModel.of(day.history)) is None:  # Betas are the same for any bets.
            return None
        ends = np.sort([self.setting, -self.side * np.inf])
        return Sums(risk.betas(risk.benchmark(day.context))[None], ends[:1], ends[1:])


class Net(Constraint):
    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        if (net := context.net) is None:
            return
        if net <= 0 and min([context.min_weight, *context.mandate.min_weight.values()]) >= 0:
            raise InputError(
                f"net {net:g} needs shorts. Allow them with a negative min_weight (--min-weight)."
            )
        yield cls("net", net, Sums(np.ones((1, len(assets))), np.r_[1.0 * net], np.r_[1.0 * net]))


class NameCount(Constraint):
    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        if context.max_names is not None:
            yield cls("max_names", context.max_names, Names(context.max_names))


class PositionSize(Constraint):
    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        if context.min_position:
            yield cls("min_position", context.min_position, Smallest(context.min_position), -1)


class VolatilityTarget(Constraint):
    """It has no rows: `comply` scales the whole target."""

    measured_by = "volatility"
    exception = "the limits kept the forecast volatility off target_volatility"

    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        if context.target_volatility is not None:
            yield cls("target_volatility", context.target_volatility)


class Band(Constraint):
    """It has no rows: `comply` drops a target that is near what is held."""

    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...]) -> Iterator[Constraint]:
        if context.band:
            yield cls("band", context.band)


KINDS: list[type[Constraint]] = [
    WeightBound,
    GroupBound,
    Leverage,
    Turnover,
    TrackingError,
    ActiveWeight,
    ActiveSector,
    Beta,
    Net,
    NameCount,
    PositionSize,
    VolatilityTarget,
    Band,
]
