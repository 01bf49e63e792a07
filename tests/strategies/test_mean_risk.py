import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.market.history import History
from ratiorl.optimise.risk_model import SHRINKAGE, RiskModel
from ratiorl.strategies.views import Views, black_litterman, standard_scores
from tests.accounts import recent
from tests.markets import as_prices, ragged_market, random_market

PRICES = random_market(600)
MIX = {"A0": 0.3, "A1": 0.2, "A2": 0.1, "A3": 0.1, "A4": 0.15, "A5": 0.15}
FREE = rr.Context(fee_bps=0)
INDEXED = rr.Context(fee_bps=0, benchmark=MIX)


def weights(strategy, context=FREE, market=PRICES):
    return strategy.fit(market, context).weights(market)


def forecasts(strategy, context=FREE, market=PRICES):
    return strategy.fit(market, context).explain(market).views.table()


def constant(values, prices=PRICES):
    return pd.DataFrame([values] * len(prices), prices.index)


def test_with_no_views_it_is_neutral():
    strategies = {"none": rr.MeanRisk(), "neutral": rr.Neutral()}
    strategies["doubted"] = rr.MeanRisk({"A0": 0.3}, {"A0": 1, "A3": 2}, confidence=0)
    result = rr.compare(ragged_market(), strategies, warmup=800)
    assert result.returns["none"].equals(result.returns.neutral)
    np.testing.assert_allclose(result.returns.doubted, result.returns.neutral, atol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_the_blend_is_the_textbooks_black_litterman(seed):
    rng, n = np.random.default_rng(seed), (8, 130)[seed % 2]
    risk = RiskModel.of(History.of(random_market(400, n, seed)))
    covariance = (1 - SHRINKAGE) * (risk.loadings @ risk.loadings.T + np.diag(risk.specific))
    covariance += SHRINKAGE * np.diag(risk.volatilities**2)
    long = rng.integers(n, size=(count := n + 3))
    short = np.where(rng.random(count) < 0.5, -1, (long + rng.integers(1, n, count)) % n)
    views = Views(long, short, rng.normal(0, 0.05, count), rng.uniform(0.05, 0.95, count))
    picks, prior = np.eye(n)[long] - np.eye(n + 1, n)[short], rng.normal(0.05, 0.02, n)

    doubt = (1 / views.confidence - 1) * np.diag(picks @ covariance @ picks.T)
    precision = np.linalg.inv(covariance)
    expected = np.linalg.solve(
        precision + picks.T / doubt @ picks, precision @ prior + picks.T / doubt @ views.returns
    )
    np.testing.assert_allclose(black_litterman(prior, views, risk), expected, atol=1e-9)


@pytest.mark.parametrize("confidence", [0.25, 1])
def test_a_lone_view_moves_its_confidences_share_of_the_way(confidence):
    alone = forecasts(rr.MeanRisk({"A0": 0.2}, confidence=confidence)).loc["A0"]
    assert alone.expected == pytest.approx(alone.prior + confidence * (0.2 - alone.prior))
    table = forecasts(rr.MeanRisk({("A1", "A2"): 0.1}, confidence={"A1 over A2": confidence}))
    gap = table.loc["A1"] - table.loc["A2"]
    assert gap.expected == pytest.approx(gap.prior + confidence * (0.1 - gap.prior))


def test_views_start_from_the_returns_that_the_benchmark_implies():
    doubted = rr.MeanRisk({"A0": 0.2}, confidence=0)
    pulls = PRICES.pct_change().loc[PRICES.index[-1] - pd.Timedelta(days=364) :].cov() @ pd.Series(
        MIX
    )
    ratios = forecasts(doubted, INDEXED).prior / pulls
    assert ratios.min() > 0 and ratios.max() == pytest.approx(ratios.min(), rel=0.02)
    np.testing.assert_allclose(weights(doubted, INDEXED), pd.Series(MIX), atol=1e-6)


def test_a_relative_view_buys_one_and_sells_the_other_more_as_confidence_grows():
    active = [
        weights(rr.MeanRisk({"A4 over A0": 0.03}, confidence=x), INDEXED) - pd.Series(MIX)
        for x in (0.1, 0.3)
    ]
    assert 0 < active[0].A4 < active[1].A4 and 0 > active[0].A0 > active[1].A0
    assert active[1].drop(["A0", "A4"]).abs().max() < 1e-4


def test_a_dict_a_series_and_a_signal_say_the_same():
    views = {"A0": 0.12, "A3": -0.02}
    market = rr.Market(PRICES, signals={"mine": constant(views)})
    given = [weights(rr.MeanRisk(x), market=market) for x in (views, pd.Series(views), "mine")]
    np.testing.assert_allclose(given[1:], [given[0]] * 2, atol=1e-9)
    assert given[0].A0 > weights(rr.Neutral()).A0 and given[0].A3 < weights(rr.Neutral()).A3


def test_scores_count_by_rank_alone():
    raw = np.array([3.0, np.nan, -1, 1e9, 3])
    found = standard_scores(raw)
    np.testing.assert_allclose(found, [0, 0, -(2**0.5), 2**0.5, 0], atol=1e-12)
    assert not standard_scores(np.array([2.0, 2, np.nan])).any()


def planted(seed, assets=40, months=120, ic=0.1):
    """A lasting score, whose correlation with the next month's own return is `ic`."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(months, assets))
    for month in range(1, months):
        scores[month] = 0.7 * scores[month - 1] + np.sqrt(1 - 0.7**2) * scores[month]
    dates = pd.bdate_range("2000-01-03", periods=21 * months)
    daily = scores[(dates.year - 2000) * 12 + dates.month - 1]
    own = (rng.normal(size=daily.shape) + ic * daily / 21**0.5) * np.linspace(0.008, 0.025, assets)
    common = rng.normal(0.0003, 0.009, (len(dates), 1)) * rng.uniform(0.5, 1.5, assets)
    prices = as_prices((common + own)[1:])
    score = pd.DataFrame(daily, dates, prices.columns).shift(-1)
    return rr.Market(prices, signals={"score": score}, delay=0)


def top_quartile(prices, signals):
    best = signals["score"].iloc[-1].nlargest(prices.shape[1] // 4).index
    return dict.fromkeys(best, 1 / len(best))


def test_a_planted_score_beats_the_top_quartile_and_neutral_after_costs():
    # The signal is strong, so that a few short markets can tell the rules apart.
    strategies = {"ours": rr.MeanRisk(scores="score", ic=0.2), "top": top_quartile}
    strategies["neutral"] = rr.Neutral()
    markets = (planted(seed, ic=0.2) for seed in range(3))
    omegas = sum(rr.compare(each, strategies, warmup=300).summary().omega for each in markets)
    assert omegas.ours > omegas.top > omegas.neutral


def test_scores_become_returns_by_their_coefficient_and_each_assets_own_risk():
    table = forecasts(rr.MeanRisk(scores="score", ic=0.1), market=planted(0, months=30))
    own = np.linspace(0.008, 0.025, 40) * 21**0.5
    found, planted_ = table.expected - table.prior, 12 * 0.1 * own * table.score
    assert found @ planted_ / (planted_ @ planted_) == pytest.approx(1, abs=0.06)
    assert np.corrcoef(found, planted_)[0, 1] > 0.99


def test_a_view_that_cannot_pay_its_fee_is_not_traded():
    held, views = pd.Series(MIX), rr.MeanRisk({"A4 over A0": 0.02})
    dear = views.fit(PRICES, rr.Context(fee_bps=100, benchmark=MIX)).weights(PRICES, held)
    np.testing.assert_allclose(dear, held, atol=1e-6)
    assert views.fit(PRICES, INDEXED).weights(PRICES, held).A4 > held.A4 + 0.01


def test_each_trade_has_a_reason_and_a_saved_policy_trades_the_same(tmp_path):
    prices = recent(PRICES)
    market = rr.Market(prices, signals={"score": constant({"A1": 1, "A2": 2}, prices)})
    views = rr.MeanRisk({"A0": 0.08, ("A4", "A3"): 0.02}, "score", 0.02, {"A0": 0.5})
    fitted = views.fit(market, INDEXED)
    rr.save(fitted, tmp_path / "policy.json")
    loaded = rr.load(tmp_path / "policy.json")
    found = rr.orders(loaded, market, cash=1e6)
    assert loaded.strategy == views and found.weights.target.equals(fitted.weights(market))
    assert "your view of 8.0%" in found.reasons.A0 and "score +1.0 sd" in found.reasons.A2
    assert "A4 over A3 by 2.0%" in found.reasons.A4 and "moves with" in found.reasons.A5
    assert "outweigh" in rr.orders(loaded, market, {"A2": 1000}).reasons.A2
    assert "outweigh" not in found.reasons.A2
    with pytest.raises(rr.InputError, match="signal score is needed"):
        rr.orders(loaded, prices, cash=1e6)


def test_a_stale_signal_is_named_in_a_backtest_and_stops_orders():
    market = rr.Market(PRICES, signals={"score": PRICES[:500]})
    result = rr.compare(market, {"ours": rr.MeanRisk(scores="score")}, warmup=400)
    assert "score was stale" in result.exceptions().to_string()
    with pytest.raises(rr.InputError, match="score is stale"):
        weights(rr.MeanRisk(scores="score"), market=market)


def test_later_scores_change_no_earlier_decision():
    market, strategy = planted(0, 8, 36), {"ours": rr.MeanRisk(scores="score")}
    score = market.signals["score"]
    other = rr.Market(market.prices, {"score": pd.concat([score[:600], -score[600:]])}, delay=0)
    first, second = (rr.compare(x, strategy, warmup=300).weights["ours"] for x in (market, other))
    assert first[: score.index[600]].equals(second[: score.index[600]]) and not first.equals(second)


def test_views_without_dates_are_the_users_claim_in_a_backtest():
    result = rr.compare(PRICES, {"ours": rr.MeanRisk({"A0": 0.1})}, warmup=400)
    assert any("claim" in note for note in result.notes())


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"expected": {"A0": 5}}, "write 5% as 0.05"),
        ({"expected": pd.Series({"A0": np.nan})}, "In expected, A0"),
        ({"expected": pd.Series([0.1, 0.2], ["A0", "A0"])}, "twice"),
        ({"expected": {"A9": 0.1}}, "A9, not among"),
        ({"expected": {"A0 over A9": 0.1}}, "A9, not among"),
        ({"expected": {"A0 over A0": 0.1}}, "against itself"),
        ({"expected": {"A0": 0.1, "A1": 0.1, "A0 over A1": 0.05}}, "cannot all be true"),
        ({"expected": PRICES}, "A table by date goes in"),
        ({"expected": [0.1] * 6}, "numbers by asset"),
        ({"expected": "level"}, "If it is a score"),
        ({"scores": "fear"}, "a column for each asset"),
        ({"scores": "none"}, "has only level, fear"),
        ({"scores": {"A9": 1}}, "A9, not among"),
        ({"scores": "level", "ic": 5}, "correlation"),
        ({"expected": {"A0": 0.1}, "confidence": 50}, "confidence"),
        ({"expected": {"A0": 0.1}, "confidence": {"A1": 0.5}}, "confidence names A1"),
    ],
)
def test_bad_views_are_refused_before_the_run(settings, words):
    market = rr.Market(PRICES, signals={"level": PRICES, "fear": PRICES.A0})
    with pytest.raises(rr.InputError, match=words):
        rr.compare(market, {"ours": rr.MeanRisk(**settings)}, warmup=400)


def test_sure_views_may_repeat_each_other():
    table = forecasts(rr.MeanRisk({"A0": 0.1, "A1": 0.04, "A0 over A1": 0.06}))
    np.testing.assert_allclose(table.expected[:2], [0.1, 0.04], atol=1e-6)


def test_the_same_score_is_traded_less_if_it_will_not_last():
    lasting = constant(dict(zip(PRICES, [3, 1, 4, 6, 5, 2], strict=True)))
    fleeting = pd.concat([-lasting[:-10], lasting[-10:]])
    held, traded = weights(rr.Neutral()), []
    for score in (lasting, fleeting):
        market = rr.Market(PRICES, signals={"score": score})
        fitted = rr.MeanRisk(scores="score").fit(market, rr.Context(fee_bps=40))
        traded.append((fitted.weights(market, held) - held).abs().sum())
    assert traded[1] < 0.7 * traded[0]


def test_a_passing_score_shrinks_its_own_bet_and_no_fixed_view():
    score = constant(dict(zip(PRICES, [3, 1, 4, 6, 5, 2], strict=True)))
    market = rr.Market(PRICES, signals={"score": pd.concat([-score[:-10], score[-10:]])})
    terms = rr.Context(benchmark=MIX, fee_bps=40)
    sure = dict(forecasts(rr.MeanRisk({"A0": 0.1}), INDEXED).expected)  # of every asset
    alone, beside = (
        rr.MeanRisk(sure, scores=name).fit(market, terms).weights(market)
        for name in (None, "score")
    )
    np.testing.assert_allclose(beside, alone, atol=1e-5)
    assert beside["A0"] > MIX["A0"] + 0.02
