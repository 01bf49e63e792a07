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
