"""Time each job beside its peer, and print the rows that docs/speed.md draws on."""

import sys
import time
import traceback
from importlib import import_module

import click

from benchmarks.harness import HEADING

GROUPS = (
    "commands",
    "notebooks",
    "baselines",
    "ledger",
    "long_short",
    "mandates",
    "forecasts",
    "signals",
    "scaling",
    "reader",
    "learners",
    "solver",
    "utility",
)


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(GROUPS))
def main(groups: tuple[str, ...]) -> None:
    print(HEADING)
    failed = []
    for group in groups or GROUPS:
        start = time.perf_counter()
        try:
            for row in import_module(f"benchmarks.{group}").run():
                print(row, flush=True)
        except Exception:  # A disagreement with one peer should not cost the other groups' rows.
            traceback.print_exc()
            failed.append(group)
        print(f"{group} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    if failed:
        sys.exit(f"These groups failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
