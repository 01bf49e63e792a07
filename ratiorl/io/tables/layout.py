"""Telling from a table's first rows where its dates, names and prices are.

Every layout comes down to the same thing: a column has an asset, a field (such as Close), or
both. Wide tables name assets only; long and one-asset tables, fields only; yfinance's name both.
"""

import re
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from ratiorl.errors import InputError, listed
from ratiorl.io.csv_out import unescape
from ratiorl.io.tables import headings
from ratiorl.io.tables.date_text import is_bare_number, is_date
from ratiorl.io.tables.headings import key
from ratiorl.io.tables.number_text import is_missing, is_number
from ratiorl.io.tables.table import HEAD_ROWS

EVERY_COLUMN = "all"

Rows = list[list[str]]


@dataclass(frozen=True)
class Layout:
    header: list[str]
    start: int  # the first row below the header
    date: int
    values: list[int]
    assets: list[str] | None  # None where the headings name fields, not assets
    fields: list[str] = field(default_factory=list)  # the headings chosen as the price
    symbol: int | None = None  # the column of a long table that names the asset


def find_layout(head: Rows, column: str | None, returns: bool) -> Layout:
    """The layout. `column` is the user's choice of price column, if any."""
    date, first = _find_dates(head)
    above, body = _header_rows(head, date, first), head[first:]
    ranked = _ranked_fields(column, returns)
    if stacked := _stacked_header(head, above, date, ranked):
        return _one_field_each(head[above[-1]], above[-1] + 1, date, stacked, ranked, column)
    used = [i for i in range(len(body[0])) if i != date and any(row[i] for row in body)]

    def header_likeness(row: int) -> tuple[bool, bool, int, int]:
        cells = {head[row][i] for i in used} - {""}
        return (
            key(head[row][date]) in headings.DATE,
            not all(map(is_number, cells)),
            len(cells),
            row,
        )

    row = max(above, key=header_likeness)
    header = head[row]
    values = [i for i, name in enumerate(header) if name and i != date]
    values = [i for i in values if i > date or not _numbers_rows(header[i], body[0][i])]
    if not values:
        raise InputError("It has dates, but no column of numbers.")
    wide = Layout(header, row + 1, date, values, [unescape(header[i]) for i in values])
    if column == EVERY_COLUMN:
        return wide
    return _by_field(wide, body, ranked, column) or wide


def _by_field(wide: Layout, body: Rows, ranked: list[str], column: str | None) -> Layout | None:
    """The layout if the headings name fields. Some tickers, such as LOW and OPEN, only seem to."""
    named = {i: wide.header[i] for i in wide.values}
    keys = {i: key(name) for i, name in named.items()}
    if len(set(keys.values())) == 1 < len(keys):  # Price (A), Price (B)
        return None
    price, symbol = _best(keys, ranked), _best(keys, headings.SYMBOL)
    texts = [i for i in named if _holds_text(body, i)]
    numeric = [i for i in named if i not in texts and i != symbol]
    known = [keys[i] for i in numeric if keys[i] in headings.FIELDS]
    mostly_known = len(known) >= 3 and 2 * len(known) >= len(numeric)
    sure = price is not None and (
        column is not None
        or keys[price] in headings.ADJUSTED + headings.CLOSE
        or len(numeric) == 1
        or "volume" in known
    )
    if not (sure or mostly_known) and symbol is None:
        if joined := _joined_headings(named, ranked):
            return _one_field_each(wide.header, wide.start, wide.date, joined, ranked, column)
        if len(numeric) > 1 and not column:
            return None
    if price is None and column:
        raise InputError(f"There is no column {column}. Its columns are {listed(named.values())}.")
    if symbol is None:
        labels = {i: keys[i] for i in named if i in texts or (sure and keys[i] == "code")}
        symbol = _best(labels, headings.NAME)
    if symbol is None:
        symbol = _splits_repeated_dates(body, wide.date, texts)
    if price is None and len(numeric) <= 1 and (symbol is None or not numeric):
        return None
    if price is None and len(numeric) == 1:
        price = numeric[0]
    # Beside other numbers under unknown headings, a lone Price may be one asset of several.
    lone = known == ["price"] and len(numeric) > 1 and symbol is None and not column
    if price is None or lone:
        raise ask_for_column([named[i] for i in numeric])
    return Layout(wide.header, wide.start, wide.date, [price], None, [named[price]], symbol)


def ask_for_column(names: list[str]) -> InputError:
    return InputError(
        f"It is not clear which of {listed(names)} is the price. Name it with --column, or use "
        f"--column {EVERY_COLUMN} if each column is an asset."
    )


def _find_dates(head: Rows) -> tuple[int, int]:
    """The column of dates, and the first row of the table's body."""
    filled = [i for i, row in enumerate(head) if any(row)]
    width = len(head[0]) if head else 0
    titled = {c for i in filled[:2] for c, cell in enumerate(head[i]) if cell.lower() == "date"}
    found = []
    for column in titled.union(range(width)[:12], range(width)[-3:]):
        for dated, group in groupby(filled, key=lambda i: is_date(head[i][column])):
            run = list(group) if dated else []
            if not run:
                continue
            titles = [key(head[i][column]) for i in filled if i < run[0]][-3:]
            named = any(title in headings.DATE for title in titles)
            spelt = not is_bare_number(head[run[0]][column])
            compact = len(head[run[0]][column]) in (6, 8) and head[run[0]][column].isdigit()
            if spelt or named or (column == 0) + compact + (titles[-1:] == [""]) >= 2:
                # Export details above a table hold dates too, but no prices beside them.
                others = (cell for i in run for c, cell in enumerate(head[i]) if c != column)
                score = (any(map(is_number, others)), min(len(run), 2), named, spelt)
                found.append((score, -run[0], -column))
    if not found:
        raise InputError(
            f"No column of dates was found in its first {HEAD_ROWS} rows. It needs a header, then "
            "a row for each date, such as 2024-12-31."
        )
    _, first, column = max(found)
    return -column, -first


def _header_rows(head: Rows, date: int, first: int) -> list[int]:
    """The rows just above the body that could hold headings."""
    rows: list[int] = []
    for i in reversed(range(first)):
        cells = [cell for c, cell in enumerate(head[i]) if cell and c != date]
        if not any(head[i]) and any(re.search(r"[^\W\d]", "".join(head[row])) for row in rows):
            break
        # Tickers may be whole numbers. Any other number marks a row of data with a broken date.
        if cells and not any(is_number(cell) and re.search(r"\d[.,]\d", cell) for cell in cells):
            rows.insert(0, i)
    if not rows:
        raise InputError("It has no header. Add a first row that names the date and each asset.")
    return rows


def _ranked_fields(column: str | None, returns: bool) -> list[str]:
    if column and column != EVERY_COLUMN:
        return [key(column)]
    prices = headings.ADJUSTED + headings.CLOSE + headings.LAST
    return headings.RETURN + prices if returns else prices + headings.RETURN


def _best(keys: dict[int, str], ranked: list[str]) -> int | None:
    """The column whose heading comes first in `ranked`."""
    matches = [i for i, name in keys.items() if name in ranked]
    best = min(matches, key=lambda i: ranked.index(keys[i]), default=None)
    if sum(keys[i] == keys[best] for i in matches if best is not None) > 1:
        raise InputError(
            f"More than one column is headed {keys[matches[0]]}. Keep one, or name each after its "
            "asset."
        )
    return best


def _stacked_header(
    head: Rows, above: list[int], date: int, ranked: list[str]
) -> dict[int, tuple[str, str]]:
    """Each column's asset and field, where one header row names fields and the next, assets."""
    if len(above) < 2:
        return {}
    upper, lower = head[above[-2]], head[above[-1]]
    columns = [i for i, name in enumerate(lower) if name and i != date]
    # Merged cells in a sheet leave the upper name in the first of its columns only.
    spread = list(accumulate(upper, lambda left, name: name or left, initial=""))[1:]
    for assets, fields, title in [(lower, spread, lower), (spread, lower, upper)]:
        keys = [key(fields[i]) for i in columns]
        known = sum(name in headings.FIELDS or name in ranked for name in keys)
        several = len(set(keys)) < len(keys) or key(title[date]) in headings.SYMBOL
        if several and 2 * known > len(keys) and all(assets[i] for i in columns):
            return {i: (unescape(assets[i]), fields[i]) for i in columns}
    return {}


def _joined_headings(named: dict[int, str], ranked: list[str]) -> dict[int, tuple[str, str]]:
    """Each column's asset and field, where all headings are like AAPL.Close or Close_AAPL."""
    pairs = {}
    for i, name in named.items():
        cuts = [(name[: m.start()], name[m.end() :]) for m in re.finditer(r"[._ ]|', '", name)]
        splits = [(asset, part) for cut in cuts for asset, part in (cut, cut[::-1]) if asset]
        splits = [split for split in splits if key(split[1]) in headings.FIELDS.union(ranked)]
        if not splits:
            return {}
        asset, part = min(splits, key=lambda split: len(split[0]))
        pairs[i] = asset.strip("()' "), part.strip("()' ")
    # "Growth Value" and "Small Value" are the names of assets.
    plain = all(key(part) in headings.LAST + headings.OTHER_FIELDS for _, part in pairs.values())
    return {} if plain and len({a for a, _ in pairs.values()}) == len(pairs) else pairs


def _one_field_each(
    header: list[str],
    start: int,
    date: int,
    pairs: dict[int, tuple[str, str]],
    ranked: list[str],
    column: str | None,
) -> Layout:
    # Chosen asset by asset: a failed download leaves an Adj Close for the failed tickers alone.
    by_asset: dict[str, dict[int, str]] = {}
    for i, (asset, name) in pairs.items():
        by_asset.setdefault(asset, {})[i] = key(name)
    values = []
    for asset, keys in by_asset.items():
        if (price := _best(keys, ranked)) is None:
            names = [pairs[i][1] for i in keys]
            if column:
                raise InputError(f"{asset} has no column {column}. It has {listed(names)}.")
            raise ask_for_column(names)
        values.append(price)
    fields = list(dict.fromkeys(pairs[i][1] for i in values))
    return Layout(header, start, date, values, list(by_asset), fields)


def _holds_text(body: Rows, column: int) -> bool:
    """Whether a column has words and no numbers. One broken price does not make it text."""
    cells = (row[column] for row in body)
    return not any(map(is_number, cells)) and not all(is_missing(row[column]) for row in body)


def _numbers_rows(heading: str, first_cell: str) -> bool:
    return key(heading) in headings.ROW_NUMBER and first_cell in ("0", "1")


def _splits_repeated_dates(body: Rows, date: int, texts: list[int]) -> int | None:
    """A text column under an unknown heading that tells apart the rows of one date."""
    rows = [row for row in body if is_date(row[date])]
    if len({row[date] for row in rows}) == len(rows):
        return None
    return next((i for i in texts if len({(r[date], r[i]) for r in rows}) == len(rows)), None)
