"""When to hold cash: a CAMDP on the equal-weight market, between full and least exposure.

One market's history holds a few cycles at most, so learning starts from a prior: that the reward
for risk is higher while the trend is up (time-series momentum), and lower when volatility has
jumped (volatility management). Which half of the year pays more is left to the evidence.
"""

import numpy as np
import pandas as pd

from ratiorl.learners.asset.model import Calendar
from ratiorl.learners.asset.training import Lesson, Log
from ratiorl.market.history import History
from ratiorl.market.regimes import SIGNALS, market_returns
from ratiorl.stats.ratios import Ratio
from ratiorl.terms.context import Context

# Mean and deviation of each effect on the market's monthly Sharpe ratio.
PRIOR = {
    "constant": (0.0, 0.03),
    "rising trend": (0.06, 0.03),
    "turbulence": (-0.06, 0.03),
    "November to April": (0.0, 0.05),
}
GIVEN_SPREAD = 0.03
FULL_SCORE = 0.1  # from this advantage on, the policy is fully invested; from its negative, least

_RECENT_DAYS, _RECENT_ROWS, _USUAL_DAYS, _USUAL_ROWS = 21, 3, 182, 12  # half-lives
_USUAL_TURBULENCE = 0.25


def _turbulence(history: History) -> np.ndarray:
    """The log of the market's recent volatility over its usual one, in standard deviations."""
    squares = pd.Series(market_returns(history) ** 2)
    gap = float(np.diff(history.days[:61]).mean())
    recent, usual = (
        squares.ewm(halflife=max(days / gap, rows)).mean().to_numpy() + 1e-18
        for days, rows in ((_RECENT_DAYS, _RECENT_ROWS), (_USUAL_DAYS, _USUAL_ROWS))
    )
    return (np.log(recent / usual) / 2 / _USUAL_TURBULENCE).clip(-3, 3)


def exposure_features(
    history: History, rows: np.ndarray, hold_days: float, given: np.ndarray
) -> np.ndarray:
    """[row, feature]: those of `PRIOR`, and then the codes of the market's own signals."""
    trend, turbulence = (history.running(x)[rows] for x in (SIGNALS["trend"], _turbulence))
    month = (history.days[rows] + round(hold_days / 2)).astype("M8[D]").astype("M8[M]").astype(int)
    winter = np.where((month + 2) % 12 < 6, 1, -1)
    return np.column_stack([np.ones(len(rows)), np.sign(trend), turbulence, winter, given])


def exposure_lesson(
    history: History,
    context: Context,
    calendar: Calendar,
    ratio: Ratio,
    market: np.ndarray,
    given: np.ndarray,
) -> Lesson | None:
    """Leaning toward the market is holding all of it, and away is holding `min_exposure`."""
    rows, cash = calendar.rows(history), context.cash_returns(history.dates)
    excess = (market - cash)[:, None] * [1, context.min_exposure]
    excess += (cash - context.omega_hurdle(history))[:, None]
    reward, cost = (
        calendar.sums(np.asarray(f(excess), float), rows) for f in (ratio.reward, ratio.cost)
    )
    if not cost.sum() > 0:
        return None
    advantage = (reward - reward.sum() / cost.sum() * cost) @ [0.5, -0.5]
    seen = ~calendar.sums(history.spans_hole, rows).astype(bool)[:, None]
    if not (seen.any() and advantage.std() > 0):
        return None
    features = exposure_features(history, rows, calendar.signals(history).hold_days, given)
    log = Log.of(features.T[..., None], reward.T[..., None], cost.T[..., None], seen)
    shared = GIVEN_SPREAD / np.sqrt(max(given.shape[1], 1))
    prior, spread = np.array([*PRIOR.values(), *[(0, shared)] * given.shape[1]]).T[:, None].copy()
    evidence = np.full(len(rows), calendar.months / calendar.hop)
    unit = float(advantage.std() * np.sqrt(calendar.months))
    return Lesson(log, np.ones((len(rows), 1)), evidence, unit, prior, spread)


def exposure_for(score: float, least: float) -> float:
    return least + (1 - least) * min(max(0.5 + score / (2 * FULL_SCORE), 0.0), 1.0)
