"""The markets behind docs/results.md, and the peers' slow walks through them, kept on disk."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import ratiorl as rr
from ratiorl.accounting.ledger import Books
from ratiorl.backtest.engine import Engine
from ratiorl.backtest.preparation import prepare
from ratiorl.market.history import History

FOLDER = Path("data/markets")
SURVIVORS = ["sp20", "late18", "uk64", "euro37", "canada36", "india35"]
OTHERS = ["ind10", "ind49", "size25", "countries40", "etf8", "etf37", "funds11", "futures50"]
PEERS = ["HRP", "Max-div.", "cvxportfolio"]


def table(name: str) -> pd.DataFrame:
    return pd.read_csv(next(FOLDER.glob(f"{name}.csv*")), index_col=0, parse_dates=True)


@cache
def risk_free() -> rr.RiskFree:
    return rr.RiskFree.from_returns(table("rf").rf)


def history(name: str) -> History:
    members = FOLDER / f"{name}_members.csv"
    prices = table(name).loc["1970-01-02":"2025-05-30"]
    return History.of(
        rr.Market(prices, members=rr.read_members(members) if members.exists() else None)
    )


def engine(market: History, **options: object) -> Engine:
    return prepare(market, risk_free=risk_free(), **options)


def _peer(name: str) -> object:
    from skfolio.optimization import HierarchicalRiskParity, MaximumDiversification

    from benchmarks.cvxportfolio_policy import SinglePeriod

    if name == "cvxportfolio":
        return SinglePeriod()
    return rr.Skfolio(HierarchicalRiskParity() if name == "HRP" else MaximumDiversification())


def peer_books(name: str, on: Engine, kept: Path) -> Books:
    """A peer's orders are kept by its version and its data, and booked afresh on today's ledger."""
    library = "cvxportfolio" if name == "cvxportfolio" else "skfolio"
    fee = on.context.fee_bps if name == "cvxportfolio" else None  # The others ignore it.
    key = hashlib.sha256(repr((name, version(library), fee)).encode())
    for part in (on.history.returns, on.history.investable, on.trade_rows):
        key.update(np.ascontiguousarray(part).tobytes())
    if not (path := kept / f"{key.hexdigest()[:16]}.npz").exists():
        run = on.walk(name, _peer(name))
        kept.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, targets=run.targets, placed=run.placed)
    return on.rebook(SimpleNamespace(trade_rows=on.trade_rows, untouched=False, **np.load(path)))
