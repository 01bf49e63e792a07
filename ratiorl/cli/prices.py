"""`ratiorl prices`: show how files are understood."""

from typing import Any

import click

from ratiorl.cli.inputs import reading_options


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@reading_options
def command(files: tuple[str, ...], **options: Any) -> None:
    """Print price files, or a folder of them, as one CSV table.

    Notes and suspicious moves go to standard error.
    """
    from ratiorl.io.csv_out import to_csv
    from ratiorl.io.source import Source
    from ratiorl.market.prices import suspicious_moves

    market = Source(prices=files, **options).load()
    click.echo(to_csv(market.prices).encode(), nl=False)
    for note in market.notes:
        click.echo(note, err=True)
    for date, asset, event, detail in suspicious_moves(market.prices).itertuples(index=False):
        click.echo(f"{asset} on {date.date()}: {event}, {detail}.", err=True)
