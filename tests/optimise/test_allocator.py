"""The allocator against cvxpy, on programs written out afresh in weights."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.market.history import History
from ratiorl.optimise.allocator import SHARPE, Forecast, allocate, risk_appetite
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.risk_model import SHRINKAGE, RiskModel
from ratiorl.stats.ratios import RATIOS
from tests.markets import as_prices, ragged_market, random_market

MANDATE = rr.Mandate(
    min_weight={"A1": 0.07},
    groups={
        "few": rr.Group(["A0", "A2", "A3"], max_weight=0.2),
        "many": rr.Group(["A3", "A4"], 0.45),
    },
)
TERMS = {
    "plain": {},
    "capped": {"max_weight": 0.15, "fee_bps": 40},
    "groups": {"mandate": MANDATE},
    "shorts": {"min_weight": -0.2, "max_leverage": 1.3, "borrow_bps": 100},
    "impact": {"capital": 1e6, "mandate": MANDATE, "min_weight": -0.3, "max_leverage": 2},
}


def last_year(prices):
    returns = prices.pct_change().loc[prices.index[-1] - pd.Timedelta(days=364) :]
    a_month = len(returns) * 365.25 / 12 / (prices.index[-1] - prices.index[-1 - len(returns)]).days
    return returns.std(ddof=0).to_numpy() * a_month**0.5, returns.corr().to_numpy()


def with_cash_fund(seed=0, rows=700):
    prices = random_market(rows, 5, seed)
    prices["bills"] = as_prices(np.random.default_rng(seed).normal(1e-4, 2e-4, (rows, 1)))["A0"]
    prices["notes"] = as_prices(np.random.default_rng(9).normal(1e-4, 5e-4, (rows, 1)))["A0"]
    return prices


@pytest.mark.filterwarnings(
    "ignore::UserWarning"
)  # Clarabel doubts its last digits on power cones.
@pytest.mark.parametrize("name", TERMS)
@pytest.mark.parametrize("assets", [8, 140])
def test_the_weights_are_optimal_at_the_risk_tolerance_that_makes_them_tangent(name, assets):
    rng, prices = np.random.default_rng(assets), random_market(400, assets, seed=assets)
    market = rr.Market(prices, volumes=0 * prices + 2e5, spreads=0 * prices + 0.001)
    history, fitted = History.of(market), rr.Neutral().fit(market, rr.Context(**TERMS[name]))
    held, views = rng.dirichlet(np.ones(assets)), rng.normal(0, 0.05, assets)
    decision = allocate(Forecast(views), fitted.rulebook, Day(history, fitted.context, held), 0)

    volatility, correlation = last_year(prices)
    if assets > 100:
        risk = RiskModel.of(history)
        yearly = risk.loadings @ risk.loadings.T + np.diag(risk.specific)
        volatility = np.sqrt(np.diag(yearly) / 12)
        correlation = yearly / 12 / np.outer(volatility, volatility)
    shrunk = (1 - SHRINKAGE) * correlation + SHRINKAGE * np.eye(assets)
    covariance, mean = (
        np.outer(volatility, volatility) * shrunk,
        volatility * (SHARPE + views),
    )
    found, limits, context = decision.weights, fitted.limits, fitted.context
    tolerance = found @ covariance @ found / (mean @ found)
    linear, impact = context.costs(history).at(400)
    w = cp.Variable(assets, bounds=[limits.low, limits.high])
    costs = linear @ cp.abs(w - held) + context.borrow_bps / 12e4 * cp.sum(cp.neg(w))
    if context.capital:
        costs += context.capital**0.5 * impact @ cp.power(cp.abs(w - held), 1.5)
    rules = [cp.sum(w) == 1, cp.norm1(w) <= limits.leverage]
    if len(limits.sums.matrix):
        rules += [
            limits.sums.matrix @ w >= limits.sums.low.clip(-9),
            limits.sums.matrix @ w <= limits.sums.high.clip(max=9),
        ]
    utility = mean @ w - costs - cp.quad_form(w, covariance) / (2 * tolerance)
    cp.Problem(cp.Maximize(100 * utility), rules).solve(cp.CLARABEL)
    assert found == pytest.approx(w.value, abs=2e-4)
    assert not decision.exception and limits.met_by(found, np.ones(assets, bool))
    assert (found.min() < 0) == limits.shorts


def test_with_no_views_costs_or_floor_it_is_the_most_diversified_portfolio():
    prices = random_market(400, 7)
    volatility, correlation = last_year(prices)
    x = cp.Variable(7, nonneg=True)
    shrunk = (1 - SHRINKAGE) * correlation + SHRINKAGE * np.eye(7)
    cp.Problem(cp.Minimize(cp.quad_form(x, shrunk)), [cp.sum(x) == 1]).solve(cp.CLARABEL)
    weights = rr.Neutral(0).fit(prices, rr.Context(fee_bps=0)).weights(prices)
    assert weights.to_numpy() == pytest.approx(
        x.value / volatility / (x.value @ (1 / volatility)), abs=1e-5
    )


@pytest.mark.parametrize(("floor", "fee_bps"), [(0.3, 10), (0.6, 10), (0.6, 300), (1.2, 10)])
def test_the_floor_keeps_it_out_of_cash_like_funds_whatever_the_fee(floor, fee_bps):
    prices, context = with_cash_fund(), rr.Context(fee_bps=fee_bps)
    volatility, correlation = last_year(prices)
    covariance, equal = np.outer(volatility, volatility) * correlation, np.full(7, 1 / 7)
    hidden = rr.Neutral(0).fit(prices, context).weights(prices)
    assert hidden[["bills", "notes"]].sum() > 0.9
    decision = rr.Neutral(floor).fit(prices, context).explain(prices, hidden)
    risk = decision.weights @ covariance @ decision.weights / (equal @ covariance @ equal)
    assert risk**0.5 == pytest.approx(floor, abs=1e-4)
    assert decision.bound == ("risk_floor",) and not decision.exception


def test_a_floor_that_the_limits_forbid_gives_the_riskiest_portfolio_allowed():
    prices = with_cash_fund()
    weights = rr.Neutral(2).fit(prices, rr.Context(max_weight=0.2)).weights(prices)
    assert weights.tolist() == pytest.approx([0.2] * 5 + [0, 0])


def test_it_keeps_holdings_whose_improvement_would_not_pay_the_fee():
    prices = random_market(400)
    best = rr.Neutral().fit(prices).weights(prices)
    held = 0.9 * best + 0.1 / 6
    assert rr.Neutral().fit(prices).weights(prices, held).tolist() == pytest.approx(held.tolist())
    free = rr.Neutral().fit(prices, rr.Context(fee_bps=0)).weights(prices, held)
    assert free.tolist() == pytest.approx(best.tolist(), abs=1e-6)


def test_a_threshold_above_cash_calls_for_more_risk():
    prices = with_cash_fund()
    low, high = (
        rr.Neutral(0).fit(prices, rr.Context(risk_free=0.01, threshold=x)).weights(prices)
        for x in (0.01, 0.04)
    )
    assert low.iloc[:5].sum() < 0.1 < 0.5 < high.iloc[:5].sum()


def test_against_a_benchmark_it_holds_it_and_its_views_have_the_best_information_ratio():
    prices, mix = random_market(400), dict.fromkeys(["A0", "A1", "A2", "A3", "A4", "A5"], 1 / 6)
    volatility, correlation = last_year(prices)
    covariance = np.outer(volatility, volatility) * (
        (1 - SHRINKAGE) * correlation + SHRINKAGE * np.eye(6)
    )
    to_mean, to_budget = np.linalg.solve(covariance, np.c_[volatility, np.ones(6)]).T
    best = to_mean - to_budget * to_mean.sum() / to_budget.sum()
    series = (1 + prices.pct_change().mean(axis=1).fillna(0)).cumprod()
    for benchmark, error in ((mix, 1e-5), (series, 0.03)):
        context = rr.Context(benchmark=benchmark, threshold="benchmark", fee_bps=0)
        fitted = rr.Neutral().fit(prices, context)
        assert fitted.weights(prices).tolist() == pytest.approx([1 / 6] * 6, abs=error / 10)
        day = Day(History.of(prices), context, np.zeros(6))
        active = allocate(Forecast(SHARPE), fitted.rulebook, day, 0).weights - 1 / 6
        assert active / np.linalg.norm(active) == pytest.approx(
            best / np.linalg.norm(best), abs=error
        )


def test_ragged_panels_stay_inside_the_limits_and_out_of_a_constant_price():
    mandate = rr.Mandate(groups={"late": rr.Group(["A1", "A2"], min_weight=0.3)})
    result = rr.compare(
        ragged_market(), {"n": rr.Neutral()}, warmup=300, mandate=mandate, max_weight=0.25
    )
    weights = result.weights["n"]
    assert weights.sum(axis=1).tolist() == pytest.approx([1] * len(weights))
    assert weights.max().max() <= 0.25 + 1e-9 and not weights.A5.any()
    assert (weights.A1 + weights.A2).min() == pytest.approx(0.25)
    assert not any("allocator" in rule for rule in result.runs["n"].exceptions)


def test_a_squared_downside_is_about_twice_as_averse_to_risk_as_omega():
    assert risk_appetite(RATIOS["omega"]) == 1
    assert risk_appetite(RATIOS["return-per-squared-downside"]) == pytest.approx(0.52, abs=0.02)
    assert risk_appetite(rr.Ratio("calm", np.ones_like, np.abs)) == 0
