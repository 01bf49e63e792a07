"""Making a plan: fit on the earlier history, solve, and replay on the later history."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.errors import InputError
from ratiorl.market.data import Market
from ratiorl.market.dates import DAYS_PER_YEAR, periods_per_year
from ratiorl.market.history import History
from ratiorl.market.non_prices import check_assets
from ratiorl.market.regimes import SIGNALS, Regimes, count
from ratiorl.market.spacing import check_spacing
from ratiorl.market.splits import refuse_splits_that_matter, with_splits
from ratiorl.planner.assumptions import assumed_cash_rate, assumed_inflation, assumed_premium
from ratiorl.planner.cases import evidence_for
from ratiorl.planner.damage import damage_notes
from ratiorl.planner.evidence import Assumptions
from ratiorl.planner.goal import Goal
from ratiorl.planner.model import Model
from ratiorl.planner.optimise import PlanProblem
from ratiorl.planner.options import PlanOptions
from ratiorl.planner.periods import PastWeights
from ratiorl.planner.questions import solved
from ratiorl.planner.record import MarketDay, as_table
from ratiorl.planner.result import Plan
from ratiorl.planner.risky import SHARES, Risky
from ratiorl.terms.context import Context
from ratiorl.terms.options import PERIODS_A_YEAR, takes_options

MAX_STEPS = 960
MAX_REGIMES = 9
LEAST_VOLATILITY = 1e-4


@takes_options(PlanOptions)
def plan(
    prices: pd.DataFrame | Market, *first: Any, regimes: Regimes | None = None, **options: Any
) -> Plan:
    """One rule for how much to put at risk, with the best chance of a goal under limits on loss.

    With a `capital`, every amount is in today's money. Without, wealth is a multiple of today's.
    Raises `Infeasible`, and says what can be reached, if no rule meets the limits.

    prices: Adjusted closes, or an `rr.Market`. The plan starts on their last date.
    regimes: An `rr.Regimes` of built-in signals.
    {options}

    Example:
    >>> prices = rr.sample_prices()[["JNJ", "KO", "XOM"]]
    >>> plan = rr.plan(prices, years=3, goal=50_000, capital=10_000, deposit=1_000)
    >>> plan.figures.loss_chance <= 0.05
    True
    """
    objects = {name: options.pop(name, None) for name in ("risk_free", "mandate")}
    asked = Goal(
        *first, **{k: x for k, x in options.items() if x is not None or k == "max_loss_chance"}
    )
    context = Context(asked.rebalance, asked.fee_bps, seed=asked.seed, **objects)
    risky = Risky(_named(asked.mix), asked.max_weight, context.mandate)
    history, regimes = with_splits(History.of(prices), asked.splits), _savable(regimes)
    asked = replace(asked, start=history.dates[-1].date())
    terms = asked.terms()
    check_assets(history.prices)
    check_spacing(history)
    steps = _steps(asked.years, context, history.dates)
    inflation = assumed_inflation(asked.inflation, asked.capital is not None)

    held = PastWeights.of(history, context, risky)
    past, later, cuts = held.split(history, context, regimes, asked.holdout)
    # After the split, which names all the dates that a rate lacks, and not just the last month's.
    cash_rate, rate_source = assumed_cash_rate(
        asked.cash_rate, context, history.dates, inflation, asked.years
    )
    if count(cuts) > MAX_REGIMES:
        raise InputError(f"A plan takes {MAX_REGIMES} regimes at most. Use fewer signals or bins.")
    if (volatility := past.volatility()) < LEAST_VOLATILITY:
        raise InputError("The risky portfolio hardly moves against cash: there is nothing to plan.")
    if asked.splits is None:
        refuse_splits_that_matter(
            history,
            lambda x: np.array(
                [p.premium() for p in held.split(x, context, regimes, asked.holdout)[:2]]
            ),
            "the risky portfolio's yearly growth",
        )
    today = MarketDay.last_of(history, risky, regimes, cuts, asked.splits)
    assumed, source = assumed_premium(asked.premium, past.premium(), volatility)
    facts = Assumptions(
        premium=assumed,
        premium_source=source,
        fitted_premium=past.premium(),
        volatility=volatility,
        cash_rate=cash_rate,
        cash_rate_source=rate_source,
        inflation=inflation,
        fee_bps=float(asked.fee_bps),
        fitted_on=past.dates,
        replayed_on=later.dates,
        seed=int(asked.seed),
    )

    fitted = Model.fit(past, count(cuts), asked.years / steps, risky.most_moved).paying(
        facts.real_rate
    )
    model = fitted.earning(assumed)
    stressed = fitted.earning(0.0) if asked.stress and terms.limits and assumed > 0 else None
    answer, problem, solution = solved(
        PlanProblem(terms, model, stressed, steps, today.regime), asked
    )
    base, weights = (dict(zip(history.assets, x.tolist(), strict=True)) for x in today.weights)
    return Plan(
        terms=problem.terms,
        assumptions=facts,
        as_of=today.date,
        risky=risky,
        risky_weights=weights,
        base_weights={asset: weight for asset, weight in base.items() if weight},
        signals=tuple(map(str, regimes.signals)),
        cuts=cuts,
        regime=today.regime,
        shares=tuple(SHARES.tolist()),
        rule=as_table(problem.in_wealth(solution.rule)),
        model=model,
        answer=answer,
        notes=_notes(asked.years, later.dates, context, today.weights[1].sum(), held),
        price_notes=tuple(damage_notes(history)),
        **evidence_for(problem, solution, later, facts),
    )


def _steps(years: float, context: Context, dates: pd.DatetimeIndex) -> int:
    a_year = periods_per_year(dates) / context.holding_rows(dates)
    calendar = PERIODS_A_YEAR[context.rebalance]
    if a_year < 0.75 * calendar:
        raise InputError(
            f"The prices come {periods_per_year(dates):.3g} times a year, too seldom to rebalance "
            f"{context.rebalance}. Give more frequent prices, or a slower --rebalance."
        )
    steps = round(years * (calendar if abs(a_year / calendar - 1) < 0.015 else a_year))
    if steps > MAX_STEPS:
        raise InputError(
            f"That makes {steps} steps, and the most is {MAX_STEPS}. Rebalance less often."
        )
    return steps


def _named(mix: Mapping[str, float] | None) -> dict[str, float] | None:
    try:
        return None if mix is None else {str(name): float(w) for name, w in mix.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError("mix takes weights by asset, such as {'SPY': 0.6, 'IEF': 0.4}.") from error


def _savable(regimes: Regimes | None) -> Regimes:
    regimes = Regimes() if regimes is None else regimes
    if type(regimes) is not Regimes or not all(x in SIGNALS for x in regimes.signals):
        raise InputError("A plan's regimes must be an rr.Regimes of built-in signals, by name.")
    return regimes


def _notes(
    years: float,
    replayed: tuple[dt.date, dt.date],
    context: Context,
    invested: float,
    held: PastWeights,
) -> tuple[str, ...]:
    span = (replayed[1] - replayed[0]).days / DAYS_PER_YEAR
    notes = [
        f"The replays reshuffle {span:.1f} years of history, {span / years:.1f} times the "
        "plan's length. They hold no market that those years did not, and their chances are rough."
    ]
    if context.risk_free is None:
        notes.append(
            "No risk-free rate was given, so cash is taken as having earned nothing. That "
            "overstates past premiums. Give --risk-free."
        )
    if invested < held.weights[:, 1].sum(axis=1).max() - 1e-4:
        notes.append(
            f"Only {invested:.0%} of the risky portfolio can be bought today; the rest is cash, "
            "which the chances do not allow for."
        )
    return tuple(notes)
