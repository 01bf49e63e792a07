"""What happened to the prices that a reader of the results should know."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ratiorl.errors import listed
from ratiorl.market.history import History
from ratiorl.market.odd_moves import ADJUSTED, suspicious_moves
from ratiorl.market.provenance import provenance

SPIKE = "spike left out"


def list_events(
    history: History, forced_sales: Mapping[str, np.ndarray], first: int
) -> pd.DataFrame:
    """Listings, gaps, delistings and odd prices. This sees all dates, and no decision uses it."""
    holders: dict[tuple[int, int], list[str]] = {}
    for name, sales in forced_sales.items():
        for row, column in sales.tolist():
            holders.setdefault((row, column), []).append(name)
    rows = [
        (history.dates[row], asset, event, detail)
        for column, asset in enumerate(history.assets)
        for row, event, detail in _asset_events(history, column, holders)
    ]
    rows += [
        (
            history.dates[row],
            "all assets",
            "missing dates",
            f"no rows since {history.dates[row - 1]:%Y-%m-%d}",
        )
        for row in np.flatnonzero(history.spans_hole)
    ]
    rows += [(history.dates[event[0]], *event[1:]) for event in _table_events(history, first)]
    doubtful = doubtful_prices(history)
    return pd.DataFrame(
        sorted([*rows, *doubtful.itertuples(False, None)]), columns=doubtful.columns
    )


def doubtful_prices(history: History) -> pd.DataFrame:
    """Spikes that were left out, splits that were adjusted, and moves that may be either."""
    rows = [
        (history.dates[row], history.assets[column], SPIKE, detail)
        for row, column, detail in history.spikes
    ]
    restated = list(provenance(history.market.prices).splits_adjusted)
    rows += [(date, asset, ADJUSTED, detail) for date, asset, detail in restated]
    odd = suspicious_moves(history.prices)
    return pd.DataFrame(sorted([*rows, *odd.itertuples(False, None)]), columns=odd.columns)


def _table_events(history: History, first: int) -> Iterator[tuple[int, str, str, str]]:
    """Where signals and members fall short of the prices, from the row `first` on."""
    for name in history.signal_names:
        lacking = np.isnan(history.signal(name)[first:])
        which = "all assets"
        if history.is_by_asset(name):
            lacking &= history.investable[first:]
            which = listed(np.array(history.assets)[lacking.any(axis=0)], 3)
            lacking = lacking.any(axis=1)
        if (rows := first + np.flatnonzero(lacking)).size:
            last = f"{history.dates[rows[-1]]:%Y-%m-%d}"
            detail = f"{name} has no current value on {len(rows)} dates, the last {last}"
            yield rows[0], which, "stale or missing signal", detail
    if (members := history.market.members) is not None:
        since = max(members.index.searchsorted(history.dates[first], "right") - 1, 0)
        ever = members.iloc[since:].loc[: history.dates[-1]].any()
        if unpriced := sorted(set(ever.index[ever]) - set(history.assets)):
            detail = "never held, so the result may rest on the survivors"
            yield first, listed(unpriced, 3), "members with no prices", detail
        if (never := ~history.member[first:].any(axis=0)).any():
            yield first, listed(np.array(history.assets)[never], 3), "never a member", "never held"


def _asset_events(
    history: History, column: int, holders: dict[tuple[int, int], list[str]]
) -> Iterator[tuple[int, str, str]]:
    fresh, alive = history.fresh[:, column], history.alive[:, column]
    priced = np.flatnonzero(fresh)
    if not priced.size:
        yield 0, "no prices", "never held"
        return
    if len(priced) > 1 and not history.returns[:, column].any():
        yield priced[0], "constant price", "left out of risk estimates and optimisers"

    def day(row: int) -> str:
        return f"{history.dates[row]:%Y-%m-%d}"

    frozen = history.frozen[:, column] & history.returns[:, column].any()
    for row in (np.flatnonzero(frozen[1:] & ~frozen[:-1]) + 1).tolist():
        thaw = row + np.flatnonzero(~frozen[row:])
        if not fresh[row : thaw[0] if thaw.size else None].any():
            continue  # Its prices had stopped, which is listed below.
        until = day(thaw[0]) if thaw.size else "the end"
        detail = f"unchanged for over two weeks, until {until}; if filled in, empty those cells"
        yield row, "frozen price", detail
    for row in (np.flatnonzero(alive[1:] != alive[:-1]) + 1).tolist():
        if alive[row]:
            ready = row + np.flatnonzero(history.investable[row:, column])
            since = f"investable from {day(ready[0])}" if ready.size else "never old enough to hold"
            if move := history.booked_returns[row, column]:
                since = f"the move of {move:+.0%} is booked to those who held it; {since}"
            yield row, "late listing" if row == priced[0] else "prices resume", since
        elif row < priced[-1]:
            last = day(priced[priced < row][-1])
            yield row, "halted", f"last price on {last}; any holding is kept, and cannot be sold"
        else:
            sellers = holders.get((row, column))
            sale = f"sold to cash by {listed(sellers)}" if sellers else "not held"
            yield row, "delisted", f"last price on {day(priced[priced < row][-1])}; {sale}"
    if (stale := np.flatnonzero(alive[: priced[-1]] & ~fresh[: priced[-1]])).size:
        dates = listed(map(day, stale[:3]), 3) + (
            f" ... {day(stale[-1])}" if stale.size > 3 else ""
        )
        yield stale[0], "gaps", f"last price carried, and no trade, on {stale.size} dates: {dates}"
    if alive[-1] and not fresh[-1]:
        yield priced[-1], "prices stop", "carried at its last price to the end, within the grace"
