"""Prices whose rows do not all mean the same length of time, which would bend every ratio."""

import numpy as np

from ratiorl.errors import InputError
from ratiorl.market.dates import usual_gap
from ratiorl.market.history import History

# Exchanges have shut for five weeks.
_LONGEST_CLOSURE_DAYS = 45
_MOST_CLOSURES = 3
_STRETCH = 12  # rows over which a frequency is judged


def check_spacing(history: History, first_row: int = 0, flags: str = "--end") -> None:
    """Refuse an asset priced far less often than the rest, and long holes after `first_row`.

    `flags` are the command's options that can leave a hole out.
    """
    days, gap = history.days, usual_gap(history.days)
    for i in np.flatnonzero(~history.fresh.all(axis=0)):
        priced = days[history.fresh[:, i]]
        if len(priced) > 5 and (own := usual_gap(priced)) > max(4, 2.5 * gap):
            raise InputError(
                f"{history.assets[i]} has a price about every {own:.0f} days, and the table a row "
                f"every {gap:.0f}. Give all assets at one frequency, or leave it out."
            )
    rows = np.flatnonzero(history.spans_hole)
    rows = rows[rows > first_row]
    lengths = days[rows] - days[rows - 1]
    if len(rows) > _MOST_CLOSURES or (lengths > max(_LONGEST_CLOSURE_DAYS, 3.5 * gap)).any():
        row = rows[-1] if len(rows) > _MOST_CLOSURES else rows[lengths.argmax()]
        before, after = history.dates[[row - 1, row]]
        others = f", the last of {len(rows)} such holes" if len(rows) > _MOST_CLOSURES else ""
        raise InputError(
            f"There are no rows between {before:%Y-%m-%d} and {after:%Y-%m-%d}{others}, so one "
            "return would span that time and bend every ratio. Add the prices, or keep to one side "
            f"with {flags}."
        )
    check_one_frequency(history)


def check_one_frequency(history: History) -> None:
    """Refuse a table that turns from weekly to daily rows, say, or the other way."""
    gaps = np.diff(history.days)
    if len(gaps) < 2 * _STRETCH:
        return
    stretches = np.r_[gaps[: len(gaps) // _STRETCH * _STRETCH], gaps[-_STRETCH:]]
    usual = np.sort(stretches.reshape(-1, _STRETCH), axis=1)[:, (_STRETCH - 1) // 2]
    if (other := np.flatnonzero((usual > 2.5 * usual[-1]) | (usual * 2.5 < usual[-1]))).size:
        date = history.dates[min((other[-1] + 1) * _STRETCH, len(gaps))]
        earlier = np.median(usual[other])
        raise InputError(
            f"The table has a row about every {earlier:.0f} days before {date:%Y-%m-%d} or "
            f"so, and every {usual[-1]} after. Omega depends on the frequency, so the two cannot "
            "be mixed. Keep the rows on one side, or give them all at the slower frequency."
        )
