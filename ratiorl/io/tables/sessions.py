"""Which trading day a time stamp belongs to. In UTC, a day's bar may start the evening before."""

import zoneinfo

import numpy as np
import pandas as pd

from ratiorl.errors import InputError

_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6
# Hours in UTC. From the first it is tomorrow in New Zealand; at the second, New York's day ends.
_LATE, _EVENING = 10, 21


def check_zone(zone: str) -> None:
    try:
        zoneinfo.ZoneInfo(zone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError, TypeError):
        raise InputError(
            f"--timezone is a name such as Australia/Sydney or UTC, not {zone!r}."
        ) from None


def session_times(
    written: np.ndarray, offsets: np.ndarray, zone: str | None, notes: list[str]
) -> np.ndarray:
    """Times on each bar's trading day. `offsets` from UTC are NaT where none is stated."""
    stated = ~np.isnat(offsets)
    if not stated.any() and (np.isnat(written) | (written == written.astype("M8[D]"))).all():
        return written
    utc = pd.DatetimeIndex(np.where(stated, written - offsets, written))
    days, hours = utc.day_of_week.to_numpy(), utc.hour.to_numpy()
    closing = (hours == 23) & (utc.minute == 59)
    evening = (hours >= _EVENING) & ~closing
    overnight = _SUNDAY in days[evening] and not np.isin(days[evening], [_FRIDAY, _SATURDAY]).any()
    rest = stated & ~(evening & overnight) & utc.notna()
    times = written.copy()
    if zone:
        local = utc[rest].tz_localize("UTC").tz_convert(zone).tz_localize(None)
        # The zone may be meant for another file of the same run.
        if _on_weekends(local) and not _on_weekends(pd.DatetimeIndex(written[rest])):
            notes.append(f"the dates were kept as written, since in {zone} some fall on weekends.")
        else:
            times[rest] = local
    else:
        late = rest & (offsets == np.timedelta64(0, "s")) & (hours >= _LATE) & ~closing
        if _SUNDAY in days[late] or ((hours[late] > _EVENING).any() and _FRIDAY not in days[late]):
            raise InputError(
                f"Its times are in UTC, and at {utc[late][0]:%Y-%m-%d %H:%M} it was the next day "
                "at some exchanges. Name the exchange's zone with --timezone, such as "
                "Australia/Sydney, or give --timezone UTC."
            )
    if overnight:
        times[evening] = utc[evening] + pd.Timedelta(hours=24 - _EVENING)
        if (times[evening].astype("M8[D]") > written[evening]).any():
            notes.append("bars that open on Sunday to Thursday evenings were dated the next day.")
    return times


def _on_weekends(times: pd.DatetimeIndex) -> bool:
    return bool((times.day_of_week >= _SATURDAY).any())
