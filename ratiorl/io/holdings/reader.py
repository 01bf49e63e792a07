"""Reading what an account holds, from a broker's export."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from ratiorl.account.statement import Position, as_holdings, is_cash_entry
from ratiorl.checks import check_choice
from ratiorl.errors import InputError, counted, listed
from ratiorl.io.files import log_notes
from ratiorl.io.holdings import words
from ratiorl.io.holdings.balances import balances
from ratiorl.io.holdings.kinds import sorted_out
from ratiorl.io.holdings.lots import (
    ROW_KINDS,
    grouped,
    latest_snapshot,
    not_positions,
    without_repeats,
)
from ratiorl.io.holdings.sections import Entry, Section, find_sections, is_amount
from ratiorl.io.holdings.totals import is_sum_of_others, unmatched_total
from ratiorl.io.reading import Reading
from ratiorl.io.tables import headings
from ratiorl.io.tables.number_text import is_missing
from ratiorl.io.tables.opening import open_table
from ratiorl.io.tables.roles import IGNORE, REST, Roles
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import Table
from ratiorl.market.currencies import (
    MINOR_UNITS,
)
from ratiorl.market.names import AssetNames
from ratiorl.market.prices import MAX_ASSETS

MAX_CELLS = 50 * MAX_ASSETS

_MOST_UNKNOWN = 20  # rows that are each tried as a total


def read_holdings(
    path: str | os.PathLike[str],
    *,
    assets: Iterable[str] | None = None,
    roles: Any = None,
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
    cash is an entry too, such as "(cash)" or "(cash EUR)". What is left out is logged. Money that
    is not understood, or a total that the rows do not add up to, is refused.

    path: A CSV file, workbook or Parquet file.
    assets: The assets that will be traded. A row that gives one's full name or ISIN is then listed
        under that asset, and so is one that looks like cash or a total. `rr.orders` finds them
        without this, but not once the holdings have been saved or added.
    roles: What columns and rows mean, where the error asks: {"Held": "quantity", "Sweep": "cash"}.
        {"*": "ignore"} leaves out any money that is not understood.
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
    spelling = {"decimal": decimal, "date_order": date_order, "encoding": encoding, "roles": roles}
    holdings, notes = read_holdings_with_notes(
        path, symbol_column, quantity_column, sheet, rows, assets=assets, **spelling
    )
    log_notes(notes)
    return holdings


def read_holdings_with_notes(
    path: str | os.PathLike[str],
    symbol_column: str | None,
    quantity_column: str | None,
    sheet: str | None,
    rows: str | None,
    *,
    assets: Iterable[str] | None = None,
    cash_given: bool = False,
    **options: Any,
) -> tuple[pd.Series, list[str]]:
    """`options` are those of `Reading` that hold for every file of a run."""
    check_choice("--holdings-rows", rows, ROW_KINDS, optional=True)
    reading = Reading.of(options)
    # The command's spelling options may be meant for the prices, which come from another vendor.
    spelling = Spelling(reading.date_order, reading.decimal, binding=False)
    said = Roles(reading.roles, "holdings", ignore_rest=cash_given)
    named = {"symbol": symbol_column, "quantity": quantity_column}
    with open_table(Path(path), sheet, reading.encoding, "--holdings-sheet") as table:
        if table.rows * table.width > MAX_CELLS:
            raise InputError(f"It is past the limit of {MAX_CELLS:,} cells for holdings.")
        chosen = {kind: str(name) for kind, name in named.items() if name}
        sections, asides = find_sections(table, chosen, said)
        sections = _of_positions(table, sections)
        known = AssetNames(() if assets is None else tuple(map(str, assets)))
        entries, whole = _entries(table, sections, spelling, rows, known)
        entries = _with_balances(table, entries, asides, spelling)
        _settle_unknown(table, entries, said, known)
        _check_sides(table, entries)
        _check_multipliers(table, entries)
        if whole:
            _check_totals(table, entries)
        _check_other_sheets(table, entries, said)
        said.check_used()
        positions = _positions(entries)
    holdings, name = as_holdings(positions), Path(path).name
    return holdings, [*table.notes_on(name), f"{name} gave {_summary(holdings)}."]


def _summary(holdings: pd.Series) -> str:
    cash = [f"{x:,.2f} {label}" for label, x in holdings.items() if is_cash_entry(str(label))]
    held = [x for label, x in holdings.items() if x and not is_cash_entry(str(label))]
    shorts = f", {sum(x < 0 for x in held):,} of them short," if min(held, default=0) < 0 else ""
    return f"{counted(len(held), 'holding')}{shorts} and {listed(cash) or 'no cash'}"


def _of_positions(table: Table, sections: list[Section]) -> list[Section]:
    signs = [section.sign_of_trades() for section in sections]
    if all(signs):
        raise not_positions(signs[0])
    # Alone, a table with trade dates may list open lots. Beside the positions it adds nothing.
    dated = ["tradedate" in map(headings.key, section.header) for section in sections]
    if not all(sign or has_dates for sign, has_dates in zip(signs, dated, strict=True)):
        for i, has_dates in enumerate(dated):
            if has_dates and not signs[i]:
                signs[i] = "trade dates"
    table.notes += [
        f"the table on {table.line(section.top)} lists trades or payments, and was left out."
        for section, sign in zip(sections, signs, strict=True)
        if sign
    ]
    return [section for section, sign in zip(sections, signs, strict=True) if not sign]


def _entries(
    table: Table, sections: list[Section], spelling: Spelling, rows: str | None, known: AssetNames
) -> tuple[list[Entry], bool]:
    """The rows, each with its kind; and whether they are all the rows, or only a last snapshot."""
    # A header that is repeated, for each page or account, goes on with the same table.
    tables: dict[tuple[str, ...], list[Entry]] = {}
    for section in sections:
        header = tuple(filter(None, section.header))
        tables.setdefault(header, []).extend(section.entries(table, spelling))
    found: list[Entry] = []
    for entries in tables.values():
        entries = latest_snapshot(entries, rows, spelling.date_order, table.notes)
        lots = sorted_out(entries, known, table.notes)
        kept = _not_yet_read(without_repeats(lots, rows), found)
        cash = {(entry.label, entry.worth) for entry in found if entry.kind == "cash"}
        for entry in set(lots) - set(kept):
            entry.kind = "repeat"
        for entry in entries:
            if (entry.label, entry.worth) in cash and not entry.role:
                # Beside other holdings, the same sum may be another account's.
                entry.kind = "unknown" if kept and len(kept) == len(lots) else "repeat"
        found += entries
    return found, len(found) == sum(map(len, tables.values()))


def _not_yet_read(lots: list[Entry], earlier: list[Entry]) -> list[Entry]:
    """A later table under other headings may go over the same holdings again."""
    known: dict[str, float] = defaultdict(float)
    for entry in earlier:
        if entry.kind == "holding":
            known[entry.symbol.casefold()] += entry.quantity
    for again in grouped(lots, lambda lot: lot.symbol.casefold()):
        before, now = known[again[0].symbol.casefold()], sum(lot.quantity for lot in again)
        if before and not math.isclose(before, now, rel_tol=1e-6):
            raise InputError(
                f"One table gives {before:g} {again[0].symbol}, and another {now:g} on "
                f"{again[0].line}. Keep only the table of the positions held now."
            )
    return [lot for lot in lots if not known[lot.symbol.casefold()]]


def _with_balances(
    table: Table, entries: list[Entry], asides: list[Section], spelling: Spelling
) -> list[Entry]:
    """The rows of the positions, and the amounts that stand apart, in the file's order."""
    inside = [entry for entry in entries if entry.kind == "cash" and math.isfinite(entry.worth)]
    apart = [x for aside in asides for x in balances(table, aside, spelling, bool(inside))]
    for entry in entries if apart else ():
        if entry.kind == "cash" and sum(map(bool, entry.cells)) == 1:
            entry.kind = "title"  # over the table of cash
    named = any(entry.role == "cash" for entry in apart)
    cash = [entry for entry in apart if entry.kind == "cash"]
    again = abs(sum(x.worth for x in inside) - sum(x.worth for x in cash)) < 0.01
    for entry in apart:
        if entry.role == "cash" and math.isnan(entry.value):
            raise InputError(
                f"There are several amounts on {entry.line}. Give the cash with --cash."
            )
        if entry.role == "holding":
            raise InputError(f"{entry.line} is under no header of holdings. Name its columns.")
        if not entry.role and named and entry.kind != "total":
            entry.kind = "left out"
        elif entry.kind == "cash" and inside and not entry.role:
            entry.kind = "title" if again else "unknown"
    entries = sorted([*entries, *apart], key=lambda entry: entry.row)
    table.notes += [
        f"{x.symbol} ({x.line}) was taken for cash." for x in entries if x.kind == "cash"
    ]
    return entries


def _settle_unknown(table: Table, entries: list[Entry], said: Roles, known: AssetNames) -> None:
    """Money with no quantity is a total, if it adds others up. Otherwise only the user knows."""
    unknown: list[Entry] = []
    for i, entry in enumerate(entries):
        if entry.kind == "unknown" or (entry.kind == "title" and entry.section.places):
            names = entry.names if entry.section.places else entry.cells
            if known.place(entry.symbol) is not None or known.exactly("", names):
                raise InputError(
                    f"{entry.label} has no quantity on {entry.line}. Add it under a heading "
                    "Quantity, or remove the row."
                )
        if entry.kind == "cash" and math.isnan(entry.worth) and not said.ignore_rest:
            _check_no_amount(table, entry)
        if entry.kind != "unknown":
            continue
        ticker = entry.symbol.isupper() and " " not in entry.symbol
        cash = entry.section.places and words.CASH.fullmatch(entry.symbol)
        may_be_total = not (ticker or cash) and math.isnan(entry.quantity)
        if may_be_total and len(unknown) < _MOST_UNKNOWN and is_sum_of_others(entries, i):
            entry.kind = "total"
        elif said.ignore_rest:
            entry.kind = "left out"
            lacks = "symbol" if math.isfinite(entry.quantity) else "quantity"
            table.notes.append(f"{entry.label} ({entry.line}) has no {lacks}, and was left out.")
        else:
            unknown.append(entry)
    if not unknown:
        return
    section = unknown[0].section
    taken = {entry.label for entry in entries if entry.kind == "cash"}
    names = [x.label if x.section.places and x.label not in taken else x.line for x in unknown]
    remedies = {
        "If it is not cash": dict.fromkeys(names, IGNORE) if len(names) < 4 else {REST: IGNORE}
    }
    rest = {REST: IGNORE} if names[1:] else {}
    for name, entry in zip(names, unknown, strict=True):
        if math.isfinite(entry.value) and len(remedies) < 5:
            remedies[f"If {entry.label} is the cash"] = {name: "cash"} | rest
    raise section.unclear(
        table,
        f"The money in {listed((f'{x.label} ({x.line})' for x in unknown), 4)} is not a holding, "
        "and may be cash. Give the account's whole cash with --cash, or name the row as below.",
        remedies,
        [entry for entry in unknown if entry.section is section],
    )


def _check_no_amount(table: Table, cash: Entry) -> None:
    """A row of cash with several numbers, and none under a heading of values, is not empty."""
    section = cash.section
    free = [i for i in range(len(cash.cells)) if i not in section.places.values()]
    amounts = [i for i in free if is_amount(cash.cells[i]) and re.search("[1-9]", cash.cells[i])]
    if amounts and "value" not in section.places:
        names = map(section.name, amounts[-3:])
        raise section.unclear(
            table,
            f"It is not clear which number on {cash.line} is the cash. Give that with --cash.",
            {f"If it is under {name}": {name: "value"} for name in names},
            [cash],
        )


def _check_sides(table: Table, entries: list[Entry]) -> None:
    """Some brokers give a short's quantity no sign, and show it by a title or by its value."""
    held = [entry for entry in entries if entry.kind == "holding"]
    signed = any(entry.quantity < 0 and not entry.side for entry in held)
    unsaid = [entry for entry in held if entry.quantity > 0 and not entry.side]
    titled = [x for x in unsaid if x.row in x.section.short_titles and not signed]
    if doubtful := titled or [entry for entry in unsaid if entry.value < 0]:
        section = doubtful[0].section
        names = [x.section.short_titles[x.row] if titled else x.line for x in doubtful]
        why = f"under the title {names[0]}" if titled else "with a value below zero"
        raise section.unclear(
            table,
            f"{listed(x.symbol for x in doubtful)} may be short: the quantity has no sign, {why}.",
            {f"If {side}": dict.fromkeys(names, side) for side in ("short", "long")},
            [entry for entry in doubtful if entry.section is section],
        )


def _check_multipliers(table: Table, entries: list[Entry]) -> None:
    """An option or a bond may be listed under its share's symbol. Its price is off by 100 times."""

    def is_worth(lot: Entry, *multiples: float) -> bool:
        worth = abs(lot.quantity * lot.price)
        return worth > 0 and any(
            math.isclose(abs(lot.value), x * worth, rel_tol=0.01) for x in multiples
        )

    held = [entry for entry in entries if entry.kind == "holding"]
    shares = {lot.symbol for lot in held if is_worth(lot, 1)}
    if odd := [x for x in held if x.symbol in shares and is_worth(x, 100, 0.01) and not x.role]:
        lines = [entry.line for entry in odd]
        raise odd[0].section.unclear(
            table,
            f"{odd[0].symbol} on {lines[0]} is valued like an option or a bond, not a share.",
            {
                "If it is no share": dict.fromkeys(lines, IGNORE),
                "If it is": dict.fromkeys(lines, "holding"),
            },
            [entry for entry in odd if entry.section is odd[0].section],
        )


def _check_totals(table: Table, entries: list[Entry]) -> None:
    if found := unmatched_total(entries):
        total, added = found
        section = next(entry.section for entry in entries if entry.section.places)
        raise section.unclear(
            table,
            f"{total.label} ({total.line}) is {total.value:,.2f}, but the rows add up to "
            f"{added:,.2f}. A holding or some cash may be missing, or listed twice.",
            {"If that total is of something else": {total.line: IGNORE}},
            [total],
        )


def _check_other_sheets(table: Table, entries: list[Entry], said: Roles) -> None:
    sheets = list(filter(words.MENTIONS_CASH.search, table.other_sheets))
    if sheets and not said.ignore_rest and all(entry.kind != "cash" for entry in entries):
        raise InputError(
            f"The sheet {sheets[0]} may have the account's cash. Give the cash with --cash or, in "
            f'Python, read this sheet with roles="{REST}={IGNORE}" and give rr.orders cash=.'
        )


def _positions(entries: list[Entry]) -> list[Position]:
    symbols = [entry.symbol for entry in entries if entry.kind == "holding"]
    usual = dict(zip(symbols, headings.usual_spellings(symbols), strict=True))
    positions = []
    for entry in entries:
        if entry.kind in ("holding", "cash"):
            symbol = usual[entry.symbol] if entry.kind == "holding" else entry.symbol
            positions.append(_position(entry, symbol, entry.kind))
        # A closed lot or an option has an asset's symbol, and is still no holding of it.
        elif entry.kind == "left out" and entry.symbol.strip("-") and abs(entry.quantity) >= 0:
            continue
        elif entry.kind != "repeat" and entry.section.places and not entry.role:
            positions.append(_position(entry, entry.label, "other"))
    return positions


def _position(entry: Entry, symbol: str, kind: str) -> Position:
    def known(number: float) -> Any:
        return number if math.isfinite(number) else None

    price, value = entry.price, entry.value
    if kind == "cash" and math.isnan(value):
        if not is_missing(entry["value"]):
            raise InputError(
                f"The cash on {entry.line}, {entry['value']!r}, is not a number. Correct it."
            )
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
