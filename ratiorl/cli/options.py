"""The options that backtest, audit and fit share, and how they become a config."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ratiorl.cli.inputs import FILE, NUMBER, SeveralWords, price_options, together
from ratiorl.errors import InputError

if TYPE_CHECKING:
    from ratiorl.io.config import Config

STRATEGY_NAMES = (
    "carvi, caac, max-omega, max-sharpe, equal-weight, blend, buy-and-hold, fixed-mix, "
    "min-variance, risk-parity, carvi-linear, carvi-deep"
)


def parse_mix(
    ctx: click.Context, param: click.Parameter, text: str | None
) -> dict[str, float] | None:
    if text is None:
        return None
    parts = [part.rpartition("=") for part in text.split(",")]
    if not all(name for name, _, _ in parts) or len({x[0].strip() for x in parts}) < len(parts):
        raise click.BadParameter("name each asset once, with its weight: SPY=0.6,IEF=0.4.")
    return {name.strip(): click.FLOAT(weight, param, ctx) for name, _, weight in parts}


def _number(flag: str, text: str, kind: Any = NUMBER) -> Any:
    return click.option(flag, type=kind, metavar="N" if kind is int else "X", help=text)


term_options = together(
    price_options,
    click.option(
        "--config",
        type=FILE,
        metavar="FILE",
        help="Settings from a TOML file or an earlier run.json. Flags override them.",
    ),
    click.option(
        "--rebalance",
        type=click.Choice(["daily", "weekly", "monthly", "quarterly"], case_sensitive=False),
        help="How often to trade. [default: monthly]",
    ),
    _number("--fee-bps", "The fee on what is traded, in basis points. [default: 10]"),
    _number("--lag", "Rows from a decision to its trade. [default: 1]", int),
    _number("--max-weight", "The most in any one asset, such as 0.25."),
    _number(
        "--threshold", "Omega's threshold, an annual rate. [default: the risk-free rate, or 0]"
    ),
    _number("--min-exposure", "Let learned policies hold cash, with at least this invested."),
    _number("--trade-share", "The part of the way to the target to go each time. [default: 1]"),
    _number("--seed", "[default: 0]", int),
    click.option(
        "--mix",
        metavar="A=0.6,B=0.4",
        callback=parse_mix,
        help="The weights of the fixed-mix strategy.",
    ),
)

backtest_options = together(
    term_options,
    click.option(
        "--strategies",
        cls=SeveralWords,
        multiple=True,
        metavar="A,B,...",
        help=f"From {STRATEGY_NAMES}. [default: the first six]",
    ),
    click.option("--start", metavar="DATE", help="The first trading date; earlier prices train."),
    _number("--warmup", "Rows before the first trade. [default: four years]", int),
    _number("--offset", "Trade this many rows into each period. [default: 0]", int),
    _number("--delisting-loss", "The share of a delisted holding that is lost. [default: 0]"),
    click.option("--out", metavar="DIR", help="Where to write. [default: a new folder here]"),
)


def configure(flags: dict[str, Any]) -> Config:
    """The config file's settings, overridden by the flags that were given."""
    from ratiorl.io.config import anchored, as_config, merged, read_settings

    given = {name: value for name, value in flags.items() if value not in (None, ())}
    path = given.pop("config", None)
    if "strategies" in given:
        given["strategies"] = ",".join(given["strategies"])
    if mix := given.pop("mix", None):
        given["settings"] = {"fixed-mix": {"weights": mix}}
    values = merged(read_settings(path) if path else {}, anchored(given, Path()))
    config = as_config(values, str(path or "the options"))
    if mix and "fixed-mix" not in config.strategies:
        raise InputError("--mix sets the weights of fixed-mix: name that among the strategies.")
    return config
