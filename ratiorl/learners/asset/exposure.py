"""When to hold cash: a CAMDP on the equal-weight market, between full and least exposure.

One market's history holds a few cycles at most, so learning starts from a prior: that the reward
for risk is higher while the trend is up (time-series momentum), and lower when volatility has
jumped (volatility management). Which half of the year pays more is left to the evidence.
"""

import numpy as np
import pandas as pd

from ratiorl.learners.asset.evidence import Evidence, Posterior, Sums
from ratiorl.learners.asset.foresight import Observed, Replay
from ratiorl.learners.asset.model import Calendar, Experience, trading_costs
from ratiorl.learners.asset.signals import Panel
from ratiorl.market.dates import DAYS_PER_YEAR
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
GIVEN_SD = 0.03
FULL_SCORE = 0.1  # from this advantage on, the policy is fully invested; from its negative, least
BAND_SHARE = 0.5  # of the learned no-trade band: to be late costs more than the prior allows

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


def _outcomes(history: History, context: Context, calendar: Calendar, ratio: Ratio) -> np.ndarray:
    """[(reward, cost), period, action]: of holding all of the market, and `min_exposure` of it."""
    market, cash = Panel.of(history, context).market, context.cash_returns(history.dates)
    excess = (market - cash)[:, None] * [1, context.min_exposure]
    excess += (cash - context.omega_hurdle(history))[:, None]
    rows, payoffs = calendar.rows(history), (ratio.reward, ratio.cost)
    return np.array([calendar.sums(np.asarray(f(excess), float), rows) for f in payoffs])


def exposure_posterior(
    experience: Experience, ratio: Ratio, features: np.ndarray
) -> Posterior | None:
    """From the periods that have `features`. None if they cannot tell the two actions apart."""
    history, calendar, periods = experience.history, experience.calendar, len(features)
    reward, cost = history.cached(_outcomes, experience.context, calendar, ratio)[:, :periods]
    if not cost.sum() > 0:
        return None
    advantage = (reward - reward.sum() / cost.sum() * cost) @ [0.5, -0.5]
    seen = ~calendar.sums(history.spans_hole, experience.rows[:periods]).astype(bool)[:, None]
    if not (seen.any() and advantage.std() > 0):
        return None
    sums = Sums.of(features.T[..., None], reward.T[..., None], cost.T[..., None], seen)
    given = features.shape[1] - len(PRIOR)
    shared = [(0, GIVEN_SD / np.sqrt(max(given, 1)))] * given
    mean, deviation = np.array([*PRIOR.values(), *shared]).T[:, None].copy()
    worth = np.full(periods, calendar.months / calendar.hop)
    unit = float(advantage.std() * np.sqrt(calendar.months))
    evidence = Evidence(sums, np.ones((periods, 1)), worth, calendar.blocks(periods), unit)
    return Posterior(evidence, mean, deviation)


def _market_volatility(history: History) -> np.ndarray:
    """The usual one, for a month."""
    gap = float(np.diff(history.days[:61]).mean())
    squares = pd.Series(market_returns(history) ** 2)
    variance = squares.ewm(halflife=max(_USUAL_DAYS / gap, _USUAL_ROWS)).mean().to_numpy()
    return np.sqrt(variance * DAYS_PER_YEAR / 12 / gap) + 1e-9


def exposure_switching(
    history: History, context: Context, rows: np.ndarray, months: float
) -> np.ndarray:
    """[row]: the edge, held for one period, that would just pay for trading the whole market."""
    among = Panel.of(history, context).scored[rows]
    costs = (trading_costs(history, context, rows) * among).sum(axis=1) / among.sum(axis=1).clip(1)
    return costs / (months * history.running(_market_volatility)[rows])


def exposure_replay(experience: Experience, features: np.ndarray, effects: np.ndarray) -> Replay:
    """Recent transitions among the periods that have `features`, which must have a next."""
    calendar, known = experience.calendar, len(features)

    def observed(periods: np.ndarray) -> Observed:
        terms = experience.history, experience.context, experience.rows[periods], calendar.months
        scores = features[periods].T
        return Observed(scores, effects[:, None] + 0 * scores, exposure_switching(*terms))

    periods = calendar.replayed(np.ones(known), known)
    gain, loss = experience.gains_and_losses[:known].mean(axis=0)
    return Replay(observed(periods), observed(periods + calendar.hop), gain, loss, calendar.months)


def exposure_for(score: float, least: float) -> float:
    return least + (1 - least) * min(max(0.5 + score / (2 * FULL_SCORE), 0.0), 1.0)
