"""`ratiorl backtest`: walk strategies forward, print the table and write the report."""

from __future__ import annotations

import os
import warnings
from typing import TYPE_CHECKING, Any

import click

from ratiorl.cli.options import backtest_options, configure
from ratiorl.cli.terminal import progress_bar, say, show, warn
from ratiorl.errors import InputError, RatioRLError

if TYPE_CHECKING:
    import pandas as pd

    from ratiorl.io.config import Config


@click.command()
@backtest_options
def command(**flags: Any) -> None:
    """Backtest learned policies beside the baselines, and write a report.

    With no tickers and no files it runs on the sample, offline.
    """
    run(flags, audited=False)


def run(flags: dict[str, Any], audited: bool) -> None:
    from ratiorl.auditing.audit import Audit, audit
    from ratiorl.backtest.analysis import NEEDS_BENCHMARK
    from ratiorl.backtest.compare import StrategyFailed, compare
    from ratiorl.backtest.further_tests import further_tests
    from ratiorl.io.atomic import check_folder
    from ratiorl.io.store.runs import changes_since
    from ratiorl.report.backtest import FILES, write_report
    from ratiorl.report.backtest_page import failures

    config = configure(flags)
    strategies = config.build_strategies()
    market = config.load()
    check_folder(config.out or ".", FILES if config.out else ())
    notes = list(market.notes)
    factors = _factors(config, notes)
    if config.verdict == "information_ratio" and config.terms()["benchmark"] is None:
        raise InputError(NEEDS_BENCHMARK)

    with progress_bar() as progress, warnings.catch_warnings():
        warnings.simplefilter("ignore", StrategyFailed)  # Said below, as an error.
        options: dict[str, Any] = config.options(market) | {"progress": progress}
        options["cores"] = os.cpu_count() or 1
        outcome = (audit if audited else compare)(market.market, strategies, **options)
        result = outcome.result if isinstance(outcome, Audit) else outcome
        notes += changes_since(flags["config"], result)
        progress("report", 1, 1)
        further = further_tests(result, config.verdict, factors)
        page = write_report(
            outcome,
            config.out,
            market.description,
            notes,
            config,
            title=config.title,
            excel=config.excel,
            verdict=config.verdict,
            factors=factors,
            cores=options["cores"],
        )

    for table in result.text_tables():
        show(table)
    say(result.conventions(), "", *result.verdict_sentences(), "")
    for test in further.values():
        say(f"{test.heading}. {test.words}")
        show(test.text)
    for title, how, table in outcome.sections() if isinstance(outcome, Audit) else []:
        say(f"{title}. {how}")
        show(table)
    if isinstance(outcome, Audit):
        say(outcome.in_words(), "")
    warn([*notes, *result.notes()])
    say(f"Report: {page}")
    if failed := failures(outcome):
        raise RatioRLError("\n".join([*failed, "The other results were written."]))


def _factors(config: Config, notes: list[str]) -> pd.DataFrame | None:
    """The file of factors, checked before a long run."""
    from ratiorl.backtest.factors import checked_factors, in_percent
    from ratiorl.io.side_tables import read_table

    if config.factors is None:
        return None
    table = read_table(config.factors, **config.spelling())
    table = table.mask(table.isin([-99.99, -999]))  # Kenneth French's codes for no value
    if in_percent(table):
        notes.append("The factors are read as percent, since some are -1 or less.")
        table /= 100
    return checked_factors(table)
