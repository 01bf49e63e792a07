"""`ratiorl risk`: today's risk of an account, or of some weights."""

from pathlib import Path
from typing import Any

import click

from ratiorl.cli.inputs import FILE, market_options
from ratiorl.cli.orders import HOLDINGS_LAYOUT, account_options, benchmark_options
from ratiorl.cli.terminal import say, show, warn
from ratiorl.errors import InputError


@click.command()
@account_options
@click.option(
    "--weights", metavar="A=0.6,B=0.4|FILE", help="Weights by asset, in place of holdings."
)
@benchmark_options
@click.option("--sectors", type=FILE, metavar="FILE", help="A table of symbol and sector.")
@click.option(
    "--shocks",
    metavar="SPY=-20%,...",
    help="Sudden returns of assets, sectors or the benchmark, to pass on to the holdings.",
)
@market_options
def command(holdings: Path | None, weights: str | None, **flags: Any) -> None:
    """Show today's risk of your holdings, its sources, and their loss in crises and shocks."""
    from dataclasses import fields

    from ratiorl.account.holdings_risk import risk
    from ratiorl.checks import as_mix
    from ratiorl.io.by_asset import read_by_asset
    from ratiorl.io.holdings.reader import read_holdings_with_notes
    from ratiorl.io.reading import Reading
    from ratiorl.io.side_tables import read_table
    from ratiorl.io.source import Source
    from ratiorl.strategies.external import Weights

    if bool(holdings) == bool(weights):
        raise InputError("Give your positions with --holdings FILE, or with --weights, not both.")
    if weights and flags["cash"] is not None:
        raise InputError("--cash goes with --holdings. With --weights, cash is 1 minus their sum.")
    if flags["benchmark"] and flags["benchmark_weights"]:
        raise InputError("Give --benchmark or --benchmark-weights, not both.")
    if flags["shocks"] and "=" not in flags["shocks"]:
        raise InputError("Say what is shocked, as in --shocks SPY=-20% or --shocks benchmark=-20%.")
    source = Source(**{each.name: flags[each.name] for each in fields(Source)})
    inputs, spelling = source.load(), source.spelling()
    reading, notes = Reading(**spelling), list[str]()
    if holdings:
        layout = (flags[name] for name in HOLDINGS_LAYOUT)
        assets, cash_given = inputs.prices.columns, flags["cash"] is not None
        held, notes = read_holdings_with_notes(
            holdings, *layout, assets=assets, cash_given=cash_given, **spelling
        )
    else:
        held = read_by_asset(weights, "weight", reading)

    benchmark = flags["benchmark"]
    if flags["benchmark_weights"]:
        benchmark = Weights(read_table(flags["benchmark_weights"], **spelling))
    elif (prices := source.benchmark_prices(benchmark, inputs)) is not None:
        benchmark = prices
    shocks = flags["shocks"] and as_mix("--shocks", flags["shocks"])

    found = risk(
        held, inputs.market, benchmark, shocks, sectors=flags["sectors"], cash=flags["cash"]
    )
    warn([*inputs.notes, *notes, *found.notes])
    say(*found.lines(), "")
    for table in found.text_tables():
        show(table)
