"""The market as a CAMDP for one asset, learned from every asset's every period.

The state is the asset's signals and the regime. The portfolio is the equal-weight market, and the
action adds a small lean toward the asset or away from it. Reward and cost are that portfolio's
gains and losses over the period. Our trades do not move prices, so both outcomes are seen.
"""

from dataclasses import dataclass, replace

import numpy as np

from ratiorl.core.camdp import CAMDP
from ratiorl.core.lean import Lesson, Log
from ratiorl.core.lean_loops import AWAY, TOWARD
from ratiorl.errors import InputError
from ratiorl.market.dates import DAYS_PER_YEAR, periods_per_year
from ratiorl.market.history import History
from ratiorl.model.asset_signals import AssetSignals, Panel
from ratiorl.model.ratios import Ratio
from ratiorl.trading.context import Context
from ratiorl.trading.options import PERIODS_A_YEAR

LEAN = 0.1  # the size of a lean, as a share of a typical asset's risk
# Prior deviations of an effect, in monthly Sharpe ratio for each standard deviation of a signal.
SPREAD, REGIME_SPREAD = 0.02, 0.012
_MOST_INDEPENDENT = 50  # a date's assets are worth half as many observations, up to this many
_STRONG = 3.0  # standard errors, beyond which an effect's prior is widened
_BURN_IN_DAYS, _LEAST_DAYS = 182, 300
_CELLS_AT_ONCE = 100_000


def holding_months(context: Context) -> float:
    """How far ahead views look and costs are spread: to the next trade, and a month at least."""
    return max(12 / PERIODS_A_YEAR[context.rebalance], 1.0)


@dataclass(frozen=True)
class Calendar:
    """Overlapping holding periods of `hop` × `stride` rows, decided on every `stride`th row."""

    stride: int
    hop: int
    lag: int
    months: float
    days_a_row: float

    @classmethod
    def of(cls, history: History, context: Context) -> "Calendar":
        if history.days[-1] - history.days[0] < _LEAST_DAYS:
            raise InputError(
                f"The history to {history.dates[-1]:%Y-%m-%d} ({history.length} rows) is too short "
                "to learn from: it needs a year or so. Give earlier prices, a longer warm-up or a "
                "later start."
            )
        a_month = periods_per_year(history.dates) / 12
        months = max(holding_months(context), round(1 / a_month))
        stride = max(
            1, int(a_month / 4)
        )  # four starts a month carry nearly all that every row would
        hop = max(1, round(months * a_month / stride))
        return cls(stride, hop, context.lag, months, round(DAYS_PER_YEAR / 12 / a_month * 2) / 2)

    def signals(self, history: History) -> AssetSignals:
        given = tuple(filter(history.is_by_asset, history.signal_names))
        wait = round(self.days_a_row * (self.lag + 0.5))
        return AssetSignals(wait, self.months * DAYS_PER_YEAR / 12, self.days_a_row < 10, given)

    def rows(self, history: History) -> np.ndarray:
        """The decision rows whose periods have ended."""
        first = int(history.days.searchsorted(history.days[0] + _BURN_IN_DAYS))
        return np.arange(first, history.length - self.lag - self.hop * self.stride, self.stride)

    def sums(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """[period, ...]: a table by row, summed over each period. The rows are `stride` apart."""
        blocks = len(rows) + self.hop - 1
        held = values[rows[0] + self.lag + 1 :][: blocks * self.stride]
        totals = held.reshape(blocks, self.stride, *held.shape[1:]).sum(axis=1)
        return sum(totals[k : k + len(rows)] for k in range(self.hop))  # type: ignore[return-value]

    def blocks(self, periods: int) -> np.ndarray:
        """Each period's block. Blocks are long enough to be nearly independent of each other."""
        return np.arange(periods) // (self.hop * (3 if self.months < 3 else 2))


@dataclass(frozen=True, eq=False)
class Experience:
    """Every period of the whole table, made once. A fit reads only those that it has seen."""

    log: Log
    move_squares: np.ndarray  # [period]: of what the lean earned, before gains are told from losses
    edge_squares: np.ndarray  # [period, 2, 2]: of what it added to reward and to cost

    @classmethod
    def of(
        cls, history: History, context: Context, calendar: Calendar, ratio: Ratio
    ) -> "Experience":
        key = (cls, context, calendar, ratio)
        return history.shared(key, lambda: _replay(history.whole(), context, calendar, ratio))

    def unit(self, periods: int, ratio: float) -> float:
        """What a lean adds to reward − ρ·cost for each unit that it adds to the Sharpe ratio."""
        price = np.array([1, -ratio])
        squares = price @ self.edge_squares[:periods].sum(axis=0) @ price
        moves = self.move_squares[:periods].sum()
        return float(np.sqrt(squares / moves)) if squares > 0 and moves > 1e-12 else 1.0


def _replay(history: History, context: Context, calendar: Calendar, ratio: Ratio) -> Experience:
    panel, rows, signals = (
        Panel.of(history, context),
        calendar.rows(history),
        calendar.signals(history),
    )
    shape = (len(rows), len(history.assets))
    features = np.empty((*shape, len(signals.names)), np.float32)
    at_once = max(1, _CELLS_AT_ONCE // shape[1])
    for first in range(0, len(rows), at_once):
        features[first : first + at_once] = signals.scores(history, panel, rows[first:][:at_once])
    seen = panel.scored[rows] & ~calendar.sums(history.spans_hole, rows).astype(bool)[:, None]

    # Each row counts alike whatever the market's volatility, and a period's mean is monthly.
    scale = np.sqrt(calendar.hop * calendar.stride * calendar.months)
    risk = panel.typical_volatility[:, None]
    weight = np.divide(1 / (LEAN * scale), risk, out=np.zeros_like(risk), where=risk > 0)
    market = (panel.market - context.omega_hurdle(history))[:, None]
    moves = np.diff(panel.moves, axis=0)
    reward, cost = np.empty((2, *shape, 2), np.float32)
    for action, sign in ((TOWARD, 1), (AWAY, -1)):
        excess = market + sign * LEAN * risk * moves
        reward[..., action] = calendar.sums(ratio.reward(excess) * weight, rows)
        cost[..., action] = calendar.sums(ratio.cost(excess) * weight, rows)
    edges = np.array([x[..., TOWARD] - x[..., AWAY] for x in (reward, cost)], float) * seen / 2
    return Experience(
        Log.of(features, reward, cost, seen),
        ((calendar.sums(moves, rows) * seen / scale) ** 2).sum(axis=1),
        np.einsum("apn,bpn->pab", edges, edges),
    )


def asset_lesson(
    experience: Experience, calendar: Calendar, codes: np.ndarray, is_given: np.ndarray
) -> Lesson | None:
    """The periods that have `codes`, with a prior of no effect. None if they had no cost."""
    log = experience.log.first(len(codes))
    reward, cost = log.totals.sum(axis=0)
    if not cost > 0:
        return None
    assets = np.diff(log.starts).clip(1)
    evidence = assets.clip(max=_MOST_INDEPENDENT) / (2 * assets) * calendar.months / calendar.hop
    # The market's own signals share one regime's worth of prior, however many they are.
    spread = REGIME_SPREAD / np.sqrt(np.where(is_given, is_given.sum(), 1))
    spread[0] = SPREAD
    spread = spread[:, None].repeat(log.features.shape[1], axis=1)
    unit = experience.unit(len(codes), reward / cost)
    return Lesson(log, codes, evidence, unit, 0 * spread, spread)


def _block_sums(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, np.flatnonzero(np.diff(blocks, prepend=-1)))


def widened(lesson: Lesson, blocks: np.ndarray) -> Lesson:
    """The lesson, with a looser prior on any effect that is too strong to be chance."""
    pulls = _block_sums(lesson.pulls(lesson.means[0] / lesson.means[1]), blocks)
    information = (np.diag(lesson.curvature) - lesson.spread.ravel() ** -2).clip(1e-6)
    chance = np.maximum((pulls**2).sum(axis=0), information)  # as measured, or as assumed
    surplus = (pulls.sum(axis=0) ** 2 - _STRONG**2 * chance).clip(0)
    if not surplus.any():
        return lesson
    variance = (surplus / information**2).reshape(lesson.spread.shape)
    return replace(lesson, spread=np.sqrt(lesson.spread**2 + variance))


def uncertainty(
    lesson: Lesson, blocks: np.ndarray, weights: np.ndarray, ratio: float
) -> np.ndarray:
    """The covariance of the flattened weights' errors: the noise between blocks of periods, which
    allows for assets that move together, and what the prior's pull may have hidden."""
    noise = _block_sums(lesson.pulls(ratio) - lesson.explained(weights), blocks)
    inverse = np.linalg.inv(lesson.curvature)
    return inverse @ (noise.T @ noise + np.diag(lesson.spread.ravel() ** -2)) @ inverse


def binned(lesson: Lesson, bins: int = 5) -> CAMDP:
    """The CAMDP with a state for each quantile of the exact view. The next is a fresh draw."""
    log, sizes = lesson.log, np.diff(lesson.log.starts)
    by_period = lesson.context @ lesson.exact(lesson.means[0] / lesson.means[1])
    views = (log.features * by_period.repeat(sizes, axis=0)).sum(axis=1)
    cuts = np.quantile(views, np.arange(1, bins) / bins)
    states = np.unique(cuts.searchsorted(views), return_inverse=True)[1]
    evidence = lesson.evidence.repeat(sizes)
    visits = np.bincount(states, evidence)
    reward, cost = (
        np.column_stack([np.bincount(states, evidence * column) / visits for column in x.T])
        for x in (log.reward, log.cost)
    )
    return CAMDP(np.tile(visits / visits.sum(), (len(visits), 2, 1)), reward, cost)
