import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.learners.asset.model import Calendar, Experience
from ratiorl.learners.asset.signals import Panel
from ratiorl.market.history import History
from ratiorl.stats.ratios import RATIOS
from tests.markets import as_prices, random_market


def scores(market):
    history, context = History.of(market), rr.Context()
    signals, last = Calendar.of(history, context).signals(history), np.array([history.length - 1])
    found = signals.scores(history, Panel.of(history, context), last)[0]
    return pd.DataFrame(found.T, history.assets, signals.names)


def standardised(values):
    return ((values - values.mean()) / values.std(ddof=0)).to_numpy()


def test_volatility_and_nearness_to_the_high_match_pandas():
    prices = random_market(600)
    year = prices.index > prices.index[-1] - pd.Timedelta(days=365)
    volatility, found = (prices.pct_change()[year] ** 2).mean() ** 0.5, scores(prices)
    below = np.log(prices.iloc[-1] / prices[year].max()) / volatility
    assert found.volatility.to_numpy() == pytest.approx(standardised(np.log(volatility)), abs=1e-5)
    assert found["nearness to high"].to_numpy() == pytest.approx(standardised(below), abs=1e-5)


def test_each_horizon_sees_its_own_days():
    returns = np.random.default_rng(0).normal(0, 0.01, (1500, 20))
    returns[-4:, 0] += 0.025
    returns[-19:-6, 1] += 0.02
    returns[-220:-40, 2] += 0.004
    returns[-1200:-300, 3] += 0.002
    for years in range(1, 6):
        returns[3 - 261 * years : 21 - 261 * years, 4] += 0.008
    best = scores(as_prices(returns)).idxmax()
    assert best[["last week", "last month", "momentum", "long run", "season"]].tolist() == [
        f"A{k}" for k in range(5)
    ]


def test_a_given_signal_counts_by_rank_and_a_missing_value_as_average():
    prices = random_market(400, 4)
    size = pd.DataFrame([[1, 2, 1e9, np.nan]] * len(prices), prices.index, prices.columns)
    found = scores(rr.Market(prices, signals={"size": size, "momentum": -size}))
    assert found["size"].tolist() == pytest.approx([-(2**0.5), 0, 2**0.5, 0])
    assert found["given momentum"].tolist() == pytest.approx((-found["size"]).tolist())


def test_tilting_at_random_earns_the_markets_omega_and_no_period_spans_a_hole():
    prices = as_prices(np.random.default_rng(1).normal(0.0005, 0.01, (1500, 1)) * np.ones(3))

    def evidence(prices):
        history, context = History.of(prices), rr.Context()
        calendar = Calendar.of(history, context)
        codes = np.ones((len(calendar.rows(history)), 1))
        experience = Experience(history, context, calendar, RATIOS["omega"])
        return experience.posteriors(codes, np.zeros(1, bool))[0].evidence

    whole, returns = evidence(prices), prices.A0.pct_change().iloc[140:-10]
    market = returns.clip(lower=0).sum() / -returns.clip(upper=0).sum()
    assert whole.ratio == pytest.approx(market, abs=0.01)
    holed = evidence(prices.drop(prices.index[700:760]))
    assert (whole.sums.counts == 3).all() and (holed.sums.counts == 0).sum() >= 4
