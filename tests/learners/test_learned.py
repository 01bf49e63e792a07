"""The asset-level learners, on markets whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.backtest.preparation import prepare
from ratiorl.market.history import History
from tests.markets import (
    as_prices,
    equal_sharpe_market,
    omega,
    planted_market,
    ragged_market,
    random_market,
)

LEARNERS = {"carvi": rr.OmegaRL(rr.CARVI()), "caac": rr.OmegaRL(rr.CAAC())}
WITH_CONTROL = {**LEARNERS, "neutral": rr.Neutral()}


def edges(market, strategies=WITH_CONTROL, **options):
    engine = prepare(market, **options)
    runs = {name: engine.walk(name, strategy) for name, strategy in strategies.items()}
    return pd.Series({name: omega(engine.excess(run.books)) - 1 for name, run in runs.items()})


def tipped_market(sign, seed=0, rows=2200, assets=12, switched=False):
    """Each month's "tip" moves its asset's mean. If `switched`, only while "mood" is high."""
    rng = np.random.default_rng(seed)
    tips = rng.normal(size=(rows // 60 + 2, assets)).repeat(60, axis=0)[: rows + 1]
    mood = rng.normal(size=rows // 90 + 2).repeat(90)[: rows + 1]
    drift = 0.0008 * sign * tips * (np.sign(mood)[:, None] if switched else 1)
    noise = 0.007 * rng.normal(size=(rows, 1)) + 0.01 * rng.normal(size=(rows, assets))
    prices = as_prices(0.0004 + drift[:-1] + noise)
    signals = {"tip": pd.DataFrame(tips, prices.index, prices.columns)}
    if switched:
        signals["mood"] = pd.Series(mood, prices.index)
    return rr.Market(prices, signals=signals)


def effect(fitted, signal, regime="all"):
    return fitted.learned.effects().set_index(["signal", "regime"]).loc[(signal, regime)]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_planted_signal_by_asset_is_found_with_either_sign(sign):
    market = tipped_market(sign)
    found = edges(market, {**WITH_CONTROL, "placebo": LEARNERS["carvi"].mismatched()})
    assert (found[list(LEARNERS)] > found[["neutral", "placebo"]].max() + 0.15).all()
    fitted = LEARNERS["caac"].fit(market)
    # 0.0008 a day over a volatility of 0.0122 is 0.3 a month, part of which fades as tips change.
    assert effect(fitted, "tip").effect == pytest.approx(0.21 * sign, abs=0.05)
    side = "high" if sign > 0 else "low"
    assert fitted.explain().words[0].startswith(f"It favours assets with a {side} tip, and is sure")


@pytest.mark.parametrize("persistence", [1, -1])
def test_momentum_or_reversal_is_found_in_prices_alone(persistence):
    returns = np.random.default_rng(0).normal(0, 0.01, (2200, 12))
    for t in range(22, len(returns)):
        returns[t] += persistence * 0.5 * returns[t - 21 : t - 1].mean(axis=0)
    prices = as_prices(returns + 0.0003)
    assert persistence * effect(rr.OmegaRL().fit(prices), "last month").effect > 0.03
    found = edges(prices)
    assert (found[list(LEARNERS)] > found.neutral + 0.05).all()


def test_a_signal_of_the_market_becomes_a_regime():
    market = tipped_market(1, switched=True)
    fitted = rr.OmegaRL().fit(market)
    assert (
        effect(fitted, "tip", "high mood").effect
        > 0.1
        > -0.1
        > effect(fitted, "tip", "low mood").effect
    )
    assert "mood" in fitted.explain(market).regime


def test_a_planted_regime_is_found_out_of_sample():
    found = pd.DataFrame([edges(planted_market(seed=seed)) for seed in range(5)])
    gaps = found[list(LEARNERS)].sub(found.neutral, axis=0)
    assert (gaps.mean() > 0.02).all()
    words = rr.OmegaRL().fit(planted_market()).explain().words
    assert (
        "It favours assets that follow the market while the market is calm, and is sure" in words[0]
    )


def test_on_pure_noise_little_of_neutrals_edge_is_lost_and_the_errors_are_honest():
    found = pd.DataFrame([edges(equal_sharpe_market(seed=seed)) for seed in range(6)]).mean()
    assert (found[list(LEARNERS)] > 0.93 * found.neutral).all()
    effects = pd.concat(
        [rr.OmegaRL().fit(equal_sharpe_market(seed=seed)).learned.effects() for seed in range(6)]
    )
    assert (effects.effect.abs() > 2 * effects.error).mean() < 0.05


@pytest.mark.parametrize("terms", [{}, {"min_exposure": 0.5, "max_weight": 0.3}])
def test_with_no_training_steps_both_learners_are_neutral(terms):
    strategies = {name: rr.OmegaRL(each.learner, steps=0) for name, each in LEARNERS.items()}
    weights = rr.compare(random_market(), {**strategies, "neutral": rr.Neutral()}, **terms).weights
    assert weights["carvi"].equals(weights["neutral"]) and weights["caac"].equals(
        weights["neutral"]
    )


@pytest.mark.parametrize("rebalance", ["monthly", "yearly"])
def test_the_future_changes_nothing(rebalance):
    market, cut = tipped_market(1, rows=1600, switched=True), 1400

    def scrambled(table):
        table = table.copy()
        table.iloc[cut:] = table.iloc[cut:].to_numpy()[::-1]
        return table

    tables = {
        name: scrambled(signal.table) for name, signal in History.of(market)._tables.signals.items()
    }
    other = rr.Market(scrambled(market.prices), signals=tables)
    options = {"rebalance": rebalance, "min_exposure": 0.5, "warmup": 900, "splits": "real"}
    true, false = (rr.compare(x, LEARNERS, **options).weights["caac"] for x in (market, other))
    last = market.prices.index[cut]
    assert true[:last].equals(false[:last]) and not true.equals(false)
    short = rr.compare(market.until(last), LEARNERS, **options).weights["caac"]
    assert short.equals(true[: short.index[-1]])


def test_the_order_of_the_assets_changes_nothing():
    prices, options = ragged_market(), {"warmup": 600, "min_weight": -0.1, "max_leverage": 1.4}
    usual, reversed_ = (
        rr.compare(x, LEARNERS, **options).weights["caac"] for x in (prices, prices.iloc[:, ::-1])
    )
    assert (usual - reversed_).abs().max().max() < 1e-5


@pytest.mark.parametrize(
    ("prices", "options"),
    [
        (random_market(400, freq="W-FRI"), {}),
        (random_market(150, freq="ME"), {}),
        (random_market(600, 2), {"warmup": 260}),
        (random_market(600, 1), {"warmup": 260}),
        (ragged_market(), {"rebalance": "quarterly", "window": 700}),
    ],
    ids=["weekly", "monthly", "two assets", "one asset", "ragged"],
)
def test_it_adapts_to_the_table(prices, options):
    result = rr.compare(prices, LEARNERS, **options)
    assert result.weights["caac"].sum(axis=1).to_numpy() == pytest.approx(1)
    assert not result.failures and not result.runs["carvi"].exceptions
    names = set(result.fitted["carvi"].learned.effects().signal)
    assert ("last week" in names) == (len(prices) > 151)


def test_it_learns_to_hold_cash_in_storms_and_never_less_than_the_least_exposure():
    prices, terms = planted_market(3500).iloc[:, :4], {"min_exposure": 0.5, "risk_free": 0.02}
    result = rr.compare(prices, WITH_CONTROL, **terms)
    invested, summary = result.weights["caac"].sum(axis=1), result.summary()
    assert invested.min() == pytest.approx(0.5) and invested.max() == pytest.approx(1)
    assert summary.exposure.neutral == pytest.approx(1)
    assert (summary.omega[list(LEARNERS)] > summary.omega.neutral + 0.02).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_signal_of_the_market_can_call_for_cash(sign):
    rng = np.random.default_rng(0)
    alarm = rng.choice([-1.0, 1], 60).repeat(45)
    prices = as_prices(-0.0015 * sign * alarm[:-1, None] + rng.normal(0, 0.01, (2699, 3)))
    market = rr.Market(prices, signals={"alarm": pd.Series(alarm, prices.index)})
    learned = rr.OmegaRL().fit(market, rr.Context(min_exposure=0.5)).learned
    assert sign * learned.exposure_effects().effect["high alarm"] < -0.2


def test_against_a_benchmark_it_earns_a_higher_relative_omega():
    market, benchmark = tipped_market(0.5), {f"A{k}": 1 / 12 for k in range(12)}
    relative = prepare(market, benchmark=benchmark, threshold="benchmark")
    # The ratio hardly depends on the size of the bets, so a small lead can go either way.
    for strategy, share in ((rr.Regression(), 1), (rr.OmegaRL(), 0.9)):
        aimed, plain = (
            relative.excess(x.walk("", strategy).books) for x in (relative, prepare(market))
        )
        assert omega(aimed) - 1 > share * (omega(plain) - 1) > 0
        assert aimed.std() < plain.std()


def test_the_ratio_decides_how_much_risk_is_taken():
    prices = random_market(assets=8)
    ratios = ["omega", "return-per-squared-downside", rr.Ratio("calm", np.ones_like, np.abs)]
    fits = (rr.OmegaRL(ratio=x, risk_floor=0).fit(prices, rr.Context(fee_bps=0)) for x in ratios)
    risks = [(prices.pct_change().tail(260) @ fit.weights(prices)).std() for fit in fits]
    assert risks[0] > risks[1] > risks[2]


def test_an_explanation_adds_up_and_survives_saving(tmp_path):
    market = tipped_market(1, rows=900)
    rr.save(fitted := rr.OmegaRL().fit(market, rr.Context(min_exposure=0.7)), tmp_path / "p.json")
    today, loaded = fitted.explain(market), rr.load(tmp_path / "p.json")
    assert today.table.view.tolist() == pytest.approx(today.views.by_signal.sum(axis=1).tolist())
    assert today.table.weight.tolist() == loaded.weights(market).tolist()
    assert repr(loaded.explain(market)) == repr(today)
    best = int(today.table.view.argmax())
    assert today.asset_reasons(best).startswith("Favoured") and "tip" in today.asset_reasons(best)
    assert fitted.learned.curve()["learned policy"].iloc[[0, -1]].tolist() == pytest.approx(
        [0, 1], abs=1e-3
    )
    assert fitted.policy_table().toward["all", "tip", "high"] > 0.55


def test_a_stale_signal_is_named_in_a_backtest_and_stops_live_trading():
    market = tipped_market(1, rows=1400)
    tips = History.of(market)._tables.signals["tip"].table
    stale = rr.Market(market.prices, signals={"tip": tips.iloc[:1250]})
    result = rr.compare(stale, LEARNERS)
    assert list(result.runs["caac"].exceptions) == ["tip had no current value, so gave no view"]
    for data in (stale, market.prices):
        with pytest.raises(rr.InputError, match="signal tip"):
            result.fitted["caac"].weights(data)


def test_a_signal_that_is_left_out_changes_nothing():
    market = tipped_market(1, rows=900)
    fitted, plain = rr.OmegaRL(leave_out=["tip"]).fit(market), rr.OmegaRL().fit(market.prices)
    assert fitted.weights(market).tolist() == pytest.approx(
        plain.weights(market).tolist(), abs=1e-3
    )
    assert "tip" not in set(fitted.learned.effects().signal)
    with pytest.raises(rr.InputError, match="leave_out"):
        rr.OmegaRL(leave_out=["tips"]).fit(market)


def test_the_documented_settings_fit_or_say_why_not():
    market = tipped_market(1, rows=900)
    usual = effect(rr.OmegaRL().fit(market), "tip").effect
    for settings in ({"learner": rr.CAAC(0.5)}, {"learner": rr.CARVI(0.5)}, {"bags": 8}):
        assert effect(rr.OmegaRL(**settings).fit(market), "tip").effect == pytest.approx(
            usual, rel=0.3
        )
    assert effect(rr.OmegaRL(shrink=False).fit(market), "tip").effect > usual
    assert set(rr.OmegaRL(regimes=rr.Regimes([])).fit(market).learned.effects().regime) == {"all"}
    assert rr.OmegaRL(rr.LinearCARVI()).menu == rr.Sleeves()
    with pytest.raises(rr.InputError, match="signals by asset"):
        rr.OmegaRL(rr.CARVI(features=np.atleast_1d))
    with pytest.raises(rr.InputError, match="too short to learn"):
        rr.OmegaRL().fit(random_market(100))
    with pytest.raises(rr.InputError, match="risk_floor"):
        rr.OmegaRL(risk_floor=60)


def test_the_views_show_the_weights_that_were_traded():
    prices, terms = rr.sample_prices()["2016":], {"target_volatility": 0.08, "start": "2022-10-01"}
    result = rr.compare(prices, {"s": rr.OmegaRL()}, **terms)
    traded = result.weights["s"].iloc[-1]
    assert traded.sum() < 0.9 and result.views("s").weight.to_dict() == traded.to_dict()
