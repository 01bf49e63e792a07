import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.markets import as_prices, random_market

EVEN = {"s": rr.EqualWeight()}
NOW = {"warmup": 0, "lag": 0}


@pytest.mark.parametrize("flow", [{"deposit": 900}, {"withdraw": 150}])
@pytest.mark.parametrize("terms", [{}, {"max_turnover": 0.02}, {"band": 0.03}])
def test_with_no_costs_flows_on_trade_dates_leave_the_returns_alone(flow, terms):
    strategies = EVEN | {"hold": rr.BuyAndHold(), "half": rr.FixedMix({"A0": 0.5})}
    options = {"warmup": 20, "fee_bps": 0, "capital": 10_000, "risk_free": 0.03} | terms
    plain, fed = (rr.compare(random_market(500), strategies, **options, **x) for x in ({}, flow))
    np.testing.assert_allclose(fed.returns, plain.returns, atol=1e-12)
    growth = (1 + plain.returns).cumprod().reindex(plain.dates, fill_value=1)
    expected = (10_000 + (fed.flows / growth).cumsum()) * growth
    np.testing.assert_allclose(fed.value, expected, rtol=1e-10)
    assert fed.flows.s.ne(0).sum() == len(fed.weights["s"]) - 1


def test_a_deposit_is_invested_at_the_next_close():
    prices = as_prices(np.full((45, 1), 0.01))
    flows = pd.Series({"2000-01-15": 100.0})  # a Saturday
    value = rr.compare(prices, EVEN, capital=100, flows=flows, fee_bps=0, **NOW).value.s
    assert value["2000-01-14"] == pytest.approx(prices.A0["2000-01-14"])
    assert value["2000-02-01"] == pytest.approx(prices.A0["2000-02-01"] + 100 * 1.01**11)
    assert value["2000-02-02"] == pytest.approx(value["2000-02-01"] * 1.01)


def test_a_withdrawal_is_raised_at_once_with_its_costs():
    flows = pd.Series({"2000-01-12": -505.0})
    terms = {"capital": 1010, "flows": flows, "fee_bps": 100, "threshold": 0}
    result = rr.compare(as_prices(np.zeros((15, 2))), EVEN, **terms, **NOW)
    assert result.value.s["2000-01-12"] == pytest.approx(1000 - 505 / 0.99)
    sales = result.trades[result.trades.date == "2000-01-12"]
    np.testing.assert_allclose(sales.value, -505 / 0.99 / 2)
    assert result.returns.s["2000-01-12"] == pytest.approx(-5.05 / 0.99 / 1000)


def test_the_money_runs_out_on_a_named_date_and_the_returns_go_on():
    prices = as_prices(np.full((200, 1), 0.0) + np.r_[np.zeros(150), np.full(50, 0.01)][:, None])
    result = rr.compare(prices, EVEN, capital=250, withdraw=100, fee_bps=0, **NOW)
    assert result.exhausted == {"s": pd.Timestamp("2000-04-03")} and not result.ruined
    assert result.flows.s[result.flows.s != 0].tolist() == [-100, -100, -50]
    assert result.value.s["2000-04-03":].eq(0).all()
    assert result.returns.s.iloc[-1] == pytest.approx(0.01)
    assert result.money_weighted_returns().s == pytest.approx(0, abs=1e-12)


def test_the_money_weighted_return_is_the_hand_worked_rate():
    prices = as_prices([[0.1], [-0.2]], "2000-01-01", "1461D")
    flows = pd.Series(100.0, prices.index[[1]])
    result = rr.compare(prices, EVEN, capital=100, flows=flows, fee_bps=0, threshold=0, **NOW)
    # 100 g² + 100 g = 168, where g is the growth in four years.
    growth = (np.sqrt(1 + 4 * 1.68) - 1) / 2
    assert result.money_weighted_returns().s == pytest.approx(growth**0.25 - 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deposit": 5}, "give --capital"),
        ({"capital": 9, "deposit": -5}, "deposit must be"),
        ({"capital": 9, "flows": pd.Series({"2001-01-05": 1})}, "flow on 2001-01-05 is outside"),
        ({"capital": 9, "flows": pd.Series({"2004-06-01": np.nan})}, "flow on 2004-06-01 is nan"),
        ({"capital": 9, "flows": [1, 2]}, "Series of amounts"),
    ],
)
def test_bad_flows_are_refused_by_date(options, message):
    with pytest.raises(rr.InputError, match=message):
        rr.compare(random_market(), EVEN, **options)
