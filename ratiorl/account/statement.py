"""What a broker's statement says, matched to a policy's assets."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ratiorl.checks import check_number
from ratiorl.errors import InputError, listed
from ratiorl.market.names import AssetNames, resembling

Holdings: TypeAlias = Mapping[str, float] | pd.Series
QUANTITY = "quantity"  # the name of a Series of holdings, which tells it from one of weights

DEBT = re.compile(
    r"(net |total )?(margin|debit|loan|borrowed|borrowings?|overdraft)"
    r"(\W+(loan|debit|debt|credit|balance|cash|funds|used|(?-i:[A-Z]{3})))*\W*",
    re.IGNORECASE,
)

_ADDING = "To add accounts, use first.add(second, fill_value=0)."
_MATCHING = "rr.read_holdings(path, assets=policy.assets)"
_CASH = re.compile(r"(?:(.*) )?\(cash(\?)?(?: (\S+))?\)")


class Position(NamedTuple):
    """A row of a statement. `kind` is holding, cash, or other: a total, title or nameless thing."""

    symbol: str
    kind: str
    quantity: float | None
    price: float | None
    value: float | None
    currency: str
    names: list[str]


def as_holdings(positions: list[Position]) -> pd.Series:
    """The quantities, and an entry for each row of cash, so that accounts can be saved or added.

    Its label is "(cash)", with any currency: "(cash EUR)". A row that may be a fund keeps its
    symbol in front. Rows that cannot simply be added up are labelled "(cash?)".
    """
    lots: dict[str, list[float]] = defaultdict(list)
    for row in positions:
        if row.kind == "holding":
            lots[row.symbol].append(row.quantity or 0.0)
    entries = {symbol: math.fsum(quantities) for symbol, quantities in lots.items()}
    counted = _counted(rows := [row for row in positions if row.kind == "cash" and row.value])
    for row in rows if counted is None else counted:
        name = f"{row.symbol} " if counted is None or row.quantity is not None else ""
        kind = "cash?" if counted is None else "cash"
        label = f"{name}({kind}{f' {row.currency}'.rstrip()})"
        entries[label] = entries.get(label, 0.0) + (row.value or 0.0)
    holdings = pd.Series(entries, dtype=float, name=QUANTITY).rename_axis("symbol")
    # The file's rows, to check our prices and names by. Lists can be stored as JSON.
    holdings.attrs["positions"] = [list(row) for row in positions]
    return holdings


def is_cash_entry(label: str) -> bool:
    return bool(_CASH.fullmatch(label))


def _counted(rows: list[Position]) -> list[Position] | None:
    """Each account has a row of one label. Rows of several, such as Settled cash, may overlap."""
    if any(DEBT.fullmatch(row.symbol) and (row.value or 0) > 0 for row in rows):
        return None
    totals = [row for row in rows if "total" in row.symbol.casefold()]
    parts = [row for row in rows if row not in totals] or totals
    labels = {"**" if row.symbol.endswith("**") else row.symbol.casefold() for row in parts}
    if totals and parts is not totals:
        gap = sum(row.value or 0 for row in parts) - sum(row.value or 0 for row in totals)
        return parts if abs(gap) <= 0.02 else None
    by_currency = all(row.symbol == row.currency for row in parts)
    return parts if by_currency or len(labels - {"pending activity"}) <= 1 else None


class Cash(NamedTuple):
    name: str
    amount: float
    currency: str
    unclear: bool


@dataclass(frozen=True, eq=False)
class Statement:
    quantity: np.ndarray  # in the order of the assets
    rows: list[tuple[int, Position]]  # a file's rows of the assets, each with its asset's place
    cash: list[Cash]
    notes: list[str]
    cash_notes: list[str]  # needless if the cash is given
    outside: list[str]

    @classmethod
    def of(cls, holdings: Holdings | None, assets: tuple[str, ...]) -> "Statement":
        holdings = {} if holdings is None else holdings
        if not hasattr(holdings, "items") or isinstance(holdings, pd.DataFrame):
            raise InputError(
                "holdings must be quantities by symbol, as rr.read_holdings(path) gives."
            )
        known = AssetNames(assets)
        entries, positions, notes = _matched(holdings, known)
        read: dict[str, list[Position]] = defaultdict(list)
        for row in positions:
            read[row.symbol] += [row] if row.kind == "holding" else []
        place = known.place

        quantity, rows, outside, cash = np.zeros(len(assets)), [], [], []
        for symbol, number in entries:
            if entry := _CASH.fullmatch(symbol):
                check_number(f"The amount of {symbol}", number, -1e15, 1e15, _ADDING)
                cash.append(Cash(entry[1] or "", number, entry[3] or "", bool(entry[2])))
            elif (i := place(symbol)) is not None:
                check_number(f"The quantity of {symbol}", number, -1e15, 1e15, _ADDING)
                quantity[i] += number
                rows += [(i, row) for row in read[symbol] if row.quantity]
            elif number:
                outside.append(symbol)

        # A row that names one of the assets is a holding, even if it looks like cash or a total.
        held = quantity != 0
        for money in [*cash]:
            if money.name and (i := place(money.name)) is not None and not held[i]:
                quantity[i] += _claimed(money.name, money.amount, assets[i])
                cash.remove(money)
        cash_notes = [
            f"The row {row.symbol} has no amount. Give any such cash with --cash."
            for row in positions
            if row.kind == "cash" and row.value is None
        ]
        if totals := [symbol for symbol in outside if symbol.casefold() == "total"]:
            raise InputError(
                f"The holdings' row {totals[0]} is no asset, and the other quantities do not add "
                f'up to it. If none is missing, remove it, or give --roles "{totals[0]}=ignore".'
            )
        _refuse_near_misses(outside, [a for a, q in zip(assets, quantity, strict=True) if not q])
        return cls(quantity, rows, cash, notes, cash_notes, outside)


def _matched(
    holdings: Holdings, known: AssetNames
) -> tuple[list[tuple[str, float]], list[Position], list[str]]:
    """The entries and the file's rows, with each row that names an asset listed under that asset.

    `rr.read_holdings` does the same if it is given the assets, and then the match survives saving.
    """
    entries = [(str(label), number) for label, number in holdings.items()]
    positions = [Position(*row) for row in getattr(holdings, "attrs", {}).get("positions", [])]
    as_read = dict(entries) == as_holdings(positions).to_dict()
    held = {known.asset(symbol) for symbol, number in entries if number}
    renamed, found = {}, []
    for i, row in enumerate(positions):
        own = known.asset(row.symbol)
        asset = own or known.exactly(row.symbol, row.names)
        if not asset or (own if row.kind == "holding" else asset in held):
            continue
        if row.kind == "holding":
            renamed[row.symbol] = asset
        elif row.kind == "cash" and (row.quantity is None or (own and row.quantity == row.value)):
            continue  # Its entry says as much.
        else:
            _claimed(row.symbol, row.quantity, asset)
            if not as_read:
                raise InputError(
                    f"The holdings' row {row.symbol} names the asset {asset}, and the holdings "
                    f"have been changed since they were read. To count it as that, use {_MATCHING}."
                )
        positions[i] = row._replace(symbol=asset, kind="holding")
        found.append(asset if row.symbol == asset else f"{row.symbol} as {asset}")
    if not found:
        return entries, positions, []
    if as_read:
        entries = list(as_holdings(positions).to_dict().items())
    note = (
        f"Counted by a name in the holdings' file: {listed(dict.fromkeys(found))}. To keep the "
        f"match when holdings are saved or added, use {_MATCHING}."
    )
    return [(renamed.get(symbol, symbol), number) for symbol, number in entries], positions, [note]


def _claimed(symbol: str, quantity: float | None, asset: str) -> float:
    if quantity is None:
        raise InputError(
            f"The holdings' row for {asset} has no quantity. Add it, or remove the row."
        )
    if symbol != asset and symbol.casefold() == "cash":
        raise InputError(
            f"The holdings' row {symbol} may be cash, or shares of the asset {asset}. Spell it "
            f"{asset} for the asset; for cash, remove it and give --cash."
        )
    return quantity


def _refuse_near_misses(outside: list[str], unheld: list[str]) -> None:
    """A holding under another spelling would be passed over, and bought a second time."""
    for symbol, asset in resembling(outside, unheld).items():
        raise InputError(
            f"The account holds {symbol}, and the policy trades {asset}. If they are the same, "
            f"call it {asset} in the holdings; if not, remove its row."
        )
