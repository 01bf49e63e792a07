"""What past periods say of an action's edge: half its effect on reward − ρ·cost in one period.

The edge is linear in the features, with weights [code, feature] for a period's regime codes. So
all that the past says of it is in sums, which are made once for each period and shared by refits.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

TOWARD, AWAY = 0, 1
_CELLS_AT_ONCE = 100_000
_MOST_JOINT = 500  # weights, whose precision is inverted as a whole
_OVERLAP = 1.06
_STRONG = 3.0  # standard errors, beyond which an effect's prior is widened


@dataclass(frozen=True, eq=False)
class Sums:
    """Each period's samples, summed."""

    counts: np.ndarray  # [period]
    squares: np.ndarray  # [period, feature, feature]
    edges: np.ndarray  # [period, feature, (reward, cost)]: features times half the actions' gap
    totals: np.ndarray  # [period, (reward, cost)], at the mean of the two actions

    @classmethod
    def of(
        cls, features: np.ndarray, reward: np.ndarray, cost: np.ndarray, seen: np.ndarray
    ) -> "Sums":
        """From arrays [feature or action, period, slot], whose samples are the slots `seen`."""
        columns = (*features, *((x[TOWARD] - x[AWAY]) / 2 for x in (reward, cost)))
        products = np.empty((len(seen), len(features), len(columns)))
        at_once = max(_CELLS_AT_ONCE // seen.shape[1], 1)
        for first in range(0, len(seen), at_once):
            part = slice(first, first + at_once)
            both = np.stack([x[part] * seen[part] for x in columns], axis=1, dtype=float)
            products[part] = both[:, :-2] @ both.transpose(0, 2, 1)
        totals = [(x * seen).sum(axis=(0, 2), dtype=float) / 2 for x in (reward, cost)]
        return cls(
            seen.sum(axis=1), products[..., :-2], products[..., -2:], np.column_stack(totals)
        )

    def first(self, periods: int) -> "Sums":
        return Sums(*(values[:periods] for values in vars(self).values()))

    def swapped(self, periods: np.ndarray) -> "Sums":
        """With the two actions' outcomes exchanged in the periods marked."""
        return replace(self, edges=self.edges * np.where(periods, -1, 1)[:, None, None])


@dataclass(frozen=True, eq=False)
class Evidence:
    """Sums, and how to read them.

    codes: [period, code], the regime.
    worth: [period], how many independent observations each of its samples is worth.
    blocks: [period], the number of its block. Blocks are nearly independent of each other.
    unit: what an edge of 1 adds to reward − ρ·cost.
    """

    sums: Sums
    codes: np.ndarray
    worth: np.ndarray
    blocks: np.ndarray
    unit: float

    @cached_property
    def ratio(self) -> float:
        """That of choosing at random."""
        reward, cost = self.worth @ self.sums.totals
        return float(reward / cost)

    @cached_property
    def _by_regime(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct rows of the codes, and the squares in each. There are seldom many."""
        order = np.lexsort(self.codes.T)
        codes, squares = self.codes[order], self.sums.squares[order]
        squares *= self.worth[order, None, None]
        starts = np.flatnonzero(np.r_[True, (codes[1:] != codes[:-1]).any(axis=1)])
        return codes[starts], np.add.reduceat(squares, starts)

    @cached_property
    def information(self) -> np.ndarray:
        """[code, feature]: each weight's precision, were the others known."""
        codes, squares = self._by_regime
        return codes.T**2 @ squares.diagonal(axis1=1, axis2=2)

    def joint_information(self, among: np.ndarray) -> np.ndarray:
        """The precision of these codes' weights, flattened."""
        codes, squares = self._by_regime
        pairs = codes[:, among, None] * codes[:, None, among]
        side = len(among) * squares.shape[1]
        return np.tensordot(pairs, squares, (0, 0)).transpose(0, 2, 1, 3).reshape(side, side)

    @cached_property
    def outcomes(self) -> np.ndarray:
        """[(reward, cost), code, feature]: the features times what the action did to each."""
        return (self.codes.T * (self.worth / self.unit)) @ self.sums.edges.transpose(2, 0, 1)

    def predicted(self, weights: np.ndarray) -> np.ndarray:
        """[code, feature]: the features times the edge that these weights predict."""
        codes, squares = self._by_regime
        return codes.T @ (squares @ (codes @ weights)[..., None])[..., 0]

    def errors_by_block(self, weights: np.ndarray | None = None) -> np.ndarray:
        """[block, code, feature]: the features times the edge that the weights leave over."""
        errors = self.sums.edges @ (np.array([1, -self.ratio]) / self.unit)
        if weights is not None:
            errors -= np.einsum("pab,pb->pa", self.sums.squares, self.codes @ weights)
        shape = (self.blocks[-1] + 1, np.count_nonzero(self.blocks == 0), -1)
        codes, errors = (
            np.vstack([x, np.zeros((shape[0] * shape[1] - len(x), x.shape[1]))]).reshape(shape)
            for x in (self.codes * self.worth[:, None], errors)
        )
        return codes.transpose(0, 2, 1) @ errors


@dataclass(frozen=True, eq=False)
class Posterior:
    """Evidence, and a normal prior on each weight.

    noisiness: [feature], how many times noisier its evidence is than `worth` assumes.
    """

    evidence: Evidence
    prior_mean: np.ndarray
    prior_sd: np.ndarray
    noisiness: np.ndarray | float = 1.0

    @cached_property
    def decay(self) -> np.ndarray:
        """How hard each weight is pulled to its prior mean."""
        return self.noisiness / self.prior_sd**2

    @cached_property
    def first_error(self) -> np.ndarray:
        """The gradient of the log posterior, where all weights are zero."""
        reward, cost = self.evidence.outcomes
        return reward - self.evidence.ratio * cost + self.decay * self.prior_mean

    @cached_property
    def precisions(self) -> np.ndarray:
        return self.evidence.information + self.decay

    def curved(self, weights: np.ndarray) -> np.ndarray:
        """The precision matrix times these weights."""
        return self.evidence.predicted(weights) + self.decay * weights

    @cached_property
    def _joint(self) -> tuple[np.ndarray, np.ndarray]:
        """The codes whose prior is loosest, and the inverse of their weights' precision. Among
        thousands of weights the rest are held by their priors, and so hardly move each other."""
        count = max(_MOST_JOINT // self.prior_sd.shape[1], 1)
        among = np.argsort(-self.prior_sd.max(axis=1), kind="stable")[:count]
        prior = np.diag(self.decay[among].ravel())
        return among, np.linalg.inv(self.evidence.joint_information(among) + prior)

    def uncurved(self, errors: np.ndarray) -> np.ndarray:
        """The inverse of `curved`, on [..., code, feature]. It is exact up to `_MOST_JOINT`."""
        (among, inverse), moves = self._joint, errors / self.precisions
        joint = errors[..., among, :]
        moves[..., among, :] = (joint.reshape(-1, len(inverse)) @ inverse).reshape(joint.shape)
        return moves

    @cached_property
    def ridge(self) -> np.ndarray:
        """The likeliest weights, by conjugate gradients: one step, where `uncurved` is exact."""
        error = self.first_error
        weights, direction, last = np.zeros_like(error), 0 * error, 1.0
        for _ in range(error.size):
            move = self.uncurved(error)
            if (size := float(np.vdot(error, move))) < 1e-8:
                break
            direction, last = move + size / last * direction, size
            curved = self.curved(direction)
            step = size / np.vdot(direction, curved)
            weights, error = weights + step * direction, error - step * curved
        return weights

    @cached_property
    def covariance(self) -> np.ndarray:
        """[feature, code, code], of the weights' errors. It adds the noise between blocks of
        periods, which allows for assets that move together, to what the prior may hide."""
        noise = self.uncurved(self.evidence.errors_by_block(self.ridge)).transpose(2, 1, 0)
        # Neighbouring blocks overlap a little, and a spread measured on few has Student's tails.
        noise *= _OVERLAP * (1 + 2.5 / max(noise.shape[2] - 1, 1))
        (among, inverse), (codes, features) = self._joint, self.prior_sd.shape
        pull = self.decay * self.prior_sd
        hidden = np.eye(codes) * (pull / self.precisions).T[:, None] ** 2
        joint = (inverse * pull[among].ravel()).reshape(len(among), features, -1)
        hidden[:, among[:, None], among] = joint.transpose(1, 0, 2) @ joint.transpose(1, 2, 0)
        return noise @ noise.transpose(0, 2, 1) + hidden

    def calibrated(self, given: int = 0) -> "Posterior":
        """With the noise as measured between blocks, and a looser prior on any effect that is too
        strong to be chance.

        The built-in signals are well known and have faded before, so their chance is no less than
        `worth` assumes. The last `given` features may be far noisier than that: a score that is
        the same throughout a sector makes a few bets, however many assets it covers.
        """
        edges, information = self.evidence.errors_by_block(), self.evidence.information.clip(1e-6)
        built_in = np.arange(edges.shape[2]) < edges.shape[2] - given
        chance = np.maximum((edges**2).sum(axis=0), information * built_in)
        surplus = (edges.sum(axis=0) ** 2 - _STRONG**2 * chance).clip(0)
        noisiness = (len(edges) * edges[:, 0].var(axis=0) / information[0] * ~built_in).clip(1)
        prior_sd = np.sqrt(self.prior_sd**2 + surplus / information**2)
        return replace(self, prior_sd=prior_sd, noisiness=noisiness)
