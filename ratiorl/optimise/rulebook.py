"""All of a run's constraints on its assets, checked against each other."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ratiorl.errors import InputError, listed
from ratiorl.optimise.constraints import KINDS, Constraint, Day, Net
from ratiorl.optimise.limits import TOLERANCE, ActiveRisk, Gross, Limits, Rows, Sums
from ratiorl.terms.context import Context


@dataclass(frozen=True, eq=False)
class Rulebook:
    """`limits` has the rows that never change. `on` adds those of one date."""

    constraints: tuple[Constraint, ...]
    limits: Limits
    own: tuple[Constraint, ...] = ()

    @classmethod
    def of(cls, context: Context, assets: tuple[str, ...], cap: float | None = None) -> "Rulebook":
        """Refused if no portfolio meets the fixed rows. `cap` is a strategy's own max_weight."""
        if cap is not None and (context.max_weight is None or cap < context.max_weight):
            context = replace(context, max_weight=cap)
        constraints = tuple(each for kind in KINDS for each in kind.of(context, assets))
        limits = together(Limits.none(len(assets)), (each.fixed for each in constraints))
        exposure = context.min_exposure if context.net is None else context.net
        if conflict := (
            _bounds_in_conflict(limits, assets, exposure)
            or _names_in_conflict(limits, assets, exposure)
            or _sums_in_conflict(constraints, limits, exposure)
        ):
            raise InputError(f"The limits cannot all be met: {conflict}. Loosen one of them.")
        return cls(constraints, limits)

    def reporting(self, name: str, setting: float) -> "Rulebook":
        """With a limit that a strategy keeps to by itself, so that reports list it."""
        return replace(self, own=(*self.own, Constraint(name, setting)))

    @cached_property
    def dated(self) -> tuple[Constraint, ...]:
        return tuple(each for each in self.constraints if each.fixed is None)

    @property
    def fixed_rows(self) -> list[tuple[Constraint, Rows]]:
        return [(each, each.fixed) for each in self.constraints if each.fixed]

    def dated_rows(self, day: Day) -> list[tuple[Constraint, Rows]]:
        return [(each, rows) for each in self.dated if (rows := each.rows(day))]

    def including(self, dated: list[tuple[Constraint, Rows]]) -> Limits:
        if not dated:  # The same object, by which the baselines know that nothing has changed.
            return self.limits
        limits = together(self.limits, (rows for _, rows in dated))
        on_weights = (each for each, rows in dated if not isinstance(rows, ActiveRisk))
        return replace(limits, index_fund=any(each.caps_gap for each in on_weights))

    def on(self, day: Day) -> Limits:
        return self.including(self.dated_rows(day))


def together(limits: Limits, more: Iterable[Rows | None]) -> Limits:
    for rows in more:
        limits = rows.added_to(limits) if rows else limits
    return limits


def _bounds_in_conflict(limits: Limits, assets: tuple[str, ...], exposure: float) -> str:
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
    return ""


def _names_in_conflict(limits: Limits, assets: tuple[str, ...], exposure: float) -> str:
    low, high, least, names = limits.low, limits.high, limits.min_position, np.array(assets)
    if (required := low > 0).sum() > limits.max_names:
        return f"{required.sum()} assets have a min_weight, and max_names is {limits.max_names:g}"
    if (small := required & (high < least)).any() or (np.maximum(high, -low) < least).all():
        whose = listed(names[small]) if small.any() else "every asset"
        return f"min_position {least:g} is above the max_weight of {whose}"
    if (needed := np.maximum(low[required], least).sum()) > limits.leverage + TOLERANCE:
        return f"at min_position {least:g}, the assets with a min_weight add up to {needed:g}"
    count = int(min(limits.max_names, len(high), limits.leverage / max(least, 1e-9) + TOLERANCE))
    if (most := np.sort(high * (high >= least))[-count:].sum()) < exposure - TOLERANCE:
        cause = f"max_names {count}" if count == limits.max_names else f"min_position {least:g}"
        return (
            f"{cause} and max_weight let the assets hold only {most:.0%} in all, and "
            f"{exposure:.0%} must be invested"
        )
    return ""


def _sums_in_conflict(constraints: tuple[Constraint, ...], limits: Limits, exposure: float) -> str:
    if not len(limits.sums.matrix):
        return ""
    from scipy.optimize import linprog

    # The variables are each asset's long part, then its short part. A rule is rows @ those ≤ ends.
    low, high, ones = limits.low, limits.high, np.ones((1, len(limits.low)))
    rules = {f"{exposure:.0%} invested at least": (np.c_[-ones, ones], np.r_[-exposure])}
    if any(isinstance(each, Net) for each in constraints):
        rules.clear()
    for each in sorted(constraints, key=lambda each: each.side):
        if isinstance(rows := each.fixed, Gross):
            rules[each.describe()] = np.c_[ones, ones], np.r_[rows.high]
        elif isinstance(rows, Sums):
            net, ends = np.r_[rows.matrix, -rows.matrix], np.r_[rows.high, -rows.low]
            rules[each.describe()] = np.c_[net, -net][ends < np.inf], ends[ends < np.inf]
    own = np.maximum(np.r_[np.c_[low, high], np.c_[0 * low, -low]], 0)

    def possible(names: list[str], bounds: np.ndarray = own) -> bool:
        if not names:
            return True
        rows, ends = map(np.concatenate, zip(*map(rules.__getitem__, names), strict=True))
        return linprog(0 * rows[0], rows, ends, bounds=bounds).success

    causes = list(rules)
    if possible(causes):
        return ""
    # Drop each rule that the conflict survives without: the rest are its cause.
    for rule in rules:
        if not possible(others := [name for name in causes if name != rule]):
            causes = others
    if possible(causes, np.c_[0 * own[:, 0], np.r_[1 + 0 * low, low < 0] * limits.leverage]):
        causes.append("the assets' own min_weight and max_weight")
    return " against ".join(causes)
