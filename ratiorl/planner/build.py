"""Making a plan: measure the portfolio's risk, solve, and set the rule beside the alternatives."""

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
from ratiorl.market.spacing import check_spacing
from ratiorl.market.splits import with_splits
from ratiorl.planner.history import LongHistory
from ratiorl.planner.model import PATHS, USUAL, Assumptions, Model, Paths, fits, stand_in
from ratiorl.planner.options import PlanOptions
from ratiorl.planner.record import CAUTION, HIGH, HISTORY, LOW, US, WORLD, Answer, Case
from ratiorl.planner.replay import PLAN, Replay
from ratiorl.planner.result import Plan
from ratiorl.planner.risky import Past, Risky, damage_notes
from ratiorl.planner.solve import Problem, answer
from ratiorl.planner.stocks import StockLikeness
from ratiorl.planner.terms import GOAL_CHANCE, Terms, check_request
from ratiorl.terms.context import Context
from ratiorl.terms.options import takes_options

LEAST_VOLATILITY = 1e-4
INFLATION, CASH_RATE = 0.02, 0.025  # today's, where they are not given
SHARPE_SPREAD = 0.2  # how far a portfolio's true Sharpe ratio may be from that of stocks and bonds
RANGE = 1.2816  # standard errors: one premium in ten is lower than this, and one is higher


@takes_options(PlanOptions)
def plan(prices: pd.DataFrame | Market, *first: Any, **options: Any) -> Plan:
    """One rule for how much to put at risk, and to spend, with chances checked against history.

    Every amount is in today's money. Without a `capital`, wealth is a multiple of today's.
    Raises `Infeasible`, and says what can be reached, if no rule meets a limit that you set.

    prices: Adjusted closes, or an `rr.Market`. The plan starts on their last date.
    {options}

    Example:
    >>> prices = rr.sample_prices()[["JNJ", "KO", "XOM"]]
    >>> plan = rr.plan(prices, years=30, capital=800_000, withdraw=2_000)
    >>> 0.7 < plan.figures.goal_chance < 0.95
    True
    """
    objects = {name: options.pop(name, None) for name in ("risk_free", "mandate")}
    given = {k: x for k, x in options.items() if x is not None or k == "max_loss_chance"}
    asked = PlanOptions(*first, **given)
    check_request(asked)
    context = Context(asked.rebalance, asked.fee_bps, seed=asked.seed, **objects)
    risky = Risky(_named(asked.mix), asked.max_weight, context.mandate)
    history = with_splits(History.of(prices), asked.splits)
    start = history.dates[-1].date()

    def terms_for(amount: float) -> Terms:
        return Terms.of(replace(asked, **{asked.solve: amount} if asked.solve else {}), start)  # type: ignore[arg-type]

    terms = terms_for(1.0)
    long_history = None if asked.history is None else LongHistory.of(asked.history)
    check_assets(history.prices)
    check_spacing(history)
    likeness = StockLikeness.of(history)
    risky = risky.settled(history, context, likeness)
    past = risky.past(history, context, asked.splits)
    if past.volatility < LEAST_VOLATILITY:
        raise InputError("The risky portfolio hardly moves against cash: there is nothing to plan.")
    today = risky.today(history, asked.splits)
    volatility = likeness.long_run_volatility(today[1], past.volatility)
    paid = likeness.paid_volatility(today[1], volatility, past.volatility)
    assumed = _assumed(asked, past, volatility, paid, context, history.dates)

    model = Model(fits().world, volatility, assumed.premium, assumed.real_rate)
    paths = model.paths(terms.edges, PATHS, assumed.recent_rate, assumed.seed)
    replay = Replay(terms, assumed, paths)
    if asked.solve:
        wanted = asked.chance or GOAL_CHANCE
        amount, problem = answer(model, replay, terms_for, asked.solve, wanted)
    else:
        problem = Problem(model, replay)
    best, frontier = problem.best_with_frontier()
    constant, curve = (None, []) if terms.money.adapts else problem.constant_mixes()

    base, weights = (dict(zip(history.assets, x.tolist(), strict=True)) for x in today)
    made = Plan(
        terms=problem.terms,
        assumptions=assumed,
        as_of=start,
        risky=risky,
        risky_weights=weights,
        base_weights={asset: weight for asset, weight in base.items() if weight},
        rule=best.rule,
        regime=USUAL if assumed.level is None else assumed.level,
        cases=(),
        constant_share=constant,
        plan_frontier=tuple(frontier),
        constant_frontier=tuple(curve),
        answer=Answer(asked.solve, wanted, amount) if asked.solve else None,
        notes=(
            *_notes(asked, context, past, today[1].sum()),
            *_stock_notes(asked, likeness, today[1], volatility, paid),
        ),
        price_notes=tuple(damage_notes(history)),
    )
    return replace(made, cases=_cases(made, model, replay.paths, long_history, asked))


def _assumed(
    asked: PlanOptions,
    past: Past,
    volatility: float,
    paid: float,
    context: Context,
    dates: pd.DatetimeIndex,
) -> Assumptions:
    inflation = INFLATION if asked.inflation is None else asked.inflation
    cash_rate = asked.cash_rate
    if cash_rate is None and context.risk_free is not None:
        rows = context.holding_rows(dates)
        growth = (1 + context.cash_returns(dates[-rows - 1 :])).prod()
        cash_rate = float(growth ** (periods_per_year(dates) / rows) - 1)
    real = None if cash_rate is None else (cash_rate - inflation) / (1 + inflation)
    premium, source = _premium(asked.premium, past, volatility, paid)
    return Assumptions(
        premium=premium,
        premium_source=source,
        fitted_premium=past.premium,
        volatility=volatility,
        fee_bps=float(asked.fee_bps),
        fitted_on=past.dates,
        seed=int(asked.seed),
        real_rate=None if asked.cash_rate is None else real,
        recent_rate=None if asked.inflation is None and asked.cash_rate is None else real,
        cash_rate=CASH_RATE if cash_rate is None else cash_rate,
        inflation=inflation,
        running_cost=past.running_cost,
        base_risk=past.base_risk,
    )


def _premium(
    asked: float | str | None, past: Past, volatility: float, paid: float
) -> tuple[float, str]:
    """A good past is not counted on, since it flatters. A poor one is, the more the longer."""
    if asked == "history":
        return past.premium, "what its own prices paid"
    if asked is not None:
        return float(asked), "as you set it"
    usual = Model(fits().world, paid).premium
    source = "what stocks and bonds with the same risk paid in world history"
    if paid < volatility:
        source = f"what {stand_in(paid)[0]:.0%} stocks and the rest bonds paid in world history"
    if past.premium >= usual:
        return usual, source
    years = (past.dates[1] - past.dates[0]).days / DAYS_PER_YEAR
    trust = SHARPE_SPREAD**2 / (SHARPE_SPREAD**2 + 1 / years)
    lowered = f"between its own {past.premium:.1%} and {source}, {usual:.1%}"
    return usual + trust * (past.premium - usual), lowered


def _cases(
    made: Plan, model: Model, own: Paths, history: LongHistory | None, asked: PlanOptions
) -> tuple[Case, ...]:
    assumed, edges = made.assumptions, made.terms.edges
    drawn = edges, PATHS, assumed.recent_rate, assumed.seed
    # What was set, or taken off the premium, holds in the US too.
    lowered = Model(fits().world, assumed.volatility).premium - assumed.premium
    premium = Model(fits().us, assumed.volatility).premium - lowered
    premium = premium if asked.premium is None else assumed.premium
    us = Model(fits().us, assumed.volatility, premium, assumed.real_rate)
    markets = {
        LOW: model.paths(*drawn, luck=-RANGE),
        HIGH: model.paths(*drawn, luck=RANGE),
        US: us.paths(*drawn),
        WORLD: own,
    }
    if history is not None:
        markets = {HISTORY: history.cohorts(edges, assumed.volatility)[1], **markets}

    cases = []
    for name, paths in markets.items():
        policies = made.policies(paths)
        lives = policies.pop(PLAN)()
        others = {} if name in (LOW, HIGH) else policies
        figures = {PLAN: lives.figures()} | {key: x().figures() for key, x in others.items()}
        rates = np.log([paths.risky.mean(), np.exp(np.log(paths.cash).mean())]) / edges[1]
        cases.append(Case(name, *np.expm1(rates).tolist(), figures, lives.fan()))  # type: ignore[call-arg]
    return tuple(cases)


def _named(mix: Mapping[str, float] | None) -> dict[str, float] | None:
    try:
        return None if mix is None else {str(name): float(w) for name, w in mix.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError("mix takes weights by asset, such as {'SPY': 0.6, 'IEF': 0.4}.") from error


def _notes(asked: PlanOptions, context: Context, past: Past, invested: float) -> tuple[str, ...]:
    notes = [
        f"The risky portfolio's own volatility from {past.dates[0]} to {past.dates[1]} was "
        f"{past.volatility:.1%}."
    ]
    if asked.mix is None:
        notes.append(
            "It has equal weights, as far as your limits allow, in the assets that move like "
            "stocks (or else the least calm) and have a long record. Choose your own with --mix."
        )
    if context.risk_free is None and asked.premium == "history":
        notes.append(
            "No risk-free rate was given, so cash is taken as having earned nothing. That "
            "overstates the past premium. Give --risk-free."
        )
    if asked.inflation is not None and asked.cash_rate is None and context.risk_free is None:
        notes.append(
            "Amounts are in today's money, so --inflation changes the chances only beside a rate "
            "on cash. Give --risk-free or --cash-rate too."
        )
    if invested < past.invested - 1e-4:
        notes.append(
            f"Only {invested:.0%} of the risky portfolio can be bought today; the rest is cash, "
            "which the chances do not allow for."
        )
    return tuple(notes)


def _stock_notes(
    asked: PlanOptions, likeness: StockLikeness, weights: np.ndarray, volatility: float, paid: float
) -> list[str]:
    """Where the model's share in stocks may not be the portfolio's."""
    modelled, found = stand_in(volatility)[0], weights @ likeness.stock_shares
    if not likeness.can_tell(weights):
        return [
            f"{CAUTION} the prices have under two years in 1990-2022, too few to tell stocks from "
            f"other assets. By its volatility alone, the portfolio is modelled as {modelled:.0%} "
            "stocks. That is too few for most stock funds, and too many for gold. Give prices that "
            "start in 2020 or earlier."
        ]
    if asked.premium is None and paid < volatility:
        return [
            f"{CAUTION} only about {found:.0%} of the portfolio moves with US stocks, so the rest "
            "is paid the premium of bonds. If it is all stocks, that is too cautious: give "
            f"--premium {Model(fits().world, volatility).premium:.1%}."
        ]
    if asked.premium is None and likeness.lacks_stocks(weights, volatility):
        return [
            f"{CAUTION} only about {found:.0%} of the portfolio moves with US stocks, but it "
            f"swings like one of {modelled:.0%} stocks, and its premium is based on theirs. For "
            "gold, commodities, long bonds or coins, that makes the chance too high: give your own "
            "--premium."
        ]
    return []
