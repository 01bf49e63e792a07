"""What the learners gain from having the position in the state, and their controls."""

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.backtest.preparation import prepare
from ratiorl.learners.asset.sweeps import SIDES
from ratiorl.market.history import History
from ratiorl.optimise.constraints import Day
from ratiorl.strategies.patience import DRIFT, risk_renewal
from tests.learners.planted import two_signal_market
from tests.markets import as_prices, omega, planted_market, random_market

LEARNERS = {"carvi": rr.OmegaRL(rr.CARVI()), "caac": rr.OmegaRL(rr.CAAC())}
DEAR = rr.Context(fee_bps=50)


MARKET = two_signal_market()


@pytest.mark.parametrize("name", LEARNERS)
def test_it_learns_how_long_each_signal_lasts(name):
    explained = LEARNERS[name].fit(MARKET, DEAR).explain()
    lives = explained.lifetimes
    # Ranks among a few assets change faster than the values do.
    assert 6 < lives.half_life.lasting < 12 and 0.5 < lives.half_life.passing < 0.8
    periods = lives.worth / lives.effect
    assert periods.lasting > 1.5 and 1 < periods.passing < 1.4
    assert any("fades by half" in words and "lasting" in words for words in explained.words)
    free = LEARNERS[name].fit(MARKET, rr.Context(fee_bps=0)).learned.lifetimes()
    assert free.worth.tolist() == pytest.approx(free.effect.tolist(), abs=1e-4)


@pytest.mark.parametrize("rebalance", ["daily", "weekly", "monthly"])
def test_a_half_life_is_the_signals_own_however_often_it_is_traded(rebalance):
    lives = rr.OmegaRL().fit(MARKET, rr.Context(rebalance=rebalance)).learned.lifetimes().half_life
    assert 8 < lives.lasting < 16 and 0.5 < lives.passing < 0.9  # 12 months, and 0.7


def test_no_half_life_is_shown_that_the_history_cannot_support():
    prices = random_market(1000)  # 38.9 months of periods, of which a third is 12.9
    signals = {"fixed": 0 * prices + np.arange(prices.shape[1]), "flat": 0 * prices + 1}
    explained = rr.OmegaRL().fit(rr.Market(prices, signals)).explain()
    lives = explained.lifetimes.loc[["fixed", "last week", "flat"]]
    assert lives.halves_in.tolist() == ["over 12 months", "under 4 weeks", "n/a"]
    assert lives.half_life.fixed == np.inf and np.isnan(lives.half_life.flat)
    assert "flat" not in next(words for words in explained.words if "fades" in words)
    assert "over 12 months" in repr(explained) and "half_life" not in repr(explained)


def test_where_trading_is_dear_both_earn_what_the_regression_cannot():
    engine = prepare(MARKET, fee_bps=100)
    strategies = {**LEARNERS, **LEARNERS["carvi"].controls()}
    found = {k: omega(engine.excess(engine.walk(k, x).books)) for k, x in strategies.items()}
    assert list(found)[2:] == ["neutral", "regression"]
    assert min(found["carvi"], found["caac"]) > max(found["neutral"], found["regression"]) + 0.02


def test_with_no_costs_there_is_nothing_to_look_ahead_to():
    free = rr.Context(fee_bps=0)
    plain = rr.Regression().fit(MARKET, free).weights(MARKET)
    for strategy in LEARNERS.values():
        assert (strategy.fit(MARKET, free).weights(MARKET) - plain).abs().max() < 2e-3


def test_the_regression_finds_the_effects_that_release_0_2_did():
    effects = rr.Regression().fit(rr.sample_prices().loc["2005":"2016"]).learned.effects()
    then = [-0.00035, 0.00389, -0.00117, 0.00832, -0.0054, -0.0002, -0.00696]
    assert effects.query("regime == 'all'").effect.tolist() == pytest.approx(then, abs=5e-5)


def test_the_audit_shows_what_looking_ahead_added():
    audit = rr.audit(random_market(700, 4), rr.OmegaRL(), warmup=620)
    found, omegas = audit.learning.loc["strategy"], audit.result.summary().omega
    assert (found.control, found.regression) == ("neutral", pytest.approx(omegas.regression))


def test_the_verdict_sets_a_learner_against_neutral_and_then_the_regression():
    strategies = {"r": rr.Regression(), "e": rr.EqualWeight(), "n": rr.Neutral(), "c": rr.OmegaRL()}
    result = rr.compare(random_market(1200), strategies)
    assert result.verdict().baseline.tolist() == ["n", "r", "e"] and result.neutral == "n"
    assert "band" in result.views("c") and "band" not in result.views("r")


def test_tables_and_linear_features_agree_on_the_discretised_market():
    mdp = LEARNERS["carvi"].camdp(MARKET, DEAR)
    best, idle = rr.solve(mdp), rr.evaluate(mdp, np.tile(np.eye(2), (9, 1))).ratio
    toward = best.policy[:, 0].reshape(9, 2)  # by level, and holding toward or away
    assert toward[[0, 4, 8]].tolist() == [[0, 0], [1, 0], [1, 1]]
    assert (mdp.transition[:, 0, 1::2] == 0).all() and (mdp.transition[:, 1, ::2] == 0).all()
    assert mdp.transition[0, 0, 0] > 2 / 9  # A level tends to last.

    def share(policy):
        return (rr.evaluate(mdp, policy).ratio - idle) / (best.ratio - idle)

    for strategy in LEARNERS.values():
        assert share(rr.train(strategy.learner, mdp, 3000, synchronous=True).policy) > 0.97
        assert share(rr.train(strategy.learner, mdp).policy) > 0.93
        # The linear policy keeps its position in the middle levels, and in so many states.
        ahead = strategy.fit(MARKET, DEAR).learned.foresight
        kept = 1 - ahead.renewal(ahead.usual_cost)[0]
        assert (toward[:, 0] > toward[:, 1]).mean() == pytest.approx(kept, abs=0.15)
        middle = (np.arange(9) - 4) / 4.5
        linear = (middle + SIDES * kept > 0).T.ravel()
        assert share(np.column_stack([linear, ~linear]) * 1.0) > 0.95


def test_an_asset_that_is_dear_to_trade_has_a_wider_band_and_is_kept():
    fees = rr.Context(mandate=rr.Mandate(fee_bps={f"A{k}": 80 for k in range(8)}))
    fitted = rr.OmegaRL().fit(MARKET, fees)
    today = fitted.explain(MARKET, pd.Series(1 / 16, MARKET.prices.columns))
    assert today.table.band[:8].min() > today.table.band[8:].max()
    assert today.table.band[:8].mean() < 5 * today.table.band[8:].mean()  # It is held for longer.
    kept = np.isclose(today.weights, 1 / 16)
    assert ["Kept, since" in today.asset_reasons(k) for k in range(16)] == kept.tolist()
    assert kept[:8].sum() > kept[8:].sum()


def test_orders_say_why_a_holding_is_kept_and_never_say_it_of_a_sale():
    fitted = rr.OmegaRL().fit(MARKET, rr.Context(fee_bps=100))
    account = {"holdings": (1e6 / MARKET.prices.iloc[-1]).to_dict(), "confirm_prices": True}
    found = rr.orders(fitted, MARKET, **account)
    assert sorted([*found.kept.index, *found.table.asset]) == sorted(MARKET.prices)
    assert found.kept.str.endswith("would not pay.").all()
    for shown in (repr(found), found._repr_html_()):
        assert "Kept, since selling would not pay." in shown
    smaller = rr.orders(fitted, MARKET, **account, withdraw=2e6, to_target=True)
    assert smaller.reasons[found.kept.index].str.endswith("share of the withdrawal.").all()
    assert "Kept" not in repr(smaller)


@pytest.mark.parametrize("limit", [{"max_weight": 1 / 16}, {"max_turnover": 0.001}])
def test_a_holding_that_a_limit_keeps_is_not_put_down_to_costs(limit):
    fitted = rr.OmegaRL().fit(MARKET, rr.Context(fee_bps=0, **limit))
    today = fitted.explain(MARKET, pd.Series(1 / 16, MARKET.prices.columns))
    reasons = [today.asset_reasons(k) for k in np.flatnonzero(today.table.view > 0)]
    assert any(why.endswith("Kept, since a limit stops buying.") for why in reasons)
    assert not any("would not pay" in why for why in reasons)


def test_spreads_and_impact_are_costs_as_the_fee_is():
    def usual_cost(market, **terms):
        return rr.OmegaRL().fit(market, rr.Context(**terms)).learned.foresight.usual_cost[0]

    prices = random_market(900)
    fee = usual_cost(prices, fee_bps=20)
    assert usual_cost(rr.Market(prices, spreads=0.002), fee_bps=10) == pytest.approx(fee)
    traded = rr.Market(prices, volumes=1e7 / prices)
    small, large = (usual_cost(traded, fee_bps=0, capital=x) for x in (1e6, 4e6))
    assert small > 0 and large == pytest.approx(2 * small)


def test_trading_more_often_adds_little_turnover():
    prices = rr.sample_prices().loc["2004":"2014"]
    turnover = [
        prepare(prices, rebalance=x).walk("", rr.OmegaRL()).books.traded.sum()
        for x in ("monthly", "weekly")
    ]
    assert turnover[1] < 1.5 * turnover[0]


def test_cash_is_a_position_that_is_kept_until_changing_it_pays():
    prices = planted_market(2200).iloc[:, :4]

    def changes(strategy):
        engine = prepare(prices, min_exposure=0.5, fee_bps=150)
        return np.abs(np.diff(engine.walk("", strategy).targets.sum(axis=1))).sum()

    assert 0 < changes(rr.OmegaRL()) < 0.9 * changes(rr.Regression())


def test_a_random_walks_band_grows_as_the_cube_root_of_the_cost():
    for months in (0.05, 0.25, 1):
        band = risk_renewal(np.array(0.2 / months), months) * 0.2 / months
        assert band == pytest.approx(np.cbrt(1.5 * DRIFT**2 * 0.2), rel=0.01)
    day = Day(History.of(random_market()), rr.Context(fee_bps=0.01), np.zeros(6))
    assert rr.Neutral().forecast(day).cost_share == pytest.approx(np.ones(6), abs=1e-3)


@pytest.mark.parametrize(
    "learner",
    [
        rr.CARVI(epsilon=0.1),
        rr.CARVI(reference_state=0),
        rr.CARVI(scale_free=False),
        rr.CARVI.paper(),
        rr.CARVI(step=2),
        rr.CAAC(bound=3),
        rr.CAAC(scale_free=False),
        rr.CAAC.paper(),
    ],
)
def test_a_setting_that_would_change_nothing_is_refused(learner):
    with pytest.raises(rr.InputError, match=r"change nothing|1 at most|no features="):
        rr.OmegaRL(learner)


def test_a_menus_table_refuses_exploration():
    with pytest.raises(rr.InputError, match="epsilon"):
        rr.OmegaRL(rr.CARVI(epsilon=0.1), menu=rr.Sleeves())


@pytest.mark.parametrize(
    ("kind", "setting"),
    [(rr.CARVI, x) for x in ("step", "ratio_step")]
    + [(rr.CAAC, x) for x in ("actor_step", "critic_step", "mean_step")],
)
def test_every_step_changes_the_result(kind, setting):
    market = MARKET.until(MARKET.prices.index[900])
    usual, slow = (rr.OmegaRL(x, steps=10).fit(market) for x in (kind(), kind(**{setting: 0.1})))
    assert np.abs(usual.learned.foresight.weights - slow.learned.foresight.weights).max() > 1e-7


def test_a_meaningless_score_that_is_constant_within_sectors_earns_no_confidence():
    strengths, sector = [], np.arange(48) % 3
    for seed in range(24):
        rng = np.random.default_rng(seed)
        returns = 0.01 * rng.normal(size=(700, 3))[:, sector] + 0.004 * rng.normal(size=(700, 48))
        prices = as_prices(returns + 0.0004)
        junk = prices * 0 + rng.normal(size=3)[sector]
        effects = rr.Regression().fit(rr.Market(prices, signals={"junk": junk})).learned.effects()
        strengths += effects.query("signal == 'junk'").eval("abs(effect) / error").tolist()
    assert max(strengths) < 2
