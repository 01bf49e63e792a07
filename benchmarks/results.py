"""Prints the first tables of docs/results.md: python -m benchmarks.results [peers' folder]

The peers run only if a folder is named, in which their orders are then kept.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import ratiorl as rr
from benchmarks.research_markets import OTHERS, PEERS, SURVIVORS, engine, history, peer_books
from ratiorl.accounting.ledger import Books
from ratiorl.backtest.engine import Engine
from ratiorl.stats import metrics
from ratiorl.stats.significance import omega_differences

RESEARCH = SURVIVORS + OTHERS
UNSEEN = ["etf27", "crypto13"]
LEARNERS = {"CARVI": rr.OmegaRL(rr.CARVI()), "CAAC": rr.OmegaRL(rr.CAAC())}
AWARE_OF_FEES = {**LEARNERS, "Regression": rr.Regression(), "Neutral": rr.Neutral()}
BASELINES = {
    "Max-Omega": rr.MaxOmega(),
    "Max-Sharpe": rr.MaxSharpe(),
    "Equal": rr.EqualWeight(),
    "Blend": rr.Blend(),
}


def measure(on: Engine, books: Books) -> dict[str, object]:
    dates = on.history.dates[on.trade_rows[0] :]
    excess, years = pd.Series(on.excess(books), dates[1:]), (dates[-1] - dates[0]).days / 365.25
    return {
        "excess": excess,
        "edge": metrics.omega(excess.to_numpy()) - 1,
        "edge from 2010": metrics.omega(excess["2010":].to_numpy()) - 1,
        "growth": metrics.growth_rate(books.returns, years),
        "drawdown": np.abs(metrics.drawdown(books.returns)).max(),
        "turnover": books.traded.sum() / 2 / years,
    }


def study(name: str, kept: Path | None) -> dict[tuple[str, str, str], dict[str, object]]:
    """One market's measures, by market, terms and strategy."""
    market, peers = history(name), PEERS if kept else []
    usual, dear = engine(market), engine(market, fee_bps=40)
    runs = {label: usual.walk(label, each) for label, each in (AWARE_OF_FEES | BASELINES).items()}
    books = {("10 bp", label): (usual, run.books) for label, run in runs.items()}
    books |= {("10 bp", peer): (usual, peer_books(peer, usual, kept)) for peer in peers}
    if name in RESEARCH:
        books |= {("40 bp", x): (dear, dear.walk(x, s).books) for x, s in AWARE_OF_FEES.items()}
        books |= {("40 bp", label): (dear, dear.rebook(runs[label])) for label in BASELINES}
        books |= {("40 bp", peer): (dear, peer_books(peer, dear, kept)) for peer in peers}
        late = engine(market, offset=10)
        books |= {("late", x): (late, late.walk(x, run.strategy).books) for x, run in runs.items()}
    return {(name, *key): measure(*pair) for key, pair in books.items()}


def report(found: pd.DataFrame) -> None:
    """`found` has a row for each market, terms and strategy."""
    columns = list(found.index.unique(2))

    def table(measure: str, terms: str = "10 bp") -> pd.DataFrame:
        return found[measure].xs(terms, level=1).unstack().reindex(columns=columns).astype(float)

    def row(label: str, values: pd.Series, form: str) -> None:
        cells = values.map(lambda x: "" if np.isnan(x) else format(x, form).replace("-", "−"))
        if values.notna().all() and form != ".0%":
            cells[cells == cells[values.idxmax()]] = f"**{cells[values.idxmax()]}**"
        print(f"| {label} | {' | '.join(cells)} |")

    def edge(label: str, markets: list[str], measure: str = "edge", terms: str = "10 bp") -> None:
        unit = table(measure, terms)["Max-Omega"][markets].mean()
        row(label, table(measure, terms).loc[markets].mean() / unit, ".2f")

    print(f"| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    edge("**Edge ratio, 14 markets**", RESEARCH)
    edge("… the 6 survivor panels", SURVIVORS)
    edge("… the other 8", OTHERS)
    edge("… from 2010", RESEARCH, "edge from 2010")
    edge("… at 40 bp", RESEARCH, terms="40 bp")
    edge("… trading mid-month", RESEARCH, terms="late")
    for label, form in (("growth", ".1%"), ("drawdown", ".0%"), ("turnover", ".0%")):
        row(f"**Mean {label}**", table(label).loc[RESEARCH].mean(), form)
    groups = {
        "survivor panels": SURVIVORS,
        "the other 8": OTHERS,
        "further markets": ["us593", *UNSEEN],
    }
    for title, markets in groups.items():
        print(f"| **Omega, {title}** |{' |' * len(columns)}")
        for name in markets:
            row(name, 1 + table("edge").loc[name], ".3f")

    rivals = [(learner, rival) for learner in LEARNERS for rival in columns[len(LEARNERS) :]]
    excess = pd.concat(
        {(m, x): found.excess[m, "10 bp", x] for x in columns for m in RESEARCH}, axis=1, sort=True
    )
    places = {x: [excess.columns.get_loc((m, x)) for m in RESEARCH] for x in columns}
    pooled = omega_differences(
        excess.sort_index().to_numpy(), [(places[a], places[b]) for a, b in rivals]
    )
    edges = table("edge").loc[RESEARCH]
    pooled["ahead on"] = [int((edges[a] > edges[b]).sum()) for a, b in rivals]
    print(pooled.set_axis(pd.MultiIndex.from_tuples(rivals)).round(4))


if __name__ == "__main__":
    kept, found = Path(sys.argv[1]) if len(sys.argv) > 1 else None, {}
    for name in [*RESEARCH, "us593", *UNSEEN]:
        found |= study(name, kept)
    report(pd.DataFrame.from_dict(found, orient="index"))
