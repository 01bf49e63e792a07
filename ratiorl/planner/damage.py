"""Damaged prices: what is left out is named, and a likely split that matters stops the plan."""

from collections.abc import Callable

import numpy as np

from ratiorl.checks import check_choice
from ratiorl.errors import InputError, listed
from ratiorl.market.anomalies import ADJUSTED, adjusted, likely_splits, odd_moves
from ratiorl.market.history import History

SPLITS_MATTER = 0.005  # in yearly growth, or in a weight


def with_splits(history: History, splits: str | None) -> History:
    check_choice("splits (--splits)", splits, ("adjust", "real"), optional=True)
    if splits == "adjust" and (moves := likely_splits(history.prices)):
        return History.of(adjusted(history.market, moves))
    return history


def refuse_splits_that_matter(
    history: History, measure: Callable[[History], np.ndarray], what: str
) -> None:
    """Real crashes look like splits, so ask only where the answer changes what is measured."""
    if not (moves := likely_splits(history.prices)):
        return
    change = np.abs(measure(History.of(adjusted(history.market, moves))) - measure(history)).max()
    if change > SPLITS_MATTER:
        seen = listed((f"{x.asset} on {x.date:%Y-%m-%d} ({x.detail})" for x in moves[::-1]), 3)
        raise InputError(
            f"The prices may not be adjusted for splits: {seen}. That changes {what} by "
            f"{change:.1%}. Say which is right: --splits adjust or --splits real (in Python, "
            'splits="adjust" or "real").'
        )


def damage_notes(history: History) -> list[str]:
    def named(events: list[tuple]) -> str:
        return listed((f"{asset} on {date:%Y-%m-%d} ({how})" for date, asset, how in events), 5)

    found = {
        "Spikes left out of the prices": [
            (history.dates[row], history.assets[i], how) for row, i, how in history.spikes
        ],
        "Splits adjusted": history.market.prices.attrs.get(ADJUSTED, []),
        "Odd moves taken as real": [(x.date, x.asset, x.detail) for x in odd_moves(history.prices)],
        "Moves across missing dates, left out": [
            (history.dates[row], "all assets", f"no rows since {history.dates[row - 1]:%Y-%m-%d}")
            for row in np.flatnonzero(history.spans_hole)
        ],
    }
    return [f"{title}: {named(events)}." for title, events in found.items() if events]
