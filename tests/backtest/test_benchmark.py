import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.markets import omega, random_market

PRICES = random_market(900)
EVEN = {"s": rr.EqualWeight()}
MIX = {"A0": 0.6, "A1": 0.4}


@pytest.mark.parametrize(
    "calendar", [{}, {"offset": 3}, {"rebalance": "quarterly", "start": "2001-02-14"}]
)
@pytest.mark.parametrize("mix", [MIX, "A0=60%, A1=0.4", pd.Series(MIX)])
def test_a_mix_follows_the_runs_calendar_and_no_limit_or_fee_touches_it(mix, calendar):
    bound = rr.compare(PRICES, EVEN, benchmark=mix, max_weight=0.2, warmup=260, **calendar)
    free = rr.compare(PRICES, {"s": rr.FixedMix(MIX)}, fee_bps=0, warmup=260, **calendar)
    np.testing.assert_allclose(bound.benchmark_returns, free.returns.s, atol=1e-14)


def test_a_series_outside_the_universe_gives_its_own_returns():
    result = rr.compare(PRICES.iloc[:, 1:], EVEN, benchmark=PRICES.A0, warmup=260)
    named = rr.compare(PRICES, EVEN, benchmark="A0", warmup=260)
    expected = (PRICES.A0 / PRICES.A0.shift() - 1)[result.returns.index]
    np.testing.assert_allclose([result.benchmark_returns, named.benchmark_returns], [expected] * 2)


def test_omega_can_be_taken_relative_to_the_benchmark():
    terms = {"benchmark": "A0", "threshold": "benchmark", "warmup": 260, "risk_free": 0.05}
    result = rr.compare(PRICES, {"s": rr.FixedMix({"A1": 0.5})}, **terms)
    active = result.returns.s - result.benchmark_returns
    assert result.summary().omega.s == pytest.approx(omega(active.to_numpy()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"benchmark": PRICES.A0["2002":]}, "does not cover 2001-01-01 to 2001-12-31"),
        ({"benchmark": PRICES.A0[:"2002-06-28"]}, "does not cover 2002-07-01 to 2003-06-16"),
        ({"benchmark": PRICES.A0[::21]}, "one frequency"),
        ({"benchmark": "SPY"}, "names SPY"),
        ({"benchmark": "A0=0.6,A1=0.6"}, "add up to 1.2"),
        ({"threshold": "benchmark"}, "needs a benchmark"),
        ({"mandate": rr.Mandate(max_tracking_error=0.02)}, "needs a benchmark"),
    ],
)
def test_an_unusable_benchmark_is_refused(options, message):
    with pytest.raises(rr.InputError, match=message):
        rr.compare(PRICES, EVEN, warmup=260, **options)


@pytest.mark.parametrize("benchmark", [MIX, PRICES.mean(axis=1)])
def test_the_tracking_error_limit_binds_every_strategy_on_its_estimate(benchmark):
    strategies = {"one": rr.FixedMix({"A5": 1}), "own": lambda prices: {"A3": 0.5, "A4": 0.5}}
    terms = {"benchmark": benchmark, "max_tracking_error": 0.04, "max_weight": 0.55}
    result = rr.compare(PRICES, strategies, start="2003-01-01", **terms)
    moves = PRICES / PRICES.shift() - 1
    mixed = isinstance(benchmark, dict)
    index = moves[list(MIX)] @ pd.Series(MIX) if mixed else benchmark / benchmark.shift() - 1
    for weights in result.weights.values():
        for date, target in weights.iterrows():
            decided = PRICES.index[PRICES.index < date][-1]
            year = (moves @ target - index)[decided - pd.Timedelta("364D") : decided]
            assert year.std(ddof=0) * 261**0.5 == pytest.approx(0.04, rel=4e-3)
            assert target.max() < 0.5501
    bound = result.limits_bound().query("limit == 'max_tracking_error'")
    assert bound.dates.tolist() == [len(weights)] * 2


def test_a_users_fit_sees_no_later_benchmark_price_or_rate():
    class Curious:
        def fit(self, prices, context):
            last = prices.index[-1].to_datetime64().astype("M8[D]").astype(int)
            assert context.benchmark.days[-1] == context.risk_free.days[-1] == last
            return self

        def weights(self, prices):
            return {"A0": 1}

    rate = rr.RiskFree.from_yields(pd.Series(0.02, PRICES.index))
    result = rr.compare(PRICES, {"s": Curious()}, benchmark=PRICES.A1, risk_free=rate, warmup=260)
    assert len(result.runs["s"].fits) == 3


def test_a_rate_that_covers_only_the_trading_dates_is_refused_before_any_walk():
    rate, stages = rr.RiskFree.from_yields(pd.Series(0.02, PRICES["2002":].index)), []
    terms = {"risk_free": rate, "start": "2002-02-01", "progress": lambda *x: stages.append(x)}
    for needy in (rr.MaxOmega(), rr.OmegaRL()):
        with pytest.raises(rr.InputError, match=r"needy cannot run.*does not cover 2000-01-03"):
            rr.compare(PRICES, EVEN | {"needy": needy}, **terms)
    assert not stages and not rr.compare(PRICES, EVEN, **terms).failures


def test_a_benchmarks_own_prices_are_checked_as_the_assets_are():
    split, filled = PRICES.A0.copy(), PRICES.A0.copy()
    split[:"2002-03-14"] *= 2
    with pytest.raises(rr.InputError, match=r"benchmark \(A0\) on 2002-03-15 .*--splits"):
        rr.compare(PRICES, EVEN, benchmark=split, warmup=260)
    mended = rr.compare(PRICES, EVEN, benchmark=split, warmup=260, splits="adjust")
    true = rr.compare(PRICES, EVEN, benchmark="A0", warmup=260)
    np.testing.assert_allclose(mended.benchmark_returns, true.benchmark_returns, atol=1e-14)
    filled["2002-07":] = np.nan
    with pytest.raises(rr.InputError, match="does not cover 2002-07"):
        rr.compare(PRICES, EVEN, benchmark=filled.ffill(), warmup=260)


def test_a_free_copy_of_the_benchmark_neither_gains_nor_loses():
    terms = {"benchmark": MIX, "threshold": "benchmark", "fee_bps": 0, "warmup": 260}
    assert not rr.compare(PRICES, {"s": rr.FixedMix(MIX)}, **terms).excess_returns.s.any()


def test_a_copy_of_the_benchmark_that_pays_fees_loses_to_it_beyond_luck():
    terms = {"benchmark": MIX, "threshold": "benchmark", "warmup": 260}
    verdict = rr.compare(PRICES, {"s": rr.FixedMix(MIX)}, **terms).verdict().iloc[0]
    assert verdict.omega_diff == pytest.approx(-1) and verdict.p_value < 0.01


def test_month_ends_filled_forward_are_no_daily_benchmark():
    with pytest.raises(rr.InputError, match="one frequency"):
        rr.compare(
            PRICES, EVEN, benchmark=PRICES.A0[::21].reindex(PRICES.index).ffill(), warmup=260
        )
