"""Tests of a result that are made only when asked for: another verdict, and factor regressions."""

from typing import NamedTuple

import pandas as pd

from ratiorl.backtest.factors import ALPHA, R_SQUARED, cash_columns
from ratiorl.backtest.formats import as_text, written
from ratiorl.backtest.result import Comparison
from ratiorl.backtest.verdict import MEASURES


class FurtherTest(NamedTuple):
    heading: str
    words: str
    table: pd.DataFrame
    text: pd.DataFrame  # the table as people read it


def further_tests(
    result: Comparison, verdict: str, factors: pd.DataFrame | pd.Series | None
) -> dict[str, FurtherTest]:
    """By the name of the file or sheet that keeps each."""
    found = {}
    if verdict != "omega":
        table = result.verdict(verdict).set_index(["strategy", "baseline"])
        words = " ".join(result.verdict_sentences(verdict))
        heading = f"The verdict on the {MEASURES[verdict]}"
        found[f"verdict_{verdict}"] = FurtherTest(heading, words, table, as_text(table))
    if factors is not None and len(result.ruined) < len(result.runs):
        found["factors"] = _factor_test(result, factors)
    return {name: test for name, test in found.items() if len(test.table)}


def _factor_test(result: Comparison, factors: pd.DataFrame | pd.Series) -> FurtherTest:
    tables, rows = {}, {}
    for name in [name for name in result.runs if name not in result.ruined]:
        table, other = result.factors(name, factors), result.reference(name)
        rows[name] = _in_a_row(table.coefficient, table.t_stat)
        if has_lead := "lead_coefficient" in table:
            rows[f"{name} less {other}"] = _in_a_row(table.lead_coefficient, table.lead_t_stat)
        tables[name, other if has_lead else ""] = table
    words = (
        "Each strategy's return over cash, and its lead, regressed on the factors in the periods "
        "that they cover. Alpha is yearly. In brackets are t-statistics from Newey-West errors, "
        "each taken alone: one within ±2 could be luck."
    )
    if result.engine.context.risk_free is None and not cash_columns(pd.DataFrame(factors)):
        words += (
            " No risk-free rate is known, so a strategy's own alpha is too high by what cash "
            "earned; a lead's is not. Give --risk-free, or a column RF."
        )
    text = pd.DataFrame(rows).T.rename_axis(index="strategy", columns=None)
    text = text.rename(columns={ALPHA: "Alpha", R_SQUARED: "R²"})
    return FurtherTest("Factors", words, pd.concat(tables, names=["strategy", "lead_over"]), text)


def _in_a_row(coefficients: pd.Series, t_stats: pd.Series) -> dict[str, str]:
    cells = {
        term: f"{written(x, '+.1%' if term == ALPHA else '+.2f')} ({written(t_stats[term], '.1f')})"
        for term, x in coefficients.items()
    }
    return cells | {R_SQUARED: written(coefficients[R_SQUARED], ".2f")}
