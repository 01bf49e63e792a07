"""The asset's CAMDP as a table, on which the exact solver can check the linear learners."""

import numpy as np

from ratiorl.learners.asset.foresight import Foresight, Observed, Replay
from ratiorl.learners.asset.sweeps import SIDES, SWITCHED
from ratiorl.rl.camdp import CAMDP

LEVELS = 9
MAGNIFIED = 30  # the tilt's effects, beside the market's: or a walk would take millions of steps


def discretised(replay: Replay, foresight: Foresight, usual: np.ndarray) -> CAMDP:
    """State `2 * level + held`, and action `held` next, where 0 is toward and 1 is away.

    The levels are quantiles of the learned advantage over the asset's cost of switching. Rewards,
    costs and the chances of the next level are the means over each level's real transitions.
    """

    def merit(seen: Observed) -> np.ndarray:
        effects = foresight.effects(usual, seen.effects.T, seen.switching)
        return (effects * seen.scores.T).sum(axis=1) / (seen.switching + 1e-12)

    replay = replay._replace(gain=replay.gain / MAGNIFIED, loss=replay.loss / MAGNIFIED)
    merits, moves = merit(replay.now), replay.transitions(usual)
    # Each cut is some sample's own merit, so that no level is empty.
    cuts = np.unique(np.quantile(merits, np.arange(LEVELS) / LEVELS, method="lower"))[1:]
    now, then = (cuts.searchsorted(x, "right") for x in (merits, merit(replay.then)))
    levels, visits = len(cuts) + 1, np.bincount(now)
    chances = np.bincount(now * levels + then, minlength=levels**2).reshape(levels, -1)
    edge, switching = (np.bincount(now, x) / visits for x in (moves.now.edge, moves.now.switching))

    # [level, held, action, next level, next held]
    transition = (chances / visits[:, None])[:, None, None, :, None] * np.eye(2)[:, None]
    reward = moves.gain + edge[:, None, None] * SIDES[:, 0]
    cost = moves.loss + moves.fee_price * switching[:, None, None] * SWITCHED[..., 0]
    return CAMDP(
        transition.repeat(2, axis=1).reshape(2 * levels, 2, 2 * levels),
        reward.repeat(2, axis=1).reshape(-1, 2),
        cost.reshape(-1, 2),
    )
