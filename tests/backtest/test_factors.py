import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ratiorl as rr
from ratiorl.cli.main import main
from tests.markets import random_market

PRICES = random_market(500, 4, seed=3)
RETURNS = PRICES.pct_change().iloc[1:]
MONTHLY = PRICES.resample("ME").last().pct_change().iloc[1:-1]
FREE = {"warmup": 0, "lag": 0, "fee_bps": 0}
HELD = {"a": rr.FixedMix({"A0": 1}), "b": rr.FixedMix({"A1": 1})}


@pytest.fixture(scope="module")
def result():
    return rr.compare(PRICES, HELD, **FREE)


def test_the_regressions_are_those_of_statsmodels(result):
    # From statsmodels 0.15: OLS with HAC errors, 5 lags, use_correction and use_t.
    table, yearly = result.factors("a", RETURNS[["A2", "A3"]]), [result.per_year, 1, 1]
    expected = {
        "coefficient": [0.000391569854, 0.114251451851, 0.026249446142],
        "error": [0.000373888161, 0.020098004819, 0.034447088658],
        "lead_coefficient": [5.85329055e-05, -0.076154543786, -0.104874101536],
        "lead_error": [0.000800094152, 0.049748938752, 0.088470478467],
    }
    for column, values in expected.items():
        assert table[column][:3].to_numpy() / yearly == pytest.approx(values)
    assert table.p_value[["alpha", "A3"]].tolist() == pytest.approx([0.295474248, 0.446408221])
    assert table.coefficient.r_squared == pytest.approx(0.07773757505)


@pytest.mark.parametrize(
    "factors",
    [
        RETURNS.iloc[100:300],
        RETURNS.drop(RETURNS.index[100:160]),
        RETURNS.mask(np.random.default_rng(0).random(RETURNS.shape) < 0.02),
        PRICES.drop(PRICES.index[5::17]).pct_change(),
        PRICES.resample("W-FRI").last().pct_change().iloc[:-1],
        MONTHLY,
        MONTHLY.to_period("M"),
        MONTHLY.set_axis(MONTHLY.index - pd.offsets.MonthBegin()),
    ],
)
def test_an_asset_is_its_own_factor_however_the_factors_are_dated(result, factors):
    table = result.factors("a", factors[["A0", "A1"]])
    assert table.coefficient.tolist() == pytest.approx([0, 1, 0, 1], abs=1e-9)
    assert table.lead_coefficient.tolist() == pytest.approx([0, 1, -1, 1], abs=1e-9)


@pytest.mark.parametrize("dated", ["BME", "MS"])
@pytest.mark.parametrize("factors", [RETURNS, MONTHLY])
def test_a_monthly_run_is_matched_with_the_factors_by_month(dated, factors):
    result = rr.compare(PRICES.resample(dated).last().iloc[:-1], HELD, **FREE)
    table = result.factors("a", factors[["A0", "A1"]])
    assert table.coefficient.tolist() == pytest.approx([0, 1, 0, 1], abs=1e-9)


def test_cash_is_the_runs_rate_or_else_the_column_rf(result):
    factors = (RETURNS[["A0"]] - 1e-4).assign(RF=1e-4)
    assert result.factors("a", factors).coefficient.tolist() == pytest.approx([0, 1, 1], abs=1e-9)
    with_rate = rr.compare(PRICES, HELD, **FREE, risk_free=0.0).factors("a", factors)
    assert with_rate.coefficient.alpha == pytest.approx(1e-4 * result.per_year)


@pytest.mark.parametrize(
    ("factors", "words"),
    [
        (100 * RETURNS, "percent"),
        (PRICES, "prices or levels"),
        (RETURNS.shift(3000, freq="D"), "cover 0 whole periods"),
        (RETURNS.assign(twice=2 * RETURNS.A0), "sum of others"),
        (RETURNS.to_numpy(), "DataFrame"),
    ],
)
def test_factors_that_cannot_be_used_are_refused(result, factors, words):
    with pytest.raises(rr.InputError, match=words):
        result.factors("a", factors)


def test_the_command_takes_factors_in_percent_and_another_verdict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("prices.csv")
    (100 * RETURNS[["A0", "A1"]]).to_csv("french.csv", date_format="%Y%m%d")
    words = "backtest --prices prices.csv --strategies fixed-mix --mix A0=1 --benchmark A1 --out o"
    words += " --warmup 30 --fee-bps 0 --factors french.csv --verdict information_ratio"
    done = CliRunner().invoke(main, words.split())
    assert done.exit_code == 0, done.output
    assert "fixed-mix less benchmark" in done.output and "information ratio is" in done.output
    written = pd.read_csv("o/factors.csv", index_col="factor")
    assert written.lead_coefficient.tolist() == pytest.approx([0, 1, -1, 1], abs=1e-6)
    assert "information_ratio_diff" in pd.read_csv("o/verdict_information_ratio.csv")
    assert "Newey-West" in (tmp_path / "o/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("days_early", [4, 5])
def test_weekly_factors_dated_on_the_weeks_first_day_are_refused(result, days_early):
    weekly = PRICES.resample("W-FRI").last().pct_change().iloc[1:-1]
    with pytest.raises(rr.InputError, match="by its period's last day"):
        result.factors("a", weekly.shift(-days_early, freq="D")[["A0", "A1"]])


def test_missing_months_do_not_shrink_the_yearly_alpha(result):
    factors = MONTHLY[["A0"]].drop(MONTHLY.index[[5, 11]]) - 0.001
    assert result.factors("a", factors).coefficient.alpha == pytest.approx(0.012)


def test_days_that_the_benchmark_lacks_give_the_lead_no_loading():
    benchmark = PRICES.A0.drop(PRICES.index[5:-5:13])
    result = rr.compare(PRICES, HELD, **FREE, benchmark=benchmark)
    lead = result.factors("a", RETURNS[["A0", "A1"]]).lead_coefficient
    assert lead[:3].tolist() == pytest.approx([0, 0, 0], abs=1e-9)
