"""Cutting a broker's statement into its tables, and reading the rows of those of positions."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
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
from ratiorl.io.tables.roles import IGNORE, Roles
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import Table, uneven_row

_key = lru_cache(maxsize=4096)(headings.key)
_HEADINGS = {word for known in words.HEADINGS.values() for word in known}
_COUNTS = ("quantity", "qty", "shares", "units", "position")
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\u200e\u200f\ufeff]")
_DATE_MARK = re.compile(r"[-/ ]|\..*\.|^(19|20)\d{6}$")  # A price may pass for a date's number.
_DATE_IN_TITLE = re.compile(r"\b\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b")


@dataclass(eq=False)
class Entry:
    """One row. Its numbers are NaN, and its texts empty, where the table has no such column."""

    section: "Section"
    row: int
    line: str
    cells: list[str]
    texts: dict[str, str]  # by kind of column
    names: list[str]
    quantity: float
    price: float
    value: float
    currency: str
    fault: InputError | None
    role: str  # what the user has said that it is
    side: str = ""  # long or short, if the user or a column says which
    # What it was found to be: holding, cash, total, title, repeat, left out or unknown.
    kind: str = ""

    def __getitem__(self, kind: str) -> str:
        return self.texts.get(kind, "")

    @property
    def symbol(self) -> str:
        return unescape(_UNSEEN.sub("", self["symbol"]))

    @property
    def label(self) -> str:
        """What to call the row."""
        texts = (cell for cell in self.cells if not is_missing(cell) and not is_number(cell))
        names = [self.symbol, *sorted(self.names, key=len, reverse=True), *texts]
        return next((name for name in names if not is_missing(name)), self.line)

    @property
    def worth(self) -> float:
        if math.isfinite(self.value):
            return self.value
        return self.quantity * (1 if self.kind == "cash" else self.price)


@dataclass
class Section:
    """A header, the place of each kind of column in it, and the rows below, by their number.

    With no places it is an aside: details above the positions, or a table of something else.
    """

    top: int
    header: list[str]
    places: dict[str, int]
    said: Roles
    title_date: str = ""
    title: str = ""
    is_below: bool = False  # an aside that comes after some positions
    is_tagged: bool = False  # an aside among tables whose rows each start with their table's name
    rows: dict[int, list[str]] = field(default_factory=dict)
    short_titles: dict[int, str] = field(default_factory=dict)  # of the rows that are under one

    def name(self, place: int) -> str:
        return self.header[place] or f"column {place + 1}"

    def unclear(
        self,
        table: Table,
        problem: str,
        remedies: Mapping[str, Mapping[str, str]],
        entries: Sequence[Entry] = (),
        column: int | None = None,
    ) -> InputError:
        """`entries` and `column` are what is in doubt."""
        roles = {i: {"symbol": "asset"}.get(kind, kind) for kind, i in self.places.items()}
        shown = {row: (table.line(row), cells) for row, cells in list(self.rows.items())[:3]}
        shown |= {entry.row: (f"{entry.line} ?", entry.cells) for entry in entries[:5]}
        rows = [shown[row] for row in sorted(shown)]
        width = max([len(self.header), *(len(cells) for _, cells in rows)])
        header = self.header + [""] * (width - len(self.header))
        if not self.places:
            roles = {i: "-" for i in range(width) if any(x[i : i + 1] > [""] for _, x in rows)}
        roles |= {} if column is None else {column: "?"}
        return self.said.unclear(problem, header, roles, rows, remedies)

    @property
    def tag(self) -> str:
        """Interactive Brokers starts each row with its table's name."""
        return self.header[0] if self.header[1:2] == ["Header"] else ""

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
            if self.said.of_columns(self.header).get(place) == IGNORE:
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

    def _check_columns(self, table: Table) -> None:
        """Stop at a column that may mark short or pledged positions, or those no longer held."""
        given = self.said.of_columns(self.header)
        rows = [x for x in self.rows.values() if is_number(x[self.places["quantity"]])]
        signed = any(re.search("[-(−]", cells[self.places["quantity"]]) for cells in rows)
        kinds = {place: kind for kind, place in self.places.items()}
        for place, heading in enumerate(self.header):
            kind, name = kinds.get(place), self.name(place)
            labels = [x for x in dict.fromkeys(cells[place] for cells in rows) if not is_missing(x)]
            if given.get(place) == IGNORE:
                continue
            amounts = filter(is_number, [*labels, *self.header[place + 1 : place + 2]])
            cash = words.CASH.fullmatch(heading) and any(re.search("[1-9]", x) for x in amounts)
            if cash and not (kind or self.said.ignore_rest):
                problem = f"The column {name} may be the account's cash. Give that with --cash."
                raise self.unclear(table, problem, {"If it is not": {name: IGNORE}}, column=place)
            unknown = [x for x in labels if not is_number(x) and not self.said.of_label(x)]
            remedies = {"If it changes nothing": {name: IGNORE}}
            if kind == "side":
                unknown = [
                    x for x in unknown if x.casefold() not in {*words.SIDES, *words.ACCOUNT_TYPES}
                ]
                remedies |= {
                    f"If they are {x}": dict.fromkeys(unknown, x) for x in ("short", "long")
                }
            elif kind == "status":
                unknown = [x for x in unknown if x.casefold() not in words.STATUSES]
                remedies["If those rows are not held"] = dict.fromkeys(unknown, IGNORE)
            elif not kind and "pledge" in _key(heading):
                unknown = [x for x in labels if re.search("[1-9]", x)]
                remedies = {
                    "Pledged shares are still held: add them to the quantity. If it has them": {
                        name: IGNORE
                    }
                }
            elif kind or signed or re.search("term|period|gain", _key(heading)):
                continue
            elif "short" in _key(heading) and any(x in _key(heading) for x in _COUNTS):
                unknown = [x for x in labels if re.search("[1-9]", x)]
                remedies = {
                    "Write shorts as negative quantities. If it changes nothing": {name: IGNORE}
                }
            else:
                unknown = [x for x in unknown if x.casefold() == "short"]
                remedies["If it marks short positions"] = {name: "side"}
            if unknown:
                problem = f"In the column {name}, it is not clear what {listed(unknown, 4)} means."
                raise self.unclear(table, problem, remedies, column=place)

    def _find_values(self, decimal: str) -> None:
        """Under any heading, the values are the quantities times the prices."""
        if "value" in self.places or "price" not in self.places:
            return
        worth = self._numbers(self.places["quantity"], decimal)
        worth = worth * self._numbers(self.places["price"], decimal)
        given = self.said.of_columns(self.header)
        for place in sorted(set(range(len(self.header))) - {*self.places.values(), *given}):
            fits = np.isclose(self._numbers(place, decimal), worth, rtol=1e-4, atol=0.01)
            if 2 * fits.sum() >= np.isfinite(worth).sum() > 0:
                self.places["value"] = place
                return

    def _realign(self, table: Table, decimal: str) -> None:
        """A row that lacks its description is moved along, if its own numbers then multiply out."""
        if not self.places.keys() >= {"price", "value"}:
            return
        places = [self.places[kind] for kind in ("quantity", "price", "value")]
        names = [i for i in range(min(places)) if _key(self.header[i]) in words.NAMES]
        for row, cells in self.rows.items():
            if names[1:] and is_number(cells[names[-1]]) and not cells[-1]:
                moved = [*cells[: names[-1]], "", *cells[names[-1] : -1]]
                texts = pa.chunked_array([[moved[i] for i in places]])
                quantity, price, value = parse_numbers(texts, decimal)[0]
                if math.isclose(quantity * price, value, abs_tol=0.01):
                    self.rows[row] = moved
                    table.uneven.pop(row, None)
                    table.notes.append(f"{table.line(row)} lacks a cell, and was moved along.")

    def _cells(self, place: int | None) -> pa.ChunkedArray:
        cells = [None if place is None else row[place] or None for row in self.rows.values()]
        return pa.chunked_array([cells], pa.string())

    def _numbers(self, place: int | None, decimal: str) -> np.ndarray:
        return parse_numbers(self._cells(place), decimal)[0]

    def entries(self, table: Table, spelling: Spelling) -> Iterator[Entry]:
        def column(kind: str) -> pa.ChunkedArray:
            return self._cells(self.places.get(kind))

        self._check_columns(table)
        headings.check_unscaled(self.header[self.places["quantity"]])
        decimal = spelling.decimal_mark(table, [column("quantity")], self.top + 1, counts=True)
        self._find_values(decimal)
        self._realign(table, decimal)
        numbers = [
            self._numbers(self.places.get(k), decimal) for k in ("quantity", "price", "value")
        ]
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
            role = self.said.of_row(row, filter(None, cells))
            title = self.said.of_label(self.short_titles.get(row, ""))
            sides = map(words.SIDES.get, [role, texts.get("side", "").casefold(), title])
            side = next(filter(None, sides), "")
            yield Entry(
                self,
                row,
                table.line(row),
                cells[: max(length, 1)],
                texts,
                [cells[i] for i in naming if not is_missing(cells[i])],
                -abs(quantity) if side == "short" else quantity,
                price,
                value,
                currency,
                uneven_row(table.line(row), length, width) if uneven else None,
                "" if role in ("long", "short") else role,
                side,
            )


def is_amount(cell: str) -> bool:
    return is_number(cell) and "%" not in cell


def _lone_number(cells: list[str], decimal: str) -> float:
    """Brokers put the amount of a cash row under any heading."""
    numbers = list(set(filter(is_amount, cells)))
    if len(numbers) != 1:
        return math.nan
    return float(parse_numbers(pa.chunked_array([numbers]), decimal)[0][0])


def find_sections(
    table: Table, chosen: dict[str, str], said: Roles
) -> tuple[list[Section], list[Section]]:
    """Each table that has a symbol and a quantity, and the asides.

    `chosen` gives the user's headings, by kind.
    """
    grid = list(_grid(table))
    parts = [Section(0, [], {}, said)]
    numbered = _kinds(said.of_columns([""] * table.width))
    by_number = numbered.keys() >= {"symbol", "quantity"}
    if by_number and is_number(grid[0][numbered["quantity"]]):
        parts = [Section(-1, [f"column {i + 1}" for i in range(table.width)], numbered, said)]
    title_date = title = short_title = ""
    for row, cells in enumerate(grid):
        if not any(cells):
            continue
        last, below = parts[-1], any(part.places for part in parts)
        filled = list(filter(None, cells))
        if len(filled) == 1 and words.SHORT_TITLE.match(filled[0]):
            short_title = filled[0]
        elif len(filled) == 1 and words.LONG_TITLE.search(filled[0]):
            short_title = ""
        # Columns that are named by number would make a header of any row.
        places = {} if numbered and below and cells != last.header else _places(cells, chosen, said)
        if places:
            parts.append(Section(row, cells, places, said, title_date))
            title_date = ""
        elif len(filled) <= 2 and (date := _date_in_title(cells)):
            title_date = date
            if words.CASH_IN_WORDS.search(" ".join(filled)):
                parts.insert(-1, Section(row, [], {}, said, rows={row: cells}))
        elif cells[1:2] == ["Header"] or (last.places and last.tag not in ("", cells[0])):
            parts.append(Section(row, cells, {}, said, is_tagged=True))
        elif len(filled) == 1 and is_number(filled[0]) and words.CASH.fullmatch(title):
            parts.append(Section(row - 1, [title] * len(cells), {}, said, rows={row: cells}))
        elif not last.tag and _starts_a_table(grid, row, last):
            parts.append(Section(row, cells, {}, said, title=title, is_below=below))
        else:
            last.rows[row] = cells + [""] * (len(last.header) - len(cells))
            last.short_titles |= {row: short_title} if short_title else {}
            last.title = filled[0] if len(filled) == 1 and not last.places else last.title
        title = filled[0] if len(filled) == 1 else ""
    if not (sections := [part for part in parts if part.places]):
        raise _no_header(table, grid, chosen, said)
    # One date above one table says nothing of which rows count, and may be spelt either way.
    if len({section.title_date for section in sections} - {""}) < 2:
        for section in sections:
            section.title_date = ""
    return sections, [part for part in parts if part.rows and not part.places]


def _starts_a_table(grid: list[list[str]], row: int, last: Section) -> bool:
    """Whether a row of words over numbers is the header of something other than positions."""
    filled = list(filter(None, grid[row]))
    below = next(filter(any, grid[row + 1 : row + 3]), [])
    if len(filled) < 2 or any(map(is_number, filled)) or any(map(is_missing, filled)):
        return False
    places = [i for i, cell in enumerate(below) if is_number(cell)]
    if not places or not all(grid[row][i : i + 1] > [""] for i in places):
        return False
    known = (_key(cell) in _HEADINGS or words.CASH.fullmatch(cell) for cell in filled[1:])
    return not last.places or sum(map(bool, grid[row - 1])) < 2 or any(known)


def _no_header(
    table: Table, grid: list[list[str]], chosen: dict[str, str], said: Roles
) -> InputError:
    widths = [sum(map(bool, cells)) for cells in grid[:100]]
    top = widths.index(max(widths))
    # A header may leave a column or two unnamed.
    above = [i for i in range(top) if widths[i] >= max(widths[top] - 2, 3)]
    if above and any(map(is_number, grid[top])) and not any(map(is_number, grid[above[0]])):
        top = above[0]
    headless = any(map(is_number, grid[top]))
    header = [f"column {i + 1}" if headless else cell for i, cell in enumerate(grid[top])]
    body = {row: grid[row] for row in range(top + (not headless), len(grid)) if any(grid[row])}
    section = Section(top, header, {}, said, rows=body)
    numbered = [x for x in list(body.values())[:20] if any(map(is_number, x))]
    first = max(numbered, key=lambda cells: sum(map(bool, cells)), default=[])[: len(header)]
    texts = [i for i, cell in enumerate(first) if cell and not is_number(cell)]
    texts.sort(key=lambda i: _key(header[i]) not in words.HEADINGS["symbol"])
    numbers = [i for i, cell in enumerate(first) if is_amount(cell) and header[i]]
    numbers = [i for i in numbers if "short" not in _key(header[i])]
    numbers = [i for i in numbers if _key(header[i]) in words.HEADINGS["quantity"]] or numbers
    remedies = {
        f"If {section.name(i)} counts the shares": {
            section.name(texts[0]): "asset",
            section.name(i): "quantity",
        }
        for i in (numbers[:3] if texts else [])
    }
    symbol, quantity = chosen.get("symbol", "Symbol"), chosen.get("quantity", "Quantity")
    sheets = " --holdings-sheet (sheet=) names another sheet." if table.other_sheets else ""
    return section.unclear(
        table,
        f"Holdings need a column {symbol} and a column {quantity}; here are "
        f"{listed(filter(None, grid[top]), 12)}. Name the two as below, or with --symbol-column "
        f"and --quantity-column.{sheets}",
        remedies,
    )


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


def _kinds(roles: dict[int, str]) -> dict[str, int]:
    return {{"asset": "symbol"}.get(role, role): i for i, role in roles.items() if role != IGNORE}


def _places(cells: list[str], chosen: dict[str, str], said: Roles) -> dict[str, int]:
    """The place of each kind of column, if this row is a header."""
    given = said.of_columns(cells)
    keys = ["" if given.get(i) == IGNORE else _key(cell) for i, cell in enumerate(cells)]
    places = _kinds(given)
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
    return places if cells[places["quantity"]] and not is_number(cells[places["quantity"]]) else {}
