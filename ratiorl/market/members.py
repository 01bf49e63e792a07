"""Who was in an index, from a true/false table or a list of spells."""

from typing import Any

import numpy as np
import pandas as pd

from ratiorl.checks import is_list
from ratiorl.errors import InputError
from ratiorl.market.dates import as_date, check_dates
from ratiorl.market.prices import check_size

_SPELL = ["asset", "start", "end"]
_FRIDAY, _SATURDAY = 4, 5
_FORMS = "a true/false frame by date and asset, or spells with the columns asset, start and end"


def as_members(members: Any) -> pd.DataFrame:
    """A true/false frame, whose rows each hold until the next."""
    if not isinstance(members, pd.DataFrame):
        if not (is_list(members) and len(members)) or not all(
            is_list(x) and len(x) == 3 for x in members
        ):
            raise InputError(f"Give {_FORMS}.")
        members = pd.DataFrame(list(members))
        members = members if "start" in members else members.set_axis(_SPELL, axis=1)
    if members.empty:
        raise InputError(f"The table is empty. Give {_FORMS}.")
    headings = [str(name).strip().lower() for name in members.columns]
    if {"start", "end"} <= set(headings):
        spells = members.set_axis(headings, axis=1)
        others = [name for name in headings if name not in ("start", "end")]
        assets = spells["asset" if "asset" in others else others[0]] if others else spells.index
        return _from_spells(assets, spells["start"], spells["end"])
    flags = members.isin([True, False]) | members.isna()
    dates = check_dates(members.index)
    if not flags.all(axis=None):
        row, column = np.argwhere(~flags.to_numpy())[0]
        raise InputError(
            f"{members.columns[column]} has {members.iat[row, column]} on {dates[row]:%Y-%m-%d}. "
            f"Give {_FORMS}."
        )
    names = pd.Index([str(name) for name in members.columns])
    if names.has_duplicates:
        raise InputError(f"More than one column is named {names[names.duplicated()][0]}.")
    return pd.DataFrame(members.isin([True]).to_numpy(), dates, names).sort_index()


def _from_spells(assets: Any, starts: pd.Series, ends: pd.Series) -> pd.DataFrame:
    """A spell runs from `start` to the day before `end`, or on without one."""
    spells = []
    for asset, start, end in zip(map(str, assets), starts, ends, strict=True):
        joined = as_date(start, f"The start of {asset}'s spell")
        left = None if pd.isna(end) or end == "" else as_date(end, f"The end of {asset}'s spell")
        if left is not None and left < joined:
            raise InputError(
                f"{asset}'s spell ends on {left:%Y-%m-%d}, before it starts on "
                f"{joined:%Y-%m-%d}. Correct the dates."
            )
        spells.append((asset, joined, left))
    joins = {(asset, joined) for asset, joined, _ in spells}
    changes = [(joined, asset, 1) for asset, joined, _ in spells]
    for asset, _, left in spells:
        if left is not None:
            # A spell that resumes the next day, or after the weekend, never ended.
            resumed = (day for day in _next_days(left) if (asset, day) in joins)
            changes.append((next(resumed, left), asset, -1))
    table = pd.DataFrame(changes, columns=["date", "asset", "change"])
    check_size(table.date.nunique(), table.asset.nunique())
    held = table.groupby(["date", "asset"]).change.sum().unstack(fill_value=0).cumsum()
    return (held > 0).set_axis(check_dates(held.index)).rename_axis(columns=None)


def _next_days(day: pd.Timestamp) -> list[pd.Timestamp]:
    """The days after this one, up to the next weekday."""
    ahead = {_FRIDAY: 3, _SATURDAY: 2}.get(day.weekday(), 1)
    return [day + pd.Timedelta(days=days) for days in range(1, ahead + 1)]
