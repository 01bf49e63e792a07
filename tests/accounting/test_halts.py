"""A holding that will trade again stays in the book, and cannot be sold until it does."""

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.accounts import recent
from tests.markets import random_market

FREE = {"warmup": 30, "lag": 0, "fee_bps": 0, "splits": "real", "threshold": 0}


def halted(rows, filled=False, move=1.0):
    prices = random_market(120 + rows, 3)
    prices.iloc[70 + rows :, 0] *= move
    prices.iloc[70 : 70 + rows, 0] = np.nan
    return prices.ffill() if filled else prices


@pytest.mark.parametrize("filled", [False, True])
@pytest.mark.parametrize("rows", [5, 40, 200])
def test_a_holder_earns_the_prices_whatever_the_halt(rows, filled):
    prices = halted(rows, filled, 0.13)
    result = rr.compare(prices, {"s": rr.BuyAndHold()}, delisting_loss=0.3, **FREE)
    growth = prices.ffill().loc[result.dates] / prices.loc[result.dates[0]]
    np.testing.assert_allclose(result.value.s, growth.mean(axis=1), rtol=1e-12)
    assert len(result.trades) == 3


@pytest.mark.parametrize("filled", [False, True])
def test_a_fall_after_a_halt_of_years_is_booked_and_ruins_no_long_only_account(filled):
    prices = halted(600, filled, 0.13)
    result = rr.compare(prices, {"s": rr.EqualWeight()}, **FREE)
    before, after = prices.index[[669, 670]]
    assert not result.trades.query("asset == 'A0'").date.between(prices.index[70], before).any()
    assert result.holdings["s"].sum(axis=1).max() <= 1 + 1e-12
    moves = prices.ffill().pct_change().loc[after]
    assert moves.A0 < -0.7
    assert result.returns.s[after] == pytest.approx(result.holdings["s"].loc[before] @ moves)


def test_a_cash_fund_whose_rate_falls_to_zero_can_still_be_sold():
    prices = random_market(300, 2)
    prices["A0"] = np.cumprod(1 + 1e-4 * (abs(np.arange(301) - 150) > 80))
    assert not rr.compare(prices, {"s": rr.EqualWeight()}, **FREE).holdings["s"].A0.iloc[150]


def test_decisions_see_the_rest_of_the_account_and_not_whether_prices_resume():
    seen = []

    def watch(prices, held):
        seen.append(held)
        return [0.5, 0.25, 0.25] if prices.iloc[-1].notna().all() else [0, 0.5, 0.5]

    prices = halted(100)
    resumed, dead = (rr.compare(x, {"s": watch}, **FREE) for x in (prices, prices[:170]))
    assert resumed.weights["s"][: prices.index[169]].equals(dead.weights["s"])
    assert seen[3].A0 == 0 and seen[3].sum() == pytest.approx(1)
    assert resumed.holdings["s"].A0[prices.index[150]] > 0.3 > 0 == dead.holdings["s"].A0.iloc[-1]


def test_a_fixed_mix_keeps_its_other_weights_in_a_halt():
    result = rr.compare(halted(100), {"s": rr.FixedMix({"A0": 0.4, "A1": 0.3})}, **FREE)
    np.testing.assert_allclose(result.holdings["s"].A1[result.weights["s"].index], 0.3)


@pytest.mark.parametrize("filled", [False, True])
@pytest.mark.parametrize("row", [72, 120])
def test_a_halted_holding_pays_for_no_withdrawal(row, filled):
    prices = halted(100, filled)
    flows = pd.Series({prices.index[row]: -900.0})
    result = rr.compare(prices, {"s": rr.EqualWeight()}, capital=1000, flows=flows, **FREE)
    assert -900 < result.flows.s.sum() < -400 and not result.exhausted
    np.testing.assert_allclose(result.holdings["s"].loc[prices.index[row]], [1, 0, 0], atol=1e-12)


def test_deposits_are_invested_as_they_come_under_yearly_rebalancing():
    prices = halted(100)
    prices.loc[prices.index.day == 1, "A1"] = np.nan  # Its part waits for the next day.
    terms = FREE | {"capital": 1000, "deposit": 500, "rebalance": "yearly", "start": "2000-02-15"}
    result = rr.compare(prices, {"s": rr.EqualWeight()}, **terms)
    exposure = result.holdings["s"].sum(axis=1)
    np.testing.assert_allclose(exposure[exposure.index.day != 1].iloc[:30], 1, atol=1e-12)
    np.testing.assert_allclose(exposure[exposure.index.day > 20], 1, atol=1e-12)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("limits", [{}, {"max_turnover": 0.02}, {"band": 0.01}])
def test_orders_agree_with_the_ledger_in_a_halt(side, limits):
    prices = recent(random_market(200, 4))
    prices.iloc[100:180, 0] = np.nan
    mix = rr.FixedMix({"A0": 0.2 * side, "A1": 0.6, "A2": 0.5, "A3": -0.1})
    mix = rr.EqualWeight() if side > 0 and "band" in limits else mix
    terms = FREE | {"fee_bps": 20, "rebalance": "weekly", "capital": 1e5} | limits
    result = rr.compare(prices, {"s": mix}, min_weight=-0.3, max_leverage=1.4, **terms)
    date = result.trades.date[result.trades.date < prices.index[180]].iloc[-1]
    today = result.trades[result.trades.date == date]
    traded = today.set_index("asset").value.reindex(prices.columns, fill_value=0.0)
    after = result.holdings["s"].loc[date] * result.value.s[date]
    cash = result.value.s[date] - after.sum() + traded.sum() + today.cost.sum()
    held = (after - traded) / prices.ffill().loc[date]
    exact = {"fractional": True, "min_trade": 0, "confirm_prices": True}
    orders = rr.orders(result.fitted["s"], prices[:date], held, cash, **exact)
    found = orders.table.set_index("asset").value.reindex(prices.columns, fill_value=0.0)
    assert after.A0 * side > 0 and found.tolist() == pytest.approx(traded.tolist(), abs=0.02)


@pytest.mark.parametrize("resumes", [False, True])
def test_an_honest_strategy_passes_the_audit_across_a_halt_that_is_filled_forward(resumes):
    prices = halted(200, filled=True)[: None if resumes else 260]
    strategy = {"s": lambda prices, held: 0.5 * held + 0.5 / 3 + 0 * prices.iloc[-1]}
    assert rr.audit(prices, strategy, **FREE).passed


@pytest.mark.parametrize("terms", [{}, {"max_turnover": 0.05}])
def test_a_halt_that_ends_between_a_decision_and_its_trade_forces_no_sale(terms):
    prices = random_market(200, 3)
    resumes = prices.loc["2000-06":].index[0]
    prices.loc[(prices.index > "2000-04-10") & (prices.index < resumes), "A0"] = np.nan
    result = rr.compare(prices, {"s": rr.EqualWeight()}, **FREE | {"lag": 1} | terms)
    trades = result.trades[result.trades.date == resumes]
    assert trades.asset.tolist() == ["A1", "A2"] and trades.weight.abs().sum() < 0.1
    assert result.holdings["s"].A0.min() > 0.2
