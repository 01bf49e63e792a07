"""What a position is worth over its life, by the asset's signals and its own cost of trading."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ratiorl.learners.asset.sweeps import States, Transitions
from ratiorl.learners.asset.training import learn_advantage
from ratiorl.rl.caac import CAAC
from ratiorl.rl.carvi import CARVI
from ratiorl.storable import storable
from ratiorl.strategies.patience import cost_share, risk_renewal

_COST_LEVELS = np.linspace(0.02, 0.98, 7)  # quantiles
_SHORT_PERIODS = 1 / 4  # a power; it keeps weekly and daily turnover near monthly's


class Observed(NamedTuple):
    """Samples of the state, but for the position."""

    scores: np.ndarray  # [signal, sample]
    effects: np.ndarray  # [signal, sample]: their edges in each sample's regime
    switching: np.ndarray  # [sample]


class Replay(NamedTuple):
    """Past states, the same assets' a period later, and the market's mean gain and loss."""

    now: Observed
    then: Observed
    gain: float
    loss: float
    months: float

    def transitions(self, usual: np.ndarray) -> Transitions:
        """With `Foresight`'s features. `usual` are the signals' effects in all regimes."""
        bounds = np.quantile(self.now.switching, _COST_LEVELS[[0, -1]])

        def states(seen: Observed) -> States:
            edge = np.einsum("ks,ks->s", seen.scores, seen.effects)
            # A signal that is left out, or counts only by regime, gets no weight of its own.
            plain = np.vstack([seen.scores * (usual != 0)[:, None], edge - usual @ seen.scores])
            lasting = _lasting(seen.switching.clip(*bounds), self.months)
            return States(np.vstack([plain, plain * lasting]), edge, seen.switching)

        return Transitions(states(self.now), states(self.then), self.gain, self.loss)


def _lasting(switching: np.ndarray, months: float) -> np.ndarray:
    """How many further periods a position tends to last, at that cost."""
    return 1 / risk_renewal(switching, months) - 1


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Foresight:
    """The advantage of holding toward. The policy switches where that exceeds the cost.

    weights: [2, signal + 1], of each score and of what the regime adds to the edge. The second row
        counts for more the dearer an asset is to trade.
    costs, kept: levels of the cost, and the share of states in which the policy trades at neither.
    """

    months: float
    weights: np.ndarray
    costs: np.ndarray
    kept: np.ndarray

    @classmethod
    def learn(
        cls, learner: CARVI | CAAC, replay: Replay, usual: np.ndarray, sweeps: int | None
    ) -> tuple["Foresight", np.ndarray]:
        """It, and the progress by sweep."""
        moves = replay.transitions(usual)
        trained = learn_advantage(learner, moves, sweeps)
        weights = trained.weights.reshape(2, -1)
        costs = np.quantile(replay.now.switching, _COST_LEVELS)
        base, slope = weights @ moves.now.features[: weights.shape[1]]
        advantages = base + _lasting(costs, replay.months)[:, None] * slope
        kept = (np.abs(advantages) < costs[:, None]).mean(axis=1)
        return cls(replay.months, weights, costs, kept), trained.progress

    @property
    def usual_cost(self) -> np.ndarray:
        """The median, as an array of one."""
        return self.costs[[len(self.costs) // 2]]

    def cost_share(self, switching: np.ndarray) -> np.ndarray:
        """By asset: what one period must earn back of a trade's cost."""
        return cost_share(switching, self.months, self.renewal(switching))

    def effects(self, usual: np.ndarray, today: np.ndarray, switching: np.ndarray) -> np.ndarray:
        """[asset, signal]: what each unit of a score adds to the advantage."""
        seen = np.minimum(np.maximum(switching, self.costs[0]), self.costs[-1])
        lasting = _lasting(seen, self.months)
        weights = self.weights[0] + lasting[:, None] * self.weights[1]
        return weights[:, :-1] + weights[:, -1:] * (today - usual)

    def renewal(self, switching: np.ndarray) -> np.ndarray:
        """By asset: the chance that a period's state sets the position afresh.

        One swing beyond the band lasts several short periods, so they count for less.
        """
        beyond = 1 - np.interp(switching, self.costs, self.kept)
        return beyond * min(self.months, 1) ** _SHORT_PERIODS
