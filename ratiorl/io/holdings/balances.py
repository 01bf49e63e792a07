"""The amounts that stand outside a statement's positions: above them, or in tables of their own."""

import math
import re
from collections.abc import Iterator

import pyarrow as pa

from ratiorl.account.statement import DEBT
from ratiorl.io.holdings import words
from ratiorl.io.holdings.sections import Entry, Section
from ratiorl.io.tables.currencies import code_of
from ratiorl.io.tables.date_text import is_spelt_date
from ratiorl.io.tables.headings import key
from ratiorl.io.tables.number_text import currency_marks, is_number, parse_numbers
from ratiorl.io.tables.roles import IGNORE
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import Table

_MONEY = re.compile(r"[.,]\d\d\W*$|\d[,.]\d{3}|[$€£¥]|[A-Z]{3}")


def balances(table: Table, aside: Section, spelling: Spelling, has_cash: bool) -> Iterator[Entry]:
    """The rows that are cash, a total or unknown. `has_cash` is whether the positions have any."""
    dates = {cell for cells in aside.rows.values() for cell in cells if is_spelt_date(cell)}
    if len(dates) > 1 and any(aside.header):  # payments, or past balances
        speaks_of_cash = any(map(words.CASH.fullmatch, [aside.title, *aside.header]))
        if has_cash or not speaks_of_cash:
            table.notes.append(f"the dated table on {table.line(aside.top)} was left out.")
            return
    for row, cells in aside.rows.items():
        if (entry := _entry(table, aside, row, cells, spelling)) is None:
            continue
        text = " ".join([aside.title, *aside.header, *cells])
        mentions_cash = bool(words.MENTIONS_CASH.search(text))
        amount = any(_MONEY.search(cell) for cell in cells if is_number(cell))
        if entry.role:
            entry.kind = "left out" if entry.role == IGNORE else entry.role
        elif aside.is_tagged or len(dates) > 1:
            dated = aside.is_tagged and any(map(is_spelt_date, cells))
            if words.MENTIONS_CASH.search(entry.symbol) and not (has_cash or dated):
                entry.kind = "unknown"
        elif _is_cash(entry.symbol) and math.isfinite(entry.value):
            entry.kind = "cash"
        elif words.NO_BALANCE.search(entry.symbol) and not mentions_cash:
            continue
        elif words.TOTAL_OR_FUND.fullmatch(entry.symbol) and math.isfinite(entry.value):
            entry.kind = "total"
        elif aside.is_below or (not has_cash and (amount or mentions_cash)):
            entry.kind = "unknown"
        if entry.kind:
            yield entry


def _is_cash(label: str) -> bool:
    return bool(words.CASH.fullmatch(label) or DEBT.fullmatch(label)) or (label in words.CURRENCIES)


def _entry(
    table: Table, aside: Section, row: int, cells: list[str], spelling: Spelling
) -> Entry | None:
    """A row's label and its amount, which is NaN if it has several that differ."""
    header = aside.header + [""] * len(cells)
    places = [
        i
        for i, cell in enumerate(cells)
        if is_number(cell)
        and "%" not in cell
        and not is_spelt_date(cell)
        and key(header[i]) not in words.HEADINGS["account"]
    ]
    if label := next(filter(words.CASH_IN_WORDS.search, cells), ""):
        return _balance(table, aside, row, label, math.nan, "")
    if not places:
        return None
    headed = [i for i in places if words.CASH.fullmatch(header[i])]
    valued = [i for i in places if key(header[i]) in words.HEADINGS["value"]]
    places = headed or valued or places
    amounts = pa.chunked_array([[cells[i] for i in places]])
    found = set(parse_numbers(amounts, spelling.decimal_mark(table, [amounts], 0, True))[0]) - {0}
    if not found:
        return None
    texts = [cell for cell in cells if cell and not is_number(cell) and not is_spelt_date(cell)]
    texts = texts[aside.is_tagged :]
    telling = [*filter(_is_cash, texts), *filter(words.MENTIONS_CASH.search, texts)]
    label = telling[0] if telling else max(texts, key=len, default=header[places[0]])
    if cash := header[headed[0]] if headed else aside.title * _is_cash(aside.title):
        if words.TOTAL.fullmatch(label):
            label = "Total cash"
        elif headed or not texts:
            label = cash
    codes = [cell for cell in cells if cell in words.CURRENCIES]
    currency = codes[0] if codes else code_of(currency_marks(amounts)[0].as_py() or "")
    value = float(found.pop()) if len(found) == 1 else math.nan
    return _balance(table, aside, row, label, value, currency)


def _balance(
    table: Table, aside: Section, row: int, label: str, value: float, currency: str
) -> Entry:
    cells = aside.rows[row]
    return Entry(
        section=aside,
        row=row,
        line=table.line(row),
        cells=cells,
        texts={"symbol": label},
        names=[],
        quantity=math.nan,
        price=math.nan,
        value=value,
        currency=currency,
        fault=None,
        role=aside.said.of_row(row, [label, *filter(None, cells)]),
    )
