import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.backtest.attribution import split_gap
from ratiorl.learners.asset.views import Views
from tests.markets import as_prices, ragged_market, random_market

LONG_SHORT = {"min_weight": -1, "max_leverage": 3, "risk_free": 0.03}


@pytest.mark.parametrize(
    ("strategy", "terms"),
    [
        (rr.EqualWeight(), {"delisting_loss": 0.3}),
        (rr.FixedMix({"A0": 0.3, "A4": 0.3}), {"risk_free": 0.04, "threshold": 0.01}),
        (rr.FixedMix({"A0": 1, "A6": 0.8, "A7": -0.5}), LONG_SHORT),
        (rr.MinVariance(), {"benchmark": "A0", "threshold": "benchmark"}),
        (rr.EqualWeight(), {"capital": 1000, "withdraw": 10}),
    ],
)
def test_contributions_add_up_to_the_ledgers_totals(strategy, terms):
    result = rr.compare(ragged_market(), {"s": strategy}, **terms)
    total, summary = result.attribution("s").sum(), result.summary().loc["s"]
    assert total.mean_weight == pytest.approx(1)
    assert total.growth == pytest.approx(summary.growth_rate)
    assert total.risk == pytest.approx(summary.volatility)
    assert total.gain / total.loss == pytest.approx(summary.omega)


def test_hand_worked_contributions():
    prices = as_prices(np.c_[[0.2, -0.1] * 6, [0.0, 0.02] * 6], "2020-12-31", "ME")
    result = rr.compare(prices, {"s": rr.EqualWeight()}, warmup=0, lag=0, fee_bps=0, threshold=0)
    found = result.attribution("s").iloc[:2]
    assert (found.gain * result.years).tolist() == pytest.approx([0.6, 0])
    assert (found.loss * result.years).tolist() == pytest.approx([0.3, -0.06])
    assert (found.risk / found.risk.sum()).tolist() == pytest.approx([15 / 14, -1 / 14])
    up, down = np.log(1.1), np.log(0.96)
    assert found.growth.A1 / found.growth.sum() == pytest.approx(-down / 4 / (up + down))


def test_a_ruin_is_put_down_to_the_position_that_caused_it():
    returns = np.random.default_rng(0).normal(0, 0.01, (300, 2))
    returns[200:203, 1] = 0.6
    short = {"s": rr.FixedMix({"A0": 1, "A1": -1})}
    result = rr.compare(as_prices(returns), short, warmup=0, lag=0, splits="real", **LONG_SHORT)
    growth = result.attribution("s").growth
    assert result.ruined and growth.sum() == pytest.approx(-1) and growth.A1 < -0.95


def test_groups_add_up_even_where_they_overlap():
    mandate = rr.Mandate(groups={"x": rr.Group(["A0", "A1"]), "y": rr.Group(["A1", "A2"])})
    result = rr.compare(random_market(), {"s": rr.RiskParity()}, mandate=mandate)
    assets, groups = result.attribution("s"), result.group_attribution("s")
    assert groups.growth.x == pytest.approx(assets.growth.A0 + assets.growth.A1 / 2)
    assert groups.risk["in no group"] == pytest.approx(assets.risk[["A3", "A4", "A5"]].sum())
    assert groups.sum().tolist() == pytest.approx(assets.sum().tolist())
    with pytest.raises(rr.InputError, match="ZZ"):
        result.group_attribution("s", {"x": ["ZZ"]})


def test_a_hand_worked_gap_goes_to_the_signals_that_argued_for_each_position():
    weights = np.array([[[0.4, 0.1, 0.3]], [[0.25, 0.25, 0.5]]])  # 80% invested, against 100%
    parts = np.c_[weights[:, 0] * [0.1, -0.2, 0.05], [0, 0], [0, 0], [-0.002, -0.001]][:, None]
    scores = np.array([[3, 1], [1, -2], [1, 1]])
    views = Views(("x", "y", "z"), ("a", "b"), scores, np.ones(2), weights[0, 0])
    found = split_gap(parts, weights, {0: views}, years=1)
    expected = {"a": 0.015, "b": 0.005 + 0.02, "allocator": -0.005, "exposure": 0, "costs": -0.001}
    assert found.to_dict() == pytest.approx(expected)


def test_a_planted_signal_gets_the_credit_for_a_learners_lead():
    rng, dates = np.random.default_rng(0), as_prices(np.zeros((2000, 1))).index
    scores = np.repeat(rng.normal(size=(21, 12)), 100, axis=0)[:2001]
    prices = as_prices(0.0015 * scores[:-1] + rng.normal(0.0003, 0.01, (2000, 12)))
    market = rr.Market(prices, signals={"score": pd.DataFrame(scores, dates, prices.columns)})
    result = rr.compare(market, {"learner": rr.OmegaRL(), "neutral": rr.Neutral()})
    found, growth = result.signal_attribution("learner").growth, result.summary().growth_rate
    assert found.sum() == pytest.approx(growth.learner - growth.neutral)
    assert found.score > 0.6 * found.sum() > 0 > found.costs
    effects = result.effects("learner")
    assert len(effects.index.unique("refit")) == len(result.run("learner").fits)
    assert (effects.xs("score", level="signal").effect.groupby("refit").max() > 0).all()
