"""The `ratiorl` command. Each subcommand imports the library only when it runs."""

import atexit
import gc
import os
import re
import sys
from copy import copy
from importlib import import_module
from typing import Any

import click

from ratiorl.cli.inputs import one_word_each
from ratiorl.cli.terminal import safe_output
from ratiorl.errors import RatioRLError, printable
from ratiorl.io.atomic import protecting

COMMANDS = (
    "backtest",
    "audit",
    "signals",
    "sweep",
    "fit",
    "orders",
    "risk",
    "plan",
    "prices",
    "reproduce",
)
_THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def _inputs(ctx: click.Context) -> list[Any]:
    """The files and folders that a command was given to read."""
    named = [
        ctx.params.get(param.name or "")
        for param in ctx.command.params
        if param.name != "out"
        and (isinstance(param.type, click.Path) or re.search("FILE|PLAN", param.metavar or ""))
    ]
    given = [each for value in named for each in (value if isinstance(value, tuple) else [value])]
    # A table may be given with its name, as in --signals vix=vix.csv.
    paths = [str(each) for each in given if isinstance(each, str | os.PathLike)]
    return paths + [path.partition("=")[2] for path in paths]


def _guarded(command: click.Command) -> click.Command:
    """The command, unable to write over any of its inputs."""

    def run(**params: Any) -> Any:
        assert command.callback
        with protecting(_inputs(click.get_current_context())):
            return command.callback(**params)

    guarded = copy(command)
    guarded.callback = run
    return guarded


class Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        with safe_output():
            return super().main(*args, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return _guarded(import_module(f"ratiorl.cli.{cmd_name}").command)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        return name, command, one_word_each(command, words) if command else words

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RatioRLError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(
                "The memory ran out. Close other programs, or use fewer assets, dates or "
                "strategies."
            ) from error
        except click.UsageError as error:
            raise click.UsageError(printable(error.format_message()), error.ctx) from error
        except KeyboardInterrupt:
            if "jax" in sys.modules:  # Its threads can crash an orderly exit. No file is open now.
                click.echo("\nAborted!", err=True)
                os._exit(1)
            raise


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ratiorl")
def main() -> None:
    """Learn Omega-ratio portfolio policies, and test them against convex baselines."""
    # Threaded linear algebra sums in another order, and is slower at these sizes.
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    # Importing the numerical libraries makes a million objects, which would be scanned many times.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # and once more at the exit
