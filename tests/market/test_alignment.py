"""Tables beside the prices are matched by period, whichever of its days they are dated on."""

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.markets import random_market

DAILY = random_market(1300, 3)[:"2004-11"]
ONLY_A0, TERMS = {"s": rr.FixedMix({"A0": 1})}, {"start": "2001-01-01", "fee_bps": 0}
LABELS = {
    "ME": lambda x: x.resample("ME").last(),
    "BME": lambda x: x.resample("BME").last(),
    "MS": lambda x: x.resample("MS").last(),
    "BMS": lambda x: x.resample("MS").last().set_axis(x.resample("BMS").last().index),
    "FRI": lambda x: x.resample("W-FRI").last(),
    "MON": lambda x: x.resample("W-FRI").last().shift(-4, "D"),
    "QE": lambda x: x.resample("QE").last(),
    "QS": lambda x: x.resample("QS").last(),
    "D": lambda x: x,
}
PAIRS = ["MS ME", "ME MS", "BME ME", "ME BMS", "MON FRI", "FRI MON", "QS QE", "QE QS"]


@pytest.mark.parametrize("pair", [*PAIRS, "MS D", "ME D", "FRI D"])
def test_an_asset_tracks_itself_however_the_periods_are_dated(pair):
    prices, index = (LABELS[label](DAILY) for label in pair.split())
    summary = rr.compare(prices, ONLY_A0, benchmark=20 * index.A0, **TERMS).summary().loc["s"]
    assert (summary.beta, summary.tracking_error) == pytest.approx((1, 0), abs=1e-9)


@pytest.mark.parametrize("pair", PAIRS[::2])
def test_volumes_spreads_and_rates_cost_and_earn_the_same_on_other_days(pair):
    def run(label):
        side = LABELS[label](DAILY)
        market = rr.Market(prices, volumes=1e4 * side, spreads=1e-3 * side / side.max())
        rate = rr.RiskFree.from_returns(1e-3 * side.A1 / side.A1.max())
        mix = {"s": rr.FixedMix({"A0": 0.3, "A1": 0.3})}
        return rr.compare(market, mix, capital=1e3, risk_free=rate, **TERMS)

    prices = LABELS[pair.split()[0]](DAILY)
    same, other = map(run, pair.split())
    assert same.trades.impact.sum() > 0
    slack = 0.02 if "BME" in pair else 1e-9  # Interest runs by the day, over a last weekend too.
    pd.testing.assert_frame_equal(same.trades, other.trades, atol=slack)


def test_dates_that_hide_a_shift_of_one_period_are_refused():
    first_closes = DAILY.groupby(DAILY.index.to_period("M")).head(1)
    for prices, index in [(first_closes, LABELS["ME"](DAILY)), (LABELS["MON"](DAILY), DAILY)]:
        with pytest.raises(rr.InputError, match="date their periods differently"):
            rr.compare(prices, ONLY_A0, benchmark=index.mean(axis=1), **TERMS)
    assert rr.compare(first_closes, ONLY_A0, benchmark=DAILY.mean(axis=1), **TERMS).runs


def test_a_monthly_benchmark_that_lacks_a_month_is_refused():
    prices, index = LABELS["MS"](DAILY), LABELS["ME"](DAILY).A0
    for lacking in (index[:-1], index.drop("2002-05-31")):
        with pytest.raises(rr.InputError, match="does not cover"):
            rr.compare(prices, ONLY_A0, benchmark=lacking, **TERMS)


def test_a_benchmarks_missing_days_create_no_tracking_error():
    index = DAILY.A0[np.random.default_rng(0).random(len(DAILY)) > 0.05]
    index = index.drop(["2001-01-01", DAILY.index[-1]], errors="ignore")
    result = rr.compare(DAILY, ONLY_A0, benchmark=index, threshold="benchmark", **TERMS)
    assert not result.excess_returns.s.any()
    for table in (result.summary().loc["s"], result.rolling().xs("s", level=1, axis=1).iloc[-1]):
        assert (table.beta, table.tracking_error) == pytest.approx((1, 0), abs=1e-7)


def test_nor_do_they_add_to_the_forecast_of_it():
    index = DAILY.mean(axis=1)
    gappy = index[np.random.default_rng(0).random(len(DAILY)) > 0.05]
    whole, lacking = (rr.risk({"A0": 0.3, "A1": 0.3, "A2": 0.4}, DAILY, x) for x in (index, gappy))
    assert lacking.tracking_error == pytest.approx(whole.tracking_error, rel=0.1)
