"""The first page of a report, for a reader who is no specialist."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ratiorl.backtest.formats import style_of, written
from ratiorl.backtest.result import Comparison
from ratiorl.backtest.verdict import plainly, seen_from, title
from ratiorl.backtest.wording import suspect_signals
from ratiorl.report.tables import signed

# A measure's plain name, and what it means.
_FIGURES = {
    "growth_rate": ("Growth", "a year, after costs"),
    "max_drawdown": ("Worst fall", "from a peak"),
    "volatility": ("Volatility", "a usual year's swing"),
    "omega": ("Omega", "gain per unit of loss"),
    "sharpe": ("Sharpe ratio", "return per unit of swing"),
    "fees": ("Costs", "a year"),
}
_RELATIVE_OMEGA = {"omega": ("Omega", "leads over lags to the benchmark")}


class KeyFigure(NamedTuple):
    name: str
    meaning: str
    ours: str
    theirs: str


@dataclass(frozen=True)
class Cover:
    headline: str
    story: list[str]
    figures: list[KeyFigure]


def long_date(date: pd.Timestamp) -> str:
    return f"{date.day} {date:%B %Y}"


def cover(
    result: Comparison, summary: pd.DataFrame, name: str, other: str | None, passed: bool = True
) -> Cover:
    """One verdict, against `other` alone. A strategy that has not `passed` an audit gets none."""
    ruined, measures = result.ruined, summary.to_dict("index")

    def figure(who: str | None, measure: str) -> str:
        value = np.nan if who is None else measures[who][measure]
        return signed(written(value, style_of(measure)[1]))

    def judgement(rival: str) -> str:
        lead = measures[name]["growth_rate"] - measures[rival]["growth_rate"]
        relative = result.engine.context.relative
        return plainly(
            name, rival, gaps[rival]["omega_diff"], gaps[rival]["p_value"], lead, relative
        )

    gaps = seen_from(result.verdict(), name).to_dict("index")
    who = title(name, opening=True)
    story = [[_growth(result, summary, name, other), _money(result, name)]]
    if name in ruined:
        headline = f"{who} lost everything on {long_date(ruined[name])}."
    elif suspect_signals(result, name):
        headline = f"{who} reads a signal that is too good to be true, so it cannot be judged."
    elif not passed:
        headline = f"{who} did not pass the look-ahead check, so it cannot be judged."
    elif other is None or other in ruined or other not in gaps:
        span = min(result.years, 1)
        change = signed(written((1 + measures[name]["growth_rate"]) ** span - 1, ".1%"))
        headline = f"{who} returned {change} {'a year' if span == 1 else 'in all'}, after costs."
        if other is None:
            story.append(["There is nothing to judge it against: give a benchmark."])
    else:
        headline = judgement(other)
        story.append([_reference(result, name, other), _evidence(*gaps[other].values())])
    story.append(_breaches(result, name))
    words = _FIGURES | _RELATIVE_OMEGA if result.engine.context.relative else _FIGURES
    figures = [
        KeyFigure(plain, meaning, figure(name, m), figure(other, m))
        for m, (plain, meaning) in words.items()
    ]
    return Cover(headline, [" ".join(filter(None, each)) for each in story if any(each)], figures)


def _growth(result: Comparison, summary: pd.DataFrame, name: str, other: str | None) -> str:
    def became(who: str) -> str:
        return f"{(1 + summary.growth_rate[who]) ** result.years:,.2f}"

    against = f", against {became(other)} for {title(other)}" if other else ""
    return f"Each 1.00 invested on {long_date(result.dates[0])} became {became(name)}{against}."


def _money(result: Comparison, name: str) -> str:
    if not result.in_money:
        return ""
    money = result.money().loc[name]
    flows = [f"{money.paid_in:,.0f} paid in"] if money.paid_in else []
    flows += [f"{money.taken_out:,.0f} taken out"] if money.taken_out else []
    start = f"From a capital of {money.capital:,.0f}"
    if flows:
        start += f", with {' and '.join(flows)}"
    end = f"ended at {money.final_value:,.0f}"
    if name in result.exhausted:
        end = f"ran out on {long_date(result.exhausted[name])}"
    rate = signed(written(money.money_weighted_return, ".1%"))
    after = " The other figures follow the strategy to the end." if name in result.exhausted else ""
    return f"{start}, the account {end}: a money-weighted return of {rate} a year.{after}"


def _breaches(result: Comparison, name: str) -> list[str]:
    run, limits = result.run(name), result.fitted[name].rulebook.dated
    counts = {
        x.name.removeprefix("max_").replace("_", " "): run.exceptions[x.unmet] for x in limits
    }
    return [
        f"The limit on {limit} was not met on {count:,} of {len(run.decisions):,} trade dates."
        for limit, count in counts.items()
        if count
    ]


def _reference(result: Comparison, name: str, other: str) -> str:
    """Who the other side is, where its name does not say."""
    if other not in result.runs:
        return f"The benchmark is {result.engine.context.benchmark.name}."
    ours, theirs = result.strategies[name], result.strategies[other]
    is_control = theirs in ours.controls().values() or (ours.has_views and other == result.neutral)
    return f"{title(other, opening=True)} {theirs.as_control}." if is_control else ""


def _evidence(gap: float, low: float, high: float, p_value: float) -> str:
    if not np.isfinite([gap, p_value]).all():
        return ""
    seen, least, most = (signed(written(x, "+.3f")) for x in (gap, low, high))
    return (
        f"The test is on Omega, where the gap is {seen}; allowing for luck, it lies between "
        f"{least} and {most}."
    )
