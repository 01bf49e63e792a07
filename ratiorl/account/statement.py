"""What a broker's statement says, matched to a policy's assets."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ratiorl.checks import check_number
from ratiorl.errors import InputError

Holdings: TypeAlias = Mapping[str, float] | pd.Series

DEBT = re.compile(
    r"(net |total )?(margin|debit|loan|borrowed|borrowings?|overdraft)"
    r"(\W+(loan|debit|debt|credit|balance|cash|funds|used|(?-i:[A-Z]{3})))*\W*",
    re.IGNORECASE,
)

_EXCHANGE = re.compile(
    r"\.(?![ABC]$)[A-Z]{1,2}$| [A-Z]{2}( Equity)?$|^(US|HK)\.(?=\w\w)", re.IGNORECASE
)


class Position(NamedTuple):
    """A row of a statement. `kind` is holding, cash, or other: a total, title or nameless thing."""

    symbol: str
    kind: str
    quantity: float | None
    price: float | None
    value: float | None
    currency: str
    names: list[str]


def attach(quantities: pd.Series, positions: Iterable[Position]) -> pd.Series:
    """The quantities, carrying the rows that they came from. Plain lists can be stored as JSON."""
    quantities.attrs["positions"] = [list(position) for position in positions]
    return quantities


@dataclass(frozen=True, eq=False)
class Statement:
    quantity: np.ndarray  # in the order of the assets
    rows: list[tuple[int, Position]]  # a file's rows of the assets, each with its asset's place
    cash_rows: list[Position]
    outside: list[str]

    @classmethod
    def of(cls, holdings: Holdings | None, assets: tuple[str, ...]) -> "Statement":
        holdings = {} if holdings is None else holdings
        if not hasattr(holdings, "items") or isinstance(holdings, pd.DataFrame):
            raise InputError(
                "holdings must be quantities by symbol, as rr.read_holdings(path) gives."
            )
        positions = [Position(*row) for row in getattr(holdings, "attrs", {}).get("positions", [])]
        read: dict[str, list[Position]] = defaultdict(list)
        for row in positions:
            read[row.symbol] += [row] if row.kind == "holding" else []
        places = {_plain(asset): i for i, asset in enumerate(assets)}
        exact = {asset: i for i, asset in enumerate(assets)}

        def place(symbol: str) -> int | None:
            # A full name or an ISIN will do too. A short code in another column could be anything.
            names = (name for row in read[symbol] for name in row.names if len(name) > 5)
            by_name = next((exact[name] for name in names if name in exact), None)
            return exact.get(symbol, places.get(_plain(symbol), by_name))

        quantity, rows, outside = np.zeros(len(assets)), [], []
        for label, number in holdings.items():
            if (i := place(symbol := str(label))) is not None:
                check_number(f"The quantity of {symbol}", number, -1e15, 1e15)
                quantity[i] += number
                rows += [(i, row) for row in read[symbol] if row.quantity]
            elif number:
                outside.append(symbol)

        # A row that names one of the assets is a holding, even if it looks like cash or a total.
        held, cash_rows = quantity != 0, []
        for row in (row for row in positions if row.kind != "holding"):
            i = place(row.symbol)
            if i is not None and not held[i] and (row.kind == "other" or row.quantity is not None):
                quantity[i] += _claimed(row, assets[i])
                rows += [(i, row)] if row.kind == "other" else []
            elif row.kind == "cash":
                cash_rows.append(row)
        _refuse_near_misses(outside, [a for a, q in zip(assets, quantity, strict=True) if not q])
        return cls(quantity, rows, cash_rows, outside)


def _plain(symbol: str) -> str:
    """Brokers write BRK.B, BRK/B or BRK B for Yahoo's BRK-B."""
    return symbol.casefold().translate(str.maketrans("./ ", "---"))


def _claimed(row: Position, asset: str) -> float:
    if row.quantity is None:
        raise InputError(
            f"The holdings' row for {asset} has no quantity. Add it, or remove the row."
        )
    if row.kind == "cash" and row.symbol != asset and row.symbol.casefold() == "cash":
        raise InputError(
            f"The holdings' row {row.symbol} may be cash, or shares of the asset {asset}. Spell it "
            f"{asset} for the asset; for cash, remove it and give --cash."
        )
    return row.quantity


def _tickers(symbol: str) -> list[str]:
    """What may be the symbol without its exchange, which stands on either side of a colon."""
    return [_EXCHANGE.sub("", part.strip()) for part in symbol.split(":")]


def _refuse_near_misses(outside: list[str], unheld: list[str]) -> None:
    """A holding under another spelling would be passed over, and bought a second time."""
    bare = {_plain(ticker): asset for asset in unheld for ticker in _tickers(asset)}
    for symbol in outside:
        # What two names with colons share may be only their exchange.
        matches = (bare.get(_plain(ticker)) for ticker in _tickers(symbol))
        if asset := next((a for a in matches if a and not (":" in a and ":" in symbol)), None):
            raise InputError(
                f"The account holds {symbol}, and the policy trades {asset}. If they are the same, "
                f"call it {asset} in the holdings; if not, remove its row."
            )
