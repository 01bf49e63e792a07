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
    from ratiorl.market.odd_moves import describe_events, suspicious_moves

    inputs = Source(prices=files, **options).load()
    click.echo(to_csv(inputs.prices.rename(columns=printable)).encode(), nl=False)
    say(*inputs.notes, *describe_events(suspicious_moves(inputs.prices)), err=True)
