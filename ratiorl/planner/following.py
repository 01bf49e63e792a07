"""From an account to this month's orders: the time elapsed and the wealth are worked out here."""

import datetime as dt
from dataclasses import replace

import numpy as np

from ratiorl.account.broker import BrokerAccount
from ratiorl.account.order_list import Orders
from ratiorl.account.orders import orders_to, step_account
from ratiorl.checks import check_number, check_positive
from ratiorl.errors import InputError
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.optimise.compliance import comply
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.planner.assumptions import ANNUAL
from ratiorl.planner.money import EARLY, in_money, months_due
from ratiorl.planner.outlook import prospects
from ratiorl.planner.record import STALE_DAYS, PlanRecord


def plan_orders(
    plan: PlanRecord,
    account: BrokerAccount,
    elapsed: float | None = None,
    capital: float | None = None,
    inflation: float | None = None,
    splits: str | None = None,
) -> Orders:
    """This month's orders for an account, with the updated chances as their `outlook`.

    Call it through `rr.orders(plan, prices, holdings, cash)`, which passes these on:

    elapsed: Years since the plan began. By default, up to the last price.
    capital: The starting amount, for a plan that was made in multiples.
    inflation: The yearly inflation since the plan began. By default, what the plan assumed.
    splits: "adjust" or "real", for a move that looks like a split and changes the weights.
    """
    if elapsed is None:
        elapsed = (account.date.date() - plan.as_of).days / DAYS_PER_YEAR
        if elapsed < 0:
            raise InputError(
                f"The prices end on {account.date:%Y-%m-%d}, before the plan began on "
                f"{plan.as_of}. Give prices up to today."
            )
    check_number("elapsed (--elapsed)", elapsed, 0, np.inf, "It is in years.")
    level = _price_level(plan, elapsed, inflation)
    _refuse_unsettled_flow(plan, account, elapsed, level)
    account = _raising_what_is_due(plan, account, elapsed, level)
    left = account.wealth - (account.withdraw or 0)
    unit = level * _starting_amount(plan, elapsed, capital, left)

    day = plan.market_day(account.history, splits)
    base, risky = day.weights.sum(axis=1)
    held = float(np.clip((account.weights.sum() - base) / ((risky - base) or 1), 0, 1))
    at = plan.position(elapsed, left / unit, held)
    allocation = plan.allocation(at, day)
    context = plan.risky.context(plan.assumptions.fee_bps)
    rulebook = Rulebook.of(context, account.assets)

    worth = plan.terms.amount(left / unit, ".2f")
    if plan.terms.money is not None and level != 1:
        worth = f"{in_money(left)}, or {worth} in the money of {plan.as_of}"
    reason = (
        f"At year {elapsed:.2f} of the plan's {plan.terms.years:g}, the account is worth "
        f"{worth}. The rule puts {allocation.risky_share:.0%} in the risky portfolio."
    )
    wish = Decision(allocation.weights.to_numpy(), reason, allocation.regime)
    decision, position = step_account(
        account, context, lambda past, held: comply(wish, rulebook, Day(past, context, held))
    )
    outlook = prospects(plan, at, day.regime, unit)
    notes = [*plan.warnings_on_following(), *_flow_notes(plan, account, elapsed, level)]
    if outlook is None:
        notes.append("A version 1 plan holds no model, so its chances cannot be updated.")
    return orders_to(
        account, decision, position, context, limits=rulebook.limits, notes=notes, outlook=outlook
    )


def _price_level(plan: PlanRecord, elapsed: float, inflation: float | None) -> float:
    if inflation is None:
        return (1 + (plan.assumptions.inflation or 0.0)) ** elapsed
    if plan.assumptions.inflation is None:
        raise InputError("This plan leaves inflation out, so it takes no --inflation.")
    check_number("inflation (--inflation)", inflation, -0.05, 0.3, ANNUAL)
    return (1 + inflation) ** elapsed


def _starting_amount(plan: PlanRecord, elapsed: float, capital: float | None, now: float) -> float:
    """What a wealth of 1 stands for."""
    if plan.terms.money is not None:
        if capital is not None:
            raise InputError("This plan is in money and has its own capital. Leave out --capital.")
        return 1.0
    if capital is not None:
        check_positive("capital (--capital)", capital)
        return capital
    if round(elapsed / plan.terms.years * plan.steps) > 0:
        raise InputError(
            "This plan is in multiples of the starting wealth. Give --capital (capital=): what "
            f"the account was worth on {plan.as_of}."
        )
    return now


def _raising_what_is_due(
    plan: PlanRecord, account: BrokerAccount, elapsed: float, level: float
) -> BrokerAccount:
    """Around its due date the monthly withdrawal is raised: left in, it would flatter."""
    money, month = plan.terms.money, months_due(elapsed)
    if money is None or account.withdraw is not None or abs(elapsed - month / 12) > EARLY:
        return account
    if not money.withdraw or month <= money.saving_months(plan.terms.years):
        return account
    amount, if_paid = round(money.withdraw * level, 2), "If it has been paid, give --withdraw 0."
    if amount >= account.wealth:
        raise InputError(f"The account cannot pay this month's {in_money(amount)}. {if_paid}")
    note = f"These orders raise this month's withdrawal of {in_money(amount)}. {if_paid}"
    request = replace(account.request, withdraw=amount)
    return replace(account, request=request, notes=[*account.notes, note])


def _refuse_unsettled_flow(
    plan: PlanRecord, account: BrokerAccount, elapsed: float, level: float
) -> None:
    """From its date a one-off withdrawal counts as paid, which flatters if it is still there."""
    if (money := plan.terms.money) is None or account.withdraw == 0:
        return
    for date, amount in money.flows:
        today = abs(money.elapsed(date) - elapsed) < 0.5 / DAYS_PER_YEAR
        if today and (account.withdraw or 0) < -0.99 * amount * level:
            raise InputError(
                f"A one-off withdrawal of {in_money(-amount * level)} falls due today, {date}. Add "
                f"{-amount * level:.2f} to --withdraw, or give --withdraw 0 if it has been paid."
            )


def _flow_notes(
    plan: PlanRecord, account: BrokerAccount, elapsed: float, level: float
) -> list[str]:
    """What the plan counts on being paid in or drawn, in the day's money."""
    if (money := plan.terms.money) is None:
        return []
    notes, month = [], months_due(elapsed)
    due = f"due about {money.start + dt.timedelta(days=round(month / 12 * DAYS_PER_YEAR))}"
    if month > money.saving_months(plan.terms.years) and money.withdraw:
        if account.withdraw is None:
            exact = f"{money.withdraw * level:.2f}"
            notes.append(
                f"This month's withdrawal is {in_money(money.withdraw * level)}, {due}. If it is "
                f"still in the account, give --withdraw {exact} to raise it."
            )
    elif 0 < month <= money.saving_months(plan.terms.years) and money.deposit:
        notes.append(
            f"This month's deposit is {in_money(money.deposit * level)}, {due}. The holdings are "
            "taken to include it; if they do not, add it to --cash."
        )
    near = max(plan.terms.years / plan.steps, STALE_DAYS / DAYS_PER_YEAR)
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
