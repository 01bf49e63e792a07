"""`ratiorl orders`: the trades that take an account to a saved policy's target."""

from pathlib import Path
from typing import Any

import click

from ratiorl.cli.inputs import FILE, NUMBER, price_options
from ratiorl.cli.terminal import say, show, warn
from ratiorl.errors import InputError


@click.command()
@click.argument("policy", metavar="POLICY.json", type=FILE)
@price_options
@click.option("--holdings", type=FILE, metavar="FILE", help="A table of symbol and quantity.")
@click.option("--cash", type=NUMBER, default=0.0, help="Cash in the account. [default: 0]")
@click.option("--fractional", is_flag=True, help="Allow parts of a share.")
@click.option(
    "--min-trade", type=NUMBER, default=10.0, help="The least value traded. [default: 10]"
)
@click.option("--out", type=FILE, metavar="FILE", help="Write the orders here, as CSV.")
def command(
    policy: Path,
    holdings: Path | None,
    cash: float,
    fractional: bool,
    min_trade: float,
    out: Path | None,
    **flags: Any,
) -> None:
    """Turn a saved policy and your holdings into orders.

    Without --prices, it uses the tickers that the policy was fitted on.
    """
    from dataclasses import replace

    from ratiorl.io.atomic import refuse_overwriting, write_files
    from ratiorl.io.csv_out import to_csv
    from ratiorl.io.holdings import read_holdings_with_notes
    from ratiorl.io.policies import read_policy
    from ratiorl.io.source import Source
    from ratiorl.portfolio.orders import orders

    if flags["returns"]:
        raise InputError("Orders need real prices to count shares, so --returns cannot be used.")
    refuse_overwriting([out], [policy, holdings, flags["risk_free"], *flags["prices"]])
    fitted, source = read_policy(policy)
    if not flags["prices"] and not flags["tickers"]:
        flags["tickers"] = tuple(source.get("tickers", ()))
        flags["currency"] = flags["currency"] or source.get("currency")
    market = Source(**flags).load()
    if not flags["prices"] and not flags["tickers"] and fitted.assets != tuple(market.prices):
        raise InputError(f"{policy} was not fitted on tickers. Give today's prices with --prices.")
    # A rate fetched with the prices is refreshed with them; one that the user chose is kept.
    if flags["risk_free"] or (
        source.get("tickers") and not source["own_rate"] and market.risk_free
    ):
        fitted = replace(fitted, context=replace(fitted.context, risk_free=market.risk_free))
    quantities, notes = (
        read_holdings_with_notes(holdings, decimal=flags["decimal"]) if holdings else (None, [])
    )
    found = orders(
        fitted, market.prices, quantities, cash, fractional=fractional, min_trade=min_trade
    )
    if out:
        write_files({out: to_csv(found.table, index=False)})

    warn([*market.notes, *notes, *found.notes])
    say(*found.lines(), "")
    show(found.weights[found.weights.any(axis=1)].map("{:.2%}".format))
    if len(found.table):
        formats = {"shares": "{:,.10g}", "price": "{:,.8g}", "value": "{:,.2f}"}
        texts = {name: found.table[name].map(spec.format) for name, spec in formats.items()}
        show(found.table.assign(**texts), index=False)
    else:
        say("There are no orders.")
