"""What is paid in and drawn out, in the money of the plan's first day."""

import datetime as dt
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ratiorl.checks import check_number
from ratiorl.errors import InputError, counted, quoted
from ratiorl.market.dates import DAYS_PER_YEAR, as_date
from ratiorl.storable import storable
from ratiorl.terms.options import MAX_MONEY

_LAST_DAYS = 2 / DAYS_PER_YEAR  # leap days can put an anniversary just past the plan's end
EARLY = 5 / DAYS_PER_YEAR  # a month's last trading day can come this long before its due date
_RECURRING = (
    "Give a monthly amount, its first date and, if it ends, its last: 1500:2040-01-01, or "
    "-800:2030-01-01:2045-12-31 for a cost. In Python, a list of such tuples."
)

Flows = tuple[tuple[dt.date, float], ...]


@storable
@dataclass(frozen=True)
class Recurring:
    """A monthly amount, such as a pension. A cost is negative."""

    amount: float
    start: dt.date
    end: dt.date | None = None

    def describe(self) -> str:
        verb, until = "receive" if self.amount > 0 else "pay", self.end and f" to {self.end}"
        return f"{verb} {in_money(abs(self.amount))} a month from {self.start}{until or ''}"


class Schedule(NamedTuple):
    """The flows of each step. Each is shared between the step's start and end, by its date."""

    early: np.ndarray
    late: np.ndarray
    retired: np.ndarray  # how many monthly withdrawals there are
    income: np.ndarray  # what comes in during the retirement, to be spent


@storable
@dataclass(frozen=True)
class Money:
    """`deposit` and `withdraw` are monthly, before and after `retire`. `flows` are one-off.

    `withdraw` is all that is spent, whether a pension pays for it or the account. Where spending
    adapts it is the least, and `most_withdraw` is the most, or None.
    """

    start: dt.date
    capital: float
    deposit: float = 0.0
    withdraw: float = 0.0
    retire: dt.date | None = None
    flows: Flows = ()
    recurring: tuple[Recurring, ...] = ()
    adapts: bool = False
    most_withdraw: float | None = None

    def __post_init__(self) -> None:
        for name in ("capital", "deposit", "withdraw"):
            check_number(f"{name} (--{name})", getattr(self, name), 0, MAX_MONEY)
        if self.deposit and self.spends and self.retire is None:
            raise InputError(
                "With both deposits and withdrawals, give --retire: the date on which the "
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
        for each in self.recurring:
            if not self._is_paid(each, _months(years)).any():
                raise InputError(
                    f"You {each.describe()}, but no month of that is in the plan. {runs} Correct "
                    "its dates, or leave it out."
                )
        if self.retire is None:
            return
        if not 0 <= self.elapsed(self.retire) < years + (-1 / 12 if self.spends else _LAST_DAYS):
            raise InputError(
                f"The retirement date, {self.retire}, is outside the plan. {runs} Let --years "
                "cover the retirement too. If you have retired, leave out --retire."
            )

    def elapsed(self, date: dt.date) -> float:
        return (date - self.start).days / DAYS_PER_YEAR

    @property
    def spends(self) -> bool:
        """Whether there is a retirement to pay for."""
        return bool(self.withdraw) or self.adapts

    @property
    def draws(self) -> bool:
        """Whether the money can run out."""
        others = [*(amount for _, amount in self.flows), *(x.amount for x in self.recurring)]
        return self.spends or min(others, default=0) < 0

    @property
    def saving_months(self) -> float:
        """Whole months of deposits before the withdrawals begin."""
        if self.retire is not None:
            return round(12 * self.elapsed(self.retire))
        return 0 if self.spends else np.inf

    def is_retired(self, elapsed: float) -> bool:
        return months_due(elapsed) >= self.saving_months

    def monthly(self, months: np.ndarray) -> np.ndarray:
        """The net amount that falls due at the end of each of these months, counted from 1."""
        own = np.where(months <= self.saving_months, self.deposit, -self.withdraw)
        return own + sum(x.amount * self._is_paid(x, months) for x in self.recurring)

    def dated(self, years: float) -> tuple[np.ndarray, np.ndarray]:
        """Every flow: the years from the start, and the amount."""
        months = _months(years)
        times = [min(self.elapsed(date), years) for date, _ in self.flows]
        amounts = [amount for _, amount in self.flows]
        return np.r_[months / 12, times], np.r_[self.monthly(months), amounts]

    def due(self, years: float, elapsed: float) -> np.ndarray:
        """Which of the `dated` flows have fallen due."""
        times, months = self.dated(years)[0], len(_months(years))
        return times <= elapsed + EARLY * (np.arange(len(times)) < months)

    def schedule(self, years: float, edges: np.ndarray) -> Schedule:
        """For the steps between `edges`, without what fell due by the first."""
        (times, amounts), months = self.dated(years), _months(years)
        step = (np.searchsorted(edges, times - 1e-9) - 1).clip(0, len(edges) - 2)
        lateness = ((times - edges[step]) / np.diff(edges)[step]).clip(0, 1)
        to_come = ~self.due(years, edges[0]) if edges[0] else np.full(len(times), True)

        retired = self.spends & (times > self.saving_months / 12 + 1e-9)
        is_monthly, one_off = np.arange(len(times)) < len(months), amounts[len(months) :]
        pensions = np.zeros(len(months))
        for each in self.recurring:
            pensions += max(each.amount, 0) * self._is_paid(each, months)
        # A pension may be listed row by row. More than a year's spending at once is capital.
        small = (one_off > 0) & (one_off <= max(12 * self.withdraw, self.capital / 25))
        parts = (
            amounts * (1 - lateness),
            amounts * lateness,
            retired & is_monthly,
            retired * np.r_[pensions, one_off * small],
        )
        return Schedule(*(np.bincount(step, x * to_come, len(edges) - 1) for x in parts))

    def describe(self) -> str:
        parts = [f"You start with {in_money(self.capital)}"]
        if self.deposit:
            until = f" until {self.retire}" if self.retire else ""
            parts.append(f"pay in {in_money(self.deposit)} a month{until}")
        if self.spends:
            amount = ("at least " if self.adapts else "") + in_money(self.withdraw)
            if self.most_withdraw:
                amount += f" and at most {in_money(self.most_withdraw)}"
            since = f" from {self.retire}" if self.retire else ""
            parts.append(f"spend {amount} a month{since}")
        parts += [each.describe() for each in self.recurring]
        if self.flows:
            net, count = in_money(sum(amount for _, amount in self.flows)), len(self.flows)
            parts.append(f"have {counted(count, 'one-off flow')} ({net} net)")
        return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]])) + "."

    def _is_paid(self, flow: Recurring, months: np.ndarray) -> np.ndarray:
        """Its dates are taken to the nearest of the plan's months."""
        last = np.inf if flow.end is None else round(12 * self.elapsed(flow.end))
        return (months >= round(12 * self.elapsed(flow.start))) & (months <= last)


def _months(years: float) -> np.ndarray:
    return np.arange(1, int(12 * years + 1e-9) + 1)


def months_due(elapsed: float) -> int:
    """How many monthly amounts have fallen due."""
    return int(12 * (elapsed + EARLY))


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


def recurring_flows(given: Any) -> tuple[Recurring, ...]:
    """Each is AMOUNT:START:END as text, those three as a tuple, or a dict with those keys."""
    found = []
    for each in [given] if isinstance(given, str | Mapping) else given or ():
        parts = each.split(":") if isinstance(each, str) else each
        try:
            flow = Recurring(**parts) if isinstance(parts, Mapping) else Recurring(*parts)
            amount = float(re.sub(r",(?=\d{3}\b)", "", str(flow.amount)))
        except (TypeError, ValueError) as error:
            raise InputError(f"recurring (--recurring) is {quoted(each)}. {_RECURRING}") from error
        check_number("A recurring amount", amount, -MAX_MONEY, MAX_MONEY)
        start = as_date(flow.start, "A recurring flow's start").date()
        end = as_date(flow.end, "A recurring flow's end").date() if flow.end else None
        found.append(Recurring(amount, start, end))
    return tuple(found)
