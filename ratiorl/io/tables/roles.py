"""What each column and row of a list is for: members, flows and holdings are all read this way.

A role comes from the user, or from a plain heading. Whatever has none, and could change the
meaning, stops the run with the table as it was understood and the roles that would settle it.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError, listed, quoted
from ratiorl.io.tables.date_text import is_date, is_spelt_date
from ratiorl.io.tables.headings import key
from ratiorl.io.tables.number_text import is_missing, is_number
from ratiorl.io.tables.table import Table, uneven_row

IGNORE = "ignore"
REST = "*"  # whatever is not understood

# By kind of file, which is also the name of its reader: the roles of columns, and those of rows.
ROLES = {
    "members": ("asset start end through date member", "keep"),
    "flows": ("date amount in out type", "in out keep"),
    "holdings": (
        "asset quantity price value currency account date acquired side",
        "holding cash total long short",
    ),
    "table": ("date asset data", ""),
}
_WORDS = {kind: {*" ".join(roles).split(), IGNORE} for kind, roles in ROLES.items()}
_PAIR = re.compile(r"\s*(.+?)\s*=\s*(\w+)\s*(?:,|$)")
_SCOPED = re.compile(rf"(?:({'|'.join(ROLES)}):\s*)?(.*)", re.DOTALL)  # flows:Date is for one file
_PLACE = re.compile(r"(line|row|column) \d+")  # which any file has
_SAMPLE = 200
_ROWS_SHOWN, _COLUMNS_SHOWN, _CELL_SHOWN = 8, 8, 24


def as_roles(given: Any) -> dict[str, str]:
    """Roles by name, from a dict or from words such as "opt-in=start,opt-out=end"."""
    if isinstance(given, Mapping):
        pairs = [(str(name), str(role)) for name, role in given.items()]
    else:
        pairs = []
        for text in given if isinstance(given, list | tuple) else [given] if given else []:
            if not isinstance(text, str) or _PAIR.sub("", text).strip():
                raise InputError(
                    f"roles (--roles) are pairs such as Joined=start,Left=end, not {quoted(text)}."
                )
            pairs += _PAIR.findall(text)
    known = set.union(*_WORDS.values())
    for name, role in pairs:
        if role.lower() not in known:
            raise InputError(
                f"roles (--roles) gives {name} the role {role}. Write the heading or label first, "
                f"and then one of: {', '.join(sorted(known))}."
            )
    roles = {name: role.lower() for name, role in pairs}
    if twice := [name for name, role in pairs if roles[name] != role.lower()]:
        raise InputError(
            f"roles (--roles) gives {twice[0]} two roles. If they are for two files, put each "
            f"file's kind in front, as in members:{twice[0]} and flows:{twice[0]}."
        )
    return roles


class Roles:
    """What the user has said of one kind of file. A run's roles may be meant for its others."""

    def __init__(self, given: Any, kind: str, ignore_rest: bool = False) -> None:
        self.kind, self._all = kind, as_roles(given)
        self._given: dict[str, str] = {}
        for name, role in self._all.items():
            scope, bare = _SCOPED.findall(name)[0]
            if role in _WORDS[kind] and (scope == kind or not (scope or bare in self._given)):
                self._given[bare] = role
        self._by_key = {_whole_key(name): name for name in self._given if _whole_key(name)}
        self._of_columns, self._of_rows = ({*each.split(), IGNORE} for each in ROLES[kind])
        self._used = {REST}
        self.ignore_rest = ignore_rest or self._given.get(REST) == IGNORE

    def __bool__(self) -> bool:
        return bool(self._given)

    def of_columns(self, header: Sequence[str]) -> dict[int, str]:
        """By place. A column is named by its heading, or as "column 2"."""
        found = (
            self._first([name, f"column {i + 1}"], self._of_columns)
            for i, name in enumerate(header)
        )
        return {i: role for i, role in enumerate(found) if role}

    def is_heading(self, cell: str) -> bool:
        return bool(self._first([cell], self._of_columns - self._of_rows))

    def of_row(self, row: int, labels: Iterable[str]) -> str:
        """A row is named as "line 7" or "row 7", or by any text in it."""
        if not self._given:
            return ""
        return self._first([f"line {row + 1}", f"row {row + 1}", *labels], self._of_rows)

    def of_label(self, label: str) -> str:
        return self._first([label], self._of_rows)

    def lines(self, role: str) -> list[int]:
        """The rows that were given this role by their numbers."""
        names = (name for name, given in self._given.items() if given == role)
        found = (re.fullmatch(r"(?:line|row)(\d+)", key(name)) for name in names)
        return [int(each[1]) - 1 for each in found if each]

    def check_used(self) -> None:
        """A misspelt name must not pass, unless its role could be for another file."""
        elsewhere = set.union(*(words for kind, words in _WORDS.items() if kind != self.kind))
        for name, role in self._given.items():
            if name not in self._used and role not in elsewhere:
                raise InputError(
                    f"roles (--roles) has {name}={role}, but no heading or row is {name}."
                )

    def _first(self, names: Iterable[str], roles: set[str]) -> str:
        for name in names if self._given else ():
            # A number is matched as it is written: without its marks, 1.5 would be 15.
            keys = () if is_number(name) else (_whole_key(name), key(name))
            loose = next(filter(None, map(self._by_key.get, keys)), None)
            found = name if name in self._given else loose
            if found and found != REST and self._given[found] in roles:
                self._used.add(found)
                return self._given[found]
        return ""

    def _written(self, roles: Mapping[str, str]) -> str:
        """The whole option: these roles, after those of the user's that they do not replace."""
        replaced = set(map(_whole_key, roles)) - {""}
        whole = {}
        for name, role in self._all.items():
            scope, bare = _SCOPED.findall(name)[0]
            if scope not in ("", self.kind) or _whole_key(bare) not in replaced:
                whole[name] = role
        for name, role in roles.items():
            whole[f"{self.kind}:{name}" if _PLACE.fullmatch(name) else name] = role
        # A shell would expand or end the quotes at these. Names match without their punctuation.
        names = (re.sub(r'["$`\\!\n=]', "", name) for name in whole)
        return ",".join(map("{}={}".format, names, whole.values()))

    def unclear(
        self,
        problem: str,
        header: Sequence[str],
        roles: Mapping[int, str],
        rows: Sequence[tuple[str, Sequence[str]]],
        remedies: Mapping[str, Mapping[str, str]],
    ) -> InputError:
        """The error for what is not understood.

        `rows` are captions and cells. `remedies` are the roles to give, by the case that they fit.
        """
        filled = [i for i in range(len(header)) if header[i] or i in roles]
        places = sorted(sorted(filled, key=lambda i: i not in roles)[:_COLUMNS_SHOWN])
        lines = [["", *(header[i] for i in places)], ["role", *(roles.get(i, "-") for i in places)]]
        for caption, cells in rows[:_ROWS_SHOWN]:
            lines.append([caption, *(cells[i] if i < len(cells) else "" for i in places)])
        lines = [[_short(cell) for cell in line] for line in lines]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        shown = ("  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        advice = [f'{case}: --roles "{self._written(each)}"' for case, each in remedies.items()]
        of_columns, of_rows = (", ".join(each.split()) for each in ROLES[self.kind])
        advice.append(
            f"--roles (roles= in rr.read_{self.kind}) takes NAME=ROLE. A column may be "
            f"{of_columns}; a row, named by its label or line, {of_rows}; and either, {IGNORE}."
        )
        return InputError("\n".join([f"{problem} It was understood as:", "", *shown, "", *advice]))


def _whole_key(name: str) -> str:
    """With what is in brackets: Amount names Amount (EUR), but Amount (USD) does not."""
    return key(re.sub(r"[()\[\]]", " ", name))


def _short(cell: str) -> str:
    cell = " ".join(cell.split())
    return cell if len(cell) <= _CELL_SHOWN else f"{cell[: _CELL_SHOWN - 1]}…"


@dataclass
class Listing:
    """A table with one header, whose columns get their roles one by one."""

    table: Table
    said: Roles
    header: list[str]
    start: int  # the first row below the header
    roles: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, said: Roles, headings: Mapping[str, Sequence[str]]) -> "Listing":
        """With the roles that the user gave. `headings` are each role's, the likeliest first."""
        known = {word for words in headings.values() for word in words}

        def likeness(row: int) -> tuple[int, int, int]:
            cells = list(filter(None, table.head[row]))
            named = sum(key(cell) in known or said.is_heading(cell) for cell in cells)
            return named, len(cells), -row

        # Details above a table may hold a date, but they are narrower than the table.
        dated = [i for i, row in enumerate(table.head) if any(map(_is_day, row))]
        widest = max((sum(map(bool, table.head[i])) for i in dated), default=0)
        last = max(dated, default=len(table.head))
        plain = (i for i in range(last) if i not in dated and _could_be_header(table.head[i]))
        top = max(plain, key=likeness, default=None)
        if top is not None and (likeness(top)[0] or 2 * likeness(top)[1] >= max(widest, 3)):
            listing = cls(table, said, list(table.head[top]), top + 1)
        else:
            listing = cls(table, said, [""] * len(table.head[0]), min(dated, default=0))
        listing.roles = said.of_columns(listing.header)
        return listing

    def name(self, column: int) -> str:
        heading = self.header[column]
        alone = heading and self.header.count(heading) == 1
        return heading if alone else f"column {column + 1}"

    def names(self, columns: Iterable[int]) -> str:
        return listed(map(self.name, columns))

    def line(self, row: int) -> str:
        return self.table.line(self.start + row)

    def having(self, *roles: str) -> list[int]:
        return sorted(i for i, role in self.roles.items() if role in roles)

    def place(self, role: str) -> int | None:
        """The one column with this role, if any has it."""
        if len(found := self.having(role)) > 1:
            raise self.unclear(
                f"More than one column is the {role}: {self.names(found)}.",
                {"To keep the first": {self.name(i): IGNORE for i in found[1:]}},
            )
        return found[0] if found else None

    def by_heading(self, role: str, words: Sequence[str], several: bool = False) -> None:
        """Give the role to the free column with the likeliest heading, unless one has it."""
        keys = {i: key(name) for i, name in enumerate(self.header) if i not in self.roles}
        found = [i for word in words for i, name in keys.items() if name == word]
        if several or not self.having(role):
            self.roles |= {i: role for i in found if several or keys[i] == keys[found[0]]}

    @cached_property
    def columns(self) -> list[pa.ChunkedArray]:
        """Every column as trimmed text, with "" for an empty cell."""
        cells = self.table.columns(range(len(self.header)), self.start)
        width = max((i + 1 for i, name in enumerate(self.header) if name), default=self.table.width)
        for row, uneven in self.table.uneven.items():
            if row >= self.start and any(x.strip() for x in uneven[max(width, self.table.width) :]):
                raise uneven_row(self.table.line(row), len(uneven), width)
        return [pc.utf8_trim(x.cast(pa.string()).fill_null(""), ' "\t\xa0\0') for x in cells]

    def row(self, row: int) -> list[str]:
        return [cells[row].as_py() for cells in self.columns]

    def labels(self, column: int, rows: Any = None) -> list[str]:
        """The first of the different things that a column holds, in these rows or in all."""
        cells = self.columns[column] if rows is None else self.columns[column].take(rows)
        found = pc.unique(cells)[:_SAMPLE].to_pylist()
        return [cell for cell in found if not is_missing(cell) and cell != self.header[column]]

    def kind(self, column: int, rows: Any = None) -> str:
        return kind_of(self.labels(column, rows))

    def free(self, kind: str, rows: Any = None) -> list[int]:
        """The columns with no role that hold "dates", "numbers" or "text"."""
        free = (i for i in range(len(self.header)) if i not in self.roles)
        return [i for i in free if self.kind(i, rows) == kind]

    def unclear(
        self,
        problem: str,
        remedies: Mapping[str, Mapping[str, str]],
        columns: Iterable[int] = (),
        rows: Sequence[int] = (),
    ) -> InputError:
        """`columns` and `rows` are those in doubt."""
        first = [row for row in range(min(len(self.columns[0]), 20)) if any(self.row(row))][:3]
        shown = [
            (self.line(row) + (" ?" if row in rows else ""), self.row(row))
            for row in sorted({*first, *rows[:4]})
        ]
        roles = self.roles | dict.fromkeys(columns, "?")
        header = [self.name(i) if x or i in roles else "" for i, x in enumerate(self.header)]
        return self.said.unclear(problem, header, roles, shown, remedies)


def _could_be_header(cells: list[str]) -> bool:
    # pandas heads a Series that has no name with an empty cell and a 0.
    return sum(map(bool, cells)) > 1 or list(filter(None, cells)) == cells[1:2] != [""]


def _is_day(cell: str) -> bool:
    """Whether a cell is a date that could hardly be an amount or a code."""
    compact = re.fullmatch(r"(19|20)\d{6}", cell)
    return is_date(cell) if compact else is_spelt_date(cell)


def kind_of(labels: list[str]) -> str:
    """What most of these cells are."""
    if not labels:
        return "empty"
    if 2 * sum(map(_is_day, labels)) >= len(labels):
        return "dates"
    return "numbers" if 2 * sum(map(is_number, labels)) >= len(labels) else "text"
