"""`ratiorl signals`: whether signals predict returns, before any strategy trades on them."""

from __future__ import annotations

from io import BytesIO
from typing import TYPE_CHECKING, Any

import click

from ratiorl.cli.inputs import flags_of, market_options
from ratiorl.cli.options import config_option, configure
from ratiorl.cli.terminal import say, show, warn
from ratiorl.terms.options import OutputOptions, TermOptions, WalkOptions

if TYPE_CHECKING:
    from ratiorl.backtest.signal_report import SignalReport

_FLAGS = (
    *("rebalance", "lag", "offset", "start", "splits", "seed"),
    *("fee_bps", "borrow_bps", "capital", "impact", "out"),
)
_FILES = ("signal_summary.csv", "signal_decay.csv", "signal_quintiles.csv", "signal_report.png")
_MOST_DRAWN = 16


@click.command()
@market_options
@config_option
@flags_of(TermOptions, WalkOptions, OutputOptions, only=_FLAGS)
@click.option(
    "--horizon",
    type=int,
    default=1,
    metavar="N",
    help="How many periods' return the IC is measured against. [default: 1]",
)
@click.option("--built-in/--no-built-in", default=True, help="Also test the learners' signals.")
def command(horizon: int, built_in: bool, **flags: Any) -> None:
    """Test whether signals predict returns, how long they last and whether they pay their costs.

    It covers those in --signals, and the ones that the learners make from prices.
    """
    from ratiorl.backtest.signal_report import OPTIONS, signal_report
    from ratiorl.io.atomic import check_folder, unused_folder, write_folder
    from ratiorl.io.csv_out import to_csv

    config = configure(flags)
    inputs = config.load()
    check_folder(config.out or ".", _FILES if config.out else ())
    options = {name: x for name, x in config.options(inputs).items() if name in OPTIONS}
    report = signal_report(inputs.market, horizon=horizon, built_in=built_in, **options)
    tables = map(to_csv, (report.summary, report.decay, report.quintiles))
    files: dict[str, str | bytes] = dict(zip(_FILES, [*tables, _picture(report)], strict=True))
    folder = write_folder(
        config.out or unused_folder("ratiorl-signals"), files, config.input_files()
    )
    show(report.summary_text())
    say(report.conventions(), "", *report.verdict_sentences(), "")
    warn([*inputs.notes, *report.notes()])
    say(f"Tables and plots: {folder}")


def _picture(report: SignalReport) -> bytes:
    """Each signal's decay and quintiles. Of many: the user's, then those least like luck."""
    from matplotlib.figure import Figure

    from ratiorl.backtest.signal_report import BUILT_IN

    table = report.summary.assign(ours=report.summary.kind == BUILT_IN)
    names = table.sort_values(["ours", "p_value"]).index[:_MOST_DRAWN]
    figure = Figure(figsize=(11, 2.1 * len(names)), layout="constrained")
    grid = figure.subplots(len(names), 2, squeeze=False)
    for name, (left, right) in zip(names, grid, strict=True):
        report.plot_decay(name, left)
        report.plot_quintiles(name, right)
    figure.savefig(picture := BytesIO(), format="png")
    return picture.getvalue()
