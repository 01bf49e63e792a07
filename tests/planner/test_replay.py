from dataclasses import replace

import numpy as np
import pytest

from ratiorl.market.history import History
from ratiorl.market.regimes import Regimes
from ratiorl.planner.evidence import Figures
from ratiorl.planner.model import Model
from ratiorl.planner.optimise import PlanProblem
from ratiorl.planner.periods import PastWeights
from ratiorl.planner.record import as_rule, as_table
from ratiorl.planner.replay import Replay, reshuffled
from ratiorl.planner.risky import SHARES, Risky
from ratiorl.planner.terms import Terms
from ratiorl.terms.context import Context
from tests.planner.markets import market

FEE = 0.005
PRICES = market(assets=1)
TERMS = Terms(1, 1.1, 0.95, None, None, "goal", 3)


@pytest.fixture(scope="module")
def periods():
    context, history = Context(fee_bps=FEE * 1e4), History.of(PRICES)
    held = PastWeights.of(history, context, Risky(None, 1.0))
    return held.split(history, context, Regimes(), 1 / 3)[:2]


@pytest.fixture(scope="module")
def solved(periods):
    model = Model.fit(periods[0], 4, 1 / 12, 6).earning(1.004**12 - 1).paying(0.01)
    problem = PlanProblem(TERMS, model, None, 12, 2)
    solution = problem.solve()
    return model, solution.value, problem.in_wealth(solution.rule)


def by_hand(closes, share_for):
    """Wealth from trading one asset at each close, paying the fee out of wealth."""
    risky, cash = 0.0, 1.0
    for step, growth in enumerate(closes[1:] / closes[:-1]):
        wealth = risky + cash
        share = share_for(step, wealth)
        side = np.sign(share * wealth - risky) * FEE
        wealth = (wealth + side * risky) / (1 + side * share)
        risky, cash = wealth * share * growth, wealth * (1 - share)
    return risky + cash


def test_a_replay_of_history_in_order_matches_books_kept_by_hand(periods, solved):
    later, rule = periods[1], solved[2]
    path = np.arange(12) * later.hop
    closes = PRICES["A"][str(later.dates[0]) :].to_numpy()[:49:4]
    replay, bands, held = Replay(later, path[:, None], np.zeros(12), 1), as_table(rule), [0.0]

    def share_for(step, wealth):
        changes, shares = bands[step][later.regime[path[step]]][list(SHARES).index(held[-1])]
        held.append(shares[np.searchsorted(changes, wealth, "right")])
        return held[-1]

    assert replay.final(as_rule(bands)) == pytest.approx(by_hand(closes, share_for), rel=1e-12)
    assert len(set(held)) > 2
    assert replay.fixed(0.6) == pytest.approx(by_hand(closes, lambda *_: 0.6), rel=1e-12)
    assert replay.fixed(0.5) == pytest.approx(by_hand(closes, lambda *_: 0.5), rel=1e-4)
    glide = np.linspace(0.9, 0.3, 12)
    assert replay.fixed(glide) == pytest.approx(by_hand(closes, lambda t, _: glide[t]), rel=1e-3)
    ruined = replace(replay, flows=np.r_[-2, 5, np.zeros(10)])
    assert ruined.fixed(0.6) == ruined.final(rule) == -np.inf


def test_the_models_paths_give_the_solvers_value(solved):
    model, value, rule = solved
    paths = model.paths(12, 100_000, 2, np.random.default_rng(0))
    wealth = Replay(model.outcomes, paths, np.zeros(12), 1).final(rule)
    assert (wealth >= 1.1).mean() == pytest.approx(value, abs=0.006)


def test_every_regime_has_the_stated_mean_and_keeps_its_own_risk(periods, solved):
    model, past = solved[0], periods[0]
    risks = []
    for regime in range(4):
        mine = model.outcomes.regime == regime
        chance, relative = model.chance[mine], model.outcomes.relative[mine]
        assert (chance.sum(), chance @ relative) == pytest.approx((1, 1.004))
        risks.append(np.sqrt(chance @ (relative - 1.004) ** 2))
    seen = [past.relative[past.regime == regime].std() for regime in range(4)]
    assert risks == pytest.approx(seen, rel=0.25)
    assert np.argmax(risks) == np.argmax(seen)


def test_the_bootstrap_draws_unbroken_years_and_every_period_alike(periods):
    later = periods[1]
    paths = reshuffled(later, 26, np.random.default_rng(0))
    follows = np.diff(paths, axis=0) % len(later.relative) == later.hop
    assert np.flatnonzero(~follows.all(axis=1)).tolist() == [12]  # 13 four-week periods a year
    counts = np.bincount(paths.ravel())
    assert counts.min() > 0.8 * counts.max()


def test_figures_are_on_wealth():
    terms = Terms(1, 1.4, 0.95, 0.05, None, "goal", 3)
    figures = Figures.of(terms, np.array([0.75, 0.95, 1.4, 1.5]), np.array([0.1, 0.5, 0.2, 0.2]))
    assert (figures.goal_chance, figures.loss_chance, figures.mean_wealth) == (0.4, 0.1, 1.13)
    assert (figures.loss_depth, figures.median_wealth) == pytest.approx((0.2, 0.95))
