"""Which rows of a statement add up to the position: lots do; snapshots and summaries do not."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

import numpy as np
import pyarrow as pa

from ratiorl.errors import InputError
from ratiorl.io.holdings import words
from ratiorl.io.holdings.sections import Entry
from ratiorl.io.tables.date_text import is_date, parse_dates

ROW_KINDS = ("lots", "snapshots", "summaries")
_QUOTE_DAYS = np.timedelta64(4, "D")  # Quotes of one day's export are dated this far apart.


def not_positions(sign: str) -> InputError:
    return InputError(
        f"It is a list of trades or payments ({sign}), which does not show what is held now. "
        "Export the account's positions instead."
    )


def grouped(entries: Iterable[Entry], by: Callable[[Entry], Hashable]) -> list[list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[by(entry)].append(entry)
    return list(groups.values())


def adds_up(total: Entry, parts: list[Entry]) -> bool:
    added = sum(part.quantity for part in parts)
    return bool(parts) and math.isclose(total.quantity, added, rel_tol=1e-6, abs_tol=1e-9)


def latest_snapshot(
    entries: list[Entry], rows: str | None, date_order: str | None, notes: list[str]
) -> list[Entry]:
    """The rows of each account's last date, where the dates are those of snapshots."""
    kind = "as_of" if any(entry["as_of"] for entry in entries) else "date"
    if rows == "snapshots" and not any(entry[kind] for entry in entries):
        raise InputError("--holdings-rows snapshots needs a column of dates, named Date or As of.")
    if rows == "lots" or (rows == "summaries" and kind == "date"):
        return entries
    _refuse_signed_trades(entries)
    kept = []
    for account in grouped(entries, lambda entry: entry["account"]):
        texts = [entry[kind] for entry in account]
        if len(set(filter(is_date, set(texts)))) > 1:
            days = parse_dates(pa.chunked_array([texts]), None, usual_order=date_order).astype(
                "M8[D]"
            )
            dates = np.unique(days[~np.isnat(days)])
            if len(dates) > 1 and (rows or kind == "as_of" or _are_snapshots(account, days, dates)):
                notes.append(f"only the latest of {len(dates)} snapshots, {dates[-1]}, was read.")
                account = _on_last_date(account, days, dates[-1])
        elif kind == "as_of" and (date := next(filter(is_date, texts), None)):
            notes.append(f"the positions are those of {date}.")
        kept += account
    return kept


def _on_last_date(entries: list[Entry], days: np.ndarray, last: np.datetime64) -> list[Entry]:
    for entry, day in zip(entries, days, strict=True):
        total = any(map(words.TOTAL.fullmatch, entry.cells))
        if np.isnat(day) and math.isfinite(entry.quantity) and not total:
            raise InputError(f"The snapshots are dated, but {entry.line} is not. Add its date.")
    return [e for e, day in zip(entries, days, strict=True) if day == last or np.isnat(day)]


def _refuse_signed_trades(entries: list[Entry]) -> None:
    dated = [entry for entry in entries if entry["date"] or entry["acquired"]]
    for rows in grouped(dated, lambda entry: (entry["account"], entry.symbol, entry["as_of"])):
        if any(row.quantity > 0 for row in rows) and any(row.quantity < 0 for row in rows):
            raise not_positions(f"{rows[0].symbol} is both bought and sold")


def _are_snapshots(entries: list[Entry], days: np.ndarray, dates: np.ndarray) -> bool:
    """Whether a column called just Date dates whole snapshots, rather than single lots."""
    on_date: dict[np.datetime64, set[str]] = defaultdict(set)
    for entry, day in zip(entries, days, strict=True):
        if entry.symbol and math.isfinite(entry.quantity):
            on_date[day].add(entry.symbol.casefold())
    held = [on_date[date] for date in dates if on_date[date]]
    if len(held) < 2 or _has_undated_summary(entries):
        return False
    before, last = held[-2:]
    fewer, bought = min(len(before), len(last)), any(entry["paid"] for entry in entries)
    if fewer > 1 and 2 * len(before & last) >= fewer and not bought:
        return True
    once_each = sum(map(len, held)) == len(set().union(*held))
    if once_each and (max(map(len, held)) == 1 or dates[-1] - dates[0] <= _QUOTE_DAYS):
        return False
    raise InputError(
        f"Its rows have {len(dates)} dates, which may be those of purchases or of snapshots. "
        "Add them up with --holdings-rows lots, or take the last with --holdings-rows snapshots."
    )


def _has_undated_summary(entries: list[Entry]) -> bool:
    for rows in grouped(entries, lambda entry: entry.symbol.casefold()):
        lots = [row for row in rows if is_date(row["date"])]
        if any(adds_up(row, lots) for row in rows if not is_date(row["date"])):
            return True
    return False


def without_repeats(entries: list[Entry], rows: str | None) -> list[Entry]:
    """The rows that count, where a summary of a symbol stands beside its lots."""
    if rows == "lots":
        return entries
    kept = []
    for of_symbol in grouped(entries, lambda entry: entry.symbol.casefold()):
        accounts = grouped(of_symbol, lambda entry: entry["account"])
        parts = [row for a in accounts if not _is_all_accounts(a[0]) for row in _once(a, rows)]
        kept += parts or _once(of_symbol, rows)
    return kept


def _is_all_accounts(entry: Entry) -> bool:
    return entry["account"].casefold() == "all" or bool(words.SUMMARY.fullmatch(entry["account"]))


def _once(entries: list[Entry], rows: str | None) -> list[Entry]:
    """One symbol in one account."""
    if len(entries) == 1:
        return entries

    def labelled(entry: Entry, matches: Callable[[str], object]) -> bool:
        return any(matches(cell) for cell in entry.cells if cell not in entry.names)

    summaries = [entry for entry in entries if labelled(entry, words.SUMMARY.fullmatch)]
    if summaries := summaries or [e for e in entries if not labelled(e, words.LOT.fullmatch)]:
        entries = summaries
    for total, parts in ((entries[0], entries[1:]), (entries[-1], entries[:-1])):
        if not adds_up(total, parts):
            continue
        kind = "acquired" if "acquired" in total.texts else "date"
        dated = all(is_date(part[kind]) for part in parts)
        numbered = not total["lot"] and all(part["lot"] for part in parts)
        if rows == "summaries" or numbered or (dated and not is_date(total[kind])):
            return [total]
        if len(parts) > 1 and not dated:
            raise InputError(
                f"The {total.quantity:g} {total.symbol} on {total.line} is the sum of its other "
                "rows. If it is their summary, give --holdings-rows summaries; if it is one more "
                "lot, --holdings-rows lots."
            )
    return entries
