"""An audit's tables as people read them, and what they add up to in sentences."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.auditing.stress import BREAKING_EVEN, CAPITALS, RANGE
from ratiorl.backtest.formats import style_of, written
from ratiorl.backtest.result import Comparison
from ratiorl.backtest.verdict import title
from ratiorl.backtest.wording import period_name
from ratiorl.errors import counted
from ratiorl.terms.options import MAX_FEE_BPS

# Each table's heading, and how to read it.
SECTIONS = {
    "look_ahead": (
        "Look-ahead check",
        "Dated data must come through the market. Weights must stay the same when the future is "
        "rewritten, the calendar is moved by 28 years or a strategy's own tables are shuffled. A "
        "pass cannot rule out hindsight in the choice of assets, rules or constants, or in the "
        "market's own tables: a signal's dates are its supplier's claim, and it fails only if its "
        "IC is too good to be true.",
    ),
    "seeds": (
        "Omega by seed",
        "Baselines use no randomness. A strategy whose second seed changes no weight is not run "
        "again.",
    ),
    "rebalance_days": (
        "By rebalance day",
        "Every trade after the first is made this many rows into its period.",
    ),
    "sub_periods": ("Omega by sub-period", "Equal parts of the run."),
    "break_even_fees": (
        "The fee at which the lead is gone",
        "The same orders, with both sides paying one fee on all assets. No lead means none even "
        "when trading is free.",
    ),
    "capacity": (
        "The capital at which the lead is gone",
        "The same targets, with both sides paying market impact on this starting capital. No lead "
        "means none even without impact.",
    ),
    "lags": ("Omega by lag", "The same decisions, filled this many rows after they were made."),
    "learning": (
        "Evidence of learning",
        "The control is what the learner would hold with no learning. The regression has its "
        "signals, but does not look ahead. The placebo is the learner trained on a past whose link "
        "from signals to returns is broken. The gap to the optimum is the share of the first "
        "Bellman error that training left or, with a menu, the Omega by which it fell short of its "
        "model's exact solution. Only a menu's model predicts an Omega.",
    ),
}
_HEADINGS = {
    "realised": "Omega",
    "control_omega": "Control's Omega",
    "regression": "Regression's Omega",
    "shuffled": "Placebo's Omega",
    "gap_to_optimum": "Gap to the optimum",
    "predicted": "Predicted Omega",
    "fee_bps": "Fee in bp",
    "over": "Lead over",
}
_HIGHEST = {"fee_bps": MAX_FEE_BPS, "capital": CAPITALS[-1]}
_WHOLE = 0.995  # of a lead
_ROWS = {"daily": "trading day", "weekly": "week", "monthly": "month", "quarterly": "quarter"}


def _heading(name: object) -> str:
    return _HEADINGS.get(str(name)) or style_of(name)[0]


def _level(value: float, column: str) -> str:
    """A fee or a capital at which a lead is gone. Money is known to two digits at best."""
    if value in (0, np.inf):
        return f"above {_HIGHEST[column]:,.0f}" if value else "no lead"
    if column == "capital":
        return written(float(f"{value:.2g}"), ",.0f")
    return written(value, ".1f" if value < 10 else ",.0f")


def _cell(value: Any, column: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return _level(value, column) if column in _HIGHEST else written(value, ".4f")


def as_read(table: pd.DataFrame) -> pd.DataFrame:
    """One of the tables as text. Its columns are measures where its rows are strategies."""
    if "strategy" in table.index.names:
        text = pd.DataFrame({_heading(k): [_cell(x, k) for x in table[k]] for k in table.columns})
        text.index = table.index
    else:
        text = table.map(written, form=".4f")
    if "measure" in table.index.names:
        text.loc[["growth_rate"]] = table.loc[["growth_rate"]].map(written, form=".1%")
        text = text.rename(index=_heading, level="measure")
    return text.rename_axis([_heading(name) for name in table.index.names])


def findings(result: Comparison, tables: Mapping[str, pd.DataFrame], name: str) -> list[str]:
    """How a strategy's lead over its reference stood up. A ruined one has no lead to test."""
    if name in result.ruined:
        return []
    omega, other = result.summary().omega, result.reference(name)
    other = None if other in result.ruined else other
    theirs, rival = (1.0, BREAKING_EVEN) if other is None else (omega[other], title(other))
    lead = omega[name] - theirs
    if not 0 < lead < np.inf:
        return [f"There is no lead over {rival} to test."]

    def leads(table: pd.DataFrame) -> pd.Series:
        """Where a side was ruined or failed, its Omega counts as 0."""
        rows = table.drop(RANGE, errors="ignore").fillna(0)
        return rows[name] - rows.get(other, theirs)

    def worst(table: pd.DataFrame, what: str) -> str:
        """Nothing is said of a change that the strategy does not feel."""
        if name not in table or table[name].drop(RANGE).nunique(dropna=False) < 2:
            return ""
        return f"The worst of {len(table) - 1} {what} {_effect(leads(table).min() / lead)}."

    days = tables["rebalance_days"]
    parts, pair = leads(tables["sub_periods"]), (name, other or BREAKING_EVEN)
    sentences = [
        "It did not pass the look-ahead check, so none of this can be trusted."
        if not tables["look_ahead"].passed[name]
        else "",
        f"The lead over {rival} is {lead:.3f} of Omega, and there is one in {(parts > 0).sum()} of "
        f"{len(parts)} parts of the run.",
        _delay(leads(tables["lags"]) / lead, _ROWS.get(period_name(result.dates), "row")),
        worst(days.loc["omega"] if len(days) else days, "rebalance days"),
        worst(tables["seeds"], "seeds"),
        _limit(tables["break_even_fees"], pair, "a fee of {} bp"),
        _limit(tables["capacity"], pair, "a capital of {}"),
    ]
    return list(filter(None, sentences))


def _effect(left: float) -> str:
    """What a change does at worst, if it leaves this share of the lead."""
    if left >= _WHOLE:
        return "takes none of it"
    return "erases it" if left <= 0 else f"cuts it by {min(1 - left, 0.99):.0%}"


def _delay(left: pd.Series, unit: str) -> str:
    """`left` is the share of the lead at each lag, from the run's own on."""
    if len(left) < 2:
        return ""
    later = left.iloc[1:].set_axis(left.index[1:] - left.index[0])
    # The shortest delay that erases the lead, or else the worst, or else the longest.
    rows = int(later.clip(lower=0).idxmin() if later.min() < _WHOLE else later.index[-1])
    return f"A delay of {counted(rows, unit)} {_effect(later[rows])}."


def _limit(table: pd.DataFrame, pair: tuple[str, str], cost: str) -> str:
    if not (level := dict(table.itertuples()).get(pair, 0)) > 0:
        return ""
    if level == np.inf:
        return f"It outlasts {cost.format(f'{_HIGHEST[table.columns[0]]:,.0f}')}."
    return f"It is gone at {cost.format(_level(level, table.columns[0]))}."
