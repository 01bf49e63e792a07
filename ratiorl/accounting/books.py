"""Drift, trades and costs, written once for the ledger, for training and for orders.

A position is an array of the money in each asset, with cash last. The compiled loops share this
file because numba's cache does not notice a change in another.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ratiorl.compiled import compiled
from ratiorl.terms.costs import Costs

# One row of the books. `growth` is time-weighted, and `wealth` and `flow` are money.
ENTRY = np.dtype(
    [
        (name, float)
        for name in (
            "growth",
            "costs",
            "traded",
            "financing",
            "exposure",
            "gross",
            "wealth",
            "flow",
        )
    ]
)
# `idle` is cash that awaits a price: a deposit to invest or, below zero, money to
# raise. `ruined` and `exhausted` are rows, or -1. A `spent` account runs on for its returns alone.
STATUS = np.dtype([("idle", float), ("ruined", int), ("exhausted", int), ("spent", int)])


class MarketRows(NamedTuple):
    """The market, row by row."""

    returns: np.ndarray
    cash_returns: np.ndarray
    years: np.ndarray  # since the row before
    fresh: np.ndarray
    alive: np.ndarray
    reopening: np.ndarray  # the new price over the last, where a halted asset trades again


class OrderBook(NamedTuple):
    order_on_row: np.ndarray  # the latest order placed by each row, or -1
    targets: np.ndarray  # [order, asset]
    fills: np.ndarray  # the same, as far as the limits let each be traded at the close
    foreseen: np.ndarray  # whether the row's deposit was already cash when its order was decided
    flows: np.ndarray
    delisting_loss: float


class Account(NamedTuple):
    position: np.ndarray
    waiting: np.ndarray  # whether an asset's part of the latest order awaits a fresh price
    unproven: np.ndarray  # money sold, less bought, at a price that has not moved since
    written_off: np.ndarray  # the delisting loss, to give back if the asset reopens
    status: np.ndarray  # one STATUS
    books: np.ndarray  # an ENTRY for each row
    sold_off: np.ndarray  # [row, asset]: forced sales
    detail: np.ndarray  # [contribution, money traded or weight; row; asset], or no rows
    scratch: np.ndarray  # [4, asset]: allocating inside a loop makes it slow to compile


@register_jitable
def drift(position: np.ndarray, returns: np.ndarray, cash_return: float) -> float:
    """Move a position through one row's returns, in place, and give its new worth."""
    position[-1] *= 1 + cash_return
    wealth = position[-1]
    for i in range(len(returns)):
        position[i] *= 1 + returns[i]
        wealth += position[i]
    return wealth


@register_jitable
def financing(position: np.ndarray, costs: Costs, years: float) -> float:
    """What shorts and borrowed cash cost over that time."""
    shorts = 0.0
    for i in range(len(position) - 1):
        shorts -= min(position[i], 0.0)
    return (costs.borrow * shorts + costs.margin * max(-position[-1], 0.0)) * years


@register_jitable
def load_costs(costs: Costs, row: int, money: float, rates: np.ndarray) -> None:
    """Put `Costs.at(row)` into `rates`, for positions whose unit is worth `money`."""
    spreads = costs.half_spreads[min(row, len(costs.half_spreads) - 1)]
    illiquidity = costs.illiquidity[min(row, len(costs.illiquidity) - 1)]
    for i in range(len(costs.fees)):
        rates[0, i] = costs.fees[i] + spreads[i]
        rates[1, i] = costs.impact * illiquidity[i] * np.sqrt(money)


@compiled()
def trade(
    position: np.ndarray,
    target: np.ndarray,
    tradable: np.ndarray,
    linear: np.ndarray,
    impact: np.ndarray,
) -> tuple[float, float]:
    """Trade to `target`, weights of the wealth left after costs, in place. Gives (cost, traded).

    Assets that are not tradable stay as they are, and purchases shrink if those tie up the money.
    """
    wealth, frozen, wanted, net = position[-1], 0.0, 0.0, 0.0
    for i in range(len(target)):
        wealth += position[i]
        net += target[i]
        if tradable[i]:
            wanted += target[i]
        else:
            frozen += position[i]

    # The cost depends on the trades, and they on the cost: solve by Newton's method.
    left, cost, base = wealth, 0.0, 0.0
    for _ in range(50):
        base = max(left, 0.0)
        free = max(net, 1.0) * base - frozen
        if wanted > 0 and wanted * base > free:
            base = max(free, 0.0) / wanted
        cost, slope = 0.0, 1.0
        for i in range(len(target)):
            if tradable[i]:
                change = target[i] * base - position[i]
                moved = impact[i] * np.sqrt(abs(change)) if impact[i] else 0.0
                cost += abs(change) * (linear[i] + moved)
                slope += (target[i] if change > 0 else -target[i]) * (linear[i] + 1.5 * moved)
        if abs(left + cost - wealth) <= 1e-15 * wealth:
            break
        left -= (left + cost - wealth) / max(slope, 0.5)

    traded = 0.0
    for i in range(len(target)):
        if tradable[i]:
            traded += abs(target[i] * base - position[i])
            position[i] = target[i] * base
    cash = wealth - cost - frozen - wanted * base
    position[-1] = cash if abs(cash) > 1e-13 * wealth else 0.0
    return cost, traded


@register_jitable
def _mark(
    row: int, market: MarketRows, costs: Costs, loss: float, money: float, account: Account
) -> float:
    """Bring the account to the row's close, before any flow or order. Gives its worth."""
    position, status, entry = account.position, account.status[0], account.books[row]
    before, detailed, rates = 0.0, account.detail.shape[1] > 0, account.scratch
    for i in range(len(position)):
        before += position[i]
    charge = financing(position, costs, market.years[row])
    if detailed:
        for i in range(len(position) - 1):
            account.detail[0, row, i] = position[i] * market.returns[row, i] / before
    wealth = drift(position, market.returns[row], market.cash_returns[row]) - charge
    position[-1] -= charge
    status["idle"] *= 1 + market.cash_returns[row]

    for i in range(len(position) - 1):
        profit = 0.0
        if account.unproven[i] != 0 and (
            market.returns[row, i] != 0 or market.reopening[row, i] > 0
        ):
            if market.reopening[row, i] > 0:  # Nobody could have traded at the old price.
                profit = (
                    account.unproven[i] * (market.reopening[row, i] - 1) + account.written_off[i]
                )
                status["idle"] += min(profit, 0.0)
            account.unproven[i] = account.written_off[i] = 0.0
        elif position[i] != 0 and not market.alive[row, i]:
            load_costs(costs, row, money, rates)
            profit = -loss * max(position[i], 0.0)  # A short cannot count on gaining from it.
            size = abs(position[i] + profit)
            cost = size * (rates[0, i] + rates[1, i] * np.sqrt(size))
            if detailed:
                account.detail[1, row, i] = -(position[i] + profit) * money
            account.unproven[i] += position[i]
            account.written_off[i] = -profit
            position[-1] += position[i] - cost
            position[i], account.sold_off[row, i] = 0.0, True
            wealth -= cost
            entry["costs"] += cost / before
            entry["traded"] += size / before
        if profit != 0:
            position[-1] += profit
            wealth += profit
            if detailed:
                account.detail[0, row, i] += profit / before
    entry["growth"], entry["financing"] = wealth / before, charge / before
    return wealth


@register_jitable
def _empty(account: Account) -> None:
    account.position[-1] = 0.0
    for i in range(len(account.waiting)):
        account.position[i], account.unproven[i], account.waiting[i] = 0.0, 0.0, False


@compiled()
def keep_books(
    first_tick: int,
    last_tick: int,
    market: MarketRows,
    costs: Costs,
    orders: OrderBook,
    account: Account,
) -> None:
    """Run the ledger. Tick 2t marks row t to market; tick 2t + 1 trades at its close."""
    position, waiting, status = account.position, account.waiting, account.status[0]
    assets, detailed = len(waiting), account.detail.shape[1] > 0
    rates, old, kept = account.scratch, account.scratch[2], account.scratch[3]
    for tick in range(first_tick, last_tick + 1):
        row, money = tick // 2, 1.0 - status["spent"]
        entry = account.books[row]
        if status["ruined"] >= 0:
            entry["growth"] = 1.0
            continue
        if tick % 2 == 0:
            entry["wealth"] = _mark(row, market, costs, orders.delisting_loss, money, account)
            continue

        wealth, flow = entry["wealth"], orders.flows[row]
        if status["spent"] and flow > 0:
            _empty(account)
            status["spent"], status["idle"], wealth, money = 0, 0.0, 0.0, 1.0
        elif wealth <= 0 or status["spent"]:
            flow = 0.0
        elif flow < 0:
            load_costs(costs, row, money, rates)
            proceeds = wealth
            for i in range(assets):
                size = abs(position[i])
                proceeds -= size * (rates[0, i] + rates[1, i] * np.sqrt(size))
            if -flow >= proceeds * (1 - 1e-12):
                entry["flow"], flow, money, status["spent"] = -max(proceeds, 0.0), 0.0, 0.0, 1
                status["exhausted"] = row if status["exhausted"] < 0 else status["exhausted"]
                if detailed:
                    for i in range(assets):
                        account.detail[1, row, i] -= position[i]
        entry["flow"] += flow
        position[-1] += flow
        status["idle"] += min(flow, 0.0) if orders.foreseen[row] else flow
        # A withdrawal's costs fall on the whole account, not on the little that may be left.
        wealth, bearing = wealth + flow, wealth + max(flow, 0.0)

        order, due, trading = orders.order_on_row[row], False, False
        new = order >= 0 and (row == 0 or order != orders.order_on_row[row - 1])
        for i in range(assets):
            wanted = (orders.targets[order, i] != 0 or position[i] != 0) if new else waiting[i]
            # Always stored: with AVX-512, LLVM 22 lets a conditional store of flags overrun.
            waiting[i] = wanted & market.alive[row, i] & ~market.fresh[row, i]
            due |= wanted & market.fresh[row, i]
            trading |= market.fresh[row, i]
        if wealth > 0 and (due or (status["idle"] != 0 and trading)):
            invested = wealth - status["idle"]
            for i in range(assets):
                old[i] = position[i]
                kept[i] = position[i] / invested if invested > 0 else 0.0
            load_costs(costs, row, money, rates)
            target = orders.fills[order] if due else kept
            cost, traded = trade(position, target, market.fresh[row], rates[0], rates[1])
            status["idle"], wealth = 0.0, wealth - cost
            entry["costs"] += cost / bearing
            entry["traded"] += traded / bearing
            entry["growth"] *= 1 - cost / bearing
            for i in range(assets):
                if market.returns[row, i] == 0 and market.reopening[row, i] == 0:
                    account.unproven[i] += old[i] - position[i]
                if detailed:
                    account.detail[1, row, i] += (position[i] - old[i]) * money

        if wealth <= 0:
            status["ruined"], entry["growth"], entry["wealth"] = row, 0.0, 0.0
            _empty(account)
            continue
        entry["wealth"], entry["exposure"] = wealth * money, 1 - position[-1] / wealth
        gross = 0.0
        for i in range(assets):
            gross += abs(position[i])
        entry["gross"] = gross / wealth
        if detailed:
            for i in range(assets):
                account.detail[2, row, i] = position[i] / wealth


@compiled()
def hold_each_allocation(
    returns: np.ndarray,
    cash_returns: np.ndarray,
    years: np.ndarray,
    trade_rows: np.ndarray,
    allocations: np.ndarray,
    holding_rows: int,
    hop: int,
    costs: Costs,
    capital: float,
) -> tuple[np.ndarray, np.ndarray]:
    """What each allocation [sample, action, asset] earned, and what switching to it cost.

    Gives returns before trading costs [sample, action, day], and the cost, as a share of
    `capital`, from each allocation bought `hop` samples earlier [sample, held, action].
    """
    samples, actions, assets = allocations.shape
    earned = np.zeros((samples, actions, holding_rows))
    fees = np.zeros((samples, actions, actions))
    position, switched = np.empty(assets + 1), np.empty(assets + 1)
    tradable, rates = np.full(assets, True), np.empty((2, assets))
    for sample in range(samples):
        load_costs(costs, trade_rows[min(sample + hop, samples - 1)], capital, rates)
        for action in range(actions):
            position[-1] = 1.0
            for i in range(assets):
                position[i] = allocations[sample, action, i]
                position[-1] -= position[i]
            wealth = 1.0
            for day in range(holding_rows):
                row = trade_rows[sample] + 1 + day
                before, charge = wealth, financing(position, costs, years[row])
                wealth = max(drift(position, returns[row], cash_returns[row]) - charge, 0.0)
                position[-1] -= charge
                earned[sample, action, day] = wealth / before - 1
                if wealth == 0:
                    break
            if sample + hop < samples and wealth > 0:
                for following in range(actions):
                    for i in range(assets + 1):
                        switched[i] = position[i] / wealth
                    target = allocations[sample + hop, following]
                    fee, _ = trade(switched, target, tradable, rates[0], rates[1])
                    fees[sample + hop, action, following] = fee
    return earned, fees
