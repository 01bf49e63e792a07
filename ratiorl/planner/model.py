"""The market that the plan is solved in: a few outcomes for each regime, as a UtilityMDP."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ratiorl.planner.periods import Periods
from ratiorl.planner.risky import SHARES
from ratiorl.storable import storable
from ratiorl.utility import UtilityMDP

PRIOR_PERIODS = 12  # each regime borrows this many periods from the whole, crashes included
BIN = 0.6  # returns within a bin of this many standard deviations become one outcome
TRACE = 1e-30  # a chance that changes no figure, but makes the solver give a state a rule


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """`outcomes` are the periods that can happen, each with its `chance` given its regime."""

    outcomes: Periods
    chance: np.ndarray
    moves: np.ndarray  # [share held, share wanted]: the share that the mandate lets one trade to

    @classmethod
    def fit(cls, past: Periods, regimes: int, step_years: float, most_moved: int) -> "Model":
        """Each regime keeps its own risk and transitions. `earning` then gives them all one mean.

        Risk can be forecast from a regime, and mean returns barely can.
        """
        logs, parts = np.log([past.relative, past.base]), []
        for regime in range(regimes):
            weight = (past.regime == regime) + PRIOR_PERIODS * past.hop / len(past.regime)
            weight /= weight.sum()
            centred = logs - (logs @ weight)[:, None]
            spread = np.sqrt(centred**2 @ weight)
            # Bins widen in the tails, where outcomes are rare and need not be told apart finely.
            bins = np.round(np.arcsinh(centred[0] / (2 * spread[0] or 1)) * 2 / BIN).astype(int)
            width = np.ptp(bins) + 1
            keys, group = np.unique(past.following * width + bins - bins.min(), return_inverse=True)
            chance = np.bincount(group, weight)
            means = np.array([np.bincount(group, weight * row) for row in centred]) / chance
            restored = spread / np.sqrt(means**2 @ chance).clip(1e-300)  # what binning lost
            fees = np.tile(np.tensordot(weight, past.fees, 1), (len(keys), 1, 1))
            growth = np.exp(means * restored[:, None])
            parts.append((np.full(len(keys), regime), keys // width, *growth, fees, chance))
        labels, after, risky, base, fees, chance = map(np.concatenate, zip(*parts, strict=True))
        facts = past.base_exposure, past.hop, step_years, past.dates
        outcomes = Periods(labels, after, risky, base, np.ones(len(chance)), fees, *facts)

        wanted = np.arange(len(SHARES))
        moves = wanted.clip(wanted[:, None] - most_moved, wanted[:, None] + most_moved)
        if not past.base_exposure:
            moves[0] = wanted  # as in a backtest, a purchase from nothing is made whole
        return cls(outcomes, chance, moves)

    @property
    def regimes(self) -> int:
        return int(self.outcomes.regime[-1]) + 1

    @property
    def cash_growth(self) -> float:
        return float(self.outcomes.cash[0])

    def earning(self, premium: float) -> "Model":
        return replace(self, outcomes=self.outcomes.earning(premium, self.chance))

    def paying(self, rate: float) -> "Model":
        return replace(self, outcomes=self.outcomes.paying(rate))

    def mdp(
        self,
        steps: int,
        regime_today: int,
        carry: Callable[[int, np.ndarray], np.ndarray] | None = None,
    ) -> UtilityMDP:
        """Two moves make a step: a trade, from `state(regime, held)`, then the market's.

        Splitting them spares the solver from repeating the market's outcomes for every holding.
        Each move gets half of cash's log growth, so that cash stays on the solver's grid.
        """
        growth, half = np.log(self.outcomes.growth(SHARES)), np.log(self.cash_growth) / 2
        shares = range(len(SHARES))
        unseen = np.setdiff1d(np.arange(self.regimes), self.outcomes.following)
        trades, markets = [], []
        for regime in range(self.regimes):
            mine = np.flatnonzero(self.outcomes.regime == regime)
            kept = np.log1p(-self.outcomes.fees[mine[0]])
            invested = state(self.regimes + regime, np.array(shares))
            for k in shares:
                trades.append([[(1, invested[a], half + kept[k, a])] for a in self.moves[k]])
                following = state(self.outcomes.following[mine], k)
                # Outcomes that differ in nothing, as cash's do, are one to the solver.
                seen: dict[tuple[int, float], float] = {(state(r, k), 0.0): TRACE for r in unseen}
                for j, x, chance in zip(following, growth[mine, k], self.chance[mine], strict=True):
                    seen[j, x] = seen.get((j, x), 0) + chance
                markets.append([[(chance, j, half + x) for (j, x), chance in seen.items()]])
        start = np.r_[np.full(len(trades), TRACE), np.zeros(len(markets))]
        start[state(regime_today, 0)] = 1
        return UtilityMDP(trades + markets, start, horizon=2 * steps, carry=carry)

    def paths(self, steps: int, count: int, regime: int, random: np.random.Generator) -> np.ndarray:
        """Outcomes [step, path] drawn from the model, starting in `regime`."""
        # Regime r's outcomes divide the interval from r to r + 1.
        ends = self.chance.cumsum()
        last = np.searchsorted(self.outcomes.regime, np.arange(self.regimes), "right") - 1
        ends[last] = np.arange(1, self.regimes + 1)
        paths, regimes = np.empty((steps, count), np.int32), np.full(count, regime)
        for step in range(steps):
            paths[step] = np.searchsorted(ends, regimes + 1 - random.random(count))
            regimes = self.outcomes.following[paths[step]]
        return paths


def state(regime: Any, held: Any) -> Any:
    return regime * len(SHARES) + held
