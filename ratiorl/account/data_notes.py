"""Which of a market's signals a strategy reads, and how well its tables cover the assets."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from ratiorl.errors import counted, listed
from ratiorl.market import liquidity
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.market.history import History
from ratiorl.strategies.mean_risk import MeanRisk
from ratiorl.strategies.patience import period_months
from ratiorl.strategies.protocol import Fitted
from ratiorl.terms.context import Context
from ratiorl.terms.mandate import sectors_of

_MOST_NOTES = 5  # of one kind


def signals_read(fits: Collection[Fitted], history: History) -> list[str]:
    """By these fits of one strategy. A user's own code is handed them all."""
    names, strategy = history.signal_names, next(iter(fits)).strategy
    if not names or not strategy.is_ours or any(strategy.user_code()):
        return names
    read = {name for fit in fits for name in getattr(fit.learned, "needs", ())}
    named = [strategy.expected, strategy.scores] if isinstance(strategy, MeanRisk) else []
    named += getattr(getattr(strategy, "regimes", None), "signals", ())
    return [name for name in names if name in read or name in named]


def order_notes(fitted: Fitted, history: History) -> list[str]:
    """What a decision on the last row rests on."""
    read, today = signals_read([fitted], history), np.array([history.length - 1])
    notes = _signal_dates(history, read) + coverage(history, today, read, ("spreads", "volumes"))
    notes = all_alike(fitted, history) + notes + without_sector(fitted.context, history, today)
    if isinstance(fitted.strategy, MeanRisk):
        days = round(period_months(history, fitted.context) * DAYS_PER_YEAR / 12)
        if new := [x for x in read if history.lacks_signal(x, -1 - history.rows_in(days))]:
            notes.append(
                f"With no values of {listed(new)} for {days} days earlier, today's count as all "
                "new, which changes the bets. To trade what was tested, give the earlier rows too."
            )
    return notes


def coverage(
    history: History, rows: np.ndarray, signals: Iterable[str], costs: Iterable[str] = ()
) -> list[str]:
    """A sentence for each table that leaves some assets out at the decisions on these rows.

    `costs` names the spreads or the volumes. A backtest refuses those that lack an asset.
    """
    market, investable = history.market, history.investable[rows]
    given = {
        f"The signal {name} has": ~np.isnan(history.signal(name)[rows])
        for name in filter(history.is_by_asset, signals)
    }
    for name in costs:
        if (table := getattr(market, name)) is not None:
            given[f"The {name} have"] = ~np.isnan(liquidity.as_of(table, market.prices)[rows])
    short = []
    for subject, known in given.items():
        live = known.any(axis=1) | (not known.any())  # Dates with no values are told elsewhere.
        wanted = investable[live]
        have, of = (
            round(np.count_nonzero(x) / len(wanted)) for x in (known[live] & wanted, wanted)
        )
        if have < of:
            words = f"{subject} a value for {have:,} of the {of:,} investable assets"
            words += ", on average." if len(rows) > 1 else "."
            if (never := wanted.any(axis=0) & ~known.any(axis=0)).any():
                words += f" There is none for {listed(np.array(history.assets)[never], 3)}."
            short.append((have / of, words))
    notes = [words for _, words in sorted(short)]
    return _cut_short(notes, "Other tables lack fewer.") + _unpriced_members(history, rows[-1])


def without_sector(context: Context, history: History, rows: np.ndarray) -> list[str]:
    """A sentence on the assets that a limit on sectors cannot place, if any could be bought."""
    if not (sectors := context.mandate.sectors) or context.max_active_sector is None:
        return []
    known, investable = sectors_of(sectors, history.assets), history.investable[rows].any(axis=0)
    if not (lacking := [x for x in np.array(history.assets)[investable] if x not in known]):
        return []
    return [
        f"The sectors leave out {listed(lacking)}, which the limit treats as one more sector. It "
        "may not hold for their true sectors: add them."
    ]


def all_alike(fitted: Fitted, history: History) -> list[str]:
    """A failed export may fill the latest row with zeros."""
    notes = []
    for name in filter(history.is_by_asset, signals_read([fitted], history)):
        values = history.signal(name)[-1][history.investable[-1]]
        if len(values := values[~np.isnan(values)]) > 1 and not np.ptp(values):
            notes.append(
                f"The latest row of the signal {name} gives every asset the same value, so the "
                "orders undo its bets."
            )
    return notes


def _unpriced_members(history: History, row: int) -> list[str]:
    members, date = history.market.members, history.dates[row]
    if members is None or date < members.index[0]:
        return []
    names = members.columns[members.loc[:date].iloc[-1].to_numpy()]
    if not len(lacking := names.difference(history.assets)):
        return []
    return [
        f"The assets include {len(names) - len(lacking):,} of the {len(names):,} members on "
        f"{date:%Y-%m-%d}, and not {listed(lacking, 3)}."
    ]


def _signal_dates(history: History, signals: Iterable[str]) -> list[str]:
    """The dates of the values that a decision on the last row uses. The oldest come first."""
    today, alike = int(history.days[-1]), defaultdict(list)
    for name in signals:
        signal = history.market.signal(name)
        days = signal.dated(today)
        days = days[history.investable[-1]] if history.is_by_asset(name) else days
        if not len(days := days[~np.isnat(days)]):
            continue
        age = today - int(days.max().astype(int))
        words = f"of {days.max()}"
        if age:
            words += f", {counted(age, 'day')} before the prices"
        if older := np.count_nonzero(days < days.max()):
            words += f", but {older:,} of the {len(days):,} values are older, back to {days.min()}"
        latest = signal.table.loc[: history.dates[-1]].last_valid_index()
        if signal.delay and latest > days.max():
            words += f". Those of {latest:%Y-%m-%d} wait for the signal's delay"
        alike[days.min(), words].append(name)
    notes = [
        f"The orders use {listed(names)} as {words}." for (_, words), names in sorted(alike.items())
    ]
    return _cut_short(notes, "The other signals are no older.")


def _cut_short(notes: list[str], rest: str) -> list[str]:
    return notes if len(notes) <= _MOST_NOTES + 1 else [*notes[:_MOST_NOTES], rest]
