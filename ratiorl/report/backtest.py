"""The files that a backtest writes."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ratiorl.auditing.audit import Audit
from ratiorl.auditing.wording import SECTIONS
from ratiorl.backtest import wording
from ratiorl.backtest.forking import in_fork
from ratiorl.backtest.further_tests import further_tests
from ratiorl.backtest.result import Comparison
from ratiorl.checks import check_count
from ratiorl.errors import InputError
from ratiorl.io.atomic import unused_folder, write_folder
from ratiorl.io.config import Config
from ratiorl.io.csv_out import to_csv
from ratiorl.io.store.runs import run_json
from ratiorl.market.sample import SAMPLE_NOTE, is_sample
from ratiorl.report.backtest_page import backtest_page
from ratiorl.report.figures import draw_figures
from ratiorl.strategies.protocol import one_thread

# Beyond this many daily weights, holdings.csv keeps only the trade dates and the last.
MOST_HOLDINGS = 5_000_000
_HOLDING_DIGITS = 8
_TABLES = ("summary", "returns", "weights", "holdings", "trades", "verdict", "events")
# What every run writes, for a command to check before it starts.
FILES = ("run.json", "report.html", *(f"{name}.csv" for name in _TABLES))


def write_report(
    result: Comparison | Audit,
    folder: str | PathLike[str] | None = None,
    data: str = "",
    notes: Sequence[str] = (),
    config: Config | None = None,
    *,
    title: str | None = None,
    excel: bool = False,
    verdict: str = "omega",
    factors: pd.DataFrame | pd.Series | None = None,
    cores: int = 1,
) -> Path:
    """Write report.html, run.json and the CSV tables, all or none, and give the page's path.

    result: What `rr.compare` or `rr.audit` gave.
    folder: Where to write, replacing only what ratiorl wrote. By default, a new folder here.
    data: What the prices are, in a few words for the first page.
    notes: Cautions for the first page.
    config: The command's settings, which let run.json repeat it. A script leaves this out.
    title: The page's title.
    excel: Also write the tables as one workbook, report.xlsx.
    verdict: Test the gaps in sharpe or information_ratio too, beside Omega.
    factors: Factors' returns, as for `result.factors`, on which to regress each strategy.
    cores: With 2 or more, on Linux, a second process draws the charts. The files are the same.

    Example:
    >>> result = rr.compare(rr.sample_prices(), {"even": rr.EqualWeight()}, benchmark="KO")
    >>> page = rr.write_report(result, "committee", title="Core equity", excel=True)
    """
    if not isinstance(result, Comparison | Audit):
        raise InputError(
            f"write_report takes what rr.compare or rr.audit gave, not a {type(result).__name__}."
        )
    check_count("cores", cores)
    audit, result = (result, result.result) if isinstance(result, Audit) else (None, result)
    notes = [notes] if isinstance(notes, str) else list(notes)
    if SAMPLE_NOTE not in notes and is_sample(result.engine.history.prices):
        notes.append(SAMPLE_NOTE)
    tests = {f"audit_{name}": getattr(audit, name) for name in SECTIONS if audit}
    drawing = in_fork(partial(draw_figures, result), cores > 1)
    # Arrow formats the tables outside Python's lock, so that goes on while the page is made.
    with one_thread(), drawing as figures, ThreadPoolExecutor(1) as formatter:
        further = further_tests(result, verdict, factors)
        tests |= {name: test.table for name, test in further.items()}
        texts, daily = _tables(result, tests, formatter)
        files: dict[str, str | bytes] = {"run.json": run_json(result, config)}
        if excel:
            files["report.xlsx"] = _workbook(result, tests, notes)
        files["report.html"] = backtest_page(
            result, audit, title, data, notes, daily, further, figures
        )
        files = {name: text.result() for name, text in texts.items()} | files
    folder = folder or unused_folder(f"ratiorl-{'audit' if audit else 'backtest'}")
    return write_folder(folder, files, config.input_files() if config else []) / "report.html"


def _tables(
    result: Comparison, tests: dict[str, pd.DataFrame], formatter: Executor
) -> tuple[dict[str, Future[bytes]], bool]:
    """The files of tables, and whether holdings.csv has every date."""
    holdings = _holdings(result)
    indexed = {
        "summary": result.summary(),
        "returns": result.with_benchmark(),
        "weights": pd.concat(result.weights, names=["strategy"]).swaplevel(),
        "holdings": holdings,
        **({"value": result.value} if result.in_money else {}),
        **tests,
    }
    plain = {"trades": result.trades, "verdict": result.verdict(), "events": result.events}
    # Each is copied, since pandas caches inside a table, and the page reads the same ones.
    files = {
        f"{name}.csv": formatter.submit(to_csv, table.copy(deep=False), name in indexed)
        for name, table in (indexed | plain).items()
    }
    return files, len(holdings) == len(result.dates) * len(result.runs)


def _workbook(result: Comparison, tests: dict[str, pd.DataFrame], notes: list[str]) -> bytes:
    from ratiorl.report.workbook import workbook

    terms = wording.conventions(result) | {"Notes": " ".join([*notes, *result.notes()])}
    method = pd.DataFrame(terms.items(), columns=["topic", "terms"])
    return workbook(result.tables() | tests | {"method": method})


def _holdings(result: Comparison) -> pd.DataFrame:
    engine, rows = result.engine, np.arange(len(result.dates))
    if len(rows) * len(engine.history.assets) * len(result.runs) > MOST_HOLDINGS:
        rows = np.union1d(engine.trade_rows - engine.trade_rows[0], rows[-1:])
    kept = {
        name: table.iloc[rows].round(_HOLDING_DIGITS) for name, table in result.holdings.items()
    }
    return pd.concat(kept, names=["strategy"]).swaplevel()
