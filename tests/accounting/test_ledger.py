import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.accounting.ledger import Ledger
from ratiorl.backtest.preparation import prepare
from tests.markets import as_prices, random_market

NOW = {"warmup": 0, "lag": 0}


def growth(prices, strategy=None, **options):
    result = rr.compare(prices, {"s": strategy or rr.EqualWeight()}, **NOW | options)
    return (1 + result.returns.s).prod()


def test_the_sample_gives_vectorbts_growth():
    assert growth(rr.sample_prices(), fee_bps=0) == pytest.approx(216.7334699269, rel=1e-10)
    # vectorbt sizes its orders before fees, which shifts the result a little.
    assert growth(rr.sample_prices(), fee_bps=10) == pytest.approx(211.688, rel=3e-4)


def test_fees_are_paid_on_what_is_really_traded():
    prices = as_prices([[0.5, -0.5], [0.1, 0.0]])
    # Buy 1/1.01. It drifts to 75:25, and half of it is then traded at 1%.
    expected = 1 / 1.01 * (1 - 0.005) * 1.05
    paid_last = 0.01 * 0.05 / 1.05
    assert growth(prices, rebalance="daily", fee_bps=100) == pytest.approx(
        expected * (1 - paid_last)
    )


def test_an_assets_own_fee_replaces_the_common_one():
    mandate = rr.Mandate(fee_bps={"A0": 200})
    assert growth(as_prices(np.zeros((3, 2))), fee_bps=0, mandate=mandate) == pytest.approx(
        1 / 1.01
    )


def test_buy_and_hold_trades_once_despite_the_lag():
    prices = random_market(300)
    held = (prices.iloc[-1] / prices.iloc[1]).mean() / 1.001
    assert growth(prices, rr.BuyAndHold(), lag=1, start=prices.index[1]) == pytest.approx(held)


def test_cash_earns_the_risk_free_rate():
    prices = as_prices(np.zeros((12, 1)), freq="ME")
    found = growth(prices, rr.FixedMix({"A0": 0.25}), fee_bps=0, risk_free=0.04)
    assert found == pytest.approx((1 + 0.75 * (1.04 ** (1 / 12) - 1)) ** 12)


def test_a_dead_holding_is_carried_then_sold_at_the_delisting_loss():
    prices = as_prices(np.zeros((80, 2)))
    prices.loc["2000-01-26":, "A1"] = np.nan
    result = rr.compare(prices, {"s": rr.EqualWeight()}, fee_bps=0, delisting_loss=0.4, **NOW)
    assert result.returns.s[result.returns.s != 0].to_dict() == {
        pd.Timestamp("2000-02-09"): pytest.approx(-0.2)
    }
    # On 1 February nobody could know that the prices would not resume.
    assert result.weights["s"].A1.tolist() == [0.5, 0.5, 0, 0]
    assert "last price on 2000-01-25; sold to cash by s" in result.events.detail.tolist()
    stress = result.delisting_stress().loc["s"]
    assert (1 + stress.growth_rate_after_loss) ** result.years == pytest.approx(0.85)


def test_nothing_is_bought_at_a_stale_price():
    prices = as_prices([[0, 0], [0, 0], [0, 1.0], [0, 0.2]])
    prices.iloc[1:3, 1] = np.nan
    # A1's half waits in cash while it doubles unseen, and is bought at its next price.
    assert growth(prices, fee_bps=0, start=prices.index[1]) == pytest.approx(1.1)


def test_a_stale_holding_keeps_the_whole_move_across_its_gap():
    prices = random_market(100, 1)
    gappy = prices.mask(np.arange(101)[:, None] % 7 == 3)
    assert growth(gappy, rebalance="daily", fee_bps=0) == pytest.approx(prices.A0.iloc[-1] / 100)


def test_a_late_listing_is_bought_once_it_is_a_year_old():
    prices = random_market(700, 2)
    prices.loc[:"2000-06-14", "A1"] = np.nan
    weights = rr.compare(prices, {"s": rr.EqualWeight()}, **NOW).weights["s"].A1
    assert weights[weights > 0].index[0] == pd.Timestamp("2001-07-02")


def test_a_weekend_rebalance_is_completed_on_monday():
    prices = random_market(200, 2, freq="D")
    prices.loc[prices.index.day_of_week > 4, "A1"] = np.nan
    result = rr.compare(prices, {"s": rr.EqualWeight()}, start="2000-04-01", fee_bps=0)
    moves = prices.pct_change().loc
    assert result.returns.s["2000-04-02"] == pytest.approx(moves["2000-04-02", "A0"] / 2)
    assert result.returns.s["2000-04-04"] == pytest.approx(moves["2000-04-04"].mean())


@pytest.mark.parametrize("assets", [25, 40, 70])
def test_the_compiled_ledger_writes_nothing_past_its_flags(assets):
    ledger = Ledger(prepare(random_market(100, assets), warmup=0)._terms)
    padded = np.full(assets + 64, 7, np.uint8)
    padded[:assets] = 0
    ledger.account = ledger.account._replace(waiting=padded[:assets].view(bool))
    ledger.order_all(np.full(ledger.targets.shape, 1 / assets), ~ledger.placed)
    ledger.close()
    assert (padded[assets:] == 7).all()
