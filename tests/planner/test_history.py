"""The model, and the cohorts of a long history."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ratiorl.errors import InputError
from ratiorl.planner.history import LongHistory
from ratiorl.planner.model import TYPICAL_RATES, Model, fits, mix_volatility, stand_in
from tests.planner.markets import RETIREE, adapting, long_history, quick, retiree, saver


def steady(years: int, real: float) -> pd.DataFrame:
    """Everything earns this over 5% inflation."""
    nominal = dict.fromkeys(["stocks", "bonds", "bills"], 1.05 * (1 + real) - 1)
    return pd.DataFrame({"year": range(1900, 1900 + years), "inflation": 0.05, **nominal})


def free(plan):
    return replace(plan, assumptions=replace(plan.assumptions, fee_bps=0, running_cost=0))


def test_with_a_steady_return_a_cohort_ends_at_the_annuitys_value():
    month = 1.03 ** (1 / 12)
    wanted = 10_000 * month**48 + 500 * (month**48 - 1) / (month - 1)
    found = free(saver()).cohorts(steady(5, 0.03))
    assert found.start.tolist() == [1900, 1901] and not found.ran_out.any()
    assert found.final_wealth.tolist() == pytest.approx([wanted] * 2, rel=1e-4)


def test_a_cohort_says_when_the_money_ran_out():
    found = free(retiree()).cohorts(steady(12, -0.05)).iloc[0]
    months = np.log(1 + 100_000 / 700 * (1 - 0.95 ** (1 / 12))) / -np.log(0.95 ** (1 / 12))
    assert found.ran_out and found.final_wealth == 0
    assert found.years_lasted == pytest.approx(months / 12, abs=0.03)


def test_variable_percentage_withdrawal_is_level_at_its_assumed_return():
    found = free(retiree()).cohorts(steady(12, 0.0376), "variable percentage").iloc[0]
    annuity = 100_000 / (1.0376 ** -np.arange(12)).sum() / 12
    assert (found.mean_spending, found.least_spending) == pytest.approx((annuity, annuity))
    assert found.final_wealth == pytest.approx(0, abs=1e-6) and not found.ran_out


def test_a_cohort_matches_books_kept_by_hand():
    plan, table = free(retiree()), long_history(seed=1)
    excess = (1 + table[["stocks", "bonds"]]).div(1 + table.bills, axis=0).to_numpy()
    stocks = stand_in(plan.assumptions.volatility)[0]
    wealth, recent = 100_000.0, 0.005
    for year, row in table.head(12).iterrows():
        level = np.searchsorted([-0.05, -0.01, 0.015, 0.035], recent)
        share, cash = plan.share(year, level, 0, wealth), (1 + row.bills) / (1 + row.inflation)
        growth = cash * (1 - share + share * excess[year] @ [stocks, 1 - stocks])
        wealth = (wealth - 5.5 * 700) * growth - 6.5 * 700
        recent += 0.35 * (np.log(cash) - recent)
    assert wealth > 1_000
    assert plan.cohorts(table).final_wealth[0] == pytest.approx(wealth, rel=0.005)


def test_no_cohort_spans_a_gap_or_two_countries_whatever_the_order_of_rows():
    table = long_history(20)
    table.loc[5, "bonds"] = np.nan
    found = retiree().cohorts(table.sample(frac=1, random_state=0).set_index(["country", "year"]))
    assert found.groupby("country").start.agg(list).to_dict() == {
        "NA": [1956, 1957, 1958],
        "SE": list(range(1950, 1959)),
    }


def test_the_level_of_rates_comes_from_earlier_rows_only():
    table = steady(12, 0.0)
    table.loc[6:, "inflation"] = 0.5
    levels = LongHistory.of(table).cohorts(np.arange(13.0), 0.1)[1].levels
    assert levels.ravel().tolist() == [2] * 7 + [0] * 5


def test_a_monthly_history_has_a_cohort_for_each_month():
    table = (1 + steady(150, 0.03).drop(columns="year")) ** (1 / 12) - 1
    table["date"] = pd.date_range("1900-01-31", periods=150, freq="ME").strftime("%Y-%m-%d")
    monthly, yearly = retiree().cohorts(table), retiree().cohorts(steady(12, 0.03))
    assert len(monthly) == 7 and monthly.start[1] == pd.Timestamp("1900-02-28")
    assert monthly.final_wealth[0] == pytest.approx(yearly.final_wealth[0])


def test_a_history_given_to_the_plan_is_a_case_with_the_alternatives():
    made = quick(**RETIREE, history=long_history())
    assert made.rule == retiree().rule
    for policy, figures in made.cases[0].policies.items():
        assert figures.ruin_chance == made.cohorts(long_history(), policy).ran_out.mean()


def test_spending_never_falls_below_the_least_while_the_money_lasts():
    found = adapting().cohorts(long_history())
    assert found.least_spending[~found.ran_out].min() >= 500 < found.certain_spending.median()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("long.csv", "must be a DataFrame"),
        (steady(20, 0).drop(columns="bills"), "no column bills"),
        (steady(11, 0), "longest run without a gap is 11 years, and 12 are needed"),
        (steady(20, 0).assign(year=1900), "two rows in one period at 1900"),
        (steady(20, 0).assign(stocks="high"), "cannot be read"),
        (steady(20, 0).assign(stocks=7.0), "looks like percentages"),
        (steady(20, 0).assign(bonds=[0.0] * 19 + [-1.0]), "-100% or less"),
        (steady(20, 0).assign(bonds=np.nan), "under two complete rows"),
    ],
)
def test_a_bad_history_is_explained(table, message):
    with pytest.raises(InputError, match=message):
        retiree().cohorts(table)


@pytest.mark.parametrize("volatility", [0.04, 0.15, 0.3])
def test_the_models_paths_have_the_portfolios_risk_and_no_more_premium_than_stocks(volatility):
    model = Model(fits().world, volatility)
    paths = model.paths(np.arange(11.0), 20_000, None, seed=0)
    assert np.log(paths.risky).std() == pytest.approx(volatility, rel=0.05)
    assert paths.risky.mean() - 1 == pytest.approx(model.premium, abs=0.003)
    assert 0 < model.premium < 0.075


def test_real_rates_are_random_and_persist_as_in_the_history_that_was_fitted():
    cash = np.log(Model(fits().world, 0.15).paths(np.arange(21.0), 20_000, None, seed=0).cash)
    assert (cash.mean(), cash.std()) == pytest.approx((0.002, 0.11), abs=0.01)
    assert cash.sum(axis=0).std() > 1.3 * np.sqrt(20) * cash.std()


def test_the_solvers_outcomes_have_the_moments_of_the_paths():
    model = Model(fits().world, 0.15)
    chance, _, cash, risky = model.outcomes(1, 1.0)
    paths = model.paths(np.arange(2.0), 200_000, TYPICAL_RATES[1], seed=0, luck=0)
    solved, drawn = np.log(cash * risky), np.log(paths.cash * paths.risky)
    assert (chance @ solved, chance @ solved**2) == pytest.approx(
        (drawn.mean(), (drawn**2).mean()), abs=2e-3
    )


def test_the_us_fit_grows_as_its_cohorts_did():
    """The figures are the means of the source's 20-year US cohorts, with 90% in stocks."""
    paths = Model(fits().us, mix_volatility(0.9)).paths(np.arange(21.0), 10_000, None, seed=1)
    assert np.log(paths.cash).mean() == pytest.approx(0.0180, abs=0.0006)
    assert np.log(paths.risky).mean() == pytest.approx(0.0435, abs=0.0008)
