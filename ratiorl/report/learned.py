"""The part of a backtest's page that shows what its learners learned."""

from dataclasses import dataclass

import numpy as np

from ratiorl.backtest import charts
from ratiorl.backtest.result import Comparison
from ratiorl.learners.asset.conditions import EVERY_REGIME
from ratiorl.learners.asset.signals import BETA
from ratiorl.learners.menu.learner import RegimePolicy
from ratiorl.report.overlay import Easel, Overlay
from ratiorl.report.tables import PageTable, heat_table, table

MOST_VIEWS = 20
_FORMS = {BETA: ".2f", "band": ".3f", "view": "+.3f", "weight": ".1%"}
_BAND = " A holding is kept while its view is within the band of the view that would suit it."


@dataclass(frozen=True)
class Findings:
    words: list[str]
    tables: list[tuple[str, str, PageTable]]  # caption, and how to read it


@dataclass(frozen=True)
class LearnedPart:
    """Learners whose charts can share axes, by their strategies' numbers."""

    learners: dict[int, Findings]
    figures: list[Overlay]


def learned_sections(result: Comparison, easel: Easel) -> list[LearnedPart]:
    fits, sections = result.fitted, []
    on_assets = {k: name for k, name in enumerate(fits) if name in result.asset_learners}
    by_refit = {
        k: charts.effects_by_refit(result.effects(name), EVERY_REGIME, result.dates[-1])
        for k, name in on_assets.items()
    }
    # A chart's rows are named once, so only learners with the same signals share one.
    for signals in dict.fromkeys(tuple(chart.table) for chart in by_refit.values()):
        alike = {k: chart for k, chart in by_refit.items() if tuple(chart.table) == signals}
        curves = {k: charts.learning(fits[on_assets[k]].learned.curve()) for k in alike}
        learners = {k: _on_assets(result, on_assets[k]) for k in alike}
        sections.append(LearnedPart(learners, [easel.overlay(alike), easel.overlay(curves)]))
    menus = {
        k: x.learned for k, x in enumerate(fits.values()) if isinstance(x.learned, RegimePolicy)
    }
    if menus:
        learners = {k: _on_menu(policy) for k, policy in menus.items()}
        curves = {k: charts.learning(x.curve()) for k, x in menus.items() if x.training}
        sections.append(LearnedPart(learners, [easel.overlay(curves)] if curves else []))
    return sections


def _on_assets(result: Comparison, name: str) -> Findings:
    learned, views = result.fitted[name].learned, result.views(name)
    effects = charts.effects(learned.effects())
    tables = [
        (
            effects.title,
            "What one standard deviation of the signal adds to an asset's monthly Sharpe ratio, "
            "± its standard error; for beta, what a beta of 1 adds. "
            "The deeper the colour, the surer.",
            heat_table(effects),
        )
    ]
    if len(lifetimes := learned.lifetimes()):
        tables.append(
            (
                "How long each signal lasts",
                "The half-life is the time in which an asset's score fades by half. The effect is "
                "on one period, and the worth adds up the effects over the life of a position, at "
                "a typical asset's cost.",
                table(
                    lifetimes.drop(columns="half_life").rename(columns={"halves_in": "half-life"}),
                    {"half-life": "", "effect": "+.3f", "worth": "+.3f"},
                ),
            )
        )
    if len(views):
        shown = views.iloc[np.argsort(-np.abs(views.weight.to_numpy()), kind="stable")[:MOST_VIEWS]]
        some = (
            f" These are the {len(shown)} largest of {len(views):,}."
            if len(shown) < len(views)
            else ""
        )
        forms = dict.fromkeys(views.columns, "+.1f") | _FORMS
        scores = {signal: 3.0 for signal in learned.names if signal != BETA}
        band = _BAND if "band" in views else ""
        tables.append(
            (
                "Signals, views and weights at the last decision",
                "Signals are in standard deviations from the average asset, except beta: that is "
                "how closely an asset follows the market for its own risk, and is about 1 on "
                "average. The view is the monthly Sharpe ratio expected above the average "
                f"asset's, and the weight is the target within all limits.{band}{some}",
                table(shown, forms, shaded=scores, barred=["weight"]),
            )
        )
    return Findings(learned.in_words(), tables)


def _on_menu(policy: RegimePolicy) -> Findings:
    words = [
        "It shares the portfolio among its menu's allocations, by regime.",
        "Reaching the optimum of its own model shows that the learner works, not that it pays.",
    ]
    how = "Rows that are alike mean that history gave no sign that the regime changes what pays."
    shares = charts.shares(policy.table())
    return Findings(words, [(shares.title, how, heat_table(shares))])
