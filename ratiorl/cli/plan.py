"""`ratiorl plan`: make a plan for a goal, or follow a saved one."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ratiorl.cli.inputs import FOLDER, price_options
from ratiorl.cli.options import parse_mix
from ratiorl.cli.terminal import say

FOLLOWING = ("elapsed", "wealth", "held")


def _premium(ctx: click.Context, param: click.Parameter, text: str | None) -> float | str | None:
    return text if text in (None, "history") else click.FLOAT(text, param, ctx)


@click.command(context_settings={"show_default": True})
@click.option("--years", default=5.0, help="How long the plan runs.")
@click.option("--goal", default=1.4, help="The wealth to reach, as a multiple of today's.")
@click.option("--floor", default=0.95, help="Ending below this multiple is a loss.")
@click.option("--max-loss-chance", default=0.05, help="The limit on the chance of a loss; 1: none.")
@click.option(
    "--max-shortfall",
    type=float,
    help="A limit on the mean of max(floor − final wealth, 0), such as 0.002.",
)
@click.option(
    "--objective",
    type=click.Choice(["goal", "wealth", "utility"]),
    default="goal",
    help="Maximise the chance of the goal, expected wealth, or power utility.",
)
@click.option("--risk-aversion", default=3.0, help="For --objective utility; 1 is log utility.")
@click.option(
    "--premium",
    callback=_premium,
    metavar="RATE|history",
    help="The risky portfolio's mean return over cash, a year.  [default: 0.04 at most]",
)
@click.option(
    "--cash-rate",
    type=float,
    help="What cash will earn a year.  [default: the latest risk-free rate, or 0]",
)
@click.option(
    "--mix",
    callback=parse_mix,
    metavar="SPY=0.6,IEF=0.4",
    help="Fixed weights for the risky portfolio, in place of the backtester's blend.",
)
@click.option("--max-weight", default=1.0, help="The most of the risky portfolio in one asset.")
@click.option("--fee-bps", default=10.0, help="The fee on each trade, in basis points.")
@click.option(
    "--rebalance", type=click.Choice(["weekly", "monthly", "quarterly"]), default="monthly"
)
@click.option(
    "--holdout",
    default=1 / 3,
    show_default="a third",
    help="The last part of the history, kept out of the fit and replayed.",
)
@click.option("--seed", default=0, help="For the draw among rules, and the replays.")
@click.option(
    "--out",
    type=FOLDER,
    help="The folder for report.html, plan.json and the tables.  [default: a new folder here]",
)
@click.option("--follow", metavar="PLAN", help="Give today's allocation under a saved plan.json.")
@click.option("--elapsed", type=float, help="With --follow: years since the plan began.")
@click.option("--wealth", type=float, help="With --follow: wealth now ÷ wealth at the start.")
@click.option("--held", type=float, help="With --follow: the share now in the risky portfolio.")
@price_options
def command(out: Path | None, follow: str | None, **options: Any) -> None:
    """Plan for a goal, within limits on loss, or follow a saved plan.

    \b
    ratiorl plan SPY EFA IEF --years 5 --goal 1.4 --floor 0.95 --out plan
    ratiorl plan SPY EFA IEF --follow plan/plan.json --elapsed 1.5 --wealth 1.08
    """
    from ratiorl.io.source import Source

    data = {name: options.pop(name) for name in Source.__dataclass_fields__ if name in options}
    position = {name: options.pop(name) for name in FOLLOWING}
    if follow is None:
        _refuse(FOLLOWING, "needs --follow")
        if options["objective"] != "utility":
            _refuse(["risk_aversion"], "needs --objective utility")
        _make(Source(**data), options, out)
        return
    _refuse([*options, "risk_free", "risk_free_unit"], "is fixed in the saved plan")
    if position["elapsed"] is None or position["wealth"] is None:
        raise click.UsageError("--follow needs --elapsed and --wealth.")
    # With no prices named, the plan's own are used: never the sample.
    source = Source(**data) if data["tickers"] or data["prices"] else None
    if source is None:
        _refuse(data, "needs tickers or --prices")
    _follow(follow, source, position, out)


def _given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) == ParameterSource.COMMANDLINE


def _refuse(names: Any, why: str) -> None:
    for name in filter(_given, names):
        raise click.UsageError(f"--{name.replace('_', '-')} {why}.")


def _make(source: Any, settings: dict[str, Any], out: Path | None) -> None:
    from dataclasses import replace

    from ratiorl.io.atomic import check_folder, unused_folder
    from ratiorl.planner import plan
    from ratiorl.report.plan import write_plan
    from ratiorl.report.plan_text import plan_text

    out = check_folder(out or unused_folder("plan"))
    market = source.load()
    if settings["max_loss_chance"] == 1:
        settings["max_loss_chance"] = None
    made = plan(market.prices, risk_free=market.risk_free, **settings)
    notes = f"The prices are from {market.description}.", *market.notes, *made.notes
    made = replace(made, notes=notes)
    write_plan(made, out, [*source.prices, source.risk_free])
    say(plan_text(made))
    say(f"\nWrote {out / 'report.html'}, {out / 'plan.json'} and the tables.")


def _follow(path: str, source: Any, position: dict[str, Any], out: Path | None) -> None:
    from ratiorl.io.atomic import write_folder
    from ratiorl.io.csv_out import to_csv
    from ratiorl.io.plans import load_plan
    from ratiorl.report.plan_text import allocation_text

    saved = load_plan(path)
    market = None if source is None else source.load()
    allocation = saved.follow(**position, prices=market and market.prices)
    if out is not None:
        write_folder(
            out, {"today.csv": to_csv(allocation.table())}, source.prices if source else ()
        )
    say(f"{saved.terms.describe()}\n\n{allocation_text(allocation)}")
    for note in [*(market.notes if market else ()), *allocation.notes]:
        say(note, err=True)
