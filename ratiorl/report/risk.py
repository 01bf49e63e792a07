"""The part of a backtest's page that shows the risk of what a strategy held at the end."""

from dataclasses import dataclass

import pandas as pd

from ratiorl.account.holdings_risk import BENCHMARK, Risk
from ratiorl.backtest.result import Comparison
from ratiorl.errors import InputError
from ratiorl.report.tables import PageTable, largest, table, with_total

MOST_ASSETS = 8
_SHOCK = -0.2
_HEADINGS = {
    "weight": "Weight",
    "volatility": "Volatility",
    "active_weight": "Active weight",
    "tracking_error": "Tracking error",
    "portfolio": "These holdings",
    BENCHMARK: "Benchmark",
    "estimated": "Share estimated",
}


@dataclass(frozen=True)
class RiskPart:
    words: list[str]
    tables: list[tuple[str, PageTable]]


def todays_risk(result: Comparison, name: str) -> RiskPart:
    history, context = result.engine.history, result.engine.context
    if not (held := result.holdings[name].to_numpy()[-1]).any():
        nothing = "None: it was ruined." if name in result.ruined else "It holds nothing but cash."
        return RiskPart([nothing], [])
    shocks = None if context.benchmark is None else {BENCHMARK: _SHOCK}
    bets = result.run(name).decisions[-1].bets
    try:
        risk = Risk.of(held, history, context, shocks, context.mandate.sectors, bets)
    except InputError as error:
        return RiskPart([f"It cannot be measured. {error}"], [])
    assets = risk.by_asset
    parts = {
        "By asset": largest(assets, assets.iloc[:, -1], MOST_ASSETS),
        "By sector": risk.by_sector,
        "By factor, each after those above it": risk.by_factor,
    }
    tables = [
        (title, _table(with_total(frame), ".2%"))
        for title, frame in parts.items()
        if frame is not None
    ]
    if len(crises := risk.crises.drop(columns=["start", "end"])):
        shown = crises if crises.estimated.any() else crises.drop(columns="estimated")
        tables.append(("Had they been held through past crises", _table(shown, ".1%")))
    return RiskPart([*risk.lines(), *risk.notes], tables)


def _table(frame: pd.DataFrame, form: str) -> PageTable:
    return table(frame.rename(columns=_HEADINGS), form, kinds={"Total": "total"})
