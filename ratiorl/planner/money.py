"""What is paid in and drawn out, in the money of the plan's first day."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.checks import check_number
from ratiorl.errors import InputError, quoted
from ratiorl.market.dates import DAYS_PER_YEAR, as_date
from ratiorl.storable import storable
from ratiorl.terms.options import MAX_MONEY

RUINED = -np.inf  # the wealth of a path that could not pay a withdrawal; no deposit revives it
ROUNDING = 1e-9  # of a withdrawal: paying out the very last cent is not running out
_LAST_DAYS = 2 / DAYS_PER_YEAR  # leap days can put an anniversary just past the plan's end
EARLY = 5 / DAYS_PER_YEAR  # a month's last trading day can come this long before its due date

Flows = tuple[tuple[dt.date, float], ...]


@storable
@dataclass(frozen=True)
class Money:
    """`deposit` and `withdraw` are monthly, before and after `retire`. `flows` are one-off."""

    start: dt.date
    capital: float
    deposit: float = 0.0
    withdraw: float = 0.0
    retire: dt.date | None = None
    flows: Flows = ()

    def __post_init__(self) -> None:
        for name in ("capital", "deposit", "withdraw"):
            hint = "Give it without a sign." if name != "capital" else ""
            check_number(f"{name} (--{name})", getattr(self, name), 0, MAX_MONEY, hint)
        if self.deposit and self.withdraw and self.retire is None:
            raise InputError(
                "With both --deposit and --withdraw, give --retire: the date on which the "
                "deposits turn into withdrawals."
            )

    def check_dates(self, years: float) -> None:
        end = self.start + dt.timedelta(days=round(years * DAYS_PER_YEAR))
        runs = f"The plan runs from {self.start}, the last price, to {end}."
        for date, amount in self.flows:
            if not 0 < self.elapsed(date) <= years + _LAST_DAYS:
                remedy = "Count it in --capital" if date <= self.start else "Raise --years"
                raise InputError(
                    f"The flow of {amount:,.2f} on {date} is outside the plan. {runs} {remedy}, "
                    "or leave it out."
                )
        if self.retire is None:
            return
        if not 0 <= self.elapsed(self.retire) < years + _LAST_DAYS * (not self.withdraw):
            raise InputError(
                f"The retirement date, {self.retire}, is outside the plan. {runs} Let --years "
                "cover the retirement too. If you have retired, leave out --retire."
            )

    def elapsed(self, date: dt.date) -> float:
        return (date - self.start).days / DAYS_PER_YEAR

    @property
    def draws(self) -> bool:
        """Whether the money can run out."""
        return bool(self.withdraw) or any(amount < 0 for _, amount in self.flows)

    def saving_months(self, years: float) -> float:
        """Whole months of deposits before the withdrawals begin."""
        if self.retire is not None:
            return min(round(12 * self.elapsed(self.retire)), 12 * years)
        return 0 if self.withdraw else 12 * years

    def paid_in(self, years: float) -> float:
        one_off = sum(amount for _, amount in self.flows)
        return self.capital + self.deposit * self.saving_months(years) + one_off

    def months(self, years: float, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """How many months of saving, and of retirement, each step covers."""
        ends = np.linspace(0, 12 * years, steps + 1)
        saved = np.minimum(ends, self.saving_months(years))
        return np.diff(saved), np.diff(ends - saved)

    def step_of(self, date: dt.date, years: float, steps: int) -> int:
        """The rebalance at which a one-off flow is counted: the nearest, after the first."""
        return min(max(round(self.elapsed(date) / years * steps), 1), steps)

    def schedule(self, years: float, steps: int) -> np.ndarray:
        """The net amount that arrives at the end of each step."""
        saving, retired = self.months(years, steps)
        amounts = self.deposit * saving - self.withdraw * retired
        for date, amount in self.flows:
            amounts[self.step_of(date, years, steps) - 1] += amount
        return amounts

    def counted_early(self, elapsed: float, step: int, years: float, steps: int) -> float:
        """The net flows that a plan has counted by `step`, less those that are due by `elapsed`."""
        months = np.array([12 * years * step / steps, min(months_due(elapsed), 12 * years)])
        saved = np.minimum(months, self.saving_months(years))
        counted, due = self.deposit * saved - self.withdraw * (months - saved)
        return float(counted - due) + sum(
            amount * ((self.step_of(date, years, steps) <= step) - (self.elapsed(date) <= elapsed))
            for date, amount in self.flows
        )

    def describe(self) -> str:
        parts = [f"You start with {in_money(self.capital)}"]
        if self.deposit:
            until = f" until {self.retire}" if self.retire else ""
            parts.append(f"pay in {in_money(self.deposit)} a month{until}")
        if self.withdraw:
            since = f" from {self.retire}" if self.retire else ""
            parts.append(f"draw {in_money(self.withdraw)} a month{since}")
        if self.flows:
            net, count = in_money(sum(amount for _, amount in self.flows)), len(self.flows)
            parts.append(f"have {count} one-off flow{'s' * (count > 1)} ({net} net)")
        return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]])) + "."


def months_due(elapsed: float) -> int:
    """How many monthly amounts have fallen due."""
    return int(12 * (elapsed + EARLY))


def after_flow(wealth: np.ndarray, flow: float) -> np.ndarray:
    left = wealth + flow
    return left if flow >= 0 else np.where(left < ROUNDING * flow, RUINED, np.maximum(left, 0))


def cash_path(capital: float, schedule: np.ndarray, growth: float) -> np.ndarray:
    """Wealth at each step if it all stays in cash. It goes below zero where the money runs out."""
    grown = growth ** np.arange(len(schedule) + 1)
    return grown * np.r_[capital, schedule / grown[1:]].cumsum()


def cash_needed(target: float, schedule: np.ndarray, growth: float) -> np.ndarray:
    """The least wealth at each step from which cash pays every withdrawal and ends at `target`."""
    needed = [target]
    for flow in schedule[::-1].tolist():
        needed.append(max(needed[-1] - flow, 0) / growth)
    return np.array(needed[::-1])


def in_money(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:,.2f}".removesuffix(".00")


def dated_flows(flows: Any) -> Flows:
    """A Series, a one-column frame or a dict by date, with each bad entry refused by its date."""
    if flows is None:
        return ()
    if isinstance(flows, pd.DataFrame) and flows.shape[1] == 1:
        flows = flows.iloc[:, 0]
    if not isinstance(flows, pd.Series | Mapping):
        raise InputError(
            "flows (--flows) must be one column of amounts by date, with withdrawals negative, "
            "such as {'2040-06-30': -25_000}."
        )
    found = []
    for when, amount in flows.items():
        if isinstance(when, Real):
            raise InputError(
                f"A flow's date must be a date such as 2040-06-30, not {quoted(when)}."
            )
        date = as_date(when, "A flow's date").date()
        hint = "Correct it, or leave it out."
        check_number(f"The flow on {date}", amount, -MAX_MONEY, MAX_MONEY, hint)
        found.append((date, float(amount)))
    return tuple(sorted(found))
