"""`ratiorl sweep`: run a study's grid of backtests."""

from pathlib import Path

import click

from ratiorl.cli.inputs import FILE
from ratiorl.cli.terminal import progress_bar, say, show, warn
from ratiorl.errors import RatioRLError


@click.command()
@click.argument("path", metavar="STUDY.toml", type=FILE)
@click.option("--out", metavar="DIR", help="Where to write. [default: ratiorl-sweep-STUDY]")
@click.option("--jobs", type=click.IntRange(1), help="Trials at once. [default: all cores]")
@click.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler.")
def command(path: Path, out: str | None, jobs: int | None, cluster: str | None) -> None:
    """Run a grid of strategies, settings, seeds and markets.

    Run it again after a stop, and only the unfinished trials are made.
    """
    from ratiorl.backtest.significance import LEVEL
    from ratiorl.backtest.trials import tabulate
    from ratiorl.io.atomic import check_folder, write_files
    from ratiorl.io.csv_out import to_csv
    from ratiorl.io.study import read_study, run_study

    study = read_study(path)
    folder = check_folder(out or study.out or f"ratiorl-sweep-{path.stem}")
    with progress_bar() as progress:
        outcomes, failures, ran = run_study(study, folder, jobs or -1, cluster, progress)
    if outcomes:
        tables = tabulate(study.cells, outcomes)
        write_files({folder / f"{name}.csv": to_csv(x, index=False) for name, x in tables.items()})
        overall, verdict = tables["overall"], tables["verdict"]
        if len(overall):
            say("Mean over markets and seeds:")
            show(overall.round(4).loc[:, (overall != "").any()], index=False)
            real = verdict.omega_diff[verdict.p_value <= LEVEL]
            say(
                f"Single comparisons: {len(verdict)}. Beyond luck, corrected for all of them: "
                f"{sum(real > 0)} won, {sum(real < 0)} lost."
            )
        else:
            show(tables["results"].round(4), index=False)
            say(
                "There is no verdict, which needs a learned strategy and a baseline, such as blend."
            )
        warn(study.notes)
        say(f"Trials: {ran} run, {len(study.trials) - ran} kept from before. Tables: {folder}")
    if failures:
        raise RatioRLError("\n".join(failures))
