"""`ratiorl plan`: make a plan for a goal, or follow a saved one."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from ratiorl.cli.inputs import FILE, FOLDER, NUMBER, Number, flags_of, price_options
from ratiorl.cli.terminal import say
from ratiorl.errors import InputError
from ratiorl.planner.options import PlanOptions

SHARE = Number(share=True)
FOLLOWING = ("elapsed", "wealth", "held")
SPELLING = {"encoding", "date_order", "decimal"}


def _number(flag: str, text: str, kind: Number = NUMBER) -> Any:
    return click.option(flag, type=kind, metavar="X", help=text)


@click.command()
@flags_of(PlanOptions)
@click.option(
    "--config",
    type=FILE,
    metavar="FILE",
    help="A TOML file with these options as keys, and a [mandate]. Flags override it.",
)
@click.option(
    "--out",
    type=FOLDER,
    help="The folder for report.html, plan.json and the tables. [default: a new folder here]",
)
@click.option(
    "--follow",
    metavar="PLAN",
    help="Give today's allocation under a saved plan.json, or replay it on --history.",
)
@_number("--elapsed", "With --follow: years since the plan began.")
@_number("--wealth", "With --follow: wealth now, as a multiple or in the plan's money.")
@_number("--held", "With --follow: the share now in the risky portfolio.", SHARE)
@price_options
def command(out: Path | None, follow: str | None, **flags: Any) -> None:
    """Plan for a goal or a retirement, within limits on loss.

    \b
    ratiorl plan SPY EFA IEF --years 20 --capital 50,000 --deposit 1000 --goal 400,000
    ratiorl plan SPY EFA IEF --years 30 --capital 800,000 --solve withdraw --chance 90%
    ratiorl plan SPY EFA IEF --years 30 --capital 800,000 --least-withdraw 1500
    ratiorl orders plan/plan.json --holdings holdings.csv
    """
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    if follow is None:
        _refuse(given.keys() & FOLLOWING, "needs --follow")
        _make(given, out)
    elif "history" in given:
        history = given.pop("history")
        _refuse(given.keys() - SPELLING, "does not go with --follow and --history")
        _replay(follow, history, given, out)
    else:
        _follow(follow, given, out)


def _refuse(names: Iterable[str], why: str) -> None:
    for name in sorted(names):
        raise click.UsageError(f"--{name.replace('_', '-')} {why}.")


def _make(given: dict[str, Any], out: Path | None) -> None:
    from dataclasses import replace

    from ratiorl.io.atomic import check_folder, unused_folder, write_folder
    from ratiorl.io.plan_config import read_plan_settings
    from ratiorl.planner.build import plan
    from ratiorl.report.plan import COHORTS, FILES, plan_files
    from ratiorl.report.plan_text import plan_text

    config, settings = read_plan_settings(given.pop("config", None), given)
    has_utility = settings.get("objective") == "utility" or "least_withdraw" in settings
    if "risk_aversion" in settings and not has_utility:
        raise InputError("--risk-aversion needs --objective utility, or --least-withdraw.")
    names = [*FILES, *([COHORTS] if "history" in settings else [])]
    check_folder(out or ".", names if out else ())
    market = config.load()
    made = plan(market.prices, risk_free=market.risk_free, **settings)
    notes = f"The prices are from {market.description}.", *market.notes, *made.notes
    made = replace(made, notes=notes)
    source = {"tickers": config.tickers, "currency": config.currency} if config.tickers else {}
    files = plan_files(made, source, settings.get("history"))
    inputs = [*config.input_files(), *filter(None, [given.get("history")])]
    out = write_folder(out or unused_folder("plan"), files, inputs)
    say(plan_text(made))
    say(f"\nWrote {out / 'report.html'}, {out / 'plan.json'} and the tables.")


def _replay(path: str, history: str, spelling: dict[str, Any], out: Path | None) -> None:
    from ratiorl.io.atomic import write_folder
    from ratiorl.io.csv_out import to_csv
    from ratiorl.io.long_history import read_history
    from ratiorl.io.reading import Reading
    from ratiorl.io.store.plans import load_plan
    from ratiorl.report.plan import COHORTS
    from ratiorl.report.plan_text import cohorts_text

    saved, table = load_plan(path), read_history(Path(history), Reading(**spelling))
    if out is not None:
        write_folder(out, {COHORTS: to_csv(saved.cohorts(table), index=False)}, [history])
    say(cohorts_text(saved, table))
    for note in saved.warnings_on_following():
        say(note, err=True)


def _follow(path: str, given: dict[str, Any], out: Path | None) -> None:
    from ratiorl.io.atomic import write_folder
    from ratiorl.io.csv_out import to_csv
    from ratiorl.io.source import Source
    from ratiorl.io.store.plans import load_plan
    from ratiorl.report.plan_text import allocation_text

    position = {name: given.pop(name, None) for name in (*FOLLOWING, "splits")}
    of_prices = Source.__dataclass_fields__.keys() - {"risk_free", "risk_free_unit"}
    _refuse(given.keys() - of_prices, "is fixed in the saved plan")
    if position["elapsed"] is None or position["wealth"] is None:
        raise click.UsageError(
            "--follow needs --elapsed and --wealth. `ratiorl orders PLAN --holdings FILE` works "
            "them out."
        )
    # With no prices named, the plan's own are used: never the sample.
    if not given.keys() & {"tickers", "prices"}:
        _refuse(given, "needs tickers or --prices")
    saved = load_plan(path)
    market = Source(**given).load() if given else None
    allocation = saved.follow(**position, prices=market and market.prices)
    if out is not None:
        write_folder(out, {"today.csv": to_csv(allocation.table())})
    say(allocation_text(saved, allocation, position["elapsed"]))
    for note in [*(market.notes if market else ()), *allocation.notes]:
        say(note, err=True)
