"""Prices that are valid but would mislead: spikes, splits, bad prints and assets like cash."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ratiorl.market.data import Market
from ratiorl.market.dates import GRACE_DAYS, day_numbers, periods_per_year, usual_gap
from ratiorl.market.provenance import provenance, vouch

_SPIKE = 2.85  # threefold, less a day's real move
_UNDONE = 0.2  # the most of the jump, in logs, that may remain
_AT_ONCE_DAYS = 4


def large_moves(values: np.ndarray, factor: float) -> np.ndarray:
    """The columns in which one price may be `factor` times the one before, or as far below it."""
    ratios = values[1:] / values[:-1]
    still = (ratios.max(axis=0, initial=1) < factor) & (ratios.min(axis=0, initial=1) > 1 / factor)
    return np.flatnonzero(~still)  # A gap may hide one, so it counts.


def without_spikes(prices: pd.DataFrame) -> tuple[pd.DataFrame, list[tuple[int, int, str]]]:
    """The prices with each spike left empty, and each spike's row, column and description.

    This is the one rule that reads a later price: it says what the data is, not what to hold.
    """
    values, days, found = prices.to_numpy(), day_numbers(prices.index), []
    for column in large_moves(values, _SPIKE).tolist():
        rows = np.flatnonzero(~np.isnan(values[:, column]))
        logs, done = np.log(values[rows, column]), 0
        for k in (np.flatnonzero(np.abs(np.diff(logs)) >= np.log(_SPIKE)) + 1).tolist():
            last = max(k + 1, np.searchsorted(days[rows], days[rows[k]] + _AT_ONCE_DAYS))
            away = np.abs(logs[k : last + 1] - logs[k - 1])
            back = np.flatnonzero(away < _UNDONE * away[0])
            if k <= done or not back.size or away[: back[0]].min() < (1 - _UNDONE) * away[0]:
                continue
            done = k + int(back[0])
            before, after = values[rows[[k - 1, done]], column]
            found += [
                (row, column, f"{values[row, column]:.6g}, between {before:.6g} and {after:.6g}")
                for row in rows[k:done].tolist()
            ]
    if not found:
        return prices, found
    cleaned = values.copy()
    cleaned[[row for row, _, _ in found], [column for _, column, _ in found]] = np.nan
    table = pd.DataFrame(cleaned, prices.index, prices.columns)
    table.attrs = prices.attrs
    return table, found


CALM = 0.04  # a yearly volatility under which interest can make up most of an asset's edge
SPLIT = "possible unadjusted split"
ADJUSTED = "split adjusted"

_LARGE, _LEAST_SPLIT = 1.25, 1.45
_AROUND = np.r_[0:20, 22:42]  # twenty moves on each side, less the next, which may undo it
_SPLIT_FACTORS = np.array([1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50, 100])


def cash_like_assets(prices: pd.DataFrame) -> list[str]:
    """Assets whose gains are mostly interest, such as T-bill and short-bond funds."""
    found = []
    for asset, dates, quotes in _histories(prices, range(prices.shape[1])):
        if len(quotes) > 10:
            per_year, moves = periods_per_year(dates), np.diff(np.log(quotes))
            mean, volatility = moves.mean() * per_year, moves.std() * np.sqrt(per_year)
            if volatility < 0.01 or (volatility < CALM and mean > 0.8 * volatility):
                found.append(asset)
    return found


class Move(NamedTuple):
    date: pd.Timestamp
    asset: str
    event: str
    detail: str
    split: float  # new shares for each old one; 1 for a bad print


def odd_moves(prices: pd.DataFrame, least: float = _LARGE) -> list[Move]:
    """Likely unadjusted splits and bad prints, but for those that `mark_adjusted` vouched for.

    Assets that never moved `least`-fold are passed over. This looks at both sides of a move,
    so it is for checks only and never for a decision.
    """
    real = provenance(prices).real_moves
    moves = [
        Move(dates[i], asset, event, detail, split)
        for asset, dates, quotes in _histories(prices, large_moves(prices.to_numpy(), least))
        for i, event, detail, split in _odd_moves(
            dates, quotes, partial(_others, prices, asset, dates)
        )
    ]
    return sorted(move for move in moves if (move.date, move.asset) not in real)


def _others(prices: pd.DataFrame, asset: str, dates: pd.DatetimeIndex, step: int) -> float:
    """The other assets' median log move over one of this asset's steps; 0 if they are few."""
    before, after = prices.to_numpy()[prices.index.searchsorted(dates[step : step + 2])]
    after[prices.columns.get_loc(asset)] = np.nan
    ratios = (after / before)[~np.isnan(after / before)]
    return float(np.log(np.median(ratios))) if len(ratios) >= 4 else 0.0


def _split_factor(move: float, calm: float) -> float | None:
    """New shares for each old one, if the log move is close to a split, given the usual move."""
    factor = _SPLIT_FACTORS[np.abs(np.log(_SPLIT_FACTORS) - abs(move)).argmin()]
    if abs(move) > np.log(5) and abs(abs(move) - np.log(factor)) > 0.06:
        factor = round(np.exp(abs(move)))
    # The smaller the split, the more often real moves resemble it, so the closer it must match.
    slack = {1.5: 0.015, 2: np.clip(2.5 * calm if move < 0 else 0, 0.06, 0.09), 2.5: 0.04}.get(
        factor, 0.15
    )
    if abs(abs(move) - np.log(factor)) >= slack or (factor == 1.5 and move > 0):
        return None
    return factor if move < 0 else 1 / factor


def suspicious_moves(prices: pd.DataFrame) -> pd.DataFrame:
    """`odd_moves` as rows of date, asset, event and detail."""
    rows = [move[:4] for move in odd_moves(prices)]
    return pd.DataFrame(rows, columns=list(Move._fields[:4])).astype({"date": "datetime64[us]"})


def likely_splits(prices: pd.DataFrame) -> list[Move]:
    return [move for move in odd_moves(prices, _LEAST_SPLIT) if move.event == SPLIT]


def mark_adjusted(prices: pd.DataFrame, assets: list[str] | None = None) -> pd.DataFrame:
    """Record that these assets' prices are adjusted for splits, so what looks like one is real.

    The moves are listed one by one, so a split that is put into a copy later is still found.
    """
    found = likely_splits(
        prices if assets is None or len(assets) == prices.shape[1] else prices[assets]
    )
    return vouch(
        prices, real_moves=provenance(prices).real_moves | {(x.date, x.asset) for x in found}
    )


def adjusted(market: Market, splits: list[Move]) -> Market:
    """The market with the prices and volumes before each split restated in the later shares."""
    prices, volumes = market.prices.copy(), market.volumes
    volumes = None if volumes is None else volumes.copy()
    for move in splits:
        prices.loc[prices.index < move.date, move.asset] /= move.split
        if volumes is not None and move.asset in volumes:
            volumes.loc[volumes.index < move.date, move.asset] *= move.split
    vouch(prices, splits_adjusted=tuple((x.date, x.asset, x.detail) for x in splits))
    return replace(market, prices=prices, volumes=volumes)


def describe_events(events: pd.DataFrame) -> list[str]:
    rows = events.itertuples(index=False)
    return [f"{asset} on {date.date()}: {event}, {detail}." for date, asset, event, detail in rows]


def _odd_moves(
    dates: pd.DatetimeIndex, quotes: np.ndarray, others: Callable[[int], float]
) -> Iterator[tuple[int, str, str, float]]:
    moves = np.diff(np.log(quotes))
    large = np.flatnonzero(np.abs(moves) > np.log(_LARGE))
    if not large.size:
        return
    # The upper quartile of the moves around each, since a thinly traded asset's median is zero.
    padded = np.concatenate([np.full(20, np.inf), np.abs(moves), np.full(22, np.inf)])
    nearby = np.sort(padded[large[:, None] + _AROUND], axis=1)
    count = np.isfinite(nearby).sum(axis=1)
    usual = np.where(count > 0, nearby[np.arange(len(large)), (count - 1) * 3 // 4], 0)
    explained = -1
    for i, around in zip(large.tolist(), usual.tolist(), strict=True):
        if i <= explained or (size := abs(moves[i])) < min(5 * around, np.log(5)):
            continue
        step = f"{quotes[i]:.6g} to {quotes[i + 1]:.6g} ({np.expm1(moves[i]):+.0%})"
        undone = np.flatnonzero(np.abs(np.cumsum(moves[i : i + 3])) < 0.15 * size)
        unusual = size >= min(8 * around, np.log(5))
        if len(undone):
            explained = i + undone[0]
            if unusual:
                back = f"{step}, then back to {quotes[explained + 1]:.6g}"
                yield i + 1, "possible bad print", back, 1.0
        if len(undone) or size < np.log(_LEAST_SPLIT):
            continue
        if moves[i] < 0 and _ends_halt(day_numbers(dates[: i + 2]), moves):
            continue  # It is booked as the crash that it usually is.
        calm, market = np.sort(padded[i : i + 20])[14], others(i)
        own = moves[i] - market * (market < -0.03)
        split = _split_factor(moves[i], calm) or _split_factor(own, calm)
        # News is shared by the market, or goes on moving the price. A split does neither.
        turmoil = np.abs(moves[i + 1 : i + 4]).sum() / 3 > max(4 * calm, 0.1)
        if split and (unusual or split >= 2) and not turmoil and market / moves[i] < 1 / 3:
            ratio = Fraction(split).limit_denominator(10**6)
            words = f"{step}, close to a {ratio.numerator}-for-{ratio.denominator} split"
            yield i + 1, SPLIT, words, split
        elif size > np.log(5):
            yield i + 1, "possible bad print", f"{step} in one step", 1.0


def _ends_halt(days: np.ndarray, moves: np.ndarray) -> bool:
    """Whether a price that had moved was missing, or stood still, for long before the last day."""
    last, pause = len(days) - 2, max(GRACE_DAYS, 2.5 * usual_gap(days[-22:-1]))
    since = np.searchsorted(days, days[-1] - pause, "right") - 1
    return bool(
        since > 0 and not moves[since:last].any() and (since == last or moves[:since].any())
    )


def _histories(
    prices: pd.DataFrame, columns: Iterable[int]
) -> Iterator[tuple[str, pd.DatetimeIndex, np.ndarray]]:
    """Each asset with the dates on which it has a price, and those prices."""
    values = prices.to_numpy()
    for column in columns:
        known = ~np.isnan(values[:, column])
        dates = prices.index if known.all() else prices.index[known]
        yield prices.columns[column], dates, values[:, column][known]
