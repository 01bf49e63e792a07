"""From an account and a fitted policy, a plan or plain weights, to the orders that trade it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from ratiorl.account.broker import MIN_TRADE, BrokerAccount, Request
from ratiorl.account.data_notes import all_alike, order_notes
from ratiorl.account.holdings_risk import Risk, plain_weights
from ratiorl.account.order_list import Orders, Outlook
from ratiorl.account.sizing import Sizer
from ratiorl.account.statement import Holdings, Statement
from ratiorl.accounting.ledger import Ledger, LedgerTerms
from ratiorl.errors import InputError, listed
from ratiorl.market.data import Market
from ratiorl.market.history import History
from ratiorl.market.rates import RiskFree
from ratiorl.market.splits import refuse_splits_that_matter, with_splits
from ratiorl.optimise.compliance import AT_LIMIT
from ratiorl.optimise.constraints import Beta, Constraint, Day, NameCount, Net
from ratiorl.optimise.decision import UNCHANGED, Decision
from ratiorl.optimise.limits import Limits, Rows, slack
from ratiorl.strategies.mean_risk import MeanRisk
from ratiorl.strategies.protocol import Fitted
from ratiorl.terms.context import Context
from ratiorl.terms.options import PERIODS_A_YEAR

_WIDE_MISS = 0.03
_ROUNDING = 1e-3  # by which typed weights may add up to over 1


@runtime_checkable
class FollowedPlan(Protocol):
    """A plan, which lies in a layer above this one."""

    @property
    def assets(self) -> tuple[str, ...]: ...

    def orders(self, account: BrokerAccount, **options: Any) -> Orders: ...


def orders(
    fitted: Fitted | FollowedPlan | Mapping[str, float] | pd.Series,
    prices: pd.DataFrame | Market,
    holdings: Holdings | None = None,
    cash: float | None = None,
    *,
    withdraw: float | None = None,
    to_target: bool = False,
    fractional: bool = False,
    min_trade: float = MIN_TRADE,
    confirm_prices: bool = False,
    splits: str | None = None,
    risk_free: RiskFree | float | None = None,
    benchmark: Any = None,
    fee_bps: float | None = None,
    **plan_options: Any,
) -> Orders:
    """The trades that take an account to its target, as of the last row.

    Holdings outside the target's assets, and assets with no price on that row, are left alone.

    fitted: What a built-in strategy's `fit` returns, or a plan, or either from `rr.load`. Or
        plain target weights by asset: other holdings that have prices are then sold.
    prices: Prices, or an `rr.Market` with the tables that the policy was fitted with.
    holdings: Quantities by symbol, with shorts negative, as `rr.read_holdings` gives.
    cash: The cash in the account, below zero if borrowed. By default the holdings' cash rows.
    withdraw: A sum to take out. It is raised by the fewest sales that move toward the target.
    to_target: With `withdraw`, trade all the way to the target. A plan always does.
    fractional: Trade in millionths of a share.
    min_trade: The least value of a trade.
    confirm_prices: Go on although the prices are old, have jumped, or are not the broker's.
    splits: "adjust" or "real", for a move that looks like a split and changes the target.
    risk_free: Today's rate, in place of the one that the policy was fitted with.
    benchmark: Today's prices of the benchmark, likewise.
    fee_bps: The fee, likewise. For plain weights it is 10 basis points by default.
    plan_options: For a plan: `elapsed`, `capital`, `inflation`, `cpi` and `cash_rate`, as in
        `Plan.orders`.

    Example:
    >>> prices = rr.sample_prices()[["AAPL", "KO"]]
    >>> found = rr.orders(rr.EqualWeight().fit(prices), prices, {"AAPL": 80})
    >>> found.table.shares.tolist()
    [-40.0, 80.0]
    >>> rr.orders({"KO": 1.0}, prices, {"AAPL": 80}).table.asset.tolist()
    ['AAPL', 'KO']
    """
    request = Request(withdraw, to_target, fractional, min_trade, confirm_prices)
    terms = {"risk_free": risk_free, "benchmark": benchmark, "fee_bps": fee_bps}
    terms = {name: value for name, value in terms.items() if value is not None}
    if isinstance(fitted, Mapping | pd.Series):
        if plan_options:
            raise InputError(f"Orders for target weights take no option {listed(plan_options)}.")
        context = Context(**terms)
        history = with_splits(_history_for(fitted, Market.of(prices), holdings, context), splits)
        return _to_weights(fitted, BrokerAccount.of(history, holdings, cash, request), context)
    if not isinstance(fitted, Fitted | FollowedPlan):
        raise InputError(
            "Orders need a fitted built-in strategy or a plan, from fit, rr.plan or rr.load, or "
            "target weights by asset."
        )
    if unused := plan_options if isinstance(fitted, Fitted) else terms.keys() - {"risk_free"}:
        kind = "policy" if isinstance(fitted, Fitted) else "plan"
        raise InputError(f"Orders for a {kind} take no option {listed(unused)}.")

    if not isinstance(fitted, Fitted):
        history = History.of(Market.of(prices).select(fitted.assets, "the plan was made on"))
        request = replace(request, to_target=True)
        account = BrokerAccount.of(with_splits(history, splits), holdings, cash, request)
        return fitted.orders(account, splits="real" if splits else None, **terms, **plan_options)

    if withdraw and not to_target:
        # Inside the band the target is what is held, which says nothing of what to sell.
        terms["band"] = 0.0
    fitted = replace(fitted, context=replace(fitted.context, **terms))
    history = with_splits(fitted.history(prices), splits)
    doubts = all_alike(fitted, history) if isinstance(fitted.strategy, MeanRisk) else []
    account = BrokerAccount.of(history, holdings, cash, request, doubts)
    decision, position = step_account(account, fitted.context, partial(_decide, fitted))
    if splits is None:
        refuse_splits_that_matter(
            account.history, lambda past: fitted.decide(past, account.weights).weights, "a target"
        )
    notes = order_notes(fitted, account.history) + _age_notes(fitted, account)
    index = fitted.context.benchmark
    if index and (outdated := index.outdated(int(account.history.days[-1]))):
        notes.append(f"{outdated} Give newer ones with --benchmark-weights (benchmark=).")
    rulebook = fitted.rulebook
    dated = rulebook.dated_rows(
        Day(account.history, fitted.context, account.weights, decision.bets)
    )
    limits = rulebook.including(dated)
    found = orders_to(account, decision, position, fitted.context, limits=limits, notes=notes)
    broken = _broken(rulebook.fixed_rows + dated, found.weights, account.history.investable[-1])
    if broken and (to_target or not withdraw):
        found.notes.append(
            f"In the shares that can be traded today, the orders break {', '.join(broken)}. See "
            "--fractional and --min-trade."
        )
    return found


def _broken(
    limits: list[tuple[Constraint, Rows]], weights: pd.DataFrame, allowed: np.ndarray
) -> list[str]:
    """The limits that the target meets and the orders do not."""
    found = []
    for each, rows in limits:
        target, after = (slack(rows, weights[x].to_numpy(), allowed) for x in ("target", "after"))
        slight = _ROUNDING if isinstance(each, Net) else AT_LIMIT  # No lots meet an equality.
        if each.reported and after < -slight and target >= -AT_LIMIT:
            plain = isinstance(each, Beta | NameCount)
            found.append(
                f"{each.name} by " + (f"{-after:.2g}" if plain else f"{-after * 100:.2g}%")
            )
    return found


def _history_for(
    target: Mapping[str, float] | pd.Series,
    market: Market,
    holdings: Holdings | None,
    context: Context,
) -> History:
    """Of the assets that are wanted, held or in the benchmark. Others' faults do not matter."""
    assets = tuple(market.prices.columns)
    used = plain_weights("The target", target, assets) != 0
    used |= Statement.of(holdings, assets).quantity != 0
    if context.benchmark is not None:
        used |= np.isin(assets, context.benchmark.held(assets))
    if not used.any():
        raise InputError("The target has no weights, and nothing in the prices is held.")
    # The weights are the user's own choice, so no list of members bars an asset.
    plain = replace(market, signals={}, delay=None, members=None)
    return History.of(plain.select(np.array(assets)[used].tolist(), "the target names"))


def _to_weights(
    target: Mapping[str, float] | pd.Series, account: BrokerAccount, context: Context
) -> Orders:
    wanted = {asset: weight for asset, weight in target.items() if weight}
    weights = plain_weights("The target", wanted, account.assets)
    if (total := weights.sum()) > 1 + _ROUNDING:
        raise InputError(
            f"The target weights add up to {total:g}. Make that 1 at most, with 25% as 0.25. To "
            "borrow, fit a fixed mix with max_leverage (ratiorl fit --mix)."
        )
    if (unpriced := (weights != 0) & ~account.history.alive[-1]).any():
        names = listed(np.array(account.assets)[unpriced])
        raise InputError(f"The target holds {names}, with no recent price. Add its prices.")
    cash = f", which leave {1 - total:.1%} in cash" if total < 1 - _ROUNDING else ""
    wish = Decision(weights / max(total, 1), f"Your target weights{cash}.")
    decision, position = step_account(account, context, lambda history, held: wish)
    limits = replace(Limits.none(len(weights)), leverage=float(np.abs(weights).sum()))
    return orders_to(account, decision, position, context, limits=limits)


def step_account(
    account: BrokerAccount, context: Context, decide: Callable[[History, np.ndarray], Decision]
) -> tuple[Decision, np.ndarray]:
    """The ledger's step on the last row: the decision, and the money that it leaves in each asset
    and then in cash. Impact is at the account's own size."""
    history, last = account.history, account.history.length - 1
    flows = np.r_[np.zeros(last), -(account.withdraw or 0.0)]
    terms = LedgerTerms(history, replace(context, lag=0, capital=1.0), np.array([last]), flows)
    ledger = Ledger(terms, np.r_[account.quantity * account.price, account.cash])
    decision = ledger.step(0, decide)
    assert decision
    ledger.advance(2 * last + 1)
    spent = ledger.account.status["spent"].item()  # The withdrawal takes it all.
    return decision, ledger.account.position * (not spent)


def orders_to(
    account: BrokerAccount,
    decision: Decision,
    position: np.ndarray,
    context: Context,
    *,
    limits: Limits,
    notes: Iterable[str] = (),
    outlook: Outlook | None = None,
) -> Orders:
    """The orders that come nearest to `position` in shares that can be traded and paid for."""
    history, request, withdraw = account.history, account.request, account.withdraw or 0.0
    notes = [*account.notes, *notes]
    linear, impact = context.costs(history).at(history.length - 1)
    must_trade = decision.trades or withdraw > (0 if request.to_target else max(account.cash, 0))
    tradable = history.fresh[-1] & must_trade
    sizer = Sizer(
        account.quantity,
        account.price,
        account.cash - withdraw,
        tradable,
        lambda money: float(np.abs(money) @ (linear + impact * np.sqrt(np.abs(money)))),
        1e-6 if request.fractional else 1.0,
        request.min_trade,
    )

    sales_alone = bool(withdraw) and not request.to_target
    if sales_alone and min(account.values.min(), decision.weights.min()) < 0:
        notes.append("Sales alone would raise the leverage, so the whole account is rebalanced.")
        sales_alone = False
    target, halted = decision.weights, account.quantity * account.price - account.values
    if sales_alone:
        shares = sizer.fewest_sales(position)
    else:  # Rounding need not meet a limit that the target itself could not.
        aim = position[:-1] / max(position.sum(), 1e-9) if halted.any() else target
        shares = sizer.rebalance(position, limits.admitting(aim))
    cash_after, value = sizer.cash_after(shares), shares * account.price
    fees = sizer.costs(value)
    may_borrow = decision.weights.sum() > 1 + 1e-9
    if withdraw and cash_after < -1e-9 * account.wealth and not may_borrow:
        raise InputError(
            f"Selling all that can be traded today leaves {withdraw + cash_after:,.2f} after "
            f"costs, so {withdraw:,.2f} cannot be withdrawn. Lower --withdraw."
        )

    after = (account.values + value) / max(account.wealth - fees - withdraw, 1e-9)
    if halted.any():  # Its value is in none of the weights that are shown.
        target = (position[:-1] - halted) / max(position.sum() - halted.sum(), 1e-9)
    weights = pd.DataFrame(
        {"held": account.weights, "target": target, "after": after},
        pd.Index(account.assets, name="asset"),
    )
    notes += _not_rebalanced(weights, limits) if sales_alone else _unmet(weights[tradable])
    traded = [i for i in np.argsort(value, kind="stable").tolist() if shares[i]]
    table = {"asset": account.assets, "shares": shares, "price": account.price, "value": value}
    table |= account.local_prices()
    reasons = [_reason(account, decision, i, sales_alone) for i in traded]
    risk = _risk_of(weights, history, context, decision.bets, notes)
    exception = decision.exception and f"Note: {decision.exception}."
    return Orders(
        pd.DataFrame(table).iloc[traded].reset_index(drop=True),
        pd.Series(reasons, weights.index[traded], str, "reason"),
        weights,
        account.date,
        decision.regime,
        f"{decision.reason} {exception}".strip(),
        fees,
        cash_after,
        withdraw,
        notes,
        outlook,
        risk,
        _kept(account, decision, history.fresh[-1] & (shares == 0) & (not sales_alone)),
    )


def _kept(account: BrokerAccount, decision: Decision, untraded: np.ndarray) -> pd.Series:
    """Why the policy leaves a holding as it is. One that rounding alone leaves is not listed."""
    held, why = account.weights, {}
    if decision.asset_reasons:
        same = untraded & (held != 0) & (np.abs(decision.weights - held) < UNCHANGED)
        largest = (i for i in np.argsort(-np.abs(held), kind="stable").tolist() if same[i])
        why = {account.assets[i]: decision.asset_reasons(i) for i in largest}
    return pd.Series(why, dtype=str, name="reason").rename_axis("asset")


def _risk_of(
    weights: pd.DataFrame,
    history: History,
    context: Context,
    bets: np.ndarray | None,
    notes: list[str],
) -> pd.DataFrame | None:
    """Before and after the trades. What cannot be measured is left out, and stops no order."""
    try:
        both = {
            name: Risk.of(weights[column].to_numpy(), history, context, bets=bets)
            for name, column in [("before", "held"), ("after", "after")]
        }
    except InputError as error:
        if context.benchmark is None:
            return None
        if (risk := _risk_of(weights, history, Context(), None, notes)) is not None:
            notes.append(f"Tracking error is not shown. {error}")
        return risk
    notes += dict.fromkeys(note for each in both.values() for note in each.notes)
    notes += both["after"].other_forecast()
    return pd.DataFrame({name: each.summary() for name, each in both.items()})


def _reason(account: BrokerAccount, decision: Decision, i: int, sales_alone: bool) -> str:
    held, target = account.weights[i], decision.weights[i]
    if sales_alone:
        why = "Raises the withdrawal."
    elif account.withdraw and decision.asset_reasons and abs(target - held) < UNCHANGED:
        why = "Raises its share of the withdrawal."
    elif not account.history.member[-1, i]:
        why = "Not a member of the index."
    elif not target and not account.history.investable[-1, i]:
        why = "Its price has frozen, or its history is under a year long."
    elif decision.asset_reasons:
        why = decision.asset_reasons(i)
    elif not target:
        why = "The target leaves it out."
    elif not held:
        why = "New to the portfolio." if target > 0 else "A new short position."
    else:
        above = held > target * (1 - (account.withdraw or 0) / account.wealth)
        why = "Above its target." if above else "Below its target."
    form = ".2%" if 0 < abs(target - held) < 0.001 else ".1%"
    return f"{held:{form}} held, {target:{form}} wanted. {why}"


def _decide(fitted: Fitted, history: History, held: np.ndarray) -> Decision:
    try:
        return fitted.decide(history, held)
    except InputError as error:
        saved = fitted.context.benchmark
        if saved is None or not saved.levels.size or saved.days[-1] >= history.days[-1]:
            raise
        raise InputError(
            f"{error} The benchmark's prices end before the others: give today's with --benchmark "
            "FILE (benchmark=)."
        ) from error


def _unmet(weights: pd.DataFrame) -> list[str]:
    missed = weights.index[(weights.after - weights.target).abs() > _WIDE_MISS]
    if missed.empty:
        return []
    return [
        f"Whole shares and the minimum trade leave {listed(missed)} over {_WIDE_MISS:.0%} of the "
        "account from target. See --fractional and --min-trade."
    ]


def _not_rebalanced(weights: pd.DataFrame, limits: Limits) -> list[str]:
    note = "Only the withdrawal is raised. Give --to-target to rebalance as well."
    if len(over := weights.index[weights.after > limits.high + 1e-9]):
        note += f" Still above max_weight: {listed(over)}."
    return [note]


def _age_notes(fitted: Fitted, account: BrokerAccount) -> list[str]:
    if fitted.learned is None:
        return []
    trained, refit = pd.Timestamp(fitted.training_window[1]), fitted.context.refit
    if account.date < trained:
        return [f"The policy was fitted on prices to {trained:%Y-%m-%d}, later than these."]
    if refit in PERIODS_A_YEAR and (account.date - trained).days > 366 / PERIODS_A_YEAR[refit]:
        return [f"The policy dates from {trained:%Y-%m-%d}; the backtest refits {refit}."]
    return []
