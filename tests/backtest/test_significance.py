import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.backtest.significance import in_words, omega_differences
from tests.markets import fair_market, omega, planted_market

PAIRS = [(0, 1), (0, 2), (0, 3), (4, 1), (4, 2), (4, 3)]


def test_luck_is_taken_for_skill_about_once_in_twenty_families():
    tables = (fair_market(400, seed).pct_change().to_numpy()[1:] for seed in range(200))
    claims = sum((omega_differences(table, PAIRS).p_value <= 0.05).any() for table in tables)
    assert 2 <= claims <= 17  # Binomial(200, 0.05) falls here 99% of the time.


def test_one_interval_has_the_width_that_repeated_sampling_gives():
    samples = np.random.default_rng(0).normal(0.0004, 0.01, (500, 2000, 2))
    spread = np.std([omega(x[:, 0]) - omega(x[:, 1]) for x in samples])
    found = pd.concat([omega_differences(x, [(0, 1)]) for x in samples[:10]])
    assert (found.high - found.low).mean() == pytest.approx(2 * 1.96 * spread, rel=0.1)


def test_more_comparisons_widen_the_intervals_which_agree_with_the_p_values():
    for seed in range(10):
        table = fair_market(500, seed).pct_change().to_numpy()[1:] + np.eye(6)[0] * 0.0005
        one, many = omega_differences(table, PAIRS[:1]), omega_differences(table, PAIRS)
        assert many.low[0] < one.low[0] and many.p_value[0] >= one.p_value[0]
        assert ((many.p_value <= 0.05) == (many.low * many.high > 0)).all()


def test_nothing_is_claimed_of_twins_or_of_a_short_history():
    table = fair_market(300).pct_change().to_numpy()[1:, [0, 0, 1]]
    assert omega_differences(table, [(0, 1), (0, 2)]).p_value[0] == 1
    assert omega_differences(table[:30], [(0, 2)]).p_value.isna().all()


def test_the_verdict_leads_with_the_blend_and_finds_a_strong_signal():
    strategies = {"even": rr.EqualWeight(), "carvi": rr.OmegaRL(), "blend": rr.Blend()}
    verdict = rr.compare(planted_market(8000, strength=2), strategies).verdict()
    assert list(verdict) == ["strategy", "baseline", "omega_diff", "low", "high", "p_value"]
    assert verdict.baseline.tolist() == ["blend", "even"] and (verdict.low > 0).all()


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
