import numpy as np
import pytest

from ratiorl.optimise.stand_in import stand_in


@pytest.mark.parametrize("noise", [0.0, 0.002])
def test_an_index_that_is_held_is_found_and_its_noise_is_not_fitted(noise):
    rng = np.random.default_rng(0)
    returns = rng.normal(0, 0.01, (300, 1)) + rng.normal(0, 0.015, (300, 120))
    values = np.cumprod(np.r_[[rng.exponential(size=120)], 1 + returns], axis=0)
    index = values[1:].sum(axis=1) / values[:-1].sum(axis=1) - 1 + rng.normal(0, noise, 300)
    true = values[-1] / values[-1].sum()
    found, (_, expected) = stand_in(returns, index, np.ones(300))
    missed = np.linalg.norm(found - true) / np.linalg.norm(true - 1 / 120)
    assert missed < (0.8 if noise else 0.06)  # With this noise, Bayes would miss about 0.7.
    later = np.hypot(noise, 0.015 * np.linalg.norm(found - true))
    assert 0.9 * later < expected.std() < 1.6 * later
