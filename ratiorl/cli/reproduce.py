"""`ratiorl reproduce`: the experiments of the cost-aware MDP paper."""

from pathlib import Path

import click

from ratiorl.cli.inputs import FOLDER
from ratiorl.cli.terminal import tracked


@click.command(context_settings={"show_default": True})
@click.option(
    "--out",
    type=FOLDER,
    help="The folder for figure1.png and figure1.csv.  [default: reproduction, or a new one]",
)
@click.option(
    "--steps",
    type=click.IntRange(2_000, 10_000_000),
    default=200_000,
    help="Steps in each run of Figure 1, a multiple of 1,000.",
)
@click.option("--runs", type=click.IntRange(2, 1_000), default=15, help="Runs in each curve.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The first run's seed.")
@click.option(
    "--mountaincar",
    is_flag=True,
    help="Also train Deep CARVI on MountainCar for ten seeds. Takes minutes, and needs JAX.",
)
@click.option(
    "--paper-network",
    is_flag=True,
    help="With --mountaincar, use the authors' larger network and batch. Much slower.",
)
def command(
    out: Path | None, steps: int, runs: int, seed: int, mountaincar: bool, paper_network: bool
) -> None:
    """Redraw Figure 1 of the cost-aware MDP paper."""
    import pandas as pd

    from ratiorl.io.atomic import check_folder, unused_folder, write_folder
    from ratiorl.io.csv_out import to_csv
    from ratiorl.rl.deep.carvi import require_jax
    from ratiorl.rl.experiments import figures, synthetic

    stems = ["figure1", "mountaincar"] if mountaincar else ["figure1"]
    names = [f"{stem}.{suffix}" for stem in stems for suffix in ("png", "csv")]
    check_folder(out or ".", names if out else ())
    if steps % synthetic.WINDOW:
        raise click.BadParameter(f"{steps} is not a multiple of 1,000.", param_hint="--steps")
    if paper_network and not mountaincar:
        raise click.UsageError("--paper-network needs --mountaincar.")
    if mountaincar:
        require_jax()

    curves = pd.concat(
        synthetic.learning_curves(problem, steps // synthetic.WINDOW, runs, seed)
        for problem in tracked(list(synthetic.problems()), "Figure 1")
    )
    out = out or unused_folder("reproduction")
    picture, table = out / "figure1.png", out / "figure1.csv"
    write_folder(
        out, {picture.name: figures.figure1(curves, runs), table.name: to_csv(curves, index=False)}
    )
    click.echo(f"Exact ratio ÷ optimum after {steps:,} steps, mean of {runs} runs:\n")
    click.echo(synthetic.final_shares(curves).to_string(float_format="%.3f"))
    click.echo(f"\n{synthetic.PAYOFF_NOTE}\nWrote {picture} and {table}.")
    if mountaincar:
        _mountain_car(out, range(seed, seed + 10), paper_network)


def _mountain_car(out: Path, seeds: range, paper_network: bool) -> None:
    import pandas as pd

    from ratiorl.io.atomic import write_folder
    from ratiorl.io.csv_out import to_csv
    from ratiorl.rl.deep.carvi import DeepCARVI
    from ratiorl.rl.experiments import figures
    from ratiorl.rl.experiments.mountain_car import summary, trial

    learner = DeepCARVI.paper() if paper_network else DeepCARVI()
    trials = pd.concat(trial(learner, seed) for seed in tracked(seeds, "MountainCar"))
    picture, table = out / "mountaincar.png", out / "mountaincar.csv"
    write_folder(
        out, {picture.name: figures.mountain_car(trials), table.name: to_csv(trials, index=False)}
    )
    click.echo(f"\n{summary(trials).round(2).to_string(na_rep='never')}")
    click.echo(f"\nWrote {picture} and {table}.")
