"""Making a plan: fit on the earlier history, solve, and replay on the later history."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ratiorl.checks import check_choice, check_number
from ratiorl.errors import InputError
from ratiorl.market.dates import DAYS_PER_YEAR, periods_per_year
from ratiorl.market.history import History
from ratiorl.market.rates import RiskFree
from ratiorl.market.spacing import check_spacing
from ratiorl.model.regimes import Regimes, count
from ratiorl.trading.context import Context
from ratiorl.trading.options import PERIODS_A_YEAR
from ratiorl.utility import Policy, UtilitySolver

from .assumptions import assumed_cash_rate, assumed_premium, lower_premium
from .evidence import FAN_LEVELS, Assumptions, Case, Draw
from .model import Model
from .optimise import frontier, grid_for, in_wealth
from .periods import SHARES, split_history
from .replay import Replay, best_constant, bootstrap, measure
from .result import Plan, market_today
from .terms import Risky, Terms

PATHS = 20_000
MAX_STEPS = 780
MAX_REGIMES = 9
LEAST_VOLATILITY = 1e-4


def plan(
    prices: pd.DataFrame,
    years: float = 5,
    goal: float = 1.4,
    floor: float = 0.95,
    max_loss_chance: float | None = 0.05,
    *,
    max_shortfall: float | None = None,
    objective: str = "goal",
    risk_aversion: float = 3.0,
    premium: float | str | None = None,
    risk_free: RiskFree | float | None = None,
    cash_rate: float | None = None,
    mix: Mapping[str, float] | None = None,
    max_weight: float = 1.0,
    fee_bps: float = 10.0,
    rebalance: str = "monthly",
    regimes: Regimes | None = None,
    holdout: float = 1 / 3,
    seed: int = 0,
) -> Plan:
    """The policy with the best chance of growing wealth `goal` times in `years`, with at most
    `max_loss_chance` of ending below `floor` times, and the evidence for it.

    `objective` may instead be "wealth" (its mean) or "utility" (power utility of wealth).
    `premium` is the risky portfolio's mean return over cash, a year: by default at most 4%, and
    "history" leaves it unshrunk. `risk_free` is what cash paid, and `cash_rate` what it will pay.
    The last `holdout` of the history is kept out of the fit, and replayed.
    Raises `Infeasible` if no policy meets the limits in the model.
    """
    terms = Terms(years, goal, floor, max_loss_chance, max_shortfall, objective, risk_aversion)
    check_choice("rebalance", rebalance, ("weekly", "monthly", "quarterly"))
    check_number("holdout (--holdout)", holdout, 0.1, 0.7)
    context = Context(rebalance, fee_bps, risk_free=risk_free, max_weight=max_weight, seed=seed)
    risky, regimes = Risky(_named(mix), context.max_weight or 1.0), _savable(regimes)
    history = History.of(prices)
    check_spacing(history)
    steps = _steps(terms, context, history.dates)
    step_years = years / steps
    cash_rate = assumed_cash_rate(cash_rate, context, history.dates)
    cash = float(np.log1p(cash_rate)) * step_years

    past, later, cuts = split_history(history, context, risky, regimes, holdout)
    if count(cuts) > MAX_REGIMES:
        raise InputError(f"A plan takes {MAX_REGIMES} regimes at most. Use fewer signals or bins.")
    regime, weights = market_today(history, risky, regimes, cuts)
    volatility = past.volatility()
    if volatility < LEAST_VOLATILITY:
        raise InputError("The risky portfolio hardly moves against cash: there is nothing to plan.")
    assumed, source = assumed_premium(premium, past.premium(), volatility)
    model = Model.fit(past, count(cuts), (1 + assumed) ** step_years)

    mdp = model.mdp(steps, cash, regime)
    sizes = steps, volatility * np.sqrt(step_years), cash, cash + np.log1p(assumed) * step_years
    limited, levels = [h for h, _ in terms.limits], [level for _, level in terms.limits]
    solution = UtilitySolver(mdp, terms.maximize, limited, **grid_for(terms, *sizes)).solve(levels)
    policy = solution.policy

    draws, model_draws, history_draws = np.random.default_rng(seed).spawn(3)
    rule = policy.draw(draws)
    in_model = Replay(model.outcomes, model.paths(steps, PATHS, regime, model_draws), cash)
    share, constant_frontier = best_constant(terms, in_model)
    replayed = Replay(later, bootstrap(later, steps, PATHS, history_draws), cash)
    lower = lower_premium(assumed, later.premium())
    markets = [
        ("later history as it happened", later.premium(), replayed),
        ("later history at the assumed premium", assumed, replayed.earning(assumed)),
        ("later history with lower returns", lower, replayed.earning(lower)),
        ("the model", assumed, in_model),
    ]
    cases = [_case(*market, terms, policy, share) for market in markets]
    exact = measure(terms, solution.distribution.totals, solution.distribution.probabilities)
    cases[-1] = replace(cases[-1], plan=exact)
    alone = measure(terms, in_model.final(rule)) if len(policy.rules) > 1 else exact

    goal_grid = grid_for(replace(terms, objective="goal"), *sizes)
    facts = assumed, source, past.premium(), volatility, cash_rate, float(fee_bps)
    return Plan(
        terms=terms,
        assumptions=Assumptions(*facts, past.dates, later.dates, int(seed)),
        as_of=history.dates[-1].date(),
        risky=risky,
        risky_weights=weights,
        signals=tuple(map(str, regimes.signals)),
        cuts=cuts,
        regime=regime,
        shares=tuple(SHARES.tolist()),
        draw=Draw(tuple(policy.weights.tolist()), policy.rules.index(rule), alone),
        constant_share=share,
        cases=tuple(cases),
        plan_frontier=tuple(frontier(terms, mdp, goal_grid, in_model)),
        constant_frontier=tuple(constant_frontier),
        notes=_notes(terms, later.dates, context, cash_rate, weights),
        rule=in_wealth(rule, model.regimes),
    )


def _case(
    name: str, premium: float, replay: Replay, terms: Terms, policy: Policy, share: float | None
) -> Case:
    fan = [(1.0,) * len(FAN_LEVELS)]
    places = (np.array(FAN_LEVELS) * PATHS).astype(int)
    for totals in replay.follow(policy.rules, policy.weights.tolist()):
        fan.append(tuple(np.exp(np.sort(totals)[places]).round(5).tolist()))
    constant = None if share is None else measure(terms, replay.constant(share))
    volatility = float(replay.constant(1).std() / np.sqrt(terms.years))
    return Case(name, premium, volatility, measure(terms, totals), constant, tuple(fan))


def _steps(terms: Terms, context: Context, dates: pd.DatetimeIndex) -> int:
    a_year = periods_per_year(dates) / context.holding_rows(dates)
    if a_year < 0.75 * PERIODS_A_YEAR[context.rebalance]:
        raise InputError(
            f"The prices come {periods_per_year(dates):.3g} times a year, too seldom to rebalance "
            f"{context.rebalance}. Give more frequent prices, or a slower --rebalance."
        )
    steps = round(terms.years * a_year)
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
    if type(regimes) is not Regimes or not all(isinstance(x, str) for x in regimes.signals):
        raise InputError("A plan's regimes must be an rr.Regimes of built-in signals, by name.")
    return regimes


def _notes(
    terms: Terms,
    replayed: tuple[dt.date, dt.date],
    context: Context,
    cash_rate: float,
    weights: dict[str, float],
) -> tuple[str, ...]:
    span = (replayed[1] - replayed[0]).days / DAYS_PER_YEAR
    notes = [
        f"The replays reshuffle {span:.1f} years of history, {span / terms.years:.1f} times the "
        "plan's length. They hold no market that those years did not, and their chances are rough."
    ]
    if context.risk_free is None:
        future = "" if cash_rate else ", and as earning nothing from now on"
        notes.append(
            f"No risk-free rate was given, so cash is taken as having earned nothing{future}. "
            "That overstates past premiums. Give --risk-free."
        )
    if (invested := sum(weights.values())) < 1 - 1e-4:
        notes.append(
            f"Only {invested:.0%} of the risky portfolio can be bought today; the rest is cash, "
            "which the chances do not allow for."
        )
    return tuple(notes)
