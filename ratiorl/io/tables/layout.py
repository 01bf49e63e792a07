"""Telling from a table's header where its names and numbers are.

Every layout comes down to the same thing: a column has an asset, a field (such as Close), or
both. Wide tables name assets only; long and one-asset tables, fields only; yfinance's name both.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import accumulate
from operator import itemgetter

from ratiorl.errors import InputError, listed
from ratiorl.io.csv_out import unescape
from ratiorl.io.reading import EVERY_COLUMN, Reading
from ratiorl.io.tables import headings
from ratiorl.io.tables.content import Content
from ratiorl.io.tables.date_text import is_date
from ratiorl.io.tables.header import Header, Rows
from ratiorl.io.tables.headings import key
from ratiorl.io.tables.number_text import is_flag, is_missing, is_number
from ratiorl.io.tables.table import NeedsColumnError

_CURRENCY = re.compile(r"(?<![a-z])(currency|ccy|crncy)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """A column to read."""

    index: int
    asset: str | None = None  # None where the headings name fields, not assets
    heading: str | None = None  # the field that was chosen; None in a wide table
    beside: dict[str, int] = field(default_factory=dict)  # the asset's other fields, by key


@dataclass(frozen=True)
class Layout:
    header: Header
    columns: list[Column]
    symbol: int | None = None  # the column of a long table that names the asset
    date_parts: tuple[int, ...] = ()  # the month and day, where the date column is a year


def find_layout(header: Header, reading: Reading, content: Content) -> Layout:
    column = None if reading.column == EVERY_COLUMN else reading.column
    ranked = [key(column)] if column else content.fields
    if stacked := _stacked_header(header, ranked):
        below = header.start + header.above[::-1].index(header.names)
        header = replace(header, names=header.above[-1], start=below)
        return Layout(header, _one_field_each(stacked, ranked, column))
    parts = _date_parts(header)
    named = _named_columns(header, parts)
    wide = Layout(header, _wide_columns(named, header.body), None, parts)
    symbol = find_symbol(header, reading.asset_column)
    if reading.column == EVERY_COLUMN and symbol is None:
        return wide
    return _by_field(wide, named, symbol, ranked, column, content.side) or wide


def find_symbol(header: Header, asset_column: str | None) -> int | None:
    """The column that names each row's asset, if the table is plainly a long one."""
    if asset_column:
        return headings.find_column(header.names, asset_column, "--asset-column")
    keys = {i: key(name) for i, name in enumerate(header.names) if name and i != header.date}
    if (symbol := _best(keys, headings.SYMBOL)) is not None:
        return symbol
    rows = [row for row in header.body if is_date(row[header.date])]
    dates = list(map(itemgetter(header.date, *_date_parts(header)), rows))
    texts = {i: name for i, name in keys.items() if holds_text(header.body, i)}
    if len(set(dates)) == len(rows):
        return _best(texts, headings.NAME[:1])
    # Otherwise, a column that tells apart the rows of one date. Codes may be numbers.
    labels = {i: name for i, name in keys.items() if name in headings.NAME} | texts
    splitting = {
        i: name
        for i, name in labels.items()
        if len({(date, row[i]) for date, row in zip(dates, rows, strict=True)}) > len(set(dates))
        and len({row[i] for row in rows}) <= len(rows) - (i not in texts)
    }
    symbol = _best(splitting, headings.NAME)
    return next(iter(splitting), None) if symbol is None else symbol


def ask_for_column(names: list[str], or_all: bool = False) -> InputError:
    """`or_all` is whether the table could be read with each column an asset."""
    problem = f"It is not clear which of {listed(names)} to read. Name it with"
    return NeedsColumnError(problem, "data", or_all=or_all)


def holds_text(body: Rows, column: int) -> bool:
    """Whether a column has words and no numbers. One broken price does not make it text."""
    if any(is_number(row[column]) for row in body):
        return False
    return not all(is_missing(row[column]) or is_flag(row[column]) for row in body)


def _date_parts(header: Header) -> tuple[int, ...]:
    if key(header.names[header.date]) not in headings.YEAR:
        return ()
    keys = dict(enumerate(map(key, header.names)))
    month, day = _best(keys, headings.MONTH), _best(keys, headings.DAY)
    return () if month is None else (month,) if day is None else (month, day)


def _named_columns(header: Header, date_parts: tuple[int, ...]) -> dict[int, str]:
    def numbers_rows(i: int) -> bool:
        return key(header.names[i]) in headings.ROW_NUMBER and header.body[0][i] in ("0", "1")

    return {
        i: name
        for i, name in enumerate(header.names)
        if name
        and i not in date_parts
        and (i > header.date or (i < header.date and not numbers_rows(i)))
    }


def _wide_columns(named: dict[int, str], body: Rows) -> list[Column]:
    """A column for each asset. A column of currencies describes the assets before it."""
    codes = [i for i, name in named.items() if _CURRENCY.search(name) and holds_text(body, i)]
    columns = []
    for i, name in named.items():
        own = next((code for code in codes if code > i), codes[0] if len(codes) == 1 else None)
        if i not in codes:
            columns.append(
                Column(i, unescape(name), None, {"currency": own} if own is not None else {})
            )
    if not columns:
        raise InputError("It has dates, but no column of numbers.")
    return columns


def _by_field(
    wide: Layout,
    named: dict[int, str],
    symbol: int | None,
    ranked: list[str],
    column: str | None,
    side: bool,
) -> Layout | None:
    """The layout if the headings name fields. Some tickers, such as LOW and OPEN, only seem to."""
    keys = {i: headings.field_key(name) for i, name in named.items()}
    exact = [i for i, name in named.items() if name == column]
    if len(set(keys.values())) == 1 < len(keys) and not exact:  # Price (A), Price (B)
        return None
    if column and not exact:
        keys = {i: key(name) if key(name) in ranked else keys[i] for i, name in named.items()}
    price = exact[0] if len(exact) == 1 else _best(keys, ranked)
    texts = [i for i in named if holds_text(wide.header.body, i)]
    numeric = [i for i in named if i not in texts and i != symbol]
    known = [keys[i] for i in numeric if keys[i] in headings.FIELDS]
    mostly_known = len(known) >= 3 and 2 * len(known) >= len(numeric)
    # Bars in another language often keep a word or two. As tickers, those would be in capitals.
    spelt = {keys[i] for i in named if not named[i].isupper()} & {"open", "high", "low", "vol"}
    mostly_known |= not side and "open" in spelt and len(spelt) > 1 and len(named) <= 10
    sure = price is not None and (
        column is not None
        or len(known) == len(numeric) == 1
        or (keys[price] in headings.ADJUSTED + headings.CLOSE and not side)
        or (keys[price] in headings.VOLUME and not set(known).isdisjoint(headings.CLOSE))
        or ("volume" in known and (not side or len(known) == len(numeric)))
    )
    if not (sure or mostly_known) and symbol is None:
        if joined := _joined_headings(named, ranked, side):
            return replace(wide, columns=_one_field_each(joined, ranked, column))
        if not side and (dashed := _fields_after_dashes(named)):
            if not column:
                fields = list(dict.fromkeys(name for _, name in dashed.values()))
                raise ask_for_column(fields, _all_prices(wide))
            if not exact:
                return replace(wide, columns=_one_field_each(dashed, ranked, column))
        if len(numeric) > 1 and not column:
            return None
    if price is None and column:
        raise InputError(f"There is no column {column}. Its columns are {listed(named.values())}.")
    if symbol is None:
        labels = {i: keys[i] for i in named if i in texts or (sure and keys[i] == "code")}
        symbol = _best(labels, headings.NAME)
    if price is None and (not numeric or (symbol is None and (side or len(numeric) == 1))):
        return None
    if price is None and len(numeric) == 1:
        price = numeric[0]
    # Beside other numbers under unknown headings, a lone Price may be one asset of several.
    lone = known == ["price"] and len(numeric) > 1 and symbol is None and not column
    if price is None or lone:
        raise ask_for_column([named[i] for i in numeric], symbol is None and _all_prices(wide))
    beside = {name: i for i, name in keys.items() if i != price}
    return replace(wide, columns=[Column(price, None, named[price], beside)], symbol=symbol)


def _all_prices(wide: Layout) -> bool:
    """Whether every column of numbers starts as prices could."""
    body = [row for row in wide.header.body[:20] if is_date(row[wide.header.date])]
    cells = (row[x.index] for x in wide.columns for row in body if re.search(r"\d", row[x.index]))
    return all(is_number(x) and re.search("[1-9]", x) and not re.search("[-%(]", x) for x in cells)


def _fields_after_dashes(named: dict[int, str]) -> dict[int, tuple[str, str]]:
    """Each column's asset and field, where headings are like ALPHA and ALPHA - MARKET VALUE."""
    pairs = {i: tuple(name.rsplit(" - ", 1)) for i, name in named.items()}
    bare = {pair[0] for pair in pairs.values() if len(pair) == 1}
    # A share class beside one of several funds is no field, but a suffix after every name may be.
    if bare != {pair[0] for pair in pairs.values() if len(pair) == 2}:
        return {}
    return {i: (pair[0], pair[1] if pair[1:] else "Price") for i, pair in pairs.items()}


def _best(keys: dict[int, str], ranked: list[str]) -> int | None:
    """The column whose heading comes first in `ranked`."""
    matches = [i for i, name in keys.items() if name in ranked]
    best = min(matches, key=lambda i: ranked.index(keys[i]), default=None)
    if best is not None and sum(keys[i] == keys[best] for i in matches) > 1:
        raise InputError(
            f"More than one column is headed {keys[best]}. Keep one, or name each after its asset."
        )
    return best


def _stacked_header(header: Header, ranked: list[str]) -> dict[int, tuple[str, str]]:
    """Each column's asset and field, where one header row names fields and another, assets."""
    lower, date = header.above[-1], header.date
    columns = [i for i, name in enumerate(lower) if name and i != date]

    def names_fields(row: list[str]) -> bool:
        keys = (key(row[i]) for i in columns)
        return 2 * sum(name in headings.FIELDS or name in ranked for name in keys) > len(columns)

    for upper in header.above[-2::-1]:
        # Merged cells in a sheet leave the upper name in the first of its columns only.
        spread = list(accumulate(upper, lambda left, name: name or left, initial=""))[1:]
        for assets, fields, title in [(lower, spread, lower), (spread, lower, upper)]:
            if not (names_fields(fields) and all(assets[i] for i in columns)):
                continue
            pairs = {i: (unescape(assets[i]), fields[i]) for i in columns}
            several = len({key(fields[i]) for i in columns}) < len(columns)
            distinct = len(set(pairs.values())) == len(pairs)
            if key(title[date]) in headings.SYMBOL or (several and distinct):
                return pairs
    return {}


def _joined_headings(
    named: dict[int, str], ranked: list[str], side: bool
) -> dict[int, tuple[str, str]]:
    """Each column's asset and field, where all headings are like AAPL.Close or Close_AAPL."""
    pairs, fields = {}, headings.FIELDS.union(ranked).difference(headings.LOG_RETURN)
    for i, name in named.items():
        cuts = [(name[: m.start()], name[m.end() :]) for m in re.finditer(r"[._ ]|', '", name)]
        splits = [(asset, part) for cut in cuts for asset, part in (cut, cut[::-1]) if asset]
        splits = [split for split in splits if key(split[1]) in fields]
        if not splits:
            return {}
        asset, part = min(splits, key=lambda split: len(split[0]))
        pairs[i] = asset.strip("()' "), part.strip("()' ")
    parts = {key(part) for _, part in pairs.values()}
    if side:
        return pairs if parts.intersection(ranked) else {}
    # "Growth Value" and "Small Value" are the names of assets.
    plain = parts.issubset(headings.LAST + headings.OTHER_FIELDS)
    return {} if plain and len({a for a, _ in pairs.values()}) == len(pairs) else pairs


def _one_field_each(
    pairs: dict[int, tuple[str, str]], ranked: list[str], column: str | None
) -> list[Column]:
    # Chosen asset by asset: a failed download leaves an Adj Close for the failed tickers alone.
    by_asset: dict[str, dict[int, str]] = {}
    for i, (asset, name) in pairs.items():
        by_asset.setdefault(asset, {})[i] = key(name)
    columns = []
    for asset, keys in by_asset.items():
        if (price := _best(keys, ranked)) is None:
            names = [pairs[i][1] for i in keys]
            if column:
                raise InputError(f"{asset} has no column {column}. It has {listed(names)}.")
            raise ask_for_column(names)
        beside = {name: i for i, name in keys.items() if i != price}
        columns.append(Column(price, asset, pairs[price][1], beside))
    return columns
