"""Cutting a broker's statement into its tables, and reading the rows of those of positions."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError, listed
from ratiorl.io.csv_out import unescape
from ratiorl.io.holdings import words
from ratiorl.io.tables import headings
from ratiorl.io.tables.currencies import code_of
from ratiorl.io.tables.date_text import is_date
from ratiorl.io.tables.number_text import currency_marks, is_missing, is_number, parse_numbers
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import Table, uneven_row

_key = lru_cache(maxsize=4096)(headings.key)
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\u200e\u200f\ufeff]")
_DATE_MARK = re.compile(r"[-/ ]|\..*\.|^(19|20)\d{6}$")  # A price may pass for a date's number.
_DATE_IN_TITLE = re.compile(r"\b\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b")


@dataclass
class Entry:
    """One row. Its numbers are NaN, and its texts empty, where the table has no such column."""

    line: str
    cells: list[str]
    texts: dict[str, str]  # by kind of column
    names: list[str]
    quantity: float
    price: float
    value: float
    currency: str
    fault: InputError | None

    def __getitem__(self, kind: str) -> str:
        return self.texts.get(kind, "")

    @property
    def symbol(self) -> str:
        return unescape(_UNSEEN.sub("", self["symbol"]))


@dataclass
class Section:
    """A header, the place of each kind of column in it, and the rows below, by their number."""

    top: int
    header: list[str]
    places: dict[str, int]
    title_date: str
    rows: dict[int, list[str]] = field(default_factory=dict)

    @property
    def tag(self) -> str:
        """Interactive Brokers starts each row with its table's name."""
        return self.header[0] if self.header[1] == "Header" else ""

    def sign_of_trades(self) -> str:
        """What shows that this table lists trades or payments, if anything does."""
        if self.tag:
            return "" if "position" in self.tag.casefold() else f"the title {self.tag}"
        if telling := [name for name in self.header if _key(name) in words.TRADE_HEADINGS]:
            return f"the column {telling[0]}"
        symbols = [cells[self.places["symbol"]] for cells in self.rows.values()]
        repeats = len(set(symbols)) < len(symbols)
        for place, name in enumerate(self.header):
            if place == self.places["symbol"] or words.OPINION_HEADING.search(_key(name)):
                continue
            cells = {row[place] for row in self.rows.values()}
            action = place == self.places.get("action")
            trade = words.TRADE.match if action else words.TRADE.fullmatch
            # In a list of positions, Dividend may be a style, or begin a fund's name.
            paid = action or repeats or ("date" in self.places and _key(name) == "type")
            payment = words.DIVIDEND if _key(name) in words.NAMES else words.PAYMENT
            signs = [c for c in cells if trade(c) or (paid and payment.fullmatch(c))]
            if _key(name) in ("side", "direction") or action:
                signs += ["B"] if "B" in cells else []
            if signs:
                return f"{min(signs)} in the column {name or place + 1}"
        return ""

    def _dating_column(self) -> dict[str, int]:
        """A column under any other heading that gives one symbol several dates."""
        if self.places.keys() & {"as_of", "date", "acquired"}:
            return {}
        rows = [cells for cells in self.rows.values() if cells[self.places["symbol"]]]
        for place in sorted(set(range(len(self.header))) - set(self.places.values())):
            texts = {cells[place] for cells in rows}
            dates = {text for text in texts if _DATE_MARK.search(text) and is_date(text)}
            pairs = {(x[self.places["symbol"]], x[place]) for x in rows if x[place] in dates}
            if len(pairs) > len(dict(pairs)):
                bought = words.PURCHASE_HEADING.search(_key(self.header[place]))
                return {"acquired" if bought else "date": place}
        return {}

    def entries(self, table: Table, spelling: Spelling) -> Iterator[Entry]:
        def column(kind: str) -> pa.ChunkedArray:
            place = self.places.get(kind)
            cells = [None if place is None else row[place] or None for row in self.rows.values()]
            return pa.chunked_array([cells], pa.string())

        decimal = spelling.decimal_mark(table, [column("quantity")], self.top + 1, counts=True)
        numbers = [parse_numbers(column(k), decimal)[0] for k in ("quantity", "price", "value")]
        signs = pc.coalesce(*(currency_marks(column(kind)) for kind in ("price", "value")))
        marks = pc.coalesce(column("currency"), signs, "").to_pylist()
        currencies = ["" if is_missing(mark.strip()) else code_of(mark.strip()) for mark in marks]
        width = max(i for i, name in enumerate(self.header) if name) + 1
        places = self.places | self._dating_column()
        naming = [i for i, name in enumerate(self.header) if _key(name) in words.NAMES]
        rows = zip(self.rows.items(), np.transpose(numbers), currencies, strict=True)
        for (row, cells), found, currency in rows:
            length = len(table.uneven.get(row, range(table.width)))
            uneven = length < width or any(cells[width:])
            texts = {"as_of": self.title_date} | {k: cells[i] for k, i in places.items()}
            quantity, price, value = found.tolist()
            if math.isnan(value) and math.isnan(quantity):
                value = _lone_number(cells[self.places["symbol"] + 1 :], decimal)
            yield Entry(
                table.line(row),
                cells[: max(length, 1)],
                texts,
                [cells[i] for i in naming if not is_missing(cells[i])],
                -abs(quantity) if texts.get("side", "").casefold() in words.SHORT else quantity,
                price,
                value,
                currency,
                uneven_row(table.line(row), length, width) if uneven else None,
            )


def _lone_number(cells: list[str], decimal: str) -> float:
    """Brokers put the amount of a cash row under any heading."""
    numbers = [cell for cell in cells if is_number(cell) and "%" not in cell]
    if len(numbers) != 1:
        return math.nan
    return float(parse_numbers(pa.chunked_array([numbers]), decimal)[0][0])


def find_sections(table: Table, chosen: dict[str, str]) -> list[Section]:
    """Each table that has a symbol and a quantity. `chosen` gives the user's headings, by kind."""
    sections: list[Section] = []
    title_date = ""
    for row, cells in enumerate(_grid(table)):
        if not any(cells):
            continue
        if places := _places(cells, chosen):
            sections.append(Section(row, cells, places, title_date))
            title_date = ""
        elif sum(map(bool, cells)) <= 2 and (date := _date_in_title(cells)):
            title_date = date
        elif sections and sections[-1].tag in ("", cells[0]):
            last = sections[-1]
            last.rows[row] = cells + [""] * (len(last.header) - len(cells))
    if not sections:
        widest = max(table.head, key=lambda cells: sum(map(bool, cells)))
        symbol, quantity = chosen.get("symbol", "Symbol"), chosen.get("quantity", "Quantity")
        raise InputError(
            f"No header was found. Holdings need a column {symbol} and a column {quantity}; here "
            f"are {listed(filter(None, widest), 12)}. Name the two with --symbol-column and "
            "--quantity-column, or another sheet with --holdings-sheet."
        )
    # One date above one table says nothing of which rows count, and may be spelt either way.
    if len({section.title_date for section in sections} - {""}) < 2:
        for section in sections:
            section.title_date = ""
    return sections


def _date_in_title(cells: list[str]) -> str:
    text = " ".join(cells)
    found = _DATE_IN_TITLE.search(text)
    return found[0] if found and not any(map(is_number, cells[1:])) else ""


def _grid(table: Table) -> Iterator[list[str]]:
    yield table.head[0]
    columns = table.columns(range(table.width), 1)
    texts = [column.cast(pa.string()).fill_null("").to_pylist() for column in columns]
    for row, cells in enumerate(zip(*texts, strict=True), start=1):
        yield [cell.strip() for cell in table.uneven.get(row, cells)]


def _places(cells: list[str], chosen: dict[str, str]) -> dict[str, int]:
    """The place of each kind of column, if this row is a header."""
    keys = [_key(cell) for cell in cells]
    places: dict[str, int] = {}
    for kind, name in chosen.items():
        if name not in cells and _key(name) not in keys:
            return {}
        places[kind] = cells.index(name) if name in cells else keys.index(_key(name))
    for kind, known in words.HEADINGS.items():
        free = (keys.index(word) for word in known if word in keys)
        place = next((i for i in free if i not in places.values()), None)
        if kind not in places and place is not None:
            places[kind] = place
        if kind in ("symbol", "quantity") and kind not in places:
            return {}
    return places
