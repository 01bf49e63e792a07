"""From a fitted policy and an account to the orders that reach its target."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from ratiorl.checks import by_asset, check_number
from ratiorl.errors import InputError, listed
from ratiorl.market.anomalies import describe_events, suspicious_moves
from ratiorl.market.history import History
from ratiorl.portfolio.strategy import Fitted
from ratiorl.trading.accounting import trade
from ratiorl.trading.limits import Limits

MIN_TRADE = 10.0
_OLD_PRICES_DAYS = 5
_REFIT_DAYS = 366
_WIDE_MISS = 0.03


@dataclass(frozen=True, eq=False, repr=False)
class Orders:
    """`table` has `asset, shares, price, value`, with sales negative and first."""

    table: pd.DataFrame
    weights: pd.DataFrame  # held, target and after, by asset
    date: pd.Timestamp
    regime: str
    reason: str
    fees: float
    cash_after: float
    notes: list[str]

    def lines(self) -> list[str]:
        regime = [f"Regime: {self.regime}."] if self.regime else []
        money = f"Fees {self.fees:,.2f}; cash left {self.cash_after:,.2f}."
        return [f"As of {self.date:%Y-%m-%d}.", *regime, self.reason, money]

    def __repr__(self) -> str:
        return "\n".join([*self.lines(), *self.notes, self.table.to_string(index=False)])

    def _repr_html_(self) -> str:
        words = "".join(f"<p>{escape(line)}</p>" for line in [" ".join(self.lines()), *self.notes])
        return words + self.table.to_html(index=False)


def orders(
    fitted: Fitted,
    prices: pd.DataFrame,
    holdings: Mapping[str, float] | pd.Series | None = None,
    cash: float = 0.0,
    *,
    fractional: bool = False,
    min_trade: float = MIN_TRADE,
) -> Orders:
    """The trades from `holdings` (quantities) and `cash` to the target as of the last row.

    Holdings outside the policy's assets, and assets with no price on that row, are left alone.
    """
    if not isinstance(fitted, Fitted):
        raise InputError("Orders need a fitted built-in strategy, from fit(prices) or rr.load.")
    check_number("cash (--cash)", cash, 0, 1e15)
    check_number("min_trade (--min-trade)", min_trade, 0, 1e15)
    history, assets = fitted.history(prices), fitted.assets
    quantity, outside = _quantities({} if holdings is None else holdings, assets)
    price = np.nan_to_num(history.frame().ffill().to_numpy()[-1])
    if unpriced := np.array(assets)[(quantity > 0) & (price == 0)].tolist():
        raise InputError(f"{listed(unpriced)} is held but has no price. Add its prices.")
    # As in the backtest, a delisted holding counts for nothing until it has become cash.
    values = quantity * price * history.alive[-1]
    wealth = values.sum() + cash
    if wealth <= 0:
        also = f" ({listed(outside)} is not among the policy's assets)" if outside else ""
        raise InputError(f"There is nothing to invest{also}. Give holdings or cash (--cash).")

    decision = fitted.decide(history, values / wealth)
    fee_rates = fitted.context.fee_rates(assets)
    tradable = history.fresh[-1] & decision.trades
    position = np.r_[values, cash]
    trade(position, decision.weights, tradable, fee_rates, 0 * fee_rates)
    account = _Account(quantity, price, fee_rates, cash, min_trade, 1e-6 if fractional else 1.0)
    shares = account.size(position, tradable, fitted.limits)

    table = pd.DataFrame(
        {"asset": assets, "shares": shares, "price": price, "value": shares * price}
    )
    table = table[shares != 0].sort_values("value", kind="stable", ignore_index=True)
    fees, after = float(fee_rates @ np.abs(shares * price)), values + shares * price
    weights = {
        "held": values / wealth,
        "target": decision.weights,
        "after": after / (wealth - fees),
    }
    return Orders(
        table,
        pd.DataFrame(weights, pd.Index(assets, name="asset")),
        history.dates[-1],
        decision.regime,
        " ".join(
            filter(None, [decision.reason, decision.exception and f"Note: {decision.exception}."])
        ),
        fees,
        account.cash_after(shares),
        _notes(fitted, history, quantity, outside) + _unmet(weights, assets, tradable),
    )


def _quantities(
    holdings: Mapping[str, float] | pd.Series, assets: tuple[str, ...]
) -> tuple[np.ndarray, list[str]]:
    """Quantities in the assets' order, and the symbols that match none, whatever their case."""
    if not hasattr(holdings, "items") or isinstance(holdings, pd.DataFrame):
        raise InputError("holdings must be quantities by symbol, as rr.read_holdings(path) gives.")

    def plain(symbol: str) -> str:  # Brokers write BRK.B, BRK/B or BRK B for Yahoo's BRK-B.
        return symbol.casefold().translate(str.maketrans("./ ", "---"))

    spellings = {plain(asset): asset for asset in assets} | dict(zip(assets, assets, strict=True))
    known: dict[str, float] = {}
    outside = []
    for symbol, quantity in holdings.items():
        if asset := spellings.get(str(symbol), spellings.get(plain(str(symbol)))):
            hint = "Policies are long-only: close any short position first."
            check_number(f"The quantity of {symbol}", quantity, 0, 1e15, hint)
            known[asset] = known.get(asset, 0) + quantity
        elif quantity:
            outside.append(str(symbol))
    return by_asset("holdings", known, assets), outside


@dataclass(frozen=True, eq=False)
class _Account:
    quantity: np.ndarray
    price: np.ndarray
    fee_rates: np.ndarray
    cash: float
    min_trade: float
    lot: float

    def cash_after(self, shares: np.ndarray) -> float:
        value = shares * self.price
        return float(self.cash - value.sum() - self.fee_rates @ np.abs(value))

    def _worthwhile(self, shares: np.ndarray) -> np.ndarray:
        return np.where(np.abs(shares) * self.price >= self.min_trade, shares, 0.0)

    def size(self, position: np.ndarray, tradable: np.ndarray, limits: Limits) -> np.ndarray:
        """Shares to trade, as near to `position` (values, then cash) as lots and cash allow."""
        price, lot = np.where(tradable, self.price, 1.0), self.lot
        ideal = np.where(tradable, position[:-1] / price - self.quantity, 0)
        # Round toward holding less, so that ceilings hold; a full exit sells any fraction too.
        shares = self._worthwhile(np.maximum(np.floor(ideal / lot + 1e-9) * lot, -self.quantity))
        while (short := -self.cash_after(shares)) > 0 and shares.max() > 0:
            largest = np.argmax(shares * price)
            cut = np.ceil(short / price[largest] / lot) * lot
            shares[largest] = max(shares[largest] - cut, 0)
            shares = self._worthwhile(shares)

        # Spend what rounding left on the assets furthest below their targets.
        wealth = position.sum()
        for i in np.argsort((shares - ideal) * price, kind="stable"):
            if lot < 1 or ideal[i] - shares[i] <= 1e-9 or (shares[i] % 1 and shares[i] < 0):
                continue
            more = shares.copy()
            more[i] += 1
            more = self._worthwhile(more)
            weights = (self.quantity + more) * self.price / wealth
            groups = (limits.members @ weights <= limits.group_high)[limits.members[:, i] > 0]
            affordable = self.cash_after(more) >= position[-1] * (position[-1] > 1e-9 * wealth)
            if affordable and weights[i] <= limits.high[i] and groups.all():
                shares = more
        return shares


def _unmet(
    weights: dict[str, np.ndarray], assets: tuple[str, ...], tradable: np.ndarray
) -> list[str]:
    missed = tradable & (np.abs(weights["after"] - weights["target"]) > _WIDE_MISS)
    if not missed.any():
        return []
    return [
        f"Whole shares and the minimum trade leave {listed(np.array(assets)[missed])} over "
        f"{_WIDE_MISS:.0%} of the account from target. See --fractional and --min-trade."
    ]


def _notes(fitted: Fitted, history: History, quantity: np.ndarray, outside: list[str]) -> list[str]:
    date = history.dates[-1]
    notes = describe_events(suspicious_moves(history.frame().tail(history.rows_in(365) + 1)))
    if frozen := np.array(history.assets)[history.frozen[-1]].tolist():
        notes.append(f"The price of {listed(frozen)} has not changed for over two weeks.")
    if outside:
        notes.append(
            f"Not among the policy's assets, so not counted or sold: {', '.join(outside)}."
        )
    if (age := (pd.Timestamp.now() - date).days) > _OLD_PRICES_DAYS:
        notes.append(f"The prices are stale: they end on {date:%Y-%m-%d}, {age} days ago.")
    for i in np.flatnonzero(~history.fresh[-1] & (history.alive[-1] | (quantity > 0))):
        last = history.dates[np.flatnonzero(history.fresh[:, i])[-1]]
        gone = "" if history.alive[-1, i] else " It looks delisted, so its value is not counted."
        notes.append(
            f"{history.assets[i]} is not traded: its price is stale, from {last:%Y-%m-%d}.{gone}"
        )
    if fitted.learned is not None:
        trained = pd.Timestamp(fitted.training_window[1])
        if date < trained:
            notes.append(
                f"The policy was fitted on prices to {trained:%Y-%m-%d}, later than these."
            )
        elif (date - trained).days > _REFIT_DAYS:
            notes.append(f"The policy dates from {trained:%Y-%m-%d}; the backtest refits yearly.")
    return notes
