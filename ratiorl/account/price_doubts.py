"""Reasons to doubt that the last prices are those at which an account can trade today."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ratiorl.account.statement import Statement
from ratiorl.errors import InputError, listed
from ratiorl.market.currencies import (
    MINOR_UNITS,
    could_be_one,
    currency_of,
    implied_by_name,
    major_unit,
    per_unit,
)
from ratiorl.market.dates import usual_gap
from ratiorl.market.history import History
from ratiorl.market.provenance import provenance

OLD_DAYS = 7
_JUMP = (1.4, 1.9)  # in the last week: a 3-for-2 or a 2-for-1 split, less a day's real move
_USUAL_STEPS = 15  # what makes a jump between those bounds
_OTHER_UNIT = 8.0  # in the last year: a slipped decimal mark, less a day's real move
_MOST_POUNDS = 1000  # Hardly any London share costs more.
_BROKER_GAP = 1.2


def age_in_days(history: History) -> int:
    return (pd.Timestamp.now() - history.dates[-1]).days


def price_doubts(history: History, price: np.ndarray, statement: Statement) -> list[str]:
    """A sentence for each doubt. Two currencies that both match the prices are refused outright."""
    _check_units(history, statement)
    return [
        *_old(history, statement),
        *_jumps(history),
        *_perhaps_pence(history, price),
        *_contradictions(history, price, statement),
    ]


def _old(history: History, statement: Statement) -> Iterator[str]:
    gap = usual_gap(history.days[-60:]) if history.length > 3 else 1
    sample = provenance(history.market.prices).is_sample
    if (age := age_in_days(history)) > OLD_DAYS + (gap if gap > 4 else 0) and not sample:
        yield f"The prices end on {history.dates[-1]:%Y-%m-%d}, {age:,} days ago."
    moved = history.returns.any(axis=0)
    if (filled := history.frozen[-1] & moved & (statement.quantity != 0)).any():
        yield (
            f"The price of {listed(np.array(history.assets)[filled])} has not changed for over "
            "two weeks, as if it were filled forward."
        )


def _perhaps_pence(history: History, price: np.ndarray) -> Iterator[str]:
    for asset, last in zip(history.assets, price, strict=True):
        in_pounds = _quoted_in(history, asset) == "GBP" and implied_by_name(asset) == "GBp"
        if in_pounds and (pounds := _local_price(history, asset, last)) > _MOST_POUNDS:
            yield f"{asset} is {pounds:,.0f} pounds a share. For pence, give --currencies GBp."


def _check_units(history: History, statement: Statement) -> None:
    """Prices in pence are right as they stand, so confirming them would settle nothing."""
    settled = {*provenance(history.market.prices).quoted_in}
    settled |= {history.assets[i] for i, row in statement.rows if row.price and row.value}
    minor = [x for x in history.assets if implied_by_name(x) in MINOR_UNITS]
    if minor and not settled.intersection(minor):
        code = implied_by_name(minor[0]) or ""
        raise InputError(
            f"{listed(minor, 3)} may be priced in {code}, of which {MINOR_UNITS[code][1]} make one "
            f"{major_unit(code)}: say which with --currencies {code} or {major_unit(code)} "
            "(currencies= in rr.Market)."
        )


def _jumps(history: History) -> Iterator[str]:
    """Even a vendor's adjusted prices have these, and one wrong last price sizes the orders."""
    year = history.prices.ffill().to_numpy()[-history.rows_in(365) - 1 :]
    steps = np.nan_to_num(np.abs(np.diff(np.log(year), axis=0)))
    limits = np.full(steps.shape, np.log(_OTHER_UNIT))
    usual = steps.sum(axis=0) / np.maximum(np.count_nonzero(steps, axis=0), 1)
    limits[len(steps) - history.rows_in(OLD_DAYS) :] = np.clip(_USUAL_STEPS * usual, *np.log(_JUMP))
    for row, i in np.argwhere((steps >= limits) & history.alive[-1]).tolist():
        date = history.dates[row - len(steps)]
        yield (
            f"{history.assets[i]} went from {year[row, i]:.6g} to {year[row + 1, i]:.6g} on "
            f"{date:%Y-%m-%d}."
        )


def _contradictions(history: History, price: np.ndarray, statement: Statement) -> Iterator[str]:
    """Where the broker's prices or currencies are not ours."""
    ours = currency_of(history.market.prices)
    matching: dict[str, str] = {}
    theirs: dict[str, str] = {}
    for i, row in statement.rows:
        asset = history.assets[i]
        if row.currency and ours and not could_be_one({row.currency, ours}):
            # Ours have been converted. A broker may give the value in either currency.
            in_local = row.currency == major_unit(_quoted_in(history, asset))
            if in_local and row.price and history.alive[-1, i]:
                local = _local_price(history, asset, price[i])
                gaps = np.abs(np.log(abs(row.price) / np.array([local, price[i]])))
                if gaps.min() > np.log(_BROKER_GAP):
                    yield (
                        f"{asset} is {row.price:.6g} {row.currency} at the broker, and {local:.6g} "
                        "in the prices."
                    )
            continue
        theirs |= {row.currency: asset} if row.currency else {}
        if not row.price or not history.alive[-1, i]:
            continue
        if abs(np.log(abs(row.price) / price[i])) > np.log(_BROKER_GAP):
            yield f"{asset} is {row.price:.6g} at the broker, and {price[i]:.6g} in the prices."
        elif row.currency:
            matching[row.currency] = asset
    if not could_be_one(set(matching)):
        raise InputError(
            f"The prices are in several currencies, as the holdings show: {_each(matching)}. "
            "Convert the prices to the account's currency; see --currency, --currencies and --fx."
        )
    if not could_be_one(set(theirs)):
        yield f"The holdings are in several currencies, {_each(theirs)}; the prices must be in one."


def _quoted_in(history: History, asset: str) -> str:
    return provenance(history.market.prices).quoted_in.get(asset, "")


def _local_price(history: History, asset: str, price: float) -> float:
    """In whole units of the currency from which it was converted."""
    known, code = provenance(history.market.prices), major_unit(_quoted_in(history, asset))
    return price / per_unit(code, known.currency or code, known.fx, history.dates[-1:])[0]


def _each(assets: dict[str, str]) -> str:
    return listed(f"{asset} in {currency}" for currency, asset in assets.items())
