"""The rules for assets that list late, pause or die. Row t depends on prices up to t alone."""

from typing import NamedTuple

import numpy as np

from ratiorl.compiled import compiled
from ratiorl.market.dates import GRACE_DAYS

SEASONING_DAYS = 365
_LIVELY_ROWS = 20


class Listings(NamedTuple):
    """Arrays [row, asset], which `History` describes."""

    returns: np.ndarray
    usable_row: np.ndarray
    alive: np.ndarray
    frozen: np.ndarray
    quoted: np.ndarray  # alive, and not a lively price that has stopped
    seasoned: np.ndarray  # a year old, or there from the start


def listings(prices: np.ndarray, days: np.ndarray) -> Listings:
    shape = prices.shape
    flags = (np.zeros(shape, bool) for _ in range(4))
    found = Listings(np.zeros(shape), np.zeros(shape, np.int32), *flags)
    _follow(prices, days, found, np.zeros((6, shape[1]), np.int64))
    return found


def with_resumptions(found: Listings, prices: np.ndarray) -> np.ndarray:
    """The returns, with the whole move across each long gap on the row that ends it."""
    booked = found.returns
    for row, i in np.argwhere(found.alive[1:] > found.alive[:-1]) + np.array([1, 0]):
        if (earlier := np.flatnonzero(~np.isnan(prices[:row, i]))).size:
            booked = booked.copy() if booked is found.returns else booked
            booked[row, i] = prices[row, i] / prices[earlier[-1], i] - 1
    return booked


@compiled()
def _follow(prices: np.ndarray, days: np.ndarray, out: Listings, memory: np.ndarray) -> None:
    # The rows of an asset's last price (plus one), listing and last move, and counts since.
    priced, listed, moved, quotes, moves = memory[0], memory[1], memory[2], memory[3], memory[4]
    born = memory[5]  # the row of its listing, unless that only ended a halt of a year or less
    for row in range(len(days)):
        for i in range(prices.shape[1]):
            last, fresh = priced[i] - 1, not np.isnan(prices[row, i])
            # One missed row is always forgiven, or monthly data would have no grace at all.
            recent = last >= 0 and (days[row] - days[last] <= GRACE_DAYS or row - last <= 1)
            alive = out.alive[row, i] = fresh or recent
            continues = alive and row > 0 and out.alive[row - 1, i]
            if fresh and continues:
                out.returns[row, i] = prices[row, i] / prices[last, i] - 1
            if not continues and (last < 0 or days[row] - days[last] > SEASONING_DAYS):
                born[i] = row
            if fresh:
                priced[i], quotes[i] = row + 1, quotes[i] + 1
            if not continues:
                listed[i] = row
            if out.returns[row, i] != 0 or not continues:
                moved[i], quotes[i] = row, 0
                moves[i] += continues

            # A price looks filled in if it has stood still beyond the grace period, since it
            # listed or after moving on most rows. One quoted in coarse ticks does neither.
            stopped = False
            if quotes[i] >= 3 and days[row] - days[moved[i]] > GRACE_DAYS:
                lively = 0
                for earlier in range(max(moved[i] - _LIVELY_ROWS, 0) + 1, moved[i] + 1):
                    lively += out.returns[earlier, i] != 0
                stopped = lively >= 0.6 * _LIVELY_ROWS
                out.frozen[row, i] = stopped or moves[i] == 0
            out.quoted[row, i] = alive and not stopped
            founder = days[born[i]] - days[0] <= GRACE_DAYS
            out.seasoned[row, i] = founder or days[row] - days[born[i]] >= SEASONING_DAYS
            usable = row if out.frozen[row, i] else listed[i]
            out.usable_row[row, i] = max(usable, out.usable_row[max(row - 1, 0), i])
