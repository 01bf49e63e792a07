"""What happened to the prices that a reader of the results should know."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ratiorl.backtest.engine import Run
from ratiorl.errors import listed
from ratiorl.market.anomalies import suspicious_moves
from ratiorl.market.history import History
from ratiorl.market.spacing import holes


def list_events(history: History, runs: Mapping[str, Run]) -> pd.DataFrame:
    """Listings, gaps, delistings and odd prices. This sees all dates, and no decision uses it."""
    holders: dict[tuple[int, int], list[str]] = {}
    for name, run in runs.items():
        for row, column in run.forced_sales.tolist():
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
        for row in holes(history)
    ]
    odd = suspicious_moves(history.frame())
    events = sorted([*rows, *odd.itertuples(index=False, name=None)])
    return pd.DataFrame(events, columns=odd.columns)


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
            yield row, "late listing" if row == priced[0] else "prices resume", since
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
