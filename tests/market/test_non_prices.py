import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.market.non_prices import check_assets, non_prices
from ratiorl.market.prices import check_prices

DATES = pd.bdate_range("2021-06-01", periods=300)


def noise(scale, seed=0):
    return np.random.default_rng(seed).normal(0, scale, len(DATES))


def walk(start, scale=0.01, seed=1):
    return start * np.exp(noise(scale, seed).cumsum())


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("X", (1e6 * np.exp(noise(0.4))).round()),
        ("X", 3 * np.exp(noise(0.4))),  # volumes in millions
        ("X", DATES.year),
        ("X", DATES.month),
        ("X", np.arange(1, 301)),
        ("X", np.arange(70_001, 70_301)),
        ("X", np.random.default_rng(0).integers(10_000, 99_999, 300)),
        ("PERMNO", 14593),
        ("DGS10", walk(3).round(2)),
        ("baa_aaa_quality", walk(1).round(2)),
        ("US 10Y", walk(3).round(2)),
        ("^TNX", walk(3).round(3)),
        ("dividendYield", walk(0.02)),
        ("VIX", walk(20, 0.05)),
    ],
)
def test_columns_that_are_not_prices_are_refused(name, values):
    with pytest.raises(rr.InputError, match=r"looks like .*, not prices"):
        check_assets(pd.DataFrame({"A": walk(50), name: values}, DATES, dtype=float))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Samsung", walk(70_000, 0.02).round(-2)),
        ("COIN", walk(5000, 0.15)),
        ("PENNY", np.random.default_rng(0).choice([0.01, 0.02], 300)),
        ("High Yield", walk(6, 0.003).round(2)),
        ("Low Vol", walk(2000).round()),
        ("YLD", walk(19).round(2)),
        ("YEAR", walk(50).round(2)),
        ("Treasury 10Y", walk(120)),
        ("Index", walk(4000).round()),
        ("Cash", 1.0),
    ],
)
def test_assets_with_odd_names_or_habits_are_kept(name, values):
    assert not non_prices(pd.DataFrame({"A": walk(50), name: values}, DATES, dtype=float))


def test_no_window_of_the_sample_is_suspected():
    prices = rr.sample_prices()
    for step in (1, 5, 21):
        for start in range(0, 7000, 500):
            assert not non_prices(prices[start::step][:60])


def test_later_prices_do_not_decide_whether_a_column_may_be_used():
    prices = pd.DataFrame({"A": walk(50), "B": walk(50, seed=2)}, DATES)
    prices.loc[DATES[130] :, "B"] *= np.exp(noise(0.5))[130:]
    assert not non_prices(prices)


@pytest.mark.parametrize("seed", range(3))
def test_pegged_prices_are_not_taken_for_returns(seed):
    pegs = pd.DataFrame({"USDT": 1 + noise(0.003, seed), "DAI": 1 + noise(0.005, seed + 9)}, DATES)
    pd.testing.assert_frame_equal(
        check_prices(pegs), pegs, check_names=False, check_freq=False, check_index_type=False
    )
    with pytest.raises(rr.InputError, match="returns with 1 added"):
        check_prices(pegs.assign(STOCK=1 + noise(0.01, seed)))
    assert len(rr.read_prices(pegs.assign(WILD=1 + noise(0.01, seed)), column="all")) == 300
