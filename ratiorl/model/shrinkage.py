"""Shrinking a menu's mean returns toward a prior, since means are estimated far worse than risk.

The prior is that every asset earns the same premium per unit of its volatility, in every regime.
The table of means [regime, action] departs from it by three effects, as in a two-way analysis of
variance: the regime's, the action's and their interaction. Each is shrunk by its F statistic.
"""

import numpy as np

from ratiorl.model.outcomes import Outcomes

# An effect is shrunk to nothing until its F statistic passes these. The bar is highest for an
# action's own effect, since one sleeve's good decade seldom repeats.
_CRITICAL_F = np.array([3.0, 9.0, 3.0])


class Shrinkage:
    """`intensity` is the share taken off each effect. `member` [regime, sample] is 0 or 1."""

    def __init__(self, outcomes: Outcomes, member: np.ndarray) -> None:
        self.loading = outcomes.loading / max(np.linalg.norm(outcomes.loading), 1e-12)
        size = member.sum(axis=1)
        frequency = size / size.sum()
        means = member @ outcomes.excess / np.maximum(size, 1)[:, None]

        def sampling_variance(values: np.ndarray) -> tuple[float, float]:
            """Of the overall mean, and of the regimes' departures from it."""
            squares = ((values - values.mean(axis=0)) ** 2).mean(axis=1)
            variance = member @ squares / np.maximum(size, 1)
            periods = len(values) / outcomes.hop
            return squares.mean() / periods, (1 - frequency) @ variance / periods

        premium, residual = self._split(outcomes.excess)
        noise = np.array([sampling_variance(premium)[1], *sampling_variance(residual)])
        seen = [frequency @ (effect**2).mean(axis=1) for effect in self._effects(means, frequency)]
        self.intensity = np.minimum(_CRITICAL_F * noise / np.maximum(seen, 1e-100), 1) ** 2

    def _split(self, returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns [..., action] as their least-squares fit on the loadings, and the residual."""
        premium = np.outer(returns @ self.loading, self.loading)
        return premium, returns - premium

    def _effects(self, means: np.ndarray, frequency: np.ndarray) -> list[np.ndarray]:
        """The regime's effect, the action's, and their interaction."""
        premium, residual = self._split(means)
        action = np.broadcast_to(frequency @ residual, residual.shape)
        return [premium - frequency @ premium, action, residual - action]

    def removed(self, means: np.ndarray, frequency: np.ndarray) -> np.ndarray:
        """The part of the mean returns [regime, action] that is put down to sampling error."""
        return np.tensordot(self.intensity, self._effects(means, frequency), axes=1)
