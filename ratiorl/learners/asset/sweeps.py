"""One sweep of CARVI, and one of CAAC, over real transitions with the position in the state.

A state is a sample's features and the position held, toward (+1) or away (−1). An action is the
next position. Both actions are tried from both positions, since our trades move no price. Arrays
are [held, action, sample], and amounts are in units of a view.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ratiorl.rl.rules import actor_signal, carvi_td_error, critic_td_error

SIDES = np.array([1.0, -1.0])[:, None]
SWITCHED = np.abs(SIDES[:, None] - SIDES)  # [held, action, 1]: the amount traded
SHARPNESS = 10.0  # the actor's log odds, for an advantage as large as the cost of switching


@dataclass(frozen=True, eq=False)
class States:
    features: np.ndarray  # [feature, sample]
    edge: np.ndarray  # what holding toward adds to the reward
    switching: np.ndarray  # the cost of trading one unit

    @cached_property
    def fees(self) -> np.ndarray:
        return SWITCHED * self.switching


@dataclass(frozen=True, eq=False)
class Transitions:
    """Each sample on a decision's date, and the same asset a period later.

    gain, loss: the market's own mean reward and cost in a period.
    """

    now: States
    then: States
    gain: float
    loss: float

    @cached_property
    def reward(self) -> np.ndarray:
        return self.gain + SIDES * self.now.edge

    @cached_property
    def fee_price(self) -> float:
        """A fee is as often a smaller gain as a larger loss. All of it is counted in the cost, at
        the market's rate of exchange between the two."""
        return self.loss / self.gain

    @cached_property
    def cost(self) -> np.ndarray:
        return self.loss + self.fee_price * self.now.fees

    @cached_property
    def gain_matrix(self) -> np.ndarray:
        """What whitens the features, so that one step size suits every direction."""
        features = self.now.features
        squares = features @ features.T / features.shape[1]
        varies = squares.diagonal() > 1e-20
        per_size = varies / np.sqrt(squares.diagonal() + ~varies)
        scale = np.outer(per_size, per_size)
        return np.linalg.pinv(squares * scale, 1e-6, hermitian=True) * scale / features.shape[1]

    def along_gradient(self, signal: np.ndarray) -> np.ndarray:
        """[..., feature]: the samples' signals times the gradient of a linear value, summed."""
        return signal @ self.now.features.T @ self.gain_matrix


def _action_values(states: States, weights: np.ndarray, fee_value: float) -> np.ndarray:
    return SIDES * (weights @ states.features) - fee_value * states.fees


def carvi_sweep(
    moves: Transitions, weights: np.ndarray, reference_value: float, ratio: float
) -> tuple[np.ndarray, float]:
    """Equation (5), with Q(s, held, a) = V(s_ref) + a · advantage(s) − ρ · fee.

    Returns the updates to the advantage's weights, and to V(s_ref).
    """
    fee_value = ratio * moves.fee_price
    q = reference_value + _action_values(moves.now, weights, fee_value)
    # What is held in the next state is this state's action.
    next_value = reference_value + _action_values(moves.then, weights, fee_value).max(axis=1)
    errors = carvi_td_error(moves.reward, moves.cost, ratio, next_value, reference_value, q)
    toward, away = errors.sum(axis=0) / 2
    return moves.along_gradient((toward - away) / 2), float(errors.mean())


def chance_toward(advantage: np.ndarray, switching: np.ndarray) -> np.ndarray:
    """[held, sample]: the actor's softmax over the advantage, less the cost of switching."""
    log_odds = SHARPNESS * (advantage + SIDES * switching) / (switching + 1e-12)
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def caac_sweep(
    moves: Transitions, actor: np.ndarray, critics: np.ndarray, means: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Algorithm 2, with critics V(s, held) = held · critic(s) for reward and for cost.

    The actor takes the natural gradient, with an entropy bonus that makes its score settle at the
    advantage. Returns the updates to the actor, the critics and the means.
    """
    score = actor @ moves.now.features
    toward = chance_toward(score, moves.now.switching)
    values, next_values = (critics @ each.features for each in (moves.now, moves.then))
    errors = [
        critic_td_error(payoff, mean, SIDES * next_value, (SIDES * value)[:, None])
        for payoff, mean, next_value, value in zip(
            (moves.reward, moves.cost), means, next_values, values, strict=True
        )
    ]
    # [critic, held, sample], under the policy
    expected = np.array([each[:, 1] + toward * (each[:, 0] - each[:, 1]) for each in errors])
    signal = actor_signal(errors[0], errors[1], means[0], means[1]).sum(axis=0) * (means[1] / 2)
    return (
        moves.along_gradient((signal[0] - signal[1]) / 2 - score),
        moves.along_gradient((expected[:, 0] - expected[:, 1]) / 2),
        expected.mean(axis=(1, 2)),
    )
