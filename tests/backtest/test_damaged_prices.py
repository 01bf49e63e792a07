import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.markets import as_prices, random_market


def with_calm_asset():
    prices = random_market(2200)
    prices["A1"] = prices.A1**0.1
    return prices


def test_a_dead_asset_filled_forward_is_dropped_and_named():
    prices = with_calm_asset()
    prices.loc["2005-03-10":, "A1"] = np.nan
    result = rr.compare(prices.ffill())
    for name, weights in result.weights.items():
        assert not weights.A1["2005-04":].any(), name
    assert result.events[["asset", "event"]].to_numpy().tolist() == [["A1", "frozen price"]]


def test_a_late_listing_filled_back_does_not_pass_for_a_safe_asset():
    prices = random_market(2200)
    prices.loc[:"2005-03-10", "A1"] = np.nan
    strategies = {"least": rr.MinVariance(), "omega": rr.MaxOmega()}
    filled, true = (rr.compare(table, strategies) for table in (prices.bfill(), prices))
    pd.testing.assert_frame_equal(filled.returns, true.returns)


def test_max_omega_holds_a_late_listing_on_monthly_prices():
    returns = np.random.default_rng(0).normal([0.005, 0.005, 0.03], 0.04, (240, 3))
    prices = as_prices(returns, freq="ME")
    prices.iloc[:120, 2] = np.nan
    late = rr.compare(prices, {"omega": rr.MaxOmega()}).weights["omega"].A2
    assert not late[: prices.index[155]].any() and late.iloc[-1] > 0.5


def test_a_long_hole_is_refused_while_trading_and_listed_before():
    prices = random_market(2200)
    prices = prices.drop(prices["2005-02":"2005-08"].index)
    with pytest.raises(rr.InputError, match="no rows between 2005-01-31 and 2005-09-01"):
        rr.compare(prices)
    later = rr.compare(prices, {"even": rr.EqualWeight()}, start="2006-01-01")
    assert "missing dates" in later.events.event.tolist()


def test_mixed_frequencies_are_refused():
    prices = random_market()
    monthly = prices.groupby(prices.index.to_period("M")).tail(1)
    with pytest.raises(rr.InputError, match="A2 has a price about every"):
        rr.compare(prices.assign(A2=monthly.A2))
    with pytest.raises(rr.InputError, match="such holes"):
        rr.compare(pd.concat([monthly[:"2003"], prices["2004":]]), warmup=12)
    with pytest.raises(rr.InputError, match="same frequency"):
        rr.MaxOmega().fit(monthly).weights(prices)


def test_a_users_weights_may_be_nan_only_where_nothing_can_be_bought():
    class Calm:
        def fit(self, prices, context=None):
            return self

        def weights(self, prices, held=None):
            calm = 1 / prices.tail(64).pct_change().std()
            return calm / calm.sum()

    class Twice(Calm):
        def weights(self, prices, held=None):
            return pd.Series([0.5, 0.5], ["A0", "A0"])

    prices = random_market()
    prices.iloc[1100:, 0] = np.nan
    assert rr.compare(prices, {"calm": Calm()}).weights["calm"].A0.iloc[-1] == 0
    with pytest.raises(rr.StrategyError, match="twice"):
        rr.compare(prices, {"twice": Twice()})


EVEN = {"s": rr.EqualWeight()}


@pytest.mark.parametrize(("factor", "rows"), [(0.01, 1), (3, 1), (1 / 3, 1), (100, 2)])
def test_a_spike_that_is_undone_at_once_is_left_out_and_listed(factor, rows):
    prices, spiked, blank = random_market(), random_market(), random_market()
    spiked.iloc[1151 : 1151 + rows, 0] *= factor
    blank.iloc[1151 : 1151 + rows, 0] = np.nan
    result = rr.compare(spiked, EVEN)
    assert result.returns.equals(rr.compare(blank, EVEN).returns)
    listed = result.events.query("event == 'spike left out'")
    assert listed.date.tolist() == prices.index[1151 : 1151 + rows].tolist()


def test_a_split_stops_the_run_only_if_it_matters():
    prices, split = random_market(), random_market()
    split.loc[:"2004-09-14", "A0"] *= 2
    with pytest.raises(rr.InputError, match=r"A0 on 2004-09-15 .* 2-for-1 .*--splits adjust"):
        rr.compare(split, EVEN)
    assert not rr.compare(split, {"other": rr.FixedMix({"A1": 0.999, "A0": 0.001})}).failures
    mended, real = (rr.compare(split, EVEN, splits=x) for x in ("adjust", "real"))
    np.testing.assert_allclose(mended.returns, rr.compare(prices, EVEN).returns, atol=1e-14)
    assert mended.events.event.tolist() == ["split adjusted"]
    assert real.returns.s["2004-09-15"] < -0.06


def test_prices_known_to_be_adjusted_keep_their_crashes_but_not_a_later_split():
    prices, apple = rr.sample_prices()[:"2001"], {"s": rr.FixedMix({"AAPL": 0.5, "KO": 0.5})}
    assert rr.compare(prices, apple).returns.s["2000-09-29"] < -0.2
    prices = prices.copy()
    prices.loc[:"1999-06-15", "KO"] *= 2
    with pytest.raises(rr.InputError, match="KO on 1999-06-16"):
        rr.compare(prices, apple)


@pytest.mark.parametrize("halted", ["2000-03-06", "2000-03-29"])
@pytest.mark.parametrize(("filled", "loss"), [(False, 0), (False, 0.3), (True, 0)])
def test_a_halted_holding_does_not_escape_its_crash(halted, filled, loss):
    prices = as_prices(np.c_[np.zeros(200), np.tile([1e-7, -1e-7], 100)])
    prices.loc["2000-06-15":, "A1"] *= 0.1
    prices.loc[halted:"2000-06-14", "A1"] = np.nan
    terms = {"warmup": 0, "lag": 0, "fee_bps": 0, "threshold": 0, "delisting_loss": loss}
    result = rr.compare(prices.ffill() if filled else prices, EVEN, **terms)
    assert result.value.s["2000-06-14"] == pytest.approx(1, abs=1e-6)
    assert result.value.s["2000-06-15"] == pytest.approx(0.55, abs=1e-6)
    assert result.holdings["s"].sum(axis=1).max() <= 1 + 1e-12


def test_prices_that_resume_after_a_year_pay_the_holder_and_are_a_new_listing():
    prices = as_prices(np.zeros((500, 2)))
    prices.iloc[50:400, 1], prices.iloc[400:, 1] = np.nan, 10
    result = rr.compare(prices, EVEN, warmup=0, lag=0, fee_bps=0, splits="real")
    assert result.value.s[:400].eq(1).all() and result.value.s[400:].eq(0.55).all()
    assert not result.weights["s"].A1[prices.index[400] :].any()


def test_a_table_that_turns_from_weekly_to_daily_is_refused():
    prices = random_market()
    mixed = pd.concat([prices[:"2004-06"][::5], prices["2004-07":]])
    with pytest.raises(rr.InputError, match=r"every 7 days before 2004-0[5-8]"):
        rr.compare(mixed, EVEN)


def test_the_move_across_a_hole_is_booked_but_is_not_one_rows_return_to_learn_from():
    prices = random_market()
    prices = prices.drop(prices["2005-01-10":"2005-02-08"].index)
    jumped = prices.copy()
    jumped.loc["2005-02-09":, "A0"] *= 1.2
    calm, moved = (rr.compare(x, {"s": rr.RiskParity()}) for x in (prices, jumped))
    np.testing.assert_allclose(calm.weights["s"], moved.weights["s"])
    assert (moved.returns - calm.returns).s["2005-02-09"] > 0.02


def test_a_crash_that_the_market_shares_or_that_goes_on_is_not_taken_for_a_split():
    shared, wild = random_market(), random_market()
    shared.loc["2004-09-15":] *= [0.5, 0.7, 0.75, 0.72, 0.7, 0.6]
    wild.iloc[1230:, 0] *= np.r_[0.5, 0.4, 0.47, np.full(168, 0.38)]
    for prices in (shared, wild):
        assert rr.compare(prices, EVEN).returns.equals(
            rr.compare(prices, EVEN, splits="real").returns
        )


def test_a_split_on_a_day_when_the_market_fell_is_still_found():
    prices = random_market()
    prices.loc["2004-09-15":] *= [0.44, 0.88, 0.88, 0.88, 0.88, 0.88]
    with pytest.raises(rr.InputError, match=r"A0 on 2004-09-15 .* 2-for-1"):
        rr.compare(prices, EVEN)


@pytest.mark.parametrize("factor", [1 / 1.5, 0.4, 1 / 7, 2, 2.5, 12, 60, 75])
def test_any_usual_or_large_split_is_found_and_adjusted(factor):
    prices, split = random_market(), random_market()
    prices.loc["2004-09-15":, "A0"] *= prices.A0["2004-09-14"] / prices.A0["2004-09-15"]
    split["A0"] = prices.A0 * np.where(prices.index < "2004-09-15", 1, factor)
    mended = rr.compare(split, EVEN, splits="adjust")
    np.testing.assert_allclose(mended.returns, rr.compare(prices, EVEN).returns, atol=1e-14)
