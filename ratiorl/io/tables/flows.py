"""Reading deposits and withdrawals: by their signs, their columns, or a label on each row."""

import math
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError, listed
from ratiorl.io.reading import Reading
from ratiorl.io.tables import headings
from ratiorl.io.tables.currencies import code_of
from ratiorl.io.tables.headings import key
from ratiorl.io.tables.number_text import currency_marks, is_missing, is_number, parse_numbers
from ratiorl.io.tables.roles import IGNORE, Listing, Roles
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import Table
from ratiorl.market.currencies import could_be_one

_HEADINGS = {
    "date": headings.DATE[len(headings.YEAR) :] + headings.YEAR,
    "in": headings.PAID_IN,
    "out": headings.TAKEN_OUT,
    "amount": headings.AMOUNT,
    "type": headings.KIND,
}
_DIRECTIONS = dict.fromkeys(headings.PAID_IN, "in") | dict.fromkeys(headings.TAKEN_OUT, "out")
_SIGNS = {"in": 1, "out": -1}
_QUALIFIED = re.compile(r"[(\[](?!(in )?\D{1,3}[)\]])")  # Amount (withdrawn), but not Amount (EUR)
_TRADE = re.compile(r"\b(?i:buy|bought|sell|sold|purchase|sale)\b")
_INCOME = re.compile(r"(?i:dividend|reinvest)")
# Money that stays in the account: "Bought 5 AAPL" or "Dividend KO", but not "sell the house".
_INSIDE = re.compile(rf"{_TRADE.pattern}.*(\b[A-Z]{{2,5}}\b|@)|{_INCOME.pattern}")
_PLAINLY_OUT = frozenset(headings.TAKEN_OUT) - {"out"}  # OUT is a ticker


def holds_flows(table: Table) -> bool:
    """Whether a narrow table speaks of withdrawals, in a heading or a label."""
    cells = (cell for row in table.head for cell in row)
    return table.width <= 8 and any(key(x).removeprefix("cash") in _PLAINLY_OUT for x in cells)


def read_amounts(table: Table, reading: Reading) -> pd.Series:
    """A signed amount for each row, by date. A date may have several."""
    said = Roles(reading.roles, "flows")
    listing = Listing.of(table, said, _HEADINGS)
    if reading.date_column:
        place = headings.find_column(listing.header, reading.date_column, "date_column")
        listing.roles[place] = "date"
    cells = [list(row) for row in zip(*(x.to_pylist() for x in listing.columns), strict=True)]
    row_roles = [said.of_row(listing.start + i, row) for i, row in enumerate(cells)]
    rows = [
        i
        for i, row in enumerate(cells)
        if row_roles[i] != IGNORE and row != listing.header and any(map(_has_digit, row))
    ]
    if not rows:
        raise InputError("It has no rows. Give a date and an amount on each.")
    spelling = Spelling(reading.date_order, reading.decimal, reading.timezone, binding=False)
    days = spelling.times(table, _dates(listing, rows)).astype("M8[D]")
    dated = [i for i in rows if not np.isnat(days[i])]
    if not dated:
        raise listing.unclear("No row has a date, such as 2024-12-31.", {})
    places = _find_amounts(listing, dated)
    money = [listing.columns[i] for i in places]
    decimal = spelling.decimal_mark(table, money, listing.start, counts=True)
    numbers = np.column_stack([_numbers(listing, i, decimal, dated) for i in places])
    _check_undated(listing, numbers, dated, [i for i in rows if np.isnat(days[i])])
    _check_currencies(listing, places, dated)
    _check_repeats(listing, cells, dated)

    signed = bool((numbers < 0).any()) or not listing.having("amount")
    if not signed and not _type_column(listing, dated):
        titled = _by_titles(listing, cells, dated[-1])
        row_roles = [own if own in _SIGNS else titled[i] for i, own in enumerate(row_roles)]
    labelled = _directions(listing, dated, row_roles, signed, np.nansum(numbers[dated], axis=1))
    flows = pd.concat(
        pd.Series(_signed(listing, place, column, labelled, dated), days[dated].astype("M8[us]"))
        for place, column in zip(places, numbers.T, strict=True)
    )
    if len(empty := np.flatnonzero(np.isnan(numbers[dated]).all(axis=1))) and len(places) == 1:
        line = listing.line(dated[empty[0]])
        raise InputError(f"There is no amount on {line}. Add it, or remove the row.")
    said.check_used()
    flows = flows.mask(flows == 0) if len(places) > 1 else flows
    return flows.dropna().sort_index(kind="stable").rename("amount").rename_axis("date")


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _dates(listing: Listing, rows: list[int]) -> pa.ChunkedArray:
    keys = list(map(key, listing.header))
    parts = [
        [i for i, name in enumerate(keys) if name in words]
        for words in (headings.YEAR, headings.MONTH, headings.DAY)
    ]
    if parts[0] and parts[1] and not (listing.having("date") or listing.free("dates", rows)):
        places = [found[0] for found in parts if found]
        listing.roles |= dict.fromkeys(places, "date")
        return pc.binary_join_element_wise(*(listing.columns[i] for i in places), "-")
    listing.by_heading("date", _HEADINGS["date"])
    if listing.place("date") is None:
        if len(found := listing.free("dates", rows)) != 1:
            remedies = {f"If it is {listing.name(i)}": {listing.name(i): "date"} for i in found[:3]}
            raise listing.unclear("It is not clear which column dates the flows.", remedies, found)
        listing.roles[found[0]] = "date"
    # A payment that was posted late is dated "02/18/2020 as of 02/15/2020".
    return pc.replace_substring_regex(listing.columns[listing.having("date")[0]], "^.+ as of ", "")


def _find_amounts(listing: Listing, rows: list[int]) -> list[int]:
    """The columns of money. Any other column of numbers might be money too."""
    for role in ("in", "out"):
        listing.by_heading(role, _HEADINGS[role], several=True)
    if not listing.having("in", "out"):
        listing.by_heading("amount", _HEADINGS["amount"])
    for i in set(listing.having("amount")) - set(listing.said.of_columns(listing.header)):
        # A column of values may be what the account was worth.
        if _QUALIFIED.search(listing.header[i]) or key(listing.header[i]) == "value":
            del listing.roles[i]
    if set(listing.having("amount")) - set(listing.said.of_columns(listing.header)):
        listing.place("amount")
    for i in listing.free("numbers", rows):
        heading, counts = key(listing.header[i]), listing.labels(i, rows)[0] in ("0", "1")
        if heading in headings.BALANCE or (heading in ["", *headings.ROW_NUMBER] and counts):
            listing.roles[i] = IGNORE
    doubtful = listing.free("numbers", rows)
    if len(doubtful) == 1 and not listing.having("amount", "in", "out"):
        # An unknown heading may mean withdrawals, unless something else gives the direction.
        signed = any(re.search(r"[-−(]", cell) for cell in listing.labels(doubtful[0], rows))
        if signed or listing.header[doubtful[0]] in ("", "0") or _type_column(listing, rows):
            listing.roles[doubtful.pop()] = "amount"
    if doubtful:
        name, rest = listing.name(doubtful[0]), {listing.name(i): IGNORE for i in doubtful[1:]}
        rest |= {listing.name(i): "amount" for i in listing.having("amount")}
        remedies = {
            f"If {name} is paid in": {name: "in"} | rest,
            f"If {name} is taken out": {name: "out"} | rest,
        }
        if any(re.search(r"[-−(]", cell) for cell in listing.labels(doubtful[0], rows)):
            remedies = {f"If {name} is signed": {name: "amount"} | rest}
        elif listing.free("text", rows) and not listing.having("amount", "in", "out"):
            remedies["If words on each row say which"] = {name: "amount"} | rest
        if listing.having("amount", "in", "out"):
            remedies[f"If {name} is no flow"] = {name: IGNORE} | rest
        raise listing.unclear(
            f"It is not clear what the numbers in {listing.names(doubtful)} are.",
            remedies,
            doubtful,
        )
    if not (places := listing.having("amount", "in", "out")):
        raise listing.unclear("It has dates, but no column of amounts.", {})
    return places


def _numbers(listing: Listing, place: int, decimal: str, dated: list[int]) -> np.ndarray:
    headings.check_unscaled(listing.header[place])
    numbers, words = parse_numbers(listing.columns[place], decimal)
    for row in sorted({*words.tolist(), *np.flatnonzero(np.isinf(numbers))} & set(dated)):
        raise InputError(
            f"{listing.name(place)} is {listing.row(row)[place]!r} on {listing.line(row)}, which "
            "is not an amount. Correct it, or remove the row."
        )
    return numbers


def _check_undated(
    listing: Listing, numbers: np.ndarray, dated: list[int], others: list[int]
) -> None:
    """A row with money and no date is a total, if the others add up to it."""
    amounts = listing.having("amount", "in", "out")
    for row in others:
        if not any(is_number(listing.row(row)[i]) for i in amounts):
            continue
        total = np.nan_to_num(numbers[row])
        adds_up = len(dated) > 1 and np.allclose(total, np.nansum(numbers[dated], axis=0), 0, 0.011)
        if adds_up and not _has_digit(listing.row(row)[listing.having("date")[0]]):
            continue
        raise listing.unclear(
            f"There is an amount on {listing.line(row)}, but no date like the others, and it is "
            "not their total. Correct its date.",
            {"If it is no flow": {listing.line(row): IGNORE}},
            rows=[row],
        )


def _check_currencies(listing: Listing, places: list[int], rows: list[int]) -> None:
    marks = [currency_marks(listing.columns[i].take(rows)).drop_null() for i in places]
    found = {code_of(mark) for cells in marks for mark in pc.unique(cells).to_pylist()}
    for i in listing.free("text", rows):
        if key(listing.header[i]) in headings.CURRENCY:
            listing.roles[i] = "currency"
            found.update(map(code_of, listing.labels(i, rows)))
    if not could_be_one(found):
        raise InputError(
            f"The amounts are in {listed(sorted(found))}. Convert them to the prices' currency."
        )


def _check_repeats(listing: Listing, cells: list[list[str]], rows: list[int]) -> None:
    first: dict[tuple[str, ...], int] = {}
    named = {row - listing.start for role in (*_SIGNS, "keep") for row in listing.said.lines(role)}
    repeats = [i for i in rows if first.setdefault(tuple(cells[i]), i) != i and i not in named]
    if repeats:
        raise listing.unclear(
            f"The row on {listing.line(repeats[0])} repeats another. Add them up, or drop one.",
            {
                "If it is a copy": dict.fromkeys(map(listing.line, repeats), IGNORE),
                "If it is another payment": dict.fromkeys(map(listing.line, repeats), "keep"),
            },
            rows=repeats,
        )


def _direction(listing: Listing, label: str) -> str:
    return listing.said.of_label(label) or _DIRECTIONS.get(key(label).removeprefix("cash"), "")


def _type_column(listing: Listing, rows: list[int]) -> list[int]:
    """The columns that label each row. One known label shows that the others mean something."""
    for i in listing.free("text", rows):
        known = any(_direction(listing, label) for label in listing.labels(i, rows))
        if known or key(listing.header[i]) in _HEADINGS["type"]:
            listing.roles[i] = "type"
    return listing.having("type")


def _by_titles(listing: Listing, cells: list[list[str]], last: int) -> list[str]:
    """For each row, the direction that a title above it gives, such as Withdrawals."""
    found, direction = [], ""
    for row, line in enumerate([*listing.table.head[: listing.start], *cells], -listing.start):
        if len(filled := list(filter(None, line))) == 1 and row < last:
            title = filled[0]
            direction = _direction(listing, title)
            if not direction and (row > 0 or "withdraw" in title.casefold()):
                raise listing.unclear(
                    f"It is not clear what the title {title} says of the amounts below it.",
                    {"If they are paid in": {title: "in"}, "If they are taken out": {title: "out"}},
                )
        found.append(direction)
    return found[listing.start :]


def _directions(
    listing: Listing, rows: list[int], said: list[str], signed: bool, amounts: np.ndarray
) -> np.ndarray:
    """For each of `rows`, 1 if it is labelled as paid in, -1 as taken out, or else 0."""
    typed = _type_column(listing, rows)
    signs, unknown = np.zeros(len(rows)), dict[str, int]()
    for k, row in enumerate(rows):
        labels = [listing.row(row)[i] for i in typed]
        found = {said[row]} & _SIGNS.keys() or {
            _direction(listing, x) for x in labels
        } & _SIGNS.keys()
        if len(found) == 1:
            signs[k] = _SIGNS[found.pop()]
        elif signed and not found and "keep" in map(listing.said.of_label, labels):
            continue
        elif found or (labels and not (signed and all(map(is_missing, labels)))):
            label = "" if found else next((x for x in labels if not is_missing(x)), "")
            unknown.setdefault(label or listing.line(row), row)
    if unknown:
        remedies = {
            "If they are paid in": dict.fromkeys(unknown, "in"),
            "If they are taken out": dict.fromkeys(unknown, "out"),
            "If they stay inside the account, as trades do": dict.fromkeys(unknown, IGNORE),
        }
        if signed:
            remedies.pop("If they are paid in"), remedies.pop("If they are taken out")
            # In an account's history, transfers go both ways under one label.
            others = [
                x
                for x in unknown
                if not (_TRADE.search(x) or _INCOME.search(x) or x.startswith(("line ", "row ")))
            ]
            for label in others[:4] if len(unknown) > 1 else ():
                only = dict.fromkeys(unknown, IGNORE) | {label: "keep"}
                remedies[f"If only {label} are flows, signed as written"] = only
        # The signs cannot be left to speak where a withdrawal has none.
        if signed and not (listing.having("amount") and (signs * amounts < 0).any()):
            remedies["If all are flows, signed as written"] = {
                listing.name(i): IGNORE for i in typed
            }
        raise listing.unclear(
            f"In the column {listing.names(typed)}, it is not clear what {listed(unknown)} means.",
            remedies,
            rows=list(unknown.values()),
        )
    _check_other_text(listing, rows, directed=signed or bool(signs.all()))
    _check_descriptions(listing, [row for row, sign in zip(rows, signs, strict=True) if not sign])
    return signs


def _check_other_text(listing: Listing, rows: list[int], directed: bool) -> None:
    """Words may give the direction, or say that a payment was cancelled."""
    for i in sorted(listing.free("text", rows), key=lambda i: len(listing.labels(i, rows))):
        labels = listing.labels(i, rows)
        constant = len(pc.unique(listing.columns[i].take(rows))) == 1
        if directed and (constant or headings.describes(listing.header[i])):
            continue
        if constant and key(listing.header[i]) == "account":
            continue
        remedies = {"If it changes nothing": {listing.name(i): IGNORE}}
        for label in labels[::-1] if directed < len(labels) <= 5 else ():
            if directed:
                remedies[f"If the rows {label} are no flows"] = {label: IGNORE}
            else:
                only = dict.fromkeys(labels, "in") | {label: "out"}
                remedies[f"If the rows {label} are taken out"] = only
        raise listing.unclear(
            f"It is not clear what the column {listing.name(i)} says of the amounts "
            f"({listed(labels, 4)}).",
            remedies,
            [i],
        )


def _check_descriptions(listing: Listing, rows: list[int]) -> None:
    """An account's history lists its trades and dividends too, signed as flows would be."""
    for i in listing.free("text", rows) if rows else ():
        cells = listing.columns[i].to_pylist()
        if inside := [row for row in rows if _INSIDE.search(cells[row])]:
            raise listing.unclear(
                f"{listed((cells[row] for row in inside), 4)} may be trades or income, and no "
                "money paid in or out.",
                {
                    "If they stay inside the account": dict.fromkeys(
                        map(listing.line, inside), IGNORE
                    ),
                    "If all are flows": {listing.name(i): IGNORE},
                },
                [i],
                inside,
            )


def _signed(
    listing: Listing, place: int, column: np.ndarray, labelled: np.ndarray, rows: list[int]
) -> np.ndarray:
    """Withdrawals may be written with or without a minus sign, but all in one way."""
    amounts, role = column[rows], listing.roles[place]
    signs = labelled if role == "amount" else np.full(len(rows), _SIGNS[role])
    lines = listing.said.lines("in") + listing.said.lines("out") if role == "amount" else []
    named = np.isin(listing.start + np.array(rows), lines)
    out = amounts[(signs < 0) & ~named]
    odd = (amounts < 0) & (signs > 0)
    if (out < 0).any() and (out > 0).any():
        odd |= (signs < 0) & (amounts * math.copysign(1, np.nansum(np.sign(out))) < 0)
    # As for XIRR, the signs may be the owner's: deposits below zero, and withdrawals above.
    owners = (signs * amounts < 0).all() and len(set(signs)) > 1
    if (odd := odd & ~named).any() and not owners:
        by_sign = {
            listing.line(rows[i]): "out" if amounts[i] < 0 else "in" for i in np.flatnonzero(odd)
        }
        row = rows[int(odd.argmax())]
        raise listing.unclear(
            f"The sign of {listing.name(place)} on {listing.line(row)} contradicts its heading or "
            "label. Correct it.",
            {
                "If the sign is right": by_sign
                if role == "amount"
                else {listing.name(place): "amount"}
            },
            rows=[row],
        )
    return np.where(signs, signs * np.abs(amounts), amounts)
