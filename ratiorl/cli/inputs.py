"""Kinds of value, flags made from the options' declarations, and those that fill a `Source`."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from ratiorl.io.reading import PriceFileOptions, PriceOptions, TableOptions
from ratiorl.terms.options import declared, described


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


def one_word_each(command: click.Command, words: list[str]) -> list[str]:
    """The arguments with `--prices a b` written as `--prices a --prices b`, for click."""
    several = {flag for x in command.params if isinstance(x, SeveralWords) for flag in x.opts}
    written: list[str] = []
    flag = None
    for i, word in enumerate(words):
        if word == "--":
            return written + words[i:]
        if word.startswith("-"):
            flag = word.partition("=")[0]
        elif flag in several and written[-1] != flag:
            written.append(flag)
        written.append(word)
    return written


def together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


_METAVARS = {"number": "X", "share": "X", "count": "N", "file": "FILE", "files": "FILE..."}


def flags_of(*groups: type, only: Collection[str] = ()) -> Callable[[Any], Any]:
    """A flag for each declared option. One that is not given is None, so a config's value holds."""
    flags = []
    for name, (each, meaning) in declared(*groups).items():
        details: dict[str, Any] = {"metavar": meaning.metavar or _METAVARS.get(meaning.kind)}
        if meaning.kind in ("number", "share"):
            details["type"] = Number(meaning.kind == "share", meaning.choices)
        elif meaning.kind == "count":
            details["type"] = int
        elif meaning.kind == "flag":
            details["is_flag"] = True
        elif meaning.kind in ("files", "repeated"):
            details["multiple"] = True
            details["cls"] = SeveralWords if meaning.kind == "files" else click.Option
        elif meaning.choices:
            details["type"] = click.Choice(meaning.choices, case_sensitive=False)
        if not only or name in only:
            flag = f"--{name.replace('_', '-')}"
            flag += f"/--no{flag[1:]}" if each.default is True else ""
            flags.append(click.option(flag, default=None, help=described(each, meaning), **details))
    return together(*flags)


reading_options = flags_of(PriceFileOptions)

price_options = together(
    click.argument("tickers", nargs=-1, metavar="[TICKER]..."),
    flags_of(PriceOptions),
    reading_options,
)

market_options = together(price_options, flags_of(TableOptions))
