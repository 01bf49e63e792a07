"""Checking a statement's rows against its own totals, which show a row that was lost."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from ratiorl.io.holdings.sections import Entry
from ratiorl.market.currencies import could_be_one

# A total may or may not cover the cash, the rows that were left out, and lots beside a summary.
_COVERED = [
    {kind for kind in kinds if kind}
    for kinds in product(["holding", ""], ["cash", ""], ["left out", ""], ["repeat", ""])
    if kinds[0] or kinds[1]
]


def unmatched_total(entries: Sequence[Entry]) -> tuple[Entry, float] | None:
    """The first total that no run of rows adds up to, and the sum of all the rows."""
    if all(entry.kind != "total" for entry in entries):
        return None
    held = [entry for entry in entries if entry.kind in ("holding", "cash")]
    unvalued = any(math.isnan(entry.worth) for entry in held if entry.kind == "holding")
    if unvalued or not could_be_one({entry.currency for entry in entries} - {""}):
        return None
    sums = _RunningSums(entries, _COVERED)
    for i, entry in enumerate(entries):
        if entry.kind == "total" and math.isfinite(entry.value) and not sums.give(i):
            return entry, float(np.nansum([each.worth for each in held]))
    return None


def is_sum_of_others(entries: Sequence[Entry], place: int) -> bool:
    """Whether a row's value is that of the rows above or below it, whatever it is called."""
    # Beside one holding, an equal sum of cash is as likely as a total.
    several = sum(entry.kind in ("holding", "cash") for entry in entries) > 1
    with_holdings = [kinds for kinds in _COVERED if "holding" in kinds]
    return several and _RunningSums(entries, with_holdings).give(place, exactly=True)


class _RunningSums:
    def __init__(self, entries: Sequence[Entry], scopes: list[set[str]]) -> None:
        self.entries = entries
        worth = np.nan_to_num([entry.worth for entry in entries])
        shorts = np.array([entry.quantity < 0 for entry in entries])
        # Some brokers write a short position's value without its sign.
        values = np.array([worth, np.where(shorts, -np.abs(worth), worth)])
        covered = np.array([[entry.kind in kinds for entry in entries] for kinds in scopes])
        self.values = (values[:, None] * covered).reshape(-1, len(entries))
        self.sums = np.pad(self.values.cumsum(axis=1), [(0, 0), (1, 0)])
        self.edges = [0, len(entries)] + [
            i
            for i, entry in enumerate(entries)
            if entry.kind in ("total", "title", "unknown")
            or entry.section is not entries[i - 1].section
            or entry["account"] != entries[i - 1]["account"]
        ]

    def give(self, place: int, exactly: bool = False) -> bool:
        total = self.entries[place]
        runs = self.sums[:, self.edges] - self.sums[:, [place]]
        runs *= np.sign(np.array(self.edges) - place)
        # A total may be that of one account or one symbol, which it then names.
        named = {*total.cells, *total.symbol.split()} - {""}
        own = [not named.isdisjoint([x["account"], x.symbol]) for x in self.entries]
        candidates = np.c_[runs, self.sums[:, -1], self.values[:, own].sum(axis=1)]
        rounding = 0.5 if total.value.is_integer() and not exactly else 0.005
        allowed = rounding * len(self.entries) + (0 if exactly else 2e-4 * abs(total.value))
        return bool((np.abs(candidates - total.value) <= allowed).any())
