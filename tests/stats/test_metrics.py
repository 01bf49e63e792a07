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
    result = rr.compare(rr.sample_prices(), {"s": rr.EqualWeight()}, benchmark="KO")
    ours, returns = result.summary().loc["s"], result.returns.s
    for name in ("sharpe", "sortino", "volatility", "omega"):
        assert ours[name] == pytest.approx(getattr(stats, name)(returns), rel=1e-9), name
    assert ours.max_drawdown == pytest.approx(-stats.max_drawdown(returns))
    assert ours.growth_rate == pytest.approx(stats.cagr(returns), rel=3e-3)
    market = result.benchmark_returns
    assert (ours.beta, ours.alpha) == pytest.approx(tuple(stats.greeks(returns, market)))
    yearly = stats.information_ratio(returns, market) * 252**0.5  # Theirs is per period.
    assert ours.information_ratio == pytest.approx(yearly)
    months = stats.monthly_returns(returns).to_numpy()
    assert result.monthly_returns("s").to_numpy() == pytest.approx(months[:, :12])
    assert result.calendar_returns().s.to_numpy() == pytest.approx(months[:, 12])
    falls = stats.drawdown_details(stats.to_drawdown_series(returns)).nsmallest(5, "max drawdown")
    assert result.drawdowns("s").depth.tolist() == pytest.approx(-falls["max drawdown"] / 100)
    assert result.drawdowns("s").trough.astype(str).tolist() == falls.valley.tolist()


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


def test_hand_worked_measures_against_a_benchmark():
    market = np.array([0.04, -0.02] * 24)
    prices = as_prices(np.c_[0.01 + market / 2, market], freq="ME")
    terms = {"warmup": 0, "lag": 0, "fee_bps": 0, "risk_free": 1.01**12 - 1}
    summary = rr.compare(
        prices[["A0"]], {"s": rr.EqualWeight()}, benchmark=prices.A1, **terms
    ).summary()
    found = summary.loc["s"]
    assert (found.beta, found.alpha) == pytest.approx((0.5, 0.005 * 12))
    assert found.tracking_error == pytest.approx(0.015 * np.sqrt(48 / 47 * 12))
    assert found.information_ratio == pytest.approx(0.005 * 12 / found.tracking_error)
    assert (found.up_capture, found.down_capture) == pytest.approx((0.75, 0), abs=1e-9)
    own = summary.loc["benchmark", ["growth_rate", "beta", "tracking_error", "fees"]]
    assert own.tolist() == pytest.approx([(1.04 * 0.98) ** 6 - 1, 1, 0, 0])


def test_capture_ratios_are_of_geometric_means():
    market, ours = [0.21, -0.19, 0.0, 0.21, -0.19], [0.44, -0.36, 0.05, 0.0, 0.0]
    prices = as_prices(np.c_[ours, market], freq="ME")
    terms = {"warmup": 0, "lag": 0, "fee_bps": 0, "benchmark": prices.A1}
    found = rr.compare(prices[["A0"]], {"s": rr.EqualWeight()}, **terms).summary().loc["s"]
    assert (found.up_capture, found.down_capture) == pytest.approx((0.2 / 0.21, 0.2 / 0.19))
