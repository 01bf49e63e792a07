"""What one might do instead of a plan: a constant mix, a glide path, or the 4% rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ratiorl.planner.evidence import Reachable
from ratiorl.planner.money import RUINED, Money, cash_path
from ratiorl.planner.replay import Replay
from ratiorl.planner.terms import Terms

# The share at risk by years from the target date, as in a typical target-date fund.
GLIDE_YEARS, GLIDE_SHARES = (-25, 0, 7), (0.9, 0.5, 0.3)
FOUR_PERCENT, FOUR_PERCENT_SHARE = 0.04, 0.6


def glide_path(terms: Terms, steps: int) -> np.ndarray:
    """The share at each step. The target date is the retirement, or else the plan's end."""
    target = terms.money.saving_months(terms.years) / 12 if terms.money else terms.years
    return np.interp(np.arange(steps) * terms.years / steps - target, GLIDE_YEARS, GLIDE_SHARES)


def four_percent_rule(money: Money, years: float, replay: Replay) -> tuple[np.ndarray, np.ndarray]:
    """Each path's final wealth, and its monthly withdrawal: 4% a year of the wealth on retiring."""
    steps = len(replay.paths)
    retired = money.months(years, steps)[1]
    retire = money.retire or money.start  # Without the withdrawals, nothing else would say so.
    flows = replace(money, withdraw=0.0, retire=retire).schedule(years, steps)
    monthly = np.full(replay.paths.shape[1], money.capital * FOUR_PERCENT / 12)
    for step, wealth in enumerate(replay.growing(FOUR_PERCENT_SHARE, flows)):
        if retired[: step + 1].any():
            wealth -= monthly * retired[step]
            wealth[wealth < 0] = RUINED
        else:
            monthly = np.maximum(wealth, 0) * FOUR_PERCENT / 12
    return wealth, monthly


@dataclass(frozen=True)
class ConstantMixes:
    best: float  # to the nearest 1%: within the limits, or else the closest to them
    curve: tuple[tuple[float, float, float], ...]  # (share, loss chance, goal chance), every 5%
    reachable: Reachable

    @classmethod
    def search(cls, terms: Terms, replays: Sequence[Replay]) -> "ConstantMixes":
        """By the objective in the first replay, and the limits in them all."""
        scores: dict[int, tuple[bool, float, float]] = {}
        medians: dict[float, float] = {}
        curve = []

        def excess(wealth: np.ndarray) -> float:
            return max((h(wealth).mean() / (x or 1e-12) - 1 for h, x in terms.limits), default=0)

        def score(percent: int) -> np.ndarray:
            wealth = replays[0].fixed(percent / 100)
            over = excess(wealth)
            # Once some mix is within the limits, one that is not needs no closer look.
            if over <= 0 or not medians:
                over = max([over, *(excess(other.fixed(percent / 100)) for other in replays[1:])])
            merit = terms.maximize(wealth).mean() if over <= 0 else -over
            scores[percent] = over <= 0, merit, wealth.clip(0).mean()  # mean wealth breaks ties
            if over <= 0:
                medians[percent / 100] = float(np.median(wealth.clip(0)))
            return wealth

        for percent in range(0, 101, 5):
            wealth = score(percent)
            loss, goal = (float(h(wealth).mean()) for h in (terms.lost, terms.reached))
            curve.append((percent / 100, loss, goal))
        near = max(scores, key=scores.__getitem__)
        for percent in sorted(set(range(max(near - 4, 0), min(near + 5, 101))) - {near}):
            score(percent)

        first, share = replays[0], max(medians, key=medians.__getitem__, default=None)
        in_cash = cash_path(first.capital, first.flows, first.periods.cash[0])
        ends = float(in_cash.min() if in_cash.min() < 0 else in_cash[-1])
        reachable = Reachable(ends, share, 0.0 if share is None else medians[share])
        return cls(max(scores, key=scores.__getitem__) / 100, tuple(curve), reachable)
