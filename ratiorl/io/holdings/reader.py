"""Reading what an account holds, from a broker's export."""

import math
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from ratiorl.account.statement import DEBT, Position, as_holdings
from ratiorl.checks import check_choice
from ratiorl.errors import InputError
from ratiorl.io.files import log_notes
from ratiorl.io.holdings import words
from ratiorl.io.holdings.lots import (
    ROW_KINDS,
    adds_up,
    grouped,
    latest_snapshot,
    not_positions,
    without_repeats,
)
from ratiorl.io.holdings.sections import Entry, Section, find_sections
from ratiorl.io.tables import headings
from ratiorl.io.tables.date_text import is_date
from ratiorl.io.tables.number_text import is_missing
from ratiorl.io.tables.opening import open_table
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import Table
from ratiorl.market.currencies import (
    MINOR_UNITS,
)
from ratiorl.market.prices import MAX_ASSETS

MAX_CELLS = 50 * MAX_ASSETS

_TITLE = re.compile(r"[A-Z][a-z]{4,}\S*|\S+:|[A-Z]{0,2}[\d-]{7,}")


def read_holdings(
    path: str | os.PathLike[str],
    *,
    symbol_column: str | None = None,
    quantity_column: str | None = None,
    sheet: str | None = None,
    rows: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
) -> pd.Series:
    """Quantities by symbol from a broker's list of positions, with shorts negative.

    Lots are added up, the latest snapshot is taken, and a list of trades is refused. The file's
    cash is an entry too, such as "(cash)" or "(cash EUR)". What is left out is logged.

    path: A CSV file, workbook or Parquet file.
    symbol_column: The heading over the assets' names, if it is not a usual one.
    quantity_column: The heading over the numbers of shares, likewise.
    sheet: The workbook's sheet. By default, the first that has a table.
    rows: What several rows of one symbol are, where the file leaves it open: "lots",
        "snapshots", or "summaries" beside their lots.
    decimal: The decimal mark, "point" or "comma", where the file leaves it open.
    date_order: "dmy", "mdy" or "ymd", likewise.
    encoding: The text's encoding, such as "shift_jis".

    Example:
    >>> from pathlib import Path
    >>> _ = Path("account.csv").write_text("Symbol,Quantity\\nAAPL,10\\nKO,5\\nAAPL,20")
    >>> rr.read_holdings("account.csv").to_dict()
    {'AAPL': 30.0, 'KO': 5.0}
    """
    holdings, notes = read_holdings_with_notes(
        path, symbol_column, quantity_column, sheet, rows, decimal, date_order, encoding
    )
    log_notes(notes)
    return holdings


def read_holdings_with_notes(
    path: str | os.PathLike[str],
    symbol_column: str | None,
    quantity_column: str | None,
    sheet: str | None,
    rows: str | None,
    decimal: str | None,
    date_order: str | None,
    encoding: str | None,
) -> tuple[pd.Series, list[str]]:
    check_choice("--holdings-rows", rows, ROW_KINDS, optional=True)
    # The command's spelling options may be meant for the prices, which come from another vendor.
    spelling = Spelling(date_order, decimal, binding=False)
    named = {"symbol": symbol_column, "quantity": quantity_column}
    with open_table(Path(path), sheet, encoding) as table:
        if table.rows * table.width > MAX_CELLS:
            raise InputError(f"It is past the limit of {MAX_CELLS:,} cells for holdings.")
        sections = find_sections(table, {kind: str(name) for kind, name in named.items() if name})
        positions = _positions(table, _of_positions(table, sections), spelling, rows)
    held = [position for position in positions if position.kind == "holding"]
    symbols = pd.Index([position.symbol for position in held], dtype=str, name="symbol")
    quantities = pd.Series([position.quantity for position in held], symbols, float, "quantity")
    notes = [f"In {Path(path).name}, {note}" for note in dict.fromkeys(table.notes)]
    return as_holdings(quantities.groupby("symbol", sort=False).sum(), positions), notes


def _of_positions(table: Table, sections: list[Section]) -> list[Section]:
    signs = [section.sign_of_trades() for section in sections]
    if all(signs):
        raise not_positions(signs[0])
    # Alone, a table with trade dates may list open lots. Beside the positions it adds nothing.
    dated = ["tradedate" in map(headings.key, section.header) for section in sections]
    if not all(sign or has_dates for sign, has_dates in zip(signs, dated, strict=True)):
        signs = [sign or "trade dates" * has for sign, has in zip(signs, dated, strict=True)]
    table.notes += [
        f"the table on {table.line(section.top)} lists trades or payments, and was left out."
        for section, sign in zip(sections, signs, strict=True)
        if sign
    ]
    return [section for section, sign in zip(sections, signs, strict=True) if not sign]


def _positions(
    table: Table, sections: list[Section], spelling: Spelling, rows: str | None
) -> list[Position]:
    # A header that is repeated, for each page or account, goes on with the same table.
    tables: dict[tuple[str, ...], list[Entry]] = {}
    for section in sections:
        header = tuple(filter(None, section.header))
        tables.setdefault(header, []).extend(section.entries(table, spelling))
    positions: list[Position] = []
    for entries in tables.values():
        entries = latest_snapshot(entries, rows, spelling.date_order, table.notes)
        lots, others = _sorted_out(entries, table.notes)
        lots = without_repeats(lots, rows)
        lots = _not_yet_read(lots, positions)
        others = [row for row in others if row not in positions]
        positions += [_position(lot, lot.symbol, "holding") for lot in lots] + others
    symbols = [position.symbol for position in positions if position.kind == "holding"]
    usual = dict(zip(symbols, headings.usual_spellings(symbols), strict=True))
    return [p._replace(symbol=usual[p.symbol]) if p.kind == "holding" else p for p in positions]


def _not_yet_read(lots: list[Entry], earlier: list[Position]) -> list[Entry]:
    """A later table under other headings may go over the same holdings again."""
    known: dict[str, float] = defaultdict(float)
    for position in earlier:
        if position.kind == "holding":
            known[position.symbol.casefold()] += position.quantity or 0
    for again in grouped(lots, lambda lot: lot.symbol.casefold()):
        before, now = known[again[0].symbol.casefold()], sum(lot.quantity for lot in again)
        if before and not math.isclose(before, now, rel_tol=1e-6):
            raise InputError(
                f"One table gives {before:g} {again[0].symbol}, and another {now:g} on "
                f"{again[0].line}. Keep only the table of the positions held now."
            )
    return [lot for lot in lots if not known[lot.symbol.casefold()]]


def _sorted_out(entries: list[Entry], notes: list[str]) -> tuple[list[Entry], list[Position]]:
    """The lots; and the rows of cash, totals and nameless things, which a policy may yet claim."""
    lots: list[Entry] = []
    others: list[Position] = []
    unnamed: list[Entry] = []
    since_total = 0
    for entry in entries:
        name, counted = entry.symbol, math.isfinite(entry.quantity)
        name = "" if name in ("-", "--") else name
        labels = [name] if name else entry.cells
        if label := _cash_label(entry, labels):
            if entry.fault and counted:
                raise entry.fault
            notes.append(f"{label} ({entry.line}) was taken for cash.")
            others.append(_position(entry, label, "cash"))
        elif _is_total(entry, labels, lots, since_total):
            others += [_position(entry, name, "other")] if name else []
            since_total = len(lots)
        elif not counted and (_is_remark(entry, name) or words.CREDIT.fullmatch(name)):
            if abs(entry.value) > 0:
                what = next(filter(None, [name, *entry.names, *entry.cells]))
                notes.append(f"{what} ({entry.line}) has no quantity, and was left out.")
            others += [_position(entry, name, "other")] if name else []
        elif entry.fault:
            raise entry.fault
        elif not counted:
            raise InputError(
                f"The quantity of {name} on {entry.line} is {entry['quantity']!r}, which is not a "
                "number. Correct it, or name the decimal mark with --decimal."
            )
        elif is_date(entry["closed"]) or entry["status"].casefold() == "closed":
            notes.append(f"{name} ({entry.line}) has been closed, and was left out.")
        elif any(words.DERIVATIVE.fullmatch(c) for c in entry.cells if c not in entry.names):
            notes.append(f"{name} ({entry.line}) is a derivative, not shares, and was left out.")
        elif not name and entry.names and not (lots and entry.names[0] in lots[-1].names):
            notes.append(f"{entry.names[0]} ({entry.line}) has no symbol, and was left out.")
            others.append(_position(entry, entry.names[0], "other"))
        elif not name or words.LOT.fullmatch(name) or (not name.isdigit() and is_date(name)):
            unnamed.append(entry)  # perhaps the lots of the row above
        else:
            _check_detail(lots, unnamed)
            lots.append(entry)
            unnamed = []
    _check_detail(lots, unnamed)
    return lots, others


def _check_detail(lots: list[Entry], unnamed: list[Entry]) -> None:
    """Rows without a symbol pass if they only break down the holding above, or add all up."""
    if not unnamed or (lots and adds_up(lots[-1], unnamed)):
        return
    if len(unnamed) > 1 or not adds_up(unnamed[0], lots):
        raise InputError(
            f"There is a quantity but no symbol on {unnamed[0].line}. Add it or remove it."
        )


def _cash_label(entry: Entry, labels: list[str]) -> str:
    # USD is also a fund's ticker, but a fund has a price.
    if entry.symbol in words.CURRENCIES and not abs(entry.price - 1) > 0:
        return entry.symbol
    priced = math.isfinite(entry.quantity) and abs(entry.price - 1) > 0
    cash = [label for label in labels if words.CASH.fullmatch(label)]
    # LOAN is a ticker too, and Margin an account's type or a title.
    amount_alone = math.isfinite(entry.value) and math.isnan(entry.quantity)
    if amount_alone or (" " in entry.symbol and math.isfinite(entry.quantity)):
        cash += filter(DEBT.fullmatch, labels)
    return cash[0] if cash and not priced else ""


def _is_total(entry: Entry, labels: list[str], lots: list[Entry], since_total: int) -> bool:
    if any(map(words.TOTAL.fullmatch, labels)):
        return True
    if not any(map(words.TOTAL_OR_FUND.fullmatch, labels)):
        return False
    sums = (parts for parts in (lots, lots[since_total:]) if len(parts) > 1)
    return math.isnan(entry.quantity) or any(adds_up(entry, parts) for parts in sums)


def _is_remark(entry: Entry, name: str) -> bool:
    """Whether a row without a quantity is a title or a footnote, rather than a broken holding."""
    if not re.search(r"\w", name):
        return True
    alone = sum(map(bool, entry.cells)) == 1
    if " " in name:
        return alone or entry.fault is not None
    # No ticker is written as a word, or is as long as an account's number.
    return alone and (name.casefold() in words.TITLES or bool(_TITLE.fullmatch(name)))


def _position(entry: Entry, symbol: str, kind: str) -> Position:
    def known(number: float) -> Any:
        return number if math.isfinite(number) else None

    price, value = entry.price, entry.value
    if kind == "cash" and math.isnan(value):
        if not is_missing(entry["value"]):
            raise InputError(f"The cash on {entry.line}, {entry['value']!r}, is not a number.")
        value = entry.quantity
    in_label = [word for word in re.findall(r"\w+", symbol) if word in words.CURRENCIES]
    currency = in_label[0] if kind == "cash" and in_label else entry.currency
    if currency in MINOR_UNITS:
        currency, per_unit = MINOR_UNITS[currency]
        price /= per_unit
    # The value is in the cash's currency and unit, where the price may be in pence or yen.
    if abs(value) >= 1 and abs(entry.quantity) > 0:
        price = abs(value / entry.quantity)
    return Position(
        symbol, kind, known(entry.quantity), known(price), known(value), currency, entry.names
    )
