"""The options that say where a run's data comes from and how to read it, declared once.

`Source`, a config's keys and the flags come from these fields, so nothing heavy is imported here.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ratiorl.terms.options import option

EVERY_COLUMN = "all"
DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = ("point", "comma")
RATE_UNITS = ("yield-percent", "yield-decimal", "return-percent", "return-decimal")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a user can say about a file. None leaves it to the file."""

    column: str | None = option(
        None, "The column that holds the price, or all if each is an asset.", metavar="NAME"
    )
    date_column: str | None = option(None, "The prices' column of dates.", metavar="NAME")
    asset_column: str | None = option(
        None, "The column that names each price's asset.", metavar="NAME"
    )
    sheet: str | None = option(None, "The sheet that holds the prices.", metavar="NAME")
    timezone: str | None = option(
        None, "The exchange's zone, such as Australia/Sydney, for times in UTC.", metavar="ZONE"
    )
    encoding: str | None = option(
        None,
        "The code page of text that is not UTF-8 or UTF-16, such as shift_jis.",
        unset="cp1252",
        metavar="NAME",
    )
    date_order: str | None = option(
        None, "How to read dates such as 01/02/2024.", choices=DATE_ORDERS
    )
    decimal: str | None = option(
        None, "The decimal mark, where a file leaves it open.", choices=DECIMAL_MARKS
    )
    roles: Any = option(
        (),
        "What a column or row means, in a file that is not the prices: Joined=start, Fee=ignore.",
        "repeated",
        metavar="NAME=ROLE",
    )

    @staticmethod
    def of(values: Mapping[str, Any]) -> "Reading":
        """The options among `values`, which may hold others too."""
        given = {each.name: values.get(each.name) for each in fields(Reading)}
        roles = given.pop("roles") or ()
        return Reading(**{k: str(x) for k, x in given.items() if x is not None}, roles=roles)

    def spelling(self) -> dict[str, Any]:
        """The options that apply to every file of a run. The others describe its prices."""
        names = ("timezone", "encoding", "date_order", "decimal", "roles")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, kw_only=True)
class PriceFileOptions(Reading):
    end: str | None = option(None, "The last date to use, inclusive.", metavar="DATE")
    returns: str | None = option(
        None, "The files hold returns of this kind.", choices=("decimal", "percent", "log")
    )
    currency: str | None = option(None, "Convert all prices to this currency.", metavar="CODE")
    currencies: str | dict[str, str] | None = option(
        None,
        "What the files' assets are priced in: VOD.L=GBp,.DE=EUR, one code for all, or a file of "
        "asset and code.",
        metavar="CODES|FILE",
    )
    fx: str | None = option(
        None, "Exchange rates by date: a column for each code, in units of --currency.", "file"
    )


@dataclass(frozen=True, kw_only=True)
class PriceOptions:
    prices: tuple[str, ...] | str = option(
        (),
        "Price files, or a folder of them. With no files and no tickers, the sample is used.",
        "files",
    )
    risk_free: float | str | None = option(
        None,
        "An annual rate (0.03 or 3%) or a file. US dollar tickers default to T-bills.",
        metavar="RATE|FILE",
    )
    risk_free_unit: str | None = option(
        None,
        "What that file holds, if unclear: yield- or return-, then percent or decimal.",
        choices=RATE_UNITS,
        metavar="UNIT",
    )
    refresh: bool = option(False, "Download tickers again, even if they are saved.", "flag")
    no_repair: bool = option(False, "Take Yahoo's prices as they come, errors and all.", "flag")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """The tables that go beside the prices in a `Market`."""

    signals: tuple[str, ...] | str | dict[str, str] = option(
        (),
        "Files of signals: a column for each signal, or for each asset. NAME=FILE names one.",
        "files",
    )
    delay: Any = option(
        (),
        "When a signal's values become known: after N of its periods, or days such as 45d.",
        "repeated",
        unset="1",
        metavar="NAME=N",
    )
    members: str | None = option(
        None, "Who may be held: spells of asset, start and end, or true and false by date.", "file"
    )
    volumes: tuple[str, ...] | str = option(
        (), "Shares traded, by date and asset. With --capital, trades pay impact.", "files"
    )
    spreads: float | str | dict[str, float] | None = option(
        None,
        "The full bid-ask spread as a share of the price (0.05%), or a file of them.",
        metavar="X|FILE",
    )


def split_name(text: str, folder: Path = Path()) -> tuple[str | None, str]:
    """The name, if any, and the file in NAME=FILE. A file such as EURUSD=X.csv is left whole."""
    name, equals, path = text.partition("=")
    if not (name and equals) or {"/", os.sep} & set(name) or is_file(folder / text):
        return None, text
    return name, path


def is_file(name: Any) -> bool:
    """Whether a setting names a file or a folder that exists. Unlike `Path`, it never raises."""
    return isinstance(name, str | os.PathLike) and os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111
