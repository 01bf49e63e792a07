"""Columns of numbers that are not prices: volumes, yields, years and IDs.

Such a column bounces back or climbs without fail, so a strategy that trades it looks brilliant.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, listed
from ratiorl.market.currencies import (
    check_one_currency,
)
from ratiorl.market.dates import periods_per_year
from ratiorl.market.provenance import provenance

# Behaviour is judged on a column's first prices, so no later row decides whether it may be used.
_SAMPLE = 240
_HIGHEST_YIELD = 30

_VOLUME = re.compile(r"\b(vol|volumes?|volumen|turnover|shares|open int(erest)?|qty|trades)\b")
_YIELD = re.compile(
    r"\b(yields?|yld|ytm|ytw|oas|spread|rates?|rendite|libor|euribor|sofr|sonia|fed ?funds"
    r"|d?gs\d+(mo)?|d?tb\d+(ms|wk|yr)?|usgg\w+|d?baa|[ab]aa10ym?|t10y[23]\w*)\b"
    r"|%"
)
_TENOR = re.compile(r"\b[a-z]{0,4}\d\d? ?(y|yr|year|m|mo|month)\b")
# Rates whose names could pass for tickers. Cboe's yields are quoted at ten times their level too.
_RATE = re.compile(r"\^?(dff|effr|obfr|sofr|estr|iorb|ioer|dtb\d|ecbdfr|iudsoia|d?prime)")
_CBOE_YIELD = re.compile(r"[\^$]?(tnx|irx|fvx|tyx)")
_FUND = re.compile(
    r"\b(high (dividend )?yield|(low|min) vol|floating rate|exchange rate|fund|etf|nav|price|tr)\b"
)
_FEAR = re.compile(r"\^?(vix|vxo|vvix|vixcls)( index| close)?")
_LABEL = re.compile(
    r"\b(id|permno|permco|gvkey|sic|siccd|code|row|number|unnamed|date)\b"
    r"|^(#|no|n|index|(fiscal |f)?year|yr|quarter|month|week|weekday|day)$"
)
_HEADINGS = (_VOLUME, _YIELD, _TENOR, _RATE, _CBOE_YIELD, _LABEL, _FEAR)


class NonPrice(NamedTuple):
    kind: str  # as in "it looks like ..."
    sure: bool  # its heading and its behaviour agree, or it could be nothing else
    positive: bool  # throughout, as prices are


def check_assets(prices: pd.DataFrame) -> None:
    """Refuse checked prices that cannot be traded as one portfolio."""
    refuse(non_prices(prices))
    check_one_currency(prices)


def refuse(found: dict[str, NonPrice], option: str = "--column all") -> None:
    """`option` vouches for the columns. It is offered only if they could be prices."""
    if found:
        what = listed((f"{name} looks like {each.kind}" for name, each in found.items()), 4)
        keyword = "column= in rr.read_prices" if option.startswith("--column") else "roles="
        vouch = f" If they are prices, say so with {option} ({keyword})."
        raise InputError(
            f"{what}, not prices. Remove such columns, or give them as signals or volumes."
            + vouch * all(each.positive for each in found.values())
        )


def non_prices(table: pd.DataFrame) -> dict[str, NonPrice]:
    """The columns that are something other than prices."""
    values, vouched = table.to_numpy(), provenance(table).are_prices
    found, unusual = {}, _unusual(values)
    for i, name in enumerate(table.columns.tolist()):
        words = _words(name)
        headed = any(pattern.search(words) for pattern in _HEADINGS)
        if name in vouched or not (headed or unusual[i]):
            continue
        rows = np.flatnonzero(np.isfinite(values[:, i]))
        if not len(rows):
            continue
        sample, positive = values[rows[:_SAMPLE], i], bool(values[rows, i].min() > 0)
        if kind := _by_heading(name, sample) or _by_calendar(values[rows, i], table.index[rows]):
            found[name] = NonPrice(kind, True, positive)
        elif _bounces(sample, table.index[rows[:_SAMPLE]], beside_prices=not unusual.all()):
            found[name] = NonPrice("volumes or IDs", False, positive)
    return found


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.()\[\]]+", " ", name).casefold().strip()


def _unusual(values: np.ndarray) -> np.ndarray:
    """A quick sieve: the columns that start with whole numbers, or move a lot from row to row."""
    first = np.zeros(values.shape[1], int)
    late = np.flatnonzero(np.isnan(values[0]))
    first[late] = [np.isnan(values[:, i]).argmin() for i in late]
    rows = first + np.arange(min(len(values), 40))[:, None]
    top = np.take_along_axis(values, np.minimum(rows, len(values) - 1), axis=0)
    top[np.isinf(top)] = np.nan
    steps = np.abs(np.diff(top, axis=0))
    calm = np.count_nonzero(steps < 0.08 * top[1:], axis=0) > 0.6 * (steps >= 0).sum(axis=0)
    return ~(np.abs(top - np.round(top)) > 0).any(axis=0) | ~calm


def _by_heading(name: str, sample: np.ndarray) -> str | None:
    """What a heading suggests, if the numbers bear it out. Funds have such names too."""
    words, whole = _words(name), bool((sample == np.round(sample)).all())
    ticker = name.isupper() and len(name) <= 4 and name.isalpha()
    moves = _moves(sample)
    if _VOLUME.search(words) and not _FUND.search(words):
        wild = len(moves) and np.median(np.abs(moves)) > 0.1
        if (whole and sample.max() > 1000) or ((whole or wild) and not ticker):
            return "volumes"
    if _LABEL.search(words) and whole and not (ticker and len(sample) < 10):
        # An index may be a market's, but that does not start at 0 or 1.
        return None if words == "index" and sample.min() > 1 else "IDs or parts of a date"
    if _FEAR.fullmatch(words) and 5 < np.median(sample) < 200:
        return "a volatility index"
    if np.median(sample) < _HIGHEST_YIELD * (10 if _CBOE_YIELD.fullmatch(words) else 1) and (
        _RATE.fullmatch(words) or _CBOE_YIELD.fullmatch(words)
    ):
        return "yields"
    if np.median(sample) < _HIGHEST_YIELD and not ticker and not _FUND.search(words):
        # A bond index rebased to 1 may have a maturity in its name, but it moves far less.
        lively = sample.min() <= 0 or (len(moves) and np.median(np.abs(moves)) > 0.002)
        if (_YIELD.search(words) or (_TENOR.search(words) and lively)) and not _rebased(sample):
            return "yields"
    return None


def _rebased(sample: np.ndarray) -> bool:
    return (
        sample[0] in (1, 10) and len(sample) > 1 and (sample[1:] != np.round(sample[1:], 3)).any()
    )


def _by_calendar(column: np.ndarray, dates: pd.DatetimeIndex) -> str | None:
    if len(column) < 12 or (column != np.round(column)).any():
        return None
    year, month, day = dates.year, dates.month, dates.day
    if (np.abs(column - year) <= 1).all() and (np.ptp(column) or column[0] == year[0]):
        return "years"
    parts = [month, day, dates.quarter, 100 * year + month, 10_000 * year + 100 * month + day]
    if np.ptp(column) and any((column == part).all() for part in parts):
        return "parts of a date"
    counts = len(column) >= 60 and set(np.diff(column)) in ({1}, {-1})
    return "row numbers" if counts and not 1 < column.min() <= 1000 else None


def _bounces(sample: np.ndarray, dates: pd.DatetimeIndex, beside_prices: bool) -> bool:
    """Whether large moves are mostly undone by the next. Prices stay where they went."""
    moves = _moves(sample)
    # A penny stock bounces too, between a few ticks.
    if len(moves) < 20 or len(np.unique(sample)) < len(sample) / 3:
        return False
    large = np.median(sample) >= 1000
    counts = large and (sample == np.round(sample)).all()
    usual = min(map(np.median, np.array_split(np.abs(moves), 2)))
    if usual < 0.08 or not (large or beside_prices):
        return False
    if counts and usual * np.sqrt(periods_per_year(dates)) > 1.5:  # a volatility past 220%
        return True
    limit = np.quantile(np.abs(moves), 0.9)
    moves = np.clip(moves - np.median(moves), -limit, limit)
    reversal = -(moves[1:] @ moves[:-1]) / (moves @ moves or 1)
    standard_errors = 2 if counts else 3.5
    return bool(reversal > max(0.15, standard_errors / np.sqrt(len(moves))))


def _moves(sample: np.ndarray) -> np.ndarray:
    return np.diff(np.log(sample[(sample > 0)]))
