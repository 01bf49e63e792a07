import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.stats.performance import trailing_returns
from tests.markets import as_prices, random_market


def holding(returns, start, freq):
    prices = as_prices(np.c_[returns], start, freq)
    return rr.compare(prices, {"s": rr.EqualWeight()}, warmup=0, lag=0, fee_bps=0)


def test_hand_worked_calendar_and_monthly_returns():
    result = holding([0.1, -0.5, 0.2, 0.25], "2020-10-31", "ME")
    assert result.calendar_returns().s.to_dict() == pytest.approx({2020: -0.45, 2021: 0.5})
    months = result.monthly_returns("s").stack().dropna().to_dict()
    expected = {(2020, "Nov"): 0.1, (2020, "Dec"): -0.5, (2021, "Jan"): 0.2, (2021, "Feb"): 0.25}
    assert months == pytest.approx(expected)


@pytest.mark.parametrize("freq", ["ME", "BME", "MS"])
@pytest.mark.parametrize("months", [49, 51, 55])
def test_trailing_returns_span_whole_months_and_are_yearly_beyond_a_year(freq, months):
    returns = np.random.default_rng(0).normal(0.01, 0.03, months)
    found = holding(returns, "2015-01-01", freq).trailing_returns().s
    for period, rows in {"1 month": 1, "3 months": 3, "1 year": 12, "3 years": 36}.items():
        growth = np.prod(1 + returns[-rows:])
        assert found[period] == pytest.approx(growth ** min(1, 12 / rows) - 1), period
    assert found["Year to date"] == pytest.approx(np.prod(1 + returns[-(months % 12 + 1) :]) - 1)
    assert "5 years" not in found


def test_drawdowns_have_their_dates_and_the_last_is_not_yet_recovered():
    result = holding([-0.1, 0.2, -0.2, -0.25, 0.5, 0.2, -0.15, 0.1], "2020-01-31", "ME")
    found, dates = result.drawdowns("s"), result.dates
    assert found.depth.tolist() == pytest.approx([0.4, 0.15, 0.1])
    assert found.peak.tolist() == dates[[2, 6, 0]].tolist()
    assert found.trough.tolist() == dates[[4, 7, 1]].tolist()
    assert found.recovery.tolist() == [dates[6], pd.NaT, dates[2]]
    assert found.days_falling[1] == found.days_recovering[1] == 61
    assert holding([0.01] * 5, "2020-01-31", "ME").drawdowns("s").empty


def test_only_crises_wholly_within_the_run_are_given():
    prices = rr.sample_prices()[["KO"]].loc[:"2022-06-30"]
    found = rr.compare(prices, {"s": rr.EqualWeight()}, start="2019-01-01").crises()
    assert found.index.get_level_values("crisis").tolist() == ["Covid crash"]
    assert found.s.iloc[0] == pytest.approx(prices.KO["2020-03-23"] / prices.KO["2020-02-19"] - 1)


def test_monthly_rows_cover_the_whole_of_a_crisis():
    found = holding([0.1, -0.1, -0.2, 0.3], "2019-12-31", "ME").crises().s
    assert found.tolist() == pytest.approx([0.9 * 0.8 - 1])


def test_rolling_figures_are_those_of_each_window():
    result = rr.compare(random_market(), {"s": rr.EqualWeight()}, benchmark="A0", threshold=0.05)
    found, window = result.rolling().xs("s", axis=1, level=1), result.rolling_window
    for end in (window, window + 77):
        ours, market = result.with_benchmark()[end - window : end].to_numpy().T
        excess = result.excess_returns.s[end - window : end]
        expected = {
            "growth_rate": np.prod(1 + ours) ** (result.per_year / window) - 1,
            "volatility": ours.std(ddof=1) * result.per_year**0.5,
            "omega": excess.clip(lower=0).sum() / -excess.clip(upper=0).sum(),
            "tracking_error": (ours - market).std(ddof=1) * result.per_year**0.5,
            "beta": np.polyfit(market, ours, 1)[0],
        }
        assert found.loc[excess.index[-1]].to_dict() == pytest.approx(expected)


def test_on_a_years_last_trading_day_one_year_is_the_year_to_date():
    dates = pd.bdate_range("2022-01-03", "2023-12-29")
    found = trailing_returns(pd.DataFrame({"s": 1.001 ** np.arange(len(dates))}, dates)).s
    assert found["1 year"] == found["Year to date"] == pytest.approx(1.001**260 - 1)
