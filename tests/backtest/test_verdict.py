import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.backtest.verdict import comparisons, in_words, plainly, seen_from
from ratiorl.studies.tables import outcome_of
from tests.markets import as_prices, omega, planted_market, random_market

BASELINES = {
    "even": rr.EqualWeight(),
    "best": rr.MaxOmega(),
    "blend": rr.Blend(),
    "n": rr.Neutral(),
}


def test_each_learner_meets_its_own_control_first():
    learners = {"assets": rr.OmegaRL(), "menu": rr.OmegaRL(menu=rr.Sleeves())}
    pairs = comparisons(BASELINES | learners)
    assert [other for name, other in pairs if name == "assets"] == ["n", "best", "even", "blend"]
    assert [other for name, other in pairs if name == "menu"] == ["blend", "best", "even", "n"]


def test_a_menu_learner_meets_its_best_fixed_action_and_finds_a_strong_signal():
    menu = rr.Allocations({"risky": {"A0": 0.5, "A1": 0.5}, "safe": {"A4": 0.5, "A5": 0.5}})
    strategies = {"even": rr.EqualWeight(), "carvi": rr.OmegaRL(menu=menu), "blend": rr.Blend(menu)}
    prices = planted_market(6000, strength=2)
    result = rr.compare(prices, strategies, risk_free=0.0)
    fixed = {"risky": {"A0": 0.5, "A1": 0.5}, "safe": {"A4": 0.5, "A5": 0.5}}
    alone = rr.compare(prices, {name: rr.FixedMix(mix) for name, mix in fixed.items()})
    verdict, omegas = result.verdict(), alone.summary().omega
    assert list(verdict) == ["strategy", "baseline", "omega_diff", "low", "high", "p_value"]
    assert verdict.baseline.tolist() == ["blend", f"always {omegas.idxmax()}", "even"]
    assert verdict.omega_diff[1] == pytest.approx(result.summary().omega.carvi - omegas.max())
    assert verdict.low[0] > 0 and "its best fixed action's" in result.verdict_sentences()[0]


def test_with_no_learner_the_strategies_are_compared_after_the_benchmark():
    strategies = {"a": rr.EqualWeight(), "b": rr.MinVariance(), "c": rr.RiskParity()}
    result = rr.compare(random_market(), strategies, benchmark="A0")
    verdict, omegas = result.verdict(), result.summary().omega
    pairs = [*((name, "benchmark") for name in "abc"), ("a", "b"), ("a", "c"), ("b", "c")]
    assert list(zip(verdict.strategy, verdict.baseline, strict=True)) == pairs
    assert verdict.omega_diff.tolist() == pytest.approx([omegas[a] - omegas[b] for a, b in pairs])
    assert all("benchmark's" in sentence.split(",")[0] for sentence in result.verdict_sentences())
    turned = seen_from(verdict, "c").loc["a"]
    assert (turned.low, turned.high) == (-verdict.high[4], -verdict.low[4])


def test_against_a_benchmark_that_is_the_threshold_the_gap_is_omega_less_one():
    terms = {"benchmark": "A0=0.6,A1=0.4", "threshold": "benchmark"}
    result = rr.compare(random_market(), {"s": rr.EqualWeight()}, **terms)
    gap, active = result.verdict().iloc[0], (result.returns.s - result.benchmark_returns).to_numpy()
    assert gap.omega_diff == pytest.approx(omega(active) - 1)
    assert gap.low < gap.omega_diff < gap.high and result.summary().omega.benchmark == 1


def test_interest_is_no_win_when_no_rate_is_known():
    noise = np.random.default_rng(0).normal(0, [0.003, 0.02], (20000, 2))
    returns = noise - noise.mean(axis=0) + 0.03 / 252  # Both earn 3% a year, and nothing more.
    strategies = {"bonds": rr.FixedMix({"A0": 1}), "stocks": rr.FixedMix({"A1": 1})}
    unknown, zero = (rr.compare(as_prices(returns), strategies, threshold=x) for x in (None, 0))
    assert zero.verdict().p_value[0] <= 0.05 < unknown.verdict().p_value[0]
    assert "3%" in unknown.conventions() and "3%" not in zero.conventions()


def test_the_sentence_shows_any_loss_beyond_luck():
    verdict = pd.DataFrame(
        {
            "strategy": "carvi",
            "baseline": ["blend", "max-omega", "max-sharpe", "equal-weight"],
            "omega_diff": [0.002, 0.011, 0.01, -0.05],
            "p_value": [0.9, 0.4, 0.5, 0.01],
        }
    )
    start = "CARVI's Omega is 0.002 above the blend's"
    assert in_words(verdict[:3]) == [f"{start} and 0.011 above max-Omega's; both are within luck."]
    assert in_words(verdict)[0].endswith(
        "and 0.050 below equal weight's; only the gap to equal weight's is beyond luck."
    )


def test_the_plain_verdict_does_not_hide_slower_growth_behind_a_better_omega():
    assert plainly("carvi", "benchmark", 0.01, 0.4, lead=-0.02, relative=False) == (
        "CARVI grew more slowly than the benchmark. "
        "Allowing for risk, it did better, but the gap could be luck."
    )
    assert "worse, by more than luck" in plainly("a", "b", -0.1, 0.01, 0.02, False)
    assert "too short" in plainly("a", "b", 0.5, np.nan, 0.02, False)


@pytest.mark.parametrize("measure", ["sharpe", "information_ratio"])
def test_the_verdict_on_another_measure_is_of_the_summarys_figures(measure):
    strategies = {"a": rr.FixedMix({"A0": 0.5}), "b": rr.EqualWeight()}
    terms = {"warmup": 300, "risk_free": 0.04, "threshold": 0, "benchmark": "A1"}
    result = rr.compare(random_market(), strategies, **terms)
    verdict, figures = result.verdict(measure), result.summary()[measure].fillna(0)
    gaps = figures[verdict.strategy].to_numpy() - figures[verdict.baseline].to_numpy()
    assert verdict[f"{measure}_diff"].to_numpy() == pytest.approx(gaps)
    assert (verdict.low < gaps).all() and (gaps < verdict.high).all()
    assert " ratio is " in result.verdict_sentences(measure)[0]


def test_a_measure_that_cannot_be_tested_is_refused():
    result = rr.compare(random_market(300), {"s": rr.EqualWeight()}, warmup=30)
    with pytest.raises(rr.InputError, match="needs a benchmark"):
        result.verdict("information_ratio")
    with pytest.raises(rr.InputError, match="sharpe"):
        result.verdict("calmar")


@pytest.mark.parametrize("terms", [{}, {"fee_bps": 0}, {"rebalance": "daily", "fee_bps": 200}])
def test_a_mix_against_itself_has_no_information_ratio(terms):
    mix = {"A0": 0.6, "A1": 0.4}
    strategies = {"same": rr.FixedMix(mix), "near": rr.FixedMix({"A0": 0.55, "A1": 0.45})}
    result = rr.compare(random_market(600), strategies, warmup=30, benchmark=mix, **terms)
    assert result.summary().information_ratio.isna().tolist() == [True, False, True]
    assert result.verdict("information_ratio").p_value.isna().tolist() == [True, False, True]


def test_a_mix_against_itself_has_none_across_holidays_either():
    prices, mix = random_market(900), {"A0": 0.6, "A1": 0.4}
    prices.loc[(prices.index.day <= 3) & (prices.index.year > 2000), "A0"] = np.nan
    result = rr.compare(prices, {"same": rr.FixedMix(mix)}, warmup=30, benchmark=mix)
    assert result.summary().information_ratio.isna().all()


def test_a_tiny_gap_that_is_beyond_luck_is_not_called_level():
    table = pd.DataFrame(
        [["a", "b", -0.0003, -0.0004, -0.0002, 0.001]],
        columns=["strategy", "baseline", "omega_diff", "low", "high", "p_value"],
    )
    assert in_words(table) == ["a's Omega is less than 0.001 below b's; that is beyond luck."]


def test_the_rows_after_a_ruin_do_not_dilute_its_risk_and_costs():
    prices = random_market(900, 2)
    prices.iloc[200:, 0] *= 1.6 ** np.arange(701).clip(max=6)
    short = {"short": rr.FixedMix({"A0": -0.5, "A1": 1.5})}
    terms = {"warmup": 30, "min_weight": -1, "max_leverage": 2, "splits": "real", "benchmark": "A1"}
    result = rr.compare(prices, short, **terms)
    found, lived = result.summary().loc["short"], result.returns.short[: result.ruined["short"]]
    assert found.volatility == pytest.approx(lived.std() * result.per_year**0.5)
    assert found.volatility == pytest.approx(result.attribution("short").risk.sum())
    assert found.exposure == pytest.approx(1, abs=0.01)
    until_then = rr.compare(prices[: lived.index[-1]], short, **terms).summary().loc["short"]
    pd.testing.assert_series_equal(found, until_then, rtol=0.02)  # Rows a year differ a little.


def test_a_ruined_strategy_has_no_omega_in_any_table():
    prices = random_market(600, 2)
    prices.iloc[400:, 0] *= 1.6 ** np.arange(201).clip(max=6)
    strategies = {"short": rr.FixedMix({"A0": -0.5, "A1": 1.5}), "even": rr.EqualWeight()}
    terms = {"warmup": 30, "min_weight": -1, "max_leverage": 2, "splits": "real"}
    result = rr.compare(prices, strategies, **terms)
    assert list(result.ruined) == ["short"]
    assert result.omega_curve().isna().mean().tolist() == [1, 0]
    assert result.verdict().iloc[:, 2:].isna().all(axis=None)
    assert result.verdict("sharpe").iloc[:, 2:].isna().all(axis=None)
    assert result.attribution("short")[["gain", "loss"]].isna().all(axis=None)
    assert result.delisting_stress().omega_after_loss.isna().tolist() == [True, False]
    assert outcome_of(rr.compare(prices, {"s": strategies["short"]}, **terms)).isna().all(axis=None)
