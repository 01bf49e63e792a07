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
    from ratiorl.io.atomic import check_folder, refuse_overwriting, write_folder
    from ratiorl.io.csv_out import to_csv
    from ratiorl.io.store.trial_folder import TrialFolder
    from ratiorl.io.study import read_study
    from ratiorl.stats.significance import LEVEL
    from ratiorl.studies.runs import check_study
    from ratiorl.studies.sweep import run_study
    from ratiorl.studies.tables import TABLES, tabulate

    study = read_study(path)
    notes = [*study.notes, *check_study(study)]
    folder = check_folder(out or study.out or f"ratiorl-sweep-{path.stem}")
    files = [f"{name}.csv" for name in TABLES]
    refuse_overwriting([folder / name for name in [*files, "trials/any.parquet"]], study.inputs)
    check_folder(folder, files)
    store = TrialFolder(folder / "trials")
    with progress_bar() as progress:
        swept = run_study(study, store, jobs, cluster, progress)
    if store.damaged:
        notes.append(f"Damaged files of trials, which were run again: {store.damaged}.")
    if swept.outcomes:
        tables = tabulate(study.cells, swept.outcomes)
        write_folder(folder, {f"{name}.csv": to_csv(x, index=False) for name, x in tables.items()})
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
            say("There is no verdict, which needs two strategies.")
        warn(notes)
        kept = len(study.trials) - swept.ran
        say(f"Trials: {swept.ran} run, {kept} kept from before. Tables: {folder}")
    if swept.failures:
        raise RatioRLError("\n".join(swept.failures))
