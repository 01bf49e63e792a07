import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.backtest.line_up import build_all
from ratiorl.strategies.catalogue import STRATEGIES
from tests.markets import as_prices, ragged_market, random_market


def every_strategy():
    names = [name for name in STRATEGIES if name != "carvi-deep" or find_spec("jax")]
    quick = {"steps": 1200}
    settings = {
        "carvi-linear": quick,
        "carvi-deep": quick,
        "fixed-mix": {"weights": {"A0": 0.6, "A2": 0.4}},
    }
    return build_all(names, settings) | {"user": Spy()}


class Spy:
    """Buys last week's best asset, and notes what it was shown."""

    def __init__(self):
        self.fits, self.calls = [], []

    def fit(self, prices, context=None):
        self.fits.append(prices.index[-1])
        return self

    def weights(self, prices, held=None):
        self.calls.append((prices, held))
        return pd.Series({prices.ffill().pct_change(5).iloc[-1].idxmax(): 1.0})


@pytest.mark.parametrize("market", [random_market, ragged_market])
@pytest.mark.parametrize("cut", [1205, 1304])
def test_rewriting_the_future_changes_nothing_before_it(market, cut):
    prices = market()
    rewritten = prices.copy()
    rewritten.iloc[cut + 1 :] = random_market(len(prices) - cut - 2, prices.shape[1], 9).to_numpy()
    rewritten.iloc[cut + 1 :, 0] = np.nan
    # A holder knows that it has been paid out, so what was delisted by then stays so.
    rewritten.loc[:, prices[cut - 10 :].isna().all()] = prices
    real, other = (
        rr.compare(table, every_strategy(), splits="real") for table in (prices, rewritten)
    )
    assert not real.failures and not other.failures
    date, next_date = prices.index[[cut, cut + 1]]
    pd.testing.assert_frame_equal(real.returns[:date], other.returns[:date], check_exact=True)
    assert not real.returns.equals(other.returns)
    for name, weights in real.weights.items():
        assert weights[:next_date].equals(other.weights[name][:next_date]), name


def test_a_strategy_sees_a_copy_of_the_past_and_the_holdings_of_that_day():
    prices, spy = random_market(), Spy()
    result = rr.compare(prices, {"spy": spy}, lag=2)
    trades = result.weights["spy"].index
    firsts = prices.groupby(prices.index.to_period("M")).head(1).index
    assert trades.tolist() == firsts[firsts >= "2004-01-03"].tolist()
    assert [len(seen) for seen, _ in spy.calls] == (prices.index.get_indexer(trades) - 1).tolist()
    assert spy.fits == pd.to_datetime(["2004-01-29", "2004-12-30"]).tolist()
    assert spy.calls[0][1].sum() == 0
    np.testing.assert_allclose(spy.calls[1][1], result.weights["spy"].iloc[0])
    values = spy.calls[0][0].to_numpy()
    while values.base is not None:
        values = values.base
    assert values.size == spy.calls[0][0].size


def test_the_same_seed_gives_the_same_numbers_on_any_number_of_threads():
    script = (
        "import ratiorl as rr, tests.markets as m;"
        "print(rr.compare(m.random_market(1200, 40)).returns.to_csv())"
    )

    def run(threads):
        names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
        env = os.environ | dict.fromkeys(names, str(threads))
        return subprocess.check_output([sys.executable, "-c", script], env=env)

    assert run(1) == run(4)


def test_a_mandate_binds_every_strategy():
    groups = {"pair": rr.Group(["A1", "A2"], 0.25, 0.35)}
    mandate = rr.Mandate({"A3": 0.1}, {"A0": 0.05}, groups, max_turnover=0.1)
    result = rr.compare(random_market(), every_strategy(), max_weight=0.3, mandate=mandate)
    assert not result.failures
    for name, weights in result.weights.items():
        assert weights.max().max() <= 0.3 + 1e-9 and weights.A0.max() <= 0.05 + 1e-9, name
        assert weights.A3.min() >= 0.1 - 1e-9, name
        assert (weights.A1 + weights.A2).between(0.25 - 1e-9, 0.35 + 1e-9).all(), name
        assert weights.sum(axis=1).max() <= 1 + 1e-9, name
    for name in ("max-omega", "max-sharpe", "equal-weight", "blend", "carvi"):
        np.testing.assert_allclose(result.weights[name].sum(axis=1), 1)


@pytest.mark.parametrize(
    ("terms", "moved"),
    [({"mandate": rr.Mandate(max_turnover=0.1)}, 0.1), ({"trade_share": 0.5}, 0.25)],
)
def test_trades_can_be_paced(terms, moved):
    prices = random_market(50, 2)
    weights = (
        rr.EqualWeight().fit(prices, rr.Context(**terms)).weights(prices, pd.Series({"A0": 1}))
    )
    np.testing.assert_allclose(weights, [1 - moved, moved])


def test_one_failure_is_named_with_its_date_and_the_rest_are_kept():
    class Fragile(Spy):
        def weights(self, prices, held=None):
            return pd.Series({"A0": 1.0 if len(prices) < 1100 else np.nan})

    with pytest.warns(UserWarning, match="fragile failed on 2004-03-31: .*A0 a weight of nan"):
        result = rr.compare(random_market(), {"fragile": Fragile(), "even": rr.EqualWeight()})
    assert list(result.returns) == ["even"] and list(result.failures) == ["fragile"]
    with pytest.raises(rr.StrategyError):
        rr.compare(random_market(), {"fragile": Fragile()})


def test_a_subclass_with_its_own_fit_is_not_bypassed():
    class Mine(rr.EqualWeight):
        def fit(self, prices, context=None):
            return rr.FixedMix({"A0": 1}).fit(prices, context)

    assert (rr.compare(random_market(), {"mine": Mine()}).weights["mine"].A0 == 1).all()


def test_a_cash_like_asset_needs_a_rate():
    prices = random_market().assign(BILLS=1.0001 ** np.arange(1401))
    with pytest.raises(rr.InputError, match="BILLS behaves like cash"):
        rr.compare(prices)
    assert not rr.compare(prices, risk_free=0.03).failures


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fee_bps": -1}, "fee_bps"),
        ({"lag": -1}, "lag"),
        ({"rebalance": "hourly"}, "rebalance must be one of"),
        ({"max_weight": 25}, "0.25"),
        ({"threshold": 5}, "0.03"),
        ({"warmup": 5000}, "too short a history"),
        ({"start": "2030-01-01"}, "cannot start on 2030-01-01"),
        ({"fees": 1}, "no option fees"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(rr.InputError, match=message):
        rr.compare(random_market(), **options)


def test_monthly_prices_run_every_default_strategy():
    returns = np.random.default_rng(0).normal(0.008, 0.04, (150, 5))
    result = rr.compare(as_prices(returns, freq="ME"))
    assert not result.failures and "Omega is of monthly returns" in result.conventions()


def test_a_skfolio_optimiser_runs_as_a_strategy_and_agrees_with_ours():
    optimization = pytest.importorskip("skfolio.optimization")
    peer = optimization.MeanRisk(objective_function=optimization.ObjectiveFunction.MAXIMIZE_RATIO)
    strategies = {"peer": rr.Skfolio(peer), "ours": rr.MaxSharpe()}
    weights = rr.compare(rr.sample_prices(), strategies, start="2022-01-01").weights
    np.testing.assert_allclose(weights["peer"], weights["ours"], atol=3e-3)


@pytest.mark.parametrize("lag", [2, 5])
def test_a_decision_starts_from_the_orders_still_on_their_way(lag):
    prices = random_market()
    strategies = {"restless": rr.MaxOmega(lookback=20), "still": rr.BuyAndHold()}
    terms = {"rebalance": "daily", "lag": lag, "mandate": rr.Mandate(max_turnover=0.05)}
    result = rr.compare(prices, strategies, start=prices.index[-40], **terms)
    moves = result.weights["restless"].diff().abs().sum(axis=1) / 2
    assert moves.max() == pytest.approx(0.05)
    assert result.runs["still"].placed.sum() == 1
