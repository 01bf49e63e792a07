import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.markets import as_prices

FEAR = np.arange(1501) // 130 % 2 == 1
DRIFT = np.where(FEAR[:-1], -0.004, 0.004)[:, None] * [1, -1]
PRICES = as_prices(DRIFT + np.random.default_rng(0).normal(0, 0.01, (1500, 2)))
VIX = pd.Series(np.where(FEAR, 30.0, 12.0), PRICES.index)
MARKET = rr.Market(PRICES, signals={"vix": VIX})


def timing(signal):
    return rr.OmegaRL(regimes=rr.Regimes([signal]), menu=rr.SingleAssets(), bags=2)


def test_a_policy_on_a_markets_signal_saves_and_then_asks_for_it(tmp_path):
    rr.save(timing("vix").fit(MARKET), tmp_path / "policy.json")
    policy = rr.load(tmp_path / "policy.json")
    calm, afraid = (MARKET.until(PRICES.index[row]) for row in (1360, 1490))
    assert policy.weights(calm).tolist() == [1, 0] and policy.weights(afraid).tolist() == [0, 1]
    assert policy.explain(afraid).regime == "high vix"
    with pytest.raises(rr.InputError, match=r"vix is needed.*--signals"):
        policy.weights(PRICES)


def test_a_function_that_declares_signals_is_given_them():
    fitted = timing(lambda prices, signals: signals["vix"].asof(prices.index)).fit(MARKET)
    assert fitted.weights(MARKET).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("signals", "message"),
    [
        ({}, "vix is needed, and the market has none"),
        ({"vix": VIX[:"2005-03-01"]}, "vix is stale, with its last value dated 2005-03-01"),
        ({"vix": VIX["2005":]}, "vix has no value known on 2003-12-31"),
        ({"vix": PRICES}, "vix has a column for each asset"),
    ],
)
def test_a_signal_that_cannot_serve_is_named_before_the_run(signals, message):
    steps = []
    with pytest.raises(rr.InputError, match=message):
        rr.compare(
            rr.Market(PRICES, signals=signals),
            {"even": rr.EqualWeight(), "mine": timing("vix")},
            start="2004-01-01",
            progress=lambda *step: steps.append(step),
        )
    assert not steps


def test_training_starts_where_the_signal_does_and_names_a_later_gap():
    late = rr.Market(PRICES, signals={"vix": VIX["2002":]})
    assert timing("vix").fit(late).weights(late).tolist() == [0, 1]
    broken = rr.Market(PRICES, signals={"vix": VIX.drop(VIX["2002-03":"2002-06"].index)})
    with pytest.raises(rr.InputError, match="vix is stale, with its last value dated 2002-02-28"):
        timing("vix").fit(broken)


def test_a_series_is_refused_with_the_way_to_give_it():
    with pytest.raises(rr.InputError, match=r"rr\.Market\(prices, signals="):
        rr.Regimes([VIX])
