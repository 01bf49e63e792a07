"""A benchmark given as dated index weights."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ratiorl as rr
from ratiorl.cli.main import main
from ratiorl.market.history import History
from tests.markets import random_market

PRICES = random_market(rows=500, assets=4)
SHARES = np.array([1.0, 2.0, 3.0, 4.0])
CAPS = PRICES * SHARES
TRUE_WEIGHTS = CAPS.div(CAPS.sum(axis=1), axis=0)
MONTH_ENDS = TRUE_WEIGHTS.resample("ME").last()[:-1]  # Some fall on weekends.
START = "2000-06-01"
EQUAL = {"equal": rr.EqualWeight()}


def index_of(table):
    return rr.Context(benchmark=rr.Weights(table)).benchmark


def test_month_end_weights_rebuild_the_cap_weighted_index():
    result = rr.compare(PRICES, EQUAL, benchmark=rr.Weights(MONTH_ENDS), start=START)
    expected = CAPS.sum(axis=1).pct_change().loc[result.benchmark_returns.index]
    np.testing.assert_allclose(result.benchmark_returns, expected, atol=1e-14)


def test_the_weights_drift_between_rows():
    history, index = History.of(PRICES), index_of(MONTH_ENDS)
    assert not index.weights_on(history.until(5)).any()
    for row in range(25, 500, 7):
        np.testing.assert_allclose(index.weights_on(history.until(row)), TRUE_WEIGHTS.iloc[row])


def test_a_row_is_not_seen_before_its_date():
    table = MONTH_ENDS.copy()
    table.loc["2000-04-30"] = [1, 0, 0, 0]  # a Sunday
    history, index = History.of(PRICES), index_of(table)
    friday = PRICES.index.get_loc("2000-04-28")
    np.testing.assert_allclose(index.weights_on(history.until(friday)), TRUE_WEIGHTS.iloc[friday])
    assert index.weights_on(history.until(friday + 1)).tolist() == [1, 0, 0, 0]
    assert index.until(int(history.days[friday])) == index_of(table.loc[:"2000-04-28"])


def test_weights_dated_inside_a_week_earn_nothing_from_its_start():
    weekly = PRICES.resample("W-FRI").last()
    table = pd.DataFrame(np.eye(4)[:2], pd.to_datetime(["2000-01-07", "2000-03-08"]), list(PRICES))
    returns = index_of(table).returns(History.of(weekly), "monthly", 0)
    row, moves = weekly.index.get_loc("2000-03-10"), weekly.pct_change().to_numpy()
    assert returns[row : row + 2] == pytest.approx([moves[row, 0], moves[row + 1, 1]])


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        (MONTH_ENDS * 80, "add up to 80 on 2000-01-31"),
        (MONTH_ENDS + np.array([-1, 1, 0, 0]), "negative on 2000-01-31"),
        (MONTH_ENDS.set_axis([*PRICES.columns[:3], "ZZZ"], axis=1), "ZZZ, not among the assets"),
        (MONTH_ENDS.loc["2000-08":], "does not cover 2000-06-01 to 2000-08-30"),
    ],
)
def test_bad_weights_are_refused(table, complaint):
    with pytest.raises(rr.InputError, match=complaint):
        rr.compare(PRICES, EQUAL, benchmark=rr.Weights(table), start=START)


def test_a_policy_keeps_the_table_and_orders_take_a_newer_one(tmp_path):
    context = rr.Context(benchmark=rr.Weights(MONTH_ENDS), max_tracking_error=0.001)
    rr.save(rr.EqualWeight().fit(PRICES, context), tmp_path / "policy.json")
    policy = rr.load(tmp_path / "policy.json")
    assert policy.context == context
    terms = {"cash": 1e6, "confirm_prices": True}
    target = rr.orders(policy, PRICES, **terms).weights.target
    np.testing.assert_allclose(target, TRUE_WEIGHTS.iloc[-1], atol=0.01)
    newer = pd.DataFrame([[0.7, 0.1, 0.1, 0.1]], PRICES.index[-1:], PRICES.columns)
    target = rr.orders(policy, PRICES, benchmark=rr.Weights(newer), **terms).weights.target
    np.testing.assert_allclose(target, newer.iloc[0], atol=0.01)


def test_an_index_fund_passes_the_audit():
    terms = {"benchmark": rr.Weights(MONTH_ENDS), "max_tracking_error": 0.01, "start": "2001-06-01"}
    assert rr.audit(PRICES, {"own": lambda prices: [0.25] * 4}, **terms).passed


def test_the_command_takes_a_file_of_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("prices.csv")
    MONTH_ENDS.to_csv("index.csv")
    data = "--prices prices.csv --benchmark-weights index.csv"
    for line in (
        f"backtest {data} --strategies equal-weight --start {START} --out run",
        "backtest --config run/run.json --out again",
        f"fit {data} --strategy equal-weight --max-tracking-error 1% --out policy.json",
        f"orders policy.json {data} --cash 10000 --confirm-prices",
    ):
        done = CliRunner().invoke(main, line.split())
        assert done.exit_code == 0, done.output
    assert rr.load("policy.json").context.benchmark.members == tuple(PRICES.columns)


def test_results_and_orders_say_when_the_table_ends_early():
    old, words = rr.Weights(MONTH_ENDS[:"2000-12"]), "weights end on 2000-12-31"
    result = rr.compare(PRICES, EQUAL, benchmark=old, start=START)
    orders = rr.orders(result.fitted["equal"], PRICES, cash=1e6, confirm_prices=True)
    assert words in str(result.conventions()) and words in " ".join(orders.notes)


@pytest.mark.parametrize(("lag", "after"), [(0, 0.05), (1, 0.55 - 1 / 3)])
def test_the_mandate_shows_how_far_the_lag_left_the_holdings_from_the_index(lag, after):
    dates = pd.bdate_range("2020-01-01", "2020-04-15")
    prices = pd.DataFrame({"A": 100.0, "B": 100.0}, dates)
    prices.loc["2020-04-01":, "A"] = 50.0  # on a trade date, which takes it to a third of the index
    terms = {"benchmark": rr.Weights(prices[:1] / 200), "max_active": 0.05, "splits": "real"}
    result = rr.compare(
        prices, {"x": lambda past: {"A": 1.0}}, start="2020-03-02", lag=lag, fee_bps=0, **terms
    )
    limit = result.mandate().loc["x", "max_active"]
    assert [limit.realised, limit.after_trading] == pytest.approx([0.05, after], abs=1e-5)
