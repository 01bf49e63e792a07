import pickle

import numpy as np
import pandas as pd
import pytest

from ratiorl import InputError, RiskFree

DAYS = pd.bdate_range("2024-01-01", "2024-06-28")
MONTHS = pd.date_range("2024-01-31", periods=13, freq="ME")


def test_an_annual_rate_compounds_to_itself():
    earned = RiskFree.annual(0.03).returns(MONTHS)
    assert earned[0] == 0
    assert np.prod(1 + earned) == pytest.approx(1.03)


@pytest.mark.parametrize("rate", [3, np.nan, "3%"])
def test_a_rate_that_is_not_a_decimal_is_refused(rate):
    with pytest.raises(InputError, match=r"0\.03"):
        RiskFree.annual(rate)


def test_percent_yields_are_refused():
    with pytest.raises(InputError, match="2024-01-01 is 5"):
        RiskFree.from_yields(pd.Series(5.0, DAYS))


def test_a_yield_is_earned_only_after_its_date():
    yields = pd.Series(np.where(DAYS < "2024-01-05", 0.0, 0.05), DAYS)
    earned = RiskFree.from_yields(yields).returns(DAYS[:6])
    assert earned == pytest.approx([0, 0, 0, 0, 0, 1.05 ** (3 / 365.25) - 1])


def test_daily_returns_compound_over_longer_steps():
    cash = pickle.loads(pickle.dumps(RiskFree.from_returns(pd.Series(0.0002, DAYS))))
    assert cash.returns(DAYS[::5])[1:] == pytest.approx(1.0002**5 - 1)


def test_a_monthly_return_is_spread_over_its_days():
    cash = RiskFree.from_returns(pd.Series(0.004, MONTHS))
    earned = cash.returns(pd.date_range("2023-12-31", "2024-01-31"))
    assert earned[1:] == pytest.approx(1.004 ** (1 / 31) - 1)


@pytest.mark.parametrize("build", [RiskFree.from_yields, RiskFree.from_returns])
@pytest.mark.parametrize(
    ("kept", "named"),
    [
        (DAYS >= "2024-03-01", "2024-01-01 to 2024-02-2"),
        (DAYS < "2024-03-01", "2024-03-0. to 2024-06-28"),
        (DAYS.month != 3, "2024-03-0. to 2024-03-29"),
    ],
)
def test_uncovered_dates_are_refused_by_name(build, kept, named):
    cash = build(pd.Series(0.0002, DAYS[kept]))
    with pytest.raises(InputError, match=f"does not cover {named}"):
        cash.returns(DAYS)


def test_rates_are_equal_only_if_their_numbers_are():
    low, same, high = (RiskFree.from_yields(pd.Series(y, DAYS)) for y in (0.01, 0.01, 0.02))
    assert low == same != high
