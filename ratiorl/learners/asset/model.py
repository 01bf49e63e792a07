"""The market as a CAMDP for one asset, learned from every asset's every period.

The state is the asset's signals and the regime. The portfolio is the equal-weight market, and the
action adds a small, hedged lean toward the asset or away from it. Reward and cost are that
portfolio's gains and losses over the period. Our trades move no price, so both outcomes are seen.
"""

from dataclasses import dataclass, replace

import numpy as np

from ratiorl.errors import InputError
from ratiorl.learners.asset.signals import AssetSignals, Panel
from ratiorl.learners.asset.sweeps import AWAY, TOWARD
from ratiorl.learners.asset.training import Lean, Lesson, Log
from ratiorl.market.dates import DAYS_PER_YEAR, periods_per_year
from ratiorl.market.history import History
from ratiorl.rl.camdp import CAMDP
from ratiorl.stats.ratios import Ratio
from ratiorl.terms.context import Context

LEAN = 0.1  # the size of a lean, as a share of a typical asset's risk
# Prior deviations of an effect, in monthly Sharpe ratio for each standard deviation of a signal.
SPREAD, REGIME_SPREAD = 0.02, 0.012
GIVEN_SPREAD = 0.05  # of the market's own signals by asset, all together; each has SPREAD at least
_MOST_INDEPENDENT = 50  # a date's assets are worth half as many observations, up to this many
_STRONG = 3.0  # standard errors, beyond which an effect's prior is widened
_BURN_IN_DAYS, _LEAST_DAYS = 182, 300
_CELLS_AT_ONCE = 100_000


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
        months = max(context.holding_months, round(1 / a_month))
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

    def lesson(self, codes: np.ndarray, evidence: np.ndarray, spread: np.ndarray) -> Lesson | None:
        """The periods that have `codes`, with a prior of no effect. None if they had no cost."""
        periods, log = len(codes), self.log.first(len(codes))
        reward, cost = log.totals.sum(axis=0)
        if not cost > 0:
            return None
        # What a lean adds to reward − ρ·cost for each unit that it adds to the Sharpe ratio.
        price, moves = np.array([1, -reward / cost]), self.move_squares[:periods].sum()
        squares = price @ self.edge_squares[:periods].sum(axis=0) @ price
        unit = float(np.sqrt(squares / moves)) if squares > 0 and moves > 1e-12 else 1.0
        return Lesson(log, codes, evidence, unit, 0 * spread, spread)


def lessons(
    history: History,
    context: Context,
    calendar: Calendar,
    ratio: Ratio,
    codes: np.ndarray,
    is_given: np.ndarray,
) -> tuple[Lesson | None, Lesson | None]:
    """On leaning to an asset, and to the market that an asset's lean is hedged with."""
    assets, market = history.cached(_replay, context, calendar, ratio)
    # The market's own signals share one regime's worth of prior, however many they are.
    spread = REGIME_SPREAD / np.sqrt(np.where(is_given, is_given.sum(), 1))[1:]
    sizes, months = (
        np.diff(assets.log.starts[: len(codes) + 1]).clip(1),
        calendar.months / calendar.hop,
    )
    evidence = months * sizes.clip(max=_MOST_INDEPENDENT) / (2 * sizes)
    by_signal = np.r_[SPREAD, spread][:, None].repeat(len(assets.log.features), axis=1)
    if given := len(calendar.signals(history).given):
        by_signal[0, -given:] = max(GIVEN_SPREAD / np.sqrt(given), SPREAD)
    variance = max(market.move_squares[: len(codes)].mean() * calendar.months, 0.1)
    return (
        assets.lesson(codes, evidence, by_signal),
        market.lesson(codes, np.full(len(codes), months / variance), np.r_[1, spread][:, None]),
    )


def _replay(
    history: History, context: Context, calendar: Calendar, ratio: Ratio
) -> tuple[Experience, Experience]:
    panel, rows = Panel.of(history, context), calendar.rows(history)
    # Each row counts alike whatever the market's volatility, and a period's mean is monthly.
    scale = np.sqrt(calendar.hop * calendar.stride * calendar.months)
    risk = panel.typical_volatility[:, None]
    weight = np.divide(1 / (LEAN * scale), risk, out=np.zeros_like(risk), where=risk > 0)
    market = (panel.market - context.omega_hurdle(history))[:, None]

    def leaning(features: np.ndarray, moves: np.ndarray, seen: np.ndarray) -> Experience:
        reward, cost = np.empty((2, 2, *seen.shape), np.float32)
        for action, sign in ((TOWARD, 1), (AWAY, -1)):
            excess = market + sign * LEAN * risk * moves
            reward[action] = calendar.sums(ratio.reward(excess) * weight, rows)
            cost[action] = calendar.sums(ratio.cost(excess) * weight, rows)
        edges = np.array([x[TOWARD] - x[AWAY] for x in (reward, cost)], float) * seen / 2
        return Experience(
            Log.of(features, reward, cost, seen),
            ((calendar.sums(moves, rows) * seen / scale) ** 2).sum(axis=1),
            np.einsum("apn,bpn->pab", edges, edges),
        )

    signals, at_once = calendar.signals(history), max(1, _CELLS_AT_ONCE // len(history.assets))
    features = np.empty((len(signals.names), len(rows), len(history.assets)), np.float32)
    for first in range(0, len(rows), at_once):
        part = slice(first, first + at_once)
        features[:, part] = signals.scores(history, panel, rows[part]).transpose(1, 0, 2)
    seen = panel.scored[rows] & ~calendar.sums(history.spans_hole, rows).astype(bool)[:, None]
    ones = np.ones((1, len(rows), 1), np.float32)
    return (
        leaning(features, np.diff(panel.moves, axis=0), seen),
        leaning(ones, panel.common[:, None], seen.any(axis=1, keepdims=True)),
    )


def _block_sums(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, np.flatnonzero(np.diff(blocks, prepend=-1)))


def widened(lesson: Lesson, blocks: np.ndarray, given: int = 0) -> Lesson:
    """The lesson, with a looser prior on any effect that is too strong to be chance.

    Chance is measured between blocks. The built-in signals are well known and have faded before,
    so for all but the last `given` features it is also no less than the lesson's evidence assumes.
    """
    pulls = _block_sums(lesson.pulls(lesson.means[0] / lesson.means[1]), blocks)
    information = (np.diag(lesson.curvature) - lesson.spread.ravel() ** -2).clip(1e-6)
    features = lesson.spread.shape[1]
    built_in = np.arange(len(information)) % features < features - given
    chance = np.maximum((pulls**2).sum(axis=0), information * built_in)
    surplus = (pulls.sum(axis=0) ** 2 - _STRONG**2 * chance).clip(0)
    if not surplus.any():
        return lesson
    variance = (surplus / information**2).reshape(lesson.spread.shape)
    return replace(lesson, spread=np.sqrt(lesson.spread**2 + variance))


def uncertainty(lesson: Lesson, lean: Lean, blocks: np.ndarray) -> np.ndarray:
    """[feature, code, code]: the covariance of the weights' errors. It adds the noise between
    blocks of periods, which allows for assets that move together, to what the prior may hide."""
    noise = _block_sums(lesson.pulls(lean.ratio) - lesson.explained(lean.weights), blocks)
    inverse = np.linalg.inv(lesson.curvature)
    covariance = inverse @ (noise.T @ noise + np.diag(lesson.spread.ravel() ** -2)) @ inverse
    return np.einsum("asbs->sab", covariance.reshape(2 * lean.weights.shape))


def binned(lesson: Lesson, bins: int = 5) -> CAMDP:
    """The CAMDP with a state for each quantile of the exact view. The next is a fresh draw."""
    log, sizes = lesson.log, np.diff(lesson.log.starts)
    by_period = lesson.context @ lesson.exact(lesson.means[0] / lesson.means[1])
    views = (log.features[:, : log.starts[-1]].T * by_period.repeat(sizes, axis=0)).sum(axis=1)
    cuts = np.quantile(views, np.arange(1, bins) / bins)
    states = np.unique(cuts.searchsorted(views), return_inverse=True)[1]
    evidence = lesson.evidence.repeat(sizes)
    visits = np.bincount(states, evidence)
    reward, cost = (
        np.column_stack([np.bincount(states, evidence * row[: len(views)]) / visits for row in x])
        for x in (log.reward, log.cost)
    )
    return CAMDP(np.tile(visits / visits.sum(), (len(visits), 2, 1)), reward, cost)
