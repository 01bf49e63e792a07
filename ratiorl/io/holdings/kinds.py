"""Telling what each row of a statement's positions is: a holding, cash, a total or a title."""

import math
import re

from ratiorl.account.statement import DEBT, is_cash_entry
from ratiorl.errors import InputError
from ratiorl.io.holdings import words
from ratiorl.io.holdings.lots import adds_up
from ratiorl.io.holdings.sections import Entry
from ratiorl.io.tables.date_text import is_date
from ratiorl.io.tables.number_text import is_missing
from ratiorl.io.tables.roles import IGNORE
from ratiorl.market.names import AssetNames

_TITLE = re.compile(r"[A-Z][a-z]{4,}\S*|\S+:|[A-Z]{0,2}[\d-]{7,}")


def sorted_out(entries: list[Entry], known: AssetNames, notes: list[str]) -> list[Entry]:
    """Gives each row its kind, and returns the lots."""
    lots: list[Entry] = []
    unnamed: list[Entry] = []
    since_total = 0
    for entry in entries:
        name, counted = entry.symbol, math.isfinite(entry.quantity)
        name = "" if name in ("-", "--") else name
        asset = known.exactly(name, entry.names) if counted else None
        if is_cash_entry(name):  # as in holdings that were read, and then saved
            asset = name
        claimed = entry.role == "holding" or (asset is not None and not entry.role)
        labels = [name] if name else entry.cells
        entry.kind = "left out"
        if entry.role == IGNORE:
            continue
        if entry.role == "cash" or (not (claimed or entry.role) and _is_cash(entry, name, labels)):
            if entry.fault and counted:
                raise entry.fault
            entry.kind, entry.texts["symbol"] = "cash", _cash_label(entry, labels) or entry.label
        elif entry.role == "total" or (not claimed and _is_total(entry, labels, lots, since_total)):
            entry.kind, since_total = "total", len(lots)
            if words.NO_BALANCE.search(entry.label) or not (entry["value"] or _is_pair(entry)):
                entry.value = math.nan
        elif not counted and (is_missing(entry["quantity"]) or _is_remark(entry, name)):
            entry.kind = _without_quantity(entry, name, notes)
        elif entry.fault:
            raise entry.fault
        elif not counted:
            raise _no_quantity(entry)
        elif is_date(entry["closed"]) or entry["status"].casefold() == "closed":
            notes.append(f"{name} ({entry.line}) has been closed, and was left out.")
        elif _is_derivative(entry):
            notes.append(f"{name} ({entry.line}) is a derivative, not shares, and was left out.")
        elif not (name or claimed) and entry.names and not _continues(entry, lots):
            if _at_par(entry):
                entry.kind, entry.value = "unknown", entry.worth
            else:
                notes.append(f"{entry.label} ({entry.line}) has no symbol, and was left out.")
        elif (not name and (not claimed or _continues(entry, lots))) or _names_a_lot(name):
            entry.kind = "repeat"
            unnamed.append(entry)  # perhaps the lots of the row above
        else:
            _check_detail(lots, unnamed)
            entry.kind, entry.texts["symbol"] = "holding", asset or name or entry.label
            lots.append(entry)
            unnamed = []
    _check_detail(lots, unnamed)
    return lots


def _is_derivative(entry: Entry) -> bool:
    labels = (cell for cell in entry.cells if cell not in entry.names)
    return bool(re.search("[1-9]", entry["strike"])) or any(map(words.DERIVATIVE.fullmatch, labels))


def _continues(entry: Entry, lots: list[Entry]) -> bool:
    return bool(lots and entry.names and lots[-1].cells[lots[-1].section.places["symbol"]]) and (
        entry.names[0] in lots[-1].names
    )


def _names_a_lot(name: str) -> bool:
    return bool(words.LOT.fullmatch(name)) or (not name.isdigit() and is_date(name))


def _is_pair(entry: Entry) -> bool:
    """Whether a row is a label with an amount just after it."""
    return all(entry.cells[:2]) and not any(entry.cells[2:])


def _no_quantity(entry: Entry) -> InputError:
    return entry.fault or InputError(
        f"The quantity of {entry.label} on {entry.line} is {entry['quantity']!r}, which is not a "
        "number. Correct it, or remove the row."
    )


def _without_quantity(entry: Entry, name: str, notes: list[str]) -> str:
    """The kind of a row that counts no shares."""
    if words.CREDIT.fullmatch(entry.label):
        notes.append(f"{entry.label} ({entry.line}) has no quantity, and was left out.")
        return "left out"
    if words.CASH_IN_WORDS.search(entry.label):
        return "unknown"
    if words.NO_BALANCE.search(entry.label) and not entry["value"] and not name.isupper():
        return "title"
    if abs(entry.value) > 0 and not abs(entry.price - 1) > 0:
        return "unknown"
    if (_is_remark(entry, name) and not abs(entry.value) > 0) or (entry.value == 0 and " " in name):
        return "title"
    raise _no_quantity(entry)


def _check_detail(lots: list[Entry], unnamed: list[Entry]) -> None:
    """Rows without a symbol pass if they only break down the holding above, or add all up."""
    if not unnamed or (lots and adds_up(lots[-1], unnamed)):
        return
    if len(unnamed) > 1 or not adds_up(unnamed[0], lots):
        raise InputError(
            f"There is a quantity but no symbol on {unnamed[0].line}. Add it or remove it."
        )


def _is_cash(entry: Entry, name: str, labels: list[str]) -> bool:
    deposit = not name and _at_par(entry) and any(map(words.DEPOSIT.search, entry.names))
    return bool(deposit or _cash_label(entry, labels))


def _at_par(entry: Entry) -> bool:
    """Whether a row is worth its own quantity, as cash is."""
    unpriced = math.isnan(entry.price) and entry.value == entry.quantity
    return math.isfinite(entry.quantity) and (entry.price == 1 or unpriced)


def _cash_label(entry: Entry, labels: list[str]) -> str:
    # USD is also a fund's ticker, but a fund has a price.
    if entry.symbol in words.CURRENCIES and not abs(entry.price - 1) > 0:
        return entry.symbol
    priced = math.isfinite(entry.quantity) and abs(entry.price - 1) > 0
    if entry.symbol.isupper() and entry.quantity > 1 and math.isnan(entry.price):
        priced = abs(entry.value / entry.quantity - 1) > 0.5 and not entry["currency"]
    cash = [label for label in labels if words.CASH.fullmatch(label)]
    # LOAN is a ticker too, and Margin an account's type or a title.
    amount_alone = math.isfinite(entry.value) and math.isnan(entry.quantity)
    if amount_alone or (" " in entry.symbol and math.isfinite(entry.quantity)):
        cash += filter(DEBT.fullmatch, labels)
    return cash[0] if cash and not priced else ""


def _is_total(entry: Entry, labels: list[str], lots: list[Entry], since_total: int) -> bool:
    bare = entry.symbol.casefold() == "total"  # A company has that name too.
    if not bare and any(map(words.TOTAL.fullmatch, labels)):
        return True
    if not any(map(words.TOTAL_OR_FUND.fullmatch, labels)):
        return False
    if bare and math.isfinite(entry.value) and not entry.price > 0:
        return True
    sums = (parts for parts in (lots, lots[since_total:]) if len(parts) > 1 or bare)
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
