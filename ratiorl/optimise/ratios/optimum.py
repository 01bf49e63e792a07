"""The weights with the best Sharpe or Omega ratio, from programs far smaller than the whole.

Few legs are held, so a program is solved on some, and others enter while its duals say that they
would help (column generation). Few periods are near breaking even, so Omega's program merges the
sure losers into one period and the sure winners into another, and splits off any that it got wrong.
Either way the last program proves its answer optimal for the whole.
"""

import math
from contextlib import suppress

import numpy as np

from ratiorl.errors import RatioRLError
from ratiorl.optimise.ratios import programs
from ratiorl.optimise.ratios.canonical import padded
from ratiorl.optimise.ratios.cone import Cone

# Where a search starts. These change its speed, and not its answer.
_FIRST_LEGS, _SPARE_LEGS, _NEAR_PERIODS = 48, 3, 70
_ROUGH = 0.4  # legs that would still help, for each one chosen
_MANY_LEGS, _INTERIOR_STEPS, _SHRINK = 120, 14, 0.3
# Multipliers this near a bound may be on it.
_TIE = 1e-7
# In units of each leg's variance. It keeps the answer finite where some mix has no variance.
_RIDGE = 1e-7


def best_sharpe(returns: np.ndarray, reward: np.ndarray, cone: Cone) -> np.ndarray | None:
    """Weights that sum to 1 with the best reward to volatility; None if no reward is positive."""
    search = _Search(returns, reward, cone)
    search.minimise_variance()
    return search.weights()


def best_omega(
    returns: np.ndarray, mean: np.ndarray, cone: Cone, near: np.ndarray | None = None
) -> np.ndarray | None:
    """Weights that sum to 1 with the best mean to loss; None if no mean is positive.

    Weights `near` the answer, such as yesterday's, save time. They change it by rounding at most:
    where several portfolios tie, they are ignored.
    """
    if near is not None and near @ mean > 0:
        search = _Search(returns, mean, cone)
        search.start_from(near)
        with suppress(RatioRLError):
            if search.is_rewarded() and search.minimise_loss():
                return search.weights()
    search = _Search(returns, mean, cone)
    search.minimise_variance(roughly=True)
    if not search.is_rewarded():
        return None
    with suppress(RatioRLError):  # These steps only save time.
        search.approach_least_loss()
    if search.ever_loses():
        search.minimise_loss()
    return search.weights()


def best_without_loss(returns: np.ndarray, cone: Cone, safe: np.ndarray) -> np.ndarray | None:
    """Weights that sum to 1 with the highest mean among those that never lose, if any gain.

    The search starts from `safe`, which is one of them but for rounding.
    """
    search = _Search(returns, returns.mean(axis=0), cone)
    search.start_from(safe)
    warm = False
    if np.count_nonzero(search.y) > _MANY_LEGS:
        with suppress(RatioRLError):  # These steps only save time.
            search.approach_most_mean()
            warm = True
    search.maximise_mean_without_loss(warm)
    return search.weights()


class _Search:
    """Sizes `y` of every leg, in units of its own volatility, and the legs `chosen` to solve on."""

    def __init__(self, returns: np.ndarray, reward: np.ndarray, cone: Cone) -> None:
        self.returns, self.cone = returns, cone
        scale = np.sqrt(np.einsum("ti,ti->i", returns, returns) / len(returns))
        largest = scale.max()
        scale[scale <= 1e-9 * largest] = largest
        self.factor = cone.sign / scale[cone.asset]  # from an asset's returns to its leg's
        self.weight = largest / scale[cone.asset]  # from a leg's size to an unscaled weight
        self.reward = reward[cone.asset] * self.factor
        self.reward /= max(np.abs(self.reward).max(), 1e-300)
        self.y = np.zeros(len(cone.asset))

    def start_from(self, weights: np.ndarray) -> None:
        self.y = np.maximum(weights[self.cone.asset] * self.cone.sign / self.weight, 0)
        lost = ((self.returns @ weights < 0) @ self.returns)[self.cone.asset] * self.factor
        self._focus(lost - self.reward * (lost @ self.y) / max(self.reward @ self.y, 1e-12))

    def _focus(self, benefit: np.ndarray) -> None:
        """Choose the legs that are held or must be, and a few of the next best."""
        needed = (self.y > 0) | (self.cone.low > 0)
        benefit[needed], count = np.inf, np.count_nonzero(needed)
        self._choose(np.argsort(-benefit, kind="stable")[: count + count // 4 + _SPARE_LEGS])

    def _choose(self, chosen: np.ndarray) -> None:
        self.chosen = chosen
        self.legs = self.returns.T[self.cone.asset[chosen]]
        self.legs *= self.factor[chosen, None]
        self.all_rules = self.cone.rules(chosen) * self.weight
        self.rules = self.all_rules[:, chosen]

    def _benefit(self, periods: np.ndarray, reward: float, prices: np.ndarray) -> np.ndarray:
        """What one more unit of each leg would add, given a program's multipliers."""
        returned = (periods @ self.returns)[self.cone.asset] * self.factor
        return returned + reward * self.reward - prices @ self.all_rules

    def _admit(self, benefit: np.ndarray, tolerance: float) -> bool:
        """Choose the legs that would help most, and say whether there were any."""
        benefit[self.chosen] = -np.inf
        if benefit.max() <= tolerance:
            return False
        best = np.argsort(-benefit, kind="stable")[: max(len(self.chosen) // 2, 16)]
        self._choose(np.concatenate([self.chosen, best[benefit[best] > tolerance]]))
        return True

    def _quadratic(
        self, curvature: np.ndarray, reward: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        curvature.flat[:: len(curvature) + 1] += _RIDGE
        y, prices = programs.least_variance(curvature, reward, self.rules, self.y[self.chosen])
        self.y[self.chosen] = y
        return y, prices

    def minimise_variance(self, roughly: bool = False) -> None:
        """A start for another search need not wait for the last few legs."""
        periods, cone, first = len(self.returns), self.cone, np.arange(len(self.y))
        if len(first) > _FIRST_LEGS:  # The most rewarding, and enough to be fully invested.
            first = np.argsort(-np.where(cone.low > 0, np.inf, self.reward), kind="stable")
            room = np.cumsum(np.minimum(cone.high, 1)[first] * (cone.sign[first] > 0))
            first = first[: max(_FIRST_LEGS, np.searchsorted(room, 1.5) + (cone.low > 0).sum())]
        self._choose(first)
        while True:
            means = self.legs.sum(axis=1) / periods
            covariance = self.legs @ self.legs.T / periods - means * means[:, None]
            y, prices = self._quadratic(covariance, self.reward[self.chosen])
            if len(y) == len(self.y):
                return
            benefit = self._benefit((y @ means - y @ self.legs) / periods, 1, prices)
            benefit[self.chosen] = 0
            if roughly and self.is_rewarded() and (benefit > 0).sum() < _ROUGH * len(y):
                return
            if not self._admit(benefit, 1e-9):
                return

    def approach_least_loss(self) -> None:
        """Move near Omega's optimum, so that the simplex method needs few pivots.

        At a fixed mean, the least loss is the least sum of |z| over the periods' returns z. These
        are primal-dual Newton steps on sqrt(z² + width²), as the width shrinks.
        """
        z = self.y[self.chosen] @ self.legs
        width = math.sqrt(z @ z / len(z)) / 4
        slope = None
        for _ in range(max(1, round(1.5 * math.log2(np.count_nonzero(self.y) / 5)))):
            if z.min() >= 0:  # No loss is the least.
                return
            y, reward = self.y[self.chosen], self.reward[self.chosen]
            size = np.sqrt(z * z + width**2)
            sign = z / size
            bend = (1 - sign * (sign if slope is None else slope.clip(-1, 1))) / size
            weighted, unit = self.legs * np.sqrt(bend), bend.sum()
            gradient, mean = self.legs @ sign, reward @ y
            ratio = gradient @ y / mean
            stiffness = 30 * ratio / mean  # A penalty holds the mean where it is.
            curvature = weighted @ weighted.T + stiffness * reward * reward[:, None]
            pull = ratio * reward + curvature @ y - gradient
            y, prices = self._quadratic(curvature / unit, pull / unit)
            moved = y @ self.legs
            slope, z, width = sign + bend * (moved - z), moved, width / 2
            reward_price = ratio + stiffness * (mean - reward @ y)
            self._focus(self._benefit(-slope, reward_price, prices * unit))

    def minimise_loss(self) -> bool:
        """Find the optimum, and say whether it is the only one."""
        z = self.y[self.chosen] @ self.legs
        sides = np.array([z < 0, z >= 0], dtype=float)
        apart = np.zeros(len(z), dtype=bool)
        while True:
            near = min(padded(_NEAR_PERIODS + 3 * np.count_nonzero(self.y) // 2) - 2, len(z))
            apart[np.argpartition(np.abs(z), near - 1)[:near]] = True
            merged = sides * ~apart
            periods = np.concatenate([self.legs @ merged.T, self.legs[:, apart]], axis=1).T
            y, losing, loss, prices = programs.least_loss(
                periods, self.reward[self.chosen], self.rules, self.y[self.chosen]
            )
            self.y[self.chosen], z = y, y @ self.legs
            wrong = z * (merged[0] - merged[1]) > 1e-10
            shares = losing[:2] @ merged
            shares[apart] = losing[2:]
            benefit = self._benefit(shares, loss, prices)
            candidates = self.cone.asset[benefit > -_TIE]
            if not self._admit(benefit, 1e-8) and not wrong.any():
                # The only one if its assets are as many as the equations that fix their sizes.
                even = np.count_nonzero(np.abs(losing - 0.5) < 0.5 - _TIE)
                return len(set(candidates.tolist())) == 1 + even + np.count_nonzero(prices > _TIE)
            apart |= wrong

    def approach_most_mean(self) -> None:
        """Move near the best portfolio that never loses, by primal-dual interior-point steps.

        Each period's return has a `slack` above zero, and a `price` on keeping it there.
        """
        nets = self.cone.sign * self.weight
        self.y /= nets @ self.y
        z, best = self.y[self.chosen] @ self.legs, self.reward @ self.y
        width = math.sqrt(z @ z / len(z))
        slack, price = z.clip(0) + width / 2, np.full(len(z), best / width / len(z) / 2)
        for _ in range(_INTERIOR_STEPS):
            net, bend = nets[self.chosen], price / slack
            centred = price + _SHRINK * (slack @ price) / len(z) / slack
            weighted = self.legs * np.sqrt(bend)
            curvature = weighted @ weighted.T
            unit = curvature.diagonal().mean()
            stiffness = 100 * unit  # A penalty holds the net total at 1.
            pull = self.reward[self.chosen] + self.legs @ centred + (stiffness - best) * net
            curvature += stiffness * net * net[:, None]
            y, prices = self._quadratic(curvature / unit, pull / unit)
            z, best = y @ self.legs, best + stiffness * (net @ y - 1)
            priced = centred - bend * z
            slack, price = np.maximum(z, _SHRINK * slack), np.maximum(priced, _SHRINK * price)
            self._focus(self._benefit(priced, 1, prices * unit) - best * nets)

    def maximise_mean_without_loss(self, warm: bool) -> None:
        """Each period is a rule: that the portfolio does not lose in it."""
        z = self.y[self.chosen] @ self.legs
        barred, net = np.zeros(len(z), dtype=bool), self.cone.sign * self.weight
        near = _NEAR_PERIODS + 3 * np.count_nonzero(self.y) // 2
        self.y *= warm  # The least variance is far from this optimum, and a poor start.
        while True:
            barred[np.argsort(z)[:near]] = True
            rules = np.concatenate([self.rules, -self.legs[:, barred].T])
            y, best, prices = programs.most_reward(
                self.reward[self.chosen], rules, net[self.chosen], self.y[self.chosen]
            )
            self.y[self.chosen], z = y, y @ self.legs
            periods = np.zeros(len(z))
            periods[barred] = prices[len(self.rules) :]
            benefit = self._benefit(periods, 1, prices[: len(self.rules)]) - best * net
            if not self._admit(benefit, 1e-8) and z[~barred].min(initial=0) >= -1e-9 * y.sum():
                return

    def ever_loses(self) -> bool:
        return bool((self.y[self.chosen] @ self.legs).min() < 0)

    def is_rewarded(self) -> bool:
        return bool(self.reward @ self.y > 1e-8)

    def weights(self) -> np.ndarray | None:
        if not self.is_rewarded():
            return None
        sizes = np.where(self.y > 1e-9 * self.y.max(), self.y, 0) * self.weight
        weights = np.bincount(self.cone.asset, self.cone.sign * sizes, self.returns.shape[1])
        return weights / weights.sum()
