"""From an ideal position, in money, to shares that can be traded and paid for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ratiorl.optimise.limits import Limits

_DUST = 1e-9
_SLIGHT = 1e-7  # a weight by which a limit may be missed
_MOST_LOTS = 8  # by which an order may stray from its target, to meet a limit
_NEARNESS = 0.01  # the price of straying, against that of breaking a limit
_TRIED, _FOLLOWING, _MOST_MOVES = 12, 3, 500


@dataclass(frozen=True, eq=False)
class Sizer:
    """An account's arrays by asset. `cash` is what is left after any withdrawal, before trading.

    A `position` is the money in each asset, with cash last, as the ledger would leave it.
    """

    quantity: np.ndarray
    price: np.ndarray
    cash: float
    tradable: np.ndarray
    costs: Callable[[np.ndarray], float]  # of trading these amounts of money
    lot: float
    min_trade: float

    def cash_after(self, shares: np.ndarray) -> float:
        value = shares * self.price
        return float(self.cash - value.sum() - self.costs(value))

    def rebalance(self, position: np.ndarray, limits: Limits) -> np.ndarray:
        """Shares to trade, as near to `position` as lots, cash and the limits allow."""
        ideal, least_cash = self._ideal(position), _least_cash(position)
        shares = self.worthwhile(self._rounded(ideal))
        while (short := least_cash - self.cash_after(shares)) > 0 and shares.max() > 0:
            largest = np.argmax(shares * self.price)
            cut = np.ceil(short / self.price[largest] / self.lot) * self.lot
            shares[largest] = max(shares[largest] - cut, 0)
            shares = self.worthwhile(shares)
        shares = self._sell_until_paid(shares, ideal, least_cash)
        if self.lot == 1:
            shares = self._spend_remainder(shares, ideal, position, limits)
        if (wealth := position.sum()) <= 0:
            return shares
        limits = _for_lots(limits, self.lot * self.price / wealth)
        least_cash = min(least_cash, self.cash_after(shares))
        return _Repair(self, ideal, limits, wealth, least_cash).of(shares)

    def fewest_sales(self, position: np.ndarray) -> np.ndarray:
        """Sales alone that make up the cash, each of an asset that is above its target.

        The largest excesses give the fewest sales. Those sold are left equally far above target.
        """
        ideal, least_cash = self._ideal(position), _least_cash(position)
        excess = np.clip(-ideal, 0, np.maximum(self.quantity, 0)) * self.price
        price = np.where(self.tradable, self.price, 1.0)
        sold = np.zeros_like(excess)
        for i in np.argsort(-excess, kind="stable"):
            if self.cash_after(-sold / price) >= least_cash:
                break
            sold[i] = excess[i]

        def surplus(left: float) -> float:
            return self.cash_after(-np.maximum(sold - left, 0) / price) - least_cash

        low = sold.max() if surplus(0) > 0 else 0.0
        if surplus(0) > 0 > surplus(low):
            from scipy.optimize import brentq

            low = brentq(surplus, 0, low)
        shares = self.worthwhile(-np.floor(np.maximum(sold - low, 0) / price / self.lot) * self.lot)
        return self._sell_until_paid(shares, ideal, least_cash, first=sold > 0)

    def _ideal(self, position: np.ndarray) -> np.ndarray:
        price = np.where(self.tradable, self.price, 1.0)
        return np.where(self.tradable, position[:-1] / price - self.quantity, 0)

    def _rounded(self, ideal: np.ndarray) -> np.ndarray:
        """Toward holding less, long or short, so that ceilings hold.

        A position that is closed or reversed goes with its fraction.
        """
        side = np.sign(self.quantity + ideal)
        closing = np.where(side * self.quantity > 0, 0, -self.quantity)
        lots = np.floor(side * (ideal - closing) / self.lot + _DUST)
        shares = closing + side * lots * self.lot
        return np.where(side * (self.quantity + shares) < 0, -self.quantity, shares)

    def worthwhile(self, shares: np.ndarray) -> np.ndarray:
        return np.where(np.abs(shares) * self.price >= self.min_trade, shares, 0.0)

    def _sell_until_paid(
        self,
        shares: np.ndarray,
        ideal: np.ndarray,
        least_cash: float,
        first: np.ndarray | None = None,
    ) -> np.ndarray:
        """Make up what rounding left unpaid, from sales already planned if they can give it."""
        shares = shares.copy()
        while (short := least_cash - self.cash_after(shares)) > 0:
            left = self.tradable & (self.quantity + shares > 0)
            planned = left & (shares < 0 if first is None else first)
            if not left.any():
                break
            excess = (shares - ideal) * self.price
            i = np.argmax(np.where(planned if planned.any() else left, excess, -np.inf))
            # Go no further than the target at once, since another sale may then be further off.
            step = min(short, excess[i]) if excess[i] > _DUST * short else short
            value = max(step - shares[i] * self.price[i], self.min_trade)
            lots = max(np.ceil(value / self.price[i] / self.lot), round(-shares[i] / self.lot) + 1)
            shares[i] = max(-lots * self.lot, -self.quantity[i])
        return shares

    def _spend_remainder(
        self, shares: np.ndarray, ideal: np.ndarray, position: np.ndarray, limits: Limits
    ) -> np.ndarray:
        """One more share of the long positions furthest below their targets, while cash lasts."""
        wealth = position.sum()
        keep = position[-1] if abs(position[-1]) > _DUST * wealth else 0.0
        for i in np.argsort((shares - ideal) * self.price, kind="stable"):
            if ideal[i] - shares[i] <= _DUST or position[i] <= 0 or shares[i] % 1:
                continue
            more = shares.copy()
            more[i] += 1
            more = self.worthwhile(more)
            weights = (self.quantity + more) * self.price / wealth
            groups = (limits.sums.measure(weights) <= limits.sums.high)[
                limits.sums.matrix[:, i] > 0
            ]
            within = weights[i] <= limits.high[i] and groups.all()
            geared = np.abs(weights).sum() > max(limits.leverage, 1) + _DUST
            if within and not geared and self.cash_after(more) >= keep:
                shares = more
        return shares


@dataclass(frozen=True, eq=False)
class _Repair:
    """A search for orders near the rounded ones whose weights are inside the limits."""

    sizer: Sizer
    ideal: np.ndarray
    limits: Limits
    wealth: float
    least_cash: float

    def of(self, shares: np.ndarray) -> np.ndarray:
        """Move lots, a few at a time, for as long as the limits are then missed by less."""
        for _ in range(_MOST_MOVES):
            if (now := self.excess(shares)) < _SLIGHT:
                break
            paid = (x for x in self.tries(shares) if self.spare_cash(x) >= 0)
            if (better := next((x for x in paid if self.excess(x) < now - _DUST), None)) is None:
                break
            shares = better
        return shares

    def spare_cash(self, shares: np.ndarray) -> float:
        return self.sizer.cash_after(shares) - self.least_cash

    def excess(self, shares: np.ndarray) -> float:
        return float(self.excess_after(shares, 0 * shares)[:, 0].sum())

    def excess_after(self, shares: np.ndarray, steps: np.ndarray) -> np.ndarray:
        price = self.sizer.price
        values = (self.sizer.quantity + shares) * price
        worth = max(values.sum() + self.sizer.cash_after(shares), _DUST)
        return self.limits.excess_after(values / worth, steps * price / worth)

    def tries(self, shares: np.ndarray) -> Iterator[np.ndarray]:
        """The best step that cash allows. Then each that helps some limit, whatever it does to
        cash and the others, with the steps that make up for it."""
        yield self.best_step(shares)
        steps = self.steps(shares)
        helps = np.array([self.changes(shares, x).clip(max=0).sum(axis=0) for x in steps])
        best = np.argsort(helps, axis=None, kind="stable")[: min(_TRIED, (helps < -_DUST).sum())]
        for way, i in zip(*np.unravel_index(best, helps.shape), strict=True):
            tried = _with_step(shares, steps[way], i)
            free = tried == shares
            yield (tried := self.funded(tried, free))
            for _ in range(_FOLLOWING):
                before, tried = tried, self.best_step(tried, free)
                free &= tried == before  # or the next step would undo this one
                yield tried

    def best_step(self, shares: np.ndarray, free: np.ndarray | bool = True) -> np.ndarray:
        steps = self.steps(shares) * free
        steps[steps * self.sizer.price > self.spare_cash(shares)] = 0
        losses = np.array([self.losses(shares, each) for each in steps])
        way, i = np.unravel_index(np.argmin(losses), losses.shape)
        return _with_step(shares, steps[way], i)

    def funded(self, shares: np.ndarray, free: np.ndarray) -> np.ndarray:
        """With the sales that lose least for the cash that they raise."""
        while (short := -self.spare_cash(shares)) > 0:
            if not (sales := np.minimum(self.steps(shares)[0], 0) * free).any():
                break
            raised = np.clip(-sales * self.sizer.price, _DUST, max(short, _DUST))
            shares = _with_step(shares, sales, np.argmin(self.losses(shares, sales) / raised))
        return shares

    def changes(self, shares: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self.excess_after(shares, steps) - self.excess_after(shares, 0 * steps)

    def losses(self, shares: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """By asset: how much further its step goes from the limits and, less so, the target."""
        further = np.abs(shares + steps - self.ideal) - np.abs(shares - self.ideal)
        losses = self.changes(shares, steps).sum(axis=0)
        losses += _NEARNESS * further * self.sizer.price / self.wealth
        return np.where(steps != 0, losses, np.inf)

    def steps(self, shares: np.ndarray) -> np.ndarray:
        """[down or up, asset]: the change to the next order that is large enough to place.

        It is 0 where that would stray from the target, or hold a side that the target does not.
        """
        sizer, ways = self.sizer, np.array([[-1], [1]])
        price = np.where(sizer.tradable, sizer.price, 1.0)
        least = np.maximum(np.ceil(sizer.min_trade / price / sizer.lot), 1) * sizer.lot
        moved = shares + ways * (1 if sizer.lot == 1 else least)
        moved = np.where(np.abs(moved) < least, ways * least * (shares * ways >= 0), moved)
        wanted = sizer.quantity + self.ideal
        same_side = np.sign(wanted * (np.abs(wanted) > _DUST)) * (sizer.quantity + moved) > 0
        moved = sizer.worthwhile(np.where(same_side, moved, -sizer.quantity))
        near = np.abs(moved - self.ideal) <= _MOST_LOTS * least
        return np.where(sizer.tradable & near, moved - shares, 0)


def _with_step(shares: np.ndarray, steps: np.ndarray, asset: np.integer) -> np.ndarray:
    return shares + steps * (np.arange(len(shares)) == asset)


def _for_lots(limits: Limits, lots: np.ndarray) -> Limits:
    """No whole shares meet an equality such as `net`, so it gets half of a usual lot's weight."""
    sums = limits.sums
    room = np.median(lots) / 2 * (sums.high - sums.low < _SLIGHT)
    return replace(limits, sums=sums._replace(low=sums.low - room, high=sums.high + room))


def _least_cash(position: np.ndarray) -> float:
    """Cash may go negative only as far as the target borrows."""
    return position[-1] if position[-1] < -_DUST * abs(position.sum()) else 0.0
