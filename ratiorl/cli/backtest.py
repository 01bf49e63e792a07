"""`ratiorl backtest`: walk strategies forward, print the table and write the report."""

import os
import warnings
from typing import Any

import click

from ratiorl.cli.options import backtest_options, configure
from ratiorl.cli.terminal import progress_bar, say, show, warn
from ratiorl.errors import RatioRLError


@click.command()
@backtest_options
def command(**flags: Any) -> None:
    """Backtest learned policies beside the baselines, and write a report.

    With no tickers and no files it runs on the sample, offline.
    """
    run(flags, audited=False)


def run(flags: dict[str, Any], audited: bool) -> None:
    from ratiorl.auditing.audit import Audit, audit
    from ratiorl.backtest.compare import StrategyFailed, compare
    from ratiorl.io.atomic import check_folder
    from ratiorl.io.store.runs import changes_since
    from ratiorl.report.backtest import FILES, write_report
    from ratiorl.report.backtest_page import failures

    config = configure(flags)
    strategies = config.build_strategies()
    market = config.load()
    check_folder(config.out or ".", FILES if config.out else ())
    notes = list(market.notes)

    with progress_bar() as progress, warnings.catch_warnings():
        warnings.simplefilter("ignore", StrategyFailed)  # Said below, as an error.
        options: dict[str, Any] = config.options(market) | {"progress": progress}
        options["cores"] = os.cpu_count() or 1
        outcome = (audit if audited else compare)(market.market, strategies, **options)
        result = outcome.result if isinstance(outcome, Audit) else outcome
        notes += changes_since(flags["config"], result)
        progress("report", 1, 1)
        page = write_report(
            outcome,
            config.out,
            market.description,
            notes,
            config,
            title=config.title,
            excel=config.excel,
        )

    for table in result.text_tables():
        show(table)
    say(result.conventions(), "", *result.verdict_sentences(), "")
    for title, how, table in outcome.sections() if isinstance(outcome, Audit) else []:
        say(f"{title}. {how}")
        show(table)
    warn([*notes, *result.notes()])
    say(f"Report: {page}")
    if failed := failures(outcome):
        raise RatioRLError("\n".join([*failed, "The other results were written."]))
