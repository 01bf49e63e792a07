import numpy as np
import pytest

from ratiorl.market.history import History
from ratiorl.model.regimes import Regimes
from ratiorl.planner.model import Model
from ratiorl.planner.optimise import in_wealth
from ratiorl.planner.periods import SHARES, split_history
from ratiorl.planner.replay import Replay, bootstrap, measure
from ratiorl.planner.terms import Risky, Terms
from ratiorl.trading.context import Context
from ratiorl.utility import solve_utility, utilities
from tests.planner.markets import market

FEE = 0.005
PRICES = market(assets=1)


@pytest.fixture(scope="module")
def periods():
    context = Context(fee_bps=FEE * 1e4)
    return split_history(History.of(PRICES), context, Risky(None, 1.0), Regimes(), 1 / 3)[:2]


@pytest.fixture(scope="module")
def solved(periods):
    model = Model.fit(periods[0], 4, 1.004)
    return model, solve_utility(model.mdp(12, 0.001, 2), utilities.at_least(0.1), grid=1001)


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
    later, rule = periods[1], solved[1].policy.draw()
    path = np.arange(12) * later.hop
    closes = PRICES["A"][str(later.dates[0]) :].to_numpy()[:49:4]
    replay, bands, held = Replay(later, path[:, None], 0.0), in_wealth(rule, 4), [0.0]

    def share_for(step, wealth):
        changes, shares = bands[step][later.regime[path[step]]][list(SHARES).index(held[-1])]
        held.append(shares[np.searchsorted(changes, wealth, "right")])
        return held[-1]

    assert np.exp(replay.final(rule)) == pytest.approx(by_hand(closes, share_for), rel=1e-12)
    assert len(set(held)) > 2
    assert np.exp(replay.constant(0.6)) == pytest.approx(by_hand(closes, lambda *_: 0.6), rel=1e-12)
    assert np.exp(replay.constant(0.5)) == pytest.approx(by_hand(closes, lambda *_: 0.5), rel=1e-4)


def test_the_models_paths_give_the_solvers_value(solved):
    model, solution = solved
    paths = model.paths(12, 100_000, 2, np.random.default_rng(0))
    totals = Replay(model.outcomes, paths, 0.001).final(solution.policy.draw())
    assert (totals >= 0.1).mean() == pytest.approx(solution.value, abs=0.006)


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
    paths = bootstrap(later, 26, 20_000, np.random.default_rng(0))
    follows = np.diff(paths, axis=0) % len(later.relative) == later.hop
    assert np.flatnonzero(~follows.all(axis=1)).tolist() == [12]  # 13 four-week periods a year
    counts = np.bincount(paths.ravel())
    assert counts.min() > 0.8 * counts.max()


def test_figures_are_on_wealth():
    terms = Terms(1, 1.4, 0.95, 0.05, None, "goal", 3)
    figures = measure(terms, np.log([0.75, 0.95, 1.4, 1.5]), np.array([0.1, 0.5, 0.2, 0.2]))
    assert (figures.goal_chance, figures.loss_chance, figures.mean_wealth) == (0.4, 0.1, 1.13)
    assert (figures.loss_depth, figures.median_wealth) == pytest.approx((0.2, 0.95))
