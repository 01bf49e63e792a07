import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.markets import planted_market, random_market

PRICES = random_market(2600)
LEAKY = PRICES.pct_change(252).shift(-252).fillna(0)


class Rule:
    def __init__(self, pick, table=None):
        self.pick, self.table = pick, table

    def fit(self, prices, context=None):
        return self

    def weights(self, prices, held=None):
        return pd.Series({self.pick(prices, self.table): 1.0})


def next_month(table, prices):
    return (table.iloc[min(len(prices) + 21, len(table) - 1)] / table.iloc[len(prices)]).idxmax()


@pytest.mark.parametrize(
    ("strategy", "finding"),
    [
        (Rule(lambda past, _: past.pct_change(60).iloc[-1].idxmax()), "no use of the future"),
        (Rule(lambda past, own: own.iloc[len(past) - 1].idxmax(), PRICES), "no use of the future"),
        (Rule(lambda past, own: own.iloc[-1].idxmax(), PRICES), "changed earlier weights"),
        (Rule(lambda past, own: next_month(own, past), PRICES), "changed earlier weights"),
        (Rule(lambda past, own: own.loc[past.index[-1]].idxmax(), LEAKY), "cannot be checked"),
        (Rule(lambda past, own: f"A{own[-1].argmax()}", PRICES.to_numpy()), "cannot be checked"),
        (Rule(lambda past, _: next_month(PRICES, past)), "still timed the real returns"),
        (
            Rule(lambda past, _: np.random.default_rng().choice(past.columns)),
            "identical runs differ",
        ),
    ],
)
def test_the_look_ahead_check_catches_strategies_that_peek(strategy, finding):
    audit = rr.audit(PRICES, {"mine": strategy, "even": rr.EqualWeight()})
    assert finding in audit.look_ahead.finding["mine"]
    assert audit.passed == ("no use" in finding) and audit.look_ahead.passed["even"]


@pytest.fixture(scope="module")
def planted():
    prices = planted_market(strength=2)
    strategies = {"carvi": rr.OmegaRL(), "blend": rr.Blend()}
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


def test_a_strategy_remembers_nothing_from_the_audits_other_runs():
    class Smooth(Rule):
        def weights(self, prices, held=None):
            self.table = 0.9 * self.table + 0.1 * (prices.iloc[-1] == prices.iloc[-1].max())
            return self.table

    audit = rr.audit(PRICES, {"smooth": Smooth(None, 1 / 6)})
    assert audit.passed and audit.seeds.smooth["range"] == 0


def test_a_strategy_that_crashes_does_not_pass():
    audit = rr.audit(
        PRICES, {"broken": Rule(lambda past, _: past.missing), "even": rr.EqualWeight()}
    )
    assert not audit.passed and "test_audit.py, line" in audit.look_ahead.finding["broken"]
