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
    """The market, row by row. An asset that is neither `tradable` nor `quoted` is halted."""

    returns: np.ndarray
    cash_returns: np.ndarray
    years: np.ndarray  # since the row before
    tradable: np.ndarray
    quoted: np.ndarray  # whether an order still waits for its next price
    paid_out: np.ndarray  # [asset]: the row on which a delisted holding turns to cash


class OrderBook(NamedTuple):
    """`targets` and `untouched` have one row instead where the ledger works out each fill."""

    order_on_row: np.ndarray  # the latest order placed by each row, or -1
    targets: np.ndarray  # [order, asset]
    untouched: np.ndarray  # [order, asset]: holdings that the order leaves as they are
    low: np.ndarray  # [asset]: the limits on each weight
    high: np.ndarray
    foreseen: np.ndarray  # whether the row's deposit was already cash when its order was decided
    flows: np.ndarray
    first: int  # the row at whose close the account opens
    delisting_loss: float


class Account(NamedTuple):
    position: np.ndarray
    waiting: np.ndarray  # whether an asset's part of the latest order awaits a fresh price
    owed: np.ndarray  # an asset's part of a deposit, which awaits one too
    status: np.ndarray  # one STATUS
    books: np.ndarray  # an ENTRY for each row
    sold_off: np.ndarray  # [asset]: whether it was held when it was paid out
    detail: np.ndarray  # [contribution, money traded or weight; row; asset], or no rows
    scratch: np.ndarray  # [7, asset + 1]: allocating inside a loop makes it slow to compile
    moving: np.ndarray  # [asset], likewise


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

    Assets that are not tradable stay as they are, and the longs shrink if those tie up the money.
    """
    assets = len(tradable)
    wealth, frozen, longs, shorts, net = position[-1], 0.0, 0.0, 0.0, 0.0
    for i in range(assets):
        wealth += position[i]
        net += target[i]
        if tradable[i]:
            longs += max(target[i], 0.0)
            shorts += min(target[i], 0.0)
        else:
            frozen += position[i]

    # The cost depends on the trades, and they on the cost: solve by Newton's method.
    left, cost, long_base, base = wealth, 0.0, 0.0, 0.0
    for _ in range(50):
        long_base = base = max(left, 0.0)
        free = (max(net, 1.0) - shorts) * base - frozen
        if longs > 0 and longs * base > free:
            long_base = max(free, 0.0) / longs
        cost, slope = 0.0, 1.0
        for i in range(assets):
            if tradable[i]:
                change = target[i] * (long_base if target[i] > 0 else base) - position[i]
                moved = impact[i] * np.sqrt(abs(change)) if impact[i] else 0.0
                cost += abs(change) * (linear[i] + moved)
                slope += (target[i] if change > 0 else -target[i]) * (linear[i] + 1.5 * moved)
        if abs(left + cost - wealth) <= 1e-15 * wealth:
            break
        left -= (left + cost - wealth) / max(slope, 0.5)

    traded = 0.0
    for i in range(assets):
        if tradable[i]:
            after = target[i] * (long_base if target[i] > 0 else base)
            traded += abs(after - position[i])
            position[i] = after
    cash = wealth - cost - frozen - longs * long_base - shorts * base
    position[-1] = cash if abs(cash) > 1e-13 * wealth else 0.0
    return cost, traded


@compiled()
def trade_around(
    position: np.ndarray,
    target: np.ndarray,
    tradable: np.ndarray,
    untouched: np.ndarray,
    growth: float,
    low: np.ndarray,
    high: np.ndarray,
    linear: np.ndarray,
    impact: np.ndarray,
    moving: np.ndarray,
    scratch: np.ndarray,
) -> tuple[float, float]:
    """`trade`, but the `untouched` holdings stay as they are, unless one is outside its limits.

    Their drift and their share of the costs fall on the other assets and on cash, in proportion to
    the room that each has. `moving` is set to the assets that were not left alone. A flow is still
    spread over all, and multiplies the untouched by `growth`.
    """
    assets, before, aim, room = len(tradable), scratch[0], scratch[1], scratch[2]
    wealth = 0.0
    for i in range(assets + 1):
        before[i] = position[i]
        wealth += position[i]
    for i in range(assets):
        moving[i] = tradable[i] & ~untouched[i]
    cost, traded = 0.0, 0.0
    for _ in range(20):
        # Holdings that a flow trades anyway bear their own share of the costs.
        left = max(wealth - cost, 1e-9 * wealth) if growth == 1 else wealth
        gap, cash, rooms = 0.0, 1.0, 0.0
        for i in range(assets):
            held = before[i] * (growth if tradable[i] else 1.0) / left
            moving[i] |= tradable[i] & ((held < low[i] - 1e-12) | (held > high[i] + 1e-12))
            aim[i] = held if untouched[i] and tradable[i] and not moving[i] else target[i]
            gap, cash = gap + target[i] - aim[i], cash - target[i]
        for i in range(assets):
            free = high[i] - target[i] if gap > 0 else target[i] - low[i]
            room[i] = max(min(abs(target[i]), free), 0.0) * moving[i]
            rooms += room[i]
        if -gap > rooms + abs(cash) + 1e-12:  # Leaving them alone would take borrowed money.
            for i in range(assets):
                moving[i] = tradable[i]
            continue
        share = min(max(gap / max(rooms + abs(cash), 1e-300), -1.0), 1.0)
        for i in range(assets):
            aim[i] += share * room[i]
        for i in range(assets + 1):
            position[i] = before[i]
        guess = cost
        cost, traded = trade(position, aim, moving if growth == 1 else tradable, linear, impact)
        if abs(cost - guess) <= 1e-15 * wealth or not untouched.any():
            break
    return cost, traded


@register_jitable
def _cost(money: float, rates: np.ndarray, i: int) -> float:
    return abs(money) * (rates[0, i] + rates[1, i] * np.sqrt(abs(money)))


@register_jitable
def _mark(row: int, market: MarketRows, costs: Costs, loss: float, account: Account) -> None:
    """Bring the account to the row's close, before any flow or order."""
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
        delisted = (row >= market.paid_out[i]) & (position[i] != 0)
        account.sold_off[i] |= delisted
        if delisted:
            money = 1.0 - status["spent"]
            load_costs(costs, row, money, rates)
            lost = loss * max(position[i], 0.0)  # A short cannot count on gaining from it.
            proceeds = position[i] - lost
            cost = _cost(proceeds, rates, i)
            if detailed:
                account.detail[0, row, i] -= lost / before
                account.detail[1, row, i] = -proceeds * money
            position[-1] += proceeds - cost
            position[i] = 0.0
            wealth -= lost + cost
            entry["costs"] += cost / before
            entry["traded"] += abs(proceeds) / before
    entry["growth"], entry["financing"], entry["wealth"] = wealth / before, charge / before, wealth


@register_jitable
def _empty(account: Account) -> None:
    account.position[-1] = 0.0
    for i in range(len(account.waiting)):
        account.position[i], account.owed[i], account.waiting[i] = 0.0, 0.0, False


@register_jitable
def _can_be_sold_soon(row: int, i: int, market: MarketRows) -> bool:
    """Whether an asset is priced or only on holiday. Its holder knows a holiday from a halt."""
    while row + 1 < len(market.quoted) and market.quoted[row, i] and not market.tradable[row, i]:
        row += 1
    return market.tradable[row, i] or market.quoted[row, i]


@register_jitable
def _take_flow(
    row: int, market: MarketRows, costs: Costs, orders: OrderBook, account: Account
) -> None:
    """Pay the row's flow into cash, or out of it. A halted holding pays for no withdrawal."""
    position, status, entry = account.position, account.status[0], account.books[row]
    flow, rates = orders.flows[row], account.scratch
    if status["spent"] and flow > 0:
        _empty(account)
        status["spent"], status["idle"], entry["wealth"] = 0, 0.0, 0.0
    elif entry["wealth"] <= 0 or status["spent"]:
        return
    elif flow < 0:
        load_costs(costs, row, 1.0, rates)
        proceeds, halted = entry["wealth"], 0.0
        for i in range(len(position) - 1):
            if position[i] <= 0 or _can_be_sold_soon(row, i, market):
                proceeds -= _cost(position[i], rates, i)
            else:
                halted += position[i]
        if halted > 0:
            flow = max(flow, -max(proceeds - halted, 0.0))
        elif -flow >= proceeds * (1 - 1e-12):
            entry["flow"], status["spent"] = -max(proceeds, 0.0), 1
            status["exhausted"] = row if status["exhausted"] < 0 else status["exhausted"]
            if account.detail.shape[1] > 0:
                for i in range(len(position) - 1):
                    account.detail[1, row, i] -= position[i]
            return
    entry["flow"] = flow
    entry["wealth"] += flow
    position[-1] += flow
    status["idle"] += min(flow, 0.0) if orders.foreseen[row] else flow


@compiled()
def spread_flow(row: int, market: MarketRows, account: Account, target: np.ndarray) -> float:
    """Set `target` to invest or raise the idle cash in proportion to the holdings not halted.
    Gives the factor by which they grow."""
    position, idle = account.position, account.status[0]["idle"]
    wealth = free = account.books[row]["wealth"]
    owed, cash = 0.0, position[-1] - idle
    for i in range(len(account.waiting)):
        owed += account.owed[i]
        if not (market.tradable[row, i] or market.quoted[row, i]):
            free -= position[i]
    # Costs may have eaten into the cash that was kept for the assets that had no price.
    paid = max(cash, 0.0) / owed if owed > cash > -1e-12 * wealth and owed > 0 else 1.0
    growth = max(free, 0.0) / (free - idle) if free - idle > 1e-12 * wealth else 1.0
    for i in range(len(account.waiting)):
        halted = not (market.tradable[row, i] or market.quoted[row, i])
        money = position[i] if halted else (position[i] + paid * account.owed[i]) * growth
        target[i] = money / wealth
    return growth


@register_jitable
def _trade_at_close(
    row: int, market: MarketRows, costs: Costs, orders: OrderBook, account: Account
) -> float:
    """Fill what is due of the latest order, or else invest or raise a flow. Gives the cost."""
    position, waiting, owed = account.position, account.waiting, account.owed
    status, entry, tradable = account.status[0], account.books[row], market.tradable[row]
    assets, wealth, idle = len(waiting), entry["wealth"], status["idle"]
    rates, old, moving = account.scratch, account.scratch[2], account.moving
    order, due, settling = orders.order_on_row[row], False, False
    new = order >= 0 and (row == 0 or order != orders.order_on_row[row - 1])
    order = min(order, len(orders.targets) - 1)
    for i in range(assets):
        wanted = (orders.targets[order, i] != 0 or position[i] != 0) if new else waiting[i]
        # Always stored: with AVX-512, LLVM 22 lets a conditional store of flags overrun.
        waiting[i] = wanted & market.quoted[row, i] & ~tradable[i] & ~orders.untouched[order, i]
        due |= wanted & tradable[i]
        owed[i] *= (tradable[i] | market.quoted[row, i]) & (not new)
        moving[i] = tradable[i] & ((idle != 0) | (owed[i] != 0))
        settling |= moving[i]
    if not (due or settling):
        return 0.0

    money = 1.0 - status["spent"]
    load_costs(costs, row, money, rates)
    for i in range(assets):
        old[i] = position[i]
    target, untouched = orders.targets[order], orders.untouched[order]
    spread = account.scratch[3, :assets]
    growth = spread_flow(row, market, account, spread) if settling else 1.0
    if due:
        terms = orders.low, orders.high, rates[0], rates[1]
        cost, traded = trade_around(
            position, target, tradable, untouched, growth, *terms, moving, account.scratch[4:]
        )
    else:
        target = spread
        cost, traded = trade(position, target, moving, rates[0], rates[1])

    net = 0.0
    for i in range(assets):
        net += target[i]
        waits = not (due or tradable[i]) and market.quoted[row, i] and idle >= 0
        owed[i] = target[i] * wealth - position[i] if waits and position[i] else 0.0
        if account.detail.shape[1] > 0:
            account.detail[1, row, i] += (position[i] - old[i]) * money
    # What the tradable holdings could not raise is raised at the others' next prices.
    unpaid = position[-1] - min(1 - net, 0.0) * (wealth - cost)
    status["idle"] = max(unpaid, idle) if idle < 0 and unpaid < -1e-9 * wealth else 0.0
    # A withdrawal's costs fall on the whole account, not on the little that may be left.
    bearing = wealth - min(entry["flow"], 0.0) * money
    entry["costs"] += cost / bearing
    entry["traded"] += traded / bearing
    entry["growth"] *= 1 - cost / bearing
    return cost


@compiled()
def keep_books(
    first_tick: int,
    last_tick: int,
    market: MarketRows,
    costs: Costs,
    orders: OrderBook,
    account: Account,
) -> None:
    """Run the ledger. Tick 2t marks row t to market and takes its flow; tick 2t + 1 trades."""
    position, status = account.position, account.status[0]
    for tick in range(first_tick, last_tick + 1):
        row = tick // 2
        entry = account.books[row]
        if status["ruined"] >= 0:
            entry["growth"] = 1.0
            continue
        if tick % 2 == 0:
            if row > orders.first:
                _mark(row, market, costs, orders.delisting_loss, account)
            if orders.flows[row] != 0:
                _take_flow(row, market, costs, orders, account)
            continue

        wealth = entry["wealth"]
        if wealth > 0:
            wealth -= _trade_at_close(row, market, costs, orders, account)
        if wealth <= 0:
            status["ruined"], entry["growth"], entry["wealth"] = row, 0.0, 0.0
            _empty(account)
            continue
        entry["wealth"] = wealth * (1.0 - status["spent"])
        entry["exposure"], gross = 1 - position[-1] / wealth, 0.0
        for i in range(len(position) - 1):
            gross += abs(position[i])
        entry["gross"] = gross / wealth
        if account.detail.shape[1] > 0:
            for i in range(len(position) - 1):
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
