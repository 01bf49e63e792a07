"""Errors whose message is meant for the user: what is wrong, where, and what to do."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# Control codes but the line feed, and the marks that reverse the direction of text.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text that may hold users' names, without the codes that a terminal would obey."""
    return _CONTROL.sub(" ", text)


class RatioRLError(Exception):
    """The base of all our errors. The command line prints these without a traceback.

    Example:
    >>> try:
    ...     rr.read_prices("no-such-file.csv")
    ... except rr.RatioRLError as error:
    ...     message = str(error)
    """

    def __str__(self) -> str:
        return printable(super().__str__())


class InputError(RatioRLError, ValueError):
    """Data or a setting that cannot be used.

    Example:
    >>> try:
    ...     rr.Context(fee_bps=-1)
    ... except rr.InputError as error:
    ...     message = str(error)
    """


@contextmanager
def inside(table: str) -> Iterator[None]:
    """Says which table an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {table}: {error}") from error


def quoted(value: object) -> str:
    """A refused value for a message. Anything long, such as a table, is named by its type."""
    text = repr(value)
    if isinstance(value, str):
        return text if len(text) <= 80 else f"{text[:80]}…"
    return text if len(text) <= 80 and "\n" not in text else f"this {type(value).__name__}"


def counted(number: float, noun: str) -> str:
    return f"{number:,.12g} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short if there are many."""
    words = [str(name) for name in names]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return printable(", ".join(words[:most])) + more
