"""Settling likely splits, for backtests, orders and plans alike."""

from collections.abc import Callable

import numpy as np

from ratiorl.checks import check_choice
from ratiorl.errors import InputError, listed
from ratiorl.market.history import History
from ratiorl.market.odd_moves import adjusted, likely_splits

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
