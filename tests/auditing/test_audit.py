import inspect

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.markets import as_prices, planted_market, random_market

PRICES = random_market(1400)


@pytest.fixture(scope="module")
def planted():
    prices = planted_market(3000, strength=2)
    strategies = {"carvi": rr.OmegaRL(menu=rr.Sleeves(), bags=2), "blend": rr.Blend()}
    return rr.audit(prices, strategies), lambda **terms: rr.compare(prices, strategies, **terms)


def test_the_audits_figures_are_those_of_separate_backtests(planted):
    audit, run = planted
    assert audit.passed
    assert audit.seeds.carvi[3] == pytest.approx(run(seed=3).summary().omega.carvi, rel=1e-12)
    shifted = run(offset=5, start=audit.result.dates[0]).summary().omega
    assert audit.rebalance_days.loc["omega", 5].tolist() == shifted.tolist()
    np.testing.assert_allclose(audit.lags.loc[1], audit.result.summary().omega)
    assert audit.lags.carvi[11] < audit.lags.carvi[1]


def test_at_the_break_even_fee_the_edge_is_gone():
    strategies = {"even": rr.EqualWeight()}
    fee = rr.audit(PRICES, strategies, rebalance="daily").break_even_fees.fee_bps.item()
    at_that_fee = rr.compare(PRICES, strategies, rebalance="daily", fee_bps=fee)
    assert at_that_fee.summary().omega.even == pytest.approx(1, abs=1e-4)


def test_shuffled_regimes_lose_a_planted_signal(planted):
    found = planted[0].learning.loc["carvi"]
    assert found.realised > found.shuffled + 0.02
    assert -1e-9 <= found.gap_to_optimum < 0.002


def test_a_menu_learners_control_is_its_best_fixed_action():
    mixes = {"first": {"A0": 1}, "second": {"A1": 1}}
    strategies = {name: rr.FixedMix(mix) for name, mix in mixes.items()}
    learner = rr.OmegaRL(menu=rr.Allocations(mixes), bags=1)
    audit = rr.audit(PRICES, {"learner": learner, **strategies})
    fixed, found = audit.result.summary().omega[list(mixes)], audit.learning.loc["learner"]
    assert found.control == f"always {fixed.idxmax()}"
    assert found.control_omega == pytest.approx(fixed.max())


def test_at_its_capacity_a_strategy_that_trades_more_has_lost_its_lead():
    prices = planted_market(1500, strength=3)[["A0", "A4"]]
    market = rr.Market(prices, volumes=1e8 / prices)

    def trend(prices):
        return {"A0" if prices.A0.iloc[-1] > prices.A0.iloc[-40] else "A4": 1}

    strategies, terms = {"trend": trend, "safe": rr.FixedMix({"A4": 1})}, {"warmup": 60}
    capital = rr.audit(market, strategies, **terms).capacity.capital["trend", "safe"]
    omega = rr.compare(market, strategies, capital=capital, **terms).summary().omega
    assert 1e4 < capital < 1e11 and omega.trend == pytest.approx(omega.safe, abs=1e-4)
    assert rr.audit(prices, {"even": rr.EqualWeight()}).capacity.empty


def test_a_strategy_remembers_nothing_from_the_audits_other_runs():
    class Smooth:
        table = 1 / 6

        def weights(self, prices, held=None):
            self.table = 0.9 * self.table + 0.1 * (prices.iloc[-1] == prices.iloc[-1].max())
            return self.table

    audit = rr.audit(PRICES, {"smooth": Smooth()})
    assert audit.passed and audit.seeds.smooth["range"] == 0


def test_a_strategy_that_crashes_or_peeks_does_not_pass_and_the_others_do():
    strategies = {
        "broken": lambda past: past.missing,
        "peeks": lambda past: {PRICES.iloc[-1].idxmax(): 1},
        "even": rr.EqualWeight(),
    }
    audit = rr.audit(PRICES, strategies)
    assert audit.look_ahead.passed.to_dict() == {"broken": False, "peeks": False, "even": True}
    assert "test_audit.py, line" in audit.look_ahead.finding["broken"]
    assert not audit.passed and len(audit.failures()) == 2


def test_it_takes_every_option_of_compare_flows_and_a_benchmark_included():
    assert list(inspect.signature(rr.audit).parameters) == list(
        inspect.signature(rr.compare).parameters
    )
    flows = pd.Series([500.0], [PRICES.index[1200]])
    terms = {"capital": 1000, "flows": flows, "benchmark": "A0", "threshold": "benchmark"}
    audit = rr.audit(PRICES, {"mine": lambda past: {"A1": 1}}, **terms)
    assert audit.passed and list(audit.seeds) == ["mine"]


def test_a_strategy_that_runs_only_on_its_own_dates_is_reported_and_not_raised():
    winners = dict.fromkeys(PRICES.groupby(PRICES.index.to_period("M")).tail(1).index, "A0")
    audit = rr.audit(
        PRICES, {"mine": lambda past: {winners[past.index[-1]]: 1}}, start="2004-01-01"
    )
    assert not audit.passed and np.isnan(audit.rebalance_days.mine["omega", 5])


def test_the_default_learners_control_is_neutral():
    audit = rr.audit(PRICES, rr.OmegaRL())
    omega, found = audit.result.summary().omega, audit.learning.loc["strategy"]
    assert list(omega.index) == ["strategy", "neutral", "regression", "max-omega"]
    assert audit.passed
    assert (found.realised, found.control_omega) == pytest.approx((omega.strategy, omega.neutral))
    assert abs(found.gap_to_optimum) < 0.05 and found.shuffled != found.realised


def test_a_ruined_strategy_has_no_omega_and_no_lead():
    returns = np.random.default_rng(0).normal([0.004, 0], 0.01, (300, 2))
    returns[250:253, 1] = 0.6
    strategies = {"short": lambda past: {"A0": 1, "A1": -1}, "long": rr.FixedMix({"A0": 1})}
    terms = {"min_weight": -1, "max_leverage": 2, "warmup": 5, "splits": "real", "capital": 1e4}
    prices = as_prices(returns)
    audit = rr.audit(rr.Market(prices, volumes=1e9 / prices), strategies, **terms)
    assert list(audit.result.ruined) == ["short"] and audit.findings("short") == []
    for table in (audit.seeds, audit.rebalance_days.loc["omega"], audit.sub_periods, audit.lags):
        assert table.short.isna().all()
    for table in (audit.break_even_fees, audit.capacity):
        assert table.loc["short"].isna().all(axis=None) and (table.loc["long"] > 0).all(axis=None)
    assert "lead over an Omega of 1 is" in audit.findings("long")[0]


def test_the_cover_says_what_erases_the_lead_and_the_tables_are_in_words(tmp_path):
    # The score foretells the three days after a trade and no more, so a delay of five misses all.
    returns = np.random.default_rng(0).normal(0, 0.002, (400, 2))
    dates = as_prices(returns).index
    firsts = np.flatnonzero(dates.month[1:] != dates.month[:-1]) + 1
    winners = np.random.default_rng(1).integers(2, size=len(firsts))
    for row, winner in zip(firsts, winners, strict=True):
        spread = 2 * np.eye(2)[winner] - 1
        returns[row : row + 3] += 0.04 * spread
        returns[row + 5 : row + 8] -= 0.005 * spread
    score = pd.Series(winners, dates[firsts - 4], dtype=float).reindex(dates).ffill()
    strategies = {
        "quick": lambda past, signals: np.eye(2)[int(signals["winner"].iloc[-1])],
        "even": rr.EqualWeight(),
    }
    audit = rr.audit(rr.Market(as_prices(returns), {"winner": score}), strategies, warmup=30)
    lead = audit.lags.quick - audit.lags.even
    assert lead[3] > 0 > lead[6] and "A delay of 5 trading days erases it." in audit.findings()
    page = rr.write_report(audit, tmp_path).read_text(encoding="utf-8")
    assert " ".join(audit.findings()) in page[: page.index("</section>")]


def test_the_tables_show_no_raw_names(planted):
    for _, how, table in planted[0].sections():
        assert "_" not in how + table.to_string() and "inf" not in table.to_numpy()


def test_the_fee_that_ends_a_lead_over_the_benchmark_is_that_of_a_backtest():
    worst = (PRICES.pct_change().clip(lower=0).sum() / PRICES.pct_change().abs().sum()).idxmin()
    strategies, terms = (
        {"even": rr.EqualWeight()},
        {"benchmark": worst, "warmup": 0, "lag": 0, "rebalance": "daily"},
    )
    fee = rr.audit(PRICES, strategies, **terms).break_even_fees.fee_bps["even", "benchmark"]
    omega = rr.compare(PRICES, strategies, fee_bps=fee, **terms).summary().omega
    assert fee > 0 and omega.even == pytest.approx(omega.benchmark, abs=1e-4)
