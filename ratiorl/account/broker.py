"""An account on the last day of the prices: what it holds, what that is worth, and its cash."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.account.price_doubts import age_in_days, price_doubts
from ratiorl.account.statement import DEBT, Holdings, Statement
from ratiorl.checks import check_number
from ratiorl.errors import InputError, listed
from ratiorl.market.currencies import could_be_one, currency_of, per_unit
from ratiorl.market.history import History
from ratiorl.market.provenance import provenance

MIN_TRADE = 10.0
_MOST = 1e15
_STALE_DAYS = 5


@dataclass(frozen=True)
class Request:
    """How the owner wants the account traded. `rr.orders` describes each field."""

    withdraw: float | None = None
    to_target: bool = False
    fractional: bool = False
    min_trade: float = MIN_TRADE
    confirm_prices: bool = False

    def __post_init__(self) -> None:
        check_number("withdraw (--withdraw)", self.withdraw or 0, 0, _MOST)
        check_number("min_trade (--min-trade)", self.min_trade, 0, _MOST)

    def stop_for(self, about_prices: list[str], about_signals: Sequence[str]) -> None:
        """One confirmation waives every doubt, so one message gives them all."""
        doubts = about_prices[:5]
        if len(about_prices) > 5:
            doubts.append(f"There are {len(about_prices) - 5} more.")
        if about_prices:
            doubts.append("Orders at wrong prices can overdraw the account.")
        doubts += about_signals
        if doubts and not self.confirm_prices:
            raise InputError(
                f"{' '.join(doubts)} Correct the data or, if it is right, give --confirm-prices "
                "(confirm_prices=True)."
            )


@dataclass(frozen=True, eq=False, repr=False)
class BrokerAccount:
    """The arrays are by asset. `price` is the last one as traded, or 0 where there is none."""

    history: History
    quantity: np.ndarray
    price: np.ndarray
    cash: float
    request: Request
    notes: list[str]

    @classmethod
    def of(
        cls,
        history: History,
        holdings: Holdings | None = None,
        cash: float | None = None,
        request: Request | None = None,
        signal_doubts: Sequence[str] = (),
    ) -> "BrokerAccount":
        """The account, once its holdings, cash and prices have been checked against each other."""
        request, statement = request or Request(), Statement.of(holdings, history.assets)
        price = _last_prices(history.market.prices)
        if (unpriced := (statement.quantity != 0) & (price == 0)).any():
            names = listed(np.array(history.assets)[unpriced])
            raise InputError(f"{names} is held but has no price. Add its prices.")
        doubts = price_doubts(history, price, statement)
        notes = [*_notes(history, statement), *(f"Confirmed by you: {x}" for x in doubts)]
        if cash is None:
            cash = _brokers_cash(statement, history, notes)
        check_number("cash (--cash)", cash, -_MOST, _MOST)
        request.stop_for(doubts, signal_doubts)
        account = cls(history, statement.quantity, price, float(cash), request, notes)
        account._check_wealth(statement)
        return account

    @property
    def assets(self) -> tuple[str, ...]:
        return self.history.assets

    @property
    def date(self) -> pd.Timestamp:
        return self.history.dates[-1]

    @property
    def withdraw(self) -> float | None:
        return self.request.withdraw

    @property
    def values(self) -> np.ndarray:
        """A delisted or halted holding is no money to invest until it has become cash.

        A short one is still owed.
        """
        return self.quantity * self.price * (self.history.alive[-1] | (self.quantity < 0))

    def local_prices(self) -> dict[str, Any]:
        """Each asset's own currency, and its price in that, if any was converted."""
        prices, known = self.history.market.prices, provenance(self.history.market.prices)
        codes = [known.quoted_in.get(asset, known.currency) for asset in self.assets]
        if not (base := currency_of(prices)) or all(
            could_be_one({code or base, base}) for code in codes
        ):
            return {}
        rates = {
            code: per_unit(code or base, base, known.fx, prices.index[-1:])[0]
            for code in set(codes)
        }
        return {
            "currency": codes,
            "local_price": (self.price / [rates[code] for code in codes]).round(8),
        }

    @property
    def wealth(self) -> float:
        """Before any withdrawal."""
        return float(self.values.sum() + self.cash)

    @property
    def weights(self) -> np.ndarray:
        return self.values / self.wealth

    def _check_wealth(self, statement: Statement) -> None:
        if self.wealth <= 0:
            also = ""
            if statement.outside:
                also = f" ({listed(statement.outside)} is not among the assets)"
            if (self.quantity < 0).any():
                also = " (the cash must include what the short sales brought in)"
            raise InputError(f"There is nothing to invest{also}. Give holdings or cash (--cash).")
        if (self.withdraw or 0) >= self.wealth:
            raise InputError(
                f"The account is worth {self.wealth:,.2f}, so {self.withdraw:,.2f} cannot be "
                "withdrawn. Lower --withdraw."
            )


def _brokers_cash(statement: Statement, history: History, notes: list[str]) -> float:
    notes += statement.cash_notes
    if not (rows := [row for row in statement.cash if row.amount]):
        return 0.0
    ours = currency_of(history.market.prices)
    priced_in = {ours} if ours else {row.currency for _, row in statement.rows}
    if not could_be_one(found := ({row.currency for row in rows} | priced_in) - {""}):
        raise InputError(
            f"The holdings' cash and the prices are not in one currency ({listed(sorted(found))}). "
            "Give the cash in the prices' currency with --cash."
        )
    named = max((row.currency for row in rows), key=len)
    # Prices that name no currency are most often in dollars.
    if not any(priced_in) and not could_be_one({named or "USD", "USD"}):
        raise InputError(
            f"The holdings' cash is in {named}, and nothing shows that the prices are. Give the "
            "cash in the prices' currency with --cash."
        )
    if unclear := [row for row in rows if row.unclear]:
        if loans := [row for row in unclear if DEBT.fullmatch(row.name) and row.amount > 0]:
            raise InputError(
                f"The holdings' row {loans[0].name}, {loans[0].amount:,.2f}, may be owed or owned. "
                "Give the cash with --cash, negative if it is borrowed."
            )
        shown = listed(f"{row.name} {row.amount:,.2f}" for row in unclear)
        raise InputError(
            f"The holdings' cash rows may overlap ({shown}). Give the sum with --cash."
        )
    cash = sum(row.amount for row in rows)
    amount = f"{cash:,.2f} {named}".strip()
    notes.append(f"Cash of {amount} was read from the holdings. Give --cash to use another sum.")
    return cash


def _last_prices(prices: pd.DataFrame) -> np.ndarray:
    if levels := [asset for asset in prices if asset in provenance(prices).index_levels]:
        raise InputError(
            f"The prices of {listed(levels)} are an index made from returns, and nothing trades at "
            "its level. Give closing prices, to size orders with."
        )
    values = prices.to_numpy()
    rows = len(values) - 1 - np.isnan(values[::-1]).argmin(axis=0)
    return np.nan_to_num(values[rows, np.arange(len(rows))])


def _notes(history: History, statement: Statement) -> list[str]:
    notes = [
        f"{history.assets[i]} on {history.dates[row]:%Y-%m-%d} is a spike, and was left out: {how}."
        for row, i, how in history.spikes
        if row >= history.length - history.rows_in(365)
    ]
    if frozen := np.array(history.assets)[history.frozen[-1]].tolist():
        notes.append(f"The price of {listed(frozen)} has not changed for over two weeks.")
    notes += statement.notes
    if statement.outside:
        outside = ", ".join(statement.outside)
        notes.append(f"Not among the assets, so not counted or sold: {outside}.")
    if (age := age_in_days(history)) > _STALE_DAYS:
        notes.append(
            f"The prices are stale: they end on {history.dates[-1]:%Y-%m-%d}, {age} days ago."
        )
    for i in np.flatnonzero(~history.fresh[-1] & (history.alive[-1] | (statement.quantity != 0))):
        last = history.dates[np.flatnonzero(history.fresh[:, i])[-1]]
        uncounted = not history.alive[-1, i] and statement.quantity[i] > 0
        gone = (
            " It looks delisted or halted, so its value is not counted as money to invest."
            if uncounted
            else ""
        )
        notes.append(
            f"{history.assets[i]} is not traded: its price is stale, from {last:%Y-%m-%d}.{gone}"
        )
    return notes
