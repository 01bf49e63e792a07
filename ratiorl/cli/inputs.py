"""The options that say where prices come from. Their names are the fields of `Source`."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


class Number(click.ParamType):
    """A number as people type it, such as 10,000 or, for a share, 25%; or one of some words."""

    name = "number"

    def __init__(self, share: bool = False, words: tuple[str, ...] = ()) -> None:
        self.share, self.words = share, words

    def convert(self, value: Any, param: Any, ctx: Any) -> float | str:
        text = str(value).strip()
        if text.lower() in self.words:
            return text.lower()
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text):
            text = text.replace(",", "")
        if text.endswith("%") and self.share:  # In --fee-bps 0.1% it would be misread.
            return click.FLOAT(text[:-1], param, ctx) / 100
        return click.FLOAT(text, param, ctx)


NUMBER = Number()


class _Path(click.Path):
    """A path with its ~ expanded, which the shell does not do in --out=~/file."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111 (never raises)


FILE = _Path(path_type=Path)
FOLDER = _Path(path_type=Path, file_okay=False)


class SeveralWords(click.Option):
    """An option that takes every word up to the next option, as a shell glob gives them."""

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        super().add_to_parser(parser, ctx)
        # click has no public hook for an option with any number of values.
        parsed = parser._long_opt[self.opts[0]]
        take_one = parsed.process

        def take_all(value: str, state: Any) -> None:
            take_one(value, state)
            while state.rargs and not state.rargs[0].startswith("-"):
                take_one(state.rargs.pop(0), state)

        parsed.process = take_all


def together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


spelling_options = together(
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
        help="How to read dates such as 01/02/2024, where a file leaves it open.",
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"], case_sensitive=False),
        help="The decimal mark, where a file leaves it open.",
    ),
)

reading_options = together(
    click.option("--end", metavar="DATE", help="The last date to use, inclusive."),
    click.option(
        "--returns",
        type=click.Choice(["decimal", "percent"], case_sensitive=False),
        help="The files hold returns in this unit, not prices.",
    ),
    click.option("--column", metavar="NAME", help="The column that holds the price."),
    spelling_options,
)

price_options = together(
    click.argument("tickers", nargs=-1, metavar="[TICKER]..."),
    click.option(
        "--prices",
        cls=SeveralWords,
        multiple=True,
        metavar="FILE...",
        help="Price files, or a folder of them. With no files and no tickers, the sample is used.",
    ),
    click.option(
        "--risk-free",
        metavar="RATE|FILE",
        help="An annual rate (0.03 or 3%) or a file. US dollar tickers default to T-bills.",
    ),
    click.option(
        "--risk-free-unit",
        type=click.Choice(["yield-percent", "yield-decimal", "return-percent", "return-decimal"]),
        metavar="UNIT",
        help="What that file holds, if unclear: yield- or return-, then percent or decimal.",
    ),
    click.option("--currency", metavar="CODE", help="Convert all tickers to this currency."),
    reading_options,
)
