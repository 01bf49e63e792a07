import inspect

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.optimise.constraints import Turnover
from tests.markets import as_prices, ragged_market, random_market

EVEN = {"s": rr.EqualWeight()}


class Spy:
    def __init__(self):
        self.seen = []

    def fit(self, prices, context=None):
        self.seen.append(prices)
        return self

    def weights(self, prices, held=None):
        return {prices.ffill().diff(5).iloc[-1].idxmax(): 1.0}


def turnover(result):
    trades = result.trades
    period = result.weights["s"].index.searchsorted(trades.date, "right")
    return trades.weight.abs().groupby(period).sum()[1:] / 2


def test_yearly_rebalancing_trades_on_each_years_first_row():
    dates = rr.compare(random_market(), EVEN, rebalance="yearly", warmup=1).trades.date.unique()
    assert [f"{date:%m-%d}" for date in dates] == ["01-01", "01-01", "01-01", "01-01", "01-03"]


@pytest.mark.parametrize(
    ("refit", "fits"), [("never", 1), ("yearly", 2), ("quarterly", 6), ("monthly", 16)]
)
def test_strategies_are_refitted_as_asked_on_a_rolling_window(refit, fits):
    rr.compare(prices := random_market(), {"s": (spy := Spy())}, refit=refit, window=300)
    assert len(spy.seen) == fits
    for seen in spy.seen:
        np.testing.assert_array_equal(seen, prices[: seen.index[-1]].tail(300))


def test_a_band_trades_only_past_that_drift():
    prices = as_prices(np.tile([0.01, 0], (30, 1)))
    terms = {"warmup": 0, "lag": 0, "rebalance": "daily", "fee_bps": 0, "threshold": 0}
    result = rr.compare(prices, EVEN, band=0.03, **terms)
    # 1.01¹³ / (1 + 1.01¹³) is the first weight above 53%.
    assert result.trades.date.unique().tolist() == prices.index[[0, 13, 26]].tolist()


@pytest.mark.parametrize("lag", [0, 1, 5])
@pytest.mark.parametrize("rebalance", ["daily", "monthly"])
def test_the_turnover_limit_binds_what_is_really_traded(lag, rebalance):
    prices = random_market(200) ** 4
    prices.iloc[3::4, 2] = np.nan
    terms = {"lag": lag, "rebalance": rebalance, "warmup": 20, "splits": "real"}
    result = rr.compare(prices, {"s": Spy()}, max_turnover=0.05, **terms)
    assert turnover(result).max() == pytest.approx(0.05, abs=1e-8)
    assert Turnover.exception not in result.exceptions().rule.tolist()


def test_where_weight_limits_override_the_turnover_limit_it_is_said():
    terms = {"max_turnover": 0.001, "max_weight": 0.17, "warmup": 20}
    result = rr.compare(random_market(200), EVEN, **terms)
    overridden = result.exceptions().set_index("rule").dates[Turnover.exception]
    assert overridden == (turnover(result) > 0.001 + 1e-7).sum() > 0


def test_the_fills_lead_from_one_days_holdings_to_the_next():
    prices = ragged_market()
    result = rr.compare(prices, {"s": rr.EqualWeight()}, warmup=600, capital=1e6)
    money = result.holdings["s"].mul(result.value.s, axis=0)
    fills = result.trades.pivot(index="date", columns="asset", values="value")
    moves = (prices.ffill() / prices.ffill().shift()).reindex_like(money).fillna(1)
    expected = money.shift(fill_value=0) * moves + fills.reindex_like(money).fillna(0)
    np.testing.assert_allclose(money, expected, atol=1e-6)


def test_targets_show_the_part_of_an_order_that_waited_for_a_price():
    prices = random_market(200, 2, freq="D")
    prices.loc[prices.index.day_of_week > 4, "A1"] = np.nan
    terms = {"start": "2000-04-01", "rebalance": "weekly", "fee_bps": 0}
    weights = rr.compare(prices, {"s": rr.BuyAndHold()}, **terms).weights["s"]
    assert weights.loc["2000-04-03"].tolist() == [0.5, 0.5]


def test_compare_has_a_real_signature_and_names_near_misses():
    parameters = inspect.signature(rr.compare).parameters
    assert parameters["fee_bps"].default == 10 and "options" not in parameters
    assert all(f"\n{name}: " in rr.compare.__doc__ for name in parameters)
    with pytest.raises(rr.InputError, match="Did you mean max_leverage"):
        rr.compare(random_market(), leverage=2)
    with pytest.raises(rr.InputError, match=r"rr.Market\(prices, volumes="):
        rr.compare(random_market(), volumes=pd.DataFrame())


def test_a_second_process_changes_no_result_and_loses_no_failure():
    class Broken(rr.EqualWeight):
        def decide(self, history, held, fitted):
            raise ZeroDivisionError

    strategies = {"omega": rr.MaxOmega(), "broken": Broken(), "spy": Spy()} | EVEN
    with pytest.warns(UserWarning, match="broken failed"):
        one, two = (rr.compare(random_market(), strategies, cores=n) for n in (1, 2))
    assert one.returns.equals(two.returns) and one.failures == two.failures
    assert two.fitted["omega"].weights(random_market()).sum() == pytest.approx(1)


@pytest.mark.parametrize(("most", "expected"), [(0.05, [0.5, 0.25, 0.25]), (0.1, [0.5, 0.2, 0.1])])
def test_what_a_cap_forces_out_stays_in_cash_only_if_that_keeps_the_turnover_limit(most, expected):
    prices, context = random_market(50, 3), rr.Context(max_weight=0.5, max_turnover=most + 1e-9)
    weights = rr.EqualWeight().fit(prices, context).weights(prices, [0.7, 0.2, 0.1])
    np.testing.assert_allclose(weights, expected, atol=1e-6)


@pytest.mark.parametrize("terms", [{"max_turnover": 0.02}, {"trade_share": 0.3}])
def test_a_leavers_proceeds_buy_nothing_beyond_its_target(terms):
    market = rr.Market(
        random_market(150, 2),
        members=[("A0", "2000-01-01", None), ("A1", "2000-01-01", "2000-04-15")],
    )
    result = rr.compare(market, {"s": rr.FixedMix({"A0": 0.5, "A1": 0.5})}, warmup=20, **terms)
    held = result.holdings["s"]["2000-05":]
    assert held.A0.max() < 0.6 and not held.A1.any()
