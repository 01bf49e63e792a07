"""Reading who belongs to an index: as spells, as a list for each date, or as true and false."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiorl.errors import InputError, listed
from ratiorl.io.csv_out import unescape
from ratiorl.io.reading import Reading
from ratiorl.io.tables import headings
from ratiorl.io.tables.content import NUMBERS
from ratiorl.io.tables.dated import read_dated
from ratiorl.io.tables.grids import LongGrid
from ratiorl.io.tables.headings import key
from ratiorl.io.tables.number_text import flags_as_numbers, is_missing, parse_numbers
from ratiorl.io.tables.roles import IGNORE, Listing, Roles, kind_of
from ratiorl.io.tables.spelling import Spelling
from ratiorl.io.tables.table import Table

_HEADINGS = {
    "start": headings.START,
    "end": headings.END,
    "through": headings.THROUGH,
    "asset": headings.SYMBOL + headings.NAME,
    "date": [word for word in headings.DATE if word not in headings.YEAR] + headings.YEAR,
}
_LAYOUTS = (
    "Members are read from spells (asset, start, end), from each date's whole list (date, asset), "
    "or from true and false with a column for each asset."
)
_CHANGES = f"A list of changes lacks the first members, and so cannot be read. {_LAYOUTS}"
_FLAG = re.compile(r"|[01](\.0*)?|true|false|yes|no|y|n|x|wahr|falsch", re.IGNORECASE)
_CHANGE = re.compile(r"(add|remove|delete|drop)(e?d|ped|ition)?$", re.IGNORECASE)
_AGAIN = re.compile(rf"^(re|second|2nd)({'|'.join(headings.START)}|enter|entry)|[a-z][2-9]$")
_FEW = 5  # A column of so few labels sorts the rows into kinds, such as added and removed.


def read_membership(table: Table, reading: Reading) -> pd.DataFrame:
    said = Roles(reading.roles, "members")
    listing = Listing.of(table, said, _HEADINGS)
    for role, name in (("asset", reading.asset_column), ("date", reading.date_column)):
        if name:
            listing.roles[headings.find_column(listing.header, name, f"{role}_column")] = role
    if _has_a_column_for_each_asset(listing):
        return _flags(listing, reading)
    for role, words in _HEADINGS.items():
        listing.by_heading(role, words)
    spelling = Spelling(reading.date_order, reading.decimal, reading.timezone, binding=False)
    rows = _rows_meant(listing)
    _find_assets(listing, rows)
    _find_dates(listing, rows)
    members = (_spells if listing.having("start") else _lists)(listing, rows, spelling)
    said.check_used()
    return members


def _has_a_column_for_each_asset(listing: Listing) -> bool:
    """Told from the first rows alone, since such a table may be very large."""
    body = [row for row in listing.table.head[listing.start :] if sum(map(bool, row)) > 1]
    if listing.having("asset", "start") or not any(listing.header) or not body:
        return False
    flags, others = [], {}
    for i, heading in enumerate(listing.header):
        labels = [cell for cell in {row[i] for row in body} if not is_missing(cell)]
        if all(map(_FLAG.fullmatch, labels)):
            if labels:
                flags.append(i)
        elif key(heading) in _HEADINGS["asset"] + headings.START + headings.END:
            return False
        else:
            others[i] = "dates" if key(heading) in headings.DATE else kind_of(labels)
    dates = [i for i, kind in others.items() if kind == "dates"]
    if len(dates) > 1 or "text" not in others.values():
        return len(dates) < 2
    return len(flags) > 1 and all(len({row[i] for row in body}) == len(body) for i in dates)


def _flags(listing: Listing, reading: Reading) -> pd.DataFrame:
    table, dates = listing.table, listing.place("date")
    reading = replace(reading, date_column=dates if dates is None else listing.header[dates])
    parts = read_dated(table, "asset", reading, NUMBERS)
    numbers, *more = (part.numbers for part in parts)
    numbers = numbers.drop(columns=map(listing.name, listing.having(IGNORE)), errors="ignore")
    if more or (numbers < 0).any(axis=None):
        raise InputError(_LAYOUTS)
    left_out = {name for part in parts for name in part.left_out if not headings.describes(name)}
    if lost := [
        i for i, x in enumerate(listing.header) if x in left_out and i not in listing.roles
    ]:
        raise listing.unclear(
            f"{listing.names(lost)} is neither true nor false. Write 1 and 0.",
            {"If it is no asset": {listing.name(i): IGNORE for i in lost}},
            lost,
        )
    return numbers > 0


def _rows_meant(listing: Listing) -> np.ndarray:
    """The rows but for footnotes, repeated headers and those that the user leaves out."""
    filled = sum(pc.not_equal(cells, "").to_numpy().astype(int) for cells in listing.columns)
    meant, kept = np.asarray(filled) > 0, np.zeros(len(listing.columns[0]), bool)
    for row in np.flatnonzero(np.asarray(filled) == 1).tolist():
        meant[row] = bool(re.fullmatch(r"\S*\w\S*", max(listing.row(row))))
    repeats = [pc.equal(x, name) for x, name in zip(listing.columns, listing.header, strict=True)]
    meant &= ~np.all([each.to_numpy() for each in repeats], axis=0)
    rows = np.count_nonzero(meant)
    for i, cells in enumerate(listing.columns):
        # An asset that is ignored in the holdings, say, is still a member.
        for label in listing.labels(i) if listing.said and listing.roles.get(i) != "asset" else ():
            if (role := listing.said.of_label(label)) == IGNORE:
                meant &= pc.not_equal(cells, label).to_numpy()
            elif role:
                kept |= pc.equal(cells, label).to_numpy()
                listing.roles.setdefault(i, "keep")
    lines = [row - listing.start for row in listing.said.lines(IGNORE)]
    meant[[row for row in lines if 0 <= row < len(meant)]] = False
    if not (meant := meant & (kept | ~kept.any())).any():
        raise InputError(f"It has no rows. {_LAYOUTS}")
    if left_out := rows - np.count_nonzero(meant):
        listing.table.notes.append(f"the roles left out {left_out:,} of {rows:,} rows.")
    return np.flatnonzero(meant)


def _find_assets(listing: Listing, rows: np.ndarray) -> None:
    if listing.place("asset") is not None:
        return
    # Under `add` and `remove` stand names, and not the dates of spells.
    for i in listing.having("start", "end"):
        if listing.kind(i, rows) == "text":
            raise InputError(_CHANGES)
    texts = listing.free("text", rows) or listing.free("numbers", rows)
    texts = [i for i in texts if not headings.describes(listing.header[i])] or texts
    if len(texts) == 1:
        listing.roles[texts[0]] = "asset"
        return
    texts.sort(key=lambda i: -len(listing.labels(i, rows)))
    remedies = {f"If it is {listing.name(i)}": {listing.name(i): "asset"} for i in texts[:3]}
    problem = "It is not clear which column names the assets."
    dates = [*listing.free("dates", rows), *listing.having("date", "start", "end", "through")]
    # A row for each date, with names in several columns: no one of them has all the members.
    if len(dates) == 1 and len(pc.unique(listing.columns[dates[0]].take(rows))) == len(rows):
        problem, remedies = f"{problem} {_CHANGES}", {}
    raise listing.unclear(problem, remedies, texts)


def _find_dates(listing: Listing, rows: np.ndarray) -> None:
    """Leaves a start, with or without an end, or else the date of each list."""
    start, ends = listing.place("start"), listing.having("end", "through")
    if len(ends) > 1:
        raise listing.unclear(
            f"More than one column ends the spells: {listing.names(ends)}.",
            {"To keep the first": {listing.name(i): IGNORE for i in ends[1:]}},
        )
    if again := [i for i in listing.free("dates", rows) if _AGAIN.search(key(listing.header[i]))]:
        raise listing.unclear(
            f"{listing.names(again)} may hold further spells. Give each spell a row of its own.",
            {"If they do not": {listing.name(i): IGNORE for i in again}},
            again,
        )
    if start is not None and ends:
        return
    given = listing.said.of_columns(listing.header)
    dates = sorted(
        [*listing.free("dates", rows), *listing.having("start", "end", "through", "date")]
    )
    if not dates or dates == ends:
        raise listing.unclear(f"No column of dates or starts was found. {_LAYOUTS}", {})
    if len(dates) == 1:
        listing.roles.setdefault(dates[0], "date")
    elif len(dates) == 2 and len(listing.header) == 3 and not any(listing.header) and not given:
        listing.roles |= dict(zip(dates, ("start", "end"), strict=True))
    elif doubtful := [i for i in dates if i not in given]:
        order = sorted(dates, key=lambda i: (i != start, i in ends))
        first, *others, last = map(listing.name, order)
        rest = dict.fromkeys(others, IGNORE)
        raise listing.unclear(
            f"It is not clear what the dates in {listing.names(doubtful)} are.",
            {
                "If they are spells": {first: "start", last: "end"} | rest,
                f"If {first} dates whole lists": {first: "date", last: IGNORE} | rest,
            },
            doubtful,
        )


def _check_labels(listing: Listing, rows: np.ndarray, still_in: np.ndarray | None = None) -> None:
    """Stop at a column that sorts the rows into kinds, since only some may be members."""
    for i in [*listing.free("text", rows), *listing.free("numbers", rows)]:
        cells = listing.columns[i].take(rows)
        labels = pc.unique(cells)[: _FEW + 1].to_pylist()
        if not 1 < len(labels) <= _FEW or headings.describes(listing.header[i]):
            continue
        if still_in is None and any(map(_CHANGE.match, labels)):
            raise listing.unclear(_CHANGES, {}, [i])
        if (
            len(labels) < len(rows)
            or _FLAG.fullmatch(labels[0])
            or "index" in key(listing.header[i])
        ):
            if still_in is not None and still_in.any() and not still_in.all():
                now, gone = (set(cells.filter(x).to_pylist()) for x in (still_in, ~still_in))
                if len(now) == 1 and not now & gone - {""}:
                    continue  # It only says who has left, or why.
            name, label = listing.name(i), next(filter(None, labels))
            flags = all(map(_FLAG.fullmatch, labels))
            only = {"If it marks the members": {name: "member"}}
            only = only if flags else {f"If only {label} are members": {label: "keep"}}
            raise listing.unclear(
                f"The column {name} sorts the rows into {listed(x or 'empty' for x in labels)}.",
                {"If all are members": {name: IGNORE}} | only,
                [i],
            )


def _marked(listing: Listing, rows: np.ndarray, spelling: Spelling) -> np.ndarray:
    """Whether each row is a member's, by a flag or a weight if the table has one."""
    if (place := listing.place("member")) is None:
        return np.ones(len(rows), bool)
    cells = flags_as_numbers(listing.columns[place].take(rows))
    cells = pc.replace_substring_regex(cells, "^[xX]$", "1")
    marks, words = parse_numbers(cells, spelling.decimal_mark(listing.table, [], listing.start), 1)
    if len(bad := np.r_[words, np.flatnonzero(marks < 0)]):
        raise InputError(
            f"{listing.name(place)} is {cells[bad[0]].as_py()!r} on {listing.line(rows[bad[0]])}. "
            "Write true or false, or 1 or 0."
        )
    return marks > 0


def _spells(listing: Listing, rows: np.ndarray, spelling: Spelling) -> pd.DataFrame:
    rows = rows[_marked(listing, rows, spelling)]
    places = [*listing.having("asset"), *listing.having("start"), *listing.having("end", "through")]
    columns = [listing.columns[i].take(rows) for i in places]
    columns += [pa.chunked_array([[""] * len(rows)], pa.string())] * (3 - len(columns))
    # Read together, so that a day in either column settles the order of day and month.
    both = pa.chunked_array(columns[1].chunks + columns[2].chunks, pa.string())
    starts, ends = spelling.times(listing.table, both).astype("M8[D]").reshape(2, -1)
    assets = []
    for i, (asset, start, end) in enumerate(zip(*(x.to_pylist() for x in columns), strict=True)):
        if not asset:
            raise InputError(
                f"No asset is named on {listing.line(rows[i])}. Name it, or remove the row."
            )
        still_in = is_missing(end) or end.lower() in ("nat", "present") or "9999" in end
        if np.isnat(starts[i]) or (np.isnat(ends[i]) and not still_in):
            cell = start if np.isnat(starts[i]) else end
            raise InputError(
                f"{asset} has {cell!r} on {listing.line(rows[i])}, which is not a date. Correct it."
            )
        assets.append(unescape(asset))
    _check_labels(listing, rows, np.isnat(ends))
    if len(places) == 3:
        _check_overlaps(
            listing, rows, pd.DataFrame({"asset": assets, "start": starts, "end": ends})
        )
    if len(places) == 2:
        _check_endless(listing, rows, assets)
    if np.isnat(ends).all():
        listing.table.notes.append(
            "no member ever leaves. If it lists only today's members, those that failed are "
            "missing, and a backtest is flattered."
        )
    ends = ends + np.timedelta64(len(listing.having("through")), "D")
    dates = {"start": starts.astype("M8[us]"), "end": ends.astype("M8[us]")}
    return pd.DataFrame({"asset": headings.usual_spellings(assets), **dates})


def _check_overlaps(listing: Listing, rows: np.ndarray, spells: pd.DataFrame) -> None:
    """One asset's spells follow one another. If most overlap, the name may be the index's own."""
    place = listing.having("asset")[0]
    spells = spells.sort_values("start").fillna({"end": pd.Timestamp("2200")})
    overlaps = spells.start < spells.groupby("asset").end.shift()
    if 2 * overlaps.sum() < len(spells) or place in listing.said.of_columns(listing.header):
        return
    free = [*listing.free("text", rows), *listing.free("numbers", rows)]
    names = spells.asset.nunique()
    if finer := [i for i in free if len(pc.unique(listing.columns[i].take(rows))) > names]:
        raise listing.unclear(
            f"Most spells of one name in {listing.name(place)} overlap, so another column may name "
            "the assets.",
            {f"If it is {x}": {x: "asset"} for x in map(listing.name, [*finer[:3], place])},
            finer,
        )


def _check_endless(listing: Listing, rows: np.ndarray, assets: list[str]) -> None:
    """With no column of ends, nothing else may show that some members left."""
    start = listing.having("start")[0]
    if len(set(assets)) < len(assets) and start not in listing.said.of_columns(listing.header):
        name = listing.name(start)
        remedies = {
            "If each date has its whole list": {name: "date"},
            "If none ever left": {name: "start"},
        }
        raise listing.unclear("Some assets start more than once, and never end.", remedies, [start])
    for i in [*listing.free("numbers", rows), *listing.free("text", rows)]:
        ragged = any(map(is_missing, listing.columns[i].take(rows).to_pylist()))
        if ragged and not headings.describes(listing.header[i]):
            raise listing.unclear(
                f"Only some rows have anything under {listing.name(i)}. If they are those that "
                "left, write the dates on which they did.",
                {"If it changes nothing": {listing.name(i): IGNORE}},
                [i],
            )


def _lists(listing: Listing, rows: np.ndarray, spelling: Spelling) -> pd.DataFrame:
    """Each date's members, on a row each or in one cell with commas between them."""
    listing.by_heading("member", headings.MEMBER)
    date, asset = listing.having("date")[0], listing.having("asset")[0]
    times = spelling.times(listing.table, listing.columns[date].take(rows))
    if len(undated := rows[np.isnat(times)]):
        raise InputError(
            f"There is no date on {listing.line(undated[0])}. Add it, or remove the row."
        )
    lists = pc.split_pattern(listing.columns[asset].take(rows), ",").combine_chunks()
    owners = pc.list_parent_indices(lists).to_numpy()
    marks = _marked(listing, rows, spelling)[owners].astype(float)
    names = pa.chunked_array([pc.utf8_trim(lists.flatten(), " []'\"")])
    grid = LongGrid(times[owners], names, marks, lambda i: listing.line(rows[owners[i]]))
    table = grid.frame(marks)
    _check_labels(listing, rows)
    if date not in listing.said.of_columns(listing.header):
        _check_whole_lists(listing, table.notna().to_numpy(), rows)
    for i in listing.free("numbers", rows):
        if pc.any(pc.match_substring_regex(listing.columns[i].take(rows), r"^[0.,]*$")).as_py():
            name = listing.name(i)
            remedies = {"If those rows are no members": {name: "member"}}
            raise listing.unclear(
                f"The column {name} is zero or empty in some rows.",
                {"If all are members": {name: IGNORE}} | remedies,
                [i],
            )
    return table > 0


def _check_whole_lists(listing: Listing, named: np.ndarray, rows: np.ndarray) -> None:
    """Most of an index's members stay from one list to the next. Joins and changes do not."""
    if len(named) < 2:
        return
    stayed = np.count_nonzero(named[1:] & named[:-1])
    if 2 * stayed >= np.count_nonzero(named[:-1]):
        return
    date = listing.having("date")[0]
    sorting = [i for i in listing.free("text", rows) if not headings.describes(listing.header[i])]
    if sorting or listing.having("member") or named.sum(axis=0).max() > 1:
        problem, remedies = f"Few assets stay from one date to the next. {_CHANGES}", {}
    else:
        problem = (
            f"Each asset has one date in {listing.name(date)}. Are these the days they joined?"
        )
        remedies = {"If they are": {listing.name(date): "start"}}
    remedies["If each date has its whole list"] = {listing.name(date): "date"}
    raise listing.unclear(problem, remedies, [date])
