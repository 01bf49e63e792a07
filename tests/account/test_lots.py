"""Whole shares, and the mandate that the weights after the orders must still meet."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.market.history import History
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.limits import slack
from ratiorl.optimise.rulebook import Rulebook
from tests.accounts import flat, recent
from tests.markets import random_market

PRICES = recent(random_market(300, 30, 1))
INDEX = pd.Series(1 / 30, PRICES.columns)
SECTORS = pd.Series(np.arange(30) % 4, PRICES.columns).astype(str)
MANDATE = rr.Mandate(
    max_active=0.04,
    sectors=SECTORS.to_dict(),
    max_active_sector=0.02,
    max_tracking_error=0.03,
    beta=(0.98, 1.02),
    max_names=22,
    min_position=0.02,
)


def fund(seed):
    scores = pd.Series(np.random.default_rng(seed).normal(size=30), PRICES.columns)
    return rr.MeanRisk(scores=scores, ic=0.2).fit(
        PRICES, rr.Context(benchmark=INDEX, mandate=MANDATE)
    )


@pytest.mark.parametrize("seed", range(6))
def test_whole_shares_stay_inside_the_mandate(seed):
    first = rr.orders(fund(seed), PRICES, cash=100_000)
    held = first.table.set_index("asset").shares
    later = rr.orders(fund(seed + 10), PRICES, held, cash=first.cash_after)
    for found, before in [(first, 0 * held), (later, held)]:
        shares = before.add(found.table.set_index("asset").shares, fill_value=0)
        values = (shares * PRICES.iloc[-1]).fillna(0)[PRICES.columns]
        weights = values / (values.sum() + found.cash_after)
        active = weights - INDEX
        assert found.cash_after >= 0 and (shares % 1 == 0).all()
        assert (weights > 0).sum() <= 22 and weights[weights != 0].min() >= 0.02 - 1e-7
        assert active.abs().max() <= 0.04 + 1e-7
        assert active.groupby(SECTORS).sum().abs().max() <= 0.02 + 1e-7
        assert found.risk.after.tracking_error <= 0.03 + 1e-7
        assert 0.98 - 1e-7 <= found.risk.after.beta <= 1.02 + 1e-7
        assert (weights - found.weights.target).abs().max() < 0.01


def test_cheap_shares_are_given_up_for_a_dear_one_that_a_floor_needs():
    prices = flat(A=1000.0, B=150.0, C=150.0, D=150.0)
    terms = rr.Context(fee_bps=0, mandate=rr.Mandate(min_weight={"A": 0.25}))
    found = rr.orders(rr.EqualWeight().fit(prices, terms), prices, cash=10_000)
    assert found.weights.after["A"] == pytest.approx(0.3) and 0 <= found.cash_after < 150
    assert "break" not in repr(found)


def test_a_limit_that_no_whole_shares_meet_is_named():
    prices = flat(A=1000.0, B=10.0)
    mandate = rr.Mandate(min_weight={"A": 0.42}, max_weight={"A": 0.46})
    fitted = rr.EqualWeight().fit(prices, rr.Context(fee_bps=0, mandate=mandate))
    found = rr.orders(fitted, prices, cash=10_000)
    assert found.weights.after["A"] == pytest.approx(0.4)
    assert "break min_weight by asset by 2%" in repr(found)
    assert "break" not in repr(rr.orders(fitted, prices, cash=10_000, fractional=True))


def test_a_market_neutral_book_is_neutral_to_half_a_share():
    terms = rr.Context(min_weight=-0.1, max_leverage=2, mandate=rr.Mandate(net=0))
    found = rr.orders(fund(0).strategy.fit(PRICES, terms), PRICES, cash=50_000)
    assert abs(found.table.value.sum()) <= PRICES.iloc[-1].median() / 2 + 1
    assert found.weights.after.abs().sum() > 1


def test_the_excess_after_a_step_is_the_limits_own_measure():
    rng, history = np.random.default_rng(0), History.of(PRICES)
    weights, steps = rng.dirichlet(np.full(30, 9)), rng.normal(0, 0.01, 30)
    for limit, size in product(["max_tracking_error", "max_turnover"], [0.001, 0.9]):
        context = rr.Context(benchmark=INDEX, max_leverage=2, **{limit: size})
        day = Day(history, context, INDEX.to_numpy())
        limits = Rulebook.of(context, history.assets).on(day)
        rows, unit = (limits.trades, 1) if limits.trades else (limits.active_risk, day.risk.typical)
        each = [max(-slack(rows, x), 0) / unit for x in weights + np.diag(steps)]
        assert limits.excess_after(weights, steps)[-1] == pytest.approx(each, abs=1e-8)


def test_orders_give_the_figures_of_rr_risk_or_say_why_not():
    found = rr.orders(fund(0), PRICES, cash=1e6)
    alone, plain = (rr.risk(found.weights.after, PRICES, x) for x in (INDEX, None))
    same = ["volatility", "beta", "cvar"]
    assert found.risk.after[same].tolist() == pytest.approx(alone.summary()[same].tolist())
    assert alone.volatility == pytest.approx(plain.volatility)
    assert found.risk.after.tracking_error != pytest.approx(alone.tracking_error, abs=1e-4)
    assert f"(rr.risk) gives {alone.tracking_error:.2%}" in repr(found)
    shocked = rr.risk(found.weights.after, PRICES, INDEX, {"benchmark": -0.2})
    assert shocked.shock_return == pytest.approx(-0.2 * alone.beta)


def test_no_assets_cap_is_broken_to_meet_a_groups_floor():
    prices = flat(A=1000.0, B=10.0)
    mandate = rr.Mandate(max_weight={"A": 0.49}, groups={"dear": rr.Group(["A"], min_weight=0.48)})
    fitted = rr.EqualWeight().fit(prices, rr.Context(fee_bps=0, mandate=mandate))
    found = rr.orders(fitted, prices, cash=10_000)
    assert found.weights.after["A"] == pytest.approx(0.4)
    assert "break dear min_weight by 8%" in repr(found)
