"""`orders` on an account taken from a backtest makes the trade that the backtest made."""

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.accounts import recent
from tests.markets import random_market

SHORT = {"A0": 0.6, "A1": 0.5, "A2": 0.2, "A3": -0.2, "A4": -0.1}
TERMS = [
    {"band": 0.03},
    {"max_turnover": 0.04},
    {"trade_share": 0.5},
    {"max_weight": 0.3},
    {"fee_bps": 60},
    {"target_volatility": 0.08},
    {"benchmark": "A5", "max_tracking_error": 0.15},
    {"mandate": rr.Mandate(groups={"g": rr.Group(["A0", "A1"], max_weight=0.45)})},
]


@pytest.mark.parametrize("seed", range(40))
def test_orders_and_the_ledger_agree_over_random_terms_flows_shorts_and_unpriced_assets(seed):
    rng, prices = np.random.default_rng(seed), recent(random_market(420, 6, seed))
    prices = prices.loc[: prices.index[prices.index.day_of_week == 0][-1]]  # a weekly trade date
    prices.iloc[-1, rng.integers(5)] *= rng.choice([1, np.nan])
    market = rr.Market(prices, volumes=0 * prices + 2e4, spreads=0.001)
    terms = {"lag": 0, "rebalance": "weekly", "capital": 1e5, "refit": "never"}
    for k in np.flatnonzero(rng.random(len(TERMS)) < 0.3):
        terms |= TERMS[k]
    strategy = [rr.EqualWeight(), rr.BuyAndHold(), rr.Neutral(), rr.OmegaRL(), rr.FixedMix(SHORT)][
        seed % 5
    ]
    if seed % 5 == 4 or rng.random() < 0.3:
        terms |= {"min_weight": -0.2, "max_leverage": 1.6}
    flow = rng.choice([0, 1e3, 37e3, -15e3])
    flows = pd.Series({prices.index[-1]: flow})
    result = rr.compare(market, {"s": strategy}, warmup=380, flows=flows, splits="real", **terms)

    last = prices.ffill().iloc[-1]
    today = result.trades[result.trades.date == prices.index[-1]]
    traded = today.set_index("asset").value.reindex(prices.columns, fill_value=0.0)
    after = result.holdings["s"].iloc[-1] * result.value.s.iloc[-1]
    cash = result.value.s.iloc[-1] - after.sum() + traded.sum() + today.cost.sum() - min(flow, 0)
    exact = {"fractional": True, "min_trade": 0, "confirm_prices": True, "to_target": True}
    held = (after - traded) / last
    orders = rr.orders(result.fitted["s"], market, held, cash, withdraw=max(-flow, 0), **exact)
    found = orders.table.set_index("asset").value.reindex(prices.columns, fill_value=0.0)
    assert found.tolist() == pytest.approx(traded.tolist(), abs=0.02)
    assert orders.fees == pytest.approx(today.cost.sum(), abs=0.01)


def test_a_deposit_is_invested_although_each_asset_is_inside_the_band():
    prices = recent(random_market(60, 20))
    fitted = rr.EqualWeight().fit(prices, rr.Context(band=0.03))
    orders = rr.orders(fitted, prices, 3650 / prices.iloc[-1], 27_000, fractional=True)
    assert orders.weights.after.tolist() == pytest.approx([0.05] * 20, abs=1e-6)


def test_an_unpriced_short_does_not_let_the_other_trades_break_the_cap_on_leverage():
    prices = recent(random_market(60, 4))
    fitted = rr.FixedMix({"A0": 0.65, "A1": 0.65, "A2": -0.3}).fit(
        prices, rr.Context(min_weight=-0.3, max_leverage=1.6)
    )
    held = pd.Series([65e3, 65e3, 0, -30e3], prices.columns) / prices.iloc[-2]
    prices.iloc[-1, 3] = np.nan
    after = rr.orders(fitted, prices, held, 0, fractional=True).weights.after
    assert after.abs().sum() <= 1.6 + 1e-6 and after.sum() == pytest.approx(1, abs=0.01)
