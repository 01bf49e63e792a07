"""Progress bars and tables for the terminal."""

from __future__ import annotations

import io
import logging
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ratiorl.errors import printable

if TYPE_CHECKING:
    import pandas as pd

    from ratiorl.backtest.compare import Progress

T = TypeVar("T")


def say(*paragraphs: str, err: bool = False) -> None:
    """Print text that may hold users' names, without their terminal control codes."""
    for paragraph in paragraphs:
        click.echo(printable(paragraph), err=err)


class _LogToTerminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Note: " if record.name == "ratiorl" else "") + self.format(record), err=True)


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    say(f"{category.__name__}: {message}", err=True)


@contextmanager
def safe_output() -> Iterator[None]:
    """Send logs and warnings through `say`, and escape what the output's encoding cannot spell."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    handler = _LogToTerminal(logging.WARNING)
    logging.getLogger().addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    finally:
        logging.getLogger().removeHandler(handler)


def show(table: pd.DataFrame, index: bool = True) -> None:
    plain = table.reset_index() if index else table
    say(plain.to_string(index=False), "")


def warn(notes: Iterable[str]) -> None:
    say(*(f"Note: {note}" for note in notes))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal; elsewhere a line for each stage. Both go to standard error."""
    if not sys.stderr.isatty():
        seen = set()

        def announce(stage: str, done: int, total: int) -> None:
            tenth = 10 * done // total if stage == "trials" else 0
            if (stage, tenth) not in seen:
                seen.add((stage, tenth))
                say(f"[{done / total:4.0%}] {stage}", err=True)

        yield announce
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (rich.BarColumn(), rich.TaskProgressColumn(), rich.TimeElapsedColumn())
    label = rich.TextColumn("{task.description}", markup=False)
    with rich.Progress(*columns, label, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting")
        yield lambda stage, done, total: bar.update(
            task, description=printable(stage), completed=done, total=total
        )


def tracked(items: Sequence[T], stage: str) -> Iterator[T]:
    """The items, with the bar on a terminal and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield from items
        return
    with progress_bar() as progress:
        for done, item in enumerate(items):
            progress(stage, done, len(items))
            yield item
