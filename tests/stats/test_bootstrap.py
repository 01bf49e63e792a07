import numpy as np
import pytest

from ratiorl.stats.bootstrap import BlockBootstrap


def test_a_block_runs_on_by_the_stride_and_wraps_round():
    paths = BlockBootstrap(10, 4, stride=3).paths(np.random.default_rng(0), 7, 200)
    steps = np.diff(paths, axis=0) % 10
    assert paths.shape == (7, 200) and set(paths[0]) == set(range(10))
    assert (np.delete(steps, 3, axis=0) == 3).all() and (steps[3] != 3).any()


def test_every_sample_is_drawn_once_on_average():
    rng = np.random.default_rng(0)
    counts = np.array([BlockBootstrap(23, 5).counts(rng) for _ in range(2000)])
    assert (counts.sum(axis=1) == 23).all()
    np.testing.assert_allclose(counts.mean(axis=0), 1, atol=0.08)


def test_blocks_keep_the_variance_that_autocorrelation_adds():
    shocks = np.random.default_rng(0).normal(size=20_001)
    values = (shocks[1:] + shocks[:-1])[:, None] * [1, -1]  # variance 2, long-run variance 4

    def variance(block):
        sums = BlockBootstrap(len(values), block).sums(np.random.default_rng(1), values, 500)
        assert (sums[:, 0] == -sums[:, 1]).all()
        return sums[:, 0].var() / len(values)

    assert variance(50) == pytest.approx(4, rel=0.2)
    assert variance(1) == pytest.approx(2, rel=0.2)
