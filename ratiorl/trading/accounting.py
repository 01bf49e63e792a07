"""Drift, trades and fees, written once for the ledger and for training.

A position is an array of the money in each asset, with cash last. The compiled loops share this
file because numba's cache does not notice a change in another.
"""

import numpy as np

from ratiorl.core.compiled import compiled


@compiled()
def drift(position: np.ndarray, returns: np.ndarray, cash_return: float) -> float:
    """Move a position through one row's returns, in place, and give its new worth."""
    position[-1] *= 1 + cash_return
    wealth = position[-1]
    for i in range(len(returns)):
        position[i] *= 1 + returns[i]
        wealth += position[i]
    return wealth


@compiled()
def trade(
    position: np.ndarray, target: np.ndarray, tradable: np.ndarray, fee_rates: np.ndarray
) -> tuple[float, float]:
    """Trade to `target`, weights of the wealth left after fees, in place. Gives (fee, traded).

    Assets that are not tradable stay as they are, and purchases shrink if those tie up the money.
    """
    wealth, frozen, wanted = position[-1], 0.0, 0.0
    for i in range(len(target)):
        wealth += position[i]
        if tradable[i]:
            wanted += target[i]
        else:
            frozen += position[i]

    # The fee depends on the trades, and they on the fee: iterate to the fixed point.
    fee, base = 0.0, 0.0
    for _ in range(50):
        base = wealth - fee
        if wanted * base > base - frozen and wanted > 0:
            base = max(base - frozen, 0.0) / wanted
        previous, fee = fee, 0.0
        for i in range(len(target)):
            if tradable[i]:
                fee += fee_rates[i] * abs(target[i] * base - position[i])
        if abs(fee - previous) <= 1e-15 * wealth:
            break

    traded = 0.0
    for i in range(len(target)):
        if tradable[i]:
            traded += abs(target[i] * base - position[i])
            position[i] = target[i] * base
    position[-1] = max(wealth - fee - frozen - wanted * base, 0.0)
    return fee, traded


@compiled()
def keep_books(
    first_tick: int,
    last_tick: int,
    market: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    order_on_row: np.ndarray,
    targets: np.ndarray,
    fee_rates: np.ndarray,
    delisting_loss: float,
    position: np.ndarray,
    waiting: np.ndarray,
    books: np.ndarray,
    sold_off: np.ndarray,
) -> None:
    """Run the ledger. Tick 2t marks row t to market; tick 2t + 1 trades at its close.

    `order_on_row` is the latest order placed by each row, or -1. `waiting` marks assets whose part
    of that order awaits a fresh price. `books[t]` gets wealth, fees, value traded and exposure;
    fees and value traded are shares of wealth. `sold_off` marks forced sales.
    """
    returns, cash_returns, fresh, alive = market
    for tick in range(first_tick, last_tick + 1):
        row = tick // 2
        if tick % 2 == 0:
            wealth = before = drift(position, returns[row], cash_returns[row])
            for i in range(len(waiting)):
                if not alive[row, i] and position[i] > 0:
                    proceeds = position[i] * (1 - delisting_loss)
                    fee = proceeds * fee_rates[i]
                    wealth -= position[i] - proceeds + fee
                    position[-1] += proceeds - fee
                    position[i] = 0.0
                    books[row, 1] += fee / before
                    books[row, 2] += proceeds / before
                    sold_off[row, i] = True
            books[row, 0] = wealth
            continue

        order, wealth = order_on_row[row], books[row, 0]
        if order >= 0 and (row == 0 or order != order_on_row[row - 1]):
            for i in range(len(waiting)):
                waiting[i] = targets[order, i] > 0 or position[i] > 0
        due = False
        for i in range(len(waiting)):
            if waiting[i] and (fresh[row, i] or not alive[row, i]):
                waiting[i] = False
                due |= fresh[row, i]
        if due and wealth > 0:
            fee, traded = trade(position, targets[order], fresh[row], fee_rates)
            books[row, 0] -= fee
            books[row, 1] += fee / wealth
            books[row, 2] += traded / wealth
        books[row, 3] = 1 - position[-1] / books[row, 0] if wealth > 0 else 0.0


@compiled()
def hold_each_allocation(
    returns: np.ndarray,
    cash_returns: np.ndarray,
    trade_rows: np.ndarray,
    allocations: np.ndarray,
    holding_rows: int,
    hop: int,
    fee_rates: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """What each allocation [sample, action, asset] earned, and what switching to it cost.

    Gives returns before fees [sample, action, day], and the fee, as a share of wealth, from each
    allocation bought `hop` samples earlier [sample, held, action].
    """
    samples, actions, assets = allocations.shape
    earned = np.empty((samples, actions, holding_rows))
    fees = np.zeros((samples, actions, actions))
    position, switched = np.empty(assets + 1), np.empty(assets + 1)
    tradable = np.full(assets, True)
    for sample in range(samples):
        for action in range(actions):
            position[-1] = 1.0
            for i in range(assets):
                position[i] = allocations[sample, action, i]
                position[-1] -= position[i]
            wealth = 1.0
            for day in range(holding_rows):
                row = trade_rows[sample] + 1 + day
                before, wealth = wealth, drift(position, returns[row], cash_returns[row])
                earned[sample, action, day] = wealth / before - 1
            if sample + hop < samples:
                for following in range(actions):
                    for i in range(assets + 1):
                        switched[i] = position[i] / wealth
                    target = allocations[sample + hop, following]
                    fee, _ = trade(switched, target, tradable, fee_rates)
                    fees[sample + hop, action, following] = fee
    return earned, fees
