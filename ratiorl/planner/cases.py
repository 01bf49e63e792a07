"""The markets that a plan is tried in, and its figures there."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ratiorl.planner.alternatives import ConstantMixes, four_percent_rule, glide_path
from ratiorl.planner.assumptions import INFLATION_HIGHER_BY, RATES_LOWER_BY, lower_premium
from ratiorl.planner.evidence import (
    FAN_LEVELS,
    HIGHER_INFLATION,
    LOWER_RATES,
    MODEL,
    NO_PREMIUM,
    Assumptions,
    Case,
    Figures,
    Stress,
)
from ratiorl.planner.optimise import PlanProblem
from ratiorl.planner.periods import Periods
from ratiorl.planner.replay import Replay, path_count, reshuffled
from ratiorl.planner.terms import Terms
from ratiorl.utility import Rule, RuleSolution


@dataclass(frozen=True)
class Scenario:
    premium: float
    replay: Replay


def evidence_for(
    problem: PlanProblem, solution: RuleSolution, later: Periods, facts: Assumptions
) -> dict[str, Any]:
    """The fields of a plan that say how its rule fares."""
    terms, rule = problem.terms, problem.in_wealth(solution.rule)
    markets = _scenarios(problem, later, facts)
    solved_in, in_model = [MODEL, NO_PREMIUM][: len(solution.distributions)], markets[MODEL].replay
    with ThreadPoolExecutor(1) as beside:  # The solver's loops and numpy's release the GIL.
        others = beside.submit(_other_rules, problem, solution, markets)
        mixes = ConstantMixes.search(terms, [markets[name].replay for name in solved_in])
        cases = {name: _case(name, x, terms, rule, mixes.best) for name, x in markets.items()}
        stress, frontier = others.result()
    for name, distribution in zip(solved_in, solution.distributions, strict=True):
        cases[name] = replace(cases[name], plan=problem.figures(distribution))

    four_percent = None
    if terms.money is not None and terms.money.withdraw:
        four_percent = float(np.median(four_percent_rule(terms.money, terms.years, in_model)[1]))
    return {
        "cases": tuple(cases.values()),
        "stress": stress,
        "constant_share": mixes.best,
        "constant_frontier": mixes.curve,
        "plan_frontier": frontier,
        "reachable": mixes.reachable,
        "four_percent_withdrawal": four_percent,
    }


def _other_rules(
    problem: PlanProblem, solution: RuleSolution, markets: dict[str, Scenario]
) -> tuple[Stress | None, tuple[tuple[float, float], ...]]:
    """The best rule without the stress, and the frontier."""
    stress = None
    if problem.stressed is not None:
        free = max(solution, problem.solve(stress=False), key=lambda found: found.value)
        lost = problem.terms.lost(markets[NO_PREMIUM].replay.final(problem.in_wealth(free.rule)))
        stress = Stress(problem.figures(free.distributions[0]).goal_chance, float(lost.mean()))
    return stress, tuple(problem.frontier(markets[MODEL].replay))


def _scenarios(problem: PlanProblem, later: Periods, facts: Assumptions) -> dict[str, Scenario]:
    """The later history first and the model last. Each of the two keeps one set of paths."""
    terms, model, steps = problem.terms, problem.model, problem.steps
    model_draws, history_draws = np.random.default_rng(facts.seed).spawn(2)
    drawn = model.paths(steps, path_count(steps), problem.regime, model_draws)
    in_model = Replay(model.outcomes, drawn, terms.schedule(steps), terms.capital)
    in_history = replace(in_model, paths=reshuffled(later, steps, history_draws))
    assumed, inflation = facts.premium, facts.inflation

    def history(premium: float) -> Scenario:
        # A step is a whole number of rows, so its length is not quite the plan's.
        periods = replace(later.earning(premium), cash=np.full(len(later.cash), model.cash_growth))
        return Scenario(premium, replace(in_history, periods=periods))

    def modelled(premium: float = assumed, **changes: float) -> Scenario:
        periods = model.earning(premium).paying(replace(facts, **changes).real_rate).outcomes  # type: ignore[arg-type]
        return Scenario(premium, replace(in_model, periods=periods))

    def every() -> Iterator[tuple[str, Scenario]]:
        happened = replace(in_history, periods=later.deflated(inflation or 0.0))
        yield "later history as it happened", Scenario(later.premium(), happened)
        yield "later history at the assumed premium", history(assumed)
        yield "later history with lower returns", history(lower_premium(assumed, later.premium()))
        if facts.cash_rate > 0:
            lower = max(facts.cash_rate - RATES_LOWER_BY, 0)
            yield LOWER_RATES, modelled(cash_rate=lower)
        if inflation is not None:
            higher = inflation + INFLATION_HIGHER_BY
            yield HIGHER_INFLATION, modelled(inflation=higher)
        if assumed > 0:
            yield NO_PREMIUM, modelled(0.0)
        yield MODEL, Scenario(assumed, in_model)

    return dict(every())


def _case(name: str, scenario: Scenario, terms: Terms, rule: Rule, share: float) -> Case:
    replay, money = scenario.replay, terms.money
    fan = [(float(terms.capital),) * len(FAN_LEVELS)]
    places = (np.array(FAN_LEVELS) * replay.paths.shape[1]).astype(int)
    for wealth in replay.follow(rule):
        fan.append(tuple(np.sort(wealth)[places].clip(0).round(2 if money else 5).tolist()))
    four_percent = None
    if money is not None and money.withdraw:
        four_percent = Figures.of(terms, four_percent_rule(money, terms.years, replay)[0])
    logs = np.log(replay.periods.relative)
    return Case(
        name,
        scenario.premium,
        float(np.std(sum(logs.take(drawn) for drawn in replay.paths)) / np.sqrt(terms.years)),
        Figures.of(terms, wealth),
        Figures.of(terms, replay.fixed(share)),
        tuple(fan),
        Figures.of(terms, replay.fixed(glide_path(terms, len(replay.paths)))),
        four_percent,
        replay.periods.cash_rate(),
    )
