"""What the solver returns, or raises."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.errors import RatioRLError

from .policy import Policy, Rule

Function = Callable[[np.ndarray], ArrayLike]


class Infeasible(RatioRLError):
    """No policy meets the limits.

    `best[i]` is the lowest level of limit i taken alone. `closest` holds levels that one policy
    reaches all together, missing the limits by the smallest common share.

    message: What cannot be met, and what can.
    best: The lowest level of each limit.
    closest: Levels that can be reached together.

    Example:
    >>> mdp = rr.UtilityMDP([[[(0.5, 0, 3), (0.5, 0, -1)]]], horizon=1)
    >>> try:
    ...     rr.solve_utility(mdp, rr.utilities.mean(), [(rr.utilities.below(0), 0.1)])
    ... except rr.Infeasible as error:
    ...     print(error.best)
    (0.5,)
    """

    def __init__(
        self, message: str, best: tuple[float, ...] = (), closest: tuple[float, ...] = ()
    ) -> None:
        super().__init__(message)
        self.best, self.closest = best, closest


class SlaterWarning(UserWarning):
    """A limit can only just be met, so the multipliers are unreliable.

    Example:
    >>> import warnings
    >>> warnings.simplefilter("ignore", rr.SlaterWarning)
    """


@dataclass(frozen=True, eq=False)
class Distribution:
    """The distribution of B: rising `totals`, each with its probability."""

    totals: np.ndarray
    probabilities: np.ndarray

    def expect(self, function: Function) -> float:
        return float(self.probabilities @ np.asarray(function(self.totals.copy()), dtype=float))

    def quantile(self, level: ArrayLike) -> np.ndarray:
        level = np.asarray(level, dtype=float)
        return np.quantile(self.totals, level, weights=self.probabilities, method="inverted_cdf")


@dataclass(frozen=True)
class Limit:
    """One limit E h(B) ≤ `limit`. It is met with room for `error` to spare."""

    name: str
    limit: float
    achieved: float
    multiplier: float  # the objective's gain per unit that the limit is eased
    error: float  # of `achieved`, from evaluation and truncation; 0 where both are exact


@dataclass(frozen=True, eq=False)
class RuleSolution:
    """One rule that itself meets the limits. Row 0 is the model solved, then each of `also_in`."""

    rule: Rule
    values: np.ndarray  # E g [model]
    achieved: np.ndarray  # E h [model, limit]
    multipliers: np.ndarray  # the prices of the limits for which the rule is best
    distributions: tuple[Distribution, ...] = field(repr=False)

    @property
    def value(self) -> float:
        return float(self.values[0])


@dataclass(frozen=True, eq=False)
class UtilitySolution:
    """The best policy. `value`, `limits` and `distribution` describe it on the true process."""

    value: float
    value_error: float  # as `Limit.error`
    limits: tuple[Limit, ...]
    gap: float  # the Lagrangian bound less the optimum found, on the tree or grid used
    multipliers_reliable: bool
    grid: int | None  # the number of points, or None where every total has its own node
    grid_value: float  # the optimum according to that tree or grid, to which `gap` refers
    truncation_error: float  # the most that the steps past `steps` can move B
    steps: int
    distribution: Distribution = field(repr=False)
    policy: Policy = field(repr=False)

    @property
    def exact(self) -> bool:
        return self.grid is None

    @property
    def achieved(self) -> np.ndarray:
        return np.array([limit.achieved for limit in self.limits])

    @property
    def multipliers(self) -> np.ndarray:
        return np.array([limit.multiplier for limit in self.limits])

    def summary(self) -> str:
        rules = len(self.policy.rules)
        lines = [f"Value {self.value:.6g}, duality gap {self.gap:.1e}"]
        lines += [
            f"{x.name}: {x.achieved:.6g} (limit {x.limit:.6g}), multiplier {x.multiplier:.4g}"
            for x in self.limits
        ]
        lines.append(f"A draw among {rules} rules" if rules > 1 else "One deterministic rule")
        if not self.exact:
            lines.append(
                f"Solved on a grid of {self.grid:,} points, whose own estimate was "
                f"{self.grid_value:.6g}; the figures above come from an independent evaluation"
            )
        if self.policy.reach.mdp.horizon is None:
            lines.append(
                f"Cut at {self.steps:,} steps, which moves B by at most {self.truncation_error:.1e}"
            )
        if not self.multipliers_reliable:
            lines.append("The multipliers are unreliable: the limits can only just be met")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.summary()
