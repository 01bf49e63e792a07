"""The damage to its prices that a plan names."""

import numpy as np

from ratiorl.errors import listed
from ratiorl.market.history import History
from ratiorl.market.odd_moves import odd_moves
from ratiorl.market.provenance import provenance


def damage_notes(history: History) -> list[str]:
    def named(events: list[tuple]) -> str:
        return listed((f"{asset} on {date:%Y-%m-%d} ({how})" for date, asset, how in events), 5)

    found = {
        "Spikes left out of the prices": [
            (history.dates[row], history.assets[i], how) for row, i, how in history.spikes
        ],
        "Splits adjusted": list(provenance(history.market.prices).splits_adjusted),
        "Odd moves taken as real": [(x.date, x.asset, x.detail) for x in odd_moves(history.prices)],
        "Moves across missing dates, left out": [
            (history.dates[row], "all assets", f"no rows since {history.dates[row - 1]:%Y-%m-%d}")
            for row in np.flatnonzero(history.spans_hole)
        ],
    }
    return [f"{title}: {named(events)}." for title, events in found.items() if events]
