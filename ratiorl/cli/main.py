"""The `ratiorl` command. Each subcommand imports the library only when it runs."""

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from ratiorl.errors import RatioRLError

COMMANDS = ("backtest", "audit", "sweep", "fit", "orders", "plan", "prices", "reproduce")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"ratiorl.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RatioRLError as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            if "jax" in sys.modules:  # Its threads can crash an orderly exit. No file is open now.
                click.echo("\nAborted!", err=True)
                os._exit(1)
            raise


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ratiorl")
def main() -> None:
    """Learn Omega-ratio portfolio policies, and test them against convex baselines."""
    # Importing the numerical libraries makes a million objects, which would be scanned many times.
    gc.set_threshold(100_000)
