"""`ratiorl audit`: a backtest, and how far its result can be trusted."""

from typing import Any

import click

from ratiorl.cli.backtest import run
from ratiorl.cli.options import backtest_options


@click.command()
@backtest_options
def command(**flags: Any) -> None:
    """Backtest, then vary the seed, rebalance day, period, fees and lag.

    It also checks for look-ahead, and weighs the evidence that anything was learned.
    """
    run(flags, audited=True)
