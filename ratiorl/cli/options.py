"""Flags made from the options' declarations, and how they become a config."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ratiorl.cli.inputs import FILE, SeveralWords, flags_of, market_options, together
from ratiorl.strategies.catalogue import DEFAULT_STRATEGIES, STRATEGIES
from ratiorl.terms.options import (
    OutputOptions,
    StrategyOptions,
    TermOptions,
    WalkOptions,
)

if TYPE_CHECKING:
    from ratiorl.io.config import Config

STRATEGY_NAMES = ", ".join(STRATEGIES)


config_option = click.option(
    "--config",
    type=FILE,
    metavar="FILE",
    help="Settings from a TOML file or an earlier run.json. Flags override them.",
)

term_options = together(market_options, config_option, flags_of(TermOptions, StrategyOptions))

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
    from ratiorl.io.store.runs import read_settings

    given = {name: value for name, value in flags.items() if value not in (None, ())}
    path = given.pop("config", None)
    if "strategies" in given:
        given["strategies"] = ",".join(given["strategies"])
    values = merged(read_settings(path) if path else {}, anchored(given, Path()))
    return as_config(values, str(path or "the options"))
