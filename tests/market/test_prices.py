import numpy as np
import pandas as pd
import pytest

from ratiorl import InputError, sample_prices
from ratiorl.market.dates import periods_per_year
from ratiorl.market.odd_moves import cash_like_assets, suspicious_moves
from ratiorl.market.prices import check_prices, prices_from_returns


@pytest.fixture
def prices():
    moves = np.random.default_rng(1).normal(0, 0.01, (120, 2))
    dates = pd.bdate_range("2024-01-01", periods=120, name="date").as_unit("us")
    return pd.DataFrame(
        50 * np.exp(moves.cumsum(0)), pd.DatetimeIndex(dates, freq=None), ["A", "B"]
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p,
        lambda p: p[::-1],
        lambda p: p.tz_localize("Asia/Tokyo"),
        lambda p: p.set_axis(p.index + pd.Timedelta(hours=16)),
        lambda p: p.set_axis(p.index.date),
        lambda p: p.set_axis(p.index.strftime("%Y-%m-%d")),
        lambda p: p.to_period("D"),
        lambda p: p.astype("Float64"),
        lambda p: p.astype(object),
    ],
)
def test_frames_are_brought_to_one_form_with_gaps_kept(prices, change):
    prices.iloc[5, 0] = np.nan
    pd.testing.assert_frame_equal(check_prices(change(prices)), prices, check_freq=False)


def test_the_callers_frame_is_not_shared(prices):
    checked = check_prices(prices)
    prices.iloc[0, 0] = -1
    assert checked.iloc[0, 0] > 0


@pytest.mark.parametrize("value", [0, -3, np.inf])
def test_an_impossible_price_is_named(prices, value):
    prices.loc["2024-01-03", "B"] = value
    with pytest.raises(InputError, match=r"B has a price of .* on 2024-01-03"):
        check_prices(prices)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.pct_change(), "look like returns"),
        (lambda p: 100 * p.pct_change(), "look like returns"),
        (lambda p: p / p.shift(), "look like returns"),
        (lambda p: p.iloc[[0, 1, 1]], "2024-01-02 appears more than once"),
        (lambda p: p.set_axis(pd.date_range("2024", periods=120, freq="h")), "Intraday"),
        (lambda p: p.reset_index(), "index must hold dates"),
        (lambda p: p.set_axis(p.index.strftime("%d/%m/%Y")), "index must hold dates"),
        (lambda p: p.set_axis([1, "1"], axis=1), "named 1"),
        (lambda p: p.assign(C="x"), "C has 'x' on 2024-01-01"),
        (lambda p: p.assign(Open=1.0, Close=1.0, Volume=1.0), "not one per asset"),
        (lambda p: p * np.nan, "no prices"),
        (lambda p: p[:0], "empty"),
        (lambda p: p.to_numpy(), "Expected a DataFrame"),
    ],
)
def test_what_is_not_prices_is_refused(prices, change, message):
    with pytest.raises(InputError, match=message):
        check_prices(change(prices))


def test_prices_near_one_are_not_taken_for_returns(prices):
    assert check_prices(prices / prices.mean()).shape == prices.shape


@pytest.mark.parametrize(("unit", "scale"), [("decimal", 1), ("percent", 100)])
def test_returns_compound_back_to_the_prices(prices, unit, scale):
    prices.iloc[:7, 1] = np.nan
    rebuilt = prices_from_returns(scale * prices.pct_change().iloc[1:], unit)
    pd.testing.assert_frame_equal(rebuilt, 100 * prices / prices.bfill().iloc[0], check_freq=False)


@pytest.mark.parametrize(
    ("change", "unit", "message"),
    [
        (lambda p: p, "percent", "look like prices"),
        (lambda p: p[:5], "decimal", "look like prices"),
        (lambda p: p / 100, "percent", "look like prices"),
        (lambda p: 100 * p.pct_change(), "decimal", "Use --returns percent"),
        (lambda p: p.pct_change(), "percent", "Use --returns decimal"),
    ],
)
def test_the_wrong_kind_of_returns_is_refused(prices, change, unit, message):
    with pytest.raises(InputError, match=message):
        prices_from_returns(change(prices), unit)


def test_splits_and_bad_prints_are_flagged_once_each(prices):
    assert suspicious_moves(prices).empty
    prices.iloc[30:, 0] /= 4
    prices.iloc[59, 1] = np.nan
    prices.iloc[60, 1] *= 100
    events = suspicious_moves(prices)
    assert events.iloc[:, :3].to_numpy().tolist() == [
        [prices.index[30], "A", "possible unadjusted split"],
        [prices.index[60], "B", "possible bad print"],
    ]
    assert "4-for-1" in events["detail"][0]


def test_thirty_years_of_real_stocks_raise_few_flags():
    prices = sample_prices()
    assert suspicious_moves(prices).empty
    prices.attrs = {}
    assert list(suspicious_moves(prices)["asset"]) == ["RRC", "AAPL"]


def test_bills_short_bonds_and_constants_are_cash_like_but_long_bonds_are_not(prices):
    noise = np.random.default_rng(0).normal(size=120)
    prices["BILLS"] = np.exp((0.0002 + 0.0002 * noise).cumsum())
    prices["SHORT"] = np.exp((0.0001 + 0.0009 * noise).cumsum())
    prices["BONDS"] = np.exp((0.0001 + 0.004 * noise).cumsum())
    assert cash_like_assets(prices.assign(FLAT=1.0)) == ["BILLS", "SHORT", "FLAT"]


@pytest.mark.parametrize(("frequency", "expected"), [("D", 365), ("W", 52), ("BME", 12), ("QE", 4)])
@pytest.mark.parametrize("rows", [9, 200])
def test_the_year_is_measured_from_the_dates(frequency, expected, rows):
    assert periods_per_year(pd.date_range("1970-02-01", periods=rows, freq=frequency)) == expected


def test_unusual_calendars_are_not_snapped():
    assert periods_per_year(pd.bdate_range("2000", "2020")) == pytest.approx(260.9, abs=0.1)
    assert periods_per_year(pd.date_range("2000", "2020", freq="2W")) == pytest.approx(365.25 / 14)


@pytest.mark.parametrize("rows", [2, 3, 5, 21, 63, 252])
def test_any_window_of_exchange_days_has_252_a_year(rows):
    dates = sample_prices().loc["2013":].index
    assert {periods_per_year(dates[i : i + rows]) for i in range(len(dates) - rows)} == {252}
