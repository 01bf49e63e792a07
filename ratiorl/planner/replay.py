"""Following a rule, or shares fixed in advance, along paths of periods."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ratiorl.planner.model import state
from ratiorl.planner.money import after_flow
from ratiorl.planner.periods import Periods
from ratiorl.planner.risky import SHARES
from ratiorl.stats.bootstrap import BlockBootstrap
from ratiorl.utility import Rule

BLOCK_YEARS = 1.0


def path_count(steps: int) -> int:
    return 20_000 if steps <= 120 else 10_000 if steps <= 300 else 5_000


def reshuffled(past: Periods, steps: int, random: np.random.Generator) -> np.ndarray:
    """Periods [step, path], in blocks that run on as history did."""
    size = len(past.relative)
    block = max(1, min(round(BLOCK_YEARS / past.years), size // past.hop // 3))
    return BlockBootstrap(size, block, past.hop).paths(random, steps, path_count(steps))


@dataclass(frozen=True, eq=False)
class Replay:
    """`paths[step, path]` picks from `periods`, and `flows[step]` arrives at that step's end."""

    periods: Periods
    paths: np.ndarray
    flows: np.ndarray
    capital: float
    held: int = 0  # the place on the menu before the first trade
    promised: np.ndarray | float = 0.0  # [step]: money to come, which the rule counts as wealth

    def follow(self, rule: Rule) -> Iterator[np.ndarray]:
        """Wealth after each step. A replay shorter than the rule follows its last steps."""
        periods, count = self.periods, self.paths.shape[1]
        gains = (1 - periods.fees) * (periods.growth(SHARES) * periods.cash[:, None])[:, None, :]
        held, wealth = np.full(count, self.held), np.full(count, float(self.capital))
        first = rule.steps - len(self.paths)
        promised = np.broadcast_to(self.promised, len(self.paths))
        for i, (drawn, flow) in enumerate(zip(self.paths, self.flows, strict=True)):
            chosen = rule.act(
                first + i, state(periods.regime.take(drawn), held), wealth + promised[i]
            )
            wealth = after_flow(wealth * gains.take(state(state(drawn, held), chosen)), flow)
            held = chosen
            yield wealth

    def final(self, rule: Rule) -> np.ndarray:
        return deque(self.follow(rule), maxlen=1).pop()

    def fixed(self, shares: np.ndarray | float) -> np.ndarray:
        """Final wealth when each step rebalances to its share, whatever has happened."""
        return deque(self.growing(shares, self.flows), maxlen=1).pop()

    def growing(self, shares: np.ndarray | float, flows: np.ndarray) -> Iterator[np.ndarray]:
        """Wealth after each step at such shares. The caller may change it in place."""
        shares = np.broadcast_to(shares, len(self.paths))
        wealth, move, gains = np.full(self.paths.shape[1], float(self.capital)), None, np.ones(1)
        moves = zip(np.r_[SHARES[self.held], shares].tolist(), shares.tolist(), strict=False)
        for drawn, flow, this_move in zip(self.paths, flows.tolist(), moves, strict=True):
            if this_move != move:
                move, gains = this_move, self._gains(*this_move)
            wealth *= gains.take(drawn)
            wealth = after_flow(wealth, flow) if flow else wealth
            yield wealth

    def _gains(self, held: float, share: float) -> np.ndarray:
        """Each period's growth. Fees are known on the menu, and interpolated between."""
        periods, blend = self.periods, np.maximum(1 - np.abs(SHARES - share) / SHARES[1], 0)
        upkeep = periods.fees.diagonal(axis1=1, axis2=2) @ blend
        if held == 0:
            fee = periods.fees[:, 0] @ blend
        else:
            fee = upkeep + periods.fees[:, 0, -1] * abs(share - held)
        return (1 - fee) * periods.growth(np.array(share))[:, 0] * periods.cash
