"""Each feature as a notebook's cell, displayed: on a first run, and in a later kernel."""

import os
import tempfile
from collections.abc import Iterator

import nbformat
import pandas as pd
from nbclient import NotebookClient

from benchmarks.harness import ROOT, Row, duration

CELLS = {
    "the first import": "import ratiorl as rr; prices = rr.sample_prices()",
    "`rr.compare`": "result = rr.compare(prices); result",
    "a plot": "result.plot_wealth();",
    "`rr.write_report`": "rr.write_report(result)",
    "`rr.signal_report`": "rr.signal_report(prices)",
    "`rr.risk`": "rr.risk({'KO': 0.5, 'XOM': 0.5}, prices, 'JPM', {'JPM': -0.2})",
    "a fit and `rr.orders`": "rr.orders(rr.OmegaRL().fit(prices), prices, cash=1e6)",
    "`rr.MeanRisk`": "rr.MeanRisk({'KO': 0.12}).fit(prices).weights(prices)",
    "`rr.plan`": "rr.plan(prices, years=30, capital=800_000, withdraw=2_500)",
    "`rr.audit`": "rr.audit(prices, rr.OmegaRL())",
}


def _cell_seconds(folder: str) -> list[float]:
    """In a new kernel, which shares the folder's compiled loops with any before it."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": folder}
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute(env=environment)
    stamps = (cell.metadata.execution for cell in notebook.cells)
    return [
        (
            pd.Timestamp(x["iopub.status.idle"]) - pd.Timestamp(x["iopub.status.busy"])
        ).total_seconds()
        for x in stamps
    ]


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = _cell_seconds(folder), _cell_seconds(folder)
    for job, first, later in zip(CELLS, cold, warm, strict=True):
        yield Row(f"In a notebook, {job}", later, note=f"first run {duration(first)}")
