"""The market as a CAMDP: the state is regime x allocation held, the action an allocation."""

import numpy as np

from ratiorl.core.camdp import CAMDP
from ratiorl.model.bootstrap import BlockBootstrap
from ratiorl.model.outcomes import Outcomes
from ratiorl.model.shrinkage import Shrinkage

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
