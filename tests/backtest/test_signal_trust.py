"""What is said of a user's signals: whose claim their dates are, and what they cover."""

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.backtest import wording
from tests.accounts import recent
from tests.markets import random_market

PRICES = recent(random_market(1000, 20))
FUTURE = PRICES.shift(-22) / PRICES
HONEST = PRICES / PRICES.shift(60)
MARKET = rr.Market(PRICES, signals={"leak": FUTURE, "past": HONEST}, delay=0)
STRATEGIES = {
    "leaky": rr.MeanRisk(scores="leak"),
    "honest": rr.MeanRisk(scores="past"),
    "neutral": rr.Neutral(),
}


@pytest.fixture(scope="module")
def result():
    return rr.compare(MARKET, STRATEGIES, warmup=300)


def test_only_a_strategy_that_reads_no_signal_is_vouched_for(result):
    assert "used earlier prices alone" in wording.timing(result, "neutral")
    said = wording.timing(result, "honest")
    assert "dates of past are the supplier's claim" in said and "alone" not in said


def test_a_backtest_calls_a_leak_too_good_to_be_true(result, tmp_path):
    assert list(wording.suspect_signals(result)) == ["leak"]
    assert "leak (IC +0.9" in result.notes()[0] and "too good to be true" in result.notes()[0]
    page = rr.write_report(result, tmp_path / "run").read_text()
    assert "leaky reads a signal that is too good to be true, so it cannot be judged" in page
    assert "honest reads a signal" not in page


@pytest.mark.parametrize("leak", [FUTURE, -FUTURE, FUTURE.mean(axis=1)])
def test_the_signal_report_does_not_endorse_a_leak(leak):
    market = rr.Market(PRICES, signals={"leak": leak}, delay=0)
    (said,) = rr.signal_report(market, built_in=False).verdict_sentences()
    assert "too good to be true" in said and "beyond luck" not in said


@pytest.mark.parametrize("rows", [70, 130, 260, 1000])
def test_a_real_ic_is_not_too_good_however_few_the_periods(rows):
    standard = (FUTURE.rank(axis=1) - 10.5) / 5.77
    noise = np.random.default_rng(rows).normal(size=(40, *FUTURE.shape))
    signals = {f"s{k}": 0.1 * standard + each for k, each in enumerate(noise)}
    report = rr.signal_report(rr.Market(PRICES[:rows], signals, delay=0), built_in=False)
    assert "too good" not in repr(report)


def test_a_learner_reads_the_signals_that_it_does_not_leave_out():
    pair = {"with": rr.Regression(), "without": rr.Regression(leave_out=["leak"])}
    result = rr.compare(MARKET, pair, warmup=500)
    assert wording.suspect_signals(result, "with")
    assert not wording.suspect_signals(result, "without")


def test_the_audit_fails_a_leak_and_judges_nothing_against_it():
    pair = {name: STRATEGIES[name] for name in ("leaky", "honest")}
    audit = rr.audit(MARKET, pair, warmup=700)
    assert audit.look_ahead.passed.tolist() == [False, True]
    leaky, honest = audit.look_ahead.finding
    assert "too good to be true" in leaky
    assert "nothing checks" in honest and "no use of the future" not in honest
    assert audit.result.reference("honest") is None
    assert "leaky" not in " ".join(audit.findings("honest"))
    first, second = audit.in_words().splitlines()
    assert first.startswith("The audit of leaky. It did not pass")
    assert second.startswith("The audit of honest.")


def order_notes(scores, **tables):
    market = rr.Market(PRICES, signals={"score": scores}, **{"delay": 0} | tables)
    return " ".join(rr.orders(rr.MeanRisk(scores="score").fit(market), market, cash=1e6).notes)


def test_a_signal_that_covers_few_assets_is_counted_everywhere():
    few = HONEST.iloc[:, :6].assign(ZZ=1.0)
    market, said = rr.Market(PRICES, {"score": few}), "a value for 6 of the 20 investable assets"
    assert said in repr(rr.compare(market, {"x": rr.MeanRisk(scores="score")}, warmup=900))
    assert said in repr(rr.signal_report(market, built_in=False))
    assert said in order_notes(few) and "investable" not in order_notes(HONEST)


def test_orders_count_the_spreads_and_members_that_are_there():
    members = pd.DataFrame(True, PRICES.index[:1], [*PRICES.columns[:10], "ZZ"])
    notes = order_notes(HONEST, spreads={"A0": 0.001, "A1": 0.002}, members=members)
    assert "The spreads have a value for 2 of the 10 investable" in notes
    assert "include 10 of the 11 members" in notes


def test_orders_give_the_dates_of_the_scores_that_they_use():
    monthly = HONEST[::-21][::-1].copy()
    before, today = (f"{date:%Y-%m-%d}" for date in monthly.index[-2:])
    age = (monthly.index[-1] - monthly.index[-2]).days
    assert f"use score as of {today}." in order_notes(monthly)
    assert f"as of {before}, {age} days before the prices." in order_notes(monthly[:-1])
    assert f"Those of {today} wait for the signal's delay" in order_notes(monthly, delay="5d")
    assert "give the earlier rows too" in order_notes(monthly[-1:])
    assert "earlier rows" not in order_notes(HONEST)
    monthly.iloc[-1, 3:] = np.nan
    assert f"{today}, but 17 of the 20 values are older, back to {before}" in order_notes(monthly)


@pytest.mark.parametrize(
    ("leak", "where"),
    [
        (PRICES.shift(-65) / PRICES.shift(-43), "3 periods ahead"),
        (pd.concat([-HONEST[:-290], FUTURE[-290:]]), "IC +0.9"),
    ],
)
def test_a_leak_of_a_later_period_or_in_part_of_the_run_is_found(leak, where):
    market = rr.Market(PRICES, signals={"leak": leak}, delay=0)
    said = rr.signal_report(market, built_in=False).verdict_sentences()[0]
    assert "too good to be true" in said and where in said


def test_the_verdict_on_a_leak_opens_with_a_warning(result):
    assert result.verdict_sentences()[0].startswith("Do not trust what follows of leaky:")


def test_a_row_of_equal_scores_stops_the_orders_and_hides_no_tracking_error():
    scores = HONEST.copy()
    scores.iloc[-1] = 0
    market, held = rr.Market(PRICES, {"score": scores}, delay=0), {"A0": 50, "A1": 80}
    fitted = rr.MeanRisk(scores="score").fit(market, rr.Context(benchmark="A2"))
    with pytest.raises(rr.InputError, match="gives every asset the same value"):
        rr.orders(fitted, market, held)
    found = rr.orders(fitted, market, held, confirm_prices=True)
    assert "gives every asset the same value" in " ".join(found.notes)
    alone = rr.risk(held, PRICES, "A2", cash=0)
    assert found.risk.before["tracking_error"] == pytest.approx(alone.tracking_error)


def test_one_stop_gives_every_doubt_that_confirming_would_waive():
    prices = PRICES.shift(-70, freq="D")
    market = rr.Market(prices, {"score": prices * 0}, delay=0)
    fitted = rr.MeanRisk(scores="score").fit(market)
    with pytest.raises(rr.InputError, match=r"The prices end on.*every asset the same value"):
        rr.orders(fitted, market, cash=1e5)


def sector_run(sectors, index=1.0):
    prices = PRICES.rename(columns={"A0": "BRK-B"})
    market = rr.Market(prices, {"score": HONEST.set_axis(prices.columns, axis=1)}, delay=0)
    mandate = rr.Mandate(sectors=SECTORS | sectors, max_active_sector=0.01)
    terms = {"benchmark": rr.Weights(prices.iloc[::21] * 0 + index / 20), "mandate": mandate}
    return rr.compare(market, {"fund": rr.MeanRisk(scores="score", ic=0.1)}, warmup=700, **terms)


SECTORS = {f"A{i}": "xy"[i % 2] for i in range(1, 20)}


def test_sectors_are_matched_with_the_assets_as_other_tables_are():
    right, spelt = sector_run({"BRK-B": "x"}), sector_run({"BRK.B": "x"})
    assert spelt.returns.equals(right.returns) and "leave out" not in " ".join(spelt.notes())
    assert "The sectors leave out BRK-B" in " ".join(sector_run({}).notes())
    with pytest.raises(rr.InputError, match=r"In the sectors: .* BRK-B\.N for BRK-B"):
        sector_run({"BRK-B.N": "x"})


def test_an_index_may_be_in_percent():
    assert np.allclose(sector_run({}, 100).returns, sector_run({}).returns)
