"""The market as a CAMDP: the state is regime x allocation held, the action an allocation."""

import numpy as np

from ratiorl.learners.menu.outcomes import Outcomes
from ratiorl.rl.camdp import CAMDP
from ratiorl.stats.bootstrap import BlockBootstrap

_BLOCK_DAYS = 91


class MenuModel:
    """Outcomes sorted into regimes. State `regime * actions + held`."""

    def __init__(self, outcomes: Outcomes, labels: np.ndarray, regimes: int, shrink: bool) -> None:
        self.outcomes, self.labels, self.regimes = outcomes, labels, regimes
        self.member = (labels == np.arange(regimes)[:, None]).astype(float)
        self.shrinkage = Shrinkage(outcomes, self.member) if shrink else None

    def resample(self, rng: np.random.Generator) -> np.ndarray:
        """How often each sample is drawn in one bootstrap of quarter-long blocks."""
        block = max(1, round(_BLOCK_DAYS / self.outcomes.days_apart))
        return BlockBootstrap(len(self.labels), block).counts(rng)

    def camdp(self, counts: np.ndarray | None = None) -> CAMDP:
        """The model estimated from the samples, each taken `counts` times."""
        outcomes, regimes, hop = self.outcomes, self.regimes, self.outcomes.hop
        samples, actions, _ = outcomes.reward.shape
        counts = np.ones(samples) if counts is None else counts
        # One average sample is added to each regime, so that an unseen one behaves as the whole.
        share = (self.member + 1 / counts.sum()) * counts
        size = share.sum(axis=1)
        share /= size[:, None]
        reward, cost = (share @ x.reshape(samples, -1) for x in (outcomes.reward, outcomes.cost))
        reward = reward.reshape(regimes, actions, actions)
        if self.shrinkage:
            reward -= self.shrinkage.removed(share @ outcomes.excess, size / size.sum())[:, None, :]

        moves = (share[:, :-hop] * outcomes.linked) @ self.member[:, hop:].T + 1e-6
        moves /= moves.sum(axis=1, keepdims=True)
        transition = np.zeros((regimes, actions, actions, regimes, actions))
        for action in range(actions):
            transition[:, :, action, :, action] = moves[:, None, :]
        states = regimes * actions
        return CAMDP(
            transition.reshape(states, actions, states),
            reward.reshape(states, actions),
            cost.reshape(states, actions),
        )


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
