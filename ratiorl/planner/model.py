"""The market that the plan is solved in: a few outcomes for each regime, as a UtilityMDP."""

from dataclasses import dataclass, replace

import numpy as np

from ratiorl.utility import UtilityMDP

from .periods import SHARES, Periods

PRIOR_PERIODS = 12  # each regime borrows this many periods from the whole, crashes included
BIN = 0.6  # returns within a bin of this many standard deviations become one outcome
TRACE = 1e-30  # a chance that changes no figure, but makes the solver give a state a rule


@dataclass(frozen=True)
class Model:
    """`outcomes` are the periods that can happen, each with its `chance` given its regime."""

    outcomes: Periods
    chance: np.ndarray
    regimes: int

    @classmethod
    def fit(cls, past: Periods, regimes: int, mean_growth: float) -> "Model":
        """Each regime keeps its own risk and transitions, but all get the one `mean_growth`.

        Risk can be forecast from a regime, and mean returns barely can.
        """
        logs, parts = np.log(past.relative), []
        for regime in range(regimes):
            weight = (past.regime == regime) + PRIOR_PERIODS * past.hop / len(logs)
            weight /= weight.sum()
            centred = logs - weight @ logs
            spread = np.sqrt(weight @ centred**2)
            # Bins widen in the tails, where outcomes are rare and need not be told apart finely.
            bins = np.round(np.arcsinh(centred / (2 * spread or 1)) * 2 / BIN).astype(int)
            keys, group = np.unique(np.c_[past.following, bins], axis=0, return_inverse=True)
            chance = np.bincount(group, weight)
            means = np.bincount(group, weight * centred) / chance
            means *= spread / (np.sqrt(chance @ means**2) or 1)  # restore what binning lost
            relative = np.exp(means) * mean_growth / (chance @ np.exp(means))
            fees = np.tile(np.tensordot(weight, past.fees, 1), (len(keys), 1, 1))
            parts.append((np.full(len(keys), regime), keys[:, 0], relative, fees, chance))
        labels, following, relative, fees, chance = map(np.concatenate, zip(*parts, strict=True))
        outcomes = replace(past, regime=labels, following=following, relative=relative, fees=fees)
        return cls(outcomes, chance, regimes)

    def mdp(self, steps: int, cash_growth: float, regime_today: int) -> UtilityMDP:
        """Two moves make a step: a trade, from `state(regime, held)`, then the market's.

        Splitting them spares the solver from repeating the market's outcomes for every holding.
        Each move gets half of cash's log growth, so that cash stays on the solver's grid.
        """
        growth, half = self.outcomes.growth(SHARES), cash_growth / 2
        shares = range(len(SHARES))
        unseen = np.setdiff1d(np.arange(self.regimes), self.outcomes.following)
        trades, markets = [], []
        for regime in range(self.regimes):
            mine = np.flatnonzero(self.outcomes.regime == regime)
            kept = np.log1p(-self.outcomes.fees[mine[0]])
            invested = state(self.regimes + regime, np.array(shares))
            for k in shares:
                trades.append([[(1, invested[a], half + kept[k, a])] for a in shares])
                following = state(self.outcomes.following[mine], k)
                seen = np.c_[self.chance[mine], following, half + growth[mine, k]].tolist()
                markets.append([seen + [(TRACE, state(r, k), half) for r in unseen]])
        start = np.r_[np.full(len(trades), TRACE), np.zeros(len(markets))]
        start[state(regime_today, 0)] = 1
        return UtilityMDP(trades + markets, start, horizon=2 * steps)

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


def state(regime: np.ndarray | int, held: np.ndarray | int) -> np.ndarray:
    return np.asarray(regime * len(SHARES) + held)
