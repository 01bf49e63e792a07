"""From an account to this month's orders: time, prices and rates are worked out here."""

import datetime as dt
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.account.broker import BrokerAccount
from ratiorl.account.order_list import Orders
from ratiorl.account.orders import orders_to, step_account
from ratiorl.errors import InputError, listed
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.market.rates import RiskFree
from ratiorl.optimise.compliance import comply
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.planner.money import EARLY, in_money, months_due
from ratiorl.planner.options import FollowOptions
from ratiorl.planner.outlook import prospects
from ratiorl.planner.record import STALE_DAYS, PlanRecord
from ratiorl.terms.checking import check_options
from ratiorl.terms.options import declared

CPI_LAG_DAYS = 100  # a month's index is dated at its start, and published in the next


def plan_orders(
    plan: PlanRecord,
    account: BrokerAccount,
    splits: str | None = None,
    risk_free: RiskFree | float | None = None,
    **options: Any,
) -> Orders:
    """This month's orders for an account, with the updated chances as their `outlook`.

    Call it through `rr.orders(plan, prices, holdings, cash)`, which passes these on:

    splits: "adjust" or "real", for a move that looks like a split and changes the weights.
    risk_free: What cash has paid since the plan began.
    options: `elapsed` years, by default up to the last price; `capital`, the starting amount of
        a plan in multiples; the yearly `inflation` since the plan began, or `cpi`, a price index
        by date, one of which is needed after the first year; and `cash_rate`, in place of
        `risk_free`.
    """
    if unknown := options.keys() - declared(FollowOptions).keys():
        raise InputError(f"Orders for a plan take no option {listed(sorted(unknown))}.")
    asked = FollowOptions(**options)
    check_options(asked, FollowOptions, flagged=["number", "share"])
    elapsed = _elapsed(plan, account) if asked.elapsed is None else asked.elapsed
    plan.check_position(elapsed, plan.terms.scale, None)
    times = np.linspace(0, elapsed, int(12 * elapsed) + 2)
    prices, notes = _log_prices(plan, asked, times)
    level, recent, replanning = float(np.exp(prices[-1])), None, ""
    if elapsed and not plan.is_older:
        cash, source = _log_cash(plan, asked.cash_rate, risk_free, times)
        recent, notes = plan.recent_rate(np.diff(cash - prices), times[1]), notes + source
        replanning = _replanning(recent, float(np.expm1(cash[-1] / elapsed)), level)
    day = plan.market_day(account.history, splits, recent)

    # While this month's withdrawal is still in the account, the wealth is last month's.
    is_unpaid = account.withdraw or (account.withdraw is None and _is_due(elapsed))
    counted_to = max(elapsed - bool(is_unpaid) / 12, 0)
    spending = plan.spending(counted_to, account.wealth / level, day.regime)
    flow = level * _monthly_flow(plan, elapsed, spending)
    _refuse_unsettled_flow(plan, account, elapsed, level)
    account = _raising_what_is_due(account, elapsed, flow)
    left = account.wealth - (account.withdraw or 0)
    unit = level * _starting_amount(plan, elapsed, asked.capital, left)
    base, risky = day.weights.sum(axis=1)
    held = float(np.clip((account.weights.sum() - base) / ((risky - base) or 1), 0, 1))
    plan.check_position(elapsed, left / unit, held)
    allocation = plan.allocation(elapsed, left / unit, held, day)

    worth = plan.terms.amount(left / unit)
    if level != 1:
        worth = f"{in_money(left)}, or {worth} in the money of {plan.as_of}"
    reason = (
        f"At year {elapsed:.2f} of the plan's {plan.terms.years:g}, the account is worth "
        f"{worth}. The rule puts {allocation.risky_share:.0%} in the risky portfolio."
    )
    if plan.terms.money.adapts and plan.terms.money.is_retired(elapsed):
        reason += f" It spends {in_money(level * spending)} a month."
    context = plan.risky.context(plan.assumptions.fee_bps)
    rulebook = Rulebook.of(context, account.assets)
    wish = Decision(allocation.weights.to_numpy(), reason, allocation.regime)
    decision, position = step_account(
        account, context, lambda past, held: comply(wish, rulebook, Day(past, context, held))
    )
    outlook = prospects(plan, elapsed, left / unit, held, day.regime, unit, recent)
    notes += [*plan.warnings_on_following(day), *_flow_notes(plan, account, elapsed, level, flow)]
    if outlook is None:
        notes.append("This plan leaves inflation out, so its chances cannot be updated.")
    else:
        outlook = replace(outlook, replanning=replanning)
    return orders_to(
        account, decision, position, context, limits=rulebook.limits, notes=notes, outlook=outlook
    )


def _elapsed(plan: PlanRecord, account: BrokerAccount) -> float:
    if account.date.date() < plan.as_of:
        raise InputError(
            f"The prices end on {account.date:%Y-%m-%d}, before the plan began on "
            f"{plan.as_of}. Give prices up to today."
        )
    return (account.date.date() - plan.as_of).days / DAYS_PER_YEAR


def _log_prices(
    plan: PlanRecord, asked: FollowOptions, times: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """The log of consumer prices over the first day's, so many years on; and what was assumed."""
    assumed, given = (
        plan.assumptions.inflation,
        [asked.inflation is not None, asked.cpi is not None],
    )
    if assumed is None:
        if any(given):
            raise InputError("This plan leaves inflation out, so it takes no --inflation or --cpi.")
        return np.zeros_like(times), []
    if all(given):
        raise InputError("Give --inflation or --cpi, not both.")
    if asked.cpi is not None:
        return _from_index(asked.cpi, plan.as_of, times), []
    if asked.inflation is not None:
        return np.log1p(asked.inflation) * times, []
    if times[-1] > 1 + EARLY:
        raise InputError(
            f"The plan is in the money of {plan.as_of}, and over a year has passed. Say what "
            "prices have done since: --inflation with the yearly rate, or --cpi with a file of "
            "the consumer price index."
        )
    note = (
        f"Inflation is taken as {assumed:.1%} a year. After the first year, give the real "
        "figure with --inflation or --cpi."
    )
    return np.log1p(assumed) * times, [note] if times[-1] else []


def _from_index(cpi: Any, start: dt.date, times: np.ndarray) -> np.ndarray:
    cpi = cpi.iloc[:, 0] if isinstance(cpi, pd.DataFrame) and cpi.shape[1] == 1 else cpi
    if not (
        isinstance(cpi, pd.Series)
        and isinstance(cpi.index, pd.DatetimeIndex)
        and pd.api.types.is_numeric_dtype(cpi)
        and len(cpi := cpi.dropna().sort_index()) > 1
    ):
        raise InputError("cpi (--cpi) must be one column of a price index's levels, by date.")
    years = np.array([(date - start).days for date in cpi.index.date]) / DAYS_PER_YEAR
    with np.errstate(all="ignore"):
        logs = np.log(cpi.to_numpy(float))
        speed = np.abs(np.diff(logs) / np.diff(years))[years[1:] > -1]
    if not (cpi.min() > 0 and (speed < 1).all() and cpi.iloc[-1] > 20):
        raise InputError(
            "cpi (--cpi) looks like rates of inflation, or has a jump. Give the index's levels, "
            "such as 296.8, or one yearly rate with --inflation."
        )
    if years[0] > STALE_DAYS / DAYS_PER_YEAR or years[-1] < times[-1] - max(
        CPI_LAG_DAYS / DAYS_PER_YEAR, 2 * np.median(np.diff(years))
    ):
        end = start + dt.timedelta(days=round(times[-1] * DAYS_PER_YEAR))
        raise InputError(
            f"The price index runs from {cpi.index[0]:%Y-%m-%d} to {cpi.index[-1]:%Y-%m-%d}, and "
            f"must cover {start} to about {end}. Give a longer one, or --inflation."
        )
    # Until the next figure is published, prices go on as they did in the last year.
    latest = logs[-1] - np.interp(years[-1] - 1, years, logs)
    found = np.interp(times, years, logs) + latest * np.maximum(times - years[-1], 0)
    return found - found[0]


def _log_cash(
    plan: PlanRecord, rate: float | None, risk_free: RiskFree | float | None, times: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """The log of a cash account, so many years on; and what was assumed."""
    if rate is None and risk_free is not None:
        risk_free = risk_free if isinstance(risk_free, RiskFree) else RiskFree.annual(risk_free)
        if (rate := risk_free.rate) is None:
            days = pd.to_timedelta(np.round(times * DAYS_PER_YEAR), "D")
            return np.log1p(risk_free.returns(pd.Timestamp(plan.as_of) + days)).cumsum(), []
    if rate is not None:
        return np.log1p(rate) * times, []
    rate = plan.assumptions.cash_rate
    note = f"Cash is taken to have paid {rate:.1%} a year. Give --cash-rate or --risk-free if not."
    return np.log1p(rate) * times, [note] if times[-1] > 1 else []


def _replanning(real: float, cash_rate: float, level: float) -> str:
    """Left to its defaults, a new plan would forget the inflation that hurt this one."""
    rate = round(cash_rate, 4)
    return (
        f"Give it --risk-free {rate:.2%} --inflation {(1 + rate) / (1 + real) - 1:.2%}, which "
        f"stand for the smoothed real rate of {real:.1%}, and every amount in today's money: "
        f"{level:.3f} times this plan's. Without those its chance will be wrong."
    )


def _starting_amount(plan: PlanRecord, elapsed: float, capital: float | None, now: float) -> float:
    """What a wealth of 1 stands for."""
    if not plan.terms.in_multiples:
        if capital is not None:
            raise InputError("This plan is in money and has its own capital. Leave out --capital.")
        return 1.0
    if capital is None and elapsed > min(plan.edges[1], 1 / 12) / 2:
        raise InputError(
            "This plan is in multiples of the starting wealth. Give --capital (capital=): what "
            f"the account was worth on {plan.as_of}."
        )
    return capital or now


def _monthly_flow(plan: PlanRecord, elapsed: float, spending: float) -> float:
    """What went into the account at the last due date, net: a withdrawal is negative."""
    money, month = plan.terms.money, months_due(elapsed)
    extra = (spending - money.withdraw) * (month > money.saving_months)
    return float(money.monthly(np.array(month)) - extra) if month else 0.0


def _is_due(elapsed: float) -> bool:
    return abs(elapsed - months_due(elapsed) / 12) <= EARLY


def _raising_what_is_due(account: BrokerAccount, elapsed: float, flow: float) -> BrokerAccount:
    """Around its due date the monthly withdrawal is raised: left in, it would flatter."""
    if flow >= 0 or account.withdraw is not None or not _is_due(elapsed):
        return account
    amount, if_paid = round(-flow, 2), "If it has been paid, give --withdraw 0."
    if amount >= account.wealth:
        raise InputError(f"The account cannot pay this month's {in_money(amount)}. {if_paid}")
    note = f"These orders raise this month's withdrawal of {in_money(amount)}. {if_paid}"
    request = replace(account.request, withdraw=amount)
    return replace(account, request=request, notes=[*account.notes, note])


def _refuse_unsettled_flow(
    plan: PlanRecord, account: BrokerAccount, elapsed: float, level: float
) -> None:
    """From its date a one-off withdrawal counts as paid, which flatters if it is still there."""
    money = plan.terms.money
    if account.withdraw == 0:
        return
    for date, amount in money.flows:
        today = abs(money.elapsed(date) - elapsed) < 0.5 / DAYS_PER_YEAR
        if today and (account.withdraw or 0) < -0.99 * amount * level:
            raise InputError(
                f"A one-off withdrawal of {in_money(-amount * level)} falls due today, {date}. Add "
                f"{-amount * level:.2f} to --withdraw, or give --withdraw 0 if it has been paid."
            )


def _flow_notes(
    plan: PlanRecord, account: BrokerAccount, elapsed: float, level: float, monthly: float
) -> list[str]:
    """What the plan counts on being paid in or drawn, in the day's money."""
    money, notes, month = plan.terms.money, [], months_due(elapsed)
    due = f"due about {money.start + dt.timedelta(days=round(month / 12 * DAYS_PER_YEAR))}"
    if monthly < 0 and account.withdraw is None:
        notes.append(
            f"This month's withdrawal is {in_money(-monthly)}, {due}. If it is still in the "
            f"account, give --withdraw {-monthly:.2f} to raise it."
        )
    elif monthly > 0:
        notes.append(
            f"This month's deposit is {in_money(monthly)}, {due}. The holdings are taken to "
            "include it; if they do not, add it to --cash."
        )
    near = STALE_DAYS / DAYS_PER_YEAR
    for date, amount in money.flows:
        flow, wait = f"A one-off flow of {in_money(amount * level)}", money.elapsed(date) - elapsed
        if 0 < wait <= near:
            notes.append(f"{flow} is due on {date}.")
        elif -near < wait <= 0:
            remedy = f"add {abs(amount) * level:.2f} to {'--cash' if amount > 0 else '--withdraw'}"
            notes.append(
                f"{flow} fell due on {date}, and is taken as paid. If it is not, {remedy}."
            )
    return notes
