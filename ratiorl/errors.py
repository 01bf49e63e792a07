"""Errors whose message is meant for the user: what is wrong, where, and what to do."""

from collections.abc import Iterable


class RatioRLError(Exception):
    """The base of all our errors. The command line prints these without a traceback."""


class InputError(RatioRLError, ValueError):
    """Data or a setting that cannot be used."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short if there are many."""
    words = [str(name) for name in names]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more
