"""`ratiorl orders`: the trades that take an account to a policy's, a plan's or a plain target."""

from pathlib import Path
from typing import Any

import click

from ratiorl.cli.inputs import FILE, NUMBER, flags_of, market_options, together
from ratiorl.cli.terminal import say, show, warn
from ratiorl.errors import InputError
from ratiorl.io.reading import Reading, is_file
from ratiorl.planner.options import FollowOptions
from ratiorl.terms.options import WalkOptions

HOLDINGS_LAYOUT = ("symbol_column", "quantity_column", "holdings_sheet", "holdings_rows")

account_options = together(
    click.option("--holdings", type=FILE, metavar="FILE", help="A table of symbol and quantity."),
    click.option("--symbol-column", metavar="NAME", help="The holdings' column of symbols."),
    click.option("--quantity-column", metavar="NAME", help="The holdings' column of quantities."),
    click.option("--holdings-sheet", metavar="NAME", help="The sheet that has the holdings."),
    click.option(
        "--holdings-rows",
        type=click.Choice(["lots", "snapshots", "summaries"], case_sensitive=False),
        help="What several rows of one symbol are, where the file leaves it open.",
    ),
    click.option("--cash", type=NUMBER, help="Cash in the account. [default: the holdings', or 0]"),
)

_trading_options = together(
    click.option("--withdraw", type=NUMBER, help="Raise this sum, with the fewest sales."),
    click.option("--to-target", is_flag=True, help="With --withdraw: rebalance as well."),
    click.option("--fractional", is_flag=True, help="Allow parts of a share."),
    click.option("--min-trade", type=NUMBER, help="The least value traded. [default: 10]"),
    click.option(
        "--confirm-prices",
        is_flag=True,
        help="Go on although the prices are old, have jumped, or are not the broker's.",
    ),
    flags_of(WalkOptions, only=["splits"]),
    click.option("--fee-bps", type=NUMBER, help="The fee. [default: the policy's, or 10]"),
)

benchmark_options = together(
    click.option("--benchmark", metavar="NAME|FILE", help="The benchmark, or its latest prices."),
    click.option("--benchmark-weights", type=FILE, metavar="FILE", help="Or its latest weights."),
)


@click.command()
@click.argument("target", metavar="POLICY.json|WEIGHTS")
@account_options
@_trading_options
@benchmark_options
@flags_of(FollowOptions)
@click.option("--out", type=FILE, metavar="FILE", help="Write the orders here, as CSV.")
@market_options
def command(target: str, holdings: Path | None, out: Path | None, **flags: Any) -> None:
    """Turn a saved policy, a plan or target weights, and your holdings, into orders.

    WEIGHTS is a file of symbol and weight, or text such as SPY=0.6,IEF=0.4.
    Without --prices, it uses the tickers that the policy or plan was made on.
    """
    from dataclasses import fields

    from ratiorl.account.orders import orders
    from ratiorl.io.atomic import refuse_overwriting, write_files
    from ratiorl.io.csv_out import to_csv
    from ratiorl.io.holdings.reader import read_holdings_with_notes
    from ratiorl.io.side_tables import read_table
    from ratiorl.io.source import Source
    from ratiorl.strategies.external import Weights

    refuse_overwriting([out], [target])
    data = {each.name: flags.pop(each.name) for each in fields(Source)}
    layout = [flags.pop(name) for name in HOLDINGS_LAYOUT]
    options = {name: value for name, value in flags.items() if value is not None}
    if data["returns"]:
        raise InputError("Orders need real prices to count shares, so --returns cannot be used.")
    if any(layout) and not holdings:
        raise InputError("The options on the holdings' layout need a file: give --holdings.")

    spelling = {name: data[name] for name in ("decimal", "date_order", "encoding", "roles")}
    saved, source = _read(target, Reading(**spelling))
    plain = isinstance(saved, dict)
    if not data["prices"] and not data["tickers"]:
        data["tickers"] = tuple(source.get("tickers", ()))
        data["currency"] = data["currency"] or source.get("currency")
    reading = Source(**data)
    inputs = reading.load()
    if not (plain or data["prices"] or data["tickers"]) and saved.assets != tuple(inputs.prices):
        raise InputError(f"{target} was not made on tickers. Give today's prices with --prices.")
    # A rate fetched with the prices is refreshed with them; one that the user chose is kept.
    if data["risk_free"] or (source.get("tickers") and not source.get("own_rate", True)):
        options["risk_free"] = inputs.risk_free
    if benchmark := options.get("benchmark") or source.get("benchmark"):
        if not plain and benchmark in set(inputs.prices) - set(saved.assets):
            options["benchmark"] = inputs.prices[benchmark]
        elif (prices := reading.benchmark_prices(benchmark, inputs)) is not None:
            options["benchmark"] = prices
    if index := options.pop("benchmark_weights", None):
        options["benchmark"] = Weights(read_table(index, **spelling))
    if "cpi" in options:
        options["cpi"] = read_table(options["cpi"], **spelling)
    quantities, notes = None, list[str]()
    if holdings:
        assets = inputs.prices.columns if plain else saved.assets
        quantities, notes = read_holdings_with_notes(
            holdings, *layout, assets=assets, cash_given="cash" in options, **spelling
        )

    found = orders(saved, inputs.market, quantities, **options)
    if out:
        write_files({out: to_csv(found.table, index=False)})
    warn([*inputs.notes, *notes, *found.notes])
    say(*found.lines(), "")
    if len(weights := found.weights[found.weights.any(axis=1)]):
        show(weights.map("{:.2%}".format))
    say(*found.table_lines())


def _read(target: str, reading: Reading) -> tuple[Any, dict[str, Any]]:
    """The policy, plan or weights, and where the prices that it was made on came from."""
    from ratiorl.io.by_asset import read_by_asset
    from ratiorl.io.store.envelope import stored_kind
    from ratiorl.io.tables.opening import SUFFIXES

    path: Path = FILE.convert(target, None, None)
    if path.suffix.lower() in SUFFIXES if is_file(path) else "=" in target:
        return read_by_asset(target, "weight", reading), {}
    if stored_kind(path) == "plan":
        from ratiorl.io.store.plans import read_plan

        return read_plan(path)
    from ratiorl.io.store.policies import read_policy

    return read_policy(path)
