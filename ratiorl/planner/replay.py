"""Following a policy, or a constant mix, along paths of periods."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ratiorl.utility import Rule

from .evidence import Figures
from .model import state
from .periods import SHARES, Periods
from .terms import Terms

BLOCK_YEARS = 1.0


def bootstrap(past: Periods, steps: int, count: int, random: np.random.Generator) -> np.ndarray:
    """Periods [step, path], in blocks that run on as history did, wrapping round at its end."""
    size = len(past.relative)
    block = max(1, min(round(BLOCK_YEARS / past.years), size // past.hop // 3))
    starts = random.integers(size, size=(-(-steps // block), count), dtype=np.int32)
    which, within = np.divmod(np.arange(steps, dtype=np.int32), block)
    return (starts[which] + past.hop * within[:, None]) % size


@dataclass(frozen=True)
class Replay:
    """`paths[step, path]` picks from `periods`. Every path starts in cash, with a wealth of 1."""

    periods: Periods
    paths: np.ndarray
    cash_growth: float  # log growth in one step

    def follow(self, rules: Sequence[Rule], weights: Sequence[float]) -> Iterator[np.ndarray]:
        """Log growth after each step. The paths are shared out among the rules, by weight."""
        count = self.paths.shape[1]
        edges = np.round(np.cumsum([0, *weights]) * count).astype(int)
        groups = [
            (r, slice(a, b)) for r, a, b in zip(rules, edges, edges[1:], strict=False) if b > a
        ]
        gains = np.log1p(-self.periods.fees) + self.periods.growth(SHARES)[:, None, :]
        gains += self.cash_growth
        held, totals = np.zeros(count, np.int64), np.zeros(count)
        for step, periods in enumerate(self.paths):
            states = state(self.periods.regime[periods], held)
            chosen = np.concatenate([r.act(2 * step, states[x], totals[x]) for r, x in groups])
            totals = totals + gains.take((periods * len(SHARES) + held) * len(SHARES) + chosen)
            held = chosen
            yield totals

    def final(self, rule: Rule) -> np.ndarray:
        return deque(self.follow([rule], [1]), maxlen=1).pop()

    def earning(self, premium: float) -> "Replay":
        return replace(self, periods=self.periods.earning(premium))

    def constant(self, share: float) -> np.ndarray:
        """Final log growth when every step rebalances to `share`."""
        # Fees are known for the menu's shares, and are interpolated between them.
        blend = [np.interp(share, SHARES, unit) for unit in np.eye(len(SHARES))]
        entry = np.log1p(-self.periods.fees[:, 0] @ blend)
        upkeep = np.log1p(-self.periods.fees.diagonal(axis1=1, axis2=2) @ blend)
        gains = self.cash_growth + self.periods.growth(share) + upkeep
        return (entry - upkeep)[self.paths[0]] + sum(gains.take(step) for step in self.paths)


def measure(terms: Terms, totals: np.ndarray, chances: np.ndarray | None = None) -> Figures:
    """The figures of a sample of log growth, or of a distribution with these `chances`."""
    chances = np.full(len(totals), 1 / len(totals)) if chances is None else chances
    values = [terms.reached(totals), terms.lost(totals), terms.shortfall(totals), np.exp(totals)]
    # Rounding drops the trace of probability given to other starting states.
    goal, loss, shortfall, mean = (round(float(chances @ value), 12) for value in values)
    poor, median = np.exp(np.quantile(totals, [0.05, 0.5], weights=chances, method="inverted_cdf"))
    return Figures(goal, loss, shortfall, mean, float(median), float(poor))


def best_constant(
    terms: Terms, replay: Replay
) -> tuple[float | None, list[tuple[float, float, float]]]:
    """The best share to the nearest 1%, if any meets the limits.

    Also gives (share, loss chance, goal chance) at every 5%.
    """
    scores: dict[int, tuple[bool, float, float]] = {}
    curve: list[tuple[float, float, float]] = []

    def score(percent: int) -> np.ndarray:
        totals = replay.constant(percent / 100)
        excess = max((h(totals).mean() - level for h, level in terms.limits), default=0)
        merit = terms.maximize(totals).mean() if excess <= 0 else -excess
        scores[percent] = excess <= 0, merit, np.exp(totals).mean()  # mean wealth breaks ties
        return totals

    for percent in range(0, 101, 5):
        totals = score(percent)
        loss, goal = (float(function(totals).mean()) for function in (terms.lost, terms.reached))
        curve.append((percent / 100, loss, goal))
    near = max(scores, key=scores.__getitem__)
    for percent in set(range(max(near - 4, 0), min(near + 5, 101))) - {near}:
        score(percent)
    best = max(scores, key=scores.__getitem__)
    return (best / 100 if scores[best][0] else None), curve
