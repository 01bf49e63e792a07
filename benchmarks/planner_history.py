"""Does history bear out the planner's chances? Prints the tables of docs/planner.md.

    python benchmarks/planner_history.py long_world.csv [calibration|later|fixed|adapting ...]

The risky portfolio is all stocks, as the default one is. The calibration is repeated with less.
"""

import datetime as dt
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from planner_fit import fit

from ratiorl.planner.history import LongHistory
from ratiorl.planner.model import PATHS, Assumptions, Fit, Model, Paths, mix_volatility
from ratiorl.planner.options import PlanOptions
from ratiorl.planner.replay import BALANCED_MIX, PLAN, Lives, Replay
from ratiorl.planner.solve import Problem, answer
from ratiorl.planner.terms import Terms

CAPITAL, START = 1_200_000, dt.date(2000, 1, 1)
STOCKS = (1.0, 0.8, 0.6, 0.3, 0.0)  # shares of the risky portfolio; the rest is bonds
CLAIMS, YEARS = (0.5, 0.7, 0.8, 0.9, 0.95), (15, 25, 35)
PEOPLE = {
    "retiree": PlanOptions(capital=CAPITAL, solve="withdraw"),
    "saver": PlanOptions(goal=CAPITAL, capital=CAPITAL / 20, solve="deposit"),
}


def modelled(fitted: Fit, terms: Terms, stocks: float = 1.0) -> tuple[Model, Replay]:
    model = Model(fitted, mix_volatility(stocks))
    assumed = Assumptions(model.premium, "", 0.0, mix_volatility(stocks), 10.0, (START, START))
    return model, Replay(terms, assumed, model.paths(terms.edges, PATHS, None, seed=0))


def answered(fitted: Fit, asked: PlanOptions, stocks: float = 1.0) -> Terms:
    """The terms whose amount has the chance asked for."""
    question = str(asked.solve)

    def terms_for(amount: float) -> Terms:
        return Terms.of(replace(asked, **{question: amount}), START)

    model, replay = modelled(fitted, terms_for(1.0), stocks)
    return answer(model, replay, terms_for, question, float(asked.chance or 0))[1].terms


def part(paths: Paths, chosen: np.ndarray) -> Paths:
    tables = paths.levels, paths.cash, paths.risky, paths.balanced
    return Paths(paths.edges, *(table[:, chosen] for table in tables))


def left_out(
    table: pd.DataFrame, fits: dict[str, Fit], terms: Terms, stocks: float = 1.0
) -> list[tuple[float, Lives]]:
    """For each country, the chance claimed by a fit without it, and what its cohorts lived."""
    labels, paths = LongHistory.of(table).cohorts(terms.edges, mix_volatility(stocks))
    found = []
    for country, fitted in fits.items():
        model, replay = modelled(fitted, terms, stocks)
        best = Problem(model, replay).best()
        own = replace(replay, paths=part(paths, (labels.country == country).to_numpy()))
        found.append((best.figures.goal_chance, own.following(best.rule)))
    return found


def on_history(table: pd.DataFrame, replay: Replay) -> Replay:
    paths = LongHistory.of(table).cohorts(replay.terms.edges, replay.assumed.volatility)[1]
    return replace(replay, paths=paths)


def calibration(table: pd.DataFrame, fits: dict[str, Fit]) -> None:
    print("stocks, person, years, claimed, realised, one country's typical error, lowest, highest")
    for stocks, (name, asked) in product(STOCKS, PEOPLE.items()):
        for years in YEARS:
            for claim in CLAIMS:
                terms = answered(fit(table), replace(asked, years=years, chance=claim), stocks)
                claims, lives = zip(*left_out(table, fits, terms, stocks), strict=True)
                shares = np.array([x.chance_of(terms.goal) for x in lives])
                counts = [len(x.ran_out) for x in lives]
                pooled = np.average([claims, shares], 1, counts)
                spread = np.sqrt(np.mean((shares - claims) ** 2)), shares.min(), shares.max()
                print(stocks, name, years, *(f"{x:.1%}" for x in (*pooled, *spread)), flush=True)


def later(table: pd.DataFrame, fits: dict[str, Fit]) -> None:
    print("Fitted to 1949, lived from 1950: person, years, claimed, realised")
    earlier = fit(table[table.year < 1950])
    for name, asked in PEOPLE.items():
        for years in YEARS:
            for claim in CLAIMS:
                terms = answered(earlier, replace(asked, years=years, chance=claim))
                model, replay = modelled(earlier, terms)
                best = Problem(model, replay).best()
                lives = on_history(table[table.year >= 1950], replay).following(best.rule)
                shares = best.figures.goal_chance, lives.chance_of(terms.goal)
                print(name, years, *(f"{x:.1%}" for x in shares), flush=True)


def fixed(table: pd.DataFrame, fits: dict[str, Fit]) -> None:
    print("30 years: spending a year, the plan's realised ruin, a 60/40's")
    ruin = {}
    for rate in np.arange(0.015, 0.046, 0.005):
        terms = Terms.of(PlanOptions(30, capital=CAPITAL, withdraw=CAPITAL * rate / 12), START)
        ours = np.concatenate([x.ran_out for _, x in left_out(table, fits, terms)])
        replay = on_history(table, modelled(fit(table), terms)[1])
        ruin[rate] = ours.mean(), replay.alternatives(None)[BALANCED_MIX]().ran_out.mean()
        print(*(f"{x:.1%}" for x in (rate, *ruin[rate])), flush=True)
    for level in (0.05, 0.1, 0.2):
        rates = [np.interp(level, x, list(ruin)) for x in zip(*ruin.values(), strict=True)]
        print(f"At {level:.0%} ruin: the plan spends {rates[0]:.2%}, a 60/40 {rates[1]:.2%}")


def adapting(table: pd.DataFrame, fits: dict[str, Fit]) -> None:
    print("30 years at a risk aversion of 4, a year as shares of the capital")
    print("pension, least, policy, certainty equivalent, ran out, cut, its median depth")
    monthly = CAPITAL / 12
    for pension, least in [(0.02, 0.02), (0.02, 0.03), (0.02, 0.04), (0, 0.01), (0, 0.02)]:
        asked = PlanOptions(30, capital=CAPITAL, least_withdraw=least * monthly, risk_aversion=4)
        if pension:
            asked = replace(asked, recurring=[(pension * monthly, START)])
        terms = Terms.of(asked, START)
        every = [x for _, x in left_out(table, fits, terms)]
        joined = {
            name: np.concatenate([getattr(x, name) for x in every], axis=-1)
            for name in ("wealth", "ran_out_in", "spending")
        }
        others = on_history(table, modelled(fit(table), terms)[1]).alternatives(None)
        lives = {PLAN: replace(every[0], **joined)} | {name: x() for name, x in others.items()}
        for name, each in lives.items():
            x = each.figures()
            shares = (x.certain_spending or 0) / monthly, x.ruin_chance, x.cut_chance, x.cut_depth
            print(f"{pension:.0%} {least:.0%} {name}", *(f"{y or 0:.2%}" for y in shares))


if __name__ == "__main__":
    world = pd.read_csv(sys.argv[1])
    without = {name: fit(world[world.country != name]) for name in world.country.unique()}
    for test in (calibration, later, fixed, adapting):
        if test.__name__ in sys.argv[2:] or not sys.argv[2:]:
            test(world, without)
