import numpy as np
import pandas as pd
import pytest

from ratiorl.stats.significance import differences, mean_over_deviation, omega_differences
from tests.markets import fair_market, omega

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


def test_a_gap_is_claimed_only_if_it_stands_over_the_cautious_threshold_too():
    table = np.random.default_rng(0).normal([0.0006, 0], [0.002, 0.01], (3000, 2))
    plain = omega_differences(table, [(0, 1)]).iloc[0]
    near, far = (omega_differences(table, [(0, 1)], 0, table - x).iloc[0] for x in (1e-4, 2e-3))
    assert plain.omega_diff == near.omega_diff == far.omega_diff
    assert 0 < near.low < plain.low and near.p_value <= 0.05
    assert far.low < 0 < far.high and far.p_value == 1


def test_a_gap_in_sharpe_is_seldom_claimed_of_series_with_the_same_ratio():
    rng, sharpe = np.random.default_rng(0), mean_over_deviation("sharpe", 12)
    tables = (0.2 + rng.standard_t(5, (100, 240, 1)) + rng.standard_t(5, (100, 240, 2))) * [1, 3]
    assert sum(differences(sharpe, x, [(0, 1)]).p_value[0] <= 0.05 for x in tables) <= 10


def test_a_series_with_no_figure_leaves_the_others_intervals_as_they_are():
    table = np.random.default_rng(0).normal(size=(300, 3))
    table[:, 2] = np.nan
    found = omega_differences(table, [(0, 1), ([0, 2], [1, 1])])
    assert found.iloc[1].isna().all()
    assert np.allclose(found.iloc[0], omega_differences(table[:, :2], [(0, 1)]).iloc[0])
