"""`ratiorl prices`: show how files are understood."""

from typing import Any

import click

from ratiorl.cli.inputs import reading_options
from ratiorl.cli.terminal import say
from ratiorl.errors import printable


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@reading_options
def command(files: tuple[str, ...], **options: Any) -> None:
    """Print price files, or a folder of them, as one CSV table.

    Notes and suspicious moves go to standard error.
    """
    from ratiorl.io.csv_out import to_csv
    from ratiorl.io.source import Source
    from ratiorl.market.currencies import currency_of, implied_by_name
    from ratiorl.market.odd_moves import describe_events, suspicious_moves

    inputs = Source(prices=files, **options).load()
    header, _, rows = to_csv(inputs.prices.rename(columns=printable)).decode().partition("\n")
    # A plain table would lose a currency that the names belie, or that is not the usual one.
    if (code := currency_of(inputs.prices)) and (
        code not in ("USD", "$") or any(map(implied_by_name, inputs.prices))
    ):
        header += "\nCurrency" + f",{code}" * inputs.prices.shape[1]
    click.echo(f"{header}\n{rows}".encode(), nl=False)
    say(*inputs.notes, *describe_events(suspicious_moves(inputs.prices)), err=True)
