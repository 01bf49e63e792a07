import pandas as pd
import pytest

from ratiorl import InputError, read_risk_free

DAYS = pd.to_datetime(["2024-01-04", "2024-01-05", "2024-01-08"])


@pytest.fixture
def earned(tmp_path):
    def cash_returns(header, cells, **options):
        rows = [f"{day:%Y%m%d},{cell}" for day, cell in zip(DAYS, cells, strict=True)]
        (tmp_path / "rates.csv").write_text("\n".join([header, *rows]))
        return read_risk_free(tmp_path / "rates.csv", **options).returns(DAYS)[1:]

    return cash_returns


def test_a_fred_yield_is_earned_over_holidays_and_weekends(earned):
    expected = [1.050625 ** (days / 365.25) - 1 for days in (1, 3)]  # 2.5% each half-year
    assert earned("DATE,DGS3MO", ["5.0", ".", "9.0"]) == pytest.approx(expected)


def test_a_bill_discount_is_what_the_bill_earns(earned):
    # At a discount of 3.6%, a 91-day bill costs 99.09 and pays 100.
    day = earned("observation_date,DTB3", [3.6] * 3)[0]
    assert (1 + day) ** 91 == pytest.approx(100 / 99.09, rel=1e-12)


def test_frenchs_rf_is_a_percent_return(earned):
    rows = ["0.5,0.010", "-0.3,0.020", "0.1,0.021"]
    assert earned("Factors\n\n,Mkt-RF,RF", rows) == pytest.approx([0.0002, 0.00021])


def test_a_plain_rf_column_is_a_decimal_return(earned):
    assert earned("date,rf", [0.0001, 0.0002, 0.0003]) == pytest.approx([0.0002, 0.0003])


@pytest.mark.parametrize("header", ["date,rf", "date,rate"])
def test_an_unclear_unit_is_asked_about(earned, header):
    with pytest.raises(InputError, match="--risk-free-unit"):
        earned(header, [0.02] * 3)
    assert earned(header, [0.02] * 3, unit="return-percent")[0] == pytest.approx(0.0002)
    assert earned(header, [0.02] * 3, unit="yield-decimal")[0] == pytest.approx(5.42e-5, rel=1e-3)


def test_a_funds_prices_are_not_taken_for_yields(earned):
    with pytest.raises(InputError, match="not clear what BIL measures"):
        earned("date,BIL", [91.4, 91.5, 91.6])


@pytest.mark.parametrize(("series", "year"), [("DFF", 360), ("SOFR", 360), ("IUDSOIA", 365)])
def test_an_overnight_rate_follows_its_day_count(earned, series, year):
    assert earned(f"DATE,{series}", [5.0] * 3)[0] == pytest.approx(0.05 / year, rel=1e-9)


def test_an_interbank_rate_is_simple_interest_for_three_months(earned):
    day = earned("DATE,IR3TIB01DEM156N", [3.6] * 3)[0]
    assert (1 + day) ** 91 == pytest.approx(1.0091)


def test_frenchs_weekly_rf_earns_twelve_months_of_interest_in_a_year(tmp_path):
    weeks = pd.date_range("2020-01-03", periods=210, freq="7D")
    rows = [f"{week:%Y%m%d},0.5,0.100" for week in weeks]
    (tmp_path / "weekly.csv").write_text("\n".join([",Mkt-RF,RF", *rows]))
    four_years = pd.to_datetime(["2020-01-03", "2024-01-03"])
    earned = read_risk_free(tmp_path / "weekly.csv").returns(four_years)[1]
    assert earned == pytest.approx(1.001 ** (4 * 48) - 1)


def test_options_meant_for_the_prices_yield_to_the_rates_own_spelling(earned):
    cells = [5.25, 5.5, 5.5]
    assert list(earned("DATE,DFF", cells, decimal="comma")) == list(earned("DATE,DFF", cells))
