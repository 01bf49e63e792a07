import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.portfolio.settings import build
from tests.markets import random_market


def flat(**prices):
    return pd.DataFrame(prices, pd.bdate_range("2020-01-01", periods=30))


def test_a_hand_worked_account():
    prices = flat(A=100.0, B=30.0)
    found = rr.orders(rr.EqualWeight().fit(prices), prices, {"a": 80, "GOLD": 3}, cash=2000)
    # Half of 10,000 less fees is 49.96 A and 166.5 B. What is left buys the fiftieth A back.
    assert found.table.to_numpy().tolist() == [["A", -30, 100, -3000], ["B", 166, 30, 4980]]
    assert found.fees == pytest.approx(7.98) and found.cash_after == pytest.approx(12.02)
    assert "GOLD" in found.notes[1] and "2020-02-11" in found.notes[2]


@pytest.mark.parametrize("seed", range(60))
def test_cash_and_holdings_never_go_negative(seed):
    rng = np.random.default_rng(seed)
    prices = random_market(300, 8, seed) * rng.lognormal(0, 1.5, 8)
    fee_bps, fractional = rng.choice([0, 10, 300]), seed % 3 == 0
    fitted = rr.Blend().fit(prices, rr.Context(fee_bps=fee_bps, max_weight=0.2))
    holdings = pd.Series(rng.choice([0, 0.5, 3, 40.25, 100], 8), prices.columns)
    cash, least = rng.choice([0, 50, 1e5]), rng.choice([0, 10, 500])
    table = rr.orders(fitted, prices, holdings, cash, fractional=fractional, min_trade=least).table
    assert cash - table.value.sum() - fee_bps / 1e4 * table.value.abs().sum() >= -1e-9
    after = holdings.add(table.set_index("asset").shares, fill_value=0)
    assert (after >= 0).all() and (table.value.abs() >= least).all()
    if not fractional:
        assert ((table.shares % 1 == 0) | (after[table.asset].to_numpy() == 0)).all()


def test_a_stale_asset_is_named_and_not_traded():
    prices = flat(A=100.0, B=30.0)
    prices.iloc[-2:, 1] = np.nan
    found = rr.orders(rr.EqualWeight().fit(prices), prices, {"B": 10}, cash=5000)
    assert found.table.asset.tolist() == ["A"]
    assert "B is not traded: its price is stale, from 2020-02-07." in found.notes


@pytest.mark.parametrize("name", ["carvi", "caac", "max-omega"])
def test_fit_and_orders_date_by_date_give_the_backtests_targets(name, tmp_path):
    prices, strategy = random_market(1700), build(name, {})
    targets = rr.compare(prices, {name: strategy}, lag=0, fee_bps=25).weights[name]
    holdings, cash, year = pd.Series(0.0, prices.columns), 1e9, None
    for date, target in targets.iterrows():
        if date.year != year:
            rr.save(strategy.fit(prices[:date], rr.Context(lag=0, fee_bps=25)), tmp_path / "p.json")
        year = date.year
        policy = rr.load(tmp_path / "p.json")
        found = rr.orders(policy, prices[:date], holdings, cash, fractional=True, min_trade=0)
        np.testing.assert_allclose(found.weights.target, target, atol=1e-9)
        np.testing.assert_allclose(found.weights.after, target, atol=1e-8)
        holdings = holdings.add(found.table.set_index("asset").shares, fill_value=0)
        cash = found.cash_after


def test_a_bad_last_price_and_an_unaffordable_target_are_named():
    prices = random_market(300, 2)
    prices.iloc[-1, 0] /= 100
    notes = rr.orders(rr.EqualWeight().fit(prices), prices, cash=40).notes
    assert notes[0].startswith("A0 on 2001-02-26") and "leave A1 over 3%" in notes[-1]


def test_a_short_position_is_refused_however_it_is_marked(tmp_path):
    (tmp_path / "h.csv").write_text("Symbol,Side,Quantity\nA,Long,5\nB,Short,100\n")
    prices = flat(A=100.0, B=30.0)
    with pytest.raises(rr.InputError, match=r"quantity of B .* not -100"):
        rr.orders(rr.EqualWeight().fit(prices), prices, rr.read_holdings(tmp_path / "h.csv"))


@pytest.mark.parametrize("name", ["max-omega", "carvi"])
def test_another_assets_weekends_do_not_change_the_orders(name):
    prices = random_market()
    every_day = pd.date_range(prices.index[0], prices.index[-1] + pd.Timedelta(days=2))
    wider = prices.reindex(every_day).assign(COIN=np.linspace(100, 200, len(every_day)))
    fitted = build(name, {}).fit(prices)
    alone, beside = (rr.orders(fitted, table, cash=1e6) for table in (prices, wider))
    assert len(alone.table) and beside.table.equals(alone.table) and beside.date == alone.date
