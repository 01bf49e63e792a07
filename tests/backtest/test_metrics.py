import numpy as np
import pytest

import ratiorl as rr
from tests.markets import as_prices, random_market


def measures(returns, freq, **options):
    prices = as_prices(np.c_[returns], freq=freq)
    result = rr.compare(prices, {"s": rr.EqualWeight()}, warmup=0, lag=0, fee_bps=0, **options)
    return result.summary().loc["s"]


def test_hand_worked_monthly_measures():
    found = measures([-0.1, 0.2] * 24, "ME")
    assert found.omega == pytest.approx(2)
    assert found.growth_rate == pytest.approx(1.08**6 - 1)
    assert found.volatility == pytest.approx(0.15 * np.sqrt(48 / 47 * 12))
    assert found.sharpe == pytest.approx(0.6 / found.volatility)
    assert found.sortino == pytest.approx(0.05 / np.sqrt(0.005) * np.sqrt(12))
    assert found.calmar == pytest.approx(found.growth_rate / 0.1)
    assert (found.cvar, found.turnover, found.exposure) == pytest.approx((0.1, 0.125, 1))


def test_a_loss_on_the_first_day_is_a_drawdown():
    assert measures([-0.2, 0.5, -0.05, 0.1], "B").max_drawdown == pytest.approx(0.2)


def test_seven_day_data_has_365_periods_a_year():
    returns = [0.011, -0.009] * 365
    assert measures(returns, "D").volatility == pytest.approx(np.std(returns, ddof=1) * 365**0.5)


@pytest.mark.parametrize("option", ["threshold", "risk_free"])
def test_the_hurdle_is_an_annual_rate(option):
    found = measures([-0.1, 0.2] * 24, "ME", **{option: 1.01**12 - 1})
    assert found.omega == pytest.approx(0.19 / 0.11)
    assert found.sharpe == pytest.approx(0.48 / found.volatility)


def test_the_measures_agree_with_quantstats():
    stats = pytest.importorskip("quantstats").stats
    result = rr.compare(rr.sample_prices(), {"s": rr.EqualWeight()})
    ours, returns = result.summary().loc["s"], result.returns.s
    for name in ("sharpe", "sortino", "volatility", "omega"):
        assert ours[name] == pytest.approx(getattr(stats, name)(returns), rel=1e-9), name
    assert ours.max_drawdown == pytest.approx(-stats.max_drawdown(returns))
    assert ours.growth_rate == pytest.approx(stats.cagr(returns), rel=3e-3)


def test_returns_handed_out_cannot_alter_the_result():
    result = rr.compare(random_market(), {"s": rr.EqualWeight()})
    before, returns = result.summary(), result.returns
    returns.iloc[:] = 0
    assert result.summary().equals(before)


def test_interest_on_cash_cannot_inflate_omega():
    strategies = {"little": rr.FixedMix({"A0": 0.05}), "all": rr.FixedMix({"A0": 1})}
    terms = {"risk_free": 0.03, "threshold": 0, "rebalance": "daily", "fee_bps": 0}
    omega = rr.compare(random_market(), strategies, **terms).summary().omega
    assert omega.little == pytest.approx(omega["all"])
