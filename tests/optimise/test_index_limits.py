"""Limits against a benchmark, on net exposure and on names, from the mandate to the books."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.io.config import anchored, as_config, read_toml
from ratiorl.market.history import History
from ratiorl.optimise.allocator import SHARPE, Forecast, allocate, prior_returns
from ratiorl.optimise.compliance import comply
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.rulebook import Rulebook
from tests.markets import random_market

PRICES = random_market(420, 10, 3)
ASSETS = tuple(PRICES.columns)
INDEX = pd.Series(np.arange(1, 11) / 55, ASSETS)
SECTORS = dict(zip(ASSETS, "xyzxyzxyz", strict=False))  # The last has none.
MEMBERS = np.array([[SECTORS.get(asset) == x for asset in ASSETS] for x in (*"xyz", None)], float)
FUND = {
    "max_active": 0.08,
    "sectors": SECTORS,
    "max_active_sector": 0.04,
    "beta": (0.97, 1.02),
    "max_tracking_error": 0.04,
}


def covariance_and_betas(prices):
    returns = prices.pct_change().loc[prices.index[-1] - pd.Timedelta(days=364) :]
    years = (prices.index[-1] - prices.index[-1 - len(returns)]).days / 365.25
    covariance = returns.cov(ddof=0).to_numpy() * len(returns) / years
    return covariance, covariance @ INDEX.to_numpy() / (INDEX @ covariance @ INDEX)


def first_three(prices):
    return pd.Series(1 / 3, prices.columns[:3])


@pytest.mark.parametrize("seed", range(16))
def test_a_target_moves_to_cvxpys_nearest_under_any_mix_of_the_limits(seed):
    rng, betas = np.random.default_rng(seed), covariance_and_betas(PRICES)[1]
    limits = {name: x for name, x in FUND.items() if name == "sectors" or rng.random() < 0.6}
    limits.pop("max_tracking_error", None)  # A target meets it in a second move.
    context = rr.Context(benchmark=INDEX, mandate=rr.Mandate(**limits, net=1))
    wish, day = rng.dirichlet(np.ones(10)), Day(History.of(PRICES), context, np.zeros(10))
    found = comply(Decision(wish), Rulebook.of(context, ASSETS), day).weights

    w = cp.Variable(10, nonneg=True)
    rules = {
        "sectors": cp.sum(w) == 1,
        "max_active": cp.abs(w - INDEX.to_numpy()) <= 0.08,
        "max_active_sector": cp.abs(MEMBERS @ (w - INDEX.to_numpy())) <= 0.04,
        "beta": cp.abs(betas @ w - 0.995) <= 0.025,
    }
    cp.Problem(cp.Minimize(cp.sum_squares(w - wish)), [rules[x] for x in limits]).solve(cp.CLARABEL)
    assert found == pytest.approx(w.value, abs=1e-4)


def test_every_strategy_obeys_every_limit_in_the_books():
    mandate = rr.Mandate(**FUND, max_turnover=0.1, max_names=8, min_position=0.05)
    strategies = {
        "rule": first_three,
        "even": rr.EqualWeight(),
        "sharpe": rr.MaxSharpe(),
        "neutral": rr.Neutral(),
        "views": rr.MeanRisk(scores=dict(zip(ASSETS, range(10, 0, -1), strict=True))),
    }
    result = rr.compare(PRICES, strategies, warmup=300, benchmark=INDEX, mandate=mandate)
    for name in strategies:
        assert not any("could not be met" in x for x in result.runs[name].exceptions)
        for date, weights in result.weights[name].iterrows():
            covariance, betas = covariance_and_betas(PRICES.loc[:date].iloc[:-1])
            active, held = weights - INDEX, weights[weights != 0]
            assert len(held) <= 8 and held.min() >= 0.05 - 1e-9
            assert held.sum() == pytest.approx(1) and active.abs().max() <= 0.08 + 1e-9
            assert np.abs(MEMBERS @ active).max() <= 0.04 + 1e-9
            assert 0.97 - 1e-6 <= betas @ weights <= 1.02 + 1e-6
            assert active @ covariance @ active <= 0.04**2 + 1e-8
    realised = result.mandate().realised["rule"]
    assert realised[["max_active", "max_active_sector"]].tolist() == pytest.approx([0.08, 0.04])
    assert realised.max_turnover <= 0.1 + 1e-6 and realised.max_names == 8


@pytest.mark.parametrize("terms", [{"threshold": "benchmark"}, {"mandate": rr.Mandate(**FUND)}])
def test_with_no_views_the_portfolio_is_the_benchmark(terms):
    fitted = rr.Neutral().fit(PRICES, rr.Context(benchmark=INDEX, **terms))
    for held in (None, 0.9 * INDEX + 0.01):
        assert fitted.weights(PRICES, held).tolist() == pytest.approx(INDEX.tolist())
    day = Day(History.of(PRICES), fitted.context, np.zeros(10))
    faint = allocate(Forecast(1e-9 * np.arange(10)), fitted.rulebook, day, 0.6)
    assert faint.weights == pytest.approx(INDEX.to_numpy(), abs=1e-6)
    covariance, betas = covariance_and_betas(PRICES)
    premium = SHARPE * np.sqrt(12 * covariance.diagonal()) @ INDEX
    assert prior_returns(day) == pytest.approx(betas * premium)


def test_a_market_neutral_book_has_no_net_exposure_or_beta():
    mandate = rr.Mandate(net=0, beta=(0, 0), max_leverage=2, max_names=6, min_position=0.03)
    scores = dict(zip(ASSETS, range(10), strict=True))
    strategies = {"views": rr.MeanRisk(scores=scores, ic=0.1), "sharpe": rr.MaxSharpe()}
    strategies |= {"neutral": rr.Neutral(), "rule": first_three}
    terms = {"benchmark": INDEX, "mandate": mandate, "min_weight": -0.4, "risk_free": 0.0}
    result = rr.compare(PRICES, strategies, warmup=350, **terms)
    for name in strategies:
        date, weights = result.weights[name].index[-1], result.weights[name].iloc[-1]
        betas = covariance_and_betas(PRICES.loc[:date].iloc[:-1])[1]
        assert [weights.sum(), betas @ weights] == pytest.approx([0, 0], abs=1e-7)
        assert np.count_nonzero(weights) <= 6
    last = result.weights["views"].iloc[-1]
    assert last.A9 > 0.03 and last.A0 < -0.03 and not result.weights["neutral"].any(axis=None)


@pytest.mark.parametrize("strategy", [rr.MaxSharpe(), rr.Neutral(), rr.EqualWeight()])
@pytest.mark.parametrize("net", [0.6, 1.3])
def test_net_sets_what_is_invested(strategy, net):
    weights = strategy.fit(PRICES, rr.Context(net=net, max_leverage=1.5)).weights(PRICES)
    free = strategy.fit(PRICES).weights(PRICES)
    assert weights.tolist() == pytest.approx((net * free).tolist(), abs=2e-4)


def test_limits_that_conflict_on_a_date_are_named():
    context = rr.Context(benchmark=INDEX, max_names=3, max_tracking_error=0.005)
    decision = rr.Neutral().fit(PRICES, context).explain(PRICES)
    assert "max_tracking_error could not be met together with max_names" in decision.exceptions
    assert np.count_nonzero(decision.weights) == 3


def test_cash_that_a_low_beta_forces_is_named():
    context = rr.Context(benchmark=INDEX, mandate=rr.Mandate(beta=(0, 0.2)))
    decision = rr.Neutral().fit(PRICES, context).explain(PRICES)
    assert decision.weights.sum() < 0.9 and "holding some cash" in decision.exception


def test_a_missed_volatility_target_says_so():
    for target, missed in ((0.02, False), (0.5, True)):
        fitted = rr.EqualWeight().fit(PRICES, rr.Context(target_volatility=target))
        assert ("off target_volatility" in fitted.explain(PRICES).exception) == missed


@pytest.mark.parametrize(
    ("mandate", "terms", "message"),
    [
        ({"max_active": 0.02}, {"benchmark": None}, "max_active needs a benchmark"),
        ({"beta": (0, 1)}, {"benchmark": None}, "beta needs a benchmark"),
        ({"max_active": 0.02}, {"benchmark": PRICES.A0}, "needs the benchmark's weights"),
        ({"max_active": {"Z": 0.02}}, {}, "names Z"),
        ({"max_active": {"A0": 2}}, {}, "Write 25% as 0.25"),
        ({"max_active_sector": 0.02}, {}, "needs each asset's sector"),
        ({"max_active_sector": 0.02, "sectors": {"B0": "x"}}, {}, "leaves out 10 of the 10"),
        ({"sectors": {"x": ["A0", "A1"]}}, {}, "one sector for each asset"),
        ({"sectors": pd.Series(["x", "y"], ["A0", "A0"])}, {}, "A0 in both x and y"),
        ({"sectors": "no such file.csv"}, {}, "no such file.csv"),
        ({"beta": 1}, {}, "a low and a high"),
        ({"beta": (1.1, 0.9)}, {}, "Give the low first"),
        ({"net": 0}, {}, "net 0 needs shorts"),
        ({"net": 1.2}, {}, "net 1.2"),
        ({"net": 0.5}, {"net": 1}, "Give one"),
        ({"max_names": 2.5}, {}, "whole number"),
        ({"max_names": 3}, {"max_weight": 0.3}, "max_names 3 and max_weight .* only 90%"),
        ({"max_names": 1, "min_weight": {"A0": 0.1, "A1": 0.1}}, {}, "2 assets have a min_weight"),
        ({"min_position": 0.3}, {"max_weight": 0.2}, "min_position 0.3 is above"),
        ({"min_position": 0.4}, {"max_weight": 0.45}, "min_position 0.4 and max_weight"),
    ],
)
def test_bad_limits_are_refused_before_the_run(mandate, terms, message):
    with pytest.raises(rr.InputError, match=message):
        context = rr.Context(mandate=rr.Mandate(**mandate), **{"benchmark": INDEX} | terms)
        rr.Neutral().fit(PRICES, context)


def test_a_mandate_goes_through_a_config_and_a_saved_policy(tmp_path):
    pd.Series(SECTORS, name="sector").rename_axis("asset").to_csv(tmp_path / "sectors.csv")
    (tmp_path / "fund.toml").write_text(
        'benchmark = "A0"\nmax_names = 9\n[mandate]\nsectors = "sectors.csv"\nbeta = [0.9, 1.1]\n'
        "max_active_sector = 0.04\nmax_active = { A9 = 0.01 }\nmin_position = 0.02\nnet = 1\n"
    )
    config = as_config(anchored(read_toml(tmp_path / "fund.toml"), tmp_path), "fund.toml")
    assert tmp_path / "sectors.csv" in config.input_files()
    context = rr.Context(**config.terms() | {"benchmark": INDEX})
    assert context.mandate.sectors == SECTORS and context.max_names == 9
    fitted = rr.MinVariance().fit(PRICES, context)
    rr.save(fitted, tmp_path / "policy.json")
    loaded = rr.load(tmp_path / "policy.json")
    assert loaded.context == context and loaded.weights(PRICES).equals(fitted.weights(PRICES))
    assert abs(loaded.weights(PRICES) - INDEX)["A9"] <= 0.01 + 1e-9


@pytest.mark.parametrize("others", [{}, {"max_turnover": 0.05}, {"max_names": 2}])
@pytest.mark.parametrize(
    "loose",
    [
        {"max_tracking_error": 0.9},
        {"max_active": 0.9},
        {"max_active_sector": 0.9, "sectors": SECTORS},
        {"beta": (-5, 5)},
    ],
)
def test_a_limit_that_does_not_bind_changes_no_target(loose, others):
    def target(wish, **limits):
        mandate = rr.Mandate(**others, **limits)
        context = rr.Context(benchmark=INDEX, max_weight=0.5, mandate=mandate)
        day = Day(History.of(PRICES), context, np.r_[0.2, 0.1, np.zeros(8)])
        return comply(Decision(wish), Rulebook.of(context, ASSETS), day).weights

    for wish in (np.r_[0.9, np.zeros(9)], np.r_[0.7, 0.2, 0.1, np.zeros(7)]):
        assert target(wish, **loose) == pytest.approx(target(wish), abs=1e-9)
        assert target(wish)[0] <= 0.5 + 1e-9 and not target(wish)[3:].any()
