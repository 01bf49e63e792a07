"""How much of the differences in mean return to believe.

Risk is estimated well and mean returns badly. So the table of means [regime, action] is split into
three effects, and each is shrunk by how far it stands out of its own noise.
"""

import numpy as np

from ratiorl.model.outcomes import Outcomes

# Belief in an effect starts where its mean square is this many times what chance would give.
# The bar is highest for an action's own effect, since one sleeve's good decade seldom repeats.
_CAUTION = np.array([3.0, 9.0, 3.0])


class Evidence:
    def __init__(self, outcomes: Outcomes, member: np.ndarray) -> None:
        # With no evidence, a unit invested earns the same in every allocation.
        self.loading = outcomes.exposure / max(outcomes.exposure.mean(), 1e-12)
        size = member.sum(axis=1)
        frequency = size / size.sum()
        means = member @ outcomes.excess / np.maximum(size, 1)[:, None]
        market = outcomes.excess.mean(axis=1, keepdims=True)
        own = outcomes.excess - market * self.loading

        def noise(values: np.ndarray) -> tuple[float, float]:
            """The mean square that chance gives the overall mean, and the regimes' departures."""
            squares = ((values - values.mean(axis=0)) ** 2).mean(axis=1)
            variance = member @ squares / np.maximum(size, 1)
            periods = len(values) / outcomes.hop
            return squares.mean() / periods, (1 - frequency) @ variance / periods

        noises = (noise(market)[1] * np.mean(self.loading**2), *noise(own))
        seen = [frequency @ (effect**2).mean(axis=1) for effect in self._effects(means, frequency)]
        self.doubt = np.minimum(_CAUTION * np.array(noises) / np.maximum(seen, 1e-100), 1) ** 2

    def _effects(self, means: np.ndarray, frequency: np.ndarray) -> list[np.ndarray]:
        """The regime's effect, the action's, and that of the two together."""
        market = means.mean(axis=1, keepdims=True)
        own = means - market * self.loading
        action = np.broadcast_to(frequency @ own, own.shape)
        return [(market - frequency @ market) * self.loading, action, own - action]

    def luck(self, means: np.ndarray, frequency: np.ndarray) -> np.ndarray:
        """The part of the mean returns [regime, action] that is put down to chance."""
        return np.tensordot(self.doubt, self._effects(means, frequency), axes=1)
