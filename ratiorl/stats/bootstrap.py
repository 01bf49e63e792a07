"""The circular block bootstrap, which resamples a series and keeps its short-run dependence."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class BlockBootstrap:
    """Blocks of `block` samples out of `size`, from uniform starts, wrapping round at the end.

    Within a block the samples are `stride` apart: give the `hop` of overlapping periods, and each
    one starts where the one before it ends.
    """

    size: int
    block: int
    stride: int = 1

    def _starts(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        return rng.integers(self.size, size=shape, dtype=np.int32)

    def paths(self, rng: np.random.Generator, steps: int, count: int) -> np.ndarray:
        """Sample numbers [step, path]."""
        starts = self._starts(rng, -(-steps // self.block), count)
        which, within = np.divmod(np.arange(steps, dtype=np.int32), self.block)
        return (starts[which] + self.stride * within[:, None]) % self.size

    def counts(self, rng: np.random.Generator) -> np.ndarray:
        """How often each sample is drawn in one resample of the whole series."""
        return np.bincount(self.paths(rng, self.size, 1).ravel(), minlength=self.size)

    def sums(self, rng: np.random.Generator, values: np.ndarray, draws: int) -> np.ndarray:
        """Totals [draw, series] of `values` [sample, series], every series on the same samples.

        Each draw has the whole number of blocks nearest to `size` samples.
        """
        from scipy.sparse import csr_array

        block_sums = np.zeros(values.shape)
        for within in range(self.block):
            block_sums += np.roll(values, -self.stride * within, axis=0)
        starts = self._starts(rng, draws, max(1, round(self.size / self.block)))
        rows = np.arange(0, starts.size + 1, starts.shape[1])
        drawn = csr_array((np.ones(starts.size), starts.ravel(), rows), shape=(draws, self.size))
        return drawn @ block_sums
