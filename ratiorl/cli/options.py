"""Flags made from the options' declarations, and how they become a config."""

from __future__ import annotations

from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ratiorl.cli.inputs import FILE, Number, SeveralWords, price_options, together
from ratiorl.portfolio.catalogue import DEFAULT_STRATEGIES, STRATEGIES
from ratiorl.trading.options import (
    OutputOptions,
    StrategyOptions,
    TermOptions,
    WalkOptions,
    declared,
    described,
)

if TYPE_CHECKING:
    from ratiorl.io.config import Config

STRATEGY_NAMES = ", ".join(STRATEGIES)

_METAVARS = {"number": "X", "share": "X", "count": "N", "file": "FILE"}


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
        elif meaning.choices:
            details["type"] = click.Choice(meaning.choices, case_sensitive=False)
        if not only or name in only:
            flag = f"--{name.replace('_', '-')}"
            flags.append(click.option(flag, default=None, help=described(each, meaning), **details))
    return together(*flags)


def parse_mix(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    from ratiorl.checks import as_mix

    return None if text is None else as_mix("--mix", text)


config_option = click.option(
    "--config",
    type=FILE,
    metavar="FILE",
    help="Settings from a TOML file or an earlier run.json. Flags override them.",
)

term_options = together(price_options, config_option, flags_of(TermOptions, StrategyOptions))

backtest_options = together(
    click.option(
        "--strategies",
        cls=SeveralWords,
        multiple=True,
        metavar="A,B,...",
        help=f"From {STRATEGY_NAMES}. [default: {', '.join(DEFAULT_STRATEGIES)}]",
    ),
    term_options,
    flags_of(WalkOptions, OutputOptions),
)


def configure(flags: dict[str, Any]) -> Config:
    """The config file's settings, overridden by the flags that were given."""
    from ratiorl.io.config import anchored, as_config, merged
    from ratiorl.io.runs import read_settings

    given = {name: value for name, value in flags.items() if value not in (None, ())}
    path = given.pop("config", None)
    if "strategies" in given:
        given["strategies"] = ",".join(given["strategies"])
    values = merged(read_settings(path) if path else {}, anchored(given, Path()))
    return as_config(values, str(path or "the options"))
