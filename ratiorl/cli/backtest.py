"""`ratiorl backtest`: walk strategies forward, print the table and write the report."""

import warnings
from typing import Any

import click

from ratiorl.cli.options import backtest_options, configure
from ratiorl.cli.terminal import progress_bar, say, show, warn
from ratiorl.errors import RatioRLError

_MOST_FLAGS = 10


@click.command()
@backtest_options
def command(**flags: Any) -> None:
    """Backtest learned policies beside the baselines, and write a report.

    With no tickers and no files it runs on the sample, offline.
    """
    run(flags, audited=False)


def run(flags: dict[str, Any], audited: bool) -> None:
    from ratiorl.backtest.audit import audit
    from ratiorl.backtest.compare import StrategyFailed, compare
    from ratiorl.io.atomic import check_folder
    from ratiorl.io.runs import changes_since
    from ratiorl.market.anomalies import describe_events
    from ratiorl.report.backtest import write_report

    config = configure(flags)
    strategies = config.build_strategies()
    market = config.load()
    check_folder(config.out or ".")
    notes = list(market.notes)

    with progress_bar() as progress, warnings.catch_warnings():
        warnings.simplefilter("ignore", StrategyFailed)  # Said below, as an error.
        options: dict[str, Any] = config.options(market) | {"progress": progress}
        checked = audit(market.prices, strategies, **options) if audited else None
        result = checked.result if checked else compare(market.prices, strategies, **options)
        notes += changes_since(flags["config"], result)
        progress("report", 1, 1)
        page = write_report(checked or result, config.out, market.description, notes, config)

    show(result.summary_text())
    say(result.conventions(), "", *result.verdict_sentences(), "")
    for title, how, table in checked.sections() if checked else []:
        say(f"{title}. {how}")
        show(table)
    warn(notes)
    warn(f"{name}, on {n} dates: {rule}." for name, rule, n in result.exceptions().to_numpy())
    events = result.events
    doubtful = ~events.event.isin(["gaps", "late listing", "delisted", "prices resume"])
    traded = (events.event != "gaps") & (events.date >= result.dates[0])
    flagged = [*describe_events(events[doubtful]), *describe_events(events[traded & ~doubtful])]
    warn(flagged[:_MOST_FLAGS])
    if len(events) > len(flagged[:_MOST_FLAGS]):
        warn([f"The report lists all {len(events)} events: {', '.join(events.event.unique())}."])
    say(f"Report: {page}")
    if failures := checked.failures() if checked else list(result.failures.values()):
        raise RatioRLError("\n".join([*failures, "The other results were written."]))
